"""Recurrent networks: cells run over sequences, in one direction or two, and in stacks."""

from __future__ import annotations

import operator
from typing import Any

from paddle._core.requirements import require_rank
from paddle._ops.recurrent import sequence_lengths
from paddle.framework.param_attr import ParamAttrLike
from paddle.nn._arguments import require_sizes
from paddle.nn._nests import chosen, first_tensor, mapped, tensors_in
from paddle.nn.functional import common
from paddle.nn.functional.input import sequence_mask
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.rnn_cells import (
    GRUCell as GRUCell,
    LSTMCell as LSTMCell,
    RNNCellBase as RNNCellBase,
    SimpleRNNCell as SimpleRNNCell,
    StandardCell,
)
from paddle.tensor.attribute import sizes_of
from paddle.tensor.creation import zeros_like
from paddle.tensor.manipulation import concat, moveaxis, stack
from paddle.tensor.tensor import Tensor

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "SimpleRNN"]


def _swapped(x: Tensor) -> Tensor:
    """From batch-major to time-major, or back."""
    return moveaxis(x, 0, 1)


def _is_plain(cell: Any) -> bool:
    """Whether calling `cell` at each step would do nothing that `_run` does not."""
    return getattr(
        getattr(cell, "forward", None), "__func__", None
    ) is StandardCell.forward and not (cell._forward_pre_hooks or cell._forward_post_hooks)


def _step_by_step(
    cell: Any, inputs: Any, states: Any, is_reverse: bool, lengths: Tensor | None, **kwargs: Any
) -> tuple[Any, Any]:
    if states is None:
        states = cell.get_initial_states(inputs, batch_dim_idx=1)
    outputs: list[Any] = [None] * len(first_tensor("RNN", inputs))
    if not outputs:
        raise ValueError("RNN: at least one step is needed to learn what this cell gives.")
    for step in range(len(outputs))[:: -1 if is_reverse else 1]:
        outputs[step], later = cell(mapped(operator.itemgetter(step), inputs), states, **kwargs)
        states = later if lengths is None else chosen(lengths > step, later, states)
    return mapped(lambda *parts: stack(parts), *outputs), states


def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """What `RNN` does, as a function."""
    inputs = inputs if time_major else mapped(_swapped, inputs)
    steps, batch = sizes_of(first_tensor("RNN", inputs))[:2]
    lengths = None if sequence_length is None else sequence_lengths(sequence_length, steps, batch)
    if _is_plain(cell) and not kwargs:
        require_rank("RNN", 3, inputs)
        outputs, states = cell._run(inputs, initial_states, is_reverse, lengths)
    else:
        outputs, states = _step_by_step(cell, inputs, initial_states, is_reverse, lengths, **kwargs)
    return outputs if time_major else mapped(_swapped, outputs), states


class RNN(Layer):
    """Runs `cell` over [batch, time, ...] inputs, or [time, batch, ...] ones with `time_major`."""

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """The outputs of all steps, and the last states. `kwargs` go to the cell.

        Past its `sequence_length`, the states of a sequence stand still.
        """
        options = sequence_length, self.time_major, self.is_reverse
        return rnn(self.cell, inputs, initial_states, *options, **kwargs)


class BiRNN(Layer):
    """Runs one cell forwards and another backwards, and joins their outputs on the last axis."""

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        if cell_fw.input_size != cell_bw.input_size:
            raise ValueError(
                "BiRNN: the cells must have one input size, "
                f"but have {cell_fw.input_size} and {cell_bw.input_size}."
            )
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, tuple[Any, Any]]:
        """As `RNN.forward`, with the states in (forward, backward) pairs."""
        states = (None, None) if initial_states is None else initial_states
        if len(states) != 2:
            raise AssertionError(f"BiRNN: a pair of states is needed, but got {len(states)}.")
        options = sequence_length, self.time_major
        ahead, last = rnn(self.cell_fw, inputs, states[0], *options, False, **kwargs)
        back, first = rnn(self.cell_bw, inputs, states[1], *options, True, **kwargs)
        return mapped(lambda *parts: concat(parts, -1), ahead, back), (last, first)


