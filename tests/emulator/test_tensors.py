"""Tensors, their elements and layouts, and the calls that print or fill them."""

import numpy as np
import pytest
from harness import cases, snippet

PRELUDE = """
#include <assert.h>
#define START int at = 0; auto t = Ub<int>(64, 64); auto h = Ub<half>(512, 16);
#define LOG(...) log.SetValue(at++, __VA_ARGS__)
using Grid = Layout<Shape<Std::Int<4>, Std::Int<8>>, Stride<Std::Int<8>, Std::Int<1>>>;
struct Pair { int a, b; };
"""
VALUES = {
    "sizes": (
        "LOG(t[8].GetSize()); LOG(t[8].GetPhyAddr(2)); LOG(t.ReinterpretCast<half>()[3].GetSize());"
        "t.SetSize(5); LOG(t.GetLength()); LOG(t.ReinterpretCast<int4b_t>()[4].GetSize());",
        [56, 104, 125, 20, 36],
    ),
    "references": (
        "t(0) = 5; t(1) = t(0); t(1) *= t(0) + 1; LOG(t(1)++); LOG(t(1)); log(at++) = t(0) < t(1);"
        "h(0) = 1.5f; h(1) = h(0) * 3; h(1) += h(0); const half sum = h(1); LOG(sum);",
        [30, 31, 1, 6],
    ),
    "a named reference is a copy": (
        "t(0) = 1; auto kept = t(0); t(0) = 2; LOG(kept); kept += 10; LOG(kept); LOG(t(0));",
        [1, 11, 2],
    ),
    "raw pointers": (
        "t.SetValue(3, 9); int* p = (int*)(::ascendtile::UbPointer)t.GetPhyAddr(); LOG(p[3]);"
        "*::ascendtile::UbCast<int*>(t.GetPhyAddr(4)) = 8; LOG(p[4]); *log.GetPhyAddr(2) = 7;",
        [9, 8, 7],
    ),
    "shapes": (
        "t.SetShapeInfo(ShapeInfo(ASCENDC_SHAPE(2, 4, 16), DataFormat::NZ)); auto copy = t[0];"
        "t.SetShapeInfo(ShapeInfo(ASCENDC_SHAPE(1, 7))); LOG(copy.GetShapeInfo().shape[1]);"
        "LOG(GetShapeSize(copy.GetShapeInfo())); LOG(t.GetShapeInfo().shapeDim);"
        "LOG(h.GetShapeInfo().shapeDim);",
        [16, 64, 1, 0],
    ),
    "layouts": (
        "auto nested = MakeLayout(MakeShape(MakeShape(2, 3), 4), MakeStride(MakeStride(1, 8), 2));"
        "LOG(nested(MakeCoord(MakeCoord(1, 2), 3))); LOG(nested(MakeCoord(5, 3))); LOG(Crd2Idx(23, nested));"
        "LOG(nested.GetSize()); LOG(Grid::size); LOG(Std::get<1>(nested.GetShape()));",
        [23, 23, 23, 24, 32, 4],
    ),
    "tuples": (
        "int a, b; Std::tie(a, b) = Std::make_tuple(3, 4.5f); LOG(a); LOG(b); LOG(Std::max(a, 7L));"
        "LOG(Std::is_convertible_v<int, half>); LOG(Std::is_convertible_v<int*, int>);",
        [3, 4, 7, 1, 0],
    ),
    "traits": (
        "using Tile = TensorTrait<int, TPosition::VECIN, Grid>; LocalMemAllocator<> ub; ub.Alloc<Tile>();"
        "auto tile = ub.Alloc<Tile>(); LocalTensor<Tile> same(128);"
        "Duplicate(tile, 3, 32); Adds(same, same, 1, 32);"
        "Sync(); GlobalTensor<TensorTrait<int>> out; out.SetGlobalBuffer(log_);"
        "DataCopy(out, tile.ReinterpretCast<TensorTrait<int>>(), 8);",
        [4] * 8,
    ),
    "structs": (
        "auto pairs = t.ReinterpretCast<Pair>(); for (int i = 0; i < 4; ++i) pairs.SetValue(i, {i, -i});"
        "Sync(); DataCopy(log.ReinterpretCast<Pair>(), pairs, 4);",
        [0, 0, 1, -1, 2, -2, 3, -3],
    ),
    "the workspace": (
        "GM_ADDR base = (GM_ADDR)log_; LOG(GetUserWorkspace(base) - base); SetSysWorkspace(base + 4);"
        "SetSysWorkspace(base); LOG(GetSysWorkSpacePtr() - base);",
        [16 << 20, 4],
    ),
    "a watch that nothing hits": (
        "CheckLocalMemoryIAParam watch{1, 1, 2, false, true};"
        "watch.isEnable = true; CheckLocalMemoryIA(watch);"
        "t.SetValue(8, 1); Duplicate(t, 2, 8); Sync(); LOG(t(0)); watch.isEnable = false;"
        "CheckLocalMemoryIA(watch); t(0) = 3; LOG(t(0));",
        [2, 3],
    ),
}
FAULTS = {
    "past GM": ("log(1) = 1;", "out-of-bounds", "of log"),
    "before GM": ("log.GetValue(-1);", "out-of-bounds", "bytes -4 to 0"),
    "an element of L1": ("LocalTensor<int>(TPosition::A1, 0, 8).GetValue(0);", "illegal", "not in L1"),
    "nine axes": ("uint32_t axes[9] = {}; t.SetShapeInfo({9, axes});", "illegal", "rank of 0 to 8"),
    "a watch": (
        "CheckLocalMemoryIA({0, 2, 3, false, false, false, true, false, false, true}); Duplicate(t, 0, 9);",
        "illegal",
        "bytes 96 to 128 of UB",
    ),
    "filling with no TPipe": ("Fill(log, 1, 0);", "illegal", "has none"),
    "assert": ("assert(at == 1);", "assertion", "`at == 1` is false"),
    "a message": ('ascendc_assert(at, "%d and %.1f", at, half(2));', "assertion", "0 and 2.0"),
    "trap": ("Trap();", "assertion", "Trap"),
}
OUTPUTS = {
    "printf": (
        r't(0) = -1; PRINTF("%s|%5d|%x|%u|%f|100%%|%d\n", "a", t(0), 255, 7u, bfloat16_t(0.5f));',
        "a|   -1|ff|7|0.500000|100%|%d\n",
    ),
    "a shape": (
        "for (int i = 0; i < 4; ++i) t(i) = i; DumpTensor(t, 7, 3, ShapeInfo(ASCENDC_SHAPE(2, 2, 2)));",
        "DumpTensor: desc=7, addr=40, data_type=int32, position=UB, dump_size=3\n[[0, 1],\n [2, -]]\n",
    ),
    "an offset": (
        "t(8) = 0x7f; DumpAccChkPoint<int4b_t>(t.ReinterpretCast<int4b_t>(), 1, 64, 3);",
        "DumpTensor: desc=1, addr=60, data_type=int4, position=UB, dump_size=3\n[-1, 7, 0]\n",
    ),
    "by block": (
        "for (int i = 0; i < 10; ++i) t(i) = i; t.Print(10);",
        "0000: 0 1 2 3 4 5 6 7\n0008: 8 9\n",
    ),
    "a pointer": (
        "h(0) = 2; asc_dump_ubuf((half*)h.GetPhyAddr(), 2, 1);",
        "DumpTensor: desc=2, addr=200, data_type=float16, position=UB, dump_size=1\n[2.000000]\n",
    ),
}


