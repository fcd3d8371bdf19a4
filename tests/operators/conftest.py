import pytest


@pytest.fixture(autouse=True)
def silent_checker(monkeypatch):
    """A hazard in any kernel fails the test."""
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")
