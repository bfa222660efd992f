"""A layer's state dict, and changing the dtype or device of its tensors."""

from __future__ import annotations

import importlib
import itertools
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.ir.graph import Value
from paddle._core import static_mode
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import Handle
from paddle._core.place import PlaceLike, device_of_kind, place_of, to_device
from paddle._ops.creation import move
from paddle._ops.elementwise import cast
from paddle.framework._sharded_weight import ShardedWeight, placed
from paddle.nn.layer._members import Members
from paddle.tensor.creation import to_tensor
from paddle.tensor.tensor import Tensor

StateDict = dict[str, Any]
LayerTypes = type | Sequence[type] | None

_hook_numbers = itertools.count()


class HookRemoveHelper:
    """What registering a hook returns."""

    def __init__(self, hooks: OrderedDict[int, Any], *flags: OrderedDict[int, Any]) -> None:
        self._hook_id = next(_hook_numbers)
        self._tables = [weakref.ref(table) for table in (hooks, *flags)]

    def remove(self) -> None:
        """Stop calling the hook."""
        for reference in self._tables:
            if (table := reference()) is not None:
                table.pop(self._hook_id, None)


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class State(Members):
    """The part of `Layer` that saves, loads and converts its tensors."""

    #: Whether `float16()` and `bfloat16()` pass over this kind of layer by default.
    _stays_float32 = False

    def __init__(self, dtype: DTypeLike) -> None:
        super().__init__()
        self._dtype = dtype
        self._state_dict_hooks: OrderedDict[int, Any] = OrderedDict()

    # The state dict

    def state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        prefix: str = "",
    ) -> StateDict:
        """The parameters and persistable buffers by dotted path: the tensors themselves.

        Without `keep_vars` they are detached. `prefix` is short for `structured_name_prefix`.
        """
        prefix = structured_name_prefix or prefix
        return self._state_dict_impl(
            destination, include_sublayers, prefix, False, use_hook, keep_vars
        )

    def to_static_state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        """`state_dict`, with the buffers that are not persistable too."""
        return self._state_dict_impl(
            destination, include_sublayers, structured_name_prefix, True, use_hook, keep_vars
        )

    def _state_dict_impl(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        found: StateDict = OrderedDict() if destination is None else destination
        left_out = () if include_non_persistable_buffer else self._non_persistable_buffer_names_set
        buffers = (item for item in self._buffers.items() if item[0] not in left_out)
        for name, tensor in itertools.chain(self._parameters.items(), buffers):
            if tensor is not None:
                found[structured_name_prefix + name] = tensor if keep_vars else tensor.detach()
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                path = f"{structured_name_prefix}{name}."
                options = include_non_persistable_buffer, use_hook, keep_vars
                found = layer._state_dict_impl(found, True, path, *options)
        for hook in self._state_dict_hooks.values() if use_hook else ():
            if (replacement := hook(found)) is not None:
                found = replacement
        return found

    def sharded_state_dict(self, structured_name_prefix: str = "") -> dict[str, ShardedWeight]:
        """For `distributed.save_state_dict`: each tensor, with its place in the whole model's."""
        own = self._state_dict_impl(None, False, structured_name_prefix, use_hook=False)
        found = {key: placed(key, tensor) for key, tensor in own.items()}
        for name, layer in self._sub_layers.items():
            if layer is not None:
                path = f"{structured_name_prefix}{name}."
                found |= layer.sharded_state_dict(structured_name_prefix=path)
        return found

    def full(self, aoa_config: Any = None, **kwargs: Any) -> Iterator[tuple[str, Tensor]]:
        """Each name with its whole tensor, from all ranks, as converted by `aoa_config`."""
        # `paddle.distributed` stands above layers, and is loaded on first use.
        module = importlib.import_module("paddle.distributed.flex_checkpoint.dcp.full_param")
        found: Iterator[Any] = module.full_param(self.sharded_state_dict(), aoa_config, **kwargs)
        return found

    def register_state_dict_hook(self, hook: Callable[[StateDict], Any]) -> HookRemoveHelper:
        """Have `state_dict` pass its result through `hook`, which may return another."""
        handle = HookRemoveHelper(self._state_dict_hooks)
        self._state_dict_hooks[handle._hook_id] = hook
        return handle

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in tensors or arrays, and return the keys that were missing and those not used.

        An entry that is absent or has the wrong shape is skipped with a warning. The keys are
        dotted paths, or without `use_structured_name` the parameters' own names.
        """
        _require_dict("set_state_dict", state_dict)
        matches, missing, used = [], [], set()
        for path, tensor in self._state_dict_impl(use_hook=False).items():
            key = path if use_structured_name else tensor.name
            value = state_dict.get(key)
            if value is None:
                problem = f"{key} is not found in the provided dict."
            elif (shape := _shape_of(value)) != list(tensor.shape):
                problem = f"{key} has the shape {shape}, but {list(tensor.shape)} is needed."
            else:
                matches.append((tensor, _checked(key, value, tensor)))
                used.add(key)
                continue
            missing.append(key)
            warnings.warn(f"Skip loading for {path}. {problem}", stacklevel=2)
        # Nothing is written until everything has been checked.
        for tensor, value in matches:
            tensor.set_value(value)
        return missing, [key for key in state_dict if key not in used]

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """`set_state_dict`, which with `strict` raises unless the keys and shapes all match.

        With `assign`, the layer's tensors also take the dtypes of the given ones.
        """
        _require_dict("load_state_dict", state_dict)
        own = self._state_dict_impl(use_hook=False)
        fitting = {
            key
            for key in own.keys() & state_dict.keys()
            if _shape_of(state_dict[key]) == list(own[key].shape)
        }
        missing, unexpected = (
            [key for key in keys if key not in fitting] for keys in (own, state_dict)
        )
        if strict and (missing or unexpected):
            raise RuntimeError(
                f"The state dict does not fit {type(self).__name__}. "
                f"Missing keys: {missing}. Unexpected keys: {unexpected}."
            )
        for key in fitting if assign else ():
            convert(own[key], to_tensor(state_dict[key], place=own[key].place)._impl.dtype)
        return IncompatibleKeys(*self.set_state_dict(state_dict))

    def get_extra_state(self) -> Any:
        """For a subclass to define. Nothing here calls it."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state.")

    # Dtypes and devices

    def _convert(self, dtype: DTypeLike, floats_only: bool, excluded: LayerTypes = ()) -> Self:
        target = to_engine(dtype)
        kinds = (excluded,) if isinstance(excluded, type) else tuple(excluded or ())
        for layer in self.sublayers(include_self=True):
            if isinstance(layer, kinds) or (excluded is None and layer._stays_float32):
                continue
            layer._dtype = str(target)
            for tensor in dense_tensors_of(layer):
                if not floats_only or tensor._impl.dtype in dtypes.FLOATS:
                    convert(tensor, target)
        return self

    def to(
        self,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Give every parameter and buffer `device` and `dtype`, in place, with their gradients."""
        if device is not None:
            home = to_device(device)
            for layer in self.sublayers(include_self=True):
                for tensor in (*layer._parameters.values(), *layer._buffers.values()):
                    if tensor is not None:
                        _relocate(tensor, home)
        return self if dtype is None else self._convert(dtype, False)

    def astype(self, dtype: DTypeLike | None = None) -> Self:
        """Give every floating-point parameter and buffer `dtype`, in place."""
        try:
            target = to_engine("no dtype" if dtype is None else dtype)
        except TypeError as error:
            raise ValueError(f"astype: {error}") from None
        return self._convert(target, True)

    def type(self, dst_type: DTypeLike) -> Self:
        """Give every parameter and buffer `dst_type`, in place."""
        return self._convert(dst_type, False)

    def double(self) -> Self:
        """Make the floating-point tensors float64."""
        return self._convert("float64", True)

    def half(self) -> Self:
        """Make the floating-point tensors float16."""
        return self._convert("float16", True)

    def float(self, excluded_layers: LayerTypes = None) -> Self:
        """Make the floating-point tensors float32, but for those of some types of layer."""
        return self._convert("float32", True, excluded_layers or ())

    def float16(self, excluded_layers: LayerTypes = None) -> Self:
        """Make the floating-point tensors float16, by default but for those of `BatchNorm`."""
        return self._convert("float16", True, excluded_layers)

    def bfloat16(self, excluded_layers: LayerTypes = None) -> Self:
        """Make the floating-point tensors bfloat16, by default but for those of `BatchNorm`."""
        return self._convert("bfloat16", True, excluded_layers)

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self.to("cpu")

    def cuda(self, device: int | PlaceLike | None = None) -> Self:
        """Move to a GPU."""
        return self.to(place_of(device_of_kind("gpu", device)))

    def xpu(self, device: int | PlaceLike | None = None) -> Self:
        """Move to an XPU."""
        return self.to(place_of(device_of_kind("xpu", device)))


def convert(tensor: Tensor, dtype: DType) -> None:
    """Change the dtype of a tensor and of its gradient. Those who hold it see the change."""
    old = tensor._impl
    if old.dtype == dtype:
        return
    if builder := static_mode.builder():
        if type(old.value) is Value:
            builder.convert(tensor, dtype)
        else:
            with state.using(trace=None, guards=None):
                convert(tensor, dtype)
        return
    _replace(tensor, lambda x: cast(x, dtype))


def dense_tensors_of(layer: Any) -> list[Tensor]:
    """The layer's own parameters and buffers, with its values in the place of a sparse one."""
    held = (*layer._parameters.values(), *layer._buffers.values())
    return [x.values() if x.is_sparse() else x for x in held if x is not None]


def _relocate(tensor: Tensor, device: Any) -> None:
    """A variable of a program is left alone, as the executor decides where it is."""
    tensor = tensor.values() if tensor.is_sparse() else tensor
    if static_mode.builder():
        if type(tensor._impl.value) is not Value:
            with state.using(trace=None, guards=None):
                _relocate(tensor, device)
    elif tensor._impl.device is not device:
        _replace(tensor, lambda x: move(x, device))


def _replace(tensor: Tensor, change: Callable[[Tensor], Tensor]) -> None:
    old, grad, is_trained = tensor._impl, tensor.grad, not tensor.stop_gradient and tensor.is_leaf
    with state.using(grad_enabled=False, amp=None):
        # Either may run out of memory, so nothing is changed until both are made.
        new, grad = change(tensor), change(grad) if is_trained and grad is not None else None
        tensor._impl = new._impl
        if is_trained:
            # The leaf has the hooks.
            tensor._impl.requires_grad, tensor._impl.node = True, old.node
            tensor.grad = grad


def _require_dict(op: str, given: Any) -> None:
    if not hasattr(given, "get"):
        raise AttributeError(
            f"{op}: a dict such as paddle.load(path) is needed, but got {type(given).__name__}."
        )


def _shape_of(value: Any) -> list[int]:
    return list(value.shape if hasattr(value, "shape") else np.shape(value))


def _checked(key: str, value: Any, tensor: Tensor) -> Any:
    if not isinstance(value, Handle):
        value = np.asarray(value)
    given = to_engine(value.dtype)
    if given != tensor._impl.dtype:
        raise AssertionError(f"{key} must be {tensor._impl.dtype}, but the given value is {given}.")
    return value
