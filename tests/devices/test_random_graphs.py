"""The fuzzer's programs on a device, against the NumPy rules. `--matrix` runs 16 times as many."""

from dataclasses import replace

from fuzzer.drawing import draw_program
from fuzzer.workers import outcome_of

SMALL, LARGE = 18, 6


def pytest_generate_tests(metafunc):
    scale = 16 if metafunc.config.getoption("matrix") else 1
    cases = [(seed, False) for seed in range(SMALL * scale)]
    cases += [(seed, True) for seed in range(LARGE * scale)]
    metafunc.parametrize(("seed", "large"), cases)


def test_kernels_give_what_the_numpy_rules_give(seed, large, kind):
    program = draw_program(seed, large)
    if program.mode == "eager":
        # A kernel takes long to build, and eager code has the most.
        program = replace(program, mode="segments")
    failure, details, _ = outcome_of(program, kind)
    assert failure is None, f"{details}\n{program.script(kind)}"
