"""Writes down what real Paddle gives for each row of tests/legacy_ops.

    python tools/record_legacy_ops.py --python /path/to/paddle-env/bin/python

Each row runs as a program of one op, in a forked process with caps on memory and time.
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import numpy as np

import legacy_ops.rows  # noqa: F401
import paddle
from legacy_ops import RECORDS, ROWS, listed

MEMORY_BYTES, SECONDS_PER_ROW = 8 << 30, 30


def outputs_of(row):
    program, feed, inputs = paddle.static.Program(), {}, {}
    block = program.global_block()
    for slot, held in row.inputs.items():
        inputs[slot] = []
        for number, array in enumerate(listed(held)):
            name, has_lengths = f"{slot}_{number}", bool(row.lengths) and slot == "X"
            options = {"shape": array.shape, "dtype": array.dtype, "lod_level": int(has_lengths)}
            inputs[slot].append(block.create_var(name=name, **options))
            feed[name] = paddle.base.core.DenseTensor()
            feed[name].set(np.array(array, order="C"), paddle.CPUPlace())
            if has_lengths:
                feed[name].set_recursive_sequence_lengths([row.lengths])
    outputs = {}
    for slot in paddle.base.framework.OpProtoHolder.instance().get_op_proto(row.type).outputs:
        updated = slot.name.removesuffix("Out")
        if updated != slot.name and updated in inputs:
            outputs[slot.name] = inputs[updated]
        elif slot.name not in ("MasterParamOut", "Moment2MaxOut"):
            count = row.counts.get(slot.name, len(listed(next(iter(inputs.values()), 0))))
            names = [f"{slot.name}_out_{n}" for n in range(count if slot.duplicable else 1)]
            outputs[slot.name] = [block.create_var(name=name, dtype="float32") for name in names]
    block.append_op(type=row.type, inputs=inputs, outputs=outputs, attrs=row.attrs)
    wanted = {slot: held for slot, held in outputs.items() if slot not in row.skip}
    fetches = [variable for held in wanted.values() for variable in held]
    executor = paddle.static.Executor(paddle.CPUPlace())
    arrays = map(np.array, executor.run(program, feed, fetches, return_numpy=False))
    return {slot: [as_record(next(arrays)) for _ in held] for slot, held in wanted.items()}


def as_record(array):
    values = [float(str(x)) if array.dtype.kind == "f" else x.item() for x in array.ravel()]
    return [array.dtype.name, list(array.shape), values]


def send_outputs(row, pipe):
    try:
        pipe.send(outputs_of(row))
    except Exception as error:
        pipe.send(" ".join(str(error).split())[-300:])


def record():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    paddle.enable_static()
    lines, failures = [], 0
    for name, row in ROWS.items():
        if row.expect is None:
            ours, theirs = multiprocessing.Pipe()
            child = multiprocessing.get_context("fork").Process(
                None, send_outputs, args=(row, theirs)
            )
            child.start()
            child.join(SECONDS_PER_ROW)
            child.kill()
            found = ours.recv() if ours.poll() else "Paddle crashed or hung."
            if isinstance(found, str):
                print(f"{name}: {found}")
                failures += 1
            else:
                lines.append(f"{json.dumps(str(row))}: {json.dumps(found)}")
    RECORDS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{len(lines)} rows are recorded, and Paddle failed on {failures}.")
    return int(failures > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", help="the interpreter of an environment with real Paddle")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        return record()
    if not arguments.python:
        parser.error("--python is required")
    # Only Paddle's older kind of program takes legacy op types.
    environment = os.environ | {"FLAGS_enable_pir_api": "0", "GLOG_minloglevel": "3"}
    command = [arguments.python, "-W", "ignore", __file__, "--worker"]
    return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
