"""Random scalars, and random tiles of UB and GM, as text."""

from typing import NamedTuple

from .draft import FLOATS, TILES_PER_CORE, VECTOR_DTYPES, Buffer, alike, listed


class Extent(NamedTuple):
    text: str
    most: int

    @staticmethod
    def of(size):
        return Extent(str(size), size)

    @property
    def is_static(self):
        return self.text == str(self.most)


class Window(NamedTuple):
    """A tile in a buffer. Its extents are those of the buffer's last axes."""

    buffer: Buffer
    starts: tuple
    extents: tuple

    @property
    def is_whole(self):
        return tuple(map(Extent.of, self.buffer.shape)) == self.extents

    def __str__(self):
        return self.buffer.name if self.is_whole else sliced(self.buffer.name, self.starts, self.extents)

    def element(self, indices):
        return element(self.buffer.name, self.starts, indices)

    def row(self, index):
        *stages, top, left = self.starts
        return Window(self.buffer, (*stages, plus(top, index), left), self.extents[1:])


def plus(start, offset):
    return offset if str(start) == "0" else f"{start} + {offset}"


def sliced(name, starts, extents):
    lead = len(starts) - len(extents)
    slices = [f"{start}:{plus(start, n.text)}" for start, n in zip(starts[lead:], extents, strict=True)]
    return f"{name}[{listed([*starts[:lead], *slices])}]"


def element(name, starts, indices):
    lead = len(starts) - len(indices)
    return f"{name}[{listed([*starts[:lead], *map(plus, starts[lead:], indices)])}]"


def integer(d, uniform=False, depth=1):
    """With `uniform`, it is the same on all of a block's cores."""
    if depth and d.chance(0.5):
        a, b, small = (
            integer(d, uniform, depth - 1),
            integer(d, uniform, depth - 1),
            d.pick(1, 2, 2, 3, 4, -2),
        )
        forms = ("({a} + {b})", "({a} - {b})", "({a} * {n})", "({a} // {n})", "({a} % {n})", "({n} - {a})")
        forms += ("({a} + {n})", "T.min({a}, {b})", "T.max({a}, {n})", "({a} * {b})", "({a} & {n})")
        forms += ("({a} if {b} < {n} else {n})",)
        return d.pick(*forms).format(a=a, b=b, n=small)
    if d.counters and d.chance(0.5) and ((last := d.counters[-1]).is_uniform or not uniform):
        return last.text
    roll = d.rng.random()
    if roll < 0.06:
        return d.scalar_parameter("int32", d.rng.randint(-1, 4))
    if roll < 0.14:
        return f"{d.tensor('A', (8,), 'int32', 1)}[{index(d, 7, True, uniform)}]"
    if roll < 0.17 and (d.threads or not uniform):
        return f"{d.mailbox('int32')}[{d.me}, {index(d, 3, False)}]"
    if roll < 0.23 and not uniform and (held := [b for b in d.filled if b.memory == "ub"]):
        return f'T.cast({_any_element(d, d.recent(held))}, "int32")'
    return d.recent([n.text for n in d.names if n.dtype == "int32" and (n.is_uniform or not uniform)])


def _any_element(d, buffer):
    return f"{buffer.name}[{listed(index(d, size - 1, d.chance(0.3)) for size in buffer.shape)}]"


def index(d, most, varies, uniform=False):
    """A value from 0 to `most`."""
    if not (varies and most):
        return str(d.rng.randint(0, most))
    fitting = [n.text for n in d.names if n.most <= most and (n.is_uniform or not uniform)]
    if fitting and d.chance(0.5):
        return d.recent(fitting)
    value = integer(d, uniform)
    return f"({value} % {most + 1})" if d.chance(0.7) else f"T.min(T.max({value}, 0), {most})"


def condition(d, uniform=False):
    test = f"{integer(d, uniform)} {d.pick('<', '<=', '==', '!=', '>', '>=')} {d.pick(0, 0, 1, 1, 2)}"
    return f"({test} {d.pick('and', 'or', 'and not')} {condition(d, uniform)})" if d.chance(0.15) else test


def constant(d, dtype):
    return d.pick(
        1, 2, 3, *(() if dtype[0] == "u" else (0, -1, -2)), *((0.5, -1.5) if dtype in FLOATS else ())
    )


def scalar(d, dtype):
    """A value of `dtype` that is known only when the kernel runs."""
    held = [buffer for buffer in d.filled if buffer.memory == "ub" and buffer.dtype == dtype]
    named = [name.text for name in d.names if name.dtype == dtype]
    if held and d.chance(0.5):
        return _any_element(d, d.recent(held))
    return d.recent(named) if named and d.chance(0.5) else f'T.cast({integer(d)}, "{dtype}")'


