"""Turns the branches and loop bodies of a function into functions, for `runtime` to call.

    if x > 0:            def then(): nonlocal y; y = x
        y = x            def otherwise(): pass
                         runtime.if_(runtime.truth(x > 0), then, otherwise)

Each call goes through `runtime.callee`, and each read of a variable through `runtime.read`.
"""

import ast
from typing import Any

from paddle.jit._rewriting.jumps import without_jumps
from paddle.jit._rewriting.source import Function, NotRewritableError
from paddle.jit._rewriting.syntax import (
    DEFINITIONS,
    PREFIX,
    RETURNED,
    assigned,
    call,
    in_scope,
    load,
    located,
    parsed,
    thunk,
)

_ITEM, _LEFT, _RIGHT = (f"{PREFIX}{name}" for name in ("item", "left", "right"))


def rewrite(function: Function) -> None:
    """Rewrite `function` in place, or raise before anything has changed."""
    _require_rewritable(function)
    rewriter = _Rewriter(function)
    if isinstance(function, ast.Lambda):
        function.body = rewriter.visit(function.body)
    else:
        function.body = rewriter.function_body(function)


def _require_rewritable(function: Function) -> None:
    is_lambda = isinstance(function, ast.Lambda)
    body: Any = [function.body] if is_lambda else function.body
    if isinstance(function, ast.AsyncFunctionDef):
        raise NotRewritableError("it is a coroutine")
    for node in in_scope(body):
        match node:
            case ast.Yield() | ast.YieldFrom():
                raise NotRewritableError("it is a generator")
            case ast.NamedExpr() if is_lambda:
                raise NotRewritableError("it is a lambda that uses :=")
            case (
                ast.Call(func=ast.Name(id="locals" | "vars" | "dir"), args=[])
                | ast.Call(func=ast.Name(id="eval" | "exec"), args=[_])
            ):
                raise NotRewritableError("it reaches its variables by name, as locals() does")
            case ast.Try(finalbody=final) | ast.TryStar(finalbody=final):
                if any(
                    isinstance(x, ast.Return | ast.Break | ast.Continue) for x in in_scope(final)
                ):
                    raise NotRewritableError("it has a jump in a finally clause")


def _may_grow_a_list(loop: ast.AST) -> ast.Constant:
    names = {node.attr for node in ast.walk(loop) if isinstance(node, ast.Attribute)}
    return ast.Constant(not names.isdisjoint({"append", "extend", "insert"}))


