"""What the cube's tests share: NumPy's view of the fractal layouts, and kernels that expose each memory."""

import ml_dtypes
import numpy as np
from harness import snippet

DTYPES = {
    "int4b_t": ml_dtypes.int4,
    "int8_t": np.int8,
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "int32_t": np.int32,
    "float": np.float32,
    "uint64_t": np.uint64,
}
BYTES = 32768
"""How much of L1, L0A and L0B a `Loader` fills and reads back."""

# `As<T>(position, address)` is the rest of a memory. `WithType<...>(index, f)` calls `f` with a T.
PRELUDE = """
template <typename T> LocalTensor<T> As(TPosition position, uint32_t address = 0) {
  return LocalTensor<uint8_t>(position, address, 1 << 20).ReinterpretCast<T>();
}
template <typename T> GlobalTensor<T> Gm(void* start) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(static_cast<T*>(start));
  return tensor;
}
template <typename... Ts, typename F> void WithType(int index, F f) {
  ((index-- == 0 ? f(Ts{}) : void()), ...);
}
template <typename T> T FromBits(uint64_t bits) { return *reinterpret_cast<T*>(&bits); }
void LoadWhole(TPosition position, void* from, int fractals) {
  LoadData(As<int8_t>(position), Gm<int8_t>(from), LoadData2DParams(0, fractals, 1, 0, 0, false, 0));
}
constexpr TPosition L1 = TPosition::A1, L0A = TPosition::A2, L0B = TPosition::B2, L0C = TPosition::CO1;
constexpr TPosition kPlaces[] = {L1, L0A, L0B};
"""
L1, L0A, L0B = range(3)


class Kernel:
    """A cube kernel over byte arrays, whose integer parameters have defaults."""

    def __init__(self, body, arrays, **defaults):
        self.defaults = defaults
        kinds = dict.fromkeys(arrays, "uint8_t*") | dict.fromkeys(defaults, "int64_t")
        self.snippet = snippet(body, cores="cube", prelude=PRELUDE, **kinds)

    def bind(self, arguments):
        merged = self.defaults | arguments
        return {
            name: value.reshape(-1).view(np.uint8) if isinstance(value, np.ndarray) else int(value)
            for name, value in merged.items()
        }

    def __call__(self, **arguments):
        self.snippet(**self.bind(arguments))

    def fails(self, kind, match, **arguments):
        self.snippet.fails(kind, match, **self.bind(arguments))


class Loader(Kernel):
    """Runs `statement` for a type `T`, with `image` in L1 and `before` in the memory `place`.

    Nothing leads out of L0A or L0B but Mmad, so they are read back as their product with an identity.
    """

    def __init__(self, statement, **defaults):
        body = f"""
        DataCopy(As<uint8_t>(L1, {BYTES}), image, {BYTES});
        LoadWhole(kPlaces[place], before_, {BYTES // 512}); Sync();
        WithType<{", ".join(DTYPES)}>(type, [&](auto tag) {{
          using T = decltype(tag);
          const auto dst = As<T>(kPlaces[place], address), src = As<T>(L1, {BYTES});
          {statement}
        }}); Sync();
        if (place == 0) return DataCopy(out, As<uint8_t>(L1), {BYTES});
        LoadWhole(kPlaces[3 - place], identity_, 2); Sync();
        const int m = place == 1 ? {BYTES // 32} : 32, n = {BYTES} / m;
        Mmad(As<int>(L0C), As<int8_t>(L0A), As<int8_t>(L0B), MmadParams(m, n, 32, 0, false, true)); Sync();
        Fixpipe(Gm<int>(out_), As<int>(L0C), FixpipeParamsV220(n, m, m, n, false));
        """
        super().__init__(
            body, ["image", "before", "identity", "out"], type=0, place=L0A, address=0, **defaults
        )
        rng = np.random.default_rng(0)
        self.image, self.before = rng.integers(0, 256, (2, BYTES), np.uint8)
        self.out = np.zeros(BYTES, np.int32)

    def bind(self, arguments):
        fixed = {"image": self.image, "before": self.before, "identity": np.eye(32, dtype=np.int8)}
        chosen = arguments | {"type": list(DTYPES).index(arguments.get("type", "half"))}
        return super().bind(fixed | {"out": self.out} | chosen)

    def __call__(self, place=L0A, **arguments):
        """The bytes of `place` afterwards."""
        super().__call__(place=place, **arguments)
        if place == L1:
            return self.out.view(np.uint8)[:BYTES].copy()
        return (self.out if place == L0A else self.out.reshape(32, -1).T).astype(np.uint8).reshape(-1)


def bits(kind):
    return 4 if kind == "int4b_t" else 8 * np.dtype(DTYPES[kind]).itemsize


def width(kind):
    """The elements in 32 bytes."""
    return 256 // bits(kind)


def round_up(value, unit):
    return -(-value // unit) * unit


def unpack(raw, kind):
    """Bytes as one unsigned integer for each element."""
    if kind == "int4b_t":
        return np.stack([raw & 15, raw >> 4], -1).reshape(-1)
    return raw.view(f"u{bits(kind) // 8}")


def pack(elements, kind):
    flat = np.ascontiguousarray(elements).reshape(-1).view(np.uint8)
    return flat[::2] & 15 | flat[1::2] << 4 if kind == "int4b_t" else flat


def padded(matrix, rows, cols, fill=0):
    """Extends a matrix to multiples of `rows` and `cols`."""
    result = np.full((round_up(len(matrix), rows), round_up(matrix.shape[1], cols)), fill, matrix.dtype)
    result[: len(matrix), : matrix.shape[1]] = matrix
    return result


def zz(matrix, cols):
    """L0A's order, for a matrix of whole fractals that are `cols` wide."""
    return matrix.reshape(-1, 16, matrix.shape[1] // cols, cols).transpose(0, 2, 1, 3)


def zn(matrix, rows):
    """L0B's order, for a matrix of whole fractals that are `rows` high."""
    return matrix.reshape(-1, rows, matrix.shape[1]).transpose(0, 2, 1)


def written(memory, *pieces):
    """A copy of `memory`, with each (offset, bytes) put in."""
    result = memory.copy()
    for offset, piece in pieces:
        result[offset : offset + len(piece)] = piece
    return result
