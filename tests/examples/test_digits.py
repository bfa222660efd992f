"""The examples. Run by real Paddle, this file prints the losses that are expected here."""

import re
import runpy
from pathlib import Path

import numpy as np

import paddle

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digits.py"))
PADDLES_LOSSES = [
    3.490334, 2.956203, 2.739079, 2.304768, 1.672836, 1.681834, 1.230496, 1.378577, 0.922359,
    1.159527, 0.753361, 1.063138, 1.114968, 0.800685, 0.817717, 0.792442, 0.717061, 0.751058,
    0.622344, 0.747752,
]  # fmt: skip


def first_losses(prepare=lambda model: model):
    """Of 20 steps, from weights and batches that NumPy chooses."""
    np.random.seed(0)
    model = EXAMPLE["network"]()
    for weight in (parameter for parameter in model.parameters() if parameter.ndim > 1):
        weight.set_value(np.random.normal(0, 0.1, weight.shape).astype("float32"))
    loader = paddle.io.DataLoader(EXAMPLE["datasets"]()[0][:640], batch_size=32, shuffle=True)
    return list(EXAMPLE["train"](prepare(model), loader, 1))


def test_the_first_steps_are_paddles():
    np.testing.assert_allclose(first_losses(), PADDLES_LOSSES, rtol=2e-4)


def test_the_first_compiled_steps_are_paddles():
    np.testing.assert_allclose(first_losses(paddle.jit.to_static), PADDLES_LOSSES, rtol=2e-4)


def test_it_learns_the_digits(capsys):
    EXAMPLE["main"]()
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) >= 97


if __name__ == "__main__":
    print([round(loss, 6) for loss in first_losses()])
