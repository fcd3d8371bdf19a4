import numpy as np
import ops_rig
import pytest


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")
    return lambda cases, **options: ops_rig.check(list(cases), tmp_path, **options)


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture
def tile(rng):
    return lambda shape, dtype="float32", low=-4, high=4: ops_rig.random(rng, shape, dtype, low, high)
