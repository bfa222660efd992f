"""One step of each kind of recurrent cell, after its matrix products."""

from collections.abc import Sequence

from oarlock.composites.composite import Composite
from oarlock.core.tape import Gradients
from oarlock.core.tensor import Tensor
from oarlock.primitives.conversion import cast, widened
from oarlock.primitives.movement import concat, narrow, reshape
from oarlock.primitives.sources import full, zeros
from oarlock.primitives.transcendental import logistic, tanh

Tensors = Sequence[Tensor]


@Composite
def time_steps(x: Tensor) -> list[Tensor]:
    """The slices along the first axis. Taken one by one, each would have a gradient as big as x."""
    return [reshape(narrow(x, 0, step, 1), x.shape[1:]) for step in range(int(x.shape[0]))]


@time_steps.define_gradient
def _time_steps_gradient(grads: Gradients, operands: Tensors, results: Tensors) -> Tensors:
    like = next(grad for grad in grads if grad is not None)
    shape = (1, *like.shape)
    return [
        concat([full(shape, 0, like.dtype) if g is None else reshape(g, shape) for g in grads], 0)
    ]


def _parts(gates: Tensor, count: int) -> list[Tensor]:
    size = gates.shape[1] // count
    return [widened(narrow(gates, 1, number * size, size)) for number in range(count)]


def _lstm_gates(gates: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    admit, keep, candidate, reveal = _parts(gates, 4)
    return logistic(admit), logistic(keep), tanh(candidate), logistic(reveal)


@Composite
def lstm_step(gates: Tensor, cell: Tensor) -> list[Tensor]:
    """The next hidden state and cell state."""
    admit, keep, candidate, reveal = _lstm_gates(gates)
    later = keep * widened(cell) + admit * candidate
    return [cast(reveal * tanh(later), gates.dtype), cast(later, cell.dtype)]


@lstm_step.define_gradient
def _lstm_gradient(grads: Gradients, operands: Tensors, results: Tensors) -> Tensors:
    gates, cell = operands
    of_hidden, of_cell = (widened(zeros(cell) if grad is None else grad) for grad in grads)
    admit, keep, candidate, reveal = _lstm_gates(gates)
    shown = tanh(widened(results[1]))
    of_cell = of_cell + of_hidden * reveal * (1 - shown * shown)
    of_gates = [
        of_cell * candidate * admit * (1 - admit),
        of_cell * widened(cell) * keep * (1 - keep),
        of_cell * admit * (1 - candidate * candidate),
        of_hidden * shown * reveal * (1 - reveal),
    ]
    return [cast(concat(of_gates, 1), gates.dtype), cast(of_cell * keep, cell.dtype)]


def _gru_gates(from_input: Tensor, from_hidden: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    (reset, keep, new), (reset_too, keep_too, old) = _parts(from_input, 3), _parts(from_hidden, 3)
    reset = logistic(reset + reset_too)
    return reset, logistic(keep + keep_too), tanh(new + reset * old), old


@Composite
def gru_step(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    _, keep, candidate, _ = _gru_gates(from_input, from_hidden)
    return cast((widened(hidden) - candidate) * keep + candidate, hidden.dtype)


@gru_step.define_gradient
def _gru_gradient(grads: Tensors, operands: Tensors, results: Tensors) -> Tensors:
    (from_input, from_hidden, hidden), grad = operands, widened(grads[0])
    reset, keep, candidate, old = _gru_gates(from_input, from_hidden)
    of_new = grad * (1 - keep) * (1 - candidate * candidate)
    of_reset = of_new * old * reset * (1 - reset)
    of_keep = grad * (widened(hidden) - candidate) * keep * (1 - keep)
    return [
        cast(concat([of_reset, of_keep, of_new], 1), from_input.dtype),
        cast(concat([of_reset, of_keep, of_new * reset], 1), from_hidden.dtype),
        cast(grad * keep, hidden.dtype),
    ]
