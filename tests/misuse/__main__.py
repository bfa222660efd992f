"""The command. It prints each fault and the counts, and fails if there is a fault."""

import argparse
import collections
import itertools
import json
import os
import re
import sys

# One thread keeps processor time close to what a call asks for, and a fork safe.
os.environ.update(OPENBLAS_NUM_THREADS="1", OARLOCK_NUM_THREADS="1")

from misuse.rows import ROWS
from misuse.trials import FAULTS, MODES, trials_of, verdicts, warm_up

#: So many rows share a worker, unless it dies.
BATCH = 40

parser = argparse.ArgumentParser(prog="python -m misuse", description=__doc__)
parser.add_argument("--mode", choices=MODES, default="eager")
parser.add_argument("--share", type=float, default=1.0, help="of the calls, from 0 to 1")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("-k", default="", help="a pattern that a row's id must hold")
parser.add_argument("--change", default="", help="a pattern that a change's label must hold")
parser.add_argument("--log", default=os.devnull, help="a file for a line of JSON for each call")
options = parser.parse_args()

warm_up()
counts = collections.Counter()
rows = (row for row in ROWS.items() if re.search(options.k, row[0]))
with open(options.log, "w") as log:
    while batch := list(itertools.islice(rows, BATCH)):
        trials = [
            trial
            for row in batch
            for trial in trials_of(*row, options.mode, options.share, options.seed)
            if re.search(options.change, trial.change.label)
        ]
        for trial, (verdict, *rest) in zip(trials, verdicts(trials), strict=True):
            counts[verdict] += 1
            print(json.dumps([trial.row, trial.change.label, verdict, *rest]), file=log)
            if verdict in FAULTS:
                print(f"{verdict}: {trial}\n    {rest[0]} {rest[1]}", flush=True)
print(json.dumps(counts))
sys.exit(any(counts[fault] for fault in FAULTS))
