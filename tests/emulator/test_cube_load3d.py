"""LoadData in 3D, against an im2col in NumPy."""

import numpy as np
import pytest
from cube_rig import BYTES, L0A, L0B, Loader, bits, pack, padded, round_up, unpack, width, written, zn, zz

PLAIN = {
    **{"h": 4, "w": 8, "channels": 32, "left": 0, "right": 0, "top": 0, "bottom": 0, "pad": 0},
    **{"cols": 32, "rows": 32, "col": 0, "row": 0, "transpose": 0},
    **{"stepW": 1, "stepH": 1, "tapsW": 1, "tapsH": 1, "dilationW": 1, "dilationH": 1},
    **{"form": 0, "repeatStride": 0, "repeats": 1, "across": 0, "boundary": 0},
}


def loader():
    """`form` gives the image in the parameters (0), in registers (1, 2, 3), or not at all (4)."""
    return Loader(
        """const uint8_t pads[] = {uint8_t(left), uint8_t(right), uint8_t(top), uint8_t(bottom)};
        static constexpr IsResetLoad3dConfig kKeep{false, false};
        LoadData3DParamsV2<T> full(pads, h, w, channels, cols, rows, col, row, stepW, stepH, tapsW, tapsH,
                                   dilationW, dilationH, transpose, false, FromBits<T>(pad), tapsW > 255,
                                   tapsH > 255, false);
        const LoadData3DParamsV2Pro packed(
            channels, transpose, false, tapsW > 255, tapsH > 255, form == 3,
            row << 48 | col << 32 | rows << 16 | cols,
            dilationH << 40 | dilationW << 32 | tapsH % 256 << 24 | tapsW % 256 << 16 | stepH << 8 | stepW);
        SetLoadDataRepeat(LoadDataRepeatParam(repeatStride, repeats, across));
        SetLoadDataBoundary(boundary);
        if (form && form < 4) {
          SetFmatrix(h, w, pads, form == 3 ? FmatrixMode::FMATRIX_RIGHT : FmatrixMode::FMATRIX_LEFT);
          SetLoadDataPaddingValue(FromBits<T>(pad));
          full.l1H = full.l1W = 1, full.padValue = T{};
        }
        if (form == 0) LoadData(dst, src, full);
        else if (form == 1) LoadData<T, kKeep>(dst, src, full);
        else LoadData(dst, src, packed);""",
        **PLAIN,
    )


def im2col(raw, kind, case):
    """The whole im2col matrix."""
    elements, blocks = unpack(raw, kind), []
    whole, rest = divmod(case["channels"], width(kind))
    for channels in [width(kind)] * whole + [rest] * bool(rest):
        plane, elements = np.split(elements, [case["h"] * case["w"] * channels])
        borders = [(case["top"], case["bottom"]), (case["left"], case["right"]), (0, 0)]
        plane = np.pad(plane.reshape(case["h"], case["w"], channels), borders, constant_values=case["pad"])
        reach = [(case[f"taps{axis}"] - 1) * case[f"dilation{axis}"] + 1 for axis in "HW"]
        windows = np.lib.stride_tricks.sliding_window_view(plane, reach, (0, 1))
        taps = windows[:: case["stepH"], :: case["stepW"], :, :: case["dilationH"], :: case["dilationW"]]
        blocks.append(taps.transpose(0, 1, 3, 4, 2).reshape(len(taps) * taps.shape[1], -1))
    return np.hstack(blocks)


def expected_bytes(matrix, kind, place, case):
    """Cuts the case's pieces from the matrix, and lays them out as one."""
    unit, pieces = width(kind), []
    # The last row stands for every position that the filter does not have.
    matrix = padded(np.pad(matrix, [(0, 1), (0, 0)], constant_values=case["pad"]), 1, unit)
    for i in range(case["repeats"]):
        row = case["row"] + (0 if case["across"] else i * case["repeatStride"] * 16)
        col = case["col"] + (i * case["repeatStride"] * unit if case["across"] else 0)
        rows = np.full(round_up(case["rows"], unit if place == L0B else 16), -1)
        rows[: case["rows"]] = np.minimum(row + np.arange(case["rows"]), len(matrix) - 1)
        pieces.append(matrix[rows, col : col + round_up(case["cols"], unit)])
    result = np.concatenate(pieces, case["across"])
    if place == L0B:
        return pack(zn(padded(result, 1, 16), unit), kind)
    return pack(zz(padded(result.T, 16, 1) if case["transpose"] else result, unit), kind)


def check(load, kind, place, case):
    matrix = im2col(load.image, kind, case)
    expected = written(load.before, (0, expected_bytes(matrix, kind, place, case)))
    assert np.array_equal(load(place, type=kind, **case), expected), case


