"""Runs six of Paddle's model libraries, unedited, on PaddlePaddle and on Oarlock, and compares.

    python tools/libraries/run.py [--wide] [LIBRARY ...]

It installs the libraries and both frameworks into `.peers/libraries`, which needs about 4 GB.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
#: Each library's version, and the workflow that goes through its own entry points.
LIBRARIES = {
    "paddleclas": ("2.6.0", None),
    "paddleseg": ("2.8.0", "segment"),
    "paddledet": ("2.6.0", None),
    "paddlenlp": ("2.8.1", "fine_tune"),
    "paddleformers": ("1.2.0", "generate"),
    "paddlesci": ("1.4.0", "solve"),
}
#: What is installed into folders that both frameworks share.
FOLDERS = {
    "libraries": ["--no-deps", *(f"{name}=={x[0]}" for name, x in LIBRARIES.items())],
    "imported": ["-r", str(HERE / "imported.txt")],
    # PaddleNLP needs older versions of these than PaddleFormers does.
    "older": [
        *("--no-deps", "aistudio-sdk==0.2.6", "datasets==2.19.2", "dill==0.3.8"),
        *("fsspec==2024.3.1", "huggingface_hub==0.23.5", "multiprocess==0.70.16", "pyarrow_hotfix"),
    ],
}
FRAMEWORKS = {"paddle": ["paddlepaddle==3.3.1"], "oarlock": ["-e", str(HERE.parent.parent)]}
MEMORY, SECONDS = 20 << 30, 7200


def install(root):
    for name, wanted in (FRAMEWORKS | FOLDERS).items():
        folder = root / name
        ready = folder / "installed"
        if ready.exists() and ready.read_text() == str(wanted):
            continue
        print(f"Installing {name} ...", file=sys.stderr)
        if name in FRAMEWORKS:
            venv.create(folder, with_pip=True)
            python, options = folder / "bin" / "python", ["setuptools<80"]
        else:
            python, options = root / "oarlock" / "bin" / "python", ["-U", "--target", folder]
        subprocess.run([python, "-m", "pip", "install", "-q", *options, *wanted], check=True)
        ready.write_text(str(wanted))


def call(root, framework, library, script, *arguments):
    """Run a script under a framework. Its output is shown only if it fails."""
    folders = ["libraries", *(["older"] if library == "paddlenlp" else []), "imported"]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [root / framework / "bin" / "python", HERE / script, *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(root / x) for x in folders)},
            cwd=scratch,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
            timeout=SECONDS,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if done.returncode:
        print(f"FAILED under {framework}: {script} {arguments}\n{done.stdout[-4000:]}")
    return not done.returncode


def cell(result):
    if "output" in result:
        return f"{result['output']:.0e} / {result['gradient']:.0e}"
    return f"refused: {result['refused']}" if "refused" in result else "FAILED"


def compare_models(root, library, folder, is_wide):
    arguments = library, folder, *(["--wide"] if is_wide else [])
    if not (
        call(root, "paddle", library, "worker.py", "record", *arguments)
        and call(root, "oarlock", library, "worker.py", "check", *arguments)
    ):
        return False
    failures = []
    for recorded in sorted(folder.glob("*.record.json")):
        name = recorded.name.removesuffix(".record.json")
        report = json.loads(recorded.read_text())
        report = report or json.loads((folder / f"{name}.check.json").read_text())
        print(f"| {library} | {name} | {' | '.join(map(cell, report.values()))} |", flush=True)
        failures += [f"{name}, {x}: {y['failure']}" for x, y in report.items() if "failure" in y]
    print(*failures, sep="\n", end="")
    return not failures


def compare_workflow(root, library, name, folder):
    if not all(call(root, x, library, "workflow.py", name, folder) for x in FRAMEWORKS):
        return False
    theirs, ours = (json.loads((folder / x / "result.json").read_text()) for x in FRAMEWORKS)
    differing = [
        key
        for key, expected in theirs["numbers"].items()
        if np.shape(ours["numbers"][key]) != np.shape(expected)
        or not np.allclose(ours["numbers"][key], expected, rtol=1e-5, atol=0)
    ]
    print(f"{name}: {ours['outcome']}; in PaddlePaddle, {theirs['outcome']}", flush=True)
    for key in differing:
        print(f"FAILED: {key}: {ours['numbers'][key]}, not {theirs['numbers'][key]}")
    return not differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", metavar="LIBRARY", help="by default, all")
    parser.add_argument("--wide", action="store_true", help="compare many more models")
    parser.add_argument("--peers", type=Path, default=HERE.parent.parent / ".peers")
    options = parser.parse_args()
    if unknown := set(options.libraries) - set(LIBRARIES):
        parser.error(f"There is no library {min(unknown)!r}, only {', '.join(LIBRARIES)}.")
    install(root := options.peers.resolve() / "libraries")
    print("The worst error of an output / of a gradient, as a share of its norm:\n")
    print(
        "| Library | Model | Eager | `full_graph=False` | `full_graph=True` |\n" + "|---" * 5 + "|"
    )
    passes = []
    for library in options.libraries or LIBRARIES:
        with tempfile.TemporaryDirectory() as folder:
            passes.append(compare_models(root, library, Path(folder), options.wide))
    print()
    for library in options.libraries or LIBRARIES:
        if name := LIBRARIES[library][1]:
            with tempfile.TemporaryDirectory() as folder:
                passes.append(compare_workflow(root, library, name, Path(folder)))
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
