"""`OpTest`, which checks a legacy op against arrays that a test has worked out, and its helpers."""

from __future__ import annotations

import random
import unittest
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from oarlock.base.dtypes import Array
from paddle import static
from paddle._core.dtype import as_numpy, from_engine, to_engine
from paddle._core.place import CPUPlace, CUDAPlace, Place, count_of
from paddle._core.trees import as_list
from paddle.static._builder import in_mode
from paddle.testing._arrays import (
    convert_float_to_uint16 as convert_float_to_uint16,
    convert_uint16_to_float as convert_uint16_to_float,
)
from paddle.testing._gradient_check import Differences, GradientCheck, seeds_for
from paddle.testing._op_call import Form, OpCall, Output, named
from paddle.testing._output_check import OutputCheck
from paddle.testing.helpers import pir_executor_guard as pir_executor_guard

#: The switches that ask for `python_api` to be checked inside a program.
_IN_A_PROGRAM = ("check_pir", "check_prim", "check_prim_pir", "check_cinn")
#: A test's dtype is the first of these that an input has.
_DTYPE_ORDER = (
    "complex128 complex64 float64 float32 float16 int64 int32 uint16 int16 int8 uint8 bool"
)


class OpTest(unittest.TestCase):
    """Set `op_type`, `inputs`, `outputs` and any `attrs` in `setUp`, and call the checks.

        class TestExp(OpTest):
            def setUp(self):
                self.op_type, self.python_api = "exp", paddle.exp
                self.inputs = {"X": np.random.uniform(-1, 1, [11, 17])}
                self.outputs = {"Out": np.exp(self.inputs["X"])}

            def test_output(self):
                self.check_output()

            def test_gradient(self):
                self.check_grad(["X"], "Out")

    Each check runs the op compiled in a program, and eagerly. Keywords that only choose among
    Paddle's executors are accepted.
    """

    op_type: str
    inputs: Mapping[str, Any] = {}
    outputs: Mapping[str, Any] = {}
    attrs: Mapping[str, Any] | None = None
    dtype: Any = None
    use_mkldnn = use_onednn = use_xpu = False
    check_pir_onednn = check_prim = check_prim_pir = is_calc_ref = False
    exist_check_grad: ClassVar[bool] = False
    _random_states: ClassVar[Any] = None

    @classmethod
    def setUpClass(cls) -> None:
        cls._random_states = np.random.get_state(), random.getstate()
        np.random.seed(123)
        random.seed(124)

    @classmethod
    def tearDownClass(cls) -> None:
        if cls._random_states is not None:
            np.random.set_state(cls._random_states[0])
            random.setstate(cls._random_states[1])

    @staticmethod
    def np_dtype_to_base_dtype(input: Any) -> Any:
        return input

    np_dtype_to_fluid_dtype = np_dtype_to_base_dtype

    def is_float16_op(self) -> bool:
        return self.dtype is not None and to_engine(self.dtype).name == "float16"

    def is_bfloat16_op(self) -> bool:
        return self.dtype is not None and to_engine(self.dtype).name == "bfloat16"

    def is_onednn_op(self) -> bool:
        attrs = self.attrs or {}
        return any(getattr(self, x) or attrs.get(x) for x in ("use_mkldnn", "use_onednn"))

    is_mkldnn_op = is_onednn_op

    def infer_dtype_from_inputs_outputs(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
    ) -> None:
        """Set `dtype` and `output_dtype` to the foremost dtype of each, if it has any arrays."""
        for attribute, slots in (("dtype", inputs), ("output_dtype", outputs)):
            kinds = {as_numpy(x).dtype for held in named(slots).values() for x in held.values()}
            if found := [kind for kind in map(np.dtype, _DTYPE_ORDER.split()) if kind in kinds]:
                setattr(self, attribute, found[0])

    def _check_grad_helper(self) -> None:
        """Tests that check gradients in their own way call this to note that on their class."""
        self.infer_dtype_from_inputs_outputs(self.inputs, self.outputs)
        type(self).op_type, type(self).exist_check_grad = self.op_type, True

    def _get_places(self) -> list[Place]:
        return get_places()

    def _call(self) -> OpCall:
        if not hasattr(self, "op_type"):
            raise AssertionError(f"{type(self).__name__} must set op_type.")
        return OpCall.of(self.op_type, self.inputs or {}, self.attrs or {})

    def _routes(
        self, call: OpCall, check_dygraph: bool, switches: Mapping[str, Any]
    ) -> Iterator[tuple[str, Form, bool]]:
        """Each route's name and form, and whether it is compiled."""
        yield "a compiled program", call.raw, True
        api = getattr(self, "python_api", None)
        form = call.through(api, getattr(self, "python_out_sig", None)) if api else None
        if check_dygraph:
            yield ("python_api", form, False) if form else ("eager mode", call.raw, False)
        if form and any(switches.get(name) for name in _IN_A_PROGRAM):
            yield "python_api in a program", form, True

    # Outputs

    def check_output(self, atol: float = 1e-5, *args: Any, **kwargs: Any) -> None:
        """`check_output_with_place`, on each place."""
        for place in self._get_places():
            self.check_output_with_place(place, atol, *args, **kwargs)

    def check_output_with_place(
        self,
        place: Place,
        atol: float = 0,
        rtol: float = 0,
        no_check_set: Collection[str] | None = None,
        equal_nan: bool = False,
        check_dygraph: bool = True,
        **switches: Any,
    ) -> None:
        """Compare the op's results with `outputs`. As in Paddle, the dtype decides `rtol`."""
        call = self._call()
        check = OutputCheck(call, named(self.outputs), no_check_set or (), atol, equal_nan)
        for route, form, is_compiled in self._routes(call, check_dygraph, switches):
            results = call.compiled(form, place) if is_compiled else call.eagerly(form, place=place)
            check.require(route, results, is_whole=form == call.raw)

    def calc_output(self, place: Place) -> list[Array]:
        """The results for the slots in `outputs`, from a compiled program."""
        call = self._call()
        results = call.compiled(call.raw, place)
        return [as_numpy(x) for slot in self.outputs or results for x in results.get(slot, ())]

    def check_output_customized(
        self, checker: Callable[[list[Array]], Any], custom_place: Any = None, **switches: Any
    ) -> None:
        """`check_output_with_place_customized`, on each place."""
        for place in [*self._get_places(), *as_list(custom_place)]:
            self.check_output_with_place_customized(checker, place)

    def check_output_with_place_customized(
        self, checker: Callable[[list[Array]], Any], place: Place, **switches: Any
    ) -> None:
        """Hand `checker` the op's results, the shortest first."""
        checker(sorted(self.calc_output(place), key=lambda array: array.shape[:1]))

    # Gradients

    def check_grad(self, *args: Any, **kwargs: Any) -> None:
        """`check_grad_with_place`, on each place."""
        for place in self._get_places():
            self.check_grad_with_place(place, *args, **kwargs)

    def check_grad_with_place(
        self,
        place: Place,
        inputs_to_check: Collection[str],
        output_names: str | Sequence[str],
        no_grad_set: Collection[str] | None = None,
        numeric_grad_delta: float = 0.005,
        in_place: bool = False,
        max_relative_error: float = 0.005,
        user_defined_grads: Sequence[Any] | None = None,
        user_defined_grad_outputs: Any = None,
        check_dygraph: bool = True,
        *,
        atol: float = 1e-5,
        **switches: Any,
    ) -> None:
        """Compare the gradients of the outputs' mean with finite differences.

        `user_defined_grad_outputs` replace the mean by weights, and `user_defined_grads` replace
        the differences. Only `inputs_to_check` take gradients, so `no_grad_set` adds nothing.
        """
        call = self._call()
        wanted = _input_names(call, inputs_to_check)
        names = as_list(output_names)
        seeds = seeds_for(call, named(self.outputs), names, user_defined_grad_outputs)
        tolerances = numeric_grad_delta, max_relative_error, atol
        given = self._reference_gradients(call, place, wanted, seeds, user_defined_grads)
        check = GradientCheck(call, wanted, seeds, tolerances, given)
        for route, form, is_compiled in self._routes(call, check_dygraph, switches):
            if is_compiled:
                check.require(route, call.compiled_gradients(form, place, wanted, seeds))
            else:
                check.require(route, call.eager_gradients(form, wanted, seeds, place))

    def _reference_gradients(
        self,
        call: OpCall,
        place: Place,
        wanted: Sequence[str],
        seeds: Mapping[Output, Array],
        given: Sequence[Any] | None,
    ) -> Sequence[Any] | None:
        """None stands for finite differences."""
        return given