def number(d, dtype):
    return constant(d, dtype) if d.chance(0.5) else scalar(d, dtype)


def dtype_among(d, allowed=VECTOR_DTYPES):
    return d.pick(*([dtype for dtype in d.dtypes if dtype in allowed] or allowed[:1]))


def _inexact(d, dtype):
    """The form of a function whose result has a meaning once it is rounded to 16 bits."""
    form = d.pick("T.exp(T.min({a}, {two}))", "T.log(T.abs({a}) + {two})")
    return f'T.cast(T.cast({form}, "float16"), "{dtype}")' if dtype != "float16" else form


def value(d, dtype, leaf, depth):
    """An expression of `dtype`, whose operands come from `leaf(dtype)`."""
    if not depth or d.chance(0.2):
        return leaf(dtype)
    if d.chance(0.15):
        return f'T.cast({value(d, d.pick(*d.dtypes, "float32"), leaf, depth - 1)}, "{dtype}")'
    forms = ["({a} + {b})", "({a} - {b})", "({a} * {b})", "T.max({a}, {b})", "T.min({a}, {b})"] * 2
    forms += ["({a} + {k})", "({k} - {a})", "({k} * {a})", "T.max({k}, {a})", "T.abs({a})", "(-{a})"]
    forms += ["T.if_then_else({a} < {b}, {k}, {a})", "T.if_then_else({a} >= {k}, {b}, {k})"]
    if dtype in FLOATS:
        forms += ["T.floor({a})", "T.round({a})", "T.ceil({a})", "T.trunc({a})", "T.sqrt(T.abs({a}))"]
        forms += ["({a} / {two})", _inexact(d, dtype), _inexact(d, dtype)]
    else:
        forms += ["({a} & {b})", "({a} | {k})", "({a} ^ {b})", "(~{a})", "({a} >> 1)", "({a} << 2)"]
        forms += ["({a} // 2)", "({a} % 3)"]
    form, k = d.pick(*forms), constant(d, dtype)
    parts = {name: value(d, dtype, leaf, depth - 1) for name in "ab" if f"{{{name}}}" in form}
    typed = f'T.cast({{}}, "{dtype}")' if dtype == "bfloat16" or d.chance(0.1) else "{}"
    return form.format(**parts, k=typed.format(k), two=typed.format(2))


