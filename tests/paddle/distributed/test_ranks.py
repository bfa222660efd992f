"""The scripts of tests/ranks, as jobs of one, two and four ranks."""

import pytest

import jobs


@pytest.mark.parametrize("ranks", [2, 4])
def test_collectives(ranks, tmp_path):
    jobs.check(tmp_path, ranks, "collectives")


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("mode", ["eager", "compiled", "edges"])
def test_training(ranks, mode, tmp_path, request):
    compiled = ["model", "segments", "whole"] if request.config.getoption("matrix") else ["whole"]
    compiled += ["segments"] * (ranks == 2 and len(compiled) == 1)
    for each in compiled if mode == "compiled" else [mode]:
        jobs.check(tmp_path, ranks, "training", each)


def test_sequences_and_pipelines(tmp_path, request):
    for ranks in (2, 4) if request.config.getoption("matrix") else (2,):
        jobs.check(tmp_path, ranks, "stages")
