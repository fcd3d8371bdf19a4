"""Runs vector calls over a random UB, and models masks, repeats and strides as NumPy indices.

A family of calls is one build: a call is chosen by number, and reads its parameters from `p`.
"""

import zlib
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np
from harness import UNCHECKED, snippet

from ascendtile.emulator.checks import CheckLevel, CheckSettings

TYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
        "half": np.float16,
        "bfloat16_t": ml_dtypes.bfloat16,
        "float": np.float32,
    }.items()
}
FLOATS = ("half", "float")
NUMBERS = (*FLOATS, "int16_t", "int32_t")
MOVED = (*NUMBERS, "uint16_t", "uint32_t", "bfloat16_t")

# UB is four areas: the destination `D`, and the sources `A`, `B` and `C`.
AREA = 32768
UB_BYTES = 4 * AREA

# How a call is told its lanes. The last three take random strides, and so does "prefix".
STYLES = ("count", "dense", "rows", "prefix", "bits", "register", "counter")
MASKED = STYLES[1:]

PRELUDE = f"""
#define D(T) Ub<T>(p.at[0], {AREA} / sizeof(T))
#define A(T) Ub<T>(p.at[1], {AREA} / sizeof(T))
#define B(T) Ub<T>(p.at[2], {AREA} / sizeof(T))
#define C(T) Ub<T>(p.at[3], {AREA} / sizeof(T))
#define UNARY UnaryRepeatParams(p.block[0], p.block[1], p.repeat[0], p.repeat[1])
#define BINARY BinaryRepeatParams(p.block[0], p.block[1], p.block[2], p.repeat[0], p.repeat[1], p.repeat[2])
enum Style {{ kCount, kDense, kRows, kPrefix, kBits, kRegister, kCounter }};
struct P {{
  uint64_t at[4], style, mask[2], times, block[3], repeat[3], scalar, x[8], out[4];
  template <typename T> T Scalar() const {{ return *reinterpret_cast<const T*>(&scalar); }}
}};
inline void SetRegister(const P& p) {{
  if (p.style == kRegister) return SetVectorMask<half>(p.mask[1], p.mask[0]);
  SetMaskCount();
  SetVectorMask<half, MaskMode::COUNTER>(p.mask[0]);
}}
"""


def forms(name, types, operands, tail, *, count="int32_t(p.mask[0])", register=True):
    """A call in each of its forms. `tail` follows the mask, and `count` replaces both."""
    masked = f"{name}({operands}, MASK, {tail});"
    unset = f"SetRegister(p); {name}<{types}, false>({operands}, MASK_PLACEHOLDER, {tail});"
    return " else ".join(
        [
            *([f"if (p.style == kCount) {name}({operands}, {count});"] if count else []),
            *([f"if (p.style >= kRegister) {{ {unset} }}"] if register else []),
            "if (p.style == kBits) " + masked.replace("MASK", "p.mask"),
            masked.replace("MASK", "p.mask[0]"),
        ]
    )


class Family:
    """Named C++ statements, built together on first use."""

    def __init__(self, calls):
        self.numbers = {name: number for number, name in enumerate(calls)}
        functions = ",\n".join(f"[](P& p) {{ {call}; }}" for call in calls.values())
        self.prelude = f"{PRELUDE}\nvoid (*const kCalls[])(P&) = {{{functions}}};"

    @property
    def kernel(self):
        body = f"""auto ub = Ub<uint8_t>(0, {UB_BYTES}); DataCopy(ub, memory, {UB_BYTES}); Sync();
        kCalls[which](*reinterpret_cast<P*>(p_)); SetMaskNorm(); ResetMask();
        Sync(); DataCopy(memory, ub, {UB_BYTES});"""
        return snippet(body, prelude=self.prelude, memory="uint8_t*", p="uint64_t*", which="int")

    def trial(self, name, *types, seed=0, plain=False):
        return Trial(self, name, types, seed, plain)

    def trials(self, name, *types, count=21, plain=False):
        return (self.trial(name, *types, seed=seed, plain=plain) for seed in range(count))


