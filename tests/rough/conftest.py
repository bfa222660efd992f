"""These tests run small by default, and at their full size under `--matrix`."""

import pytest


@pytest.fixture
def sized(request):
    """`sized(usual, full)` is the one that this run calls for."""
    return lambda usual, full: full if request.config.getoption("matrix") else usual
