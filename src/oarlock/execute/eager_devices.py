"""Eager ops on an accelerator. Importing this module switches them on.

Whatever only moves elements is done by the device's copying kernel, so that no new window, layout
or number of parts needs compiling. All else is a kernel of `eager`.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from oarlock.base.state import state
from oarlock.core.native import native
from oarlock.core.primitive import Primitive
from oarlock.core.tensor import Tensor
from oarlock.execute import eager
from oarlock.execute.graph_version import Bare
from oarlock.ir.graph import key_of
from oarlock.primitives import conversion, movement, sources
from oarlock.runtime.device_arrays import DeviceArray, on_host

#: One kernel serves all tensors with fewer elements than this, as launching it takes longest.
_SMALL = 1 << 12
_REMEMBERED_CALLS = 8192
#: From this many elements, a transposed operand is worth a kernel that turns it in tiles.
_WORTH_TILING = 1 << 14


def _copy(device: Any, x: Any) -> DeviceArray | None:
    x = device.bring(x)
    steps = [abs(step) for step, size in zip(x.strides, x.shape, strict=True) if size > 1]
    is_turned = x.size >= _WORTH_TILING and x.dtype.itemsize in steps[:-1]
    return None if is_turned else device.copy_of(x)


def _transfer(_: Any, x: Any, /, *, source: Any, device: Any) -> Any:
    if device is None:
        return on_host(x)
    x = device.bring(x)
    return x if x.flags.writeable else device.copy_of(x)


def _update(device: Any, x: Any, new: Any, **window: Any) -> DeviceArray:
    result = device.copy_of(device.bring(x))
    device.assign(movement.slice_p.view(result, {**window, "sizes": new.shape}), new)
    return result


def _concat(device: Any, *parts: Any, axis: int) -> DeviceArray:
    result, start = device.empty(*movement.concat_p.infer(*parts, axis=axis)), 0
    for part in parts:
        key = movement.along(axis, slice(start, start := start + part.shape[axis]))
        device.assign(result.viewed(lambda whole, key=key: whole[key]), part)
    return result


#: A rule that gives None leaves the work to a kernel.
_MOVES: dict[Primitive, Callable[..., Any]] = {
    conversion.copy: _copy,
    conversion.transfer_p: _transfer,
    conversion.overwrite: lambda device, old, new: device.bring(new),
    conversion.overwrite_untaped: lambda device, old, new: device.bring(new),
    movement.update_p: _update,
    movement.concat_p: _concat,
    sources.full_p: lambda device, **params: device.bring(sources.full_p.numpy(**params)),
}


class _Known(NamedTuple):
    """How an op has run on operands that lay in memory just like these."""

    run: Bare
    #: For each operand, the shape of its elements without repeats and in the order of memory.
    cores: list[Any]
    carriers: list[Any]
    present: list[bool]


_known: dict[Hashable, _Known] = {}


def run(
    device: Any,
    key: Hashable,
    function: eager.Function,
    operands: Sequence[Tensor],
    params: dict[str, Any],
) -> list[Any]:
    """A device waits for Python, so a call that has been seen goes straight to its plan."""
    arrays = [device.bring(operand.value) for operand in operands]
    signature = device, key, key_of(params), *[(x.shape, x.strides, x.dtype) for x in arrays]
    if (known := _known.get(signature)) is not None:
        pairs = zip(arrays, known.cores, strict=True)
        cores = [x if core is None else x.restrided(*core) for x, core in pairs]
        found = iter(known.run(cores + known.carriers))
        return [Tensor(next(found)) if is_present else None for is_present in known.present]

    call = eager.Call(key, function, arrays, params)
    sizes = {(n, axis): x for n, shape in enumerate(call.shapes) for axis, x in enumerate(shape)}
    is_small = all(math.prod(shape) < _SMALL for shape in call.shapes)
    call.tell_apart(
        device, *[min(x, 2) if is_small else eager.size_class(x) for x in sizes.values()]
    )
    if is_small and not call.has_groups:
        call.unknown = [place for place, size in sizes.items() if size > 1]
    with state.using(device=device):
        results, bare = call.run(operands), call.bare()
    if bare is not None:
        if len(_known) >= _REMEMBERED_CALLS:
            _known.clear()
        given = [x.value for x in call.arguments]
        cores = [
            None if a is b else (b.shape, b.strides) for a, b in zip(arrays, given, strict=False)
        ]
        _known[signature] = _Known(bare, cores, given[len(arrays) :], [bool(x) for x in results])
    return results


def run_primitive(
    device: Any, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]
) -> Tensor:
    arrays = [operand.value for operand in operands]
    if primitive.is_view:
        return Tensor(primitive.view(arrays[0], params))
    if primitive in _MOVES and (moved := _MOVES[primitive](device, *arrays, **params)) is not None:
        return Tensor(moved)
    return run(device, primitive, primitive.listed, operands, params)[0]


native.run_on, native.run_primitive_on = run, run_primitive
