"""What `summary` and `flops` have in common: watching a call of a network, and printing rows."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from paddle.autograd.grad_mode import no_grad
from paddle.jit._static_function import StaticFunction
from paddle.nn import Layer
from paddle.tensor.tensor import Tensor


def watch_call(
    net: Layer, layers: Iterable[Layer], hook: Callable[..., None], call: Callable[[], Any]
) -> None:
    """Make `call` in evaluation mode, with `hook` after each of `layers`, and leave no trace."""
    with contextlib.ExitStack() as undo, no_grad():
        for layer in net.sublayers(include_self=True):
            undo.callback(setattr, layer, "training", layer.training)
        for layer in layers:
            undo.callback(layer.register_forward_post_hook(hook).remove)
        net.eval()
        # A graph that is already compiled would call no hook.
        undo.callback(setattr, StaticFunction, "enabled", StaticFunction.enabled)
        StaticFunction.enabled = False
        call()


def shapes_of(item: Any) -> Any:
    if isinstance(item, Tensor):
        return list(item.shape)
    if isinstance(item, dict):
        return shapes_of(list(item.values()))
    return [shapes_of(part) for part in item] if isinstance(item, list | tuple) else None


def table(heads: Sequence[str], rows: Sequence[Sequence[Any]], *notes: Sequence[str]) -> str:
    """Centred columns, and then groups of lines, with a rule between each two."""
    cells = [heads, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) + 4 for column in zip(*cells, strict=True)]
    head, *body = ["".join(map(str.center, row, widths)).rstrip() for row in cells]
    thin, thick = "-" * sum(widths), "=" * sum(widths)
    lines = [thin, head, thick, *body, thick]
    for group in notes:
        lines += [*group, thin]
    return "\n".join(lines)
