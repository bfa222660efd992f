"""Graphs: their verifier, their text and their keys."""

import pytest

from native_graphs import graph_of
from oarlock.base import dims, dtypes
from oarlock.composites.activations import softmax
from oarlock.ir.graph import Graph, TensorType, Value, key_of, with_sizes
from oarlock.ir.printer import show_graph
from oarlock.ir.verifier import MalformedGraphError, verify
from oarlock.primitives.reduction import total
from oarlock.primitives.transcendental import exp

MATRIX = TensorType((dims.symbol("n"), 3), dtypes.float32)


def example():
    return graph_of(lambda x, y: total(exp(x) + y, [1]), MATRIX, MATRIX)


def with_region():
    graph = graph_of(lambda x: softmax(x, axis=1), MATRIX)
    return graph, graph.nodes[0].params["body"]


def stranger():
    return Value(*MATRIX)


def add_input_of_another_dtype(graph):
    other = graph.add_input(TensorType(MATRIX.shape, dtypes.float64))
    graph.nodes[1].operands = (graph.nodes[0].result, other)


DAMAGE = [
    (lambda graph: graph.inputs.append(graph.inputs[0]), "listed twice"),
    (lambda graph: graph.inputs.pop(), r"Node 1 \(add\) uses a value before"),
    (lambda graph: graph.nodes.reverse(), r"Node 0 \(sum\) uses a value before"),
    (lambda graph: graph.nodes.append(graph.nodes[0]), "not its own"),
    (lambda graph: setattr(graph.nodes[0].result, "node", None), "not its own"),
    (lambda graph: graph.nodes[2].params.update(axes=(0,)), "has the types"),
    (lambda graph: setattr(graph.outputs[0], "dtype", dtypes.float64), "has the types"),
    (add_input_of_another_dtype, "breaks its type rule"),
    (lambda graph: graph.outputs.append(stranger()), "never defined"),
]


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_the_verifier_rejects_a_damaged_graph(damage, message):
    graph = example()
    verify(graph)
    damage(graph)
    with pytest.raises(MalformedGraphError, match=message):
        verify(graph)


def test_a_region_sees_only_its_own_inputs():
    graph, region = with_region()
    verify(graph)
    region.nodes[0].operands = (graph.inputs[0],)
    with pytest.raises(MalformedGraphError, match="before it is defined"):
        verify(graph)


def test_the_text_of_a_graph():
    graph = example()
    graph.nodes[0].origin, graph.nodes[2].origin = "exp", "mean"
    assert show_graph(graph).splitlines() == [
        "graph(%0: float32[n, 3], %1: float32[n, 3]):",
        "  %2: float32[n, 3] = exp(%0)",
        "  %3: float32[n, 3] = add(%2, %1)",
        "  %4: float32[n, 1] = sum(%3, axes=(1,))  # mean",
        "  return %4",
    ]
    assert show_graph(Graph()).split() == ["graph():", "return"]


def test_a_region_is_indented_under_its_node():
    graph, region = with_region()
    _, node, header, *body, last = show_graph(graph).splitlines()
    assert "= softmax(%0" in node
    assert (header, last) == ("    body(%2: float32[n, 3]):", "  return %1")
    assert [line[:6].isspace() for line in body] == [True] * (len(region.nodes) + 1)


def test_sizes_are_replaced_inside_regions_too():
    graph = with_sizes(with_region()[0], {"n": 7})
    verify(graph)
    assert "[n" not in show_graph(graph)
    assert graph.outputs[0].shape == (7, 3)


def test_keys_tell_numbers_apart_by_type_and_bits():
    assert len({key_of(number) for number in (1, 1.0, True, 0, 0.0, -0.0, False)}) == 7
    assert key_of(float("nan")) == key_of(float("nan"))


def test_keys_of_graphs_follow_their_structure():
    assert key_of(example()) == key_of(example())
    assert key_of(example()) != key_of(
        graph_of(lambda x, y: total(exp(y) + x, [1]), MATRIX, MATRIX)
    )
