"""Turns break, continue and return into flags, which a tensor can decide as it does any variable.

What follows a statement that may jump goes under `if not flag`. A loop is left with the attribute
`going`, an expression that is false once a flag has ended it.
"""

import ast
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from paddle.jit._rewriting.syntax import (
    PREFIX,
    RESULT,
    RETURNED,
    assign,
    load,
    located,
    runtime,
)

_JUMPS = ast.Return | ast.Break | ast.Continue


class _Loop(NamedTuple):
    broken: str
    continued: str


def without_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    """The body of a function, with a single return at its end."""
    last = body[-1]
    lowered, _ = _Lowering().block([*body, located(ast.Return(None), last)], _Loop("", ""))
    start = [assign(RETURNED, False), assign(RESULT, runtime("UNUSED"))]
    return [
        *(located(x, body[0]) for x in start),
        *lowered,
        located(ast.Return(load(RESULT)), last),
    ]


def _always_jumps(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return isinstance(last, _JUMPS)


def _cleared(flags: Iterable[str]) -> list[ast.stmt]:
    return [assign(flag, False) for flag in sorted(flags)]


def _unless(flags: set[str], block: list[ast.stmt]) -> list[ast.stmt]:
    """`block`, to run if no flag is set. Each side sets the flag again, for a trace to know it."""
    for flag in sorted(flags) if block else ():
        guard = ast.If(load(flag), [assign(flag, True)], [assign(flag, False), *block])
        block = [located(guard, block[0])]
    return block


class _Lowering:
    """Each method gives new statements, and the flags that they may leave set."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def block(self, block: list[ast.stmt], loop: _Loop) -> tuple[list[ast.stmt], set[str]]:
        done: list[ast.stmt] = []
        for number, node in enumerate(block):
            rest = block[number + 1 :]
            if isinstance(node, ast.If) and _always_jumps(node.body) != _always_jumps(node.orelse):
                # Only one side goes on, so the rest is a part of it and needs no flag.
                (node.orelse if _always_jumps(node.body) else node.body).extend(rest)
                rest = []
            is_last = _always_jumps([node])
            lowered, flags = self._statement(node, loop)
            done += [located(statement, node) for statement in lowered]
            if flags or not rest:
                following, later = self.block([] if is_last else rest, loop)
                return done + _unless(flags, following), flags | later
        return done, set()

    def _statement(self, node: Any, loop: _Loop) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Return):
            return [assign(RESULT, node.value), assign(RETURNED, True)], {RETURNED}
        if isinstance(node, ast.Break | ast.Continue):
            flag = loop.broken if isinstance(node, ast.Break) else loop.continued
            return [assign(flag, True)], {flag}
        if isinstance(node, ast.While | ast.For):
            return self._loop(node, loop)
        if not isinstance(node, ast.If | ast.With | ast.Try | ast.TryStar | ast.Match):
            return [node], set()
        first: set[str] = set()
        if not isinstance(node, ast.Match):
            node.body, first = self.block(node.body, loop)
        flags = set(first)
        for field in ("orelse", "finalbody"):
            if getattr(node, field, None):
                block, found = self.block(getattr(node, field), loop)
                is_skipped = field == "orelse" and not isinstance(node, ast.If)
                setattr(node, field, _unless(first, block) if is_skipped else block)
                flags |= found
        for part in [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
            # An exception cancels a jump that was under way.
            cancelled = [located(statement, part) for statement in _cleared(first)]
            block, found = self.block(part.body, loop)
            part.body = cancelled + block
            flags |= found
        return [node], flags

    def _loop(self, node: Any, outer: _Loop) -> tuple[list[ast.stmt], set[str]]:
        number = next(self._numbers)
        loop = _Loop(f"{PREFIX}broken_{number}", f"{PREFIX}continued_{number}")
        body, flags = self.block(node.body, loop)
        node.body = [located(statement, node) for statement in _cleared(flags)] + body
        ending = flags - {loop.continued}
        tests: list[ast.expr] = [ast.UnaryOp(ast.Not(), load(flag)) for flag in sorted(ending)]
        node.going = located(ast.BoolOp(ast.And(), [*tests, ast.Constant(True)]), node)
        orelse, later = self.block(node.orelse, outer)
        node.orelse = []
        after = _unless(ending, orelse)
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        if is_endless and node.test.value and ending == {RETURNED}:
            after = [assign(RETURNED, True)]
        return [*_cleared(ending - {RETURNED}), node, *after], (ending & {RETURNED}) | later
