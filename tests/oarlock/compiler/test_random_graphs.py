"""Random programs, compiled, against NumPy. `--matrix` runs twenty times as many."""

import numpy as np

from oarlock.backends.cpu import traffic
from program_checks import check_gradients, check_values, compare, shrunk
from random_programs import draw_program

#: For each family: its number of seeds, and how its programs are drawn.
FAMILIES = {
    "small": (110, {}),
    "unknown": (50, {"unknown": True}),
    "large": (20, {"large": True}),
    "large_unknown": (10, {"large": True, "unknown": True}),
    "gradients": (25, {"differentiable": True}),
    "gradients_unknown": (15, {"differentiable": True, "unknown": True}),
    "gradients_large": (4, {"differentiable": True, "large": True}),
}


def pytest_generate_tests(metafunc):
    if "family" in metafunc.fixturenames:
        scale = 20 if metafunc.config.getoption("matrix") else 1
        cases = [
            (family, 10_000 * number + seed)
            for number, (family, (count, _)) in enumerate(FAMILIES.items())
            for seed in range(count * scale)
        ]
        metafunc.parametrize(("family", "seed"), cases)


def test_compiled_program_matches_its_reference(family, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(traffic, "_STREAMING_BYTES", 0)
    options = FAMILIES[family][1]
    program = draw_program(seed, **options)
    check = check_gradients if "differentiable" in options else check_values
    try:
        check(program)
    except Exception as error:
        error.add_note(f"The shortest part that fails:\n{shrunk(program, check)}")
        raise


def test_the_bounds_catch_an_error_of_a_thousandth():
    """Bounds that were too wide would let every program pass."""
    caught = []
    for program in map(draw_program, range(100)):
        for part in (program.returning([name]) for name in program.outputs):
            (wanted,) = part.expected(program.calls[0])
            if wanted.dtype == np.float32 and (np.abs(wanted.value) > 1e-3).any():
                try:
                    compare(part, program.calls[0], [wanted.value * np.float32(1.001)])
                    caught.append(False)
                except AssertionError:
                    caught.append(True)
    assert len(caught) > 50
    assert np.mean(caught) > 0.95
