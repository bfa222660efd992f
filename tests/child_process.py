"""Runs a script in a new interpreter, for what happens once in a process."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run(script, **environment):
    """The finished process. `environment` is added to this one's."""
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=120,
    )


def answer(script, **environment):
    """The JSON that a script prints."""
    process = run(script, **environment)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def script_for(function, *arguments):
    """A script that calls a function of a test module. The arguments must be literals."""
    return f"""if True:
        import json, runpy, sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        module = runpy.run_path({function.__code__.co_filename!r})
        print(json.dumps(module[{function.__name__!r}](*{arguments!r})))
    """


def call(function, *arguments, **environment):
    """What a function of a test module returns in a new interpreter."""
    return answer(script_for(function, *arguments), **environment)
