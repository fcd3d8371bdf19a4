"""`ascendtile op test`, which runs the GoogleTest cases that an operator comes with."""

import shutil
from pathlib import Path

import pytest
from project_rig import command

EXAMPLE = Path(__file__).parents[2] / "examples/operator_repository"

MORE_KERNEL_CASES = """
TEST(UnitNorm, ReadsPastItsInput) {
  float *x = OnDevice<float>({1}), *y = OnDevice<float>({0});
  auto* tiling = OnDevice<UnitNormTilingData>({{9, 900, 9}});
  ICPU_RUN_KF(unit_norm, 1, (GM_ADDR)x, (GM_ADDR)y, nullptr, (GM_ADDR)tiling);
}
TEST(UnitNorm, FindsItsDataFromTheBuildFolder) {
  EXPECT_EQ(system("cp ../../../../norm/unit_norm/CMakeLists.txt copied && python3 -c 'import numpy'"), 0);
  EXPECT_EQ(DT_BF16, 27);
}
TEST(UnitNorm, DISABLED_IsLeftOut) { FAIL(); }
"""


@pytest.fixture
def operator(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "ops") / "norm/unit_norm"


def test_a_fault_fails_only_its_own_case(operator):
    with (operator / "tests/ut/op_kernel/test_unit_norm.cpp").open("a") as file:
        file.write(MORE_KERNEL_CASES)
    (operator / "tests/ut/op_kernel/test_unit_norm_apt.cpp").write_text("#error for another chip")
    before = set(operator.parents[1].rglob("*"))
    output = command("op", "test", operator, status=1)
    assert "ok     UnitNorm.ScalesEachRow\nFAILED UnitNorm.ReadsPastItsInput\n" in output
    assert f"{operator}/op_kernel/unit_norm.cpp:" in output and "error[out-of-bounds]" in output
    assert output.endswith("ok     UnitNorm.FindsItsDataFromTheBuildFolder\n2 passed, 1 failed\n")
    assert set(operator.parents[1].rglob("*")) == before


def test_host_cases_run_although_another_file_does_not_build(operator):
    assert command("op", "test", "--host", operator, "--filter", "*Long*").endswith("\n1 passed, 0 failed\n")
    assert "no case matches" in command("op", "test", "--host", operator, "--filter", "None*", status=1)
    (operator / "tests/ut/op_host/test_graph.cpp").write_text("\nge::op::UnitNorm node;")
    output = command("op", "test", "--host", operator, status=1)
    assert "test_graph.cpp:2: error[unsupported]" in output
    assert output.endswith("2 passed, 0 failed, 1 not built\n")


def test_a_folder_without_tests_is_refused(operator):
    assert "not an operator's folder" in command("op", "test", operator.parent, status=1)
    shutil.rmtree(operator / "tests")
    assert "there is no test_*.cpp" in command("op", "test", operator, status=1)
