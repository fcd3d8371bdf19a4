"""Programs that `ascendtile cc` builds, run as a user runs them."""

import re

import numpy as np
import pytest

from ascendtile import KernelWarning

SCALE = """
#include "kernel_operator.h"
namespace demo {
template <typename T, int kTile>
__global__ __vector__ void Scale(__gm__ T* source, __gm__ T* result, T factor) {
  using namespace AscendC;
  GlobalTensor<T> from, to;
  from.SetGlobalBuffer(source + GetBlockIdx() * kTile);
  to.SetGlobalBuffer(result + GetBlockIdx() * kTile);
  LocalTensor<T> tile(TPosition::VECCALC, 0, kTile);
  DataCopy(tile, from, kTile);  // load
  PipeBarrier<PIPE_ALL>();
  Muls(tile, tile, factor, kTile);
  PipeBarrier<PIPE_ALL>();
  DataCopy(to, tile, kTile);
  PipeBarrier<PIPE_ALL>();
}
}
"""

MAIN = r"""
#include <cerrno>
#include <initializer_list>
#include "acl/acl.h"
#include "scale.h"
#include "tiling/platform/platform_ascendc.h"
#include "utils/debug/asc_printf.h"
#include "utils/log/asc_cpu_log.h"
using namespace AscendC;
static_assert(std::is_same_v<decltype(Std::move(Std::forward<int&>(errno))), int&&>);
static_assert(std::is_same_v<Std::add_lvalue_reference_t<const void>, const void>);
static_assert(std::is_same_v<Std::add_rvalue_reference_t<int[2]>, int (&&)[2]>);

#define KERNEL(kind, name) extern "C" __global__ kind void name()
#define LAUNCH(kernel, blocks) kernel<<<blocks, nullptr, stream>>>
__aicore__ inline void Introduce() { printf("%s%d ", ASCEND_IS_AIC ? "c" : "v", GetBlockIdx()); }
KERNEL(__vector__, Vector) { Introduce(); }
KERNEL(__cube__, Cube) { Introduce(); }
KERNEL(__schedmode__(1) __mix__(1, RATIO), Pair) { Introduce(); }
KERNEL(__aicore__, Scalar) { Introduce(); }
KERNEL(__aicore__, Late) {
  Introduce();
#if __NPU_ARCH__ != 2201
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
#else
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
#endif
}
KERNEL(__vector__, Raw) {
  LocalTensor<int32_t> tile(TPosition::VECCALC, 64, 8);
  *(__ubuf__ int32_t*)tile.GetPhyAddr() = 5;
  reinterpret_cast<__ubuf__ int32_t*>(tile[1].GetPhyAddr())[0] = 6;
  printf("%d %d %f", tile.GetValue(0), tile.GetValue(1), half(0.5));
}
KERNEL(__vector__, Widen) {
  LocalTensor<uint8_t> bytes(TPosition::VECCALC, 0, 256);
  LocalTensor<half> halves(TPosition::VECCALC, 0, 256);
  for (int i = 0; i < 256; ++i) bytes.SetValue(i, i);
  Cast(halves, bytes, RoundMode::CAST_NONE, 256);  // widen
  for (int i = 0; i < 256; ++i) printf("%d ", int(float(halves.GetValue(i))));
}
__global__ __vector__ void Inspect(__gm__ float* x) {
  TRACE_START(TraceId::USER_DEFINE_0);
  LocalTensor<int32_t> tile(TPosition::VECCALC, 64, 8);
  tile.SetValue(0, 77);
  x[0] = 2.5f;
  AscendCUtils::SetOverflow(0);
  ascendc_assert(GetSaturationFlag<SaturationMode::FLOAT>());
  asc_time_stamp(1);
  asc_dump((__ubuf__ int32_t*)tile.GetPhyAddr(), 1, 1);
  asc_dump(x, 2, 1);
}

int main(int, char** argv) {
  auto is = [&](const char* name) { return !strcmp(argv[1], name); };
  constexpr size_t kBytes = 4 * 64 * sizeof(float);
  float host[4 * 64], *x, *y;
  aclrtStream stream;
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  aclrtMalloc((void**)&x, kBytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&y, kBytes, ACL_MEM_MALLOC_HUGE_FIRST);  // y
  if (is("scale")) {
    fread(host, 1, kBytes, fopen("x.bin", "rb"));
    aclrtMemcpyAsync(x, kBytes, host, kBytes, ACL_MEMCPY_HOST_TO_DEVICE, stream);
    demo::Scale<float,
                64><<<atoi(argv[2]),
                      0>>>(x, y, 1.5f);
    aclrtSynchronizeDevice();
    aclrtMemcpy(host, kBytes, y, kBytes, ACL_MEMCPY_DEVICE_TO_HOST);
    fwrite(host, 1, kBytes, fopen("y.bin", "wb"));
  }
  if (is("types")) {
    for (auto kernel : {Vector, Cube, Pair, Scalar, Late}) LAUNCH(kernel, 2)(), printf("%c", '\n');
  }
  if (is("raw")) LAUNCH(Raw, 1)();
  if (is("freed")) aclrtFree(x);
  if (is("freed") || is("host")) demo::Scale<float, 64><<<1, 0, stream>>>(is("host") ? host : x, y, 1);
  if (is("copy")) aclrtMemcpy(y + 1, kBytes, host, kBytes, ACL_MEMCPY_HOST_TO_DEVICE);  // copy
  if (is("recover")) {
    demo::Scale<float, 64><<<5>>>(x, y, 1);
    LAUNCH(Raw, 1)();
    printf("%d %d ", aclrtSynchronizeStream(stream), aclrtSynchronizeDevice());
    puts(aclGetRecentErrMsg());
    aclrtResetDevice(0);
    LAUNCH(Raw, 1)();
    printf(" %d", aclrtSynchronizeDevice());
  }
  if (is("inspect")) {
    Inspect<<<1>>>(x);
    ASC_CPU_LOG_INFO("%d blocks", 1);  // log
  }
  if (is("widen")) LAUNCH(Widen, 1)();
  if (is("chip")) {
    auto* platform = platform_ascendc::PlatformAscendCManager::GetInstance();
    uint64_t ub;
    platform->GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    printf("%s %u %u %lu", aclrtGetSocName(), platform->GetCoreNumAic(), platform->GetCoreNumAiv(), ub);
  }
  if (is("codes")) {
    aclrtEvent event;
    float time = -1;
    const aclError codes[] = {
        aclrtCreateEvent(&event), aclrtEventElapsedTime(&time, event, event), aclrtRecordEvent(event, stream),
        aclrtEventElapsedTime(&time, event, event), aclrtMemset(y, 4, 0, 8), aclrtFreeHost(y), aclrtFree(y),
        aclrtFree(y), aclrtDestroyStream(stream), aclrtSynchronizeStream(stream),
        aclrtSynchronizeStream(nullptr), aclrtSetDevice(1), aclrtMalloc((void**)&y, -1, {})};
    for (aclError code : codes) putchar(code ? 'x' : '.');
    printf(" %g %s", time, aclGetRecentErrMsg());
  }
}
"""


