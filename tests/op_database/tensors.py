"""Moves `Data` into and out of tensors, and compares it. All of this also runs in real Paddle."""

import numpy as np

import paddle
from op_database.case import leaves_of
from op_database.inputs import COMPLEX, FLOATS, Data, rounded

#: Two values agree if they are within `tolerance * (1 + abs(expected))`.
TOLERANCES = {
    "float64": 1e-11,
    "complex128": 1e-11,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float16": 2e-3,
    "bfloat16": 1.6e-2,
}


def to_tensor(data, grad=False):
    tensor = paddle.to_tensor(data.array).astype(data.dtype)
    tensor.stop_gradient = not (grad and data.grad)
    return tensor


def tensors_of(call, grad=False):
    return [to_tensor(data, grad) for data in call.data]


def dtype_of(tensor):
    return str(tensor.dtype).removeprefix("paddle.")


def to_data(result):
    """A tensor's elements. A Python number or bool is taken as NumPy takes it."""
    if not isinstance(result, paddle.Tensor):
        return Data(np.array(result), np.array(result).dtype.name)
    dtype = dtype_of(result)
    array = (result.astype("float32") if dtype == "bfloat16" else result).numpy()
    return Data(array, dtype, not result.stop_gradient)


def data_of(results):
    return [to_data(result) for result in leaves_of(results)]


def run(call, tensors, op=None):
    """The results as a flat list. Every run draws the same random numbers."""
    paddle.seed(1)
    return leaves_of(call.apply(tensors, op))


def is_float(result):
    """Whether it is a tensor of floats, real or complex."""
    return isinstance(result, paddle.Tensor) and dtype_of(result) in FLOATS + COMPLEX


def weights_for(results):
    """A gradient for each result, which is the same in every float dtype."""
    rng = np.random.default_rng(2)

    def part(x):
        return rounded(rng.uniform(-1, 1, tuple(x.shape)), "bfloat16")

    draws = [
        np.array(part(x) + 1j * part(x)) if dtype_of(x) in COMPLEX else part(x) for x in results
    ]
    return [to_tensor(Data(w, dtype_of(x))) for w, x in zip(draws, results, strict=True)]


def gradients(results, tensors, create_graph=False):
    """The gradient of a weighted sum of `results`, for each of `tensors` that wants one."""
    results = [result for result in results if is_float(result)]
    pairs = zip(results, weights_for(results), strict=True)
    taped = [(result, weight) for result, weight in pairs if not result.stop_gradient]
    wanted = [tensor for tensor in tensors if not tensor.stop_gradient]
    found = [None] * len(wanted)
    if taped and wanted:
        outputs, weights = map(list, zip(*taped, strict=True))
        found = paddle.grad(outputs, wanted, weights, create_graph=create_graph, allow_unused=True)
    return [paddle.zeros_like(x) if g is None else g for x, g in zip(wanted, found, strict=True)]


def disagreement(actual, expected, call, loosen=1, elements=True):
    """How two lists of `Data` differ, or None. The coarsest dtype of the call sets the bar."""
    if len(actual) != len(expected):
        return f"there are {len(actual)} results, not {len(expected)}"
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        types = [f"{data.dtype}{list(data.array.shape)}" for data in (ours, theirs)]
        if types[0] != types[1]:
            return f"result {number} is {types[0]}, not {types[1]}"
        if not elements:
            continue
        if ours.dtype in TOLERANCES:
            coarsest = max(TOLERANCES.get(data.dtype, 0) for data in (ours, *call.data))
            tolerance = coarsest * call.case.loosen * loosen
            wide = [data.array.astype(np.complex128) for data in (ours, theirs)]
            with np.errstate(all="ignore"):
                agrees = np.isclose(*wide, tolerance, tolerance, equal_nan=True)
        else:
            agrees = ours.array == theirs.array
        if not np.all(agrees):
            wrong = ~np.asarray(agrees)
            return (
                f"result {number} has {ours.array[wrong][:6]}, not {theirs.array[wrong][:6]}, "
                f"at {np.argwhere(wrong)[:6].tolist()}"
            )
    return None
