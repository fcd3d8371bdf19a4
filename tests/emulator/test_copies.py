"""Copies between GM, UB and L1, and atomic stores, against byte-level models in NumPy."""

import ml_dtypes
import numpy as np
import pytest
from harness import snippet

TYPES = {
    "int8_t": np.int8,
    "int16_t": np.int16,
    "int32_t": np.int32,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
    "int64_t": np.int64,
}
BYTES = 16384

# Each form copies between `gm` and `local`, which both start as random bytes and are both handed back.
FORMS = {
    "load_count": "DataCopy(local, gm, p[0])",
    "store_count": "DataCopy(gm, local, p[0])",
    "load": "DataCopy(local, gm, DataCopyParams(p[0], p[1], p[2], p[3]))",
    "store": "DataCopy(gm, local, DataCopyParams(p[0], p[1], p[2], p[3]), DataCopyEnhancedParams())",
    "within": "DataCopy(local[8192 / sizeof(T)], local, DataCopyParams(p[0], p[1], p[2], p[3]))",
    "pad": "if (p[8]) SetPadValue(T(p[8]));"
    "DataCopyPad(local, gm, DataCopyExtParams(p[0], p[1], p[2], p[3], 0),"
    "DataCopyPadExtParams<T>(p[4], p[5], p[6], T(p[7])))",
    "pad_short": "DataCopyPad(local, gm, DataCopyParams(p[0], p[1], p[2], p[3]),"
    "DataCopyPadParams(p[4], p[5], p[6], GetScalarBitcodeValue(T(p[7]))))",
    "exact": "DataCopyPad(gm, local, DataCopyExtParams(p[0], p[1], p[2], p[3], 0))",
    "exact_short": "DataCopyPad(gm, local, DataCopyParams(p[0], p[1], p[2], p[3]))",
    "to_nz": "DataCopy(local, gm, Nd2NzParams(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]))",
    "to_nd": "DataCopy(gm, local, Nz2NdParamsFull(p[0], p[1], p[2], p[3], p[4], p[5], p[6]))",
    "load_slice": "DataCopy(local, gm, Slices(p + 1), Slices(p + 16), p[0])",
    "store_slice": "DataCopy(gm, local, Slices(p + 16), Slices(p + 1), p[0])",
    "to_l1": "DataCopy(LocalTensor<T>(TPosition::A1, 0, 32), local, 32)",
}
ATOMICS = {"off": None, "add": np.add, "max": np.maximum, "min": np.minimum}

PRELUDE = f"""
const SliceInfo* Slices(const int* p) {{ return reinterpret_cast<const SliceInfo*>(p); }}
template <typename T>
void Run(int form, int atomic, GlobalTensor<T> gm, LocalTensor<T> local, const int* p) {{
  if (atomic == 1) SetAtomicAdd<T>();
  if (atomic == 2) SetAtomicMax<T>();
  if (atomic == 3) {{ SetAtomicMin<float>(); SetAtomicType<T>(); }}
  {" ".join(f"if (form == {number}) {{ {call}; }}" for number, call in enumerate(FORMS.values()))}
  SetAtomicNone();
}}"""
BODY = f"""LocalTensor<uint8_t> local(ASCEND_IS_AIC ? TPosition::A1 : TPosition::VECIN, 0, {BYTES});
DataCopy(local, held, {BYTES}); Sync();
{
    " ".join(
        f"if (type == {number}) Run(form, atomic, gm.ReinterpretCast<{name}>(),"
        f"local.ReinterpretCast<{name}>(), p_);"
        for number, name in enumerate(TYPES)
    )
}
Sync(); DataCopy(held, local, {BYTES});"""


