"""Systems, factorizations and functions of matrices."""

import numpy as np
import scipy.linalg

import paddle
from op_database import (
    COMPLEX,
    FAILS,
    FLOATS,
    NO_GRADIENT,
    UNCHECKED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
    real,
    values,
)

INEXACT = FLOATS + COMPLEX
FULL = WIDE + COMPLEX
SHAPES = each(real(3, 3), real(2, 4, 2), real(2, 4))
SINGULAR = values([[1, 2], [2, 4]])
#: The second matrix of each is not finite, which must not spoil the first.
SPOILED = each(*(values([[[2, 0], [0, 1]], [[1, bad], [bad, 1]]]) for bad in (np.nan, np.inf)))


def adjoint(a):
    return a.conj().mT


def transposed(x):
    return paddle.matrix_transpose(x.conj())


def regular(*shape):
    """Square matrices far from singular, which need pivoting."""
    return real(*shape, low=-1, high=1).then(lambda a: a + 4 * np.eye(shape[-1])[::-1])


def dominant(*shape):
    """Matrices each of whose triangles is far from singular."""
    return real(*shape, low=-1, high=1).then(lambda a: a + 4 * np.eye(shape[-1]))


def definite(*shape):
    return real(*shape).then(lambda a: a @ adjoint(a) + np.eye(shape[-1]))


def stacked(function):
    """A function of one matrix, applied to each of a stack."""

    def apply(a, *others):
        if a.ndim == 2:
            return function(a, *others)
        found = [apply(*parts) for parts in zip(a, *others, strict=True)]
        if isinstance(found[0], tuple):
            return [np.array(part) for part in zip(*found, strict=True)]
        return np.array(found)

    return apply


def of_hermitian(op, x, *args):
    """Keeps a step of finite differences among the Hermitian matrices."""
    return op((x + transposed(x)) / 2, *args)


def triangular_solve(a, b, upper, transpose, unit):
    a = np.triu(a) if upper else np.tril(a)
    a = np.where(unit & np.eye(a.shape[-1], dtype=bool), 1, a)
    return np.linalg.solve(a.mT if transpose else a, b)


def cholesky_solve(b, factor, upper):
    lower = np.tril(adjoint(factor) if upper else factor)
    return np.linalg.solve(lower @ adjoint(lower), b)


@stacked
def lu(a):
    packed, pivots, info = scipy.linalg.get_lapack_funcs("getrf", [a])(a)
    return packed, pivots + 1, np.int32(info)


def lu_solve(b, a, form):
    return np.linalg.solve({"N": a, "T": a.mT, "C": adjoint(a)}[form], b)


@stacked
def reflections(x, scales):
    product = np.eye(len(x))
    for number, scale in enumerate(scales):
        vector = np.concatenate([np.zeros(number), [1], x[number + 1 :, number]])
        product = product - scale * np.outer(product @ vector, vector.conj())
    return product


def ormqr(x, scales, y, left, transpose):
    q = adjoint(reflections(x, scales)) if transpose else reflections(x, scales)
    return q @ y if left else y @ q


def lstsq(a, b, driver):
    x = np.linalg.pinv(a) @ b
    rows, columns = a.shape[-2:]
    nothing, residuals = np.zeros(0), np.sum(abs(a @ x - b) ** 2, -2)
    return (
        x,
        residuals if rows > columns and driver != "gelsy" else nothing,
        np.zeros(0, int) if driver == "gels" else np.linalg.matrix_rank(a).astype(np.int32),
        np.linalg.svdvals(a) if driver in ("gelsd", "gelss") else nothing,
    )


def svd_parts(u, s, vh):
    """What does not depend on signs and phases. It works for arrays and for tensors."""
    size = s.shape[-1]
    last = u[..., size - 1 : size] @ vh[..., size - 1 : size, :]
    return s, last, (abs(u[..., size:]) ** 2).sum(-1), (abs(vh[..., size:, :]) ** 2).sum(-2)


def eigen_parts(found):
    return found[0], abs(found[1]) ** 2


