import pytest

from static_programs import fresh_programs


@pytest.fixture
def main():
    """The default main program, new and in static mode."""
    with fresh_programs() as (program, _):
        yield program
