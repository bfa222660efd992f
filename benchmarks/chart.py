"""Draws the compiled workloads' ratios that `run.py --save` has written. It needs matplotlib."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

COLOURS = {"given": "#1f5fa8", "odd": "#8fb8e3"}


def draw(ratios: dict[str, dict[str, float]], path: Path) -> None:
    names = list(ratios["Oarlock, given"])
    figure, axes = plt.subplots(figsize=(7.5, 1.2 + 0.32 * len(names)), layout="constrained")
    for shift, (sizes, colour) in zip((-0.2, 0.2), COLOURS.items(), strict=True):
        found = np.array([ratios[f"Oarlock, {sizes}"][name] for name in names])
        rows = np.arange(len(names)) + shift
        bars = axes.barh(rows, found - 1, 0.4, left=1, color=colour, label=f"{sizes} sizes")
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in found], padding=2, fontsize=7)
    axes.set_xscale("log")
    axes.use_sticky_edges = False
    axes.margins(x=0.08, y=0.02)
    axes.minorticks_off()
    low, high = axes.get_xlim()
    ticks = [x for x in (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6) if low <= x <= high]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Speed over the better of torch.compile and jax.jit")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratios", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    draw(json.loads(options.ratios.read_text()), options.picture)
