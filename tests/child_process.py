"""Runs a script in a new interpreter, for what happens once in a process."""

import json
import os
import subprocess
import sys
import textwrap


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
