"""Reading the statements of an `aoa_config`, and writing out their patterns."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from paddle._core.dtype import to_engine

NOTHING = "_"
MAX_NAMES = 100_000

_LAYOUTS = "fused_qkv", "fused_qkv_old", "fused_ffn"
_COUNTS = "num_heads", "num_key_value_groups"
_DTYPES = "dtype", "src_dtype", "dst_dtype"
_OFFSET = "$LAYER_ID_OFFSET"
_ID = r"\$LAYER_ID_OFFSET|\$LAYER_ID|\$EXPERT_ID"
_NAME = re.compile(rf"((?:[\w.*@/-]|{_ID})+)(?:\[ *([0-9]+) *: *([0-9]+) *\])?\s*(\^T)?")
#: One that is not within the brackets of a list.
_COMMA = re.compile(r",(?![\s0-9,-]*\])")
#: The value of an option, with a name after it and no comma between.
_LAST_VALUE = re.compile(r"""= *(?:[0-9]++|'[^']*'|"[^"]*")(?=\s*\w)""")


class Name(NamedTuple):
    key: str
    is_transposed: bool = False


class Statement(NamedTuple):
    text: str
    inputs: list[Name]
    outputs: list[Name]
    options: dict[str, Any]
    #: Whether the two sides have changed places.
    is_reversed: bool


