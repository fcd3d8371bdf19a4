"""Where the NaNs and overflows in a kernel's outputs were made."""

import subprocess
import sys

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from harness import snippet

import ascendtile
from ascendtile.emulator import CheckLevel, CheckSettings

NUMERICS = CheckSettings(CheckLevel.WARN, numerics=True)

# `x` holds 0 to 127, and `y` ones. Each case leaves its result in `y`.
START = """auto x = Ub<float>(0, 128), y = Ub<float>(512, 128), z = Ub<float>(1024, 512);
auto h = Ub<half>(4096, 128); auto n = Ub<int>(5120, 128); auto bits = Ub<uint8_t>(6144, 32);
constexpr float kInf = __builtin_inff(); CreateVecIndex(x, 0.f, 128); Duplicate(y, 1.f, 128); Sync();"""
EXP = "Exp overflows to inf at element 89 of the UB tensor at address 0, from 89"
EXP_LAST = EXP.replace("89", "127")
# The lines of a case; the line that is blamed and what is said of it, if any is; and what the notes say.
CASES = {
    "an overflow": (["Exp(x, x, 128);", "Adds(y, x, 1.f, 128);"], 0, EXP, "out[89] and 38 more"),
    "an overflow that becomes a NaN": (
        ["Exp(x, x, 128);", "Div(y, x, x, 128);"],
        0,
        EXP,
        "Div makes a NaN at element 89 of the UB tensor at address 512, from inf and inf",
    ),
    "a sigmoid": (["Exp(x, x, 128); Sync(); Adds(x, x, 1.f, 128);", "Div(y, y, x, 128);"],),
    "a meant infinity": (["Duplicate(y, -kInf, 64); Sync(); Add(y, y, x, 128);"],),
    "a mask": (["Duplicate(y, -kInf, 64); Sync(); Sub(y, y, x, 128);", "Exp(y, y, 128);"],),
    "a row that is all masked": (
        ["Duplicate(y, -kInf, 128);", "Sub(y, y, y, 128);"],
        1,
        "Sub makes a NaN at element 0 of the UB tensor at address 512, from -inf and -inf",
    ),
    "lanes that are not stored": (["Exp(x, x, 128);", "Adds(y, x, 0.f, 88);"],),
    "lanes that are written again": (["Exp(y, x, 128);", "Duplicate(y[88], 0.f, 40);"],),
    "lanes that are selected away": (
        [
            "CompareScalar(bits, x, 0.f, CMPMODE::GT, 128); Div(z, x, x, 128);",
            "Select(y, bits, z, 0.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128);",
        ],
    ),
    "a lane that is selected": (
        [
            "CompareScalar(bits, x, 5.f, CMPMODE::GT, 128); Adds(x, x, -3.f, 128);",
            "Div(z, x, x, 128);",
            "Select(y, bits, y, z, SELMODE::VSEL_TENSOR_TENSOR_MODE, 128);",
        ],
        1,
        "Div makes a NaN at element 3 of",
        "it reaches out[3]",
    ),
    "a gather": (
        [
            "Exp(x, x, 128); CreateVecIndex(n, 0, 128); Sync(); Muls(n, n, -4, 128);",
            "Adds(n, n, 508, 128);",
            "Gather(y, x, n.ReinterpretCast<uint32_t>(), 0, 1);",
        ],
        0,
        EXP_LAST,
        "it reaches out[0]",
    ),
    "a division by zero": (["Div(y, y, x, 128);"], 0, "Div makes inf at element 0 of"),
    "a narrowing cast": (
        [
            "Muls(x, x, 1000.f, 128);",
            "Cast(h, x, RoundMode::CAST_NONE, 128);",
            "Cast(y, h, RoundMode::CAST_NONE, 128);",
        ],
        1,
        "Cast overflows to inf at element 66 of the UB tensor at address 4096, from 66000",
    ),
    "a cast that hides a NaN": (
        [
            "Div(x, x, x, 128);",
            "Cast(n, x, RoundMode::CAST_RINT, 128);",
            "Cast(y, n, RoundMode::CAST_NONE, 128);",
        ],
        0,
        "Div makes a NaN at element 0 of",
        "Cast turns that NaN into 0",
    ),
    "a cast that clamps": (
        [
            "Muls(x, x, 1e20f, 128);",
            "Cast(n, x, RoundMode::CAST_RINT, 128);",
            "Cast(y, n, RoundMode::CAST_NONE, 128);",
        ],
    ),
    "bit operations": (
        [
            "Exp(x, x, 128);",
            "auto b = x.ReinterpretCast<uint16_t>(); Or(y.ReinterpretCast<uint16_t>(), b, b, 256);",
        ],
        0,
        EXP,
    ),
    "a sum that overflows": (
        ["Duplicate(x[64], 1e37f, 64);", "WholeReduceSum(y, x, 64, 2, 1, 1, 8);"],
        1,
        "WholeReduceSum overflows to inf at element 1 of the UB tensor at address 512, from many values",
    ),
    "the maxima of blocks": (
        ["Exp(x, x, 128);", "BlockReduceMax(y, x, 2, 64, 1, 1, 8);"],
        0,
        EXP,
        "out[11] and 4 more",
    ),
    "a minimum that leaves it out": (["Exp(x, x, 128);", "ReduceMin(y, x, z, 128);"],),
    "a sum through the scalar pipe": (["Exp(x, x, 128);", "ReduceSum(y, x, z, 128);"], 0, EXP),
    "repeats that accumulate": (
        ["Exp(x, x, 128);", "Add(y, x, y, 64, 2, {1, 1, 1, 0, 8, 0});"],
        0,
        EXP,
        "out[25]",
    ),
    "a broadcast block": (
        ["Exp(x, x, 128);", "Add(y, y, x[88], 64, 2, {1, 1, 0, 8, 8, 0});"],
        0,
        EXP,
        "out[1] and 111 more",
    ),
    "a sort": (
        ["Exp(x, x, 90); CreateVecIndex(n, 0, 128);", "Sort32(y, x[64], n.ReinterpretCast<uint32_t>(), 1);"],
        0,
        EXP,
        "it reaches out[0]",
    ),
    "scalar code that passes it on": (
        ["Exp(x, x, 128);", "y.SetValue(3, 2 * x.GetValue(127));"],
        0,
        EXP_LAST,
    ),
    "scalar code that makes it": (
        ["float a = x.GetValue(0), b = x.GetValue(1) - 1;", "y.SetValue(3, a / b);"],
        1,
        "scalar code makes a NaN for element 3 of the UB tensor at address 512, after reading 0 and 1",
    ),
    "scalar code that narrows": (
        [
            "Duplicate(h, half(0), 128);",
            "h.SetValue(2, half(x.GetValue(100) * 1000));",
            "Cast(y, h, RoundMode::CAST_NONE, 128);",
        ],
        1,
        "scalar code overflows to inf for element 2 of",
    ),
    "a scalar operand": (
        ["float scale = 1 / x.GetValue(0);", "Muls(y, y, scale, 128);"],
        0,
        "scalar code makes inf",
    ),
    "a constant after scalar code has overflowed": (
        ["y.SetValue(100, 1 / (1 + x.GetValue(9) * 1e38f));", "Duplicate(y, -kInf, 8);"],
    ),
    "a library call": (["Adds(x, x, -0.5f, 128);", "Log(y, x, 128);"], 1, "makes a NaN at element 0 of"),
    "a library call that chooses by masks": (
        ["Duplicate(z, 0.5f, 128); Adds(x, x, -1.f, 128);", "Power(y, x, z, Ub<uint8_t>(8192, 16384), 128);"],
        1,
        "makes a NaN",
        "it reaches out[0]",
    ),
    "bits that a mask drops": (
        [
            "Exp(x, x, 128); Duplicate(y, -kInf, 128); Duplicate(n, 0, 128);",
            "auto b = x.ReinterpretCast<uint16_t>(); And(b, b, n.ReinterpretCast<uint16_t>(), 256);",
            "auto c = y.ReinterpretCast<uint16_t>(); Or(c, b, c, 256);",
        ],
    ),
    "a workspace": (
        ["Exp(x, x, 128);", "DataCopy(workspace, x, 128);", "DataCopy(y, workspace[120], 8);"],
        0,
        EXP.replace("89", "120"),
    ),
    "a workspace that is not read": (["Exp(x, x, 128);", "DataCopy(workspace, x, 128);"],),
    "an atomic sum": (
        [
            "Duplicate(x, 3e38f, 128); Sync(); DataCopy(workspace, x, 128);",
            "SetAtomicAdd<float>(); DataCopy(workspace[8], x, 8); SetAtomicNone();",
            "DataCopy(y, workspace, 128);",
        ],
        1,
        "DataCopy overflows to inf at workspace[8], from 3e+38 and 3e+38",
    ),
}


