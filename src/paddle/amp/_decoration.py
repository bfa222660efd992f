"""`decorate`: a model's parameters in 16 bits, with float32 master weights."""

import functools
from collections.abc import Sequence
from typing import Any

from oarlock.autodiff import tensor_state
from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor
from oarlock.primitives.conversion import cast, widened
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import wrap
from paddle._core.trees import as_list
from paddle.amp.auto_cast import half_dtype
from paddle.nn.layer._state import convert, dense_tensors_of
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import BatchNorm, LayerNorm, _BatchNormBase, _InstanceNormBase
from paddle.optimizer.optimizer import Optimizer
from paddle.tensor.tensor import Tensor

_NORMS = BatchNorm, _BatchNormBase, _InstanceNormBase
#: Whether layer norms stay in float32, as the other norms do.
keeps_layer_norm = True


def decorate(
    models: Layer | Sequence[Layer],
    optimizers: Optimizer | Sequence[Optimizer] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: Layer | type[Layer] | Sequence[Layer | type[Layer]] | None = None,
) -> Any:
    """Prepare for `auto_cast(level="O2")`, in place. At "O1" there is nothing to do.

    Parameters become `dtype`, but for those of batch, instance and layer norms and of
    `excluded_layers`. Optimizers keep float32 copies unless `master_weight` is False. With
    `master_grad`, gradients add up in float32. `save_dtype` is the dtype in a model's state dict.
    Returns `models`, or both `models` and `optimizers`.
    """
    if level not in ("O1", "O2"):
        raise ValueError(f"decorate: level must be O1 or O2, but is {level!r}.")
    half = half_dtype("decorate", dtype)
    if level == "O2":
        layers = _listed("models", models, Layer)
        given = optimizers if isinstance(optimizers, list | tuple) else [optimizers]
        inner = [getattr(x, "_inner_opt", x) for x in given if x is not None]
        updaters = _listed("optimizers", inner, Optimizer)
        excluded = _listed("excluded_layers", excluded_layers, Layer, type)
        saved = None if save_dtype is None else to_engine(save_dtype)
        if saved is not None and saved not in dtypes.FLOATS:
            raise ValueError(f"decorate: save_dtype must be a float dtype, but is {saved}.")
        for model in layers:
            _convert_model(model, half, excluded)
            if saved is not None:
                model.register_state_dict_hook(functools.partial(_convert_entries, saved))
            for param in model.parameters() if master_grad else ():
                keep_wide_gradient(param)
        for optimizer in updaters:
            optimizer._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)


def _listed(name: str, given: Any, *kinds: type) -> list[Any]:
    items = as_list(given)
    for item in items:
        if not isinstance(item, kinds):
            raise TypeError(
                f"decorate: {name} must be one {kinds[0].__name__} or a list of them, "
                f"but has a {type(item).__name__}."
            )
    return items


def _convert_model(model: Layer, dtype: DType, excluded: list[Any]) -> None:
    layers = model.sublayers(include_self=True)
    kinds = tuple(item for item in excluded if isinstance(item, type))
    roots = [item for item in excluded if isinstance(item, Layer)]
    roots += [layer for layer in layers if issubclass(type(layer), kinds)]
    kept = {id(layer) for root in roots for layer in root.sublayers(include_self=True)}
    norms = (*_NORMS, LayerNorm) if keeps_layer_norm else _NORMS
    for layer in layers:
        if id(layer) in kept or isinstance(layer, norms):
            continue
        layer._dtype = str(dtype)
        for tensor in dense_tensors_of(layer):
            if tensor._impl.dtype in dtypes.FLOATS:
                convert(tensor, dtype)


def _convert_entries(dtype: DType, entries: dict[str, Tensor]) -> None:
    with state.using(grad_enabled=False):
        for key, tensor in entries.items():
            if tensor._impl.dtype in dtypes.FLOATS - {dtype}:
                entries[key] = wrap(cast(tensor._impl, dtype))
                entries[key].name = tensor.name


def keep_wide_gradient(param: Tensor) -> None:
    impl = param._impl
    if impl.dtype in dtypes.HALVES and not param.stop_gradient:
        tensor_state.add_hook(impl, widened)
        if (grad := tensor_state.kept_gradient(impl)) is not None:
            tensor_state.keep_gradient(impl, widened(grad))


def has_wide_gradient(parameter: EngineTensor) -> bool:
    hooks = parameter.node.hooks if parameter.node else None
    return hooks is not None and widened in hooks.get(parameter.index, {}).values()
