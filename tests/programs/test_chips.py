"""Programs for the other chips: what they are told, how they link, and how they are checked and profiled."""

import json
import os
import sys

import pytest

from ascendtile.hardware import CHIPS, find_chip
from ascendtile.hardware.units import Memory

PLATFORM = """
#include <cstdio>
#include "acl/acl.h"
#include "tiling/platform/platform_ascendc.h"
using namespace platform_ascendc;
int main() {
  const PlatformAscendC& it = *PlatformAscendCManager::GetInstance();
  uint64_t ub, l0c, rate;
  it.GetCoreMemSize(CoreMemType::UB, ub), it.GetCoreMemSize(CoreMemType::L0_C, l0c);
  it.GetCoreMemBw(CoreMemType::HBM, rate);
  std::printf("%s %d %u %u %u %u %u %lu %lu %lu %u %u", aclrtGetSocName(), int(it.GetSocVersion()),
              unsigned(it.GetCurNpuArch()), it.GetCoreNum(), it.GetCoreNumAic(), it.GetCoreNumAiv(),
              it.GetCoreNumVector(), ub, l0c >> 10, rate, it.GetLibApiWorkSpaceSize() >> 20,
              it.GetVecRegLen());
}
"""
# From CANN's `platform_config` files.
TOLD = {
    "Ascend910B1": "1 2201 48 24 48 0 196352 128 40 16 0",
    "Ascend310P3": "2 2002 8 8 8 7 262144 256 17 2 0",
    "Ascend310B4": "3 3002 1 1 1 0 253952 128 17 2 0",
    "Ascend950PR_9599": "4 3510 72 36 72 0 253952 256 31 16 256",
    "Ascend950DT_9572": "4 3510 56 28 56 0 253952 256 80 16 256",
}

PROGRAM = """
#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void Shift(GM_ADDR x) {
  GlobalTensor<int32_t> whole;
  whole.SetGlobalBuffer((__gm__ int32_t*)x + 64 * GetBlockIdx());
  LocalTensor<int32_t> tile(TPosition::VECCALC, 0, 64);
  Duplicate(tile, __NPU_ARCH__, 64);  // fill
  PipeBarrier<PIPE_ALL>();
#ifndef PORTABLE
  ShiftLeft(tile, tile, 1, 64);  // shift
  PipeBarrier<PIPE_ALL>();
#endif
  DataCopy(whole, tile, 64);  // store
  PipeBarrier<PIPE_ALL>();
}
int main() {
  int32_t* x;
  aclrtMalloc((void**)&x, 512, ACL_MEM_MALLOC_HUGE_FIRST);
  Shift<<<2, nullptr, nullptr>>>((uint8_t*)x);
  std::printf("%s %d\\n", aclrtGetSocName(), x[127]);
}
"""
VECTOR_CORES = """
#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
#define DEVICE [aicore]
DEVICE inline int Kind() {
#ifdef __DAV_M200_VEC__
  return 2;
#else
  return 1;
#endif
}
__global__ __aicore__ void Tell(GM_ADDR x) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);
  GlobalTensor<int32_t> mine;
  mine.SetGlobalBuffer((__gm__ int32_t*)x + 8 * GetBlockIdx());
  LocalTensor<int32_t> tile(TPosition::VECCALC, 0, 8);
  Duplicate(tile, Kind(), 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(mine, tile, 8);
  PipeBarrier<PIPE_ALL>();
}
int main() {
  int32_t* x;
  aclrtMalloc((void**)&x, 15 * 32, ACL_MEM_MALLOC_HUGE_FIRST);
  Tell<<<15, nullptr, nullptr>>>((uint8_t*)x);
  for (int block = 0; block < 15; ++block) std::printf("%d", x[8 * block]);
}
"""
MATMUL_TILING = """
#include <cstdio>
#include "tiling/tiling_api.h"
using namespace matmul_tiling;
int main() {
  MultiCoreMatmulTiling tiler(*platform_ascendc::PlatformAscendCManager::GetInstance());
  tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  tiler.SetDim(8), tiler.SetShape(1024, 1024, 512);
  optiling::TCubeTiling it;
  if (tiler.GetTiling(it)) return 1;
  std::printf("%d %d", it.get_baseM() * it.get_baseN() * 4, it.get_shareUbSize());
}
"""
CONSTANTS = """
#include "kernel_operator.h"
static_assert(ASC_UB_SIZE == %d && ASC_L1_SIZE == %d && ASC_L0A_SIZE == %d && ASC_L0B_SIZE == %d);
static_assert(ASC_L0C_SIZE == %d && ASC_BT_SIZE == %d);
"""


def command(project, *arguments, status=0):
    """It keeps the variables that choose the cache, which `run` drops."""
    kept = {name: value for name, value in os.environ.items() if name.startswith("ASCENDTILE_CACHE")}
    return project.run(sys.executable, "-m", "ascendtile", *arguments, status=status, **kept)


