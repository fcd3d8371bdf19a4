"""A profile that skips the arithmetic says so, and leaves nothing that could pass for a result."""

import json
import subprocess
import sys

import numpy as np
import pytest

import ascendtile
from ascendtile import kernels
from ascendtile.device.profiling import _say_results_are_not_real
from ascendtile.kernels.matmul import matmul_kernel

X = np.ones((16, 16), np.float32)


@pytest.fixture(autouse=True)
def unsaid():
    _say_results_are_not_real.cache_clear()


def test_a_block(capsys):
    with ascendtile.profiling(fast=True):
        results = [kernels.softmax(X), kernels.matmul(X, X)]
    assert np.isnan(results).all() and capsys.readouterr().err.count("not real") == 1


def test_the_variable(capsys, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_PROFILE", "fast")
    assert np.isnan(kernels.softmax(X)).all() and "not real" in capsys.readouterr().err


def test_nothing_is_said_where_no_false_result_is_seen(capsys):
    matmul_kernel(16, 16, 16, 16, 16, 16, "float32").profile(X, X)
    with ascendtile.profiling():
        np.testing.assert_array_equal(kernels.softmax(X), 1 / 16)
    assert not capsys.readouterr().err


def test_the_command(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import numpy, ascendtile.kernels as k\nk.softmax(numpy.ones((16, 16), 'f4'))\n")
    command = [sys.executable, "-m", "ascendtile", "profile", "--fast", "--json", script]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "not real" in done.stderr and json.loads(done.stdout)["results_are_real"] is False