def _input_names(call: OpCall, given: Collection[str]) -> list[str]:
    names: list[str] = []
    for name in [given] if isinstance(given, str) else given:
        if name not in call.arrays and name not in call.inputs:
            raise ValueError(f"{call.op.type} was given no input {name!r}.")
        names += [name] if name in call.arrays else call.inputs[name]
    if not names:
        raise ValueError("check_grad: inputs_to_check is empty.")
    return names


class OpTestTool:
    """Decorators that skip tests. The CPU is always there, with bfloat16, so it never does."""

    @staticmethod
    def skip_if(condition: object, reason: str) -> Any:
        return unittest.skipIf(condition, reason)

    @staticmethod
    def skip_if_not_cpu() -> Any:
        return lambda test: test

    skip_if_not_cpu_bf16 = skip_if_not_cpu


def _marker(attribute: str) -> Callable[..., Any]:
    def decorator(reason: str | None = None) -> Callable[[type], type]:
        """Note on a test class that it leaves a check out, and why. No test is skipped."""
        if not isinstance(reason, str):
            raise AssertionError("The reason for leaving a check out must be given.")

        def mark(cls: type) -> type:
            setattr(cls, attribute, True)
            return cls

        return mark

    return decorator


skip_check_grad_ci = _marker("no_need_check_grad")
skip_check_inplace_ci = _marker("no_need_check_inplace")


