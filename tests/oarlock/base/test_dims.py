"""The algebra of dimensions, against trying every value of every symbol."""

import itertools
import math
import operator
import random

import numpy as np
import pytest

from oarlock.base import dims

M, N = dims.symbol("m"), dims.symbol("n")
LEAVES = [M, N, dims.symbol("i", N), dims.symbol("j", 4)]
POINTS = [
    {"m": m, "n": n, "i": i, "j": j}
    for m, n, j in itertools.product([0, 1, 2, 7], [1, 2, 3, 6], range(4))
    for i in range(n)
]
COLUMNS = {name: np.array([point[name] for point in POINTS], object) for name in "mnij"}
OPERATIONS = [(op, op) for op in (operator.add, operator.add, operator.sub, operator.mul)]
OPERATIONS += [(dims.minimum, np.minimum), (dims.maximum, np.maximum)]


def values_of(dim):
    """`dim` at every point, without the simplifications that are under test."""
    total = np.zeros(len(POINTS), object)
    for monomial, factor in dims.terms_of(dim):
        total = total + factor * math.prod(map(atom_values, monomial))
    return total


def atom_values(atom):
    if atom.kind == "symbol":
        return COLUMNS[atom.text]
    a, b = map(values_of, atom.operands)
    return np.minimum(a, b) if atom.kind == "min" else a // b


def draw(choose, depth):
    """A random dimension, and its values as plain integer arithmetic gives them."""
    if depth == 0:
        leaf = choose([*LEAVES, *LEAVES, -3, -1, 0, 1, 2, 4, 6])
        return leaf, values_of(leaf)
    a, a_values = draw(choose, depth - 1)
    if choose([True, False, False]):
        divisor = choose([1, 2, 3, 4, 8, N, 2 * N, M + 1, N * N, 2 * M + N])
        op = choose([operator.floordiv, operator.mod])
        return op(a, divisor), op(a_values, values_of(divisor))
    b, b_values = draw(choose, choose(range(depth)))
    symbolic, plain = choose(OPERATIONS)
    return symbolic(a, b), plain(a_values, b_values)


@pytest.mark.parametrize("seed", range(12))
def test_every_claim_holds_at_every_point(seed):
    choose = random.Random(seed).choice
    for _ in range(150):
        dim, values = draw(choose, choose([1, 2, 3, 4]))
        assert (values_of(dim) == values).all(), dim
        at = choose(range(len(POINTS)))
        assert dims.evaluate(dim, POINTS[at]) == values[at], dim
        for bound in (dim, -dim, 3 - dim, N - 1 - dim):
            assert not dims.is_nonnegative(bound) or (values_of(bound) >= 0).all(), bound
        for divisor in (2, N, M + 1):
            quotient = dims.exact_divide(dim, divisor)
            assert quotient is None or (values_of(quotient * divisor) == values).all(), dim
        if (stride := dims.stride_of(dim, "j")) is not None:
            start = values_of(dims.substitute(dim, {"j": 0}))
            assert (start + values_of(stride) * COLUMNS["j"] == values).all(), dim


def test_equal_polynomials_are_one_object():
    assert (M + N) * (M - N) is M * M - N * N
    assert dims.minimum(M, N) is dims.minimum(N, M)
    assert type(M + 2 - M) is int


def test_what_loops_rely_on_is_provable():
    _, _, i, j = LEAVES
    row = dims.symbol("row", M)
    assert dims.unravel(dims.ravel((row, i, j), (M, N, 4)), (M, N, 4)) == (row, i, j)
    assert dims.is_nonnegative(4 * N - 1 - (4 * i + j))
    assert dims.exact_divide(6 * M * N + 3 * N, 3 * N) is 2 * M + 1
    assert dims.stride_of(i * M + j, "i") is M
    assert dims.strides((M, 3, N)) == [3 * M * N, 3 * N, N, 1]


def test_two_unknowns_are_not_taken_to_be_equal_or_ordered():
    assert M != N
    assert M + 1 > 0
    with pytest.raises(TypeError, match="unknown"):
        _ = M < N
    with pytest.raises(TypeError, match="unknown"):
        int(M)


@pytest.mark.parametrize("divisor", [32, 48, 24, 7])
def test_a_quotient_does_not_depend_on_a_lane_that_cannot_change_it(divisor):
    quotient = (M * 16 + dims.symbol("lane", 8)) // divisor
    assert ("lane" in quotient.names) == (divisor == 7)
    for m, lane in itertools.product(range(9), range(8)):
        assert dims.evaluate(quotient, {"m": m, "lane": lane}) == (m * 16 + lane) // divisor
