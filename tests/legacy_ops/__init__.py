"""A call of each legacy op type, with what real Paddle gives for it.

    pytest tests/paddle/test_legacy_ops.py
    python tools/record_legacy_ops.py --python REAL_PADDLES_PYTHON

A row is the type, and then its input slots and attributes by name. Several types with spaces
between them make a row each. A slot holds an array, or a list of them. The options are:

    expect=function   gives the outputs from the inputs, for a call that Paddle cannot make
    grad="X Y"        the inputs to differentiate. By default, all that hold floats
    skip="XShape"     outputs that are not compared
    counts={"Out": 2} how many tensors an output slot that is a list has

The rows are also imported under real Paddle, so they use nothing of `oarlock`.
"""

import collections
import json
import zlib
from pathlib import Path

import numpy as np

RECORDS = Path(__file__).with_name("recorded.json")
ROWS = {}

_counts = collections.Counter()


class Row:
    def __init__(self, type, expect=None, grad=None, skip="", counts=None, lengths=None, **given):
        self.type, self.expect, self.counts, self.lengths = type, expect, counts or {}, lengths
        self.skip = {*skip.split(), "XShape", "ReserveSpace"}
        self.inputs = {name: x for name, x in given.items() if _is_slot(x)}
        self.attrs = {name.rstrip("_"): x for name, x in given.items() if not _is_slot(x)}
        floats = [name for name, x in self.inputs.items() if listed(x)[0].dtype.kind == "f"]
        self.grad = floats if grad is None else grad.split()

    def __str__(self):
        """What the record was made for."""
        sums = {
            name: [zlib.crc32(x.tobytes()) % 1000 for x in listed(held)]
            for name, held in self.inputs.items()
        }
        return f"{self.type} {sums} {self.attrs}"


def listed(held):
    return held if isinstance(held, list) else [held]


def _is_slot(value):
    return all(isinstance(x, np.ndarray) for x in listed(value)) and len(listed(value)) > 0


def op(types, /, **given):
    for type in types.split():
        _counts[type] += 1
        ROWS[f"{type}-{_counts[type]}"] = Row(type, **given)


def real(*shape, low=-2.0, high=2.0, seed=0):
    """Distinct float32 values, none near a multiple of a half, that a few digits give exactly."""
    count = int(np.prod(shape))
    steps = (np.random.RandomState(count + seed).permutation(count) + 0.3) / count
    values = np.round(low + steps * (high - low), 3)
    values += 0.031 * (np.abs(values * 2 - np.round(values * 2)) < 0.04)
    return values.astype("float32").reshape(shape)


def whole(*values, dtype="int64"):
    return np.array(values, dtype)


def recorded():
    """The outputs of each row, by its description."""
    return {
        row: {
            slot: [np.array(values, dtype).reshape(shape) for dtype, shape, values in held]
            for slot, held in outputs.items()
        }
        for row, outputs in json.loads(RECORDS.read_text()).items()
    }
