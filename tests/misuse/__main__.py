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
for mode in MODES:
    parser.add_argument(f"--{mode}", type=float, default=0, help="the share to run, from 0 to 1")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("-k", default="", help="a pattern that a row's id must hold")
parser.add_argument("--change", default="", help="a pattern that a change's label must hold")
parser.add_argument("--log", default=os.devnull, help="a file for a line of JSON for each call")
options = parser.parse_args()
counts = {mode: collections.Counter() for mode in MODES if getattr(options, mode)}
if not counts:
    parser.error("give a share for at least one mode, as in --eager 1")

warm_up()
chosen = (
    [x for x in found if re.search(options.change, x.change.label)]
    for mode in counts
    for row, case in ROWS.items()
    if re.search(options.k, row)
    if (found := trials_of(row, case, mode, getattr(options, mode), options.seed))
)
with open(options.log, "w") as log:
    while batch := list(itertools.islice(chosen, BATCH)):
        trials = list(itertools.chain(*batch))
        for trial, (verdict, *rest) in zip(trials, verdicts(trials), strict=True):
            counts[trial.mode][verdict] += 1
            print(json.dumps([trial.row, trial.change.label, verdict, *rest, trial.mode]), file=log)
            if verdict in FAULTS:
                print(f"{verdict}: {trial}\n    {rest[0]} {rest[1]}", flush=True)
print(json.dumps(counts))
sys.exit(any(count[fault] for count in counts.values() for fault in FAULTS))