@pytest.fixture(scope="module")
def demo(shared_project):
    shared_project.write(scale_h=SCALE, main_asc=MAIN)
    flags = ("--npu-arch=dav-2201", "-mllvm", "-cce-aicore-stack-size=0x8000", "-lascendcl", "-Wall", "-fPIC")
    shared_project.cc("main.asc", "-D", "RATIO=1", "--npu-soc=Ascend910B3", *flags, "-o", "demo")
    np.random.default_rng(0).random(256, np.float32).tofile(shared_project.folder / "x.bin")
    return shared_project


def test_a_template_kernel_in_a_header_computes(demo):
    assert demo.run("./demo", "scale", "4").stderr == ""
    x, y = (np.fromfile(demo.folder / name, np.float32) for name in ("x.bin", "y.bin"))
    np.testing.assert_array_equal(y, x * np.float32(1.5))


def test_each_kernel_runs_on_its_own_cores(demo):
    lines = demo.run("./demo", "types").stdout.splitlines()
    expected = ["v0 v1", "c0 c1", "c0 c1 v0 v1", "v0 v1", "c0 c1 v0 v1 v2 v3"]
    assert [" ".join(sorted(line.split())) for line in lines] == expected


def test_device_code_has_ub_pointers_and_its_own_printf(demo):
    assert demo.run("./demo", "raw").stdout == "5 6 0.500000"


