"""Writes the generated parts of the manual: docs/coverage.md, and the table in docs/differences.md.

    python tools/write_docs.py --surface api-surface.tsv --usage api-usage.tsv

The surface is a table of PaddlePaddle 3.3.1's public names, their kinds and their signatures. The
usage is a table of how often Paddle's model libraries use each name.
"""

import argparse
import collections
import csv
import inspect
import pkgutil
import re
import sys
import textwrap
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import paddle
from op_database.discovery import ROWS
from paddle._core.absent import is_absent

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- What follows is written by tools/write_docs.py. -->\n"


def find(name):
    """A list of what the name stands for: nothing, if it exists only to be imported."""
    try:
        found = pkgutil.resolve_name(name if name.startswith("paddle") else f"paddle.{name}")
    except (AttributeError, ImportError):
        return []
    return [] if is_absent(found) else [found]


def rows_of(table):
    with table.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def usage(table):
    uses = {row["name"]: int(row["uses"]) for row in rows_of(table)}
    lacking = {name: count for name, count in uses.items() if not find(name)}
    total, names = sum(uses.values()), ", ".join(f"`{x}` ({y})" for x, y in lacking.items())
    text = (
        f"Nine of Paddle's model libraries use {len(uses):,} names {total:,} times. Those that "
        f"exist cover {1 - sum(lacking.values()) / total:.2%} of the uses. The others are {names}."
    )
    text = textwrap.fill(text, 100, break_long_words=False)
    return ["## By use", "", text, "", "## By namespace", ""]


def missing_parameters(found, signature):
    """Paddle's parameters that ours lacks. Operators and the first of a method have no names."""
    try:
        ours = inspect.signature(found).parameters
    except (TypeError, ValueError):
        return []
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in ours.values()):
        return []
    plain = re.sub(r"\(.*?\)|\[.*?\]", "", signature[1:-1]).rpartition("/")[2]
    names = re.findall(r"(?:^|, )(\w+)", plain)
    return [name for name in names["self" in ours :] if name not in {*ours, "self"}]


def coverage(surface):
    counts, absent, partial = collections.Counter(), collections.defaultdict(list), []
    for row in rows_of(surface):
        namespace, _, name = row["name"].rpartition(".")
        counts[namespace] += 1
        if not (found := find(row["name"])):
            absent[namespace].append(name)
        elif not name.startswith("__") and (
            lacking := missing_parameters(found[0], row["signature"])
        ):
            partial.append(f"- `{row['name']}`: {', '.join(f'`{x}`' for x in lacking)}")
    begun = [namespace for namespace in counts if len(absent[namespace]) < counts[namespace]]
    lines = ["| Namespace | Exist | Of | Missing |", "|---|---|---|---|"]
    for namespace in begun:
        names, count = ", ".join(f"`{name}`" for name in absent[namespace]), counts[namespace]
        lines.append(f"| `{namespace}` | {count - len(absent[namespace])} | {count} | {names} |")
    others = ", ".join(f"`{name}` ({count})" for name, count in counts.items() if name not in begun)
    lines += ["", "## Namespaces that do not exist", "", textwrap.fill(f"{others}.", 100)]
    lines += ["", "## Parameters that are missing", "", *partial] * bool(partial)
    types = ", ".join(f"`{name}`" for name in paddle.base.core.get_all_op_names())
    return [*lines, "", "## Legacy op types", "", textwrap.fill(f"{types}.", 100)]


def differences():
    ops = collections.defaultdict(set)
    for case in ROWS.values():
        if case.differs:
            ops[case.differs].add(case.name)
    rows = (f"| {', '.join(f'`{op}`' for op in sorted(ops[why]))} | {why} |" for why in sorted(ops))
    return ["| In some calls of | Difference |", "|---|---|", *rows]


def rewrite(page, lines):
    path = DOCS / page
    head = path.read_text(encoding="utf-8").partition(MARK)[0]
    path.write_text(f"{head}{MARK}\n" + "\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--surface", required=True, type=Path)
    parser.add_argument("--usage", required=True, type=Path)
    options = parser.parse_args()
    rewrite("coverage.md", usage(options.usage) + coverage(options.surface))
    rewrite("differences.md", differences())
