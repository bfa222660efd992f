"""What `paddle` loads on first use is also imported where only editors look."""

import ast
import inspect

import paddle


def test_editors_are_told_of_every_name():
    (block,) = [x for x in ast.parse(inspect.getsource(paddle)).body if isinstance(x, ast.If)]
    shown = {name.asname for statement in block.body for name in statement.names}
    assert shown == {*paddle._LATER_PACKAGES, *paddle._LATER_NAMES}