def extents(d, may_vary=True):
    """The usual shape of the kernel's tiles, or a part of it."""
    if d.is_regular or d.chance(0.65):
        return Extent.of(d.rows), Extent.of(d.cols)

    def part(size):
        if may_vary and size > 1 and d.chance(0.3):
            least = d.pick(0, 1, 1)
            return Extent(f"({least} + {index(d, size - least, True)})", size)
        return Extent.of(d.pick(size, size, max(size // 2, 1), d.rng.randint(1, size)))

    return (part(d.rows), part(d.cols)) if d.chance(0.75) else (part(d.pick(d.rows, d.cols)),)


def _holds(buffer, dtype, sizes):
    pairs = zip(buffer.shape[::-1], sizes[::-1], strict=False)
    fits = len(buffer.shape) >= len(sizes) and all(n.most <= size for size, n in pairs)
    return fits and buffer.memory == "ub" and buffer.dtype == dtype


def window(d, buffer, sizes):
    mosts = [1] * (len(buffer.shape) - len(sizes)) + [n.most for n in sizes]
    margins = [size - most for size, most in zip(buffer.shape, mosts, strict=True)]
    starts = [
        index(d, room, d.chance(0.7)) if d.chance(0.8 if d.is_regular else 0.6) else "0" for room in margins
    ]
    if margins[-1] >= 16 and d.chance(0.5):
        starts[-1] = f"{index(d, margins[-1] // 16, d.chance(0.5))} * 16"
    return Window(buffer, tuple(starts), tuple(sizes))


def source(d, dtype, sizes):
    """A tile that holds values, which are loaded first if need be."""
    held = [buffer for buffer in d.filled if _holds(buffer, dtype, sizes)]
    if held and d.chance(0.8):
        return window(d, d.recent(held), sizes)
    shape = [n.most for n in sizes]
    if not d.is_regular and d.chance(0.25):
        shape[d.rng.randrange(len(shape))] += d.pick(1, 3, 8, 16, 32)
    shape = [d.pick(2, 2, 3), *shape] if d.chance(0.2 if d.is_regular else 0.07) else shape
    buffer = _empty(d, dtype, tuple(shape))
    load(d, whole(buffer))
    return window(d, buffer, sizes)


def _empty(d, dtype, shape):
    """One that is new, or whose values nothing is likely to want."""
    idle = [buffer for buffer in alike(d.unreserved, shape, dtype, "ub") if buffer not in d.filled]
    return d.pick(*idle) if idle and d.chance(0.5) else d.allocate(shape, dtype)


def target(d, dtype, sizes):
    held = [buffer for buffer in d.filled if _holds(buffer, dtype, sizes)]
    if held and d.chance(0.5):
        return window(d, d.recent(held), sizes)
    if not all(n.is_static for n in sizes):
        return source(d, dtype, sizes)
    return window(d, _empty(d, dtype, tuple(n.most for n in sizes)), sizes)


def input_place(d, dtype, sizes, uniform=False, is_clipped=True):
    """A tensor, and the start of a tile in it. With `is_clipped`, the tile may reach past its edges."""
    *outer, cols = (n.most for n in sizes)
    is_clipped = is_clipped and not d.is_regular
    shape = [d.width(cols, d.pick(0, 0, 1, cols // 2) if is_clipped else None)]
    starts = [f"{index(d, TILES_PER_CORE - 1, d.chance(0.7), uniform)} * {cols}"]
    if not d.is_regular and d.chance(0.15):
        starts = [index(d, cols, True, uniform)]
    if outer:
        rows, cores = outer[-1], 1 if uniform else d.cores
        shape.insert(0, d.per_block(cores * rows, d.pick(0, 0, rows // 2) if is_clipped else 0))
        starts.insert(0, f"{'cid' if uniform else d.me} * {rows}" if d.chance(0.8) else "0")
    return d.tensor("A", [*outer[:-1], *shape], dtype, 0.5), ["0"] * len(outer[:-1]) + starts


def output_place(d, dtype, sizes, uniform=False, is_clipped=True, reuse=0.2):
    """A tensor, and the start of a tile in this core's own part of it."""
    *outer, cols = (n.most for n in sizes)
    me, cores = ("cid", 1) if uniform else (d.me, d.cores)
    counters = [counter.text for counter in d.counters if counter.is_uniform or not uniform]
    tile_index = f"({' + '.join(counters)}) % {TILES_PER_CORE}" if counters and d.chance(0.85) else "0"
    width = d.width(cols, d.pick(0, 0, 0, 1) if is_clipped else None)
    if len(outer) == 1 and reuse < 0.5 and d.chance(0.5):
        shape = d.per_block(cores * outer[0], d.pick(0, 0, outer[0] // 2) if is_clipped else 0), width
        return d.tensor("O", shape, dtype), [f"{me} * {outer[0]}", f"{tile_index} * {cols}"]
    shape = d.per_block(cores), TILES_PER_CORE, *outer, cols
    return d.tensor("O", shape, dtype, reuse), [me, tile_index, *"0" * len(sizes)]


def in_gm(d, place, tile):
    """The GM side of a copy of the tile."""
    name, starts = place
    # A point takes all the extents of the other side, whose buffer may have more of them than the tile.
    may_be_point = len(tile.extents) in (len(tile.starts), len(starts))
    return f"{name}[{listed(starts)}]" if may_be_point and d.chance(0.5) else sliced(*place, tile.extents)


def produce(d, tile, text):
    """Write a statement that gives a tile its values."""
    d.write(text)
    d.fill(tile.buffer)


def load(d, tile):
    dtype = tile.buffer.dtype
    is_read_back = d.chance(0.15)
    place = (
        output_place(d, dtype, tile.extents, reuse=1) if is_read_back else input_place(d, dtype, tile.extents)
    )
    pad = constant(d, dtype) if dtype != "int64" and d.chance(0.2) else 0
    produce(d, tile, f"T.copy({in_gm(d, place, tile)}, {tile}, pad_value={pad})")


def store(d, tile):
    dtype = tile.buffer.dtype
    place = in_gm(d, output_place(d, dtype, tile.extents), tile)
    is_atomic = dtype in (*VECTOR_DTYPES, "bfloat16", "int8") and d.chance(0.08)
    d.write(f"T.tile.atomic_add({place}, {tile})" if is_atomic else f"T.copy({tile}, {place})")


def whole(buffer):
    return Window(buffer, ("0",) * len(buffer.shape), tuple(map(Extent.of, buffer.shape)))
