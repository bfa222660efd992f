"""Reading and writing the elements that positions, counts and masks name."""

import itertools

import numpy as np

from op_database import (
    ALL,
    FAILS,
    NO_GRADIENT,
    NUMBERS,
    OTHER_ERROR,
    REALS,
    UNCHECKED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
    index,
    mask,
    nonzero,
    permutation,
    real,
    values,
)

LAST_WRITE = "Where Paddle's scatter writes twice, it also gives the lost update a gradient."
COMBINE = {"add": np.sum, "sum": np.sum, "mul": np.prod, "multiply": np.prod, "prod": np.prod}
COMBINE |= {"mean": np.mean, "amax": np.max, "amin": np.min, "assign": lambda met: met[-1]}


def integers(elements):
    return values(elements, "int64")


OUTSIDE = each(integers([3]), integers([-4]), integers([10**9]))


def corner(x, shape):
    return x[tuple(map(slice, shape))]


def take_unbroadcast(x, positions, axis):
    shape = list(positions.shape)
    shape[axis] = x.shape[axis]
    return np.take_along_axis(corner(x, shape), positions, axis)


def put(x, positions, new, axis, reduce="assign", include_self=True, broadcast=True):
    if broadcast:
        shape = list(x.shape)
        shape[axis] = positions.shape[axis]
        positions = np.broadcast_to(positions, shape)
    new = np.broadcast_to(
        new if broadcast or np.isscalar(new) else corner(new, positions.shape), positions.shape
    )
    meetings, result = {}, x.copy()
    for source in np.ndindex(positions.shape):
        target = list(source)
        target[axis] = positions[source] % x.shape[axis]
        meetings.setdefault(tuple(target), [x[tuple(target)]] * include_self).append(new[source])
    for target, met in meetings.items():
        combined = COMBINE[reduce](met)
        result[target] = np.floor(combined) if x.dtype.kind in "iu" else combined
    return result


def put_axis_first(x, axis, positions, new, reduce="assign", include_self=True):
    return put(x, positions, new, axis, reduce, include_self, broadcast=False)


def assigned(x, key, new, accumulate=False):
    x, key = x.copy(), tuple(key)
    if accumulate:
        np.add.at(x, key, new)
    else:
        x[key] = new
    return x


def along(axis, x, item):
    return (*[slice(None)] * (axis % x.ndim), item)


def scatter(x, rows, new, overwrite=True):
    new = new[: len(rows)] if rows.ndim else new
    return assigned(x if overwrite else assigned(x, [rows], 0), [rows], new, not overwrite)


def coordinates(positions):
    return tuple(np.moveaxis(positions, -1, 0))


def masked_scatter(x, chosen, source):
    chosen = np.broadcast_to(chosen, x.shape)
    return assigned(x, [chosen], source.ravel()[: chosen.sum()])


def combinations(x, r, with_replacement):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return np.array(list(choose(x, r)), x.dtype).reshape(-1, r)


def index_add(x, positions, axis, new, alpha=1):
    return assigned(x, along(axis, x, positions), alpha * new, accumulate=True)