class _Rewriter(ast.NodeTransformer):
    """Rewrites one scope."""

    def __init__(self, function: Function) -> None:
        self._positional = [*function.args.posonlyargs, *function.args.args]
        self._globals: set[str] = set()
        self._nonlocals: set[str] = set()

    def function_body(self, function: Any) -> list[ast.stmt]:
        for node in in_scope(function.body):
            if isinstance(node, ast.Global | ast.Nonlocal):
                (self._globals if type(node) is ast.Global else self._nonlocals).update(node.names)
        # A bare annotation keeps a variable local although only the blocks assign it.
        own = assigned(function.body)
        docstring = function.body[:1] if ast.get_docstring(function) else []
        body = without_jumps(function.body)
        own = (own | assigned(body)) - self._globals - self._nonlocals
        head = [f"global {name}" for name in sorted(self._globals)]
        head += [f"nonlocal {name}" for name in sorted(self._nonlocals)]
        head += [f"{name}: object" for name in sorted(own)]
        return [*docstring, *(located(parsed(x), function) for x in head), *self._statements(body)]

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.pattern):
            return node
        new = super().visit(node)
        if new is node:
            return new
        return [located(x, node) for x in new] if isinstance(new, list) else located(new, node)

    def _statements(self, block: list[ast.stmt]) -> list[ast.stmt]:
        module: Any = self.generic_visit(ast.Module(block, []))
        return module.body

    def _block(self, name: str, block: list[ast.stmt], parameter: str = "") -> ast.stmt:
        """A function that runs `block` on the variables of this scope."""
        definition = parsed(f"def {PREFIX}{name}({parameter}): pass")
        definition.body += [parsed(f"global {name}") for name in sorted(self._globals)]
        definition.body += [
            parsed(f"nonlocal {x}") for x in sorted(assigned(block) - self._globals)
        ]
        definition.body += self._statements(block)
        return definition

    # Statements

    def visit_If(self, node: ast.If) -> Any:
        arguments = [self._truth(node.test), load(f"{PREFIX}then"), load(f"{PREFIX}otherwise")]
        own = assigned([*node.body, *node.orelse]) - self._globals - self._nonlocals
        if RETURNED in own:
            arguments.append(thunk(ast.Tuple(list(map(load, sorted(own))), ast.Load())))
        blocks = self._block("then", node.body), self._block("otherwise", node.orelse)
        return [*blocks, ast.Expr(call("if_", *arguments))]

    def visit_While(self, node: Any) -> Any:
        node.going.values[-1] = node.test
        test, grows = thunk(self._truth(node.going)), _may_grow_a_list(node)
        return [
            self._block("body", node.body),
            ast.Expr(call("while_", test, load(f"{PREFIX}body"), grows)),
        ]

    def visit_For(self, node: Any) -> Any:
        is_call = isinstance(node.iter, ast.Call)
        is_range = is_call and getattr(node.iter.func, "id", "") == "range"
        items = self.visit(node.iter)
        if is_range:
            items.func = located(call("range_of", items.func), items)
        body = [located(ast.Assign([node.target], load(_ITEM)), node), *node.body]
        arguments = items, ast.Constant(is_call), thunk(self._truth(node.going))
        run = call("for_", *arguments, load(f"{PREFIX}body"), _may_grow_a_list(node))
        return [self._block("body", body, _ITEM), ast.Expr(run)]

    def visit_Global(self, node: ast.AST) -> Any:
        return ast.Pass()

    visit_Nonlocal = visit_Global  # noqa: N815

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        """A nonlocal cannot be annotated, and a function never evaluates the annotation."""
        return (
            self.generic_visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if isinstance(node.target, ast.Name):
            return [ast.Expr(self.visit_Name(load(node.target.id))), node]
        return node

    def visit_FunctionDef(self, node: Any) -> Any:
        try:
            rewrite(node)
        except NotRewritableError:
            return node
        return node

    visit_Lambda = visit_AsyncFunctionDef = visit_FunctionDef  # noqa: N815

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        for statement in node.body:
            if isinstance(statement, DEFINITIONS):
                self.visit(statement)
        return node

    # Expressions

    def visit_Name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return node
        read = call("read", node, ast.Constant(node.id))
        return self._in_place_of(node, read) if hasattr(node, "lineno") else read

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        """`:=` would bind in the lambda that the expression may now be in."""
        return call("bind", thunk(load(node.target.id)), self.visit(node.value))

    def visit_Call(self, node: ast.Call) -> Any:
        is_bare_super = getattr(node.func, "id", "") == "super" and not node.args
        if is_bare_super and self._positional:
            names = "__class__", self._positional[0].arg
            node.args = [located(load(name), node) for name in names]
        self.generic_visit(node)
        node.func = located(call("callee", node.func), node.func)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        sides = (thunk(self.visit(side)) for side in (node.body, node.orelse))
        return call("if_", self._truth(node.test), *sides)

    def visit_BoolOp(self, node: ast.BoolOp, is_test: bool = False) -> Any:
        operands = map(self._truth if is_test else self.visit, node.values)
        return call("and_" if isinstance(node.op, ast.And) else "or_", *map(thunk, operands))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return call("not_", self._truth(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare, is_test: bool = False) -> Any:
        self.generic_visit(node)
        links = []
        for operator, right in zip(node.ops, node.comparators, strict=True):
            plain = thunk(ast.Compare(load(_LEFT), [operator], [load(_RIGHT)]), _LEFT, _RIGHT)
            sides = (node.left, right) if len(node.ops) == 1 else (load(_LEFT), load(_RIGHT))
            test: ast.expr = call("compared", located(plain, node), *sides)
            test = call("truth", test) if is_test else test
            if len(node.ops) == 1:
                return test
            links += [thunk(test, _LEFT, _RIGHT), thunk(right)]
        return call("compare", node.left, *links)

    def _truth(self, node: ast.expr) -> ast.expr:
        """An expression for `bool(node)`. Operands of `and` and `or` need then not be alike."""
        if isinstance(node, ast.BoolOp):
            return located(self.visit_BoolOp(node, is_test=True), node)
        if isinstance(node, ast.Compare):
            return located(self.visit_Compare(node, is_test=True), node)
        return located(call("truth", self.visit(node)), node)

    @staticmethod
    def _in_place_of(old: ast.expr, new: ast.expr) -> ast.expr:
        return ast.copy_location(located(new, old), old)