@pytest.fixture(scope="module")
def for_310p(shared_project):
    """The link names no chip."""
    shared_project.write(shift_asc=PROGRAM).cc("-c", "-DPORTABLE", "--npu-soc=Ascend310P1", "shift.asc")
    shared_project.cc("shift.o", "-o", "shift")
    return shared_project


def test_a_program_without_kernels_is_told_of_any_chip(project):
    project.write(ask_cpp=PLATFORM).cc("ask.cpp", "-o", "ask")
    for chip, told in TOLD.items():
        assert project.run("./ask", ASCENDTILE_CHIP=chip).stdout == f"{chip} {told}"


@pytest.mark.parametrize(
    "chip", {chip.arch: chip for chip in CHIPS}.values(), ids=lambda chip: chip.arch.name
)
def test_a_kernels_constants_are_the_chips(project, chip):
    reserved = chip.arch.reserved_bytes
    sizes = [chip.capacity(Memory.UB) - reserved, chip.capacity(Memory.L1) - reserved]
    sizes += map(chip.capacity, (Memory.L0A, Memory.L0B, Memory.L0C, Memory.BT))
    project.write(sizes_asc=CONSTANTS % tuple(sizes)).cc("-c", f"--npu-soc={chip.name}", "sizes.asc")


def test_objects_give_a_program_their_chip(for_310p):
    assert for_310p.run("./shift").stdout == "Ascend310P1 2002\n"
    assert for_310p.run("./shift", ASCENDTILE_CHIP="310P5").stdout == "Ascend310P5 2002\n"
    assert "was built for dav-2002" in for_310p.run("./shift", ASCENDTILE_CHIP="A2", status=1).stderr
    refusal = for_310p.cc("shift.o", "--npu-arch=dav-3510", "-o", "other", status=1)
    assert "shift.o was built for dav-2002, and this command is for dav-3510" in refusal


def test_the_later_blocks_run_the_build_for_vector_cores(project):
    project.write(tell_asc=VECTOR_CORES).cc("--npu-arch=dav-2002", "tell.asc", "-o", "tell")
    assert project.run("./tell").stdout == "1" * 8 + "2" * 7


def test_a_matmul_tiling_asks_for_ub_where_results_pass_through_it(project):
    project.write(plan_cpp=MATMUL_TILING).cc("plan.cpp", "-o", "plan")
    result, asked = map(int, project.run("./plan", ASCENDTILE_CHIP="310P").stdout.split())
    assert 0 < result <= asked <= find_chip("310P").capacity(Memory.UB)
    assert project.run("./plan", ASCENDTILE_CHIP="A2").stdout.endswith(" 0")


def test_a_program_on_a_chip_without_times_gives_counts(for_310p):
    said = for_310p.run("./shift", ASCENDTILE_PROFILE="1").stderr
    assert "no times" in said and "V 2, MTE3 2" in said and "512 written" in said and "us" not in said.split()

    files = ("--trace", "trace.json", "--html", "page.html")
    (launch,) = json.loads(command(for_310p, "profile", "--json", *files, "shift").stdout)["launches"]
    assert (launch["has_times"], launch["time_us"], launch["chip"]) == (False, None, "Ascend310P1")
    store = next(line for line in launch["lines"] if line["name"] == "DataCopy")
    assert f"{store['file']}:{store['line']}" == for_310p.here("shift.asc", "store")
    assert (store["pipe"], store["count"], store["written_bytes"]) == ("MTE3", 2, 512)
    trace = json.loads((for_310p.folder / "trace.json").read_text())
    assert "no times" in trace["otherData"]["note"] and not any("dur" in it for it in trace["traceEvents"])
    assert "no times" in (for_310p.folder / "page.html").read_text()


def test_check_reports_what_breaks_on_which_chip(project):
    project.write(shift_asc=PROGRAM)
    report = command(project, "check", "--chip", "A2,310P", "shift.asc", status=1).stderr.splitlines()
    line = project.here("shift.asc", "shift").rpartition(":")[2]
    assert report[0] == "Ascend910B1: no findings in 1 launch"
    assert report[1].startswith(f"{find_chip('310P').name}: 1 error")
    assert report[2].startswith(f"  shift.asc:{line}: error[illegal]: ShiftLeft does not exist on this chip")
    assert report[3].startswith("ascendtile check: fails on Ascend310P3;")


def test_the_cpu_debugger_runs_a_plain_function(project):
    """The unit tests of the 950's operators often wrap their kernel's class in one."""
    launch = "ICPU_RUN_KF(Shift, 2, (uint8_t*)x);"
    text = PROGRAM.replace("__global__ __vector__", "__aicore__").replace(
        "Shift<<<2, nullptr, nullptr>>>((uint8_t*)x);", launch
    )
    project.write(plain_asc=f'#include "tikicpulib.h"\n{text}').cc(
        "plain.asc", "--npu-arch=dav-3510", "-o", "plain"
    )
    assert project.run("./plain").stdout == "Ascend950PR_9589 7020\n"
