"""Finds the syntax tree that a code object was compiled from."""

import __future__

import ast
import dis
import functools
import linecache
import os
import sysconfig
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

import numpy as np

import oarlock

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_OURS = os.path.dirname(os.path.dirname(oarlock.__file__))
_PACKAGES = (
    os.path.dirname(np.__file__) + os.sep,
    *(os.path.join(_OURS, name, "") for name in ("oarlock", "paddle")),
)


class NotRewritableError(Exception):
    """Says why a function is traced as it is."""


def is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename


def is_library(filename: str) -> bool:
    """Whether a file is ours, NumPy's or the standard library's."""
    is_standard = filename.startswith(_STANDARD) and not is_installed(filename)
    return is_standard or filename.startswith((*_PACKAGES, "<frozen "))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """`code` and all that is nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def compile_like(code: CodeType, statements: list[ast.stmt]) -> CodeType:
    """A module of `statements`, compiled as a part of the file that `code` is from."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        return compile(ast.Module(statements, []), code.co_filename, "exec", flags, True)


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def find(code: CodeType) -> tuple[Function, str | None]:
    """The definition of `code`, which is shared, and the name of the class that it is in."""
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    if not text:
        raise NotRewritableError("its source is not available")
    changed = NotRewritableError("its source file has changed since it was imported")
    try:
        module = _parse(text).body
        found = [(top, *place) for top in module for place in _definitions(top, code, None)]
        if not found:
            raise changed
        top, definition, owner = found[-1]
        # A test runner may have replaced the assertions.
        skipped = {
            line
            for node in ast.walk(definition)
            if isinstance(node, ast.Assert)
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }
        wanted = _instructions(code, skipped)
        # A notebook compiles each statement alone, which gives other instructions than a module.
        for statements in ([top], module):
            for other in codes_in(compile_like(code, statements)):
                if (
                    _signature(other) == _signature(code)
                    and _instructions(other, skipped) == wanted
                ):
                    return definition, owner
    except SyntaxError:
        pass
    raise changed


def _definitions(
    node: ast.AST, code: CodeType, owner: str | None
) -> Iterator[tuple[Function, str | None]]:
    """The nodes that stand where `code` does, the innermost last."""
    if getattr(node, "end_lineno", code.co_firstlineno) < code.co_firstlineno:
        return
    first = (getattr(node, "decorator_list", None) or [node])[0]
    if getattr(first, "lineno", 0) > code.co_firstlineno:
        return
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        if (node.name, first.lineno) == (code.co_name, code.co_firstlineno):
            yield node, owner
    elif isinstance(node, ast.Lambda) and _is_lambda_of(node, code):
        yield node, owner
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, code, node.name if isinstance(node, ast.ClassDef) else owner)


def _is_lambda_of(node: ast.Lambda, code: CodeType) -> bool:
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    body: Any = node.body
    spans: list[Any] = [
        instruction.positions
        for instruction in dis.get_instructions(code)
        if instruction.opname != "RETURN_VALUE" and instruction.positions
        if instruction.positions.end_col_offset
    ]
    return bool(spans) and all(
        (body.lineno, body.col_offset) <= (span.lineno, span.col_offset)
        and (span.end_lineno, span.end_col_offset) <= (body.end_lineno, body.end_col_offset)
        for span in spans
    )


def _signature(code: CodeType) -> tuple[Any, ...]:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_name, code.co_firstlineno, code.co_argcount, names, code.co_freevars


def _instructions(code: CodeType, skipped: set[int]) -> set[tuple[Any, ...]]:
    """What `code` does at each place in the source, but for the `skipped` lines."""
    found = set()
    for part in codes_in(code):
        for instruction in dis.get_instructions(part):
            place, value = instruction.positions, instruction.argval
            if instruction.opname in ("EXTENDED_ARG", "NOP") or not (place and place.lineno):
                continue
            if instruction.opname == "KW_NAMES":
                value = part.co_consts[instruction.arg or 0]
            elif instruction.opcode in dis.hasjrel or isinstance(value, CodeType):
                value = None
            if place.lineno not in skipped:
                shown = value if isinstance(value, frozenset) else repr(value)
                found.add((place, instruction.opname, shown))
    return found
