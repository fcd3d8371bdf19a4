"""Fixpipe: layouts, conversions, batches and atomics, through each of the three interfaces."""

import numpy as np
import pytest
from cube_rig import DTYPES, Kernel, pack, round_up, written, zn, zz

MODES = [
    "NoQuant",
    "F322F16",
    "F322BF16",
    "DEQF16",
    "VDEQF16",
    "QF322B8_PRE",
    "VQF322B8_PRE",
    "REQ8",
    "VREQ8",
]
OUTPUTS = ["float", "int32_t", "half", "bfloat16_t", "int8_t", "uint8_t"]
CONVERSIONS = [
    *[("float", "float", "NoQuant"), ("int32_t", "int32_t", "NoQuant")],
    *[("float", "half", "F322F16"), ("float", "bfloat16_t", "F322BF16")],
    *[("int32_t", "half", mode) for mode in ("DEQF16", "VDEQF16")],
    *[("float", to, mode) for to in ("int8_t", "uint8_t") for mode in ("QF322B8_PRE", "VQF322B8_PRE")],
    *[("int32_t", to, mode) for to in ("int8_t", "uint8_t") for mode in ("REQ8", "VREQ8")],
]
FIXPIPE, DATA_COPY, BURSTS, STAGED = range(4)
ROWS, COLS, DEPTH, OUT_BYTES = 64, 320, 32, 131072

# L0C gets a product of ROWS by COLS. `out` passes through L1 if `toL1` is set.
COPY_OUT = f"""
LoadWhole(L0A, a_, 128); LoadWhole(L0B, b_, 128);
DataCopy(As<uint8_t>(L1), out, {OUT_BYTES}); DataCopy(As<uint8_t>(L1, {OUT_BYTES}), scales, {8 * COLS});
Sync();
const MmadParams product({ROWS}, {COLS}, {DEPTH}, 0, false, true);
if (integer) Mmad(As<int>(L0C), As<int8_t>(L0A), As<int8_t>(L0B), product);
else Mmad(As<float>(L0C), As<float>(L0A), As<float>(L0B), product);
Sync();
const QuantMode_t mode = QuantMode_t(quant);
const auto table = As<uint64_t>(L1, {OUT_BYTES}), staged = As<uint64_t>(TPosition::C2PIPE2GM, 5 * 1024 + 128);
const uint64_t scale = *reinterpret_cast<uint64_t*>(scales_);
const FixpipeParamsV220 full(n, m, {ROWS}, pitch, relu, mode, scale,
                             matrices, srcMatrix, dstMatrix, 0, split);
if (form == {DATA_COPY} || form == {STAGED}) {{
  if (perColumn) DataCopy(staged, table, (n + 15) / 16 * 16);
  SetFixPipeConfig(staged); SetFixpipePreQuantFlag(scale);
  SetFixpipeNz2ndFlag(matrices, srcMatrix, dstMatrix);
  Sync();
}}
auto fixpipe = [&](auto dst, auto src) {{
  using T = typename decltype(dst)::PrimType;
  using U = typename decltype(src)::PrimType;
  FixpipeParams<U> old(n / 16, 2 * m, ({ROWS} - m) / 16, toRows ? pitch : pitch - m * sizeof(T) / 2);
  old.quantParams = {{mode, scale}}, old.reluEn = relu;
  old.nz2ndParams = {{bool(toRows), full.ndNum, full.srcNdStride, full.dstNdStride, full.nSize}};
  if (form == {DATA_COPY})
    DataCopy(dst, src, DataCopyCO12DstParams(n, m, pitch, {ROWS}, mode, relu, split, toRows));
  else if (form == {STAGED}) Fixpipe(dst, src, full);
  else if (form == {BURSTS}) perColumn ? Fixpipe(dst, src, table, old) : Fixpipe(dst, src, old);
  else if (toRows) perColumn ? Fixpipe(dst, src, table, full) : Fixpipe(dst, src, full);
  else perColumn ? Fixpipe<T, U, CFG_NZ>(dst, src, table, full) : Fixpipe<T, U, CFG_NZ>(dst, src, full);
}};
if (atomic) type ? SetAtomicAdd<half>() : SetAtomicAdd<float>();
WithType<{", ".join(OUTPUTS)}>(type, [&](auto tag) {{
  using T = decltype(tag);
  WithType<float, int>(integer, [&](auto from) {{
    const auto src = As<decltype(from)>(L0C);
    toL1 ? fixpipe(As<T>(L1), src) : fixpipe(Gm<T>(out_)[offset], src);
  }});
}});
Sync();
if (toL1) DataCopy(out, As<uint8_t>(L1), {OUT_BYTES});
"""
OPTIONS = ["integer", "type", "quant", "perColumn", "relu", "split", "toL1", "form", "atomic", "offset"]


