"""What the page of `explain` tells, and that measuring leaves no trace."""

import itertools
import json
import random
import re

import numpy as np
import pytest

import paddle
from oarlock.execute.page.layout import HEIGHT, WIDTH, lay_out
from paddle.jit import explain, to_static


def data_of(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report.html())[1])


def steps(data, sheet):
    own = (card for card in data["cards"] if data["sheets"][card["sheet"]] == sheet)
    return [card for card in own if card["kind"] != "input"]


def texts(data, card):
    return [data["lines"][stack[-1]][2] for _, stack in card["lines"]]


def two_parts(x, table):
    y = (x * 2).exp()
    order = paddle.argsort(y)
    return paddle.gather(table, order).sum() + (y * 2).sum()


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_step_has_its_own_lines_bytes_and_time(full_graph):
    given = paddle.rand([100]).requires_grad_(), paddle.ones([50_000])
    data = data_of(explain(to_static(two_parts, full_graph=full_graph), *given))
    first, host, *rest = steps(data, "forward")
    assert texts(data, first)[0] == "y = (x * 2).exp()"
    assert first["reads"][0][:2] == ["float32[100]", "x"]
    assert dict(first["facts"])["Reads"] == "400 B"
    assert (host["kind"], texts(data, host)) == ("host", ["order = paddle.argsort(y)"])
    assert dict(host["facts"])["Writes"] == "800 B"
    # Of the table, only what is gathered counts.
    assert all(
        float(dict(x["facts"])["Reads"].split()[0]) < 3 for x in rest if "gather" in x["ops"]
    )
    (backward,) = steps(data, "backward")
    assert "y = (x * 2).exp()" in texts(data, backward)
    assert all(card["ns"] > 0 for card in (first, host, *rest, backward))


def test_lines_are_kept_for_ops_that_a_trail_has_skipped():
    def turn(x, is_late):
        y = x.sin()
        return y.cos() if is_late else y

    compiled = to_static(turn)
    compiled(paddle.ones([2]), False)
    data = data_of(explain(compiled, paddle.ones([2]), True))
    assert texts(data, steps(data, "forward")[0])[0] == "y = x.sin()"


def test_loops_and_branches_have_sheets():
    def flow(x):
        while x.sum() < 30:
            x = x * 2
        return x.sin() if x.mean() > 0 else x.cos()

    data = data_of(explain(to_static(flow, full_graph=True), paddle.ones([4])))
    (body,) = steps(data, "forward / loop: body")
    assert dict(body["facts"])["Runs"] == "3 in a call"
    assert steps(data, "forward / branch: then")[0]["ns"] > 0
    assert steps(data, "forward / branch: otherwise")[0]["ns"] is None
    assert texts(data, steps(data, "forward")[1]) == ["while x.sum() < 30:"]


def test_a_refusal_is_on_both_of_its_kernels():
    report = explain(lambda x: x.sum(0).exp() * x.sum(1, keepdim=True), paddle.ones([512, 1024]))
    cards = data_of(report)["cards"]
    found = {
        (n, *refusal) for n, card in enumerate(cards) for refusal in map(tuple, card["refusals"])
    }
    assert found
    assert found == {(b, a, subject, why) for a, b, subject, why in found}
    assert {x[2:] for x in found} <= {(x.subject, x.reason) for x in report.forward[0].refusals}


@pytest.mark.parametrize("full_graph", [False, True])
def test_measuring_changes_nothing(full_graph):
    model = paddle.nn.Sequential(
        paddle.nn.Linear(4, 4), paddle.nn.BatchNorm1D(4), paddle.nn.Dropout()
    )
    optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
    total = paddle.zeros([600, 600])

    def step(x):
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        total.add_(loss.detach())
        return loss

    def everything():
        grads = [x.grad for x in model.parameters() if x.grad is not None]
        tensors = [*model.state_dict().values(), *grads, total, *optimizer.state_dict().values()]
        return [x.numpy().tobytes() for x in tensors], [x.native_calls for x in report.forward]

    report = explain(to_static(step, full_graph=full_graph), paddle.randn([8, 4]))
    before, random_state = everything(), paddle.get_rng_state()
    assert all(card["ns"] > 0 for card in steps(data_of(report), "forward"))
    assert everything() == before
    drawn = paddle.rand([3]).numpy()
    paddle.set_rng_state(random_state)
    np.testing.assert_array_equal(drawn, paddle.rand([3]).numpy())


def test_later_writes_do_not_reach_the_measured_call():
    index = paddle.to_tensor([1])
    report = explain(paddle.gather, paddle.ones([3]), index)
    index[0] = 99
    assert steps(data_of(report), "forward")[0]["ns"] > 0


def test_weights_go_by_their_paths_and_unknown_sizes_by_their_values():
    model = paddle.nn.Sequential(paddle.nn.Linear(64, 64)).eval()
    model = to_static(model, [paddle.static.InputSpec([-1, 64])], full_graph=True)
    with paddle.no_grad():
        report = explain(model, paddle.ones([40, 64]))
    (kernel,) = steps(data_of(report), "forward")
    assert kernel["writes"] == ["float32[40, 64]"]
    assert {name.split()[0] for _, name, _ in kernel["reads"]} == {"input", "0.weight", "0.bias"}
    assert "<h1>Sequential</h1>" in report.html()


def test_a_report_of_nothing_is_a_page_too(tmp_path):
    explain(lambda: 1).save(tmp_path / "page.html")
    assert "Nothing was compiled." in (tmp_path / "page.html").read_text()


def test_a_layout_runs_downwards_and_overlaps_nothing():
    choose = random.Random(0)
    sources = [choose.sample(range(max(0, n - 90), n), min(n, n % 4)) for n in range(300)]
    boxes, edges, width, cuts = lay_out(sources, [HEIGHT] * 300)
    assert {x[:2] for x in edges} == {(a, b) for b, own in enumerate(sources) for a in own}
    assert all(boxes[a].y + HEIGHT < boxes[b].y for a, b, _ in edges)
    assert all(box.x + WIDTH <= width and box.y + HEIGHT <= cuts[-1] for box in boxes)
    assert len(cuts) > 2
    assert not any(box.y <= cut <= box.y + HEIGHT for box in boxes for cut in cuts)
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a.x - b.x) > WIDTH or abs(a.y - b.y) > HEIGHT
