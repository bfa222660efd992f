"""Recurrent cells, each of which takes one step."""

from __future__ import annotations

import math
from typing import Any

from paddle._core import trees
from paddle._core.dtype import DTypeLike, get_default_dtype
from paddle._core.following import beside_operands
from paddle._core.requirements import require_rank
from paddle._ops.recurrent import rnn
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.nn._arguments import require_sizes
from paddle.nn._nests import first_tensor
from paddle.nn.initializer import Constant, Uniform
from paddle.nn.layer.layers import Layer
from paddle.tensor.attribute import sizes_of
from paddle.tensor.creation import full
from paddle.tensor.tensor import Tensor

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


def _is_shape(item: Any) -> bool:
    return isinstance(item, list | tuple) and not any(map(trees.is_container, item))


class RNNCellBase(Layer):
    """A layer whose `forward(inputs, states)` gives `(outputs, next states)`."""

    @beside_operands
    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, with the batch size of the first tensor in `batch_ref`.

        `shape` and `dtype` may be nested, and are `state_shape` and `state_dtype` by default.
        """
        batch = sizes_of(first_tensor("get_initial_states", batch_ref))[batch_dim_idx]
        shapes, structure = trees.flatten(self.state_shape if shape is None else shape, _is_shape)
        try:
            dtype = self.state_dtype if dtype is None else dtype
        except NotImplementedError:
            dtype = get_default_dtype()
        kinds = trees.flatten(dtype, lambda item: not trees.is_container(item))[0]
        kinds *= len(shapes) if len(kinds) == 1 else 1
        states = (
            full([batch, *(sizes[1:] if -1 in sizes[:1] else sizes)], init_value, kind)
            for sizes, kind in zip(shapes, kinds, strict=True)
        )
        return trees.unflatten(structure, states)

    @property
    def state_shape(self) -> Any:
        """The shape of the state of one sequence, or nested shapes."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape.")

    @property
    def state_dtype(self) -> Any:
        """The dtype of the states, or nested dtypes."""
        raise NotImplementedError(f"{type(self).__name__} must define state_dtype.")


class StandardCell(RNNCellBase):
    """A cell that the op `rnn` can run over a whole sequence."""

    _mode: str

    def __init__(
        self, input_size: int, hidden_size: int, gates: int, attrs: list[Any], proj_size: int = 0
    ) -> None:
        super().__init__()
        require_sizes(self, hidden_size=hidden_size)
        if hidden_size <= 0:
            raise ValueError(
                f"{type(self).__name__}: hidden_size must be positive, but is {hidden_size}."
            )
        self.input_size, self.hidden_size = input_size, hidden_size
        rows = gates * hidden_size
        self.weight_ih = self._parameter([rows, input_size], attrs[0])
        self.weight_hh = self._parameter([rows, proj_size or hidden_size], attrs[1])
        self.bias_ih = self._parameter([rows], attrs[2])
        self.bias_hh = self._parameter([rows], attrs[3])

    def _parameter(self, shape: list[int], attr: ParamAttrLike) -> Any:
        """False does not leave a parameter out: it fixes a bias at 0, and a weight at 1."""
        is_bias, bound = len(shape) == 1, 1 / math.sqrt(self.hidden_size)
        if attr is False:
            attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> DTypeLike:
        return self.weight_hh.dtype

    def _weights(self) -> list[Tensor]:
        return [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]

    def _run(
        self, inputs: Tensor, states: Any, is_reverse: bool = False, lengths: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """The outputs for [time, batch, features] inputs, and the last states."""
        if states is None:
            states = self.get_initial_states(inputs, batch_dim_idx=1)
        is_pair = self._mode == "LSTM"
        given = states if is_pair else [states]
        outputs, *last = rnn(inputs, given, self._weights(), self._mode, is_reverse, lengths)
        return outputs, tuple(last) if is_pair else last[0]

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """The output for [batch, input_size] inputs, and the next states. They start at zero."""
        require_rank(type(self).__name__, 2, inputs)
        _, states = self._run(inputs[None], states)
        return states[0] if self._mode == "LSTM" else states, states

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(StandardCell):
    """`h = activation(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(f"The activation must be 'tanh' or 'relu', but is {activation!r}.")
        attrs = [weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr]
        super().__init__(input_size, hidden_size, 1, attrs)
        self.activation, self._mode = activation, f"RNN_{activation.upper()}"

    def extra_repr(self) -> str:
        return super().extra_repr() + (", activation=relu" if self.activation == "relu" else "")


class LSTMCell(StandardCell):
    """A long short-term memory, whose states are `(h, c)`.

    The rows of the weights are the input, forget, cell and output gates'. With `proj_size`, `h` is
    multiplied by `weight_ho` to have that size.
    """

    _mode = "LSTM"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        if proj_size and not 0 < proj_size < hidden_size:
            raise ValueError(f"proj_size must be from 0 to {hidden_size - 1}, but is {proj_size}.")
        attrs = [weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr]
        super().__init__(input_size, hidden_size, 4, attrs, proj_size)
        self.proj_size = proj_size
        if proj_size:
            self.weight_ho = self._parameter([hidden_size, proj_size], weight_hh_attr)

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def _weights(self) -> list[Tensor]:
        return super()._weights() + ([self.weight_ho] if self.proj_size else [])


class GRUCell(StandardCell):
    """A gated recurrent unit. The rows of the weights are the reset, update and new gates'."""

    _mode = "GRU"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = [weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr]
        super().__init__(input_size, hidden_size, 3, attrs)
