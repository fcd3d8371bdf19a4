import pytest


@pytest.fixture(autouse=True)
def hazards_are_errors(monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")
