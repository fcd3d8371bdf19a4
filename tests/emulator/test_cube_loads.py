"""LoadData in 2D, LoadDataWithTranspose and Fill."""

import numpy as np
import pytest
from cube_rig import L0A, L0B, L1, Kernel, Loader, bits, pack, unpack, width, written

STEPS = {"start": 0, "repeats": 1, "stride": 0, "gap": 0}


def fractal_loader():
    return Loader(
        """const LoadData2DParams params(start, repeats, stride, 0, gap, transpose, descending);
        auto load = [&](auto from) { LoadData(dst, from, params); };  // <- here
        fromGm ? load(Gm<T>(image_)) : load(src);""",
        **STEPS,
        transpose=0,
        descending=0,
        fromGm=0,
    )


def square_loader():
    return Loader(
        "LoadDataWithTranspose(dst, src, LoadData2dTransposeParams(start, repeats, stride, gap, apart));"
        "  // <- here",
        **STEPS,
        apart=0,
    )


def filler():
    return Loader(
        """const InitConstValueParams<T> params(repeats, length, gap, FromBits<T>(value));
        oldName ? InitConstValue(dst, params) : Fill(dst, params);  // <- here""",
        repeats=1,
        length=1,
        gap=0,
        value=0,
        oldName=0,
    )


@pytest.mark.parametrize(("from_gm", "place"), [(0, L0A), (0, L0B), (1, L0A), (1, L0B), (1, L1)])
def test_fractals_are_copied_or_transposed(from_gm, place):
    loader, rng = fractal_loader(), np.random.default_rng(place)
    for kind in ["int8_t", "int16_t", "half", "bfloat16_t", "float", *["int4b_t"] * (1 - from_gm)] * 4:
        start, repeats, stride, gap, first, descending = rng.integers(
            [24, 0, 0, 0, 0, 0], [30, 9, 4, 5, 9, 2]
        )
        transpose = bits(kind) == 16 and not from_gm and rng.integers(2)
        fractals = loader.image.view(np.uint16).reshape(-1, 16, 16)
        fractals = fractals.transpose(0, 2, 1) if transpose else fractals
        step = -stride if descending and place == L1 else stride
        pieces = [
            ((first + i * (gap + 1)) * 512, pack(fractals[start + i * step], "half")) for i in range(repeats)
        ]
        steps = {"start": start, "repeats": repeats, "stride": stride, "gap": gap, "descending": descending}
        result = loader(place, type=kind, address=first * 512, transpose=transpose, fromGm=from_gm, **steps)
        assert np.array_equal(result, written(loader.before, *pieces)), (kind, steps)


@pytest.mark.parametrize("kind", ["int4b_t", "int8_t", "uint8_t", "half", "bfloat16_t", "int32_t", "float"])
def test_squares_are_transposed(kind):
    loader, rng = square_loader(), np.random.default_rng(1)
    side, cols = max(width(kind), 16), width(kind)
    parts = side * side // (16 * cols)
    for _ in range(10):
        place = L0B if kind == "int4b_t" else rng.choice([L0A, L0B])
        start, repeats, stride, spare = rng.integers([0, 1, 0, 0], [4, 5, 4, 3])
        gap, apart = (parts - 1 + spare, 0) if rng.integers(2) else (0, repeats - 1 + spare)
        pieces = []
        for i in range(repeats):
            fractals = list(unpack(loader.image, kind).reshape(-1, parts, 16, cols)[start + i * stride])
            axis = int(cols < 16)
            for j, part in enumerate(np.split(np.concatenate(fractals, axis).T, parts, axis)):
                pieces.append(((i * (gap + 1) + j * (apart + 1)) * 512, pack(part, kind)))
        result = loader(place, type=kind, start=start, repeats=repeats, stride=stride, gap=gap, apart=apart)
        assert np.array_equal(result, written(loader.before, *pieces))


@pytest.mark.parametrize("place", [L1, L0A, L0B])
def test_fill_writes_its_blocks_and_skips_its_gaps(place):
    loader, rng = filler(), np.random.default_rng(place)
    unit = 32 if place == L1 else 512
    for kind in ["int16_t", "half", "bfloat16_t", "int32_t", "float"] * 3:
        repeats, blocks, gap, old, value = rng.integers(0, [6, 5, 4, 2, 1 << bits(kind) - 2])
        run = np.full(blocks * unit * 8 // bits(kind), value, f"u{bits(kind) // 8}").view(np.uint8)
        expected = written(loader.before, *[(i * (blocks + gap) * unit, run) for i in range(repeats)])
        result = loader(place, type=kind, repeats=repeats, length=blocks, gap=gap, value=value, oldName=old)
        assert np.array_equal(result, expected)


@pytest.mark.parametrize(
    ("loader", "kind", "text", "arguments"),
    [
        (fractal_loader, "illegal", "transposes only 16-bit", {"transpose": 1, "type": "float"}),
        (fractal_loader, "illegal", "transposes only 16-bit", {"transpose": 1, "fromGm": 1}),
        (fractal_loader, "illegal", "int4 only from L1", {"type": "int4b_t", "fromGm": 1}),
        (fractal_loader, "illegal", "does not take uint64", {"type": "uint64_t"}),
        (fractal_loader, "illegal", "no path from L1 to L1", {"place": L1}),
        (fractal_loader, "misaligned", "512-byte", {"address": 256}),
        (fractal_loader, "out-of-bounds", "of L0A", {"repeats": 129}),
        (fractal_loader, "out-of-bounds", "of image", {"fromGm": 1, "start": 64}),
        (square_loader, "illegal", "int4 only into L0B", {"type": "int4b_t"}),
        (square_loader, "illegal", "does not take int16", {"type": "int16_t"}),
        (square_loader, "out-of-bounds", "of L0B", {"type": "float", "place": L0B, "apart": 127}),
        (filler, "illegal", "does not take int8", {"type": "int8_t"}),
        (filler, "illegal", "blockNum of 0 to 32767", {"length": 32768}),
    ],
)
def test_a_load_that_the_chip_lacks_is_refused(loader, kind, text, arguments):
    loader().fails(kind, text, **arguments)


def test_the_calls_of_other_chips_are_refused_only_when_they_run():
    calls = {
        "LoadData2DParamsV2": "LoadData(a, l1, LoadData2DParamsV2())",
        "LoadData3DParamsV1": "LoadData(a, l1, LoadData3DParamsV1<half>())",
        "LoadData2dTransposeParamsV2": "LoadDataWithTranspose(a, l1, LoadData2dTransposeParamsV2())",
        "LoadDataWithStride": "LoadDataWithStride(a, l1, LoadData3DParamsV2<half>())",
        "LoadDataUnzip": "LoadDataUnzip(l1, GlobalTensor<half>())",
        "LoadUnzipIndex": "LoadUnzipIndex(GlobalTensor<int8_t>(), 1)",
        "BroadCastVecToMM": "BroadCastVecToMM(a, l1, 1, 1, 0, 0)",
        "MmadMx": "MmadMx(a, a, a, a, MmadParams())",
        "SetFixPipeClipRelu": "SetFixPipeClipRelu(0)",
        "SetFixPipeAddr": "SetFixPipeAddr(l1, 0)",
    }
    branches = "".join(f"if (which == {index}) {call}; " for index, call in enumerate(calls.values()))
    kernel = Kernel(f"auto a = As<half>(L0A), l1 = As<half>(L1);\n{branches}// <- here", [], which=-1)
    kernel()
    for index, name in enumerate(calls):
        kernel.fails("illegal", f"{name} does not exist on this chip", which=index)
