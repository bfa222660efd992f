"""Products of vectors, matrices and tensors."""

import numpy as np

from op_database import COMPLEX, FLOATS, NUMBERS, UNCHECKED, Case, Refused, each, real, values

INEXACT = FLOATS + COMPLEX
SOME = (*INEXACT, "int64")


def small(*shape):
    """Values whose products fit every dtype."""
    return real(*shape, low=-2, high=2)


def added(start, x, y, beta=1.0, alpha=1.0):
    return beta * start + alpha * (x @ y)


def einsum(equation, *shapes, like=None, **options):
    """A row whose reference is NumPy's result for the equation, or for the one it is `like`."""
    options.setdefault("dtypes", ("float32", "float64", "complex128"))

    def reference(given, *operands):
        return np.einsum(like or given, *operands)

    return Case("einsum", reference, equation, *(real(*shape) for shape in shapes), **options)


def tensordot(equation, x, y, axes, **options):
    return Case("tensordot", lambda x, y, axes: np.einsum(equation, x, y), x, y, axes, **options)


CASES = [
    Case("matmul", lambda input, other: input @ other, input=real(2, 3), other=real(3, 2)),
    Case("mm", np.matmul, each(real(4), real(3, 4), real(2, 3, 4)), each(real(4), real(4, 2))),
    Case("bmm", np.matmul, real(2, 3, 4), real(2, 4, 5), dtypes=SOME, edges="empty"),
    Case("bmm", lambda input, mat2: input @ mat2, input=real(1, 2, 3), mat2=real(1, 3, 2)),
    Refused("bmm", ValueError, each(real(3, 4), real(1, 3, 4), real(2, 3, 3)), real(2, 4, 5)),
    Case("mv", np.matmul, real(3, 4), real(4), dtypes=INEXACT, edges="empty"),
    Refused("mv", ValueError, each(real(4), real(2, 3, 4), real(4, 3)), real(4)),
    Case("dot", np.dot, small(5), small(5), dtypes=NUMBERS, edges="empty nonfinite"),
    Case("dot", lambda x, y: np.sum(x * y, 1), real(3, 4), real(3, 4)),
    Refused("dot", RuntimeError, each(real(), real(3), real(1, 4)), real(4)),
    Refused("dot", ValueError, real(2), real(2, dtype="float64")),
    Case("vecdot", np.vecdot, real(3, 4), each(real(4), real(2, 1, 4)), dtypes=SOME),
    Case("vecdot", np.vecdot, real(3, 4), real(3, 4), axis=0),
    Case("inner", np.inner, each(real(), real(4), real(2, 3, 4)), each(real(4), real(5, 2, 4)),
         dtypes=SOME),
    Case("inner", np.multiply, real(1, 1), real(2, 3)),
    Refused("inner", ValueError, each(real(2), real(3, 1)), real(3)),
    Case("outer", np.outer, each(small(3), small(2, 2)), small(4), dtypes=NUMBERS, edges=True),
    Case("kron", np.kron, small(2, 3), each(small(4), small(2, 1, 2)), dtypes=NUMBERS, edges=True),
    Case("cross", np.cross, real(2, 3), real(2, 3), dtypes=SOME, edges="empty"),
    Case("cross", lambda x, y: np.cross(x, y, axis=1), real(2, 3, 3), real(2, 3, 3)),
    Case("cross", lambda x, y, dim: np.cross(x, y), real(3, 3), real(3, 3), dim=-1),
    Refused("cross", ValueError, each(real(2, 2), real(2, 3)), real(2, 2)),
    Refused("cross", ValueError, real(2, 3), real(2, 3), 0),
    Case("trace", np.trace, real(3, 4), each(0, 1, -2, 4, -7), dtypes=SOME, edges="empty"),
    Case("trace", np.trace, real(2, 3, 4), each(0, -1), axis1=each(0, 2), axis2=1),
    Refused("trace", IndexError, real(3)),
    Refused("trace", ValueError, real(3, 3), 0, 1, -1),
    Case("addmm", added, each(real(3, 2), real(2), real(3, 1)), real(3, 4), real(4, 2)),
    Case("addmm", added, real(3, 2), real(3, 4), real(4, 2), each(0.0, 0.5), -2.0, edges="empty"),
    Case("addmm", lambda start, x, y, beta: x @ y, values([[np.nan]]), real(1, 2), real(2, 1), 0.0),
    Refused("addmm", ValueError, each(real(3), real(2, 3, 2)), real(3, 4), real(4, 2)),
    Case("baddbmm", added, each(real(2, 3, 2), real(2, 1, 2)), real(2, 3, 4), real(2, 4, 2),
         beta=0.5, alpha=2.0),
    Refused("baddbmm", ValueError, real(3, 2), real(3, 4), real(4, 2)),
    Case("linalg.multi_dot", np.linalg.multi_dot, each(
        [real(2, 3), real(3, 4)], [real(3), real(3)], [real(3), real(3, 5), real(5)],
        [real(5, 2), real(2, 6), real(6, 3), real(3, 4)], [real(4, 3), real(3, 4), real(4)]),
        dtypes=INEXACT),
    Refused("linalg.multi_dot", ValueError, each(
        [real(2, 2)], [real(2, 2), real(2), real(2, 2)], [real(2, 3), real(2, 2), real(2, 2)])),
    tensordot("abc,bcd->ad", real(2, 3, 4), real(3, 4, 5), 2, dtypes=SOME),
    tensordot("a,b->ab", real(2), real(3), each(0, [])),
    tensordot("ab,ab->", real(2, 3), real(2, 3), each(2, [0, 1], [[1, 0]])),
    tensordot("ab,cb->ac", real(2, 3), real(4, 3), each([-1], ([1], [1], [0]))),
    tensordot("abcd,bace->de", real(2, 3, 4, 2), real(3, 2, 4, 3), [[0, 1, 2], [1, 0]]),
    tensordot("ab,cd->ad", real(2, 1), real(3, 2), 1),
    tensordot("ab,ca->bc", real(2, 3), real(4, 2), values([[0], [1]], "int64"), reads=True),
    Refused("tensordot", AssertionError, real(2, 2), real(2, 2), -1),
    Refused("tensordot", ValueError, real(2, 3), real(2, 3), each(1, [0, 0], [2]),
            differs=UNCHECKED),
    einsum("ij,jk->ik", (3, 4), (4, 5), dtypes=SOME, edges="empty"),
    einsum(each("ij", "ji", "ij->ji", "ij->", "ij->j", "...j->...", "i...", " i j -> i "), (3, 4)),
    einsum(each("ii", "ii->i"), (3, 3)),
    einsum(each("iji->j", "iii->i", "...ii->...i", "i...i"), (3, 3, 3)),
    einsum("->", ()),
    einsum(",i", (), (3,)),
    einsum(each("i,i", "i,j", "i,i->i", "i,j->", "i,j->ji", "j,i->i"), (3,), (3,)),
    einsum(each("ij,ij->i", "ij,ji", "ij,kj", "ij,jk->ki", "ij,jk->ijk", "ii,ij"), (3, 3), (3, 3)),
    einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("bixy,ioxy->boxy", (2, 3, 4, 5), (3, 2, 4, 5)),
    einsum(each("...ij,...jk", "...ij,...jk->k...i"), (2, 1, 3, 4), (5, 4, 2)),
    einsum("ij,jk->ik", (2, 1), (3, 4)),
    einsum("Ba", (2, 3), like="ba"),
    einsum("ij,jk,kl->il", (5, 2), (2, 6), (6, 1), dtypes=INEXACT),
    einsum("bi,oij,bj->bo", (2, 3), (4, 3, 5), (2, 5)),
    einsum("i,i,i,j", (3,), (3,), (3,), (2,)),
    einsum("ab,bc,cd,de,ef,fa", (2, 3), (3, 2), (2, 4), (4, 2), (2, 3), (3, 2), loosen=4),
    Case("einsum", lambda equation, x: np.diag(x), "i->ii", real(3)),
    Refused("einsum", AssertionError, each("i", "ijk", "i1", "i.j", "ij,jk", "i...->i"),
            real(2, 3)),
    Refused("einsum", ValueError, each("ij->k", "ii"), real(2, 3)),
    Refused("einsum", ValueError, "i,i", real(2), each(real(3), real(2, dtype="float64"))),
]  # fmt: skip
