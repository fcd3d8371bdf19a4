"""Programs that call a project's `aclnn` functions."""

import subprocess

import pytest
from project_rig import EXAMPLE, KERNELS, SUITE, command, marked


def build_and_run(project, folder):
    command("cc", project / "driver.cpp", project, "-o", folder / "driver", "-lcust_opapi", "-lnnopbase")
    return subprocess.run([folder / "driver"], cwd=folder, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return build_and_run(SUITE, tmp_path_factory.mktemp("driver"))


def test_the_example(tmp_path):
    done = build_and_run(EXAMPLE, tmp_path)
    assert (done.returncode, done.stdout.split(), done.stderr) == (
        0,
        ["2.5", "4.5", "6.5", "8.5", "10.5"],
        "",
    )


@pytest.mark.parametrize(
    "line",
    [
        "attributes 0 7 1.5 0 4 3 6 0.25 1 2 1",
        "lists 0 11.5 22.5",
        "strided 0 1 12 3 14",
        "moved 0 0 10 0 10",
        "computed 0 1 3",
        "by-value 0 1 -2 3 1 -2 3",
    ],
)
def test_results(done, line):
    assert line in done.stdout.splitlines(), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("spent", "aclnnEchoV1 was given no live executor"),
        ("no-workspace", "needs 16777224 bytes of workspace on the device, and has 0"),
        ("dtype", "Positives does not take x: int32 ND"),
        ("null", "`x` is a null pointer"),
        ("gaps", "`x` is not contiguous"),
    ],
)
def test_bad_arguments_return_a_status(done, step, cause):
    assert f"{step} 161002" in done.stdout.splitlines()
    assert cause in done.stderr


def test_a_kernel_fault_ends_the_program(done):
    assert done.returncode == 1
    assert "survived" not in done.stdout
    assert f"{marked(KERNELS, 'repeats')}: error[out-of-bounds]" in done.stderr


def test_a_header_without_its_project(tmp_path):
    output = command("cc", EXAMPLE / "driver.cpp", "-o", tmp_path / "driver", status=1)
    assert "name its operator project's folder too" in output