def run_case(name):
    """The findings, with their lines counted from the case's first; and the output."""
    lines, firsts = [" ".join(START.split())], []
    for number, (steps, *_) in enumerate(CASES.values()):
        firsts.append(len(lines) + 2)
        lines += [f"if (which == {number}) {{", *(f"{step} Sync();" for step in steps), "}"]
    kernel = snippet(
        "\n".join([*lines, "DataCopy(out, y, 128);"]), which="int", out="float*", workspace="float*"
    )
    out, number = np.zeros(128, np.float32), list(CASES).index(name)
    found = kernel(checks=NUMERICS, which=number, out=out, workspace=np.zeros(128, np.float32)).findings
    return [(it.span.line - firsts[number], it) for it in found if it.kind == "numeric"], out


@pytest.mark.parametrize("name", CASES)
def test_ascend_c(name):
    found, out = run_case(name)
    if len(CASES[name]) == 1:
        assert not found, str(found[0][1])
        return
    _, line, cause, *notes = CASES[name]
    [(at, finding)] = found
    assert at == line and cause in finding.diagnostic.cause and finding.is_error, str(finding)
    assert all(note in str(finding) for note in notes), str(finding)
    assert "hides" in name or not np.isfinite(out).all()


def findings_of(func, *arguments):
    kernel = tilelang.compile(func, out_idx=-1)
    with ascendtile.checking(numerics=True) as findings:
        out = kernel(*arguments)
    np.testing.assert_array_equal(out, kernel(*arguments))
    return findings, out


