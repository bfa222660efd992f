"""Ctrl-C stops work that would take hours, leaves tensors whole, and work goes on."""

import itertools
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import child_process
import paddle
from oarlock.backends.cpu import table
from oarlock.base.state import state
from paddle.jit import to_static
from paddle.nn import functional

MANY = 2_000_000


def pairs(x, y):
    return (x[:, None] * y).tanh().sum(1)


compiled_pairs = to_static(pairs, [paddle.static.InputSpec([-1])] * 2, full_graph=True)


def one_kernel():
    def run(long):
        return compiled_pairs(*paddle.ones([2, MANY if long else 2]))[0].item()

    return run, 2 * np.tanh(1)


def many_kernels():
    def chain(x):
        for _ in range(8):
            x = pairs(x, x) / x.shape[0]
        return x

    function = to_static(chain, input_spec=[paddle.static.InputSpec([-1])], full_graph=True)
    return lambda long: function(paddle.zeros([MANY if long else 2]))[0].item(), 0


def eager_attention():
    def run(long):
        x = paddle.ones([1, MANY // 2 if long else 512, 1, 8])
        return functional.scaled_dot_product_attention(x, x, x)[0, 0, 0, 0].item()

    return run, 1


def tensor_loop():
    @to_static(full_graph=True)
    def count(x, end):
        while x < end:
            x = x + 1
        return x

    return lambda long: count(paddle.zeros([]), paddle.full([], np.inf if long else 3)).item(), 3


def compiling():
    @to_static(full_graph=True)
    def chain(x, count):
        for size in range(count):
            x = x + paddle.arange(size + 2.0).sum()
        return x

    return lambda long: chain(paddle.zeros([]), 20_000 if long else 1).item(), 1


def endless_segments():
    @to_static
    def chain(x, long):
        for _ in itertools.count() if long else range(3):
            x = x + 1
        return x

    return lambda long: chain(paddle.zeros([]), long).item(), 3


class Pairs(paddle.autograd.PyLayer):
    """Quick forwards, and slow backwards."""

    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, grad):
        return compiled_pairs(grad, grad)


def backward_pass():
    def run(long):
        x = paddle.zeros([MANY if long else 2], requires_grad=True)
        Pairs.apply(x).sum().backward()
        return x.grad[0].item()

    return run, 2 * np.tanh(1)


class Sleepy(paddle.io.Dataset):
    def __init__(self, seconds):
        self.seconds = seconds

    def __len__(self):
        return 1

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return np.float32([7])


def loader_wait():
    return lambda long: next(
        iter(paddle.io.DataLoader(Sleepy(long * 9999), num_workers=1))
    ).item(), 7


def press_once_in(name):
    """Interrupt the main thread once a function of that name has stood on its stack twice."""
    main, seen = threading.main_thread().ident, 0
    while seen < 2:
        time.sleep(0.02)
        frame = sys._current_frames()[main]
        while frame is not None and frame.f_code.co_name != name:
            frame = frame.f_back
        seen += frame is not None
    os.kill(os.getpid(), signal.SIGINT)


#: Each gives `run(long)` and what that gives when short, and is stopped inside the function named.
CASES = {
    one_kernel: "_drive_in_pieces",
    many_kernels: "_drive_in_pieces",
    eager_attention: "_drive_in_pieces",
    tensor_loop: "steer",
    compiling: "_compile",
    endless_segments: "chain",
    backward_pass: "_drive_in_pieces",
    loader_wait: "answer",
}


def interrupt_each():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Short pieces only make the test quick.
    table.PIECE_WORK >>= 4
    for case, place in CASES.items():
        run, wanted = case()
        assert run(False) == pytest.approx(wanted), case
        modes = {name: getattr(state, name) for name in vars(state)}
        threading.Thread(target=press_once_in, args=[place], daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            run(True)
        assert modes.items() <= vars(state).items(), case
        assert run(False) == pytest.approx(wanted), case
    return len(CASES)


def test_long_work_stops_and_short_work_follows():
    assert child_process.call(interrupt_each, OARLOCK_NUM_THREADS=2) == len(CASES)


@pytest.mark.parametrize("threads", [1, 0], ids=["one thread", "all threads"])
def test_pieces_give_the_same_bits_and_faults_as_one_call(monkeypatch, threads):
    def function(x, index):
        y = functional.softmax(x @ x.T)
        return y.sum(0)[index] + y.sum(), y

    x, index = paddle.randn([301, 67]), paddle.to_tensor([5, 300])
    wanted = to_static(function, full_graph=True)(x, index)
    monkeypatch.setattr(table, "PIECE_WORK", 1000)
    monkeypatch.setattr(table, "_CLAIMS", 2)
    steps, tables = [], table.Piece.tables
    monkeypatch.setattr(table.Piece, "tables", lambda x: steps.append(x.step) or tables(x))
    in_pieces = to_static(function, full_graph=True)
    with state.using(threads=threads):
        found = in_pieces(x, index)
    assert len(steps) > 2
    assert any(steps)
    assert [y.numpy().tobytes() for y in found] == [y.numpy().tobytes() for y in wanted]
    with pytest.raises(IndexError, match="range"):
        in_pieces(x, index + 1)


def interrupt_steps():
    """Press Ctrl-C at each turn of a step in which kernels run or a tensor is written."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    table.PIECE_WORK, taken = 5000, []
    weights = [paddle.nn.Parameter(paddle.zeros([size])) for size in (50_000, 3, 70_000, 5)]
    optimizer = paddle.optimizer.SGD(1.0, weights)

    @to_static(full_graph=True)
    def step(x):
        (sum(w.sum() for w in weights) * x.sum(0).max()).backward()
        optimizer.step()
        optimizer.clear_grad()

    x = paddle.full([512, 512], -1 / 512)
    step(x), step(x)
    for turn in itertools.count():
        turns, before = itertools.count(), weights[0][0].item()

        def press(frame, event, _, turn=turn, turns=turns):
            is_turn = frame.f_code.co_name in ("tables", "write") and event == "call"
            if is_turn and next(turns) == turn:
                signal.raise_signal(signal.SIGINT)

        sys.setprofile(press)
        try:
            step(x)
            return taken
        except KeyboardInterrupt:
            sys.setprofile(None)
        (after,) = np.unique(np.concatenate([w.numpy() for w in weights]))
        taken.append(float(after - before))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_compiled_step_is_taken_whole_or_not_at_all():
    taken = child_process.call(interrupt_steps, OARLOCK_NUM_THREADS=2)
    assert taken == sorted(taken)
    assert set(taken) == {0, 1}