class RNNBase(LayerList):
    """A stack of `RNN`s or `BiRNN`s with dropout between them.

    `mode` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(f"direction must be 'forward' or 'bidirect', but is {direction!r}.")
        require_sizes(self, hidden_size=hidden_size, num_layers=num_layers)
        if num_layers < 1:
            raise ValueError(f"num_layers must be positive, but is {num_layers}.")
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.num_directions = num_layers, 1 if direction == "forward" else 2
        self.time_major, self.dropout, self.proj_size = time_major, dropout, proj_size
        self.state_components = 2 if mode == "LSTM" else 1
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        for number in range(num_layers):
            size = self.num_directions * (proj_size or hidden_size) if number else input_size
            first, *second = (self._cell(size, attrs) for _ in range(self.num_directions))
            self.append(
                BiRNN(first, second[0], time_major) if second else RNN(first, False, time_major)
            )

        # Checkpoints hold the parameters under these names too, paired up in order as Paddle does,
        # even where a projection or an attr of False puts the two lists out of step.
        kinds = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
        second_names = [
            f"{kind}_l{number}{suffix}"
            for number in range(num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind, attr in zip(kinds, attrs, strict=True)
            if attr is not False
        ]
        for name, parameter in zip(second_names, self.parameters(), strict=False):
            self.add_parameter(name, parameter)

    def _cell(self, input_size: int, attrs: tuple[Any, Any, Any, Any]) -> Layer:
        if self.mode == "LSTM":
            return LSTMCell(input_size, self.hidden_size, *attrs, self.proj_size)
        if self.mode == "GRU":
            return GRUCell(input_size, self.hidden_size, *attrs)
        activation = self.mode.removeprefix("RNN_").lower()
        return SimpleRNNCell(input_size, self.hidden_size, activation, *attrs)

    def flatten_parameters(self) -> None:
        """Does nothing, as the parameters need not lie together in memory."""

    def _states_by_layer(self, states: Any) -> list[Any]:
        if states is None:
            return [None] * self.num_layers
        parts, count = tensors_in(states), self.num_layers * self.num_directions
        if len(parts) != self.state_components or any(x.shape[:1] != [count] for x in parts):
            raise ValueError(
                f"{type(self).__name__}: {self.state_components} initial states of shape "
                f"[{count}, batch, size] are needed, but got {[list(x.shape) for x in parts]}."
            )
        nest = tuple(parts) if self.state_components == 2 else parts[0]
        cells = [mapped(operator.itemgetter(number), nest) for number in range(count)]
        return (
            cells if self.num_directions == 1 else list(zip(cells[::2], cells[1::2], strict=True))
        )

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """The last layer's outputs, and the last states, as [layers * directions, batch, size].

        Past its `sequence_length`, the outputs of a sequence are zero, unless they are projected.
        """
        require_rank(type(self).__name__, 3, inputs)
        x, last = inputs, list[Any]()
        for number, states in enumerate(self._states_by_layer(initial_states)):
            if number and self.dropout:
                x = common.dropout(x, self.dropout, training=self.training)
            x, states = self[number](x, states, sequence_length)
            last += states if self.num_directions == 2 else [states]
        if sequence_length is not None and not self.proj_size:
            is_live = sequence_mask(
                sequence_length, sizes_of(x)[0 if self.time_major else 1], "bool"
            )
            x = chosen(_swapped(is_live) if self.time_major else is_live, x, zeros_like(x))
        return x, mapped(lambda *parts: stack(parts), *last)

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [
            f", {key}={vars(self)[key]}" for key in defaults if vars(self)[key] != defaults[key]
        ]
        return f"{self.input_size}, {self.hidden_size}{''.join(changed)}"


class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell`s. `direction` is "forward" or "bidirect"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        options = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", *options, *attrs)
        self.activation = activation


class LSTM(RNNBase):
    """Layers of `LSTMCell`s, whose states are `(h, c)`. `direction` is "forward" or "bidirect"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        options = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", *options, *attrs, proj_size)


class GRU(RNNBase):
    """Layers of `GRUCell`s. `direction` is "forward" or "bidirect"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        options = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", *options, *attrs)
