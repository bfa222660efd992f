"""How a legacy op type enters the table, and how one is called.

An op type is a function. Its positional parameters are its input slots, of which those annotated
`Tensors` hold a list, and its keyword-only parameters are its attributes. It returns a tensor, or a
list or None, for each output slot.

    @legacy("Out XShape~", kernel="reshape", tensors={"shape": "ShapeTensor* Shape"})
    def reshape2(X: Tensor, *, shape: Ints = ()) -> Any: ...

In a string of slots, `*` marks a list, and `~` an output that only the legacy forms give.
`tensors` names the slots that, in that order, take priority over an attribute. `kernel` is the
op's name in `paddle._C_ops`, followed by its arguments if they are not simply the parameters.
"""

from __future__ import annotations

import difflib
import enum
import functools
import importlib
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dims import Symbolic
from oarlock.base.errors import ArgumentError, NotATensorError, OarlockError, PromotionError
from paddle._core import static_mode
from paddle._core.accidents import ACCIDENTS, explain
from paddle._core.following import beside_operands
from paddle._core.handle import Handle
from paddle.tensor.tensor import Tensor

Tensors: TypeAlias = Sequence[Tensor]
Ints: TypeAlias = Sequence[int]
Slots: TypeAlias = dict[str, list[Tensor]]

_FAMILIES = """activations arrangement convolution creation detection elementwise images indexing
losses matrices normalization quantization recurrence reductions sequences spectra updates"""

#: Attributes that choose a library, a device or a schedule, or that label an op. Any op takes them.
HINTS = frozenset(
    """data_format entry entry_config epmap exhaustive_search force_cpu grad_inplace head_number
    height_sections in_dtype infer_flags is_distributed is_sparse is_test lazy_mode
    min_row_size_to_use_multithread mkldnn_data_type numeric_stable_mode onednn_data_type
    op_callstack op_device op_namescope op_role op_role_var place_type remote_prefetch slot
    table_class table_names trainer_id use_addto use_cudnn use_mkldnn use_onednn use_quantizer
    use_seq use_xpu x_data_format y_data_format with_quant_attr workspace_size_MB
    force_fp32_output fuse_brelu_threshold @ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@""".split()  # noqa: SIM905
)
#: These scale int8 operands, and mean nothing to floats.
_INT8_SCALES = frozenset(
    """Scale_data Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x Scale_y Shift_data
    scale_out scale_x scale_y""".split()  # noqa: SIM905
)
_WHOLE = numbers.Integral | Symbolic | Handle | enum.Enum
_KINDS: dict[str, Any] = {
    "bool": numbers.Integral | np.bool_,
    "int": _WHOLE,
    "float": numbers.Number | np.generic | np.ndarray | Handle,
    "str": str,
    "Ints": list | tuple | range | np.ndarray | _WHOLE,
}
REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Slot:
    is_list: bool = False
    is_optional: bool = False
    is_hidden: bool = False


def _slots(text: str, is_optional: bool = False) -> dict[str, Slot]:
    return {x.strip("*~?"): Slot("*" in x, is_optional or "?" in x, "~" in x) for x in text.split()}


@dataclass(eq=False)
class LegacyOp:
    type: str
    #: Takes the slots and the attributes by name, in a dict.
    function: Callable[[dict[str, Any]], Any]
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]
    #: Each attribute's default, or `REQUIRED`, and the name of its kind.
    defaults: dict[str, Any]
    kinds: dict[str, str]
    overrides: dict[str, dict[str, Slot]]
    kernel_name: str
    kernel_arguments: list[str]

    @functools.cached_property
    def all_inputs(self) -> dict[str, Slot]:
        return self.inputs | {k: v for slots in self.overrides.values() for k, v in slots.items()}

    def knows(self, attribute: str) -> bool:
        return attribute in self.defaults or attribute in HINTS or attribute in _INT8_SCALES

    def require_outputs(self, slots: Iterable[str]) -> None:
        for slot in slots:
            if slot not in self.outputs:
                raise self._unknown("output", slot, self.outputs)

    def _unknown(self, what: str, name: str, known: Iterable[str]) -> Exception:
        listed = ", ".join(known) or "none"
        return ValueError(f"{self.type} has no {what} {name!r}. Its {what}s are: {listed}.")

    def arguments(self, inputs: Mapping[str, Tensors], attributes: Mapping[str, Any]) -> Any:
        """The slots and attributes that are given, by name, with tensors in place of attributes."""
        given: dict[str, Any] = {}
        for name, held in inputs.items():
            if name not in self.all_inputs:
                raise self._unknown("input", name, self.all_inputs)
            if not all(isinstance(item, Handle) for item in held):
                raise NotATensorError(f"the input {name} must hold tensors.")
            if len(held) > 1 and not self.all_inputs[name].is_list:
                raise ArgumentError(f"the input {name} holds one tensor, but got {len(held)}.")
            if held:
                given[name] = list(held) if self.all_inputs[name].is_list else held[0]
        found = {name: given[name] for name in self.inputs if name in given}
        for name, value in attributes.items():
            if not self.knows(name):
                raise self._unknown("attribute", name, self.defaults)
            if name in self.defaults and value is not None:
                if not isinstance(value, _KINDS.get(self.kinds[name], object)):
                    kind = self.kinds[name].replace("Ints", "a list of int")
                    raise PromotionError(f"the attribute {name} must be {kind}, but is {value!r}.")
                found[name] = value
        for name, slots in self.overrides.items():
            if held := [given[slot] for slot in slots if slot in given]:
                found[name] = held[0]
        return found

    @beside_operands
    def run(self, inputs: Mapping[str, Tensors], attributes: Mapping[str, Any]) -> Slots:
        """The output slots that the op fills."""
        try:
            if attributes.get("force_fp32_output"):
                inputs = {name: list(map(widened, held)) for name, held in inputs.items()}
            found = self._completed(self.arguments(inputs, attributes))
            self._refuse_int8(inputs, attributes)
            given = self.function(found)
        except OarlockError as error:
            error.op = self.type
            raise
        except ACCIDENTS as error:
            explain(error, self.type, (), {**inputs, **attributes})
            raise
        results = given if len(self.outputs) > 1 else [given]
        return {
            name: list(result) if slot.is_list else [result]
            for (name, slot), result in zip(self.outputs.items(), results, strict=True)
            if result is not None
        }

    def _completed(self, found: dict[str, Any]) -> dict[str, Any]:
        for name, slot in self.inputs.items():
            if name not in found and not slot.is_optional:
                raise ArgumentError(f"the input {name} is missing.")
        for name, default in self.defaults.items():
            if name not in found and default is REQUIRED:
                raise ArgumentError(f"the attribute {name} is missing.")
        return dict.fromkeys(self.inputs) | self.defaults | found

    def _refuse_int8(self, inputs: Mapping[str, Tensors], attributes: Mapping[str, Any]) -> None:
        scales = sorted(_INT8_SCALES.intersection(attributes) - self.defaults.keys())
        kinds = {x._impl.dtype for held in inputs.values() for x in held}
        if scales and kinds & {dtypes.int8, dtypes.uint8}:
            raise NotImplementedError(f"{self.type}: {scales[0]} asks for int8 arithmetic.")

    def call(self, inputs: Mapping[str, Tensors], attributes: Mapping[str, Any]) -> Slots:
        """`run`, which in static mode is one op of the program."""
        if (builder := static_mode.builder()) is None:
            return self.run(inputs, attributes)

        def run(inputs: Any, attributes: Any, training: bool = True) -> Slots:
            """A program's clone for testing turns `training` off."""
            is_switched = not training and "is_test" in self.defaults
            return self.run(inputs, attributes | {"is_test": True} if is_switched else attributes)

        run.__name__ = self.type
        return builder.append_call(run, (dict(inputs), dict(attributes)), {})


