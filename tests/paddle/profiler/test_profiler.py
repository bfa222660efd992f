"""What a profiler records, when it does, and what it makes of it."""

import itertools
import json
import threading
import tracemalloc

import numpy as np
import pytest

import paddle
from oarlock.base import timeline
from paddle import profiler
from paddle._ops.watching import watchers
from paddle.jit import to_static
from paddle.profiler import (
    Profiler,
    ProfilerState,
    RecordEvent,
    SortedKeys,
    SummaryView,
    TracerEventType,
    make_scheduler,
)


@pytest.fixture(autouse=True)
def _leaves_nothing_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not (timeline.recordings or timeline.batch_listeners or watchers)
    assert not (profiler.utils.in_profiler_mode() or tracemalloc.is_tracing())


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a test adds milliseconds."""
    passed = [0]
    monkeypatch.setattr(timeline, "now", lambda: sum(passed) * 10**6)
    return passed.append


def recorded(work, **options):
    with Profiler(on_trace_ready=lambda _: None, **options) as running:
        work()
    return running


def events(running, kind):
    return [x for x in running.profiler_result.events if x.type.name == kind]


def names(found):
    return [event.name for event in found]


def test_ops_have_paddles_names_and_their_shapes():
    x, y = paddle.ones([2, 3]), paddle.ones([3, 4])
    running = recorded(lambda: paddle.concat([(x + x).exp() @ y, y]).sum(), record_shapes=True)
    ops = events(running, "Operator")
    assert names(ops) == ["add", "exp", "matmul", "concat", "sum"]
    assert ops[2].details == {"shapes": [[2, 3], [3, 4]], "dtypes": ["float32", "float32"]}
    assert ops[3].details["shapes"] == [[2, 4], [3, 4]]
    assert events(recorded(x.exp), "Operator")[0].details == {}


def train(compile):
    paddle.seed(1)
    model = paddle.nn.Sequential(paddle.nn.Linear(4, 3), paddle.nn.Dropout(), paddle.nn.Tanh())
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    forward, data = compile(model), paddle.io.TensorDataset([paddle.randn([6, 4])])
    for (batch,) in paddle.io.DataLoader(data, batch_size=3):
        (forward(batch) * 3).mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return model[0].weight.numpy().tobytes(), paddle.rand([2]).tolist()


@pytest.mark.parametrize("full_graph", [None, False, True])
def test_training_is_recorded_in_phases_and_gives_the_same_bits(full_graph, capsys):
    def compile(model):
        return model if full_graph is None else to_static(model, full_graph=full_graph)

    results = []
    running = recorded(lambda: results.append(train(compile)), record_shapes=True)
    assert results == [train(compile)]
    assert names(events(running, "Optimization")) == ["SGD", "SGD"]
    assert len(events(running, "Dataloader")) == 2
    _, backward = events(running, "Backward")
    inner = ["tanh_grad", "dropout_grad", "linear_grad"]
    inner = inner if full_graph is None else ["compiled_function_grad"]
    assert list(dict.fromkeys(names(backward.children_node))) == [
        "mean_grad",
        "multiply_grad",
        *inner,
    ]
    running.summary(views=SummaryView.ModelView)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[3:]]
    assert {"Dataloader", "Forward", "Backward", "Optimization"} <= {row[0] for row in rows}
    assert sum(float(row[2]) for row in rows) == pytest.approx(100, abs=0.4)


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_compiled_call_has_its_kernels_and_is_compiled_once(full_graph):
    def ranked(x):
        return paddle.cumsum((x * 2).exp(), 1).sum(0) + 1

    compiled, x = to_static(ranked, full_graph=full_graph), paddle.rand([8, 8])
    running = recorded(lambda: (compiled(x), compiled(x)))
    assert names(events(running, "Compilation")) == ["ranked"]
    _, call = events(running, "CompiledCall")
    assert call.name == "ranked"
    assert names(call.children_node) == ["multiply, exp", "cumsum", "sum, add"]
    assert call.children_node[1].details == {"on": "NumPy"}
    assert not events(running, "Operator")


def test_kernels_that_share_memory_give_the_same_one_at_a_time():
    def chain(x):
        for _ in range(3):
            x = x.T + x.sum(0).sin()[::-1]
        return x

    compiled, found = to_static(chain, [paddle.static.InputSpec([-1, -1])], full_graph=True), []
    for size in (5, 700):
        x = paddle.rand([size, size])
        running = recorded(lambda x=x: found.append(compiled(x).numpy()))
        np.testing.assert_array_equal(found[-1], compiled(x).numpy())
        assert len(events(running, "Kernel")) == len(paddle.jit.explain(compiled, x).kernels) > 2


def test_a_fault_in_a_later_kernel_names_its_op():
    compiled = to_static(lambda x, i: paddle.gather(x.T + x.sum(0)[::-1], i).sum(), full_graph=True)
    given = paddle.ones([600, 600]), paddle.to_tensor([900])
    with pytest.raises(Exception, match="gather") as plain:
        compiled(*given)
    with pytest.raises(plain.type) as profiled:
        recorded(lambda: compiled(*given))
    assert str(profiled.value) == str(plain.value)


def test_every_thread_is_recorded_apart(capsys):
    x, barrier = paddle.ones([2]), threading.Barrier(3)

    @RecordEvent("work")
    def work(op):
        barrier.wait()
        op(x)
        barrier.wait()

    ops = paddle.sin, paddle.cos, paddle.tan
    threads = [threading.Thread(target=work, args=[op], name=op.__name__) for op in ops]
    running = recorded(lambda: ([t.start() for t in threads], [t.join() for t in threads]))
    roots = running.profiler_result.get_data()
    for thread in threads:
        (span,) = roots[thread.native_id].children_node
        assert (span.name, names(span.children_node)) == ("work", [thread.name])
    running.summary(thread_sep=True, views=[SummaryView.OperatorView])
    assert capsys.readouterr().out.count("Operator Summary") == 3


def test_a_named_stretch_recurses_survives_errors_and_is_left_out_of_graphs():
    @RecordEvent("down")
    def down(depth):
        return down(depth - 1) if depth else 1 / 0

    def inside(x):
        with RecordEvent("inside"):
            return x + 1

    def work():
        with pytest.raises(ZeroDivisionError):
            down(2)
        for full_graph in (False, True):
            assert to_static(inside, full_graph=full_graph)(paddle.ones([])) == 2
        early.end()

    early = RecordEvent("early")
    early.begin()
    found = events(recorded(work), "PythonUserDefined")
    assert names(found) == ["down"] * 3
    assert [x.parent for x in found[1:]] == found[:2]


def test_a_scheduler_cycles():
    # Real Paddle's states.
    schedule = make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    assert [schedule(step).value for step in range(12)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0, 0]


@pytest.mark.parametrize(
    ("scheduler", "wanted"),
    [
        (None, [(5, [0, 1, 2, 3, 4, 5])]),
        ((2, 4), [(4, [2, 3])]),
        ([0, 1], [(1, [0])]),
        ((4, 99), [(5, [4, 5])]),
        ((7, 9), []),
        (make_scheduler(closed=0, ready=0, record=3), [(3, [0, 1, 2]), (5, [3, 4, 5])]),
        (lambda n: ProfilerState.RECORD if n == 1 else ProfilerState.CLOSED, [(2, [1])]),
    ],
)
def test_only_scheduled_steps_are_handed_over(scheduler, wanted):
    handed, x = [], paddle.ones([1])

    def take(running):
        steps = events(running, "ProfileStep")
        handed.append((running.step_num, [int(step.name.split("#")[1]) for step in steps]))
        assert len(events(running, "Operator")) == len(steps)

    with Profiler(scheduler=scheduler, on_trace_ready=take) as running:
        assert profiler.utils.in_profiler_mode()
        for _ in range(5):
            x.exp()
            running.step()
        x.exp()
    assert handed == wanted


def test_a_timer_gives_means_and_records_nothing(clock, capsys, tmp_path):
    class Slow(paddle.io.IterableDataset):
        def __iter__(self):
            for _ in range(2):
                clock(10)
                yield np.ones(1)

    with Profiler(timer_only=True) as running:
        assert not (timeline.recordings or watchers)
        for _, time in zip(paddle.io.DataLoader(Slow()), (30, 50), strict=True):
            clock(time)
            running.step(num_samples=8)
        wanted = " reader_cost: 0.01000 s batch_cost: 0.05000 s ips: 160.000 images/s"
        assert running.step_info("images") == wanted
        assert running.step_info() == ""
        clock(250)
        running.step()
        assert running.step_info() == " batch_cost: 0.25000 s ips: 4.000 steps/s"
    running.summary()
    assert capsys.readouterr().out.startswith("Over 3 steps:")
    assert not list(tmp_path.iterdir())


def test_the_summary_adds_up_and_sorts(clock, capsys):
    def work():
        for name, time in [("often", 3), ("often", 5), ("often", 4), ("once", 6)]:
            with RecordEvent(name):
                clock(time - 1)
                with RecordEvent("part\n", TracerEventType.Communication):
                    clock(1)
        clock(2)

    def rows(**options):
        running.summary(views=SummaryView.UDFView, **options)
        return [line.split() for line in capsys.readouterr().out.splitlines()[3:]]

    running = recorded(work)
    often = ["often", "3", "12.000", "4.000", "5.000", "3.000", "9.000", "60.0"]
    assert rows(op_detail=False)[0] == often
    assert rows()[1][:4] == ["communication:", "part\\n", "3", "3.000"]
    assert rows(sorted_by=SortedKeys.CPUAvg, time_unit="us")[0][:3] == ["once", "1", "6000.0"]
    assert rows(sorted_by=SortedKeys.CPUMin)[0] == often


def test_memory_counts_what_an_op_keeps(capsys):
    x, kept = paddle.ones([300, 100]), []
    running = recorded(lambda: kept.extend([x + x, x.T]), profile_memory=True)
    add, view = (event.details["memory"]["cpu"] for event in events(running, "Operator"))
    assert 120_000 <= add < 150_000
    assert abs(view) < 10_000
    running.summary(views=SummaryView.MemoryView)
    assert capsys.readouterr().out.splitlines()[3].split()[:3] == ["add", "1", f"{add:,}"]


def test_a_trace_nests_on_each_track_and_loads_again(tmp_path):
    name, x = 'a "名"\\\n</script>', paddle.ones([2])
    first, second = RecordEvent(name), RecordEvent("second")
    export = profiler.export_chrome_tracing(tmp_path / "a b" / "c", "worker")
    with Profiler(on_trace_ready=export, record_shapes=True, profile_memory=True) as running:
        for act in (first.begin, x.exp, second.begin, running.step, first.end, x.sin, second.end):
            act()
    (path,) = (tmp_path / "a b" / "c").glob("worker_time_*.paddle_trace.json")
    items = json.loads(path.read_text())["traceEvents"]
    spans = [item for item in items if item["ph"] == "X"]
    assert {x["tid"] for x in spans} == {x["tid"] for x in items if x["name"] == "thread_name"}
    assert any(item["ph"] == "C" for item in items)
    for a, b in itertools.combinations(spans, 2):
        crosses = a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]
        assert not (crosses and a["tid"] == b["tid"])

    def facts(result):
        return [
            (x.name, x.type, x.start_ns, x.end_ns, x.thread_id, x.details) for x in result.events
        ]

    loaded = profiler.load_profiler_result(path)
    assert facts(loaded) == facts(running.profiler_result)
    assert name in names(loaded.events)
    for content in (path.read_bytes()[:-9], b"[]", b"\x08\xff", b'{"traceEvents": []}'):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole trace"):
            profiler.load_profiler_result(path)


def test_by_default_a_trace_is_written_even_after_an_error(tmp_path):
    with pytest.raises(ValueError, match="matmul"), Profiler():
        paddle.ones([2, 3]) @ paddle.ones([2, 3])
    assert len(list((tmp_path / "profiler_log").iterdir())) == 1


def test_the_check_for_nan_still_works():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    try:
        with pytest.raises(RuntimeError, match="log gave NaN"):
            recorded(lambda: paddle.to_tensor(-1.0).log())
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: make_scheduler(closed=0, ready=0, record=0), AssertionError, "record must"),
        (lambda: make_scheduler(closed=-1, ready=0, record=1), AssertionError, "closed must"),
        (lambda: Profiler(scheduler=(3, 2)), AssertionError, "a later end"),
        (lambda: Profiler(scheduler=3), TypeError, "a function or a pair"),
        (lambda: Profiler(scheduler=lambda step: 2).start(), TypeError, "a ProfilerState"),
        (lambda: Profiler(targets=["cpu"]), TypeError, "not a ProfilerTarget"),
        (lambda: Profiler(with_flops=True), UserWarning, "lacks with_flops"),
        (lambda: Profiler().export("a.json"), UserWarning, "no recording"),
        (lambda: Profiler().export("a", "pb"), NotImplementedError, "protobuf"),
        (lambda: profiler.export_protobuf("a"), NotImplementedError, "export_chrome_tracing"),
        (lambda: recorded(int).summary(time_unit="h"), ValueError, "time_unit"),
        (lambda: RecordEvent(3), TypeError, "must be a str"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
