"""Finds the families, and gives each row its id: family, op, and its number among the op's rows."""

import collections
import copy
import importlib
import pkgutil

import op_database

ROWS = {}
NOT_OPS = []
#: A family that cannot be imported fails one test, and does not keep the others from running.
BROKEN = {}


def _add(family, module):
    counts = collections.Counter()
    for case in getattr(module, "CASES", ()):
        for name in case.name.split():
            counts[name] += 1
            row = ROWS[f"{family}-{name}-{counts[name]}"] = copy.copy(case)
            row.name, row.writes = name, case.writes or (name[-1] == "_" and name[-2] != "_")
    NOT_OPS.extend(getattr(module, "NOT_OPS", ()))


FAMILIES = [
    module.name
    for module in pkgutil.iter_modules(op_database.__path__)
    if module.name not in ("case", "discovery", "inputs", "tensors")
]
for _family in FAMILIES:
    try:
        _add(_family, importlib.import_module(f"op_database.{_family}"))
    except Exception as error:
        BROKEN[_family] = error
