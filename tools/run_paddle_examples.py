"""Runs the examples in real Paddle's docstrings, there and here, and compares what they leave.

    python tools/run_paddle_examples.py --python /path/to/paddle-env/bin/python [-k pattern]

The examples are read from the installed wheel and are never kept in the project. Each runs twice
in Paddle, with different seeds. Every tensor, array and number that a statement prints or binds
must then have Paddle's shape and dtype here, and also its values, unless the two runs differed.
An example that fails in Paddle itself, or needs a GPU or a download, is not counted.
"""

import argparse
import ast
import collections
import contextlib
import functools
import hashlib
import importlib
import inspect
import io
import os
import pickle
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import paddle

NAMESPACES = """paddle paddle.Tensor paddle.linalg paddle.fft paddle.signal paddle.compat
paddle.compat.nn paddle.compat.nn.functional paddle.nn paddle.nn.functional paddle.nn.initializer
paddle.nn.utils paddle.nn.Layer paddle.optimizer paddle.optimizer.lr paddle.regularizer
paddle.autograd paddle.amp paddle.io paddle.metric paddle.distribution
paddle.distribution.transform paddle.vision.ops paddle.static
paddle.static.nn paddle.jit""".split()  # noqa: SIM905
UNRUNNABLE = re.compile(r"REQUIRES\((?!module)|vision\.datasets|MNIST|download")
#: Parts of Paddle that Oarlock lacks as a whole. Examples that use them are counted apart.
UNBUILT = re.compile(
    r"static\.(save|load)|paddle\.(save|load|Model"
    r"|summary|flops|DataParallel|distributed|sparse|incubate|vision\.models)\b|jit\.(save|load)"
    r"|to_sparse|from paddle\.vision\.models"
)
MEMORY_BYTES, SECONDS_EACH = 10 << 30, 30
TOLERANCES = {"float16": 2e-2, "bfloat16": 5e-2}


def examples_in(docstring):
    """The code of each block of `>>>` lines."""
    for block in re.split(r"\.\. code-block::.*", docstring):
        lines = re.findall(r"^\s*(?:>>>|\.\.\.)(?: (.*))?$", block, re.M)
        if ">>>" in block:
            yield "\n".join(lines)


def documented():
    """The name and docstring of each public function, class and method."""
    for namespace in NAMESPACES:
        with contextlib.suppress(ImportError):
            importlib.import_module(namespace)
        owner = functools.reduce(getattr, namespace.split(".")[1:], paddle)
        for name in getattr(owner, "__all__", None) or dir(owner):
            found = getattr(owner, name, None)
            if name.startswith("_") or found is None or inspect.ismodule(found):
                continue
            yield f"{namespace}.{name}", found.__doc__
            for method, part in vars(found).items() if inspect.isclass(found) else ():
                if not method.startswith("_") and name not in ("Tensor", "Layer"):
                    yield f"{namespace}.{name}.{method}", part.__doc__


def collect():
    examples = {}
    for name, docstring in documented():
        for number, code in enumerate(examples_in(docstring if isinstance(docstring, str) else "")):
            examples.setdefault(code, f"{name}#{number + 1}")
    return {name: code for code, name in examples.items() if not UNRUNNABLE.search(code)}


def snapshot(label, value, depth=0):
    """(label, dtype, array) for each tensor, array or number in `value`."""
    if isinstance(value, paddle.Tensor):
        dtype = str(value.dtype).removeprefix("paddle.")
        with contextlib.suppress(Exception):
            yield label, dtype, (value.astype("float32") if dtype == "bfloat16" else value).numpy()
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        yield label, value.dtype.name, np.array(value)
    elif isinstance(value, bool | int | float | complex):
        yield label, "number", np.array(value if isinstance(value, complex) else float(value))
    elif isinstance(value, list | tuple | dict) and depth < 3:
        items = list(value.values() if isinstance(value, dict) else value)
        for number, item in enumerate(items[:8]):
            yield from snapshot(f"{label}[{number}]", item, depth + 1)


