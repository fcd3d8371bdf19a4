"""Random statements for the vector cores: tile ops, `T.Parallel` and scalar code."""

import math

from . import operands as o
from .draft import FLOATS, VECTOR_DTYPES, Name, listed
from .operands import Extent, Window

_REDUCED = ("float32", "float16")


def _dtype(d, allowed=VECTOR_DTYPES):
    return d.pick(*([dtype for dtype in d.dtypes if dtype in allowed] or allowed[:1]))


def _done(d, text, dst):
    d.write(text)
    d.fill(dst.buffer)


def load(d):
    o.load(d, o.target(d, d.pick(*d.dtypes), o.extents(d)))


def store(d):
    o.store(d, o.source(d, d.pick(*d.dtypes), o.extents(d)))


def _arithmetic(d, dtype, dst, a, operand):
    """`operand()` gives the second tile, if the op has one."""
    unary = {"int16": ["bitwise_not"], "int32": ["relu", "bitwise_not"]}.get(dtype, ["abs", "relu"])
    name = d.pick("add", "add", "add", "sub", "sub", "mul", "max", "min", "fill", d.pick(*unary))
    number = o.constant(d, dtype) if d.chance(0.5) else o.scalar(d, dtype)
    if name in unary or name == "fill":
        return f"T.tile.{name}({dst}, {number if name == 'fill' else a})"
    if d.chance(0.07):
        special = f"div({dst}, {a}, 2)" if dtype in FLOATS else f"bitwise_xor({dst}, {a}, {operand()})"
        return f"T.tile.{special}"
    return f"T.tile.{name}({dst}, {a}, {operand() if d.chance(0.65) else number})"


def elementwise(d):
    dtype, sizes = _dtype(d), o.extents(d)
    a = o.source(d, dtype, sizes)
    dst = o.target(d, dtype, sizes)
    _done(d, _arithmetic(d, dtype, dst, a, lambda: o.source(d, dtype, sizes)), dst)


def convert(d):
    sizes = o.extents(d)
    src = o.source(d, d.pick(*d.dtypes), sizes)
    dst = o.target(d, d.pick(*d.dtypes), sizes)
    if src.buffer.dtype in FLOATS and dst.buffer.dtype not in FLOATS and d.chance(0.5):
        mode, count = d.pick("RINT", "FLOOR", "CEIL", "TRUNC"), " * ".join(n.text for n in sizes)
        _done(d, f'T.tile.cast({dst}, {src}, "CAST_{mode}", {count})', dst)
    else:
        _done(d, f"T.copy({src}, {dst})", dst)


def _matrix(d, dtype):
    """A tile of a buffer that has two axes."""
    while len(sizes := o.extents(d, False)) != 2 or len((tile := o.source(d, dtype, sizes)).starts) != 2:
        pass
    return tile


def reduce(d):
    src, axis = _matrix(d, _dtype(d, _REDUCED)), d.pick(0, 0, 1)
    clear = d.chance(0.75)
    dst = (o.target if clear else o.source)(d, src.buffer.dtype, (src.extents[axis],))
    _done(d, f"T.reduce_{d.pick('sum', 'max', 'min')}({src}, {dst}, dim={axis - 1}, clear={clear})", dst)


def rearrange(d):
    tile, axis = _matrix(d, _dtype(d)), d.pick(0, 1)
    dtype = tile.buffer.dtype
    if d.chance(0.55):
        _done(
            d, f"T.tile.broadcast({tile}, {o.source(d, dtype, (tile.extents[1 - axis],))}, axis={axis})", tile
        )
    elif d.chance(0.6):
        dst = o.target(d, dtype, tile.extents[::-1])
        _done(d, f"T.tile.transpose({dst}, {tile})", dst)
    else:
        _done(d, f"T.tile.createvecindex({tile}, {d.pick(0, 3)})", tile)


def by_rows(d):
    """The loop that `merge_rows` and `threads=2` look for."""
    dtype, sizes = _dtype(d), (Extent.of(d.rows), Extent.of(d.cols))
    tiles = [o.source(d, dtype, sizes), o.source(d, dtype, sizes), o.target(d, dtype, sizes)]
    column, line, r = o.source(d, dtype, sizes[:1]), o.source(d, dtype, sizes[1:]), d.fresh("r")

    def row(starts):
        return (*starts[:-2], f"{starts[-2]} + {r}", starts[-1])

    a, b, dst = (Window(tile.buffer, row(tile.starts), sizes[1:]) for tile in tiles)
    with d.block(f"for {r} in range({d.rows})"):
        d.names.append(Name(r, is_uniform=d.is_uniform, most=d.rows - 1))
        if d.chance(0.3):
            name, starts = o.input_place(d, dtype, sizes)
            d.write(f"T.copy({o.sliced(name, row(starts), sizes[1:])}, {a})")
        for first in (a, dst)[: d.pick(1, 2)]:
            d.write(_arithmetic(d, dtype, dst, first, lambda: d.pick(b, line, column.element([r]))))
        if d.chance(0.3):
            name, starts = o.output_place(d, dtype, sizes)
            d.write(f"T.copy({dst}, {o.sliced(name, row(starts), sizes[1:])})")
    d.fill(dst.buffer)


