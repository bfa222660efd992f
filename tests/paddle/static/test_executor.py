"""Running programs: feeds, fetches, scopes and compiling."""

import warnings

import numpy as np
import pytest

import paddle
from oarlock.execute.report import Report, watching
from paddle import static
from static_programs import run, start

pytestmark = pytest.mark.usefixtures("main")
ONES = np.ones(2, "float32")


def counter(name="count"):
    count = static.create_global_var([1], 0, "int64", persistable=True, name=name)
    return paddle.increment(count)


def test_fetches():
    x = static.data("x", [2])
    y, executor = x.sum(), static.Executor(paddle.CPUPlace())
    found = executor.run(feed={"x": ONES, "unused": 1}, fetch_list=[y, [y.name, (x,)]])
    assert [(a.shape, a.dtype) for a in found] == [((), "float32")] * 2 + [((2,), "float32")]
    assert executor.run(feed={"x": ONES}) == []
    (tensor,) = executor.run(feed=[{"x": [3, 4]}], fetch_list=y, return_numpy=False)
    assert (np.array(tensor), tensor.shape()) == (7, [])


def test_results_share_no_memory():
    x, weight = static.data("x", [2]), paddle.create_parameter([2], "float32", is_bias=True)
    kept = static.create_global_var([2], 0, "float32", persistable=True)
    paddle.assign(x, kept)
    y, fed = x + 1, ONES.copy()
    start()
    found = static.Executor().run(feed={"x": fed}, fetch_list=[x, y, y, weight, x.reshape([1, 2])])
    for array in found:
        array += 10
    assert [a.sum() for a in found] == [22, 24, 24, 20, 22]
    assert fed.tolist() == [1, 1]
    fed += 1
    assert [np.array(v.get_value()).tolist() for v in (weight, kept)] == [[0, 0], [1, 1]]


def test_feeds_in_any_layout():
    y = static.data("x", [2, 2]) * 2
    array = np.arange(4, dtype="float32").reshape(2, 2)
    frozen = array.copy()
    frozen.flags.writeable = False
    for given in (np.asfortranarray(array), array.astype(">f4"), frozen, array.tolist()):
        assert run([y], x=given) == [[[0, 2], [4, 6]]]


@pytest.mark.parametrize(
    ("feed", "fetch", "error", "message"),
    [
        ({"y": ONES}, "x", KeyError, "needs a feed for 'x'"),
        ({"x": np.ones(2)}, "x", ValueError, "'x' must be float32, but is float64"),
        ({"x": "text"}, "x", ValueError, "'x' is not an array"),
        ({"x": ONES}, "nothing", ValueError, "no variable 'nothing'"),
        ({"x": ONES}, [None], TypeError, "a fetch must be"),
        (ONES, "x", TypeError, "feed must be a dict"),
    ],
)
def test_mistakes(feed, fetch, error, message):
    static.data("x", [2]) + 1
    with pytest.raises(error, match=message):
        static.Executor().run(feed=feed, fetch_list=fetch)


def test_a_feed_of_another_shape_is_computed_as_fed():
    y = paddle.ones_like(static.data("x", [3]))
    with pytest.warns(UserWarning, match=r"'x' is declared as \[3\], but is \[2\]"):
        assert run([y], x=ONES) == [[1, 1]]


def test_an_error_in_a_run_points_at_the_line_and_leaves_the_scope():
    count = counter()
    y = static.data("x", [-1]) + static.data("y", [-1])
    start()
    with pytest.raises(ValueError, match="add: sizes must match") as caught:
        run([y], x=ONES, y=np.ones(3, "float32"))
    assert f'"{__file__}", line' in caught.value.__notes__[0]
    assert run([count], x=ONES, y=ONES) == [[1]]


def test_a_parameter_needs_the_startup_program():
    with pytest.raises(RuntimeError, match=r"'w' has no value\. Run the startup"):
        run([paddle.create_parameter([1], "float32", name="w") * 2])


def test_scopes_keep_their_own_values():
    count, other = counter(), static.Scope()
    start()
    assert run([count]) + run([count]) == [[1], [2]]
    with static.scope_guard(other):
        start()
        other.find_var("count").get_tensor().set(np.array([40]), paddle.CPUPlace())
        assert run([count]) == [[41]]
    assert run([count]) == [[3]]
    assert other.find_var("absent") is None


def test_state_goes_out_and_back(main):
    count = counter()
    start()
    saved = main.state_dict()
    run([count])
    main.set_state_dict(saved)
    assert run([count]) == [[1]]
    with pytest.raises(ValueError, match="count is int64"):
        count.set_value(np.ones(2, "int64"))