@contextlib.contextmanager
def quoting(text: str) -> Iterator[None]:
    """Blame a statement for what the block raises."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f'In the AOA statement "{text}": {error}.') from None


def statements_of(config: Any) -> list[Statement]:
    """In the order in which they are carried out."""
    if not config:
        return []
    texts = config.get("aoa_statements") if isinstance(config, Mapping) else None
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise TypeError(
            f"aoa_config must be a dict with a list of strings under 'aoa_statements', not "
            f"{config!r:.80}."
        )
    is_reversed, found = bool(config.get("aoa_config_reverse")), []
    texts = [one for text in texts for one in _separated(text)]
    for text in reversed(texts) if is_reversed else texts:
        with quoting(text):
            statement = _parsed(text)
            found.append(_reversed(statement) if is_reversed else statement)
    return found


def _separated(text: str) -> list[str]:
    """Libraries run two statements together, where a list of strings lacks a comma."""
    ends = [match.end() for match in _LAST_VALUE.finditer(text)] if text.count("->") > 1 else []
    return [text[start:stop] for start, stop in itertools.pairwise([0, *ends, len(text)])]


def _parsed(text: str) -> Statement:
    if text.count("->") != 1:
        raise ValueError("there must be one '->'")
    left, right = ([x.strip() for x in _COMMA.split(side)] for side in text.split("->"))
    inputs, outputs = [name for item in left for name in _names(item)], list[Name]()
    options: dict[str, Any] = {}
    for item in right:
        if item in _LAYOUTS or "=" in item:
            option, value = ("layout", item) if item in _LAYOUTS else _option(item)
            if option in options:
                raise ValueError(f"the {option} is given twice")
            options[option] = value
        elif options:
            raise ValueError(f"{item!r} is no option, and names come before options")
        else:
            outputs += _names(item)
    if not outputs:
        raise ValueError("a name must follow '->'")
    if any(name.is_transposed for name in outputs):
        raise ValueError("^T can stand only before '->'")
    if ("src_dtype" in options) != ("dst_dtype" in options) or options.keys() >= set(_DTYPES):
        raise ValueError("a cast has either dtype, or both src_dtype and dst_dtype")
    return Statement(text, inputs, outputs, options, False)


def _names(item: str) -> list[Name]:
    if not (match := _NAME.fullmatch(item)):
        raise ValueError(f"{item!r} is not a name" if item else "a name is missing")
    key, start, stop, mark = match.groups()
    if start is None:
        return [Name(key, bool(mark))]
    if not 0 < int(stop) - int(start) <= MAX_NAMES:
        raise ValueError(f"{item} must stand for 1 to {MAX_NAMES} names")
    return [Name(f"{key}_{n}", bool(mark)) for n in range(int(start), int(stop))]


def _option(item: str) -> tuple[str, Any]:
    option, value = (x.strip().strip("'\"") for x in item.split("=", 1))
    if option in _DTYPES:
        try:
            return option, to_engine(value).name
        except (TypeError, ValueError):
            raise ValueError(f"{value!r} is no dtype") from None
    if option == "permute":
        if not re.fullmatch(r"\[[\s0-9,]*\]", value):
            raise ValueError(f"permute must be a list of axes, such as '[1, 0]', not {value!r}")
        return option, [int(axis) for axis in re.findall("[0-9]+", value)]
    if option not in ("axis", *_COUNTS):
        known = ", ".join(("axis", "permute", *_DTYPES, *_COUNTS, *_LAYOUTS))
        raise ValueError(f"there is no option {option!r}. The options are {known}")
    if not re.fullmatch("-?[0-9]+" if option == "axis" else "[1-9][0-9]*", value):
        raise ValueError(f"{option} cannot be {value!r}")
    return option, int(value)


def _reversed(statement: Statement) -> Statement:
    options = dict(statement.options)
    if "dtype" in options:
        raise ValueError("a cast can be reversed only if it has src_dtype and dst_dtype")
    if "src_dtype" in options:
        options["src_dtype"], options["dst_dtype"] = options["dst_dtype"], options["src_dtype"]
    if order := options.get("permute"):
        if sorted(order) != list(range(len(order))):
            raise ValueError(f"{order} is no order of axes")
        options["permute"] = [order.index(axis) for axis in range(len(order))]
    return Statement(statement.text, statement.outputs, statement.inputs, options, True)


def instances(
    statement: Statement, sources: Collection[str], targets: Collection[str]
) -> Iterator[Statement]:
    """A statement without patterns for each set of numbers that its first name is stored with."""
    is_addition = statement.inputs[0].key == NOTHING
    first = (statement.outputs if is_addition else statement.inputs)[0].key
    found: list[dict[str, int]] = [{}]
    if marks := re.findall(_ID, first):
        matches = _matches(first, targets if is_addition else sources)
        distinct = dict.fromkeys(tuple(numbers[mark] for mark in marks) for _, numbers in matches)
        found = [dict(zip(marks, numbers, strict=True)) for numbers in distinct]
    for numbers in found:
        inputs = _filled(statement.inputs, numbers, sources)
        if _OFFSET in numbers and not is_addition:
            numbers[_OFFSET] += 1 if statement.is_reversed else -1
            if numbers[_OFFSET] < 0:
                raise ValueError(f"{inputs[0].key} is of layer 0, which has no layer before it")
        outputs = _filled(statement.outputs, numbers, targets)
        yield statement._replace(inputs=inputs, outputs=outputs)


def _matches(pattern: str, keys: Collection[str]) -> list[tuple[str, dict[str, int]]]:
    """The keys that have a number for each mark, with those numbers, in their order."""
    pieces = re.split(rf"({_ID}|\*)", pattern)
    marks, texts = pieces[1::2], pieces[::2]
    # A number takes all its digits, so that marks side by side cannot make matching slow.
    expression = re.compile("([0-9]++)".join(map(re.escape, texts)))
    found = []
    for match in filter(None, map(expression.fullmatch, keys)):
        numbers = list(map(int, match.groups()))
        found.append((numbers, match[0], dict(zip(marks, numbers, strict=True))))
    return [(key, named) for _, key, named in sorted(found)]


def _filled(names: list[Name], numbers: Mapping[str, int], keys: Collection[str]) -> list[Name]:
    def number(mark: re.Match[str]) -> str:
        if mark[0] not in numbers:
            raise ValueError(f"{mark[0]} has no value, as the first name lacks it")
        return str(numbers[mark[0]])

    found = []
    for name in names:
        key = re.sub(_ID, number, name.key)
        matching = [x for x, _ in _matches(key, keys)] if "*" in key else [key]
        if not matching:
            raise ValueError(f"no tensor matches {key}")
        found += [name._replace(key=x) for x in matching]
    return found