def get_places(string_format: bool = False) -> list[Any]:
    """The places that tests run on: the CPU, and the first GPU if there is one."""
    has_gpu = count_of("gpu") > 0
    if string_format:
        return ["cpu", "gpu"] if has_gpu else ["cpu"]
    return [CPUPlace(), CUDAPlace(0)] if has_gpu else [CPUPlace()]


def get_devices() -> list[str]:
    return get_places(string_format=True)


def get_device_place(device_id: int = 0) -> Place:
    """The accelerator that tests run on, or else the CPU."""
    return CUDAPlace(device_id) if count_of("gpu") else CPUPlace()


def get_device(with_id: bool = False) -> str:
    return "gpu:0" if with_id and count_of("gpu") else get_devices()[-1]


def is_custom_device() -> bool:
    return False


def paddle_static_guard() -> Any:
    """Static mode, inside a `with` block."""
    return in_mode(static=True)


def _set_use_system_allocator(value: bool | None = None) -> bool:
    """Paddle has two allocators, and tests switch between them. Here there is one."""
    return False


def randomize_probability(batch_size: int, class_num: int, dtype: Any = "float32") -> Array:
    """Random rows that are positive and add up to 1."""
    weights = np.random.uniform(0.1, 1.0, (batch_size, class_num)).astype(dtype)
    return weights / weights.sum(1, keepdims=True)


def check_out_dtype(
    api_fn: Callable[..., Any],
    in_specs: Sequence[Sequence[Any]],
    expect_dtypes: Sequence[str],
    target_index: int = 0,
    **configs: Any,
) -> None:
    """Require that a result has the dtype of one input. A spec is (shape,) or (shape, dtype)."""
    for wanted in expect_dtypes:
        with in_mode(static=True), static.program_guard(static.Program(), static.Program()):
            inputs = [
                static.data(f"x{n}", shape, wanted if n == target_index else (*kind, "float32")[0])
                for n, (shape, *kind) in enumerate(in_specs)
            ]
            if (found := api_fn(*inputs, **configs).dtype) != from_engine(to_engine(wanted)):
                raise ValueError(f"{api_fn.__name__} should give {wanted}, but gives {found}.")


def create_op(
    scope: Any, op_type: str, inputs: Any, outputs: Any, attrs: Any, cache_list: Any = None
) -> OpCall:
    """The op that `get_numeric_gradient` takes."""
    return OpCall.of(op_type, inputs, attrs or {})


def get_numeric_gradient(
    place: Place,
    scope: Any,
    op: OpCall,
    inputs: Mapping[str, Any],
    input_to_check: str,
    output_names: Sequence[str],
    delta: float = 0.005,
    in_place: bool = False,
) -> Array:
    """Central differences of the mean of some outputs, for one input."""
    call = OpCall.of(op.op.type, inputs, op.attributes)
    seeds = seeds_for(call, {}, as_list(output_names), None)
    return Differences(call, seeds).central(input_to_check, delta)