def test_dumps_find_the_memory_of_a_pointer_and_logs_follow_their_level(demo):
    done = demo.run("./demo", "inspect", ASCEND_GLOBAL_LOG_LEVEL="1")
    assert re.fullmatch(r".*core 0.*\n.*UB.*\n\[77\]\n.*core 0.*\n.*GM.*\n\[2\.50*\]\n", done.stdout)
    assert done.stderr == f"{demo.here('main.asc', 'log')}: info: 1 blocks\n"
    assert demo.run("./demo", "inspect", ASCEND_GLOBAL_LOG_LEVEL="2").stderr == ""


def test_a_fault_names_the_header_line_and_the_parameter(demo):
    report = demo.run("./demo", "scale", "5", status=1).stderr.splitlines()
    cause = "DataCopy reads bytes 1024 to 1280 of source, which has 1024"
    assert report[0] == f"{demo.here('scale.h', 'load')}: error[out-of-bounds]: {cause}"
    assert report[1] == "    DataCopy(tile, from, kTile);  // load"


def test_after_a_fault_the_host_goes_on_with_an_error_code_until_it_resets_the_device(demo):
    done = demo.run("./demo", "recover", status=1)
    cause = "DataCopy reads bytes 1024 to 1280 of source, which has 1024"
    assert done.stdout == f"507015 507015 {cause}\n5 6 0.500000 0"
    assert done.stderr.count("error[") == 1


def test_a_short_cast_that_widens_in_place_works_but_is_illegal_and_a_race(demo):
    done = demo.run("./demo", "widen", ASCENDTILE_CHECK="warn")
    assert list(map(int, done.stdout.split())) == list(range(256))
    place = demo.here("main.asc", "widen")
    assert done.stderr.startswith(
        f"{place}: warning[illegal]: Cast has a destination and a source that overlap"
    )
    assert f"{place}: warning[race]: Cast has overlapping" in done.stderr
    assert f"{place}: error[illegal]" in demo.run("./demo", "widen", status=1).stderr
    assert demo.run("./demo", "widen", ASCENDTILE_CHECK="off").stderr == ""


@pytest.mark.parametrize("memory", ["freed", "host"])
def test_a_kernel_cannot_use_what_is_not_device_memory(demo, memory):
    report = demo.run("./demo", memory, status=1).stderr
    assert report.startswith(f"{demo.here('scale.h', 'load')}: error[out-of-bounds]")


def test_a_host_copy_is_held_to_its_allocation(demo):
    report = demo.run("./demo", "copy", status=1).stderr
    assert report.startswith(
        f"{demo.here('main.asc', 'copy')}: error[out-of-bounds]: aclrtMemcpy writes bytes 4"
    )
    assert f"allocated at {demo.here('main.asc', 'y')}, which has 1024" in report


@pytest.mark.parametrize("blocks", ["0", "65536"])
def test_the_number_of_blocks_is_limited(demo, blocks):
    assert "error[illegal]: a launch has 1 to 65535" in demo.run("./demo", "scale", blocks, status=1).stderr


def test_misused_host_calls_return_codes_and_warn(demo):
    done = demo.run("./demo", "codes")
    assert done.stdout.startswith(".x..xx.x.x.xx 0 aclrtMalloc cannot allocate")
    assert done.stderr.count("warning[argument]") == 7


@pytest.mark.parametrize(
    ("chip", "expected"),
    [
        ("", "Ascend910B3 20 40"),
        ("Ascend910B", "Ascend910B3 20 40"),
        ("910b1", "Ascend910B1 24 48"),
        ("A3", "Ascend910_93 24 48"),
    ],
)
def test_the_environment_overrides_the_chip_of_the_build(demo, chip, expected):
    assert demo.run("./demo", "chip", ASCENDTILE_CHIP=chip).stdout == f"{expected} {192 * 1024 - 256}"


@pytest.mark.parametrize("variable", ["ASCENDTILE_CHIP", "ASCENDTILE_THREADS"])
def test_a_bad_setting_is_named(demo, variable):
    assert (
        f"error[config]: {variable} is '0'" in demo.run("./demo", "chip", status=1, **{variable: "0"}).stderr
    )