def kernel(name):
    bodies = {key: "START " + row[0] for key, row in (VALUES | FAULTS | OUTPUTS).items()}
    return cases(bodies, prelude=PRELUDE, log="int*")[name]


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    expected = VALUES[name][1]
    log = np.full(len(expected), -99, np.int32)
    kernel(name)(log=log)
    assert log.tolist() == expected


@pytest.mark.parametrize("name", FAULTS)
def test_faults(name):
    kernel(name).fails(*FAULTS[name][1:], log=np.zeros(1, np.int32))


@pytest.mark.parametrize("name", OUTPUTS)
def test_output(name, capsys):
    kernel(name)(log=np.zeros(1, np.int32))
    place = f"snippet:{kernel(name).number + 1}: on vector core 0 of block 0\n"
    expected = OUTPUTS[name][1]
    assert capsys.readouterr().out == (place + expected if expected.startswith("DumpTensor") else expected)


def test_a_tensor_is_saved_to_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save = snippet(
        """auto t = Ub<int>(0, 16); CreateVecIndex(t, 5, 16);
        log(0) = t[8].ToFile("t.bin"); log(1) = t.ToFile("absent/t.bin");""",
        log="int*",
    )
    log = np.ones(2, np.int32)
    save(log=log)
    assert log.tolist() == [0, -1]
    assert np.fromfile("t.bin", np.int32).tolist() == [*range(13, 21)]


