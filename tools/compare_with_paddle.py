"""Runs the op database's calls here and in real Paddle, and lists where the two disagree.

    python tools/compare_with_paddle.py --python /path/to/paddle-env/bin/python [-k family]

It compares shapes, dtypes, values, stop_gradient, list against tuple, float64 gradients and
exception types. A call that Paddle has no kernel for is only counted, as is a row with `differs=`.
An integer result never needs a gradient here, and where Paddle says that one does, that is counted.
With `--record` it first writes down what Paddle gives for the rows whose reference is `RECORDED`.
Paddle runs in a subprocess with caps on memory and time, which is started again after a crash.
"""

import argparse
import collections
import json
import pickle
import re
import resource
import signal
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
if sys.argv[1:2] == ["--worker"]:
    # Families import SciPy. If Paddle's environment has none, it borrows the caller's.
    sys.path.append(sys.argv[2])

import paddle
from op_database import COMPLEX, FLOATS, RECORDED, Refused
from op_database.case import RECORDS, leaves_of
from op_database.discovery import BROKEN, ROWS
from op_database.tensors import data_of, disagreement, gradients, tensors_of

MEMORY_BYTES, SECONDS_PER_CALL = 8 << 30, 20
#: Paddle keeps attributes such as an exponent in float32, so its float64 results are good to 1e-6.
SINGLE_ATTRIBUTES = 1e5
NO_KERNEL = re.compile(
    r"kernel.* not registered|no kernels|data type of .* must be|[Uu]nsupported d"
    r"|dtype must be float32|does not have .* op registered|trying to retrieve .* does not match",
    re.S,
)


def selected(pattern):
    rows = [(name, case) for name, case in ROWS.items() if re.search(pattern, name)]
    return [(name, call) for name, case in rows for call in case.calls()]


def observe(call):
    """All that is compared of a call, in a form that can be pickled."""
    is_smooth = call.case.derivatives > 0 and call.edge != "nonfinite"
    try:
        tensors = tensors_of(call, grad=is_smooth)
        result = call.apply(tensors)
        seen = {"results": data_of(result), "is_tuple": isinstance(result, tuple)}
    except Exception as error:
        return {"error": [kind.__name__ for kind in type(error).__mro__], "text": str(error)}
    if is_smooth and call.dtype == "float64" and not call.edge and not call.case.random:
        try:
            seen["gradients"] = data_of(gradients(leaves_of(result), tensors))
        except Exception as error:
            seen["gradient_error"] = f"{type(error).__name__}: {error}"
    return seen


def work(pattern, start, path):
    """In real Paddle: append what each call gives to a file, until one kills the process."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if "oarlock" in sys.modules or BROKEN.keys() != set(sys.argv[6:]):
        sys.exit(f"This must be real Paddle, and must import the same families: {BROKEN}")
    calls = selected(pattern)
    with open(path, "wb") as file:
        for _, call in calls[start:]:
            signal.alarm(SECONDS_PER_CALL)
            file.write(pickle.dumps(observe(call)))
            file.flush()


def observed_in_paddle(python, pattern, count):
    seen = []
    while len(seen) < count:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "seen")
            arguments = [sysconfig.get_path("purelib"), pattern, str(len(seen)), path, *BROKEN]
            command = [python, Path(__file__).resolve(), "--worker", *arguments]
            worker = subprocess.run(command, cwd=directory, capture_output=True)
            if not path.exists():
                sys.exit(f"Paddle did not start:\n{worker.stderr.decode(errors='replace')}")
            with path.open("rb") as file:
                while file.peek():
                    seen.append(pickle.load(file))
        if len(seen) < count:
            seen.append({"crash": worker.returncode})
    return seen


def first_line(text):
    found = re.search(r"\(\w+\) .*", text)
    return (found[0] if found else text.strip().partition("\n")[0])[:160]


def compare(call, ours, theirs):
    """A verdict, and for "disagree" and "crash" the details."""
    if "crash" in theirs:
        return "crash", f"Paddle's process ended with status {theirs['crash']}"
    if "error" in theirs:
        raised = f"Paddle raises {theirs['error'][0]}: {first_line(theirs['text'])}"
        if "error" not in ours:
            return ("no kernel", "") if NO_KERNEL.search(theirs["text"]) else ("disagree", raised)
        if isinstance(call.case, Refused) and theirs["error"][0] in ours["error"]:
            return "agree", ""
        return "disagree", f"we raise {ours['error'][0]}, and {raised}"
    if "error" in ours:
        return "disagree", f"only we raise {ours['error'][0]}: {first_line(ours['text'])}"
    results = ours["results"], theirs["results"]
    loosen = SINGLE_ATTRIBUTES if call.dtype in ("float64", "complex128") else 4
    found = disagreement(*results, call, loosen=loosen, elements=not call.case.random)
    stops = [[not x.grad for x in side if x.dtype in FLOATS + COMPLEX] for side in results]
    if not found and stops[0] != stops[1]:
        found = f"stop_gradient is {stops[0]}, not {stops[1]}"
    if not found and ours["is_tuple"] != theirs["is_tuple"]:
        found = f"only {'our' if ours['is_tuple'] else 'their'} result is a tuple"
    if not found and "gradients" in theirs:
        found = ours.get("gradient_error") or disagreement(
            ours["gradients"], theirs["gradients"], call, loosen=SINGLE_ATTRIBUTES
        )
        found = found and f"among the gradients, {found}"
    if not found and [x.grad for x in results[0]] != [x.grad for x in results[1]]:
        return "agree but for stop_gradient of integers", ""
    return ("disagree", found) if found else ("agree", "")


def record(calls, seen):
    records = json.loads(RECORDS.read_text())
    for (_, call), theirs in zip(calls, seen, strict=True):
        if call.case.reference is RECORDED and call.dtype == "float32" and "results" in theirs:
            records[str(call)] = [
                (x.dtype, x.array.shape, [float(f"{n:.7g}") for n in x.array.ravel().tolist()])
                for x in theirs["results"]
            ]
    wanted = records.keys() & {str(call) for _, call in selected("")}
    lines = (f"{json.dumps(key)}: {json.dumps(records[key])}" for key in sorted(wanted))
    RECORDS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--python", required=True, type=Path, help="real Paddle's interpreter")
    parser.add_argument("-k", default="", metavar="PATTERN", help="a family, or a pattern of ids")
    parser.add_argument("--record", action="store_true", help="keep the RECORDED rows' results")
    options = parser.parse_args()
    if not (calls := selected(options.k)):
        parser.error(f"no row matches {options.k!r}. Families that do not import: {BROKEN}")
    seen = observed_in_paddle(options.python.absolute(), options.k, len(calls))
    if options.record:
        record(calls, seen)
    verdicts, reports = collections.Counter(), collections.defaultdict(list)
    for (name, call), theirs in zip(calls, seen, strict=True):
        verdict, details = compare(call, observe(call), theirs)
        if details and call.case.differs:
            verdict = "differ on purpose"
        elif details:
            reports[name].append(f"{call}: {details}")
        verdicts[verdict] += 1
    for name, lines in reports.items():
        print(f"{name} ({len(lines)} calls)")
        for line in lines[:3]:
            print("   ", *line.split())
    print(f"Against Paddle, as Oarlock's {paddle.__version__}:", dict(verdicts))
    return 1 if reports else 0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--worker"]:
        work(sys.argv[3], int(sys.argv[4]), sys.argv[5])
    else:
        sys.exit(main())
