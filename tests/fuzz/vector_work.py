"""Random statements for the vector cores: tile ops, `T.Parallel` and scalar code."""

import math

from . import operands as o
from .draft import FLOATS, Name
from .operands import Extent

_REDUCED = ("float32", "float16")
_DOMAINS = {"exp": ("min", 5), **dict.fromkeys(("ln", "sqrt", "rsqrt", "reciprocal"), ("max", 0.5))}


def load(d):
    o.load(d, o.target(d, d.pick(*d.dtypes), o.extents(d)))


def store(d):
    o.store(d, o.source(d, d.pick(*d.dtypes), o.extents(d)))


def _arithmetic(d, dtype, dst, a, operand):
    """`operand()` gives the second tile, if the op has one."""
    unary = {"int16": ["bitwise_not"], "int32": ["relu", "bitwise_not"]}.get(dtype, ["abs", "relu"])
    name = d.pick("add", "add", "add", "sub", "sub", "mul", "max", "min", "fill", d.pick(*unary))
    number = o.number(d, dtype)
    if name in unary or name == "fill":
        return f"T.tile.{name}({dst}, {number if name == 'fill' else a})"
    if d.chance(0.07):
        special = f"div({dst}, {a}, 2)" if dtype in FLOATS else f"bitwise_xor({dst}, {a}, {operand()})"
        return f"T.tile.{special}"
    if name == "sub" and d.chance(0.25):
        # On the left, an element could start a tile.
        return f"T.tile.sub({dst}, {2 if '[' in str(number) else number}, {a})"
    return f"T.tile.{name}({dst}, {a}, {operand() if d.chance(0.65) else number})"


def elementwise(d):
    dtype, sizes = o.dtype_among(d), o.extents(d)
    a = o.source(d, dtype, sizes)
    dst = o.target(d, dtype, sizes)
    o.produce(d, dst, _arithmetic(d, dtype, dst, a, lambda: o.source(d, dtype, sizes)))


def inexact(d):
    """A function that is not exact in float32. Its result has a meaning once it is rounded to float16."""
    dtype, sizes = o.dtype_among(d, _REDUCED), o.extents(d)
    # In float16, the last group takes a shorter polynomial, or rounds at each step.
    names = (
        "exp",
        "ln",
        "sqrt",
        "rsqrt",
        "reciprocal",
        *["sin", "cos", "tanh", "atan", "asinh", "sigmoid", "silu"] * (dtype == "float32"),
    )
    name, src, dst = d.pick(*names), o.source(d, dtype, sizes), o.target(d, "float16", sizes)
    work = o.window(d, d.allocate([n.most for n in sizes], dtype), sizes) if dtype == "float32" else dst
    if limit := _DOMAINS.get(name):
        d.write(f"T.tile.{limit[0]}({work}, {src}, {limit[1]})")
    d.write(f"T.tile.{name}({work}, {work if limit else src})")
    if work is not dst:
        d.write(f"T.copy({work}, {dst})")
    d.fill(dst.buffer)


def convert(d):
    sizes = o.extents(d)
    src = o.source(d, d.pick(*d.dtypes), sizes)
    dst = o.target(d, d.pick(*d.dtypes), sizes)
    if src.buffer.dtype in FLOATS and dst.buffer.dtype not in FLOATS and d.chance(0.5):
        mode, count = d.pick("RINT", "FLOOR", "CEIL", "TRUNC"), " * ".join(n.text for n in sizes)
        o.produce(d, dst, f'T.tile.cast({dst}, {src}, "CAST_{mode}", {count})')
    else:
        o.produce(d, dst, f"T.copy({src}, {dst})")


def _matrix(d, dtype):
    """A tile of a buffer that has two axes."""
    while len(sizes := o.extents(d, False)) != 2 or len((tile := o.source(d, dtype, sizes)).starts) != 2:
        pass
    return tile


def reduce(d):
    src, axis = _matrix(d, o.dtype_among(d, _REDUCED)), d.pick(0, 0, 1)
    clear = d.chance(0.75)
    dst = (o.target if clear else o.source)(d, src.buffer.dtype, (src.extents[axis],))
    o.produce(d, dst, f"T.reduce_{d.pick('sum', 'max', 'min')}({src}, {dst}, dim={axis - 1}, clear={clear})")


def rearrange(d):
    tile, axis = _matrix(d, o.dtype_among(d)), d.pick(0, 1)
    dtype = tile.buffer.dtype
    if d.chance(0.55):
        line = o.source(d, dtype, (tile.extents[1 - axis],))
        o.produce(d, tile, f"T.tile.broadcast({tile}, {line}, axis={axis})")
    elif d.chance(0.6):
        dst = o.target(d, dtype, tile.extents[::-1])
        o.produce(d, dst, f"T.tile.transpose({dst}, {tile})")
    else:
        o.produce(d, tile, f"T.tile.createvecindex({tile}, {d.pick(0, 3)})")


def by_rows(d):
    """The loop that `merge_rows` and `threads=2` look for."""
    dtype, sizes = o.dtype_among(d), (Extent.of(d.rows), Extent.of(d.cols))
    tiles = [o.source(d, dtype, sizes), o.source(d, dtype, sizes), o.target(d, dtype, sizes)]
    column, line, r = o.source(d, dtype, sizes[:1]), o.source(d, dtype, sizes[1:]), d.fresh("r")

    def row(starts):
        return (*starts[:-2], f"{starts[-2]} + {r}", starts[-1])

    a, b, dst = (tile.row(r) for tile in tiles)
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


def _scalar_value(d, dtype):
    return o.value(d, dtype, lambda kind: o.scalar(d, kind), d.pick(0, 1, 2))


def poke(d):
    dtype = d.pick(*d.dtypes)
    tile = o.source(d, dtype, o.extents(d, False))
    place = tile.element([o.index(d, n.most - 1, d.chance(0.6)) for n in tile.extents])
    o.produce(d, tile, f"{place} = {_scalar_value(d, dtype)}")


def report(d):
    dtype = d.pick(*d.dtypes, "int32")
    name, row = d.mailbox(dtype), (Extent.of(16),)
    if d.chance(0.75):
        d.write(f"{name}[{d.me}, {o.index(d, 3, True)}] = {_scalar_value(d, dtype)}")
    elif d.chance(0.5):
        d.write(f"T.copy({o.source(d, dtype, row)}, {name}[{d.me}, 0:16])")
    else:
        dst = o.target(d, dtype, row)
        o.produce(d, dst, f"T.copy({name}[{d.me}, 0:16], {dst})")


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
    inexact: 1.5,
    convert: 2,
    reduce: 2,
    rearrange: 1.5,
    by_rows: 1.2,
    poke: 1.2,
    report: 1.5,
    bind: 2,
    assign: 2,
}
REGULAR_WEIGHTS = {load: 6, store: 5, reduce: 1, rearrange: 0.3, convert: 1}