def test_pruning_needs_only_what_the_fetches_do():
    y = static.data("x", [2]) * 2
    count, z = counter(), (y + static.data("label", [2])) * 3
    start()
    executor = static.Executor()
    assert executor.run(feed={"x": ONES}, fetch_list=[y], use_prune=True)[0].tolist() == [2, 2]
    middle = {y.name: ONES, "label": ONES}
    assert executor.run(feed=middle, fetch_list=[z], use_prune=True)[0].tolist() == [6, 6]
    assert np.array(count.get_value()) == 0


def test_a_program_is_compiled_once_and_fused(main):
    y = (paddle.exp(static.data("x", [-1, 8]) * 2) + 1).sum(1)
    report = Report()
    with watching(report, {}):
        for size in range(2, 30):
            assert np.allclose(run([y], x=np.zeros((size, 8), "float32")), [[16] * size])
    assert len(report.forward[-1].kernels) == 1
    assert report.forward[-1].native_calls == 27
    assert sum(prepared._capture.history.compile_count for prepared in main.prepared.values()) == 2


def test_an_op_that_is_added_later_runs():
    x = static.data("x", [2])
    assert run([x], x=ONES) == [[1, 1]]
    x.scale_(3)
    assert run([x], x=ONES) == [[3, 3]]


def test_values_decide_shapes():
    x, shape = static.data("x", [-1]), static.data("shape", [2], "int64")
    y = (x * 2).reshape(shape).sum(0)
    for rows in (1, 2, 4):
        fed = {"x": np.ones(4, "float32"), "shape": np.array([rows, -1])}
        assert run([y], **fed) == [[2 * rows] * (4 // rows)]


def test_each_run_draws_afresh_from_the_seed(main):
    y = paddle.rand([3])
    paddle.seed(5)
    found = run([y]) + run([y])
    with paddle.base.dygraph.guard():
        paddle.seed(5)
        assert found == [paddle.rand([3]).tolist(), paddle.rand([3]).tolist()]
    main.random_seed = 5
    assert run([y]) + run([y]) == found


def test_print(capsys):
    y = static.Print(static.data("x", [2]) * 2, first_n=2, message="doubled") + 1
    for _ in range(3):
        assert run([y], x=ONES) == [[3, 3]]
    assert capsys.readouterr().out.count("message: doubled\n  - shape: [2]") == 2


def test_py_func_and_its_gradient(main):
    x = static.data("x", [2])
    x.stop_gradient = False
    y = main.global_block().create_var(name="y", shape=[2], dtype="float32")
    static.py_func(lambda a: np.array(a) ** 2, x * 3, y, lambda a, grad: 2 * a * grad, y)
    assert run([y, *static.gradients(y, x)], x=ONES) == [[9, 9], [18, 18]]


@pytest.mark.parametrize("return_list", [False, True])
def test_a_loader_feeds_a_program(return_list):
    x = static.data("x", [-1, 2])
    samples = [(np.full(2, n, "float32"),) for n in range(3)]
    loader = paddle.io.DataLoader(samples, [x], return_list=return_list, batch_size=2)
    y, sums = x.sum(), []
    with warnings.catch_warnings(action="error"):
        for batch in loader:
            feed = {"x": batch[0][0]} if return_list else batch
            sums += static.Executor().run(feed=feed, fetch_list=[y])
    assert sums == [2, 4]


def test_a_data_feeder_stacks_samples():
    variables = static.data("x", [-1, 2]), static.data("label", [-1, 1], "int64")
    feed = paddle.base.DataFeeder(variables, paddle.CPUPlace()).feed([([1, 2], 0), ([3, 4], 1)])
    assert run(list(variables), **feed) == [[[1, 2], [3, 4]], [[0], [1]]]


def test_the_check_of_a_feeds_shape_can_be_switched_off():
    x = static.data("x", [3])
    assert (x.desc.need_check_feed(), (x * 2).desc.need_check_feed()) == (True, False)
    x.desc.set_need_check_feed(False)
    assert run([x * 2], x=ONES) == [[2, 2]]
    x.desc.set_need_check_feed(True)
    with pytest.warns(UserWarning, match="is declared as"):
        run([x * 2], x=ONES)


def test_a_feed_for_a_computed_variable():
    y = static.data("x", [2]) * 2
    z, feed = y + 1, {"x": ONES, y.name: ONES * 10}
    with pytest.warns(UserWarning, match="is ignored, because an op gives"):
        assert run([z], **feed) == [[3, 3]]
    assert static.Executor().run(None, feed, [z], use_prune=True)[0].tolist() == [11, 11]
