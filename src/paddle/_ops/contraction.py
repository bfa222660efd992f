"""Sums of products over labelled axes, as a series of matrix products."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.base import dims, dtypes
from oarlock.base.dims import Dim
from oarlock.base.errors import ArgumentError, AssertedError
from oarlock.core.tensor import Tensor, read
from oarlock.primitives import linear, reduction, strided
from oarlock.primitives.conversion import cast, copy, widened
from oarlock.primitives.elementwise import require_dtype
from oarlock.primitives.logic import equal, select
from oarlock.primitives.movement import replaced, reshape, transpose
from oarlock.primitives.sources import iota
from paddle._ops.arguments import to_axis, to_dims, to_tensors
from paddle._ops.products import likely_size, require_one_dtype
from paddle._ops.table import op

#: A letter names an axis. So does a number, for an axis that the user gave no letter.
Label = str | int
Labels = tuple[Label, ...]

_TERM = re.compile(r"([a-z]*)(\.\.\.)?([a-z]*)")
#: Trying every order takes too long for more operands than this.
_MOST_SEARCHED = 5


class _Factor(NamedTuple):
    tensor: Tensor
    labels: Labels

    def arranged(self, labels: Sequence[Label]) -> Tensor:
        order = [self.labels.index(label) for label in labels]
        return self.tensor if order == sorted(order) else transpose(self.tensor, order)

    def without(self, labels: Collection[Label]) -> "_Factor":
        """Summed along some axes."""
        gone = [axis for axis, label in enumerate(self.labels) if label in labels]
        if not gone:
            return self
        kept = [axis for axis in range(len(self.labels)) if axis not in gone]
        total = reshape(reduction.total(self.tensor, gone), [self.tensor.shape[a] for a in kept])
        return _Factor(total, tuple(self.labels[axis] for axis in kept))


@functools.lru_cache(maxsize=1024)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[tuple[Labels, ...], Labels]:
    """The labels of each operand, and of the result. Those of `...` count back from -1."""
    left, arrow, right = "".join(equation.lower().split()).partition("->")
    found = [_TERM.fullmatch(text) for text in (*left.split(","), right)]
    if not all(found):
        raise AssertedError(f"a term is letters and at most one '...', but got {equation!r}.")
    *terms, (before, dots, after) = (match.groups("") for match in found if match)
    if len(terms) != len(ranks):
        raise AssertedError(f"{equation!r} needs {len(terms)} operands, but got {len(ranks)}.")
    inputs: list[Labels] = []
    spare_axes = 0
    for (head, middle, tail), rank in zip(terms, ranks, strict=True):
        spare = rank - len(head + tail)
        if spare < 0 or (spare and not middle):
            term = head + middle + tail
            raise AssertedError(f"the term {term!r} does not fit an operand with {rank} axes.")
        inputs.append((*head, *range(-spare, 0), *tail))
        spare_axes = max(spare_axes, spare)
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        after = "".join(sorted(letter for letter, count in counts.items() if count == 1))
    elif spare_axes and not dots:
        raise AssertedError(f"the result needs '...' as an operand has it, but got {equation!r}.")
    if unknown := set(before + after) - counts.keys():
        raise AssertedError(f"no operand has the label {min(unknown)!r}, in {equation!r}.")
    return tuple(inputs), (*before, *range(-spare_axes, 0), *after)


def _sizes_of(factors: Sequence[_Factor]) -> dict[Label, Dim]:
    """The size of each label, to which an axis of size one broadcasts."""
    sizes: dict[Label, Dim] = {}
    for tensor, labels in factors:
        for label, size in zip(labels, tensor.shape, strict=True):
            known = sizes.setdefault(label, size)
            if size == known or size == 1:
                continue
            if known != 1:
                shapes = " and ".join(dims.show(factor.tensor.shape) for factor in factors)
                raise ArgumentError(
                    f"axes that go together must match or be 1, but have sizes {known} and "
                    f"{size}. The operands are {shapes}."
                )
            sizes[label] = size
    return sizes


def _prepared(factor: _Factor, sizes: dict[Label, Dim]) -> _Factor:
    """The factor with no axis that broadcasts, and no label twice."""
    pairs = zip(factor.labels, factor.tensor.shape, strict=True)
    labels = tuple(label for label, size in pairs if size == sizes[label])
    if labels != factor.labels:
        factor = _Factor(reshape(factor.tensor, [sizes[label] for label in labels]), labels)
    while len(set(factor.labels)) < len(factor.labels):
        tensor, labels = factor
        repeated = max(labels, key=labels.count)
        first, second, *_ = (axis for axis, label in enumerate(labels) if label == repeated)
        others = replaced(replaced(labels, second), first)
        factor = _Factor(strided.diagonal(tensor, 0, (first, second)), (*others, repeated))
    return factor


@functools.lru_cache(maxsize=1024)
def _order(
    inputs: tuple[Labels, ...], output: Labels, sizes: tuple[tuple[Label, int], ...]
) -> list[tuple[int, ...]]:
    """The positions of the factors to multiply in each step. Their product goes to the end."""
    numbers = {label: number for number, (label, _) in enumerate(sizes)}
    arguments: list[Any] = []
    for labels in inputs:
        axes = [numbers[label] for label in labels]
        arguments += [np.broadcast_to(False, [sizes[number][1] for number in axes]), axes]
    search = "optimal" if len(inputs) <= _MOST_SEARCHED else "greedy"
    # Under its default limit on memory, NumPy gives up on pairs.
    path, _ = np.einsum_path(*arguments, [numbers[x] for x in output], optimize=(search, 2**62))
    return path[1:]


def _multiply(x: _Factor, y: _Factor, needed: Labels, sizes: dict[Label, Dim]) -> _Factor:
    """The product, summed over all but the `needed` labels, whose order it follows if it can."""
    x = x.without(set(x.labels) - {*y.labels, *needed})
    y = y.without(set(y.labels) - {*x.labels, *needed})
    own = [label for label in needed if (label in x.labels) != (label in y.labels)]
    if own and own[0] in y.labels:
        x, y = y, x
    inner = [label for label in x.labels if label not in needed]
    kept = [label for label in needed if label in x.labels or label in y.labels]
    if not inner or not own:
        labels = (*kept, *inner) if own else x.labels
        left, right = (
            reshape(
                factor.arranged([label for label in labels if label in factor.labels]),
                [sizes[label] if label in factor.labels else 1 for label in labels],
            )
            for factor in (x, y)
        )
        return _Factor(left * right, labels).without(inner)
    batch = [label for label in kept if label not in own]
    rows, columns = ([label for label in own if label in side.labels] for side in (x, y))

    def stacked(factor: _Factor, *groups: list[Label]) -> Tensor:
        joined = [dims.product(sizes[label] for label in group) for group in groups]
        tensor = factor.arranged(batch + groups[0] + groups[1])
        return reshape(tensor, [*(sizes[label] for label in batch), *joined])

    product = linear.matmul(stacked(x, rows, inner), stacked(y, inner, columns))
    labels = (*batch, *rows, *columns)
    return _Factor(reshape(product, [sizes[label] for label in labels]), labels)


def _on_diagonals(factor: _Factor, output: Labels, sizes: dict[Label, Dim]) -> Tensor:
    """For a result with a label twice: zero wherever those two axes have different indices."""
    firsts = [output.index(label) for label in output]
    shape = [sizes[label] if firsts[axis] == axis else 1 for axis, label in enumerate(output)]
    result = reshape(factor.arranged(list(dict.fromkeys(output))), shape)
    for axis, first in enumerate(firsts):
        if first != axis:
            size, ones = shape[first], (1,) * len(output)
            indices = (reshape(iota(size), replaced(ones, at, size)) for at in (first, axis))
            result = select(equal(*indices), result, 0)
    return result


def _contract(tensors: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    require_one_dtype(*tensors)
    require_dtype(tensors[0].dtype, dtypes.NUMBERS)
    factors = [_Factor(widened(x), labels) for x, labels in zip(tensors, inputs, strict=True)]
    sizes = _sizes_of(factors)
    factors = [_prepared(factor, sizes) for factor in factors]
    distinct = tuple(dict.fromkeys(output))
    steps = [tuple(range(len(factors)))]
    if len(factors) > 2:
        likely = tuple((label, likely_size(size)) for label, size in sizes.items())
        steps = _order(tuple(factor.labels for factor in factors), distinct, likely)
    for step in steps:
        product, *chosen = (factors[position] for position in step)
        factors = [factor for position, factor in enumerate(factors) if position not in step]
        while chosen:
            other = chosen.pop(0)
            later = [label for factor in chosen + factors for label in factor.labels]
            product = _multiply(product, other, tuple(dict.fromkeys([*output, *later])), sizes)
        factors.append(product)
    last = factors[0].without(set(factors[0].labels) - set(output))
    result = last.arranged(output) if distinct == output else _on_diagonals(last, output, sizes)
    if len(tensors) == 1 or last.labels != output:
        result = copy(result)
    return cast(result, tensors[0].dtype)


@op("einsum", tensors=0)
def einsum(equation: Any, operands: Any) -> Tensor:
    if not isinstance(equation, str):
        raise AssertedError(f"the equation must be a str, but is {type(equation).__name__}.")
    tensors = to_tensors(operands)
    return _contract(tensors, *_parse(equation, tuple(x.ndim for x in tensors)))


def _paired_axes(axes: Any, rank: int) -> tuple[Sequence[Any], Sequence[Any]]:
    """The axes of x and of y, from each form of `tensordot`'s argument."""
    if type(axes) is Tensor:
        axes = read(axes, "a tensor's values are used as axes")
    if isinstance(axes, np.ndarray):
        axes = axes.tolist()
    if isinstance(axes, int):
        if not 0 <= axes <= rank:
            raise AssertedError(f"the number of axes must be from 0 to {rank}, but is {axes}.")
        return range(-axes, 0), range(axes)
    is_nested = isinstance(axes, list | tuple) and axes and not isinstance(axes[0], int)
    first, second = (*map(to_dims, axes), ())[:2] if is_nested else (to_dims(axes), ())
    return first + second[len(first) :], second + first[len(second) :]


@op("tensordot", tensors=2)
def tensordot(x: Tensor, y: Tensor, axes: Any) -> Tensor:
    given = _paired_axes(axes, min(x.ndim, y.ndim))
    of_x, of_y = ([to_axis(a, t.ndim) for a in part] for part, t in zip(given, (x, y), strict=True))
    if len(of_x) > min(len(set(of_x)), len(set(of_y)), x.ndim, y.ndim):
        raise ArgumentError(f"an axis must exist and be named once, but got {of_x} and {of_y}.")
    partners = dict(zip(of_y, of_x, strict=True))
    left = tuple(range(x.ndim))
    right = tuple(partners.get(axis, x.ndim + axis) for axis in range(y.ndim))
    return _contract([x, y], [left, right], tuple(a for a in left + right if a not in of_x))
