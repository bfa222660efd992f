"""`OpMapperTest`, which sets a legacy op's compiled kernels against its NumPy rules.

As in Paddle, importing this module turns static mode on.
"""

from __future__ import annotations

import logging
import unittest
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle import static
from paddle._core.dtype import VAR_TYPES, DTypeLike, VarType, to_engine
from paddle._core.place import CPUPlace
from paddle._legacy.table import lookup
from paddle.base.data_feeder import convert_dtype
from paddle.base.layer_helper import LayerHelper
from paddle.framework.random import seed
from paddle.static._builder import enable_static, in_mode
from paddle.testing._arrays import as_values, convert_float_to_uint16, epsilon, require_close
from paddle.testing.helpers import flags_guard

logger = logging.getLogger(__name__)

_SEED = 1234

enable_static()


class OpMapperTest(unittest.TestCase):
    """A subclass fills `feed_data` in `init_input_data`, and describes the op in the `set_op_*`."""

    feed_data: dict[str, Array]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        np.random.seed(_SEED)
        seed(_SEED)
        self.place = self.target = CPUPlace()
        self.feed_data = {}
        self.init_input_data()

    def init_input_data(self) -> None:
        """Fill `feed_data` with an array for each input variable."""

    def set_op_type(self) -> str:
        raise NotImplementedError(f"{type(self).__name__} must define set_op_type.")

    def set_op_inputs(self) -> Mapping[str, Sequence[Any]]:
        """The variables of each input slot, from `paddle.static.data`."""
        raise NotImplementedError(f"{type(self).__name__} must define set_op_inputs.")

    def set_op_attrs(self) -> Mapping[str, Any]:
        return {}

    def set_op_outputs(self) -> Mapping[str, Sequence[str]]:
        """The dtype of each tensor of each output slot."""
        raise NotImplementedError(f"{type(self).__name__} must define set_op_outputs.")

    def skip_check_outputs(self) -> Collection[str]:
        return ()

    def set_inplace_outputs(self) -> Mapping[str, str]:
        """The input slot whose variables each of some output slots overwrites."""
        return {}

    @staticmethod
    def random(
        shape: Sequence[int], dtype: Any = "float32", low: float = 0, high: float = 1
    ) -> Array:
        """Uniform floats, integers from `low` up to `high`, bools, or the bits of bfloat16."""
        kind = to_engine(dtype)
        if kind in dtypes.BITS:
            bounds = (0, 2) if kind == dtypes.bool_ else (int(low), int(high))
            return np.asarray(np.random.randint(*bounds, shape), kind)
        values = np.asarray(np.random.uniform(low, high, shape))
        return convert_float_to_uint16(values) if kind == dtypes.bfloat16 else values.astype(kind)

    @staticmethod
    def nptype2paddledtype(dtype: DTypeLike) -> VarType:
        """The code of a dtype. "unk" leaves the choice to the op."""
        is_unknown = isinstance(dtype, str) and dtype == "unk"
        return VarType.RAW if is_unknown else VAR_TYPES[to_engine(dtype)]

    paddleddtype2nptype = staticmethod(convert_dtype)

    def build_paddle_program(self, target: Any) -> None:
        """Set `paddle_outputs`, from the NumPy rules."""
        self.paddle_outputs = self._results(native=False)

    def build_cinn_program(self, target: Any) -> None:
        """Set `cinn_outputs`, from compiled kernels."""
        self.cinn_outputs = self._results(native=True)

    def _results(self, native: bool) -> list[Array]:
        with in_mode(static=True), static.program_guard(static.Program(), static.Program()):
            op, inputs = lookup(self.set_op_type()), self.set_op_inputs()
            for variable in (variable for held in inputs.values() for variable in held):
                self._require_feed(variable)
            helper, overwritten = LayerHelper(op.type), self.set_inplace_outputs()
            outputs = {
                slot: list(map(helper.create_variable_for_type_inference, kinds))
                for slot, kinds in self.set_op_outputs().items()
            }
            outputs |= {slot: list(inputs[source]) for slot, source in overwritten.items()}
            # Hints that ask for kernels must not reach the side that stands for NumPy.
            attributes = {
                name: value
                for name, value in self.set_op_attrs().items()
                if name in op.defaults or name == "force_fp32_output"
            }
            helper.append_op(op.type, inputs, outputs, attributes)
            fetches = [x for slot, x in outputs.items() if slot not in self.skip_check_outputs()]
            seed(_SEED)
            with flags_guard(FLAGS_use_cinn=native):
                executor = static.Executor(self.place)
                return executor.run(feed=self.feed_data, fetch_list=fetches, scope=static.Scope())

    def _require_feed(self, variable: Any) -> None:
        self.assertIsInstance(variable, static.Variable)
        self.assertIn(variable.name, self.feed_data, "An input has no array in feed_data.")
        array = self.feed_data[variable.name]
        self.assertEqual(tuple(variable.shape), array.shape, f"The shape of {variable.name}")
        self.assertEqual(convert_dtype(variable.dtype), array.dtype.name, f"Its dtype: {variable}")

    def check_outputs_and_grads(
        self,
        max_relative_error: float = 1e-5,
        max_absolute_error: float = 1e-6,
        all_equal: bool = False,
        equal_nan: bool = False,
    ) -> None:
        """Compare the two runs. Despite the name, and as in Paddle, no gradient is taken."""
        self.build_paddle_program(self.target)
        self.build_cinn_program(self.target)
        self.assertTrue(self.paddle_outputs, "The test checks no output.")
        pairs = zip(self.cinn_outputs, self.paddle_outputs, strict=True)
        for number, (found, wanted) in enumerate((as_values(a), as_values(b)) for a, b in pairs):
            subject = f"Output {number} of the kernels of {self.set_op_type()}"
            self.assertEqual(found.dtype, wanted.dtype, f"{subject} has another dtype.")
            # Two correct results may be rounded to neighbours.
            rtol = 0 if all_equal else max(max_relative_error, epsilon(found))
            atol = 0 if all_equal else max_absolute_error
            require_close(subject, found, wanted, rtol, atol, equal_nan)