def test_int4_elements_pack_two_to_a_byte():
    pack = snippet(
        """auto local = Ub<int4b_t>(0, 128);
        Duplicate(local.ReinterpretCast<int>(), 0, 16); Sync();
        for (int i = 127; i >= 0; --i) local.SetValue(i, values.GetValue(i));
        for (int i = 0; i < 64; ++i) values.SetValue(i, local[64].GetValue(i));
        Sync(); DataCopy(packed.ReinterpretCast<int4b_t>(), local, 128);""",
        values="int8_t*",
        packed="uint8_t*",
    )
    given = np.random.default_rng(0).integers(-8, 8, 128, np.int8)
    values, packed = given.copy(), np.zeros(64, np.uint8)
    pack(values=values, packed=packed)
    assert np.array_equal(packed.view(np.int8), given[::2] & 15 | given[1::2] << 4)
    assert np.array_equal(values[:64], given[64:])


def test_filling_gm_writes_exactly_the_count():
    fill = snippet(
        """TPipe pipe; TBuf<> taken; pipe.InitBuffer(taken, bytes);
        if (old) InitOutput(out[1], count, half(3)); else InitGlobalMemory(out[1], count, half(3));""",
        out="half*",
        count="int",
        bytes="int",
        old="int",
    )
    for count, taken, old in np.random.default_rng(0).integers(0, [99_000, 196_000, 2], (20, 3)).tolist():
        out = np.zeros(count + 2, np.float16)
        fill(out=out, count=count, bytes=taken, old=old)
        assert np.array_equal(out, np.pad(np.full(count, 3), 1))


@pytest.mark.parametrize("first_entry", [2 << 32, 0], ids=["count", "index"])
def test_a_list_of_tensors(first_entry):
    read = snippet(
        """ListTensorDesc tensors(list_); TensorDesc<int> desc; uint64_t shape[2]; desc.SetShapeAddr(shape);
        tensors.GetDesc(desc, index);  // <- here
        desc.GetDataObj().SetValue(0, tensors.GetSize() * 100 + desc.GetShape(0) * 10 + desc.GetShape(1));""",
        list="uint64_t*",
        data="int*",
        index="int",
    )
    data = np.zeros(2, np.int32)
    words = [56, first_entry + 2, 3, 4, (1 << 32) + 2, 5, 6, data.ctypes.data, data.ctypes.data + 4]
    for index in range(2):
        read(list=np.array(words, np.uint64), data=data, index=index)
    assert data.tolist() == [234, 256]
    read.fails("out-of-bounds", "none at index 2", list=np.array(words, np.uint64), data=data, index=2)