def test_a_program_needs_nothing_from_the_cache(demo):
    assert "ascendtile" not in demo.run("./demo", LD_TRACE_LOADED_OBJECTS="1").stdout


PER_CORE = r"""
#include "kernel_operator.h"
#ifdef __DAV_C220_CUBE__
constexpr int kSize = 1;
#elif defined(__DAV_C220_VEC__)
constexpr int kSize = 2;
#endif
struct OnCube { static constexpr const char* cube = "cube"; };
struct OnVector { static constexpr const char* vector = "vector"; };
__gm__ int shared = 0;
template <typename Core> __aicore__ inline void Say() {
  if ASCEND_IS_AIC printf("%s %d %d\n", Core::cube, kSize, shared);
  if ASCEND_IS_AIV printf("%s %d %d\n", Core::vector, kSize, shared);
}
extern "C" __global__ __mix__(1, 1) void both(GM_ADDR) {
  Say<std::conditional_t<g_coreType == AscendC::AIC, OnCube, OnVector>>();
}
"""
PER_CORE_MAIN = """
#include <stdio.h>
#include "aclrtlaunch_both.h"
extern int shared;
extern "C" __global__ __aicore__ void both(uint8_t*);
struct Once { Once() { puts("constructed"); } } once;
int main() {
  shared = 7;
  both<<<1>>>(NULL);
  ++shared;
  ACLRT_LAUNCH_KERNEL(both)(1, nullptr, nullptr);
}
"""


def test_a_source_that_tests_the_core_at_compile_time_is_built_for_each(project):
    project.write(both_asc=PER_CORE, main_cpp=PER_CORE_MAIN).cc("main.cpp", "both.asc")
    lines = project.run("./a.out").stdout.splitlines()
    assert sorted(lines) == ["constructed", "cube 1 7", "cube 1 8", "vector 2 7", "vector 2 8"]


FILL = """
#include "kernel_operator.h"
struct Shape { int count; float step; };
extern "C" __global__ __aicore__ void fill(GM_ADDR out, Shape shape, float start) {
  AscendC::InitSocState();
  AscendC::TPipe pipe;
  AscendC::GlobalTensor<float> to;
  to.SetGlobalBuffer((__gm__ float*)out + AscendC::GetBlockIdx() * shape.count);
  for (int i = 0; i < shape.count; ++i) to.SetValue(i, start + AscendC::GetBlockIdx() + i * shape.step);
}
"""
FILL_MAIN = """
#include "tikicpulib.h"
struct Shape { int count; float step; } shape{16, 0.5f};
#ifdef ASCENDC_CPU_DEBUG
extern "C" __global__ __aicore__ void fill(GM_ADDR out, Shape shape, float start);
#else
#include "aclrtlaunch_fill.h"
#endif
int main() {
  float* out = (float*)AscendC::GmAlloc(32 * sizeof(float));
#ifdef ASCENDC_CPU_DEBUG
  AscendC::SetKernelMode(KernelMode::AIC_MODE);
  ICPU_RUN_KF(fill, 2, (uint8_t*)out, shape, 10);
#else
  ACLRT_LAUNCH_KERNEL(fill)(2, nullptr, out, &shape, 10);
#endif
  for (int i = 0; i < 32; ++i) printf("%g ", out[i]);
  AscendC::GmFree(out);
}
"""