def widened(x: Tensor) -> Tensor:
    """`x` in the dtype that it is computed in."""
    return x.astype(dtypes.computed_in(x._impl.dtype))


_TYPES: dict[str, LegacyOp] = {}


def _register(
    type: str,
    function: Callable[[dict[str, Any]], Any],
    inputs: dict[str, Slot],
    attributes: dict[str, tuple[str, Any]],
    outputs: str,
    kernel: str,
    tensors: Mapping[str, str] | None,
) -> None:
    name, *arguments = (kernel or type).split()
    assert type not in _TYPES
    _TYPES[type] = LegacyOp(
        *(type, function, inputs, _slots(outputs)),
        defaults={name: default for name, (_, default) in attributes.items()},
        kinds={name: kind for name, (kind, _) in attributes.items()},
        overrides={name: _slots(slots, True) for name, slots in (tensors or {}).items()},
        kernel_name=name,
        kernel_arguments=arguments or [*inputs, *attributes],
    )


def legacy(
    outputs: str = "Out",
    *,
    kernel: str = "",
    tensors: Mapping[str, str] | None = None,
    type: str = "",
) -> Callable[[Any], Any]:
    """Register a function, under its own name unless a `type` is given. It can be stacked."""

    def register(function: Any) -> Any:
        inputs, attributes = {}, {}
        for name, given in inspect.signature(function).parameters.items():
            if given.kind is given.KEYWORD_ONLY:
                attributes[name] = given.annotation, given.default
            else:
                inputs[name] = Slot(given.annotation.startswith("Tensors"), given.default is None)
        name = type or function.__name__
        _register(
            name, lambda found: function(**found), inputs, attributes, outputs, kernel, tensors
        )
        return function

    return register


def direct(
    type: str,
    function: Callable[..., Any],
    slots: str = "X -> Out",
    kernel: str = "",
    tensors: Mapping[str, str] | None = None,
    /,
    **defaults: Any,
) -> None:
    """Register a function that takes the inputs, and then the attributes, in order.

    A `?` marks an optional input. An attribute with no default has its kind in that place.
    """
    inputs, _, outputs = slots.partition("->")
    attributes = {}
    for name, default in defaults.items():
        is_required = default in (int, float, str, tuple)
        kind = (default if is_required else default.__class__).__name__.replace("tuple", "Ints")
        kind = "Any" if kind == "VarType" else kind
        attributes[name] = kind, REQUIRED if is_required else default
    order = [*_slots(inputs), *attributes]

    def call(found: dict[str, Any]) -> Any:
        return function(*(found[name] for name in order))

    _register(type, call, _slots(inputs), attributes, outputs or "Out", kernel, tensors)


@functools.cache
def op_types() -> Mapping[str, LegacyOp]:
    """Every op type. The families are imported on first need."""
    for family in _FAMILIES.split():
        importlib.import_module(f"paddle._legacy.{family}")
    return _TYPES


def lookup(type: str) -> LegacyOp:
    if (found := op_types().get(type)) is None:
        close = difflib.get_close_matches(str(type), op_types(), 1)
        raise ValueError(
            f"There is no op type {type!r}." + "".join(f" Is it {x!r}?" for x in close)
        )
    return found
