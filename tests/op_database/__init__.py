"""The op database: one table of calls that drives every suite of tests/paddle/test_ops.py.

Each module here that has a list `CASES` is a family, and is found by itself. A row is the op's
name, its reference, and then the arguments of one call, with a generator for each tensor:

    from op_database import ALL, NUMBERS, Case, Refused, each, index, positive, real

    CASES = [
        Case("log", np.log, positive(3, 4), edges=True),
        Case("F.softmax", scipy.special.softmax, real(3, 5), axis=each(0, -1)),
        Case("add", lambda x, y, alpha: x + alpha * y, real(3, 4), real(4), alpha=2),
        Case("concat", np.concatenate, [real(2, 3), real(1, 3)], dtypes=ALL),
        Case("gather index_select", np.take, real(5, 2), index(5, 3), axis=0),
        Case("linalg.svd", scipy.linalg.svdvals, real(4, 3), via=lambda svd, x: svd(x)[1]),
        Refused("sum", ValueError, real(3), axis=2),
    ]

    pytest tests/paddle/test_ops.py -k FAMILY [--matrix]
    python tools/compare_with_paddle.py --python REAL_PADDLES_PYTHON -k FAMILY

**The name** is a path below `paddle`: "exp", "linalg.inv", "F.relu", "Tensor.fill_". Several names
with spaces between them make a row each. The row of `exp` also tests `exp_`, `Tensor.exp` and
`out=`, where they exist, and covers any alias. `NOT_OPS = ["seed"]` in a family names public
functions that need no row.

**The reference** uses only NumPy and SciPy. It gets the same arguments as the op, with an array
for each tensor (floats as float64 or complex128), and gives an array or a sequence of them. Its
integer and bool results must have the op's dtype. For a float result the op must give the dtype
under test, or float32 if that is no float. A string `dtype=` of the call decides a lone result's.
Where only Paddle defines the answer, the reference is `RECORDED`: its values are checked in float32
against `recorded.json`, which `compare_with_paddle.py --record` writes.

**Tensors** (see inputs.py) take a shape: `real(3, 4)`, `real()` for 0-d, `real(5, low=1, high=9)`,
`positive`, `nonzero`, `unit` (inside 0 to 1) and `values([[1, 2], [3, 4]])`. They have the dtype
under test unless given `dtype=`, and are differentiated unless given `grad=False`. `index(5, 3)`
is 3 int64 values below 5, `permutation(5, 3)` is 3 different ones, and `mask(3, 4)` is bool.
`real(3, 3).then(lambda a: a @ a.T + np.eye(3))` transforms the draw.

**Other arguments** go to both as they are. `each(a, b)` makes a call for each choice, and several
multiply. `DTYPE` stands for the name of the dtype under test.

**Options** are keywords that no op has:

    dtypes=FLOATS     the dtypes to test. Also WIDE (float32 and float64), COMPLEX, INTEGERS, BOOL,
                      BITS, REALS, NUMBERS, ORDERED and ALL, which are tuples of names
    edges=True        also try "scalar" (all tensors 0-d), "empty" (each axis as long as the first
                      tensor's first becomes 0) and "nonfinite", or only some: edges="scalar empty"
    gives="int32"     the result's dtype, or a tuple with a name or None for each. May be DTYPE
    view=True         the results share an argument's memory. Otherwise they must not
    derivatives=2     how many orders to check by finite differences. 0 at a tie or a jump
    loosen=10         multiplies the tolerances
    via=function      run `function(op, *args, **kwargs)` instead, as for results that are not
                      unique. The reference gives what that gives
    random=True       the reference gives only the shapes and dtypes
    writes=True       the op changes its first argument. Implied by a name that ends with "_"
    reads=True        the op reads a tensor in Python, so it compiles only with full_graph=False
    strided=False     the result depends on how the arguments lie in memory
    differs="why"     real Paddle gives another result, on purpose. case.py has the usual reasons

`Refused(name, exception, *args, **kwargs)` is a call that must raise, eager and compiled. The
message must hold the op's name, or the pattern `says=`. It runs in float32, or in `dtypes=`.

Families are also imported under real Paddle, so they use nothing of `oarlock`, and touch `paddle`
only inside functions.
"""

from op_database.case import (
    DTYPE,
    FAILS,
    NO_GRADIENT,
    OTHER_ERROR,
    RECORDED,
    UNCHECKED,
    WRONG_GRADIENT,
    Case,
    Refused,
    each,
)
from op_database.inputs import (
    ALL,
    BITS,
    BOOL,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMBERS,
    ORDERED,
    REALS,
    WIDE,
    index,
    mask,
    nonzero,
    permutation,
    positive,
    real,
    unit,
    values,
)

__all__ = [
    "ALL",
    "BITS",
    "BOOL",
    "COMPLEX",
    "DTYPE",
    "FAILS",
    "FLOATS",
    "INTEGERS",
    "NO_GRADIENT",
    "NUMBERS",
    "ORDERED",
    "OTHER_ERROR",
    "REALS",
    "RECORDED",
    "UNCHECKED",
    "WIDE",
    "WRONG_GRADIENT",
    "Case",
    "Refused",
    "each",
    "index",
    "mask",
    "nonzero",
    "permutation",
    "positive",
    "real",
    "unit",
    "values",
]