def cut(rng, total, unit):
    """A start and a length: whole fractals, or whatever reaches the end."""
    start = rng.integers(-(-total // unit)) * unit
    return start, min(total - start, rng.integers(1, 6) * unit)


@pytest.mark.parametrize("kind", ["int4b_t", "int8_t", "uint8_t", "half", "bfloat16_t", "int32_t", "float"])
def test_any_part_of_a_convolution_is_loaded(kind):
    load, rng, unit = loader(), np.random.default_rng(bits(kind)), width(kind)
    narrow = [count for count in (4, 8, 16, 32) if count < unit and count * bits(kind) >= 32]
    for _ in range(40):
        whole = rng.integers(3)
        case = PLAIN | {name: rng.integers(3) for name in ("left", "right", "top", "bottom")}
        case |= {name + axis: rng.integers(1, 4) for name in ("step", "taps", "dilation") for axis in "HW"}
        case |= {"h": rng.integers(7, 15), "w": rng.integers(7, 15), "form": rng.integers(4)}
        case |= {"channels": whole * unit + rng.choice(narrow + [0] * 2 * bool(whole))}
        case |= {
            "pad": rng.integers(1 << min(bits(kind), 14)),
            "transpose": bits(kind) > 8 and rng.integers(2),
        }
        shape = im2col(load.image, kind, case).shape
        case["row"], case["rows"] = cut(rng, shape[0], 16)
        case["col"], case["cols"] = cut(rng, shape[1], unit)
        check(load, kind, rng.choice([L0A, L0B]) if bits(kind) > 8 else L0A, case)


@pytest.mark.parametrize("kind", ["half", "float"])
@pytest.mark.parametrize(("place", "transpose"), [(L0A, 0), (L0A, 1), (L0B, 0)])
@pytest.mark.parametrize("across", [0, 1])
def test_repeats_join_into_one_matrix(kind, place, transpose, across):
    unit = width(kind)
    case = {"h": 8, "w": 16, "channels": 8 * unit, "rows": 16, "row": 16, "cols": unit, "col": unit}
    case |= {"repeats": 3, "repeatStride": 2, "across": across, "transpose": transpose}
    check(loader(), kind, place, PLAIN | case)


def test_a_filter_may_be_wider_than_a_byte_counts():
    case = {"h": 1, "w": 290, "channels": 16, "tapsW": 259, "col": 257 * 16}
    check(loader(), "half", L0A, PLAIN | case)


def test_addresses_wrap_to_the_start_of_l1_at_the_boundary():
    load = Loader(
        """LoadWhole(L1, before_, 4); Sync();
        const uint8_t pads[4] = {};
        SetFmatrix(1, 32, pads, FmatrixMode::FMATRIX_LEFT);
        SetLoadDataBoundary(boundary);
        LoadData3DParamsV2Pro params;
        params.channelSize = 32, params.extConfig = 32 << 16 | 32;
        LoadData(dst, src, params);""",
        boundary=BYTES + 640,
    )
    raw = np.concatenate([load.image[:640], load.before])
    expected = expected_bytes(im2col(raw, "half", PLAIN), "half", L0A, PLAIN)
    assert np.array_equal(load(), written(load.before, (0, expected)))


@pytest.mark.parametrize("name", ["h", "w", "channels", "rows", "cols", "tapsW", "tapsH", "repeats"])
def test_a_size_of_zero_loads_nothing(name):
    load = loader()
    assert np.array_equal(load(**{name: 0}), load.before)


@pytest.mark.parametrize(
    ("kind", "text", "arguments"),
    [
        ("illegal", "cannot transpose int8", {"type": "int8_t", "place": L0B}),
        ("illegal", "cannot transpose int4", {"type": "int4b_t", "transpose": 1}),
        ("illegal", "does not take int16", {"type": "int16_t"}),
        ("illegal", "channelSize", {"channels": 28}),
        ("illegal", "channelSize", {"channels": 4, "type": "int4b_t"}),
        ("illegal", "kStartPt that is a multiple of 16", {"col": 8}),
        ("illegal", "kExtension to be a multiple of 16", {"cols": 8}),
        ("illegal", "mExtension to be a multiple of 16", {"rows": 8}),
        ("illegal", "larger than its padded image", {"tapsH": 5}),
        ("illegal", "strideW of 0 to 63", {"stepW": 64}),
        ("illegal", "l1H of 0 to 32767", {"h": 32768}),
        ("illegal", "repeatMode of 0 to 1", {"across": 2}),
        ("illegal", "from 1024, not 512", {"boundary": 512}),
        ("illegal", "beyond the boundary", {"boundary": 1024}),
        ("illegal", "does not know the size", {"form": 4}),
        ("out-of-bounds", "of L0A", {"repeats": 33}),
        ("out-of-bounds", "of L1", {"h": 2000}),
    ],
)
def test_a_window_that_the_chip_lacks_is_refused(kind, text, arguments):
    loader().fails(kind, text, **arguments)
