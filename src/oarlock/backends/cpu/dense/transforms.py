"""The transforms of Winograd's F(4x4, 3x3), and a kernel that applies one to every square."""

from collections.abc import Callable, Sequence

from oarlock.backends.cpu.dense.body import DenseBody, Statements
from oarlock.backends.cpu.nest_body import Launch
from oarlock.base import dims
from oarlock.compiler.dense import Dense
from oarlock.ir.graph import TensorType
from oarlock.loops.expressions import Expr, apply
from oarlock.loops.statements import For, Store

TAPS, RESULTS, PATCH = 3, 4, 6
POINTS = PATCH * PATCH
#: The polynomials are evaluated at 0, infinity and plus and minus these. They are exact in binary,
#: and closer to 1 than the usual 1 and 2, which makes the rounding error several times smaller.
_A, _B = 0.625, 1.5
_SCALES = [1 / (2 * point**2 * (point**2 - other**2)) for point, other in ((_A, _B), (_B, _A))]


def _fma(factor: float, x: Expr, y: Expr) -> Expr:
    return apply("fma", x, factor, y)


def pixels_to_points(d: Sequence[Expr]) -> list[Expr]:
    ends = [_fma(_A**2 * _B**2, d[n], _fma(-(_A**2) - _B**2, d[n + 2], d[n + 4])) for n in (0, 1)]
    middle = []
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = _fma(-(other**2), d[2], d[4]), _fma(-(other**2), d[1], d[3])
        middle += [_fma(point, odd, even), _fma(-point, odd, even)]
    return [ends[0], *middle, ends[1]]


def taps_to_points(g: Sequence[Expr]) -> list[Expr]:
    middle = []
    for point, scale in zip((_A, _B), _SCALES, strict=True):
        even = _fma(point**2, g[2], g[0])
        middle += [_fma(point, g[1], even) * scale, _fma(-point, g[1], even) * scale]
    return [g[0] * (1 / (_A * _B) ** 2), *middle, g[2]]


def points_to_results(m: Sequence[Expr]) -> list[Expr]:
    even, odd = (m[1] + m[2], m[3] + m[4]), (m[1] - m[2], m[3] - m[4])
    return [
        m[0] + even[0] + even[1],
        _fma(_A, odd[0], odd[1] * _B),
        _fma(_A**2, even[0], even[1] * _B**2),
        _fma(_A**3, odd[0], _fma(_B**3, odd[1], m[5])),
    ]


def results_to_points(y: Sequence[Expr]) -> list[Expr]:
    """The transpose of `points_to_results`."""
    middle = []
    for point in (_A, _B):
        even, odd = _fma(point**2, y[2], y[0]), _fma(point**2, y[3], y[1])
        middle += [_fma(point, odd, even), _fma(-point, odd, even)]
    return [y[0], *middle, y[3]]


def points_to_taps(m: Sequence[Expr]) -> list[Expr]:
    """The transpose of `taps_to_points`."""
    even = (m[1] + m[2]) * _SCALES[0], (m[3] + m[4]) * _SCALES[1]
    odd = (m[1] - m[2]) * _SCALES[0], (m[3] - m[4]) * _SCALES[1]
    return [
        _fma(1 / (_A * _B) ** 2, m[0], even[0] + even[1]),
        _fma(_A, odd[0], odd[1] * _B),
        _fma(_A**2, even[0], _fma(_B**2, even[1], m[5])),
    ]


def along_both_axes(
    transform: Callable[[Sequence[Expr]], list[Expr]],
    size: int,
    element: Callable[[int, int], Expr],
) -> list[Expr]:
    """The transform of a square of elements, in row-major order."""
    columns = [transform([element(y, x) for y in range(size)]) for x in range(size)]
    return [result for row in zip(*columns, strict=True) for result in transform(row)]


def _transform_type(x: TensorType, *, rule: object) -> list[TensorType]:
    side = {points_to_taps: TAPS}.get(rule, PATCH)  # type: ignore[call-overload]
    return [TensorType((side * side, *x.shape[2:]), x.dtype)]


#: Takes [side, side, ...] to [points, ...] by a `rule`, which is one of the functions above.
transform = Dense("winograd_transform", _transform_type, is_packing=True)


class Transform(DenseBody):
    def build(self) -> Launch:
        shape, side = self.node.result.shape, int(self.node.operands[0].shape[0])
        index = [dims.symbol(f"a{axis}", size) for axis, size in enumerate(shape[1:])]
        points = along_both_axes(
            self.node.params["rule"], side, lambda y, x: self.operand(0, y, x, *index)
        )
        stores: Statements = [
            Store(self.buffer(self.node.result), dims.ravel((point, *index), shape), x)
            for point, x in enumerate(points)
        ]
        along = For(str(index[-1]), 0, shape[-1], stores, self.lanes)
        return self.launch(index[:-1], [along], 4 * POINTS * shape[-1])