CASES = [
    Case("take_along_axis", np.take_along_axis, real(3, 4, 2), index(4, 3, 5, 2), 1, dtypes=ALL),
    Case("take_along_axis", np.take_along_axis, each(real(3, 4), real(1, 4)),
         each(index(4, 3, 2), index(4, 1, 2, dtype="int32"), integers([[-1]])), -1),
    Case("take_along_axis", np.take_along_axis, real(3, 4), index(3, 2, 4), 0),
    Case("take_along_axis", np.take_along_axis, real(0, 4), index(4, 0, 2), 1),
    Case("take_along_axis", lambda x, at, axis, broadcast: take_unbroadcast(x, at, axis),
         real(3, 4), index(3, 2, 2), each(0, 1), broadcast=False),
    Case("gather", lambda x, axis, at: take_unbroadcast(x, at, axis), real(3, 4), each(0, -1),
         index(3, 2, 2)),
    Refused("take_along_axis", IndexError, real(3), OUTSIDE, 0),
    Refused("take_along_axis", ValueError, real(3, 2), each(index(2, 2), index(2, 2, 1)), 1),
    Case("index_sample", lambda x, at: np.take_along_axis(x, at, 1), real(3, 4), index(4, 3, 5),
         dtypes=NUMBERS),
    Refused("index_sample", ValueError, real(1, 3), each(index(3, 2, 1), integers([[3]]))),
    Case("gather_nd", lambda x, at: x[coordinates(at)], real(3, 4, 3),
         each(index(3, 2, 1), index(3, 2, 2, 2), index(3, 3), index(3, 0, 2), integers([[-1, -4]])),
         dtypes=ALL),
    Case("gather_nd", lambda x, at: np.stack([x, x]), real(3), index(3, 2, 0)),
    Refused("gather_nd", ValueError, real(3, 3),
            each(integers([[0, 3]]), integers([0, 0, 0]), real(1))),
    Case("take", lambda x, at: x.take(at), real(2, 3), each(index(6, 2, 2), integers([-1, -6])),
         dtypes=ALL),
    Case("take", lambda x, at, mode: x.take(at, mode=mode), real(2, 3), integers([[-8, 2, 13]]),
         each("wrap", "clip")),
    Refused("take", ValueError, real(3), OUTSIDE, differs=UNCHECKED),
    Refused("take", ValueError, real(3), index(3, 1), "reflect"),
    Case("index_select", lambda x, axis, at: x.take(at, axis), real(2, 3), 1, index(3, 4)),
    Case("masked_select", lambda x, chosen: x[chosen], real(3, 4), mask(3, 4), dtypes=ALL,
         edges="empty"),
    Case("masked_select", lambda x, chosen: np.extract(*np.broadcast_arrays(chosen, x)), real(3, 1),
         mask(4)),
    Refused("masked_select", ValueError, real(3), each(mask(2), real(3)), differs=OTHER_ERROR),
    Case("argwhere", np.argwhere, values([[0, 1], [2, 0]]), derivatives=0),
    Case("multiplex", lambda inputs, at: np.stack(inputs)[at[:, 0], range(4)],
         [real(4, 2), real(4, 2), real(4, 2)], index(3, 4, 1, dtype="int32")),
    Refused("multiplex", ValueError, [real(1, 2), real(1, 2)], values([[2]], "int32"),
            differs=OTHER_ERROR),
    Case("repeat_interleave", np.repeat, real(2, 3), each(1, 2), each(None, 0, -1), dtypes=ALL,
         edges="empty"),
    Case("repeat_interleave", np.repeat, real(2, 3), integers([2, 0, 1]), 1),
    Case("repeat_interleave", lambda x, counts, output_size: x.repeat(counts), real(2),
         each(2, integers([3, 1])), output_size=4),
    Refused("repeat_interleave", ValueError, real(2),
            each(-1, integers([1, -1]), integers([1, 1, 1]))),
    Refused("repeat_interleave", ValueError, real(2), each(1, integers([3, 2])), output_size=4,
            differs=UNCHECKED),
    Case("shard_index", lambda x, count, shards, shard: np.where(x // 7 == shard, x % 7, -1),
         values([[0], [6], [7], [19]]), 20, 3, each(0, 2), dtypes=("int32", "int64")),
    Refused("shard_index", ValueError, each(integers([[20]]), integers([[-1]]), integers([1])), 20,
            2, 0),
    Case("cartesian_prod", lambda vectors: np.array(list(itertools.product(*vectors))),
         [real(2), real(3), real(2)]),
    Case("cartesian_prod", lambda vectors: vectors[0], [real(2)]),
    Case("combinations", combinations, real(3), each(1, 2, 4), each(False, True)),
    Refused("combinations", ValueError, real(3), -1),

    Case("put_along_axis", put, real(3, 4), permutation(4, 3, 2), real(3, 2), -1, dtypes=ALL),
    Case("put_along_axis", put, real(3, 4), each(index(3, 1, 1), integers([[-1]])),
         each(2.0, real(1, 4), real()), 0, differs=FAILS),
    Case("put_along_axis", put, real(2, 3), index(3, 2, 5), real(2, 5), 1,
         each("assign", "add", "mul", "multiply", "mean", "amax", "amin"), each(True, False),
         dtypes=(*WIDE, "float16", "int64")),
    Case("put_along_axis", put, real(3, 4), index(3, 2, 2), real(3, 3), each(0, 1), "add",
         broadcast=False, differs=WRONG_GRADIENT),
    Case("put_along_axis", put, values([2, 0, 3, 1]), integers([0, 0, 1, 2, 2, 2]),
         values([0, 5, 4, 0, 0, 2]), 0, "mul",
         differs="Paddle's gradient of a scattered product is wrong where a factor is zero."),
    Case("put_along_axis", put, real(2, 4), index(2, 2, 4), real(2, 4), 0, each("amax", "amin"),
         edges="nonfinite",
         differs="In Paddle, NaN does not always win a scattered maximum or minimum."),
    Refused("put_along_axis", IndexError, real(3), OUTSIDE, real(1), 0,
            each("assign", "add", "amax")),
    Refused("put_along_axis", ValueError, real(3), index(3, 1), real(1), 0, "median"),
    Refused("put_along_axis", ValueError, real(2, 3), each(index(2, 3, 1), index(2, 2, 2)),
            real(3, 1), 1, broadcast=False, differs=UNCHECKED),
    Case("scatter", put_axis_first, real(3, 4), 1, permutation(4, 2, 2), each(real(3, 3), 1.5),
         differs=WRONG_GRADIENT),
    Case("scatter", put_axis_first, real(3, 4), 0, index(3, 2, 2), nonzero(2, 2),
         each("add", "multiply")),
    Case("scatter_add", lambda *arguments: put_axis_first(*arguments, "add"), real(3, 4),
         each(0, 1), index(3, 3, 2), real(3, 4), dtypes=REALS, differs=WRONG_GRADIENT),
    Case("scatter_reduce", put_axis_first, real(4), 0, index(3, 5), real(5),
         each("sum", "prod", "mean", "amax", "amin"), include_self=each(True, False), dtypes=WIDE),
    Refused("scatter_reduce", ValueError, real(4), 0, index(3, 5), real(5), "max",
            differs=UNCHECKED),
    Case("scatter", scatter, real(4, 2), permutation(4, 3), real(3, 2), dtypes=ALL),
    Case("scatter", scatter, real(4, 2), index(2, 3), real(3, 2), False),
    Case("scatter", scatter, real(4, 2), index(2, 3), real(4, 2), differs=LAST_WRITE),
    Case("scatter", scatter, real(4, 2), index(4), real(2)),
    Refused("scatter", IndexError, real(3), OUTSIDE, real(1), each(True, False)),
    Refused("scatter", ValueError, real(3, 2), index(3, 2), each(real(1, 2), real(2, 3), real(2))),
    Case("scatter_nd_add", lambda x, at, new: assigned(x, coordinates(at), new, True),
         real(2, 3, 2), index(2, 3, 2, 2), real(3, 2, 2), dtypes=NUMBERS),
    Case("scatter_nd", lambda at, new, shape: assigned(np.zeros(shape), coordinates(at), new, True),
         index(2, 5, 2), real(5), [2, 3]),
    Refused("scatter_nd_add", ValueError, real(3), integers([[1]]), real(2)),
    Refused("scatter_nd_add", IndexError, real(3, 3), integers([[0, 3]]), real(1)),
    Case("index_add", index_add, real(3, 4), index(3, 5), 0, real(5, 4), dtypes=NUMBERS),
    Case("index_add", index_add, real(2, 3, 2), index(3, 4), -2, real(2, 4, 2), each(1, -0.5)),
    Case("index_add", lambda x, axis, at, new: index_add(x, at, axis, new), real(2, 3), 1,
         index(3, 1), real(2, 1)),
    Refused("index_add", ValueError, real(3), each(integers([3]), integers([0, 1])), 0, real(1),
            differs=UNCHECKED),
    Case("index_fill", lambda x, at, axis, value: assigned(x, along(axis, x, at), value),
         real(3, 4), index(3, 2), each(0, -1), 1, dtypes=ALL),
    Case("index_fill", lambda x, at, axis, value: assigned(x, [at], value), real(3, 4),
         permutation(3, 2), 0, real(grad=False)),
    Refused("index_fill", IndexError, real(3), OUTSIDE, 0, 1.0, differs=UNCHECKED),
    Case("index_put", assigned, real(3, 4), (permutation(3, 2), index(4, 2)),
         each(real(2), real(1)), dtypes=ALL),
    Case("index_put", assigned, real(3, 4), each([index(3, 5)], [mask(3)]), each(real(4), real()),
         True),
    Case("index_put", assigned, real(3, 4), [mask(3, 4)], real(6), each(False, True)),
    Refused("index_put", IndexError, real(3), [integers([10**9])], real(1), each(False, True),
            differs=UNCHECKED),
    Case("select_scatter", lambda x, new, axis, at: assigned(x, along(axis, x, at), new),
         real(3, 3), real(3), each(0, -1), each(1, -1)),
    Refused("select_scatter", IndexError, real(3, 3), real(3), 0, 3, differs=UNCHECKED),
    Case("slice_scatter", lambda x, new, *window: assigned(x, np.s_[1:3, 0:5:2], new), real(4, 5),
         each(real(2, 3), real(1)), [0, 1], [1, 0], [3, 5], [1, 2]),
    Case("masked_fill", lambda x, chosen, value: np.where(chosen, np.array(value, x.dtype), x),
         real(3, 4), each(mask(3, 4), mask(4)), 1, dtypes=ALL),
    Case("masked_fill", lambda x, chosen, value: np.where(chosen, value, x),
         each(real(3, 4), real(4)), mask(3, 1), each(-np.inf, real()), derivatives=0),
    Case("masked_fill", lambda x, chosen, value: np.where(chosen, value, x), real(3, 4), mask(3, 4),
         real(), edges=True, differs=NO_GRADIENT),
    Case("masked_scatter", masked_scatter, real(3, 4), each(mask(3, 4), mask(4)), real(2, 4),
         dtypes=REALS),
    Refused("masked_scatter", ValueError, real(3, 4), mask(3, 4), real(2),
            differs="Paddle's masked_scatter makes up zeros when it runs out of values."),
]  # fmt: skip
