"""oneDNN's fused GRU and LSTM, whose input is the rows of several sequences, end to end.

Paddle keeps the lengths of the sequences on the tensor. Here they are the attribute `lengths`,
without which all rows are one sequence.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from oarlock.base.errors import ArgumentError
from paddle import tensor as T
from paddle._legacy.attributes import activated
from paddle._legacy.table import Ints, Tensors, legacy, widened
from paddle.tensor.tensor import Tensor

Step = Callable[[Tensor, list[Tensor]], list[Tensor]]


def _run(
    step: Step, inputs: Tensor, starts: list[Tensor | None], size: int, lengths: Ints, back: bool
) -> list[Tensor]:
    """Each state after each row."""
    lengths = list(lengths) or [inputs.shape[0]]
    if sum(lengths) != inputs.shape[0]:
        raise ArgumentError(f"the attribute lengths must add up to {inputs.shape[0]}: {lengths}.")
    rows: dict[int, list[Tensor]] = {}
    bounds = itertools.pairwise([0, *itertools.accumulate(lengths)])
    for number, (first, last) in enumerate(bounds):
        states = [
            T.zeros([size], inputs.dtype) if start is None else widened(start[number])
            for start in starts
        ]
        for row in range(first, last)[:: -1 if back else 1]:
            states = rows[row] = step(inputs[row], states)
    return [T.stack(parts) for parts in zip(*(rows[row] for row in sorted(rows)), strict=True)]


def _projected(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = widened(x) @ widened(weight)
    return product if bias is None else product + widened(bias).flatten()[: weight.shape[1]]


@legacy("ReorderedH0~ XX~ BatchedInput~ BatchedOut~ Hidden")
def fusion_gru(
    X: Tensor,
    H0: Tensor | None = None,
    WeightX: Tensor | None = None,
    WeightH: Tensor | None = None,
    Bias: Tensor | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
    lengths: Ints = (),
) -> Any:
    if WeightX is None or WeightH is None:
        raise ArgumentError(f"the input {'WeightX' if WeightX is None else 'WeightH'} is missing.")
    size, flat = WeightH.shape[0], widened(WeightH).flatten()
    # In memory, all the weights of the two gates come before those of the candidate.
    gating, mixing = (part.reshape([size, -1]) for part in flat.split([2 * size * size, -1]))

    def step(row: Tensor, states: list[Tensor]) -> list[Tensor]:
        (old,) = states
        update, reset = activated(row[: 2 * size] + old @ gating, gate_activation).split(2)
        new = activated(row[2 * size :] + (reset * old) @ mixing, activation)
        kept = update if origin_mode else 1 - update
        return [kept * old + (1 - kept) * new]

    (hidden,) = _run(step, _projected(X, WeightX, Bias), [H0], size, lengths, is_reverse)
    return None, None, None, None, hidden.astype(X.dtype)


@legacy("Hidden")
def multi_gru(
    X: Tensor,
    WeightX: Tensors,
    WeightH: Tensors,
    Bias: Tensors | None = None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    layers: int = 1,
    origin_mode: bool = False,
    lengths: Ints = (),
) -> Tensor:
    """Each layer is a GRU forwards and another backwards, with their results side by side."""
    if not len(WeightX) == len(WeightH) == 2 * layers:
        raise ArgumentError(f"the attribute layers needs {2 * layers} weights in each input.")
    options = {"activation": activation, "gate_activation": gate_activation, "lengths": lengths}
    biases: Any = Bias or [None] * len(WeightX)
    out, cells = X, list(zip(WeightX, WeightH, biases, strict=True))
    for pair in zip(cells[::2], cells[1::2], strict=True):
        sides = [
            fusion_gru(out, None, *cell, is_reverse=back, origin_mode=origin_mode, **options)[-1]
            for back, cell in enumerate(pair)
        ]
        out = T.concat(sides, 1)
    return out


@legacy(
    "Hidden Cell XX~ BatchedInput~ BatchedHidden~ BatchedCell~ ReorderedH0~ ReorderedC0~ "
    "CheckedCell~"
)
def fusion_lstm(
    X: Tensor,
    WeightX: Tensor,
    WeightH: Tensor,
    Bias: Tensor,
    H0: Tensor | None = None,
    C0: Tensor | None = None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    lengths: Ints = (),
) -> Any:
    size, weight = WeightH.shape[0], widened(WeightH)
    # The bias ends with the peephole weights of the input, forget and output gates.
    peeps: Any = widened(Bias).flatten()[4 * size :].split(3) if use_peepholes else [0.0] * 3

    def step(row: Tensor, states: list[Tensor]) -> list[Tensor]:
        hidden, cell = states
        new, enter, forget, leave = (row + hidden @ weight).split(4)
        kept = activated(forget + peeps[1] * cell, gate_activation) * cell
        entering = activated(enter + peeps[0] * cell, gate_activation)
        cell = kept + entering * activated(new, candidate_activation)
        leaving = activated(leave + peeps[2] * cell, gate_activation)
        return [leaving * activated(cell, cell_activation), cell]

    states = _run(step, _projected(X, WeightX, Bias), [H0, C0], size, lengths, is_reverse)
    return *(state.astype(X.dtype) for state in states), *[None] * 7
