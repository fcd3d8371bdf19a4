"""LoadImageToLocal and the image preprocessor."""

import numpy as np
import pytest
from cube_rig import Kernel, written

YUV420, XRGB, RGB, GREY = 0, 1, 4, 9
SIDE, L1_BYTES = 24, 32768
MEAN, MINIMUM, SCALE = np.array([100, 20, 250]), np.float16([0.5, -3, 7]), np.float16([0.25, 1.5, 0.01])
MATRIX = np.array([[298, 0, 409], [298, -100, -208], [-38, -74, 112]])
BIAS_IN, BIAS_OUT = np.array([16, 128, 120]), np.array([3, 10, 128])
PIXELS, CHROMA = np.random.default_rng(0).integers(0, 256, (2, SIDE * SIDE * 4), np.uint8)
PLAIN = {"format": RGB, "isHalf": 1, "w": 8, "h": 6, "pitch": SIDE, "settings": 1} | dict.fromkeys(
    ["x", "y", "top", "bottom", "left", "right", "mode", "swap", "swapX", "colour", "four", "single"], 0
)


def listed(*arrays):
    return ", ".join(str(value) for array in arrays for value in array.ravel())


def loader():
    body = f"""
    DataCopy(As<uint8_t>(L1), out, {L1_BYTES}); Sync();
    WithType<int8_t, half>(isHalf, [&](auto tag) {{
      using T = decltype(tag);
      const AippParams<T> config{{
          {{uint32_t(mode), 1, 2, 3, 4}}, {{bool(swap), bool(swap), bool(swapX)}}, {{bool(single)}},
          {{{listed(MEAN, MINIMUM.astype(float), SCALE.astype(float))}}}, {{uint32_t(four), 9}},
          {{bool(colour), {listed(MATRIX, BIAS_IN, BIAS_OUT)}}}}};
      if (settings && format) SetAippFunctions(pixels, AippInputFormat(format), config);
      else if (settings) SetAippFunctions(pixels, chroma, AippInputFormat(format), config);
      const LoadImageToLocalParams window(w, h, x, y, pitch, top, bottom, left, right);
      LoadImageToLocal(As<T>(L1), window);  // <- here
    }});
    Sync(); DataCopy(out, As<uint8_t>(L1), {L1_BYTES});"""
    return Kernel(body, ["pixels", "chroma", "out"], **PLAIN)


def colours(case):
    """The whole image's channels, after the swaps and the colour conversion."""
    kind = case["format"]
    pixels = PIXELS[: SIDE * SIDE * {XRGB: 4, RGB: 3}.get(kind, 1)].reshape(SIDE, SIDE, -1).astype(int)
    if kind in (XRGB, RGB):
        pixels = pixels[..., 1:] if kind == XRGB and case["swapX"] else pixels[..., :3]
        pixels = pixels[..., ::-1] if case["swap"] else pixels
        converted = (pixels @ MATRIX.T + 128) // 256 + BIAS_OUT
    else:
        chroma = CHROMA[: SIDE * SIDE // 2].reshape(-1, SIDE // 2, 2).repeat(2, 0).repeat(2, 1) * (
            kind == YUV420
        )
        full = np.dstack([pixels, chroma[..., ::-1] if case["swap"] else chroma])
        pixels, converted = full if kind == YUV420 else pixels, ((full - BIAS_IN) @ MATRIX.T + 128) // 256
    return np.clip(converted, 0, 255) if case["colour"] else pixels


def bordered(size, before, after, mode):
    """The crop's index at each place of an axis."""
    inside = np.arange(size)
    if mode == 2:
        return np.concatenate([inside[:before], inside, inside[size - after :]])
    return np.pad(inside, (before, after), "symmetric" if mode == 3 else "edge")


def expected_pixels(case):
    crop = colours(case)[case["y"] :, case["x"] :][: 1 if case["single"] else case["h"], : case["w"]]
    count = crop.shape[2]
    centred = crop - MEAN[:count]
    if case["isHalf"]:
        crop = (centred.astype(np.float16) - MINIMUM[:count]) * SCALE[:count]
    else:
        crop = np.clip(centred, -128, 127).astype(np.int8)
    crop = np.pad(
        crop, [(0, 0), (0, 0), (0, (4 if case["four"] else 32 // crop.itemsize) - count)], constant_values=9
    )
    result = crop[bordered(len(crop), case["top"], case["bottom"], case["mode"])]
    result = result[:, bordered(case["w"], case["left"], case["right"], case["mode"])]
    if case["mode"] == 0:
        result[:, : case["left"], :4] = result[:, case["left"] + case["w"] :, :4] = [1, 2, 3, 4]
    return np.ascontiguousarray(result).ravel().view(np.uint8)


@pytest.mark.parametrize("kind", [YUV420, XRGB, RGB, GREY])
def test_a_crop_is_converted_and_padded(kind):
    kernel, rng = loader(), np.random.default_rng(kind)
    for _ in range(40):
        case = PLAIN | {name: rng.integers(2) for name in ("isHalf", "swap", "swapX", "colour", "four")}
        case |= {"format": kind, "mode": rng.integers(4), "single": rng.integers(5) == 0}
        case |= {name: rng.integers(5, 13) for name in "wh"} | {name: 2 * rng.integers(6) for name in "xy"}
        case |= {name: rng.integers(6) for name in ("left", "right")}
        case |= {
            name: rng.integers(2 if case["single"] else 6) * (case["mode"] > 0) for name in ("top", "bottom")
        }
        before = rng.integers(0, 256, L1_BYTES, np.uint8)
        out = before.copy()
        kernel(pixels=PIXELS, chroma=CHROMA, out=out, **case)
        assert np.array_equal(out, written(before, (0, expected_pixels(case)))), case


@pytest.mark.parametrize(
    ("kind", "text", "arguments"),
    [
        ("illegal", "no settings for float16", {"settings": 0}),
        ("illegal", "horizSize of 2 to 4095", {"w": 1}),
        ("illegal", "even horizStartPos", {"x": 1}),
        ("illegal", "even vertStartPos", {"y": 1, "format": YUV420}),
        ("illegal", "topPadSize of 0 to 0", {"top": 1}),
        ("illegal", "leftPadSize of 0 to 8", {"left": 9, "mode": 3}),
        ("out-of-bounds", "of pixels", {"y": 30}),
    ],
)
def test_a_crop_that_the_chip_lacks_is_refused(kind, text, arguments):
    loader().fails(kind, text, pixels=PIXELS, chroma=CHROMA, out=np.zeros(L1_BYTES, np.uint8), **arguments)