class Fixpipe:
    def __init__(self, source="float", target="float", mode="NoQuant"):
        self.kernel = Kernel(
            COPY_OUT,
            ["a", "b", "scales", "out"],
            **dict.fromkeys([*OPTIONS, "srcMatrix", "dstMatrix"], 0),
            **{"m": 16, "n": 16, "pitch": 32, "toRows": 1, "matrices": 1},
        )
        self.rng = rng = np.random.default_rng(MODES.index(mode))
        self.dtype, self.mode = np.dtype(DTYPES[target]), mode
        kind, unit, step = ("float", 8, 1 / 16) if source == "float" else ("int8_t", 32, 1)
        a, b = (rng.integers(-99, 99, shape) * step for shape in [(ROWS, DEPTH), (DEPTH, COLS)])
        self.result = (a @ b).astype(DTYPES[source])
        count, empty = COLS if mode.startswith("V") else 1, np.zeros(65536, np.uint8)
        self.factors = (rng.normal(size=count) / 200 / step**2).astype(np.float32)
        self.shifts, self.offsets = rng.integers([0, -40], [4, 140], (count, 2)).T
        words = self.factors.view(np.uint32).astype(np.int64) | (self.offsets & 511) << 37
        words |= np.where(self.shifts, 15 + self.shifts, 0) << 32 | (target == "int8_t") << 46
        self.before = rng.integers(0, 100, OUT_BYTES // self.dtype.itemsize).astype(self.dtype)
        self.arguments = {
            "a": written(empty, (0, pack(zz(a.astype(DTYPES[kind]), unit), kind))),
            "b": written(empty, (0, pack(zn(b.astype(DTYPES[kind]), unit), kind))),
            "scales": np.resize(words, COLS),
            "integer": source != "float",
            "type": OUTPUTS.index(target),
            "quant": MODES.index(mode),
            "perColumn": count > 1,
        }

    def __call__(self, **arguments):
        out = self.before.copy()
        self.kernel(**self.arguments | arguments, out=out)
        return out

    def converted(self, relu=False):
        values = np.maximum(self.result, 0) if relu else self.result
        if self.mode in MODES[:3]:
            return values.astype(self.dtype)
        if values.dtype == np.int32:
            values = np.where(self.shifts, np.clip(values >> self.shifts, -32768, 32767), values)
        fraction, exponent = np.frexp(self.factors)
        values = values.astype(np.float32) * np.ldexp(np.trunc(fraction * 2048) / 2048, exponent)
        if self.dtype.itemsize == 1:
            limits = np.iinfo(self.dtype)
            values = np.clip(np.clip(np.rint(values), -256, 255) + self.offsets, limits.min, limits.max)
        return values.astype(self.dtype)

    def as_rows(self, matrix, pitch):
        return [(row * pitch, values) for row, values in enumerate(matrix)]

    def as_fractals(self, matrix, pitch, cols):
        step = pitch * 32 // self.dtype.itemsize
        return [
            (at // cols * step, matrix[:, at : at + cols].ravel()) for at in range(0, matrix.shape[1], cols)
        ]


@pytest.mark.parametrize("conversion", CONVERSIONS, ids="-".join)
def test_rows_are_converted(conversion):
    fixpipe = Fixpipe(*conversion)
    for form in [FIXPIPE, DATA_COPY, BURSTS, STAGED] * 3:
        m, n, spare, relu = fixpipe.rng.integers(
            [1, 1, 0, 0], [ROWS + 1, 240 if form in (DATA_COPY, STAGED) else COLS, 9, 2]
        )
        expected = written(fixpipe.before, *fixpipe.as_rows(fixpipe.converted(relu)[:m, :n], n + spare))
        assert np.array_equal(fixpipe(form=form, m=m, n=n, pitch=n + spare, relu=relu), expected), (
            form,
            m,
            n,
        )


@pytest.mark.parametrize("conversion", CONVERSIONS, ids="-".join)
def test_fractals_are_converted_and_bytes_merged(conversion):
    fixpipe = Fixpipe(*conversion)
    size = fixpipe.dtype.itemsize
    for form in [FIXPIPE, DATA_COPY, BURSTS] * 4:
        limit = 16 if form == DATA_COPY or size == 1 else 21
        m, panels, spare, relu, to_l1 = fixpipe.rng.integers(
            [1, 1, 0, 0, 0], [ROWS + 1, limit, 9, 2, 1 + (size < 4)]
        )
        cols, n = max(16, 32 // size), 16 * panels
        pitch = m * cols * size // 32 + spare
        expected = written(fixpipe.before, *fixpipe.as_fractals(fixpipe.converted(relu)[:m, :n], pitch, cols))
        result = fixpipe(form=form, m=m, n=n, pitch=pitch, relu=relu, toRows=0, toL1=to_l1)
        assert np.array_equal(result, expected), (form, m, n, to_l1)


def test_l1_gets_fractals_even_when_rows_are_asked_for():
    fixpipe = Fixpipe("float", "half", "F322F16")
    assert np.array_equal(fixpipe(n=48, toL1=1), fixpipe(n=48, toL1=1, toRows=0))


@pytest.mark.parametrize("form", [FIXPIPE, DATA_COPY])
@pytest.mark.parametrize(("m", "n"), [(64, 32), (21, 24), (1, 8)])
def test_floats_are_split_into_fractals_of_eight_columns(form, m, n):
    fixpipe = Fixpipe()
    expected = written(fixpipe.before, *fixpipe.as_fractals(fixpipe.result[:m, :n], m + 3, 8))
    assert np.array_equal(fixpipe(form=form, m=m, n=n, pitch=m + 3, toRows=0, split=1), expected)


@pytest.mark.parametrize("form", [FIXPIPE, DATA_COPY, BURSTS])
def test_a_batch_takes_each_matrix_from_its_own_fractals(form):
    fixpipe, (m, n, matrices) = Fixpipe("float", "half", "F322F16"), (20, 37, 4)
    cols = round_up(n, 16)
    pieces = [
        (1000 * index + offset, row)
        for index in range(matrices)
        for offset, row in fixpipe.as_rows(fixpipe.converted()[:m, index * cols :][:, :n], 40)
    ]
    batch = {"matrices": matrices, "srcMatrix": ROWS * cols // 256, "dstMatrix": 1000}
    assert np.array_equal(fixpipe(form=form, m=m, n=n, pitch=40, **batch), written(fixpipe.before, *pieces))


@pytest.mark.parametrize("conversion", [CONVERSIONS[0], CONVERSIONS[2]], ids="-".join)
@pytest.mark.parametrize("to_rows", [0, 1])
def test_an_atomic_fixpipe_adds_to_gm(conversion, to_rows):
    fixpipe = Fixpipe(*conversion)
    matrix = fixpipe.converted()[:20, :48]
    pieces = fixpipe.as_rows(matrix, 50) if to_rows else fixpipe.as_fractals(matrix, 50, 16)
    expected = fixpipe.before + written(np.zeros_like(fixpipe.before), *pieces)
    assert np.array_equal(fixpipe(m=20, n=48, pitch=50, toRows=to_rows, atomic=1), expected)


@pytest.mark.parametrize("name", ["m", "n", "matrices"])
def test_a_size_of_zero_copies_nothing(name):
    fixpipe = Fixpipe()
    assert np.array_equal(fixpipe(**{name: 0}), fixpipe.before)


@pytest.mark.parametrize(
    ("kind", "text", "arguments"),
    [
        ("illegal", "float32 to float16 with this quantPre", {"type": 2}),
        ("illegal", "cannot convert float32 to int32 on this chip", {"type": 1}),
        ("illegal", "cannot write float32 to L1", {"toL1": 1}),
        ("illegal", "only NZ to L1", {"toL1": 1, "type": 2, "quant": 1, "form": DATA_COPY}),
        ("illegal", "cbufWorkspace only when", {"perColumn": 1}),
        ("illegal", "splits channels only", {"split": 1}),
        ("illegal", "multiple of 16 for NZ, not 24", {"n": 24, "toRows": 0}),
        ("illegal", "multiple of 8 for NZ, not 20", {"n": 20, "toRows": 0, "split": 1}),
        ("illegal", "nSize of 0 to 4095", {"n": 4096}),
        ("illegal", "mSize of 0 to 8192", {"m": 8193}),
        ("illegal", "dstStride of 1 to", {"pitch": 0}),
        ("illegal", "srcNdStride of 1 to 512", {"matrices": 2, "srcMatrix": 513}),
        ("illegal", "has no ndNum", {"matrices": 0, "form": DATA_COPY}),
        ("misaligned", "32-byte aligned GM", {"toRows": 0, "offset": 1}),
        ("out-of-bounds", "of out", {"pitch": 4000}),
        ("out-of-bounds", "of L0C", {"n": 528, "m": 1}),
        ("out-of-bounds", "of FB", {"n": 256, "perColumn": 1, "form": DATA_COPY}),
    ],
)
def test_a_fixpipe_that_the_chip_lacks_is_refused(kind, text, arguments):
    fixpipe = Fixpipe()
    fixpipe.kernel.fails(kind, text, **fixpipe.arguments | arguments, out=fixpipe.before)
