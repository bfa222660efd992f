"""Whole programs under `to_static`, in both modes, against eager code."""

import collections
import dataclasses
import logging
import sys

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.jit import explain, not_to_static, to_static
from static_programs import fresh_programs, run, start

both_modes = pytest.mark.parametrize("full_graph", [False, True], ids=["segments", "whole"])
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Output:
    logits: paddle.Tensor
    extra: dict


class Clipped(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad * (ctx.saved_tensor()[0].abs() < 1).astype(grad.dtype)


class Stateful(nn.Layer):
    """Buffers that change, views that are written, draws, a PyLayer and nested results."""

    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.utils.spectral_norm(nn.Linear(6, 6)), nn.BatchNorm1D(6)
        self.register_buffer("calls", paddle.zeros([]))
        self.register_buffer("memory", paddle.zeros([4, 6]))

    def forward(self, x):
        self.calls.add_(paddle.ones([]))
        h = F.dropout(self.norm(self.linear(x)), 0.3, training=self.training)
        h[:, :2] *= 2
        h.T[3].scale_(0.5)
        self.memory[1:] = self.memory[:-1].clone()
        self.memory[0] = h.detach().mean(0)
        h = Clipped.apply(h * 3) + self.memory.sum(0) / self.calls + paddle.randn([6])
        return Output(h, {"pair": Pair(h.sum(), None), "count": 2})


class Halting(nn.Layer):
    """Loops and branches on tensors, with every kind of jump."""

    def __init__(self):
        super().__init__()
        self.steps = nn.LayerList([nn.Linear(6, 6) for _ in range(3)])

    def forward(self, x):
        for step in self.steps:
            if x.mean() > 0.3:
                continue
            x = step(x).tanh()
            if x.std() < 0.2:
                break
        while x.abs().max() < 2:
            x = x * 1.5
        if x[0, 0] > 0:
            return x
        return -x


class Reassigning(nn.Layer):
    """Keeps its state by assigning to a buffer, as code for PyTorch does."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 6)
        self.register_buffer("mean", paddle.zeros([6]))

    def forward(self, x):
        if self.training:
            self.mean = 0.5 * self.mean + 0.5 * x.mean(0)
        return self.linear(x - self.mean)


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm, self.table = nn.LSTM(2, 3, direction="bidirect"), nn.Embedding(4, 6)

    def forward(self, x):
        outputs, (hidden, _) = self.lstm(x.reshape([-1, 3, 2]))
        return outputs[:, -1] + self.table(x[:, :4].argmax(1)) + hidden.sum()


def history(kind, wrap, amp=False):
    """All that a few steps of training and evaluation give and leave."""
    paddle.seed(0)
    net, seen = wrap(kind()), []
    trainer = paddle.optimizer.Momentum(0.05, parameters=net.parameters())
    for step, rows in enumerate([5, 5, 7, 5, 4, 5]):
        net.train(step % 3 != 2)
        with paddle.amp.auto_cast(amp and step != 1, dtype="bfloat16"):
            result = net(paddle.randn([rows, 6]))
        logits = getattr(result, "logits", result).astype("float32")
        seen.append(logits.numpy())
        if not logits.stop_gradient:
            logits.square().mean().backward()
        trainer.step()
        trainer.clear_grad()
    return seen + [tensor.numpy() for tensor in net.state_dict().values()]


@both_modes
@pytest.mark.parametrize("kind", [Stateful, Halting, Reassigning, Recurrent])
def test_a_model_trains_and_evaluates_as_it_does_eagerly(kind, full_graph):
    found = history(kind, to_static(full_graph=full_graph))
    for ours, wanted in zip(found, history(kind, lambda net: net), strict=True):
        np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-5)


@both_modes
def test_mixed_precision_follows_each_call(full_graph):
    found = history(Recurrent, to_static(full_graph=full_graph), amp=True)
    for ours, wanted in zip(found, history(Recurrent, lambda net: net, amp=True), strict=True):
        np.testing.assert_allclose(ours, wanted, atol=0.03)
    linear = to_static(nn.Linear(2, 2), full_graph=full_graph)
    with paddle.amp.auto_cast(dtype="bfloat16"):
        assert linear(paddle.ones([1, 2])).dtype == paddle.bfloat16
    assert linear(paddle.ones([1, 2])).dtype == paddle.float32


@both_modes
def test_an_error_in_compiled_code_names_the_users_line(full_graph):
    def pick(x, index):
        picked = paddle.index_select(x * 2, index)
        return picked + 1

    compiled = to_static(pick, full_graph=full_graph)
    assert compiled(paddle.ones([3]), paddle.to_tensor([2])).tolist() == [3]
    with pytest.raises(IndexError) as caught:
        compiled(paddle.ones([3]), paddle.to_tensor([7]))
    line = pick.__code__.co_firstlineno + 1
    assert caught.value.__notes__ == [
        f'The op index_select was called at "{__file__}", line {line}.'
    ]


def test_a_break_is_explained_with_its_line():
    def function(x):
        return x * 2 if x.sum() > 0 else x

    line = function.__code__.co_firstlineno + 1
    wanted = f'graph break: Python uses a tensor as a truth value, at "{__file__}", line {line}'
    assert wanted in str(explain(function, paddle.ones([2])))


@pytest.mark.parametrize(
    ("full_graph", "arguments", "reason"),
    [
        (True, lambda x: (x.tile([2]), 1.0, "a"), "size 0 of argument 0 has changed from 2 to 4"),
        (True, lambda x: (x.double(), 1.0, "a"), "dtype of argument 0 has changed from float32"),
        (True, lambda x: (x[None], 1.0, "a"), "rank of argument 0 has changed from 1 to 2"),
        (True, lambda x: (x.clone().requires_grad_(), 1.0, "a"), "needs a gradient has changed"),
        (True, lambda x: (x, 2.0, "a"), "argument 1 has changed from 1.0 to 2.0"),
        (True, lambda x: (x, 1.0, "b"), "an argument that is no tensor or float has changed"),
        (False, lambda x: (x.tile([2]), 1.0, "a"), "a size has changed from 2 to 4"),
        (False, lambda x: (x, 2.0, "a"), "a number has changed to 2.0"),
        (False, lambda x: (x.double(), 1.0, "a"), "a segment has ops, dtypes"),
    ],
)
def test_a_recompilation_is_explained(full_graph, arguments, reason):
    function, x = (
        to_static(lambda x, n, label: x * n, backend=None, full_graph=full_graph),
        paddle.ones([2]),
    )
    assert explain(function, x, 1.0, "a").recompiles == []
    report = explain(function, *arguments(x))
    assert len(report.recompiles) == 1
    assert reason in report.recompiles[0]
    assert f"compiled again: {report.recompiles[0]}" in str(report)


def test_a_change_of_mode_is_explained(capsys, caplog):
    layer, x = to_static(nn.Dropout(), backend=None, full_graph=True), paddle.ones([2])
    layer(x)
    paddle.jit.set_verbosity(1, also_to_stdout=True)
    try:
        with caplog.at_level(logging.WARNING):
            assert "a layer has changed its mode" in explain(layer.eval(), x).recompiles[0]
    finally:
        paddle.jit.set_verbosity(0)
    assert capsys.readouterr().out.strip() == caplog.messages[0]


def sign_of(x):
    return 1 if x > 0 else -1


def test_not_to_static_leaves_control_flow_to_python():
    @not_to_static
    def helper(x, doubles):
        return x * 2 if doubles else x

    function, x = to_static(helper, full_graph=True), paddle.ones([])
    assert function(x, True).item() == 2
    with pytest.raises(RuntimeError, match="cannot be one graph"):
        function(x, x > 0)


def test_ignore_module(monkeypatch):
    monkeypatch.setattr(paddle.jit._rewriting.functions, "ignored_modules", set())
    assert to_static(sign_of, full_graph=True)(paddle.ones([])) == 1
    paddle.jit.ignore_module([sys.modules[__name__]])
    with pytest.raises(RuntimeError, match="cannot be one graph"):
        to_static(sign_of, full_graph=True)(paddle.ones([]))


def test_set_code_level_shows_the_rewritten_source(capsys):
    paddle.jit.set_code_level(also_to_stdout=True)
    try:
        to_static(lambda x: x if x > 0 else -x, full_graph=True)(paddle.ones([]))
    finally:
        paddle.jit.set_code_level(0)
    assert ".if_(" in capsys.readouterr().out


def test_a_build_strategy_asks_for_kernels():
    strategy = paddle.static.BuildStrategy()
    for strategy.build_cinn_pass in (False, True):
        function = to_static(paddle.exp, build_strategy=strategy, backend=None)
        assert len(explain(function, paddle.ones([2])).kernels) == strategy.build_cinn_pass


def test_rollback():
    layer = to_static(nn.Linear(2, 2))
    assert layer.forward.rollback() == layer.forward


def test_a_compiled_layer_joins_a_program():
    with fresh_programs():
        y = to_static(nn.Linear(2, 3))(paddle.static.data("x", [-1, 2]))
        start()
        assert run([y], x=np.zeros((1, 2), "float32")) == [[[0, 0, 0]]]


@both_modes
def test_a_tensor_that_is_left_on_a_layer_has_its_value(full_graph):
    class Keeping(nn.Layer):
        def forward(self, x):
            self.last = x * 2
            self.seen = paddle.concat([self.seen, x]) if hasattr(self, "seen") else x + 0
            return x

    class Noting(nn.Layer):
        def forward(self, x):
            self.last = x * 2
            return x

    keeping, noting = (
        to_static(kind(), backend=None, full_graph=full_graph) for kind in (Keeping, Noting)
    )
    for step in range(5):
        x = paddle.full([1], step)
        noting(keeping(x))
        assert keeping.last.item() == noting.last.item() == 2 * step
        assert keeping.seen.tolist() == list(range(step + 1))
    assert noting.forward._history.compile_count <= 2
