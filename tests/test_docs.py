"""The examples of the README, the manual and the docstrings run, and the links lead somewhere.

A page's Python blocks are one script, which runs in an empty folder with warnings as errors. The
tests that it defines are run too. A plain block straight after one is what that block prints.
"""

import ast
import collections
import itertools
import re
import runpy
import shutil
import textwrap
import unittest
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from PIL import Image

import child_process
import paddle
from paddle import nn

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}

#: The pages whose examples are only compiled, unless `--device` names this kind.
NEED_A_DEVICE = {"docs/devices.md": "xpu"}

FENCED = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.M | re.S)


def script_of(text):
    """The Python of a page, each line at the number that it has there."""
    script = ""
    for block in FENCED.finditer(text):
        if block["language"] in ("python", "py"):
            script += "\n" * (text.count("\n", 0, block.start("text")) - script.count("\n"))
            script += textwrap.dedent(block["text"])
    return script


def outputs_of(text):
    blocks = list(FENCED.finditer(text))
    return [
        textwrap.dedent(block["text"])
        for code, block in itertools.pairwise(blocks)
        if (code["language"], block["language"]) == ("python", "")
        if text[code.end() : block.start()].isspace()
    ]


def run_tests_among(names):
    for name, found in list(names.items()):
        if name.startswith("test_") and callable(found):
            found()
        elif name.startswith("Test") and issubclass(found, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(found).debug()


def run_script(path):
    run_tests_among(runpy.run_path(path, run_name="__main__"))


def lay_out_photos():
    for name in ("cats", "dogs"):
        Path("photos", name).mkdir(parents=True)
        Image.new("RGB", (32, 24)).save(f"photos/{name}/1.png")


def lay_out_saved_model():
    shutil.copytree(ROOT / "tests/saved/mlp-3.3", "tests/saved/mlp-3.3")


#: What makes the files that a page takes its reader to have.
FILES = {"docs/inference.md": lay_out_saved_model, "docs/vision.md": lay_out_photos}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if script_of(text)])
def test_examples_of_a_page(page, tmp_path, monkeypatch, pytestconfig):
    script = script_of(PAGES[page])
    compile(script, page, "exec")
    if page in NEED_A_DEVICE and NEED_A_DEVICE[page] != pytestconfig.getoption("device"):
        return
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(script, "utf-8")
    if page in FILES:
        FILES[page]()
    process = child_process.run(
        child_process.script_for(run_script, "example.py"), PYTHONWARNINGS="error"
    )
    assert process.returncode == 0, process.stderr
    for output in outputs_of(PAGES[page]):
        assert output in process.stdout


def docstring_examples():
    """The indented paragraphs in the docstring of each public function and class."""
    for path in sorted(ROOT.glob("src/paddle/**/*.py")):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name[0] != "_":
                for code in re.findall(r"\n\n((?: {4}.*\n*)+)", ast.get_docstring(node) or ""):
                    yield node.name, textwrap.dedent(code)


def given_names():
    """What the examples in docstrings leave to their reader."""
    net = nn.Sequential(nn.Conv2D(3, 2, 1), nn.AdaptiveAvgPool2D(1), nn.Flatten())
    images = paddle.io.TensorDataset([paddle.randn([4, 3, 2, 2]), paddle.randint(0, 2, [4, 1])])
    x = paddle.to_tensor(2.0, stop_gradient=False)
    return {
        "np": np,
        "paddle": paddle,
        "InputSpec": paddle.static.InputSpec,
        "LRScheduler": paddle.optimizer.lr.LRScheduler,
        "OpTest": paddle.testing.OpTest,
        "Profiler": paddle.profiler.Profiler,
        "PyLayer": paddle.autograd.PyLayer,
        "recompute": paddle.distributed.fleet.utils.recompute,
        "x": x,
        "y": x**3,
        "hidden": x,
        "mask": paddle.ones([]),
        "self": SimpleNamespace(block=lambda hidden, mask: hidden * mask),
        "net": net,
        "loss": net(images.tensors[0]).mean(),
        "optimizer": paddle.optimizer.SGD(parameters=net.parameters()),
        "scaler": paddle.amp.GradScaler(),
        "train_set": images,
        "test_set": images,
        "loader": [images.tensors[0]] * 6,
        "train": net,
    }


#: A use of what an example only defines.
USES = {
    "LRScheduler": "halving = Halving(1.0); halving.step(); assert halving() == 0.5",
    "PyLayer": "assert paddle.grad(Cube.apply(x), x)[0] == 12",
    "to_static": "assert paddle.allclose(swish(x), paddle.nn.functional.silu(x))",
}


def test_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = list(docstring_examples())
    assert {name for name, _ in examples} > set(USES)
    for number, (name, code) in enumerate(examples):
        path = tmp_path / f"{name}_{number}.py"
        path.write_text(f"{code}\n{USES.get(name, '')}\n", "utf-8")
        run_tests_among(runpy.run_path(str(path), given_names()))


def anchors_of(text):
    """What GitHub makes of the headings."""
    counts = collections.Counter()
    for heading in re.findall(r"^#+ (.*)", FENCED.sub("", text), re.M):
        words = re.sub(r"\]\(.*?\)|[^\w\- ]", "", heading.strip().lower())
        anchor = words.replace(" ", "-")
        yield f"{anchor}-{counts[anchor]}" if counts[anchor] else anchor
        counts[anchor] += 1


def broken_links(page, text):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", text))
    for link in re.findall(r"\]\(([^)\s]+)", prose):
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = (ROOT / page).parent / unquote(parts.path) if parts.path else ROOT / page
        if not target.exists() or (
            parts.fragment and parts.fragment not in anchors_of(target.read_text("utf-8"))
        ):
            yield link


def test_links_lead_somewhere():
    assert [(page, x) for page, text in PAGES.items() for x in broken_links(page, text)] == []


def test_a_broken_link_is_found():
    text = "[a](testing.md#devices) [`b`](none.md) [c](testing.md#none) [d](#none) `f[0](x)`"
    assert list(broken_links("docs/testing.md", text)) == ["none.md", "testing.md#none", "#none"]
