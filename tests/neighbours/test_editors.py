"""Type checkers and editors, which read the source and run none of it, see the API."""

import sys
from pathlib import Path

import jedi
import pytest
from mypy import api

import paddle

START = "import paddle\nx = paddle.ones([1])\n"
SCRIPT = f"""{START}
model = paddle.Model(paddle.nn.Linear(2, 2))
model.prepare(paddle.optimizer.Adam(0.1, parameters=model.parameters()), paddle.nn.MSELoss())
model.fit([(x, x)], callbacks=[paddle.callbacks.EarlyStopping()])
y: paddle.Tensor = paddle.add(x, x).sum(axis=0).exp() + 1

@paddle.no_grad()
def halved(x: paddle.Tensor) -> paddle.Tensor:
    return x / 2

paddle.add(x, x, wrong=1)
x.sum(wrong=1)
paddle.nn.Linear(2, 2, wrong=1)
model.fit(wrong=1)
halved(x, wrong=1)
paddle.wrong
x.wrong
"""


def test_mypy_finds_the_mistakes_and_nothing_else(tmp_path):
    lines = [*SCRIPT.splitlines(), *(f"paddle.{name}" for name in dir(paddle) if name[0] != "_")]
    (script := tmp_path / "script.py").write_text("\n".join(lines))
    report = api.run([str(script), "--config-file=", f"--cache-dir={tmp_path}"])[0]
    faults = [x for x in report.splitlines() if "script.py:" in x and ": error:" in x]
    assert [lines[int(x.split(":")[1]) - 1] for x in faults] == [x for x in lines if "wrong" in x]


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        ("paddle.add(", "alpha"),
        ("x.sum(", "keepdim"),
        ("paddle.nn.Conv2D(", "kernel_size"),
        ("paddle.nn.functional.softmax(", "axis"),
        ("paddle.optimizer.AdamW(", "weight_decay"),
        ("paddle.Model(None).fit(", "epochs"),
        ("paddle.from_dlpack(", "copy"),
    ],
)
def test_jedi_shows_signatures(call, argument):
    project = jedi.Project(Path(paddle.__file__).parents[1], environment_path=sys.executable)
    (signature, *_) = jedi.Script(START + call, project=project).get_signatures()
    assert argument in [x.name for x in signature.params]
