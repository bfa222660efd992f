"""Runs one workflow through a library's own entry points, under either framework.

    workflow.py NAME FOLDER

A workflow's `prepare` makes the data and first weights that both share. Its `run` asserts that the
job has been done, and returns the numbers that both must agree on, and a line about the outcome.
"""

import importlib
import json
import sys
from pathlib import Path

from case import IS_OARLOCK

if __name__ == "__main__":
    workflow, root = importlib.import_module(f"workflows.{sys.argv[1]}"), Path(sys.argv[2])
    shared, own = root / "shared", root / ("oarlock" if IS_OARLOCK else "paddle")
    if not shared.exists():
        shared.mkdir(parents=True)
        workflow.prepare(shared)
    own.mkdir()
    numbers, outcome = workflow.run(own, shared)
    (own / "result.json").write_text(json.dumps({"numbers": numbers, "outcome": outcome}))