def parallel(d):
    sizes = o.extents(d)
    counters, held, body = ["i", "j"][: len(sizes)], [], []

    def leaf(dtype):
        roll, axis = d.rng.random(), d.rng.randrange(len(sizes))
        named = [name for name, kind in held if kind == dtype]
        if named and roll > 0.6:
            return d.pick(*named)
        if roll < 0.2:
            return o.source(d, dtype, (sizes[axis],)).element([counters[axis]])
        if roll < 0.27:
            return o.scalar(d, dtype)
        if roll < 0.32:
            return f'T.cast({d.pick(counters[axis], " + ".join(counters))}, "{dtype}")'
        if roll < 0.38:
            return o.element(*o.input_place(d, dtype, sizes, is_clipped=False), counters)
        if roll < 0.41:
            return o.source(d, dtype, sizes[::-1]).element(counters[::-1])
        if roll < 0.44 and len(sizes) == 2:
            dense = o.source(d, dtype, (Extent.of(sizes[0].most * sizes[1].most),))
            return dense.element([f"i * {sizes[1].most} + j"])
        if roll < 0.49:
            odd = d.pick("0", "{0} // 2", "{1} - 1 - {0}").format(counters[axis], sizes[axis].text)
            return o.source(d, dtype, sizes).element([*counters[:axis], odd, *counters[axis + 1 :]])
        return o.source(d, dtype, sizes).element(counters)

    targets = []
    for is_last in (False,) * d.pick(0, 0, 0, 1, 2) + (True,):
        dtype = d.pick(*d.dtypes)
        value = o.value(d, dtype, leaf, d.pick(1, 1, 2, 2, 3))
        if not is_last and d.chance(0.4):
            held.append((d.fresh("t"), dtype))
            body.append(f"{held[-1][0]} = {value}")
            continue
        if d.chance(0.12):
            body.append(
                f"{o.element(*o.output_place(d, dtype, sizes, is_clipped=False), counters)} = {value}"
            )
            continue
        targets.append(dst := o.target(d, dtype, sizes))
        guard = f"if {o.condition(d)}: " if dst.buffer in d.filled and d.chance(0.1) else ""
        body.append(f"{guard}{dst.element(counters)} = {value}")
    d.write(f"for {listed(counters)} in T.Parallel({listed(n.text for n in sizes)}):", False)
    for line in body:
        d.write(f"    {line}", False)
    if d.by_hand:
        d.write("T.barrier_all()", False)
    for dst in targets:
        d.fill(dst.buffer)


def _scalar_value(d, dtype):
    return o.value(d, dtype, lambda kind: o.scalar(d, kind), d.pick(0, 1, 2))


def poke(d):
    dtype = d.pick(*d.dtypes)
    tile = o.source(d, dtype, o.extents(d, False))
    place = tile.element([o.index(d, n.most - 1, d.chance(0.6)) for n in tile.extents])
    _done(d, f"{place} = {_scalar_value(d, dtype)}", tile)


def report(d):
    dtype = d.pick(*d.dtypes, "int32")
    name, row = d.mailbox(dtype), (Extent.of(16),)
    if d.chance(0.75):
        d.write(f"{name}[{d.me}, {o.index(d, 3, True)}] = {_scalar_value(d, dtype)}")
    elif d.chance(0.5):
        d.write(f"T.copy({o.source(d, dtype, row)}, {name}[{d.me}, 0:16])")
    else:
        dst = o.target(d, dtype, row)
        _done(d, f"T.copy({name}[{d.me}, 0:16], {dst})", dst)


def bind(d):
    uniform, name = d.is_uniform and d.chance(0.6), d.fresh("v")
    dtype = "int32" if uniform or d.chance(0.5) else d.pick(*d.dtypes)
    value = o.integer(d, uniform, 2) if dtype == "int32" else _scalar_value(d, dtype)
    is_mutable = d.chance(0.55)
    d.write(f'{name} = T.alloc_var("{dtype}", init={value})' if is_mutable else f"{name} = {value}")
    d.names.append(Name(name, dtype, uniform, math.inf, is_mutable))


def assign(d):
    variables = [name for name in d.names if name.is_mutable and (d.is_uniform or not name.is_uniform)]
    if not variables:
        return bind(d)
    name = d.recent(variables)
    value = o.integer(d, name.is_uniform) if name.dtype == "int32" else _scalar_value(d, name.dtype)
    return d.write(f"{name.text} {d.pick('=', '+=', '+=')} {value}")


WEIGHTS = {
    load: 2,
    store: 2,
    elementwise: 6,
    convert: 2,
    reduce: 2,
    rearrange: 1.5,
    by_rows: 1.2,
    parallel: 5,
    poke: 1.2,
    report: 1.5,
    bind: 2,
    assign: 2,
}
REGULAR_WEIGHTS = {load: 6, store: 5, reduce: 1, rearrange: 0.3, parallel: 1.5, convert: 1}
