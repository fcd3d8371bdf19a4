"""C++ that BiSheng takes, and that the host's compiler would not take as it stands."""

import shutil

import numpy as np
import pytest
from native_rig import COMPILERS, HEAD, build, compile_only, marked

from ascendtile import Error
from ascendtile.toolchain import fallback

needs_clang = pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")

KERNEL = """
using Tile = const LocalTensor<float>&;
template <typename T> using Unary = void(const LocalTensor<T>&, const LocalTensor<T>&, const int32_t&);
template <typename T> using Library = void(const LocalTensor<T>&, const LocalTensor<T>&, const uint32_t);
using Repeated = void (*)(Tile, Tile, Tile, uint64_t, uint8_t, const BinaryRepeatParams&);

template <typename T, Unary<T>* op> __aicore__ void Apply(const LocalTensor<T>& tile, int count) {
  op(tile, tile, count);  // argument
}
template <Library<float>* op> __aicore__ void Map(Tile to, Tile from) { op(to, from, 8); }
__attribute__((noinline)) __aicore__ void Combine(Repeated op, Tile tile) {
  op(tile, tile, tile, 8, 1, {1, 1, 1, 8, 8, 8});  // pointer
}

template <typename... Ignored> __aicore__ TBuffAddr Peek(Tile tile, Ignored...) { return tile.address_; }

const __gm__ float squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
static volatile __gm__ int32_t total[8];
template <typename T> struct Ramp {
  constexpr static __gm__ T values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  SPECIALISED
};
const float onHost[16] = {1};

enum { ZERO, ONE, TWO };
constexpr int FOUR = -4;
static_assert(SIXTEEN + FLOAT_NUM_PER_BLK + TWO + FOUR == 22);
static_assert(sizeof(float16_t) == 2 && sizeof(float32_t) == 4);

extern "C" __global__ __aicore__ void run(__gm__ float* y, int form, int count) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 512);
  const LocalTensor<float> tile = buffer.Get<float>(), other = tile[64];
  GlobalTensor<float> table, out;
  table.SetGlobalBuffer((__gm__ float*)(form == 5 ? squares : form == 6 ? onHost + 8 : Ramp<float>::values));
  out.SetGlobalBuffer(y);
  DataCopy(tile, table, form == 5 ? count : 8);  // table
  PipeBarrier<PIPE_ALL>();
  switch (form) {
    case 0: Apply<float, Exp>(tile, count); break;
    case 1: Combine(count > 1 ? Repeated(Add) : Repeated(&AscendC::Mul<float>), tile[count - 1]); break;
    case 2: Map<Tanh<float, false>>(other, tile); PipeBarrier<PIPE_V>(); Adds(tile, other, 0.f, 8); break;
    case 3: Duplicate(tile, float(min(count, int64_t(5)) + 10 * max<int>(count, 3)), 8); break;
    case 4: total[0] = count; total[0] = total[0] + 1; Duplicate(tile, float(total[0]), 8); break;
    case 8: Duplicate(tile, float(17 % count), 8); break;  // remainder
    case 9: {
      LocalTensor<float> alias, moved;
      alias.SetAddr(Peek(tile, pipe));
      moved.InitBuffer(alias.address_.bufferAddr, 8);
      moved.address_.logicPos = uint8_t(TPosition::VECCALC);
      Adds(moved, alias, float(int(moved.GetSize())), 8);
      table.address_ = out.address_;
      out = table;
      break;
    }
    case 7: DataCopy(table, tile, 8); break;  // constant
  }
  PipeBarrier<PIPE_ALL>();
  DataCopy(out, tile, 8);
}
"""
PER_CORE = """
__BLOCK_LOCAL__ __inline__ int32_t mine[2], calls = 5;
static_assert(IsSameType<__bf16, bfloat16_t>::value);
extern "C" __global__ __mix__(1, 2) void run(__gm__ int32_t* y) {
  mine[1] = GetBlockIdx() + (g_coreType == AIC ? 100 : 0);
  ++calls;
  SyncAll<false>();
  if ASCEND_IS_AIV y[32 * GetBlockIdx()] = 10 * mine[1] + calls;
  CORE
}
"""
IN_CLASS = "template <int> __aicore__ void Step(); template <> __aicore__ void Step<1>() {}"
BY_ARGUMENT = """#include "kernel_operator.h"
__global__ __vector__ void k() {
  AscendC::LocalTensor<float> tile(AscendC::TPosition::VECCALC, 0, 64);
  Exp<float>(tile, tile, 64);
  MORE  // more
}
"""
# g++ 12 crashes on a local constant of a template that is a reference argument of another.
CRASHES_GCC = """
template <typename> __aicore__ void Unfold(const LocalTensor<float>& tile) {
  static constexpr IsResetLoad3dConfig config = {false, false};
  LoadData<float, config>(tile, tile, LoadData3DParamsV2<float>());
}
__global__ __cube__ void k() { Unfold<void>({}); }
"""
RAMP = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module", params=["", pytest.param(IN_CLASS, marks=needs_clang)], ids=["any", "clang"])
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialect")
    return folder, build(folder, KERNEL.replace("SPECIALISED", request.param))


