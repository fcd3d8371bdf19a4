"""The pytest plugin, in a run of its own."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import small_kernels

TESTS = """
import os, subprocess, sys, threading
import numpy as np, pytest, ascendtile
from small_kernels import hand_double

X = np.ones(4096, np.float32)
def race(): hand_double(4096, False)(X)
def clean(): hand_double(4096, True)(X)
def overflow(): hand_double(4096, True)(X * 3e38)

@pytest.fixture
def racing_setup(): race()

def test_passes_clean(): clean()
def test_fails_race(): race()
def test_fails_the_same_race_again(): race()
def test_passes_after_a_race(): clean()
def test_fails_in_a_fixture(racing_setup): pass
def test_fails_in_a_thread():
    thread = threading.Thread(target=race); thread.start(); thread.join()
def test_fails_in_a_process():
    subprocess.run([sys.executable, "-c", "import test_user; test_user.race()"], check=True)
def test_fails_on_a_newer_log():
    open(os.environ["ASCENDTILE_FINDING_LOG"], "a").write('{"version": 2}\\n')
def test_passes_overflow_unasked(): overflow()
@pytest.mark.check_numerics
def test_fails_overflow(): overflow()
def test_passes_expecting_it():
    with ascendtile.checking() as findings: race()
    assert findings
@pytest.mark.allow_hazards
def test_passes_with_a_warning():
    with pytest.warns(ascendtile.KernelWarning): race()
@pytest.mark.allow_hazards("race")
def test_passes_allowed(): race()
@pytest.mark.allow_hazards("flag")
def test_fails_another_kind(): race()
@pytest.mark.allow_hazards(["flag", "race"])
def test_passes_allowed_in_a_list(): race()
@pytest.mark.allow_hazards(kinds=["flag"])
def test_fails_another_kind_by_keyword(): race()
@pytest.mark.allow_hazards("races")
def test_fails_misspelt_kind(): race()
@pytest.mark.xfail(strict=True)
def test_passes_as_xfail(): race()

@pytest.mark.time_budget(us=100, chip="910B3")
def test_passes_in_budget(): clean()
@pytest.mark.time_budget(100)
def test_fails_budget_in_all():
    for _ in range(300): clean()
@pytest.mark.time_budget(us=100)
def test_fails_budget_without_a_launch(): pass
@pytest.mark.time_budget(ms=1)
def test_fails_budget_misspelt(): clean()
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    (folder / "test_user.py").write_text(TESTS)
    shutil.copy(small_kernels.__file__, folder)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "ascendtile.pytest_plugin",
        "--strict-markers",
        "--junitxml=out",
    ]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "ASCENDTILE_CHECK": "warn"}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    return {case.get("name"): case for case in ElementTree.parse(folder / "out").iter("testcase")}


def complaint(case):
    return "".join(part.text for part in case if part.tag in ("failure", "error"))


def test_each_test_passes_or_fails_as_its_name_says(cases):
    assert len(cases) == TESTS.count("def test_")
    assert {name for name, case in cases.items() if complaint(case)} == {it for it in cases if "_fails" in it}


def test_failures_say_why(cases):
    for name in "race", "in_a_fixture", "in_a_thread", "in_a_process":
        assert "error[race]" in complaint(cases[f"test_fails_{name}"])
    assert "allow_hazards knows no 'races'" in complaint(cases["test_fails_misspelt_kind"])
    assert "over the budget of 100 us" in complaint(cases["test_fails_budget_in_all"])
    assert cases["test_passes_in_budget"].find("properties/property").get("name") == "predicted_us"