def run(code, seed):
    """What an example prints and binds, by label, or the text of its error."""
    seen, printed = {}, collections.Counter()

    def note(label, value):
        seen.update({key: (dtype, array) for key, dtype, array in snapshot(label, value)})

    def show(*values, **options):
        str(values)
        line = sys._getframe(1).f_lineno
        printed[line] += 1
        if printed[line] <= 3:
            note(f"print {printed[line]} on line {line}", values)

    seeder = paddle.seed
    paddle.seed = lambda number: seeder(number + seed)
    scope = {"__name__": "example", "paddle": paddle, "print": show}
    try:
        for reseed in (paddle.seed, np.random.seed, random.seed):
            reseed(1)
        for statement in ast.parse(code).body:
            if isinstance(statement, ast.Expr):
                value = eval(compile(ast.Expression(statement.value), "example", "eval"), scope)
                note(f"line {statement.lineno}", value)
                continue
            exec(compile(ast.Module([statement], []), "example", "exec"), scope)
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    note(f"{node.id} after line {statement.lineno}", scope.get(node.id))
    except BaseException as error:
        return f"{type(error).__name__}: {str(error).strip()[:200]}"
    return {key: pair for key, pair in seen.items() if pair[1].size <= 100_000}


def isolated(code, seed):
    """`run` in a forked child, so that no example can crash, hang or change the next."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "seen")
        if (child := os.fork()) == 0:
            os.chdir(directory)
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
            signal.alarm(SECONDS_EACH)
            with contextlib.redirect_stdout(io.StringIO()):
                path.write_bytes(pickle.dumps(run(code, seed)))
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        return pickle.loads(path.read_bytes()) if path.exists() else f"ended with status {status}"


def record(path):
    """In real Paddle: each example, and what it gives with two seeds."""
    if "oarlock" in sys.modules:
        sys.exit("This must be real Paddle.")
    runs = {name: (code, isolated(code, 0), isolated(code, 1)) for name, code in collect().items()}
    Path(path).write_bytes(pickle.dumps(runs))


def recorded(python):
    """Paddle's runs, which are kept in its own environment."""
    version = hashlib.sha256(inspect.getsource(run).encode()).hexdigest()[:12]
    path = python.parent.parent / f"examples-{version}.pickle"
    if not path.exists():
        command = [python, Path(__file__).resolve(), "--record", path]
        subprocess.run(command, cwd=path.parent, capture_output=True, check=True)
    return pickle.loads(path.read_bytes())


def difference(code, ours, first, second):
    if isinstance(ours, str):
        return ours
    is_random = any(
        key not in second or not np.array_equal(array, second[key][1], equal_nan=True)
        for key, (_, array) in first.items()
    )
    for key, (dtype, array) in first.items():
        if key not in second or second[key][1].shape != array.shape:
            continue
        if key not in ours:
            return f"{key} is missing"
        own_dtype, own = ours[key]
        if (own_dtype, own.shape) != (dtype, array.shape):
            return f"{key} is {own_dtype}{list(own.shape)}, not {dtype}{list(array.shape)}"
        # Two random runs can agree by chance on a few integers, and empty tensors hold anything.
        is_open = "empty" in code or (is_random and np.all(array == np.round(array.real)))
        if not is_open and np.array_equal(array, second[key][1], equal_nan=True):
            tolerance = TOLERANCES.get(dtype, 1e-4)
            if not np.allclose(own, array, tolerance, tolerance, equal_nan=True):
                return f"{key} is {own.ravel()[:6]}, not {array.ravel()[:6]}"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--python", required=True, type=Path, help="real Paddle's interpreter")
    parser.add_argument("-k", default="", metavar="PATTERN", help="a pattern of names")
    parser.add_argument("--show", action="store_true", help="print the code of those that fail")
    options = parser.parse_args()
    counts = collections.Counter()
    for name, (code, first, second) in recorded(options.python.absolute()).items():
        if not re.search(options.k, name):
            continue
        if isinstance(first, str) or isinstance(second, str):
            counts["fail in Paddle"] += 1
        elif not (found := difference(code, isolated(code, 0), first, second)):
            counts["agree"] += 1
        elif UNBUILT.search(code):
            counts["need saving or another part that is not built"] += 1
            print(f"{name}:", *found.split(), "(not built)")
        else:
            counts["disagree"] += 1
            print(f"{name}:", *found.split(), *[f"\n{code}\n"] * options.show)
    print(dict(counts))
    return bool(counts["disagree"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(record(sys.argv[2]) if sys.argv[1:2] == ["--record"] else main())