class Memories:
    """Random GM and on-chip memory, and the copy of each that a test's model updates."""

    def __init__(self, name, seed=0, cores="vector"):
        self.name, self.dtype, self.cores = name, np.dtype(TYPES[name]), cores
        self.size = self.dtype.itemsize
        self.rng = np.random.default_rng(seed)
        values = (self.rng.standard_normal((2, BYTES // self.size)) * 60).astype(np.float32)
        self.actual = values.astype(np.int32 if self.dtype.kind == "i" else np.float32).astype(self.dtype)
        self.actual = self.actual.view(np.uint8)
        self.gm, self.local = self.expected = self.actual.copy()

    def draw(self, *highs, low=0):
        return [int(self.rng.integers(low, high + 1)) for high in highs]

    def store(self, at, data, atomic):
        target = self.gm[at : at + len(data)]
        combine = ATOMICS[atomic]
        target[:] = (
            combine(target.view(self.dtype), data.view(self.dtype)).view(np.uint8) if combine else data
        )

    def arguments(self, form, params, atomic="off"):
        return {
            "gm": self.actual[0],
            "held": self.actual[1],
            "p": np.array([*params, *[0] * 32], np.int32),
            "type": list(TYPES).index(self.name),
            "form": list(FORMS).index(form),
            "atomic": list(ATOMICS).index(atomic),
        }

    @property
    def kernel(self):
        kinds = {
            "gm": "uint8_t*",
            "held": "uint8_t*",
            "p": "int*",
            "type": "int",
            "form": "int",
            "atomic": "int",
        }
        return snippet(BODY, cores=self.cores, prelude=PRELUDE, **kinds)

    def check(self, form, *params, atomic="off"):
        self.kernel(**self.arguments(form, params, atomic))
        assert np.array_equal(self.actual, self.expected), (form, params, atomic)


def trials(name, cores="vector"):
    return (Memories(name, seed, cores) for seed in range(24))


def any_atomic(memories):
    return "off" if memories.size == 8 else str(memories.rng.choice(list(ATOMICS)))


each_type = pytest.mark.parametrize("name", TYPES)
each_core = pytest.mark.parametrize("cores", ["vector", "cube"])


@each_type
@each_core
def test_the_count_form_drops_a_partial_block(name, cores):
    for m in trials(name, cores):
        loaded, stored = m.draw(300, 2000)
        m.local[: loaded * m.size // 32 * 32] = m.gm[: loaded * m.size // 32 * 32]
        m.check("load_count", loaded)
        atomic = any_atomic(m)
        m.store(0, m.local[: stored * m.size // 32 * 32], atomic)
        m.check("store_count", stored, atomic=atomic)


@each_type
@pytest.mark.parametrize(
    ("form", "cores"),
    [("load", "vector"), ("load", "cube"), ("store", "vector"), ("store", "cube"), ("within", "vector")],
)
def test_runs_of_blocks(name, form, cores):
    for m in trials(name, cores):
        count, length, source_gap, target_gap = m.draw(9, 9, 4, 4)
        atomic = any_atomic(m)  # Only a store obeys it.
        for run in range(count):
            source, target = (32 * run * (length + gap) for gap in (source_gap, target_gap))
            data = (m.gm if form == "load" else m.local)[source : source + 32 * length]
            if form == "store":
                m.store(target, data, atomic)
            else:
                m.local[target + 8192 * (form == "within") :][: len(data)] = data
        m.check(form, count, length, source_gap, target_gap, atomic=atomic)


@each_type
@pytest.mark.parametrize("how", ["long", "short", "register"])
def test_a_padded_load_fills_whole_blocks(name, how):
    for m in trials(name):
        count, width = m.draw(6, 70, low=1)
        source_gap, target_gap, padded, left, right = m.draw(50, 3, 2, 32 // m.size, 32 // m.size)
        left, right = (left, right) if padded else (0, 0)
        value, length = (0 if m.size == 8 and how != "register" else 7), width * m.size
        pitch = -(-(left + width + right) * m.size // 32) * 32
        for run in range(count):
            data = m.gm[run * (length + source_gap) :][:length].view(m.dtype)
            row = m.local[run * (pitch + 32 * target_gap) :][:pitch].view(m.dtype)
            row[:] = value if left or right else data[0]
            row[left : left + width] = data
        pad = (0, left, right, 0, value) if how == "register" else (1, left, right, value)
        m.check("pad_short" if how == "short" else "pad", count, length, source_gap, target_gap, *pad)


@each_type
@pytest.mark.parametrize("form", ["exact", "exact_short"])
def test_a_padded_store_writes_only_its_bytes(name, form):
    for m in trials(name):
        count, width, source_gap, target_gap = m.draw(6, 70, 3, 50)
        length, atomic = width * m.size, any_atomic(m)
        if atomic != "off":
            target_gap *= m.size  # Arithmetic needs whole elements.
        for run in range(count):
            data = m.local[run * 32 * (-(-length // 32) + source_gap) :][:length]
            m.store(run * (length + target_gap), data, atomic)
        m.check(form, count, length, source_gap, target_gap, atomic=atomic)


@pytest.mark.parametrize("name", ["int8_t", "half", "int32_t", "float"])
@each_core
def test_rows_become_fractal_columns(name, cores):
    for m in trials(name, cores):
        matrices, rows, cols, row_step = m.draw(2, 7, 50, 2, low=1)
        blocks = 2 if (name, cores) == ("float", "vector") else 1
        lanes, piece = 32 // m.size, blocks * 32 // m.size
        pitch, row_step = cols + m.draw(9)[0], row_step * blocks
        column_step, source_step = rows * row_step + m.draw(2)[0], rows * pitch + 3
        matrix_step = -(-cols // piece) * column_step * lanes
        source = np.append(m.gm.view(m.dtype), m.dtype.type(0))
        b, i, j = np.indices((matrices, rows, -(-cols // piece) * piece))
        target = b * matrix_step + (j // piece * column_step + i * row_step) * lanes + j % piece
        m.local.view(m.dtype)[target] = source[np.where(j < cols, b * source_step + i * pitch + j, -1)]
        m.check("to_nz", matrices, rows, cols, source_step, pitch, column_step, row_step, matrix_step)


@pytest.mark.parametrize("name", ["half", "float"])
def test_fractal_columns_become_rows(name):
    for m in trials(name):
        matrices, rows, columns = m.draw(3, 9, 3, low=1)
        column_step, pitch = rows + m.draw(3)[0], 16 * columns + m.draw(9)[0]
        b, i, j = np.indices((matrices, rows, 16 * columns))
        source = b * 3 * 256 + (j // 16 * column_step + i) * 16 + j % 16
        m.gm.view(m.dtype)[b * (rows * pitch + 5) + i * pitch + j] = m.local.view(m.dtype)[source]
        m.check("to_nd", matrices, rows, 16 * columns, 3, column_step, pitch, rows * pitch + 5)


@pytest.mark.parametrize("name", ["int8_t", "half", "float"])
@pytest.mark.parametrize("form", ["load_slice", "store_slice"])
def test_slices(name, form):
    for m in trials(name):
        runs, blocks, rows, planes = m.draw(3, 2, 3, 2, low=1)
        first, gap, first_row, row_gap = m.draw(9, 9, 1, 1)
        run = blocks * 32 // m.size
        columns = (first + np.arange(runs)[:, None] * (run + gap) + np.arange(run)).ravel()
        picked, width = first_row + np.arange(rows) * (1 + row_gap), columns[-1] + 4
        index = np.arange(3 * 7 * width).reshape(3, 7, width)[1 : 1 + planes][:, picked][..., columns].ravel()
        gm, local = m.gm.view(m.dtype), m.local.view(m.dtype)
        if form == "load_slice":
            local[: index.size] = gm[index]
        else:
            gm[index] = local[: index.size]
        packed = [
            0,
            runs * run - 1,
            0,
            blocks,
            runs * run,
            0,
            rows - 1,
            0,
            1,
            rows,
            0,
            planes - 1,
            0,
            1,
            planes,
        ]
        strided = [
            first,
            columns[-1],
            gap,
            blocks,
            width,
            first_row,
            picked[-1],
            row_gap,
            1,
            7,
            1,
            planes,
            0,
            1,
            3,
        ]
        m.check(form, 3, *packed, *strided)


@pytest.mark.parametrize(
    ("name", "form", "params", "kind", "text"),
    [
        ("half", "load", (4096, 1), "illegal", "blockCount of 0 to 4095"),
        ("half", "load", (2, 1, 511), "out-of-bounds", "of gm"),
        ("half", "pad", (1, 3), "illegal", "whole elements"),
        ("half", "pad", (1, 2, 0, 0, 1, 17), "illegal", "leftPadding of 0 to 16"),
        ("int64_t", "pad", (1, 8, 0, 0, 1, 1, 0, 5), "illegal", "only with 0"),
        ("half", "exact", (1, 1 << 21), "illegal", "blockLen"),
        ("int64_t", "to_nz", (1, 1, 4, 0, 4, 1, 1), "illegal", "does not take int64"),
        ("half", "to_nz", (1, 2, 16, 0, 16, 2, 0), "illegal", "dstNzNStride"),
        ("int8_t", "to_nd", (1, 1, 16, 1, 1, 16), "illegal", "does not take int8"),
        ("half", "to_nd", (1, 1, 24, 1, 1, 24), "illegal", "multiples of 16"),
        ("half", "load_slice", (9,), "illegal", "dimValue of 1 to 8"),
        ("half", "load_slice", (1, 0, 15, 3, 1, *[0] * 11, 0, 15, 0, 1), "illegal", "whole blocks in UB"),
        ("half", "load_slice", (1, 0, 31, 0, 2, *[0] * 11, 0, 15, 0, 1), "illegal", "same burstLen"),
        ("half", "load_slice", (2, 0, 15, 0, 1, *[0] * 11, 0, 15, 0, 1), "illegal", "shape of each tensor"),
        ("half", "to_l1", (), "illegal", "no path from UB to L1"),
    ],
)
def test_a_copy_that_the_chip_lacks_is_refused(name, form, params, kind, text):
    m = Memories(name)
    m.kernel.fails(kind, text, **m.arguments(form, params))


def test_l1_has_no_padded_copy_and_int64_no_atomics():
    m = Memories("int64_t", cores="cube")
    m.kernel.fails("illegal", "GM to L1 does not exist", **m.arguments("pad", (1, 8)))
    m.kernel.fails("illegal", "SetAtomicAdd does not take int64", **m.arguments("store_count", (4,), "add"))


def test_atomic_stores_from_many_threads_lose_nothing():
    kernel = snippet(
        """auto ones = Ub<int>(0, 1500);
        Duplicate(ones, 1, 1500); Sync();
        SetAtomicAdd<int>();
        for (int step = 0; step < 200; ++step) DataCopyPad(sum[GetBlockIdx()], ones, {1, 6000, 0, 0, 0});""",
        sum="int*",
    )
    total = np.zeros(1500 + 95, np.int32)
    kernel(sum=total, blocks=96, threads=4)
    assert np.array_equal(total, 200 * np.convolve(np.ones(96, int), np.ones(1500, int)))
