"""`run_check`."""

import numpy as np

import oarlock
import paddle
from paddle._core import names
from paddle._core.place import count_of, making_at
from paddle.static._builder import in_mode


def _check_on(place: str) -> None:
    rows = np.linspace(-1, 1, 32, dtype="float32").reshape(8, 4)
    weights = np.linspace(0, 1, 12, dtype="float32").reshape(4, 3)
    expected = rows.T @ (1 - np.tanh(rows @ weights) ** 2)

    def loss(x: paddle.Tensor, w: paddle.Tensor) -> paddle.Tensor:
        return paddle.tanh(x @ w).sum()

    for mode, function in (
        ("eager", loss),
        ("compiled", paddle.jit.to_static(loss, full_graph=True)),
    ):
        with making_at(place), paddle.enable_grad():
            w = paddle.to_tensor(weights, stop_gradient=False)
            (found,) = paddle.grad(function(paddle.to_tensor(rows), w), w)
        if not np.allclose(found.numpy(), expected, atol=1e-4):
            raise RuntimeError(f"run_check: {mode} code computes a wrong gradient on {place}.")


def run_check() -> None:
    """Compute a gradient, eager and compiled, on each device, and compare it with NumPy's."""
    places = ["cpu", *(f"{kind}:{n}" for kind in ("gpu", "xpu") for n in range(count_of(kind)))]
    with in_mode(static=False), names.guard():
        for place in places:
            _check_on(place)
            print(f"Eager and compiled code work on {place}.")
    print(f"Oarlock {oarlock.__version__} is installed, with Paddle {paddle.__version__}'s API.")
