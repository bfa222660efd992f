"""The harnesses, under the names by which the tests of Paddle 2 import them."""

from paddle._core.module_paths import alias_modules as _alias_modules
from paddle.testing import gradient_checker, op_test, op_test_xpu

_alias_modules(
    __name__,
    eager_op_test=op_test,
    gradient_checker=gradient_checker,
    op_test=op_test,
    op_test_xpu=op_test_xpu,
)