@cache
def pool(name, plain):
    """Values of a type. Unless `plain`, floats include ties, extremes, zeros, infinities and NaN."""
    dtype, rng = TYPES[name], np.random.default_rng(0)
    count = 2 * AREA // dtype.itemsize
    if dtype.kind in "iu":
        whole = rng.integers(0, 256, 2 * AREA, np.uint8).view(dtype)
        return whole >> rng.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    values = rng.standard_normal(count) * 4
    if not plain:
        kind = rng.integers(0, 40, count)
        values = np.where(kind < 8, np.round(values * 8) / 2, values)
        values = np.where(kind > 32, values * 2.0 ** rng.integers(-30, 40, count), values)
        values = np.where(kind == 8, rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan], count), values)
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(dtype)


@dataclass
class Walk:
    """The lanes of a call: `active[repeat, lane]`, and the strides of its operands in blocks."""

    style: str
    mask: int
    active: np.ndarray
    block: list
    repeat: list

    @property
    def times(self):
        return len(self.active)

    def index(self, operand, bits):
        """The element that each repeat and lane has in an operand of this width."""
        per_block = 256 // bits
        repeat, lane = np.indices(self.active.shape)
        blocks = repeat * self.repeat[operand] + lane // per_block * self.block[operand]
        return blocks * per_block + lane % per_block