def eig(a):
    values, vectors = np.linalg.eig(a)
    return eigen_parts((values.astype(complex), vectors))


def low_rank_product(op, x, *args):
    u, s, v = op(x, *args)
    return (u * s.unsqueeze(-2)) @ transposed(v), s


def with_singular_values(a, count):
    return a, np.linalg.svdvals(a)[..., :count]


def first_only(*results):
    return lambda a: [np.array([part, np.nan * np.array(part)]) for part in results]


def exact(name, reference, x, *args, **options):
    """A row in float64 whose results, or whose `via`'s, are written out."""
    return Case(name, reference, x, *args, **{"dtypes": "float64", "derivatives": 0, **options})


def qr_parts(q, r):
    return r, (abs(q[:, 2:]) ** 2).sum(-1)


CASES = [
    Case("inverse", np.linalg.inv, each(regular(3, 3), regular(2, 2, 2), real(0, 2, 2), real(0, 0)),
         dtypes=INEXACT),
    Refused("inverse", ValueError, each(SINGULAR, real(3), real(2, 3))),
    Refused("inverse linalg.det linalg.svd", RuntimeError, real(2, 2), dtypes="int64"),
    Case("linalg.solve", np.linalg.solve, regular(2, 3, 3),
         each(real(3), real(3, 2), real(4, 1, 3, 1), real(3, 0)), dtypes=INEXACT),
    Case("linalg.solve", lambda a, b: np.linalg.solve(a, b[..., None])[..., 0], regular(3, 3, 3),
         real(3, 3)),
    Case("linalg.solve", lambda a, b, left: b @ np.linalg.inv(a), regular(3, 3), real(2, 3), False),
    Refused("linalg.solve", ValueError, each(SINGULAR, regular(3, 3), real(2, 3)), real(2, 1)),
    Case("linalg.triangular_solve", triangular_solve, each(dominant(3, 3), dominant(4, 3, 3)),
         real(3, 2), each(True, False), each(False, True), each(False, True), dtypes=FULL,
         differs=WRONG_GRADIENT),
    Refused("linalg.triangular_solve", ValueError, dominant(2, 2), each(real(2), real(3, 1)),
            differs=UNCHECKED),
    Case("cholesky", lambda a, upper: np.linalg.cholesky(a, upper=upper),
         each(definite(3, 3), definite(2, 2, 2), real(0, 0)), each(False, True), via=of_hermitian,
         dtypes=INEXACT),
    exact("cholesky", lambda a: np.array([[2.0, 0], [1, 2]]), values([[4, np.nan], [2, 5]])),
    Refused("cholesky", ValueError, each(values([[1, 2], [2, 1]]), real(2, 3))),
    Case("linalg.cholesky_solve", cholesky_solve, real(2, 3, 2), dominant(3, 3), each(False, True),
         dtypes=INEXACT, differs=WRONG_GRADIENT),
    Case("linalg.cholesky_inverse", lambda a: np.linalg.inv(a @ adjoint(a)),
         dominant(3, 3).then(np.tril), dtypes=INEXACT, differs="Paddle leaves out a conjugate."),
    Case("linalg.cholesky_inverse", lambda a, upper: np.linalg.inv(a.T @ a),
         dominant(3, 3).then(np.triu), True),
    Case("linalg.lu", lambda a, get_infos: lu(a), SHAPES, get_infos=True, dtypes=INEXACT),
    exact("linalg.lu", lambda a, get_infos: lu(a), SINGULAR, get_infos=True),
    Refused("linalg.lu", ValueError, real(2, 2), False),
    Case("linalg.lu_unpack", stacked(scipy.linalg.lu), SHAPES,
         via=lambda op, a: op(*paddle.linalg.lu(a)),
         differs="Paddle says that a constant result needs a gradient."),
    Refused("linalg.lu_unpack", ValueError, real(2, 2),
            each(*(values(given, "int32") for given in ([0, 1], [1, 3], [1]))), differs=UNCHECKED),
    Case("linalg.lu_solve", lu_solve, real(2, 3, 2), each(regular(3, 3), regular(2, 3, 3)),
         each("N", "T", "C"), via=lambda op, b, a, form: op(b, *paddle.linalg.lu(a), form),
         dtypes=FULL, differs=WRONG_GRADIENT),
    Refused("linalg.lu_solve", ValueError, real(2, 1), real(2, 2), values([1, 9], "int32"),
            differs=UNCHECKED),
    Case("linalg.qr", np.linalg.qr, SHAPES, each("reduced", "r"), dtypes=INEXACT),
    Case("linalg.qr", lambda a: qr_parts(*np.linalg.qr(a, "complete")), real(4, 2), dtypes=FULL,
         via=lambda op, a: qr_parts(*op(a, "complete"))),
    Refused("linalg.qr", ValueError, real(2, 2), "raw"),
    Case("linalg.householder_product", lambda x, scales: reflections(x, scales)[..., :3],
         real(2, 4, 3), each(real(2, 3), real(2, 1)), dtypes=INEXACT, loosen=4),
    Refused("linalg.householder_product", ValueError, each(real(2, 3), real(3, 1), real(2, 3, 3)),
            real(2)),
    Case("linalg.ormqr", ormqr, real(3, 2), real(2), real(3, 3), each(True, False),
         each(False, True), dtypes=FULL, differs=FAILS),
    Case("linalg.svd", lambda a, full: svd_parts(*np.linalg.svd(a, full)), SHAPES,
         each(False, True), via=lambda op, a, full: svd_parts(*op(a, full)), dtypes=FULL,
         differs=WRONG_GRADIENT),
    Case("linalg.svd", np.linalg.svd, each(real(3, 2), real(0, 2), real(0, 2, 2)), False,
         derivatives=0),
    Case("linalg.svdvals", np.linalg.svdvals, SHAPES, dtypes=INEXACT),
    exact("linalg.svdvals", first_only([2, 1]), SPOILED, differs=FAILS),
    exact("linalg.svd", first_only(np.eye(2), [2, 1], np.eye(2)), SPOILED, differs=FAILS),
    Case("linalg.svd_lowrank", with_singular_values, each(real(5, 3), real(2, 3, 4)), 3,
         via=low_rank_product, dtypes=FULL, loosen=4, differs=FAILS),
    Case("linalg.pca_lowrank", lambda a, q: with_singular_values(a - a.mean(0), q), real(5, 3), 3,
         via=low_rank_product, dtypes=WIDE, loosen=4, differs=FAILS),
    Refused("linalg.svd_lowrank linalg.pca_lowrank", ValueError, each(real(3, 2), real(3)), 3),
    Case("linalg.eigh", lambda a, side: eigen_parts(np.linalg.eigh(a)),
         each(definite(3, 3), definite(2, 2, 2)), each("L", "U"), dtypes=FULL,
         via=lambda op, a, side: eigen_parts(of_hermitian(op, a, side)), differs=WRONG_GRADIENT),
    Case("linalg.eigh", np.linalg.eigh, real(3, 3), each("L", "U"), derivatives=0),
    Case("eigvalsh", np.linalg.eigvalsh, definite(2, 3, 3), "U", via=of_hermitian, dtypes=INEXACT,
         differs=WRONG_GRADIENT),
    Case("eigvalsh", np.linalg.eigvalsh, real(3, 3), each("L", "U"), derivatives=0),
    exact("eigvalsh", first_only([1, 2]), SPOILED, differs=FAILS),
    Refused("linalg.eigh eigvalsh", ValueError, real(2, 2), "lower", differs=UNCHECKED),
    Case("linalg.eig", eig, each(real(3, 3), real(2, 4, 4)), dtypes=FULL, loosen=4,
         via=lambda op, a: eigen_parts(op(a)), differs=WRONG_GRADIENT),
    Case("linalg.eigvals", lambda a: eig(a)[0], each(real(3, 3), real(0, 0)), dtypes=FULL,
         differs=NO_GRADIENT),
    exact("linalg.eig", first_only([2 + 0j, 1], np.eye(2) + 0j), SPOILED, differs=FAILS),
    Case("linalg.det", np.linalg.det, each(real(3, 3), real(2, 2, 2), real(2, 0, 0)),
         dtypes=INEXACT),
    Case("linalg.det", np.linalg.det, each(SINGULAR, values([[[0, 0], [0, 0]], [[1, 2], [3, 4]]])),
         derivatives=1, differs="Paddle's gradient at a singular matrix is zero, or NaN."),
    Case("linalg.slogdet", lambda a: np.array(np.linalg.slogdet(a)),
         each(real(3, 3), real(3, 2, 2)), dtypes=INEXACT),
    exact("linalg.slogdet", lambda a: np.array([0, -np.inf]), SINGULAR),
    Case("linalg.matrix_power", np.linalg.matrix_power, regular(2, 3, 3).then(lambda a: a / 4),
         each(0, 1, 2, 5, -1, -3), dtypes=INEXACT,
         differs="Paddle says that a constant result needs a gradient."),
    Refused("linalg.matrix_power", ValueError, each(SINGULAR, real(2, 3)), -1),
    Case("linalg.matrix_exp", stacked(scipy.linalg.expm), each(real(3, 3), real(2, 2, 2)),
         dtypes=INEXACT),
    Case("linalg.matrix_exp", np.exp, each(real(), real(1, 1), real(0, 0)), differs=FAILS),
    exact("linalg.matrix_exp", first_only(np.diag(np.exp([2, 1]))), SPOILED, differs=FAILS),
    Case("linalg.pinv", np.linalg.pinv, each(regular(3, 3), real(2, 4, 2), real(2, 4), real(0, 2)),
         dtypes=INEXACT, differs="Paddle leaves out a conjugate."),
    Case("linalg.pinv", np.linalg.pinv, values(np.eye(3, 2)),
         differs="Paddle's gradient is NaN where singular values are equal."),
    exact("linalg.pinv", np.linalg.pinv, values(np.diag([4, 2, 1])), 0.3, each(False, True)),
    exact("linalg.pinv", first_only(np.diag([0.5, 1])), SPOILED, differs=FAILS),
    Case("linalg.lstsq", lstsq, each(real(2, 4, 2), real(2, 4, 5)), real(2, 4, 3),
         driver=each("gels", "gelsy"), dtypes=FULL, loosen=4, differs=NO_GRADIENT),
    Case("linalg.lstsq", lstsq, real(4, 2), real(4, 3), driver=each("gelsd", "gelss"), reads=True,
         differs=NO_GRADIENT),
    exact("linalg.lstsq",
          lambda a, b, driver: [np.ones((2, 1)), np.zeros(0), np.int32(1), np.sqrt([6.0, 0])],
          values(np.ones((3, 2))), values([[1], [2], [3]]), driver="gelsd", reads=True),
    Refused("linalg.lstsq", ValueError, real(3, 2), each(real(3), real(2, 1))),
    Case("linalg.matrix_rank", np.linalg.matrix_rank, each(real(3, 2), real(2, 3, 3), SINGULAR),
         dtypes=INEXACT),
    Case("linalg.matrix_rank", np.linalg.matrix_rank, values(np.diag([4, -2, 1])),
         each(1.5, values([0.5, 3], grad=False)), each(False, True)),
    exact("linalg.matrix_rank", lambda a, atol, rtol: 2, values(np.diag([4, 2, 1])),
          atol=each(0.1, 1.5), rtol=0.3),
    exact("linalg.matrix_rank", lambda a, atol: 2, values(np.diag([1, 1e-18])), atol=1e-20,
          differs="Paddle ignores so small a tolerance."),
    exact("linalg.matrix_rank", lambda a: 0, real(0, 3)),
    Refused("linalg.matrix_rank", ValueError, real(2, 2), 0.1, atol=0.1),
]  # fmt: skip
