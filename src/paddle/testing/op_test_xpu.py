"""`XPUOpTest`: `OpTest` on `XPUPlace`, with a device's looser tolerances."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.base.dtypes import Array
from paddle._core.dtype import as_numpy
from paddle._core.place import Place, XPUPlace
from paddle._core.trees import as_list
from paddle.testing._arrays import magnitude
from paddle.testing._gradient_check import seeds_for
from paddle.testing._op_call import OpCall, Output, is_half, named
from paddle.testing.op_test import OpTest, _input_names

_HALF_TOLERANCE = 0.1


class XPUOpTest(OpTest):
    """Every dtype is checked, and the device's gradients are set against the CPU's."""

    use_xpu = True

    def _get_places(self) -> list[Place]:
        return [XPUPlace(0)]

    def _is_half(self) -> bool:
        return any(map(is_half, self._call().arrays.values()))

    def _reference_gradients(
        self,
        call: OpCall,
        place: Place,
        wanted: Sequence[str],
        seeds: Mapping[Output, Array],
        given: Sequence[Any] | None,
    ) -> Sequence[Any] | None:
        """The CPU's, in at least 32 bits. As in Paddle, those that a test gives are passed over."""
        if place.is_cpu_place():
            return None
        wide = call.converted(lambda x: x.astype(np.float32) if is_half(x) else x)
        return wide.eager_gradients(wide.raw, wanted, seeds)

    def check_output(self, atol: float = 0.001, *args: Any, **kwargs: Any) -> None:
        super().check_output(atol, *args, **kwargs)

    def check_output_with_place(
        self,
        place: Place,
        atol: float = 0.001,
        rtol: float = 1e-5,
        no_check_set: Collection[str] | None = None,
        equal_nan: bool = False,
        check_dygraph: bool = False,
        **switches: Any,
    ) -> None:
        if self._is_half():
            checked = [
                x for slot, x in named(self.outputs).items() if slot not in (no_check_set or ())
            ]
            largest = max((magnitude(x) for held in checked for x in held.values()), default=0.0)
            atol = _HALF_TOLERANCE * min(1.0, largest)
        options = no_check_set, equal_nan, check_dygraph
        super().check_output_with_place(place, atol, rtol, *options, **switches)

    def get_grad_with_place(
        self,
        place: Place,
        inputs_to_check: Collection[str],
        output_names: str | Sequence[str],
        *tolerances: Any,
        user_defined_grad_outputs: Any = None,
        **switches: Any,
    ) -> list[Array]:
        """The gradients that `check_grad_with_place` checks, from a compiled program."""
        call, names = self._call(), as_list(output_names)
        seeds = seeds_for(call, named(self.outputs), names, user_defined_grad_outputs)
        wanted = _input_names(call, inputs_to_check)
        return list(map(as_numpy, call.compiled_gradients(call.raw, place, wanted, seeds)))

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
        check_dygraph: bool = False,
        **switches: Any,
    ) -> None:
        limit = _HALF_TOLERANCE if self._is_half() else max_relative_error
        super().check_grad_with_place(
            *(place, inputs_to_check, output_names, no_grad_set, numeric_grad_delta, in_place),
            *(limit, user_defined_grads, user_defined_grad_outputs, check_dygraph),
            **switches,
        )
