"""PyTorch's way to initialize: functions that fill a tensor. Matrices are still [in, out]."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle.nn import initializer as _initializer
from paddle.nn.initializer import calculate_gain as calculate_gain
from paddle.nn.initializer.initializer import fans as _fans
from paddle.tensor.diagonals import eye as _eye

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


def _calculate_fan_in_and_fan_out(var: Tensor) -> tuple[int, int]:
    return _fans(list(var.shape))


def constant_(tensor: Tensor, val: float) -> None:
    """Fill with `val`."""
    _initializer.Constant(val)(tensor)


def ones_(tensor: Tensor) -> None:
    """Fill with ones."""
    constant_(tensor, 1)


def zeros_(tensor: Tensor) -> None:
    """Fill with zeros."""
    constant_(tensor, 0)


def eye_(tensor: Tensor) -> None:
    """Fill a matrix with ones on its diagonal and zeros elsewhere."""
    if tensor.ndim != 2:
        raise AssertionError(f"eye_: a matrix is needed, but got {list(tensor.shape)}.")
    _initializer.Assign(_eye(*tensor.shape))(tensor)


def dirac_(tensor: Tensor, groups: int = 1) -> None:
    """Fill as `initializer.Dirac` does."""
    _initializer.Dirac(groups)(tensor)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> None:
    """Fill with uniform values from `a` to `b`."""
    _initializer.Uniform(a, b)(tensor)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> None:
    """Fill with normal values."""
    _initializer.Normal(mean, std)(tensor)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> None:
    """Fill with normal values that lie from `a` to `b`."""
    _initializer.TruncatedNormal(mean, std, a, b)(tensor)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fill as `initializer.XavierUniform` does."""
    _initializer.XavierUniform(fan_in, fan_out, gain)(tensor)


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fill as `initializer.XavierNormal` does."""
    _initializer.XavierNormal(fan_in, fan_out, gain)(tensor)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fill as `initializer.KaimingUniform` does. `a` is the negative slope."""
    _initializer.KaimingUniform(None, a, nonlinearity, mode)(tensor)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fill as `initializer.KaimingNormal` does. `a` is the negative slope."""
    _initializer.KaimingNormal(None, a, nonlinearity, mode)(tensor)


def orthogonal_(tensor: Tensor, gain: float = 1) -> None:
    """Fill as `initializer.Orthogonal` does."""
    _initializer.Orthogonal(gain)(tensor)