class Trial:
    """A random UB, and `areas`, the copy of it that a test's model updates."""

    def __init__(self, family, name, types, seed, plain):
        self.family, self.name, self.seed = family, name, seed
        self.rng = np.random.default_rng([zlib.crc32(repr(name).encode()), seed])
        self.expected = np.zeros(UB_BYTES, np.uint8)
        self.areas = [self.expected[at * AREA :][:AREA].view(TYPES[kind]) for at, kind in enumerate(types)]
        for area, kind in zip(self.areas, types, strict=True):
            area[:] = pool(kind, plain)[self.draw(0, len(area)) :][: len(area)]
        self.addresses = [at * AREA for at in range(4)]
        self.keep()

    def draw(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def keep(self):
        """Make the areas, as they are now, what the call starts from."""
        self.actual = self.expected.copy()

    def alias(self, source):
        """Give the call its destination as this source."""
        self.addresses[source], self.areas[source] = 0, self.areas[0]

    def walk(self, *bits, styles=STYLES, pairs=False):
        """Random lanes over operands of these widths. With `pairs`, neighbours are active together."""
        style, lanes, step = styles[self.seed % len(styles)], 2048 // max(*bits, 16), 1 + pairs
        widths = [*bits, bits[-1], bits[-1]][:3]
        block, repeat = [1, 1, 1], [lanes * width // 256 for width in widths]
        if style == "rows":
            block, repeat = [1, self.draw(0, 1), self.draw(0, 1)], [self.draw(0, 16) for _ in widths]
        elif style not in ("count", "dense"):
            block = [self.draw(1, 4), self.draw(0, 4), self.draw(0, 4)]
            repeat = [self.draw(0, 24) for _ in widths]
        times = self.draw(1, 3) if self.rng.random() < 0.4 else self.draw(1, 36)
        if style in ("count", "counter"):
            mask = self.draw(1, times * lanes // step) * step
            active = np.arange(-(-mask // lanes) * lanes).reshape(-1, lanes) < mask
            return Walk(style, mask, active, block, repeat)
        if style in ("bits", "register"):
            chosen = np.repeat(self.rng.random(lanes // step) < self.rng.choice([0.05, 0.5, 0.95]), step)
            chosen[self.draw(0, lanes // step - 1) * step :][:step] = True
            mask = sum(1 << int(lane) for lane in np.flatnonzero(chosen))
        else:
            unit = int(self.rng.choice([step, 8, 16]))
            mask = lanes if style == "dense" else self.draw(1, lanes // unit) * unit
            chosen = np.arange(lanes) < mask
        return Walk(style, mask, np.tile(chosen, (times, 1)), block, repeat)

    def arguments(self, walk=None, scalar=0, x=()):
        walk = walk or Walk("count", 0, np.zeros((0, 0)), [0] * 3, [0] * 3)
        words = [*self.addresses, STYLES.index(walk.style), walk.mask % 2**64, walk.mask >> 64, walk.times]
        words += [*walk.block, *walk.repeat, int.from_bytes(np.asarray(scalar).tobytes(), "little")]
        p = np.array([*words, *(int(value) % 2**64 for value in x), *[0] * (12 - len(x))], np.uint64)
        return {"memory": self.actual, "p": p, "which": self.family.numbers[self.name]}

    def run(self, walk=None, scalar=0, x=()):
        """Make the call. Returns what it left in `p.out`.

        Some trials are checked and run in a random order, which shows up a call whose own steps lack sync.
        """
        arguments = self.arguments(walk, scalar, x)
        checks = CheckSettings(CheckLevel.WARN, random_schedule=True, seed=self.seed)
        outcome = self.family.kernel(checks=checks if self.draw(0, 2) == 0 else UNCHECKED, **arguments)
        assert not outcome.findings, (outcome.findings, self.name, self.seed)
        return arguments["p"][-4:]

    def check(self, walk=None, scalar=0, x=(), ulps=0, scratch=()):
        """Make the call and compare all of UB but the `scratch` areas. Any NaN stands for any other."""
        out = self.run(walk, scalar, x)
        context = (self.name, self.seed, walk, scalar, x)
        for area in {1, 2, 3} - set(scratch):
            part = slice(area * AREA, (area + 1) * AREA)
            assert np.array_equal(self.actual[part], self.expected[part]), (f"area {area} changed", context)
        wanted = self.areas[0]
        found, words = self.actual[:AREA].view(wanted.dtype), f"i{wanted.itemsize}"
        differing = np.flatnonzero(found.view(words) != wanted.view(words))
        found, wanted = found[differing], wanted[differing]
        distance = np.abs(found.view(words).astype(np.float64) - wanted.view(words))
        fine = (found == wanted) | ((found != found) & (wanted != wanted)) | ((ulps > 0) & (distance <= ulps))
        assert fine.all(), (differing[~fine][:4], found[~fine][:4], wanted[~fine][:4], context)
        return out

    def findings(self, walk):
        return self.family.kernel(checks=CheckSettings(CheckLevel.WARN), **self.arguments(walk)).findings

    def fails(self, kind, match, walk=None, scalar=0, x=()):
        self.family.kernel.fails(kind, match, **self.arguments(walk, scalar, x))


def width(name):
    return 4 if name == "int4b_t" else 8 * TYPES[name].itemsize


def fixed(style, mask, times=1, block=(1, 1, 1), repeat=(8, 8, 8)):
    """A walk for a test that needs no model of it."""
    return Walk(style, mask, np.zeros((times, 0)), list(block), list(repeat))


def apply(walk, formula, dst, *sources):
    """Sets `dst = formula(*sources, dst)` in the active lanes, one repeat after another."""
    places = [walk.index(at, 8 * area.itemsize) for at, area in enumerate((dst, *sources))]
    with np.errstate(all="ignore"):
        for repeat, active in enumerate(walk.active):
            to, *froms = (place[repeat][active] for place in places)
            dst[to] = formula(*(area[at] for area, at in zip(sources, froms, strict=True)), dst[to])


def saturated(values, dtype):
    """Whole numbers in an integer type: out of range is clamped, and NaN is 0."""
    limits = np.iinfo(dtype)
    values = np.asarray(values, np.longdouble)
    inside = np.where((values > limits.min) & (values < limits.max), values, 0).astype(dtype)
    inside[values >= limits.max], inside[values <= limits.min] = limits.max, limits.min
    return inside
