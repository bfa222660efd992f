"""The layout of temporaries."""

import itertools
import random

import numpy as np
import pytest

import paddle
from oarlock.backends.cpu import table
from oarlock.compiler.memory import lay_out


@pytest.mark.parametrize("seed", range(30))
def test_temporaries_that_are_alive_together_do_not_overlap(seed):
    draw = random.Random(seed)
    sizes = {key: draw.choice([0, 1, 64, 100, 4096, 70_001]) for key in range(40)}
    lives = {key: sorted(draw.choices(range(25), k=2)) for key in sizes}
    uses = [[key for key in sizes if step in lives[key]] for step in range(25)]
    offsets, total = lay_out(uses, sizes)
    assert all(offsets[key] % 64 == 0 and offsets[key] + sizes[key] <= total for key in sizes)
    for a, b in itertools.combinations(sizes, 2):
        if lives[a][0] <= lives[b][1] and lives[b][0] <= lives[a][1]:
            assert offsets[a] + sizes[a] <= offsets[b] or offsets[b] + sizes[b] <= offsets[a]


def test_a_chain_takes_the_space_of_two():
    _, total = lay_out([[n, n + 1] for n in range(100)], dict.fromkeys(range(101), 1024))
    assert total == 2048


def test_small_temporaries_fill_the_gap_that_a_large_one_leaves():
    sizes = {"large": 1024, "kept": 64, "a": 512, "b": 512}
    offsets, total = lay_out([["input", "large", "kept"], ["kept", "a", "b"]], sizes)
    assert (offsets, total) == ({"large": 0, "kept": 1024, "a": 0, "b": 512}, 1088)


def test_large_temporaries_of_a_round_size_start_in_different_cache_sets():
    offsets, _ = lay_out([range(8)], dict.fromkeys(range(8), 1 << 20))
    assert len({offset % 4096 for offset in offsets.values()}) == 8


def test_a_length_that_keeps_growing_is_seldom_laid_out_anew(monkeypatch):
    layouts = []
    monkeypatch.setattr(table, "lay_out", lambda *given: layouts.append(1) or lay_out(*given))
    function = paddle.jit.to_static(lambda x: (x @ x.T).tanh() @ x, full_graph=True)
    for length in [*range(100, 300), 8, 299]:
        x = np.random.default_rng(length).normal(size=(length, 20)).astype("f")
        np.testing.assert_allclose(function(x).numpy(), np.tanh(x @ x.T) @ x, 1e-3, 1e-3)
    assert 3 < len(layouts) < 20
