"""Which initializer and which name a new parameter gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.base import dtypes
from paddle._core import names
from paddle._core.dtype import DTypeLike, to_engine
from paddle.framework.param_attr import ParamAttr, ParamAttrLike
from paddle.framework.parameter import new_parameter
from paddle.nn.initializer._drawn import XavierUniform
from paddle.nn.initializer._fixed import Constant
from paddle.nn.initializer.initializer import Initializer

#: By whether the parameter is a bias.
_global_initializers: dict[bool, Initializer | None] = {False: None, True: None}


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Override each layer's default initializers, though not a `ParamAttr`'s. None undoes it."""
    for given in (weight_init, bias_init):
        if not isinstance(given, Initializer | None):
            raise TypeError(f"set_global_initializer: {given!r} is not an initializer or None.")
    _global_initializers.update({False: weight_init, True: bias_init})


def parameter_for(
    owner: str,
    shape: Sequence[int],
    dtype: DTypeLike | None,
    attr: ParamAttrLike,
    is_bias: bool,
    default_initializer: Any,
) -> Any:
    """The next weight or bias of the layer whose name is `owner`. None if `attr` is False."""
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    if not isinstance(attr, ParamAttr):
        raise TypeError("create_parameter: one ParamAttr is needed, but got a list.")
    initializer = attr.initializer or _global_initializers[bool(is_bias)] or default_initializer
    if initializer is None:
        if to_engine(dtype) not in dtypes.FLOATS:
            raise TypeError(f"create_parameter: a {dtype} parameter needs an initializer.")
        initializer = Constant() if is_bias else XavierUniform()
    name = attr.name or names.generate(f"{owner}.{'b' if is_bias else 'w'}")
    return new_parameter(
        shape,
        to_engine(dtype),
        initializer,
        name=name,
        trainable=attr.trainable,
        optimize_attr={"learning_rate": attr.learning_rate},
        regularizer=attr.regularizer,
        do_model_average=attr.do_model_average,
        need_clip=attr.need_clip,
    )


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """A parameter that belongs to no layer yet. It is Xavier-uniform, or zero if it is a bias."""
    owner = name or names.generate("create_parameter")
    attr = ParamAttr(name=name) if attr is None else attr
    return parameter_for(owner, shape, dtype, attr, is_bias, default_initializer)
