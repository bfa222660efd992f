"""Cuts a failing program down, for as long as it fails in the same way."""

import ast
import copy
import re
from dataclasses import replace


def shrunk(program, fails):
    """A program for which `fails` holds, and for none that is one step simpler."""
    is_stuck = False
    while not is_stuck:
        is_stuck = True
        for simpler in (_with_less_source, _with_simpler_settings):
            # After a success the search goes on from the same place among the new candidates.
            position, candidates = 0, list(simpler(program))
            while position < len(candidates):
                if fails(candidates[position]):
                    program, is_stuck = candidates[position], False
                    candidates = list(simpler(program))
                else:
                    position += 1
    return program


def _with_simpler_settings(program):
    for name, plain in (("order", max(program.order - 1, 0)), ("streams", False)):
        if getattr(program, name) != plain:
            yield replace(program, **{name: plain})
    calls = program.calls
    for number in reversed(range(len(calls) if len(calls) > 1 else 0)):
        yield replace(program, calls=calls[:number] + calls[number + 1 :])
    for name, entry in program.inputs.items():
        plain = [entry._replace(is_strided=False), entry._replace(wants_gradient=False)]
        plain += [entry._replace(elements="normal")] * (entry.elements in ("special", "ties"))
        for other in plain:
            if other != entry:
                yield replace(program, inputs=program.inputs | {name: other})
    for letter, size in sorted({pair for call in calls for pair in call.items()}):
        for smaller in sorted({2, 3, size // 2} & set(range(2, size))):
            changed = [call | {letter: smaller} if call[letter] == size else call for call in calls]
            yield replace(program, calls=changed)


def _with_less_source(program):
    function = ast.parse(program.source).body[0]
    seen = {ast.unparse(function)}
    for edited in _edits(function):
        _drop_unused(edited)
        body = "\n".join(map(ast.unparse, edited.body))
        inputs = {k: x for k, x in program.inputs.items() if re.search(rf"\b{k}\b", body)}
        edited.args.args = [ast.arg(name) for name in inputs]
        if (source := ast.unparse(edited)) not in seen:
            seen.add(source)
            yield replace(program, source=source + "\n", inputs=inputs)


def _names(node, context):
    found = (x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, context))
    return list(dict.fromkeys(x.id for x in found if re.fullmatch(r"v\d+", x.id)))


def _blocks(function):
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    return [getattr(x, part) for x in nodes for part in ("body", "orelse") if hasattr(x, part)]


def _drop_unused(function):
    """Take out the assignments at the end that nothing reads."""
    *body, last = function.body
    while body and isinstance(body[-1], ast.Assign) and isinstance(body[-1].targets[0], ast.Name):
        if body[-1].targets[0].id in _names(last, ast.Load):
            break
        body.pop()
    function.body = [*body, last]


def _edits(function):
    """Copies of a function with one change each, the boldest first. Each has less to it."""

    def edited(block, position, statements):
        other = copy.deepcopy(function)
        found = _blocks(other)[block]
        found[position : position + 1] = copy.deepcopy(statements)
        if not found and any(getattr(x, "body", None) is found for x in ast.walk(other)):
            found.append(ast.Pass())
        return other

    *body, last = function.body
    returned = [ast.unparse(x) for x in last.value.elts]
    choices = [returned[:n] + returned[n + 1 :] for n in range(len(returned)) if len(returned) > 1]
    for names in choices:
        yield edited(0, len(body), ast.parse(f"return [{', '.join(names)}]").body)
    for end, statement in enumerate(body[:-1]):
        for name in _names(statement, ast.Store):
            other = copy.deepcopy(function)
            other.body[end + 1 :] = ast.parse(f"return [{name}]").body
            yield other
    for number, block in enumerate(_blocks(function)):
        for position, statement in reversed(list(enumerate(block))):
            # Without its counter a `while` would never end.
            is_counter = number > 0 and re.match(r"(turn\d) = \1", ast.unparse(statement))
            if statement is last or is_counter:
                continue
            yield edited(number, position, [])
            for part in ("body", "orelse"):
                if inner := getattr(statement, part, None):
                    yield edited(number, position, inner)
            if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Name):
                for name in _names(statement.value, ast.Load):
                    line = f"{ast.unparse(statement.targets[0])} = {name}"
                    yield edited(number, position, ast.parse(line).body)