@pytest.mark.parametrize(
    "commands",
    [
        ["main.cpp fill.cpp"],
        ["-c fill.cpp", "--run-mode=cpu main.cpp fill.o"],
        ["-lib fill.cpp -o libfill.a", "--run-mode cpu main.cpp -L. -lfill"],
        ["-shared fill.cpp -o libfill.so", "--run-mode=cpu main.cpp libfill.so"],
    ],
)
def test_the_other_launch_forms_and_products(project, commands):
    project.write(fill_cpp=FILL, main_cpp=FILL_MAIN)
    for command in commands:
        project.cc(*command.split())
    values = np.array(project.run("./a.out").stdout.split(), float)
    np.testing.assert_array_equal(values, (10 + np.arange(2)[:, None] + np.arange(16) / 2).ravel())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("AscendC::Teleport(x, 1);", "[unsupported]: the emulator does not provide `AscendC::Teleport`"),
        ("AscendC::Portal<int> p;", "[unsupported]: the emulator does not provide `AscendC::Portal`"),
        (
            "x.Teleport();",
            "[unsupported]: the emulator does not provide `AscendC::LocalTensor<half>::Teleport`",
        ),
        ("aclrtTeleport(1);", "[unsupported]: the emulator does not provide `aclrtTeleport`"),
        ("AscendC::Matmul<int, int> product;", "[name]: `AscendC::Matmul` is not declared"),
        (
            "void Plan(TConv3DApiTiling* plan);",
            "[unsupported]: the emulator does not provide the Conv3D objects",
        ),
        ("Reg::RegTensor<half> r;", "[name]: `Reg` is not declared: it belongs to vector functions"),
        (
            '#include "aclnnop/aclnn_add.h"',
            "[unsupported]: the emulator does not provide CANN's prebuilt operators",
        ),
        ("AscendC::Exp(x);", "[type]: the emulator has no form of this call"),
        ("int y = tpyo;", "[name]: `tpyo` is not declared"),
        ('#include "absent.h"', "[name]: cannot find the header absent.h"),
        ("k<<<1, 0>>(x);", "[syntax]: this launch has no"),
    ],
)
def test_a_compile_error_is_one_message_at_the_users_line(project, line, expected):
    body = f"__global__ __vector__ void k() {{\n  AscendC::LocalTensor<half> x;\n{line}  // bad\n}}\n"
    project.write(k_h=body, k_asc='#include "kernel_operator.h"\n#include "k.h"\n')
    report = project.cc("-c", "k.asc", status=1)
    assert report.startswith(f"{project.here('k.h', 'bad')}: error{expected}")
    assert len(report.splitlines()) == 3
    assert not (project.folder / "k.o").exists()


TILED = """#include "kernel_operator.h"
struct Sizes { int count; };
__global__ __vector__ void k(GM_ADDR tiling) {
  GET_TILING_DATA_PTR_WITH_STRUCT(Sizes, sizes, tiling);  // macro
}
"""
LAUNCHER = "__global__ __vector__ void k(GM_ADDR); void Go(uint8_t* tiling) { k<<<1>>>(tiling); }"


@pytest.mark.parametrize("sources", [["both.asc"], ["k.asc", "go.asc"]])
def test_tiling_macros_draw_a_warning_in_a_direct_launch(project, sources):
    project.write(k_asc=TILED, go_asc=LAUNCHER, both_asc=TILED + LAUNCHER)
    with pytest.warns(KernelWarning, match="no tiling macros in a direct-launch") as caught:
        project.cc("-c", *sources)
    assert [f"{it.filename}:{it.lineno}" for it in caught] == [project.here(sources[0], "macro")]


@pytest.mark.filterwarnings("error")
def test_tiling_macros_draw_no_warning_without_a_direct_launch(project):
    project.write(k_asc=TILED).cc("-c", "k.asc")


def test_an_error_quotes_the_file_as_it_is_now(project):
    for line in ("int first = absent;", "int then = still_absent;"):
        assert f"\n    {line}\n" in project.write(k_cpp=line).cc("-c", "k.cpp", status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("", 2, "no source"),
        ("k.asc -o", 2, "-o needs a value"),
        ("k.asc --frobnicate", 2, "unknown option --frobnicate"),
        ("k.asc -o k.asc", 2, "would overwrite"),
        ("k.asc --cce-auto-sync=maybe", 2, "on or off"),
        ("absent.asc", 1, "absent.asc is not a file"),
        ("k.asc --npu-arch=dav-1001", 1, "has no dav-1001"),
        ("k.asc --npu-soc=Ascend910A", 1, "unknown chip"),
        ("k.asc", 1, "the program has no `main`"),
        ("k.asc -Dstart=main", 1, "nothing defines `absent()`"),
        ("-c k.asc -o no/such/k.o", 1, "cannot write no/such/k.o"),
    ],
)
def test_a_bad_command_is_explained(project, arguments, status, expected):
    project.write(k_asc="int absent(); int start() { return absent(); }")
    assert expected in project.cc(*arguments.split(), status=status)