@pytest.mark.parametrize(
    ("form", "count", "expected"),
    [
        (0, 8, np.exp(RAMP)),
        (1, 1, RAMP**2),
        (2, 8, np.tanh(RAMP)),
        (3, 8, 85),
        (3, 2, 32),
        (5, 8, RAMP**2),
        (9, 8, RAMP + 8),
    ],
)
def test_calls_are_values_and_tables_are_in_gm(built, form, count, expected):
    y = np.zeros(8, np.float32)
    built[1](y, form, count)
    np.testing.assert_allclose(y, np.broadcast_to(expected, 8), rtol=1e-5)


def test_a_variable_in_gm_is_written(built, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "off")
    y = np.zeros(8, np.float32)
    built[1](y, 4, 6)
    assert (y == 7).all()


@pytest.mark.parametrize(
    ("form", "count", "mark", "cause"),
    [
        (0, 2**16, "argument", "Exp"),
        (1, 2, "pointer", "Add"),
        (5, 16, "table", "bytes 0 to 64 of squares, which has 32"),
        (6, 8, "table", "outside the kernel's GM"),
        (7, 8, "constant", "writes to values, which is read-only"),
    ],
)
def test_a_fault_names_the_users_line(built, form, count, mark, cause):
    folder, kernel = built
    with pytest.raises(Error, match=cause) as raised:
        kernel(np.zeros(8, np.float32), form, count)
    assert raised.value.span == marked(folder, mark)


def test_a_remainder_by_zero_is_the_dividend_under_clang(built, request):
    (folder, kernel), y = built, np.zeros(8, np.float32)
    kernel(y, 8, -5)
    assert (y == 2).all()
    if "clang" in request.node.callspec.id:
        with pytest.warns(Warning, match=f"{marked(folder, 'remainder')}: .*divisor of zero"):
            kernel(y, 8, 0)
        assert (y == 17).all()


@pytest.mark.parametrize("core", ["", pytest.param("static_assert(g_coreType != MIX);", id="built twice")])
def test_each_core_has_its_own_block_local_variables(tmp_path, core):
    y = np.zeros((6, 32), np.int32)
    build(tmp_path, PER_CORE.replace("CORE", core))(y, blocks=3)
    np.testing.assert_array_equal(y[:, 0], 10 * np.arange(6) + 6)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_sources_own_min_and_max_come_first(tmp_path, compiler):
    text = """
    #include <algorithm>
    template <typename T> constexpr __aicore__ T min(T, T) { return 100; }
    inline [host, aicore] constexpr int64_t max(int64_t, int64_t) { return 200; }
    static_assert(min(1, 2) == 100 && max(1L, 2L) == 200 && min(1, 2L) == 1 && max(1.5f, 1) == 1.5f);
    namespace standard { using namespace std; static_assert(max(1, 2) == 2); }
    namespace huawei { using namespace AscendC::Std; static_assert(max(1, 2u) == 2); }
    """
    compile_only(tmp_path, text, compiler)


def test_a_sources_own_tiling_macro_stays(project):
    own = "#define GET_TILING_DATA(name, from) constexpr int name = 3\n"
    use = "__global__ __aicore__ void k(GM_ADDR t) { GET_TILING_DATA(data, t); static_assert(data == 3); }\n"
    project.write(k_asc=own + HEAD + use).cc("-c", "k.asc")


@needs_clang
def test_clang_builds_what_gcc_refuses_and_finds_the_real_fault(project):
    project.write(k_asc=BY_ARGUMENT.replace("MORE", "")).cc("-c", "k.asc")
    output = project.write(k_asc=BY_ARGUMENT.replace("MORE", "AscendC::Nothing();")).cc(
        "-c", "k.asc", status=1
    )
    assert f"{project.here('k.asc', 'more')}: error[unsupported]" in output
    assert "`AscendC::Nothing`" in output


@needs_clang
def test_clang_builds_what_crashes_gcc(project):
    project.write(k_asc=HEAD + CRASHES_GCC).cc("-c", "k.asc")


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_without_clang_the_remedy_is_to_install_it(project, monkeypatch):
    monkeypatch.setenv("CXX", "g++")
    monkeypatch.setattr(fallback, "find_clang", lambda: None)
    for text in BY_ARGUMENT.replace("MORE", ""), f"{HEAD}struct Work {{ {IN_CLASS} }};":
        assert "apt install clang" in project.write(k_asc=text).cc("-c", "k.asc", status=1)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("hccl/hccl_types.h", "does not provide HCCL"),
        ("opdev/op_executor.h", "does not provide the `op_api` layer"),
        ("aclnn_kernels/contiguous.h", "does not provide the `op_api` layer"),
        ("nowhere.h", "cannot find the header nowhere.h"),
    ],
)
def test_a_missing_header_is_named(project, header, cause):
    assert cause in project.write(k_asc=f'#include "{header}"\n').cc("-c", "k.asc", status=1).split("\n")[0]