@T.prim_func
def normalise(X: T.Tensor((60, 3, 8, 50), "float32"), Y: T.Tensor((60, 3, 8, 50), "float32")):
    with T.Kernel(60, threads=2) as cid:
        x, total = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8,), "float32")
        for k in T.serial(3):
            T.copy(X[cid, k, 0:8, 0:64], x)
            T.reduce_sum(x, total, dim=-1)
            for i, j in T.Parallel(8, 64):
                x[i, j] = x[i, j] / total[i]
            T.copy(x, Y[cid, k, 0:8, 0:64])


def test_the_block_and_the_element_are_the_users():
    x = np.ones((60, 3, 8, 50), np.float32)
    x[53, 1, 6] = 0
    [finding], y = findings_of(normalise, x)
    assert np.isnan(y).sum() == 50 and "/ total[i]" in finding.span.text
    assert finding.diagnostic.cause == "Div makes a NaN at x[6, 0], from 0 and 0"
    assert "on vector core 1 of block 53" in str(finding) and "Y[53, 1, 6, 0] and 49 more" in str(finding)


def test_a_nan_in_an_input_is_only_a_warning():
    x = np.ones((60, 3, 8, 50), np.float32)
    x[7, 2, 1, 30] = np.nan
    [finding], _ = findings_of(normalise, x)
    assert not finding.is_error and finding.span.text.startswith("def normalise")
    assert finding.diagnostic.cause == "a NaN in an output came in with X[7, 2, 1, 30]"


@T.prim_func
def product(
    A: T.Tensor((32, 48), "float16"), B: T.Tensor((48, 64), "float16"), C: T.Tensor((32, 64), "float16")
):
    with T.Kernel(1, threads=2):
        a, b = T.alloc_L1((32, 48), "float16"), T.alloc_L1((48, 64), "float16")
        grown, c = T.alloc_ub((32, 48), "float16"), T.alloc_L0C((32, 64), "float32")
        T.copy(A, grown)
        T.tile.exp(grown, grown)
        T.copy(grown, a)
        T.copy(B, b)
        T.gemm_v0(a, b, c, init=True)
        T.copy(c, C)


@pytest.mark.parametrize(
    ("left", "right", "line", "says"),
    [
        (12, 1, "T.tile.exp", ["overflows to inf at grown[21, 37], from 12", "C[21, 0] and 63 more"]),
        (12, 0, "T.tile.exp", ["grown[21, 37]", "Mmad makes a NaN at c[21, 50]", "it reaches C[21, 50]\n"]),
        (
            10,
            4,
            "T.copy(c, C)",
            ["Fixpipe overflows to inf at C[21, 50], from 88", "the cube core of block 0"],
        ),
        (0, np.nan, "def product", ["came in with B[37, 50]", "C[0, 50] and 31 more"]),
    ],
)
def test_through_both_cores(left, right, line, says):
    a, b = np.zeros((32, 48), np.float16), np.ones((48, 64), np.float16)
    a[21, 37], b[37, 50] = left, right
    findings, _ = findings_of(product, a, b)
    assert all(finding.span.text.startswith(line) for finding in findings)
    assert any(all(part in f"{finding}\n" for part in says) for finding in findings), list(map(str, findings))


PROGRAM = """
#include "acl/acl.h"
#include "kernel_operator.h"
__global__ __aicore__ void Share(GM_ADDR x, GM_ADDR y) {
  __gm__ float *from = (__gm__ float*)x, *to = (__gm__ float*)y;
  for (int at = 0; at < 4; ++at) to[at] = from[at] / from[at];
}
int main() {
  float values[4] = {1, 2, 0, 4};
  uint8_t *x, *y;
  aclInit(nullptr), aclrtSetDevice(0);
  aclrtMalloc((void**)&x, 16, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&y, 16, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(x, 16, values, 16, ACL_MEMCPY_HOST_TO_DEVICE);
  Share<<<1, nullptr, nullptr>>>(x, y);
  return aclrtSynchronizeDevice();
}
"""


def test_a_step_of_a_function_is_named():
    @T.prim_func
    def main(X: T.Tensor((64,), "float32"), Y: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=1):
            for j in T.Parallel(64):
                Y[j] = T.sin(X[j])

    with ascendtile.checking(numerics=True) as findings:
        tilelang.compile(main, out_idx=-1)(np.full(64, 3e7, np.float32))
    assert "sin is NaN from 2**24 on" in str(findings[0])


def test_a_program_with_raw_pointers(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "ascendtile", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "share.asc").write_text(PROGRAM)
    assert run("cc", "share.asc", "-o", "share").returncode == 0
    assert run("check", "share").returncode == 0
    done = run("check", "--numerics", "share")
    assert done.returncode == 1
    assert "share.asc:6: error[numeric]: scalar code makes a NaN for y[2]" in done.stderr
