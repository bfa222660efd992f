"""Building syntax trees, and asking what a scope holds."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

#: Begins every name that rewriting adds. Alone, it is the name of the `runtime` module.
PREFIX = "_oarlock_"
RETURNED, RESULT = f"{PREFIX}returned", f"{PREFIX}result"

DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def located(node: Any, place: Any) -> Any:
    """`node`, with the start of `place` as the position of each part that has none."""
    pending = [node]
    for part in pending:
        if not hasattr(part, "lineno"):
            part.lineno = part.end_lineno = place.lineno
            part.col_offset = part.end_col_offset = place.col_offset
            pending += ast.iter_child_nodes(part)
    return node


def parsed(text: str) -> Any:
    """The statement in `text`, without positions."""
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        vars(node).pop("lineno", None)
    return statement


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: Any) -> ast.Assign:
    value = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.Assign([ast.Name(name, ast.Store())], value)


def runtime(name: str) -> ast.Attribute:
    return ast.Attribute(load(PREFIX), name, ast.Load())


def call(name: str, *arguments: ast.expr) -> ast.Call:
    """A call of a function of `runtime`."""
    return ast.Call(runtime(name), list(arguments), [])


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], list(map(ast.arg, names)), None, [], [], None, []), body)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """`nodes` and their parts, but for the bodies of functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
            continue
        for field, value in ast.iter_fields(node):
            if not (field == "body" and isinstance(node, DEFINITIONS | ast.Lambda)):
                parts = value if isinstance(value, list) else [value]
                pending += [part for part in parts if isinstance(part, ast.AST)]


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that `nodes` bind or delete in their scope."""
    names: set[str] = set()
    for node in in_scope(nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
                names.add(node.name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
    return names
