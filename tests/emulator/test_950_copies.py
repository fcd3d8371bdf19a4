"""The copies that the Ascend 950 adds, against NumPy."""

import numpy as np
import pytest
from harness import snippet
from numpy.testing import assert_array_equal

from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import find_chip

CHIP = find_chip("Ascend950PR_9599")
CHECKED = CheckSettings(level=CheckLevel.ERROR)
SOURCE = np.arange(1, 4097, dtype=np.int16)

# Each form fills a tile that starts as -1, and `y` then gets all of it.
BODY = """
const int64_t* p = numbers_;
auto tile = Ub<int16_t>(0, 2048);
const DataCopyExtParams rows(p[0], p[1], p[2], p[3], 0);
if (form < 8) { Duplicate(tile, int16_t(-1), 2048); Sync(); }
if (form == 0) DataCopyPad<int16_t, PaddingMode::Compact>(tile, x, rows, {true, 0, 0, 7});
if (form == 1) DataCopyPad(tile, x, rows, {true, 0, 0, 7});
if (form == 2) {
  SetLoopModePara({2, 3, 100, 96, 1000, uint64_t(p[4])}, DataCopyMVType::OUT_TO_UB);
  DataCopyPad(tile, x, rows, {true, 0, 0, 7});
  if (p[5]) ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
}
if (form == 3 || form == 4) {
  static constexpr NdDmaConfig nearest{true};
  NdDmaParams<int16_t, 5> axes{{}, 7};
  for (int at = 0; at < 5; ++at) {
    auto& it = axes.loopInfo;
    it.loopSrcStride[at] = p[at], it.loopDstStride[at] = p[5 + at], it.loopSize[at] = p[10 + at];
    it.loopLpSize[at] = p[15 + at], it.loopRpSize[at] = p[20 + at];
  }
  form == 3 ? DataCopy(tile, x, axes) : DataCopy<int16_t, 5, nearest>(tile, x, axes);
}
if (form < 8) { Sync(); DataCopy(y, tile, 2048); }
if (form == 8) {
  DataCopy(tile, x, 2048); Sync();
  DataCopyPad<int16_t, PaddingMode::Compact>(y, tile, rows);
}
if (form == 9) {
  int32_t* words = (int32_t*)y_;
  const int32_t ticket = AtomicAdd(words, 1);
  AtomicMax(words + 1, ticket);
  AtomicCas((uint32_t*)words + 2, 0, 5);
  AtomicAdd((float*)words + 3, 0.5f);
}
Sync();
"""


def run(form, *numbers, blocks=1):
    y = np.zeros(2048, np.int16)
    p = np.array([*numbers, *[0] * 25], np.int64)
    return y, kernel()(blocks, checks=CHECKED, form=form, x=SOURCE, y=y, numbers=p).findings


def kernel():
    return snippet(BODY, chip=CHIP, form="int", x="int16_t*", y="int16_t*", numbers="int64_t*")


def copied(form, *numbers):
    y, findings = run(form, *numbers)
    assert not findings
    return y


def test_compact_mode_pads_only_the_last_run():
    y = copied(0, 3, 14, 6)
    assert_array_equal(y[:33], [*SOURCE[:30].reshape(3, 10)[:, :7].flat, *[7] * 11, -1])
    y = copied(8, 3, 14, 0, 6)
    assert_array_equal(y[:30].reshape(3, 10), np.pad(SOURCE[:21].reshape(3, 7), ((0, 0), (0, 3))))


def test_a_negative_gap_repeats_a_run_and_the_tail_takes_the_value():
    assert_array_equal(copied(1, 3, 14, -14)[:48].reshape(3, 16), [[*SOURCE[:7], *[7] * 9]] * 3)


def test_loop_mode_adds_two_axes():
    expected = np.full(2048, -1)
    for outer, inner, row in np.ndindex(3, 2, 2):
        start, place = outer * 500 + inner * 50 + row * 6, outer * 128 + inner * 48 + row * 16
        expected[place : place + 16] = [*SOURCE[start : start + 5], *[7] * 11]
    assert_array_equal(copied(2, 2, 10, 2, 0, 256, 1), expected)
    (left,) = run(2, 2, 10, 2, 0, 256, 0)[1]
    assert "loop mode is set here" in left.diagnostic.cause


@pytest.mark.parametrize(("form", "mode"), [(3, {"constant_values": 7}), (4, {"mode": "edge"})])
@pytest.mark.parametrize("pads", [[(0, 0)] * 5, [(0, 0), (1, 0), (0, 0), (0, 2), (2, 1)]])
def test_a_copy_of_five_axes_transposes_and_pads(form, mode, pads):
    view = SOURCE.reshape(4, 4, 4, 8, 8)[:2, :3, :2, :3, :4].transpose(2, 0, 4, 1, 3)
    expected = np.ascontiguousarray(np.pad(view, pads, **mode))
    strides = [np.array(it.strides) // 2 for it in (view, expected)]
    y = copied(form, *np.array([*strides, view.shape, *zip(*pads, strict=True)])[:, ::-1].flat)
    assert_array_equal(y[: expected.size + 1], [*expected.flat, -1])


@pytest.mark.parametrize(
    ("kind", "text", "form", "numbers"),
    [
        ("out-of-bounds", "reads", 3, [1, 4090, 0, 0, 0, 1, 16, 0, 0, 0, 8, 2, 1, 1, 1]),
        ("misaligned", "whole blocks", 2, [2, 10, 2, 0, 48]),
        ("out-of-bounds", "writes", 2, [2, 10, 2, 0, 1 << 17]),
        ("illegal", "srcStride", 1, [2, 14, -16]),
    ],
)
def test_what_is_refused(kind, text, form, numbers):
    p = np.array([*numbers, *[0] * 25], np.int64)
    kernel().fails(kind, text, form=form, x=SOURCE, y=np.zeros(2048, np.int16), numbers=p)


def test_scalar_atomics_of_many_blocks_do_not_race():
    y, findings = run(9, blocks=20)
    assert not findings
    assert_array_equal(y.view(np.int32)[:3], [20, 19, 5])
    assert y.view(np.float32)[3] == 10
