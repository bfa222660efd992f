"""Adding wide slices at given positions, as the gradient of an embedding does.

An item owns a range of the result's slices, and goes through all the positions in order. So no two
threads write to one place, and no result depends on their number.
"""

from oarlock.backends.cpu.dense.body import DenseBody, Statements, between, share_of
from oarlock.backends.cpu.nest_body import Launch
from oarlock.base import dims
from oarlock.base.dims import Dim
from oarlock.compiler.dense import Dense
from oarlock.core.tensor import Tensor
from oarlock.loops.expressions import Expr, index, load, select
from oarlock.loops.statements import Bind, Store
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.indexing import normalize_loop
from oarlock.primitives.movement import reshape
from oarlock.runtime import cores

#: With narrower slices, going through the positions takes longer than adding.
NARROWEST = 16

#: Of [outer, slices, inner], positions among the slices, and [outer, positions, inner].
add_slices = Dense("add_slices", lambda x, positions, new: [x], may_fail=True)


def lower_scatter_add(x: Tensor, positions: Tensor, new: Tensor, *, axis: int) -> Tensor:
    def as_slices(z: Tensor) -> Tensor:
        outer, inner = dims.product(z.shape[:axis]), dims.product(z.shape[axis + 1 :])
        return reshape(widened(z), (outer, z.shape[axis], inner))

    return cast(reshape(add_slices(as_slices(x), positions, as_slices(new))[0], x.shape), x.dtype)


class AddSlices(DenseBody):
    def build(self) -> Launch:
        result, count = self.node.result, self.node.operands[1].shape[0]
        groups, slices, width = result.shape
        group, share = dims.symbol("group", groups), dims.symbol("share", cores.thread_count())
        start, stop = share_of(slices, share)
        column, target = dims.symbol("column", width), dims.symbol("target")

        def put(number: Dim, x: Expr, adds: bool) -> Statements:
            buffer, place = self.buffer(result), dims.ravel((group, number, column), result.shape)
            store = Store(buffer, place, load(buffer, place) + x if adds else x)
            return between("column", 0, width, lambda _: [store], self.lanes)

        def add(number: Dim) -> Statements:
            position, is_valid = normalize_loop(self.raw_operand(1, number), size=slices)
            is_mine = dims.minimum(1, dims.minimum(target - start + 1, stop - target))
            added = put(target, self.operand(2, group, number, column), adds=True)
            return [
                Bind("target", select(is_valid, position, index(slices))),
                *between("once", 0, is_mine, lambda _: added),
            ]

        copy = between(
            "slice", start, stop, lambda n: put(n, self.operand(0, group, n, column), adds=False)
        )
        return self.launch(
            [group, share], copy + between("number", 0, count, add), (slices + count) * width
        )
