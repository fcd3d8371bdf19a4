"""Elements of an allocated output that nothing writes, by each way to a launch."""

import shutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from project_rig import EXAMPLE

import ascendtile
from ascendtile.opdef.padding import fresh_output
from ascendtile.operators import Graph, Launch, Library, each, operator, plan


@pytest.fixture(autouse=True)
def default_level(monkeypatch):
    monkeypatch.delenv("ASCENDTILE_CHECK", raising=False)


def row_copy(rows, step=1, columns=32):
    @T.prim_func
    def copy_rows(X: T.Tensor((rows, 32), "float16"), Y: T.Tensor((rows, 32), "float16")):
        with T.Kernel(rows // 4) as (cid, vid):
            row = T.alloc_ub(columns, "float16")
            for k in range(0, 2, step):
                T.copy(X[4 * cid + 2 * vid + k, :columns], row)
                T.copy(row, Y[4 * cid + 2 * vid + k, :columns])

    return copy_rows


def halves(rows):
    return np.random.default_rng(0).random((rows, 32)).astype(np.float16)


@pytest.mark.parametrize(
    ("rows", "options", "says"),
    [
        (10, {}, "64 of the 320 elements of its output Y unwritten: Y[8, 0] to Y[9, 31]\n"),
        (
            8,
            {"step": 2},
            "128 of the 256 elements of its output Y unwritten: Y[1, 0] to Y[1, 31], and others",
        ),
        (4, {"columns": 31}, "4 of the 128 elements of its output Y unwritten: Y[0, 31], and others up to"),
    ],
)
def test_each_launch_raises_at_the_kernel(rows, options, says):
    kernel = tilelang.compile(row_copy(rows, **options), out_idx=-1)
    for _ in range(2):
        with pytest.raises(ascendtile.HazardError) as raised:
            kernel(halves(rows))
        assert raised.value.kind == "uninitialised" and says in str(raised.value)
        assert raised.value.span.text.startswith("def copy_rows")


def test_sizes_that_come_with_the_call():
    kernel = tilelang.compile(row_copy(T.symbolic("rows")), out_idx=-1)
    for rows in (0, 8):
        np.testing.assert_array_equal(kernel(halves(rows)), halves(rows))
    with pytest.raises(ascendtile.HazardError, match="96 of the 96 elements"):
        kernel(halves(3))  # Its grid is empty.


def test_a_given_output_and_a_profile_are_not_judged(monkeypatch):
    y = np.ones((10, 32), np.float16)
    tilelang.compile(row_copy(10))(halves(10), y)
    assert (y[8:] == 1).all()
    kernel = tilelang.compile(row_copy(10), out_idx=-1)
    assert kernel.profile(halves(10)).time_us > 0
    monkeypatch.setenv("ASCENDTILE_CHECK", "off")
    np.testing.assert_array_equal(kernel(halves(10))[:8], halves(10)[:8])


def test_a_comment_allows_it():
    @T.prim_func
    def first(Y: T.Tensor((64,), "int32")):  # ascendtile: allow[uninitialised]
        with T.Kernel(1):
            Y[0] = 5

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.asarray(tilelang.compile(first, out_idx=0)())[0] == 5


def part_copy(size, begin, end):
    @T.prim_func
    def copy_part(source: T.Tensor((size,), "float16"), target: T.Tensor((size,), "float16")):
        with T.Kernel(1):
            tile = T.alloc_ub(end - begin, "float16")
            T.copy(source[begin:end], tile)
            T.copy(tile, target[begin:end])

    return copy_part


@operator("Head", inputs="x", outputs="y", supports=each("float16", "FRACTAL_NZ"), keeps_padding=True)
def head(x, y, *, rows: int):
    return part_copy(256, 0, 16 * rows)


@operator("Pieces", inputs="x", outputs="y", supports=each("float16", "ND"))
def pieces(x, y, *, resume: int):
    return [Launch(part_copy(64, 0, 32), (x, y)), Launch(part_copy(64, resume, 64), (x, y))]


def test_the_kernels_of_an_operator_are_judged_together():
    x = halves(2)
    np.testing.assert_array_equal(pieces(x, resume=32), x)
    with pytest.raises(ascendtile.HazardError, match="16 of the 64 elements"):
        pieces(x, resume=48)


def test_the_padding_of_a_heavy_format_needs_no_writing():
    def run(rows):
        graph = Graph(library=Library(head))
        graph.output(graph.node("Head", graph.input("x", (5, 16), "float16"), rows=rows), "y")
        return plan(graph).run(x=x)["y"]

    x = halves(5)[:, :16].copy()
    np.testing.assert_array_equal(run(5), x)
    with pytest.raises(ascendtile.HazardError, match="16 of the 256 elements"):
        run(4)


@pytest.mark.parametrize("format", ["FRACTAL_NZ", "NC1HWC0", "FRACTAL_Z"])
def test_padding_is_where_a_conversion_puts_it(format):
    graph, shape = Graph(), (3, 19, 2, 5)
    graph.output(graph.input("x", shape, "float16", "NCHW"), "y", format=format)
    stored = plan(graph).run(x=np.ones(shape, np.float16))["y"]
    np.testing.assert_array_equal(fresh_output(stored, shape, "NCHW", format)._padding, stored.ravel() == 0)


def test_a_project_that_skips_its_first_element(tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "project") / "op_kernel/scale_shift.cpp"
    source.write_text(source.read_text().replace("at = begin;", "at = begin ? begin : 1;"))
    scale_shift, x = ascendtile.load_operator(tmp_path / "project"), np.ones(100, np.float32)
    with pytest.raises(ascendtile.HazardError, match=r"1 of the 100 elements .* y\[0\]") as raised:
        scale_shift(x, scale=2)
    assert "void scale_shift(" in raised.value.span.text
    assert scale_shift(x, scale=2, out=np.zeros_like(x))[:2].tolist() == [0, 2]


KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void front(GM_ADDR x, GM_ADDR y) {
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer((__gm__ float*)x);
  to.SetGlobalBuffer((__gm__ float*)y);
  LocalTensor<float> tile(TPosition::VECCALC, 0, 16);
  DataCopy(tile, from, 16);
  PipeBarrier<PIPE_ALL>();
  DataCopy(to, tile, 16);
}
"""


def test_a_torch_op_is_judged_if_its_output_is_made_empty(tmp_path):
    torch = pytest.importorskip("torch")
    (source := tmp_path / "front.cpp").write_text(KERNEL)
    kernel, x = ascendtile.compile_ascendc(source, "front"), torch.ones(24)
    assert (
        ascendtile.torch_op(kernel, "tests::front_of_zeros", outputs={"y": torch.zeros_like})(x).sum() == 16
    )
    op = ascendtile.torch_op(kernel, "tests::front", outputs={"y": lambda x: x.new_empty(x.shape)})
    with pytest.raises(ascendtile.HazardError, match=r"y\[16\] to y\[23\]"):
        op(x)


MAIN = """#include "acl/acl.h"
#include <cstdlib>
#include <initializer_list>
__global__ __aicore__ void pad(GM_ADDR workspace, GM_ADDR y) {
  LocalTensor<float> tile(TPosition::VECCALC, 0, 16);
  Duplicate(tile, 1.f, 8);
  for (GM_ADDR address : {workspace, y, y + 32}) {
    PipeBarrier<PIPE_ALL>();
    GlobalTensor<float> to;
    to.SetGlobalBuffer((__gm__ float*)address);
    DataCopy(to, tile, 16);
  }
}
int main(int count, char** argv) {
  uint8_t *x, *y, *z, host[96] = {};
  aclrtMalloc((void**)&x, 64, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&y, 64, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&z, 96, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(x, 64, host, atoi(argv[1]), ACL_MEMCPY_HOST_TO_DEVICE);
  front<<<1, nullptr, nullptr>>>(x, y);
  front<<<1, nullptr, nullptr>>>(y, z);
  if (count > 3) pad<<<1, nullptr, nullptr>>>(y, z);
  aclrtSynchronizeDevice();
  aclrtMemcpy(host, 96, z, atoi(argv[2]), ACL_MEMCPY_DEVICE_TO_HOST);
}
"""


def test_a_program_ends_when_it_fetches_what_came_from_unfilled_memory(tmp_path):
    def run(*command):
        return subprocess.run(list(map(str, command)), capture_output=True, text=True)

    (source := tmp_path / "main.asc").write_text(KERNEL + MAIN)
    tool, program = (sys.executable, "-m", "ascendtile"), tmp_path / "main"
    assert run(*tool, "cc", source, "-o", program).returncode == 0
    for size in (64, 40):
        assert (run(program, size, size).returncode, run(program, size, size).stderr) == (0, "")
    done = run(program, 40, 44)
    assert done.returncode == 1 and "stores undefined values within bytes 40 to 64" in done.stderr
    assert run(*tool, "check", program, 40, 44).stderr.endswith("1 error in 2 launches\n")
    # Padding that comes from UB may go to a workspace, or to a part of an output that stays on the device.
    assert (run(program, 64, 64, "pad").returncode, run(program, 64, 64, "pad").stderr) == (0, "")
    # The second row covers the padding of the first, but leaves its own.
    done = run(program, 64, 68, "pad")
    assert done.returncode == 1 and "stores undefined values within bytes 32 to 64 of y" in done.stderr
