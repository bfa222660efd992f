"""Static mode for the length of a `with` block."""

import contextlib

import paddle
from paddle import static


def run(fetches, program=None, **feed):
    """The fetches as lists, from a new executor."""
    return [x.tolist() for x in static.Executor().run(program, feed, fetches)]


def start():
    static.Executor().run(static.default_startup_program())


@contextlib.contextmanager
def fresh_programs():
    """New main and startup programs, with a scope and names of their own."""
    main, startup = static.Program(), static.Program()
    paddle.enable_static()
    try:
        with (
            static.program_guard(main, startup),
            static.scope_guard(static.Scope()),
            paddle.utils.unique_name.guard(),
        ):
            yield main, startup
    finally:
        paddle.disable_static()
