"""Random matrix products, whose operands and results may pass through the vector cores."""

from . import operands as o
from . import vector_work
from .operands import Extent


def _buffer(d, shape, dtype, memory):
    alike = [b for b in d.buffers if (b.shape, b.dtype, b.memory) == (shape, dtype, memory)]
    return d.pick(*alike) if alike and d.chance(0.35) else d.allocate(shape, dtype, memory)


def _share(d, shape):
    """The starts and extents of a vector core's rows of a matrix."""
    rows = shape[0] // d.cores
    return ["0" if d.threads else f"vid * {rows}", "0"], (Extent.of(rows), Extent.of(shape[1]))


def _part(d, buffer):
    return buffer.name if d.threads else o.sliced(buffer.name, *_share(d, buffer.shape))


def _workspace(d, shape, dtype):
    """A tile of a named workspace: all of it, and a vector core's share."""
    lead = ["cid", o.index(d, 1, d.chance(0.4), True)]
    name = d.tensor("workspace", (d.per_block(1), 2, *shape), dtype, 0.3)
    starts, sizes = _share(d, shape)
    return o.sliced(name, [*lead, 0, 0], tuple(map(Extent.of, shape))), o.sliced(name, lead + starts, sizes)


def _to_cube(d, src, buffer):
    if d.chance(0.1):
        (top, _), (rows, cols) = _share(d, buffer.shape)
        with d.block(f"for r in range({rows.text})"):
            row = o.Window(src.buffer, (*src.starts[:-2], f"{src.starts[-2]} + r", src.starts[-1]), (cols,))
            d.write(f"T.copy({row}, {buffer.name}[{top} + r, :])")
    elif d.chance(0.5):
        d.write(f"T.copy({src}, {_part(d, buffer)})")
    else:
        tile, share = _workspace(d, buffer.shape, buffer.dtype)
        d.write(f"T.copy({src}, {share})")
        d.write(f"T.copy({tile}, {buffer.name})")


def _to_vector(d, total, dst, options=""):
    if d.chance(0.5):
        d.write(f"T.copy({_part(d, total)}, {dst}{options})")
    else:
        tile, share = _workspace(d, total.shape, dst.buffer.dtype)
        d.write(f"T.copy({total.name}, {tile}{options})")
        d.write(f"T.copy({share}, {dst})")
    d.fill(dst.buffer)


def _operand(d, shape, dtype):
    """A matrix in L1 that holds values."""
    held = [b for b in d.filled if (b.shape, b.dtype, b.memory) == (shape, dtype, "L1")]
    if held and d.chance(0.45):
        return d.recent(held)
    buffer, sizes = _buffer(d, shape, dtype, "L1"), tuple(map(Extent.of, shape))
    if shape[0] % 2 or d.chance(0.6):
        d.write(f"T.copy({o.in_gm(d, o.input_place(d, dtype, sizes, True), sizes)}, {buffer.name})")
    else:
        _to_cube(d, o.source(d, dtype, _share(d, shape)[1]), buffer)
    d.fill(buffer)
    return buffer


def _multiply(d, total, dtype, init):
    (rows, cols), depth = total.shape, d.cols if d.is_regular else d.pick(d.cols, d.cols, 16, 32, 20, 144)
    flips = d.chance(0.15), d.chance(0.3)
    shapes = (rows, depth), (depth, cols)
    a, b = (
        _operand(d, shape[::-1] if flip else shape, dtype) for shape, flip in zip(shapes, flips, strict=True)
    )
    if not any(flips) and d.chance(0.3):
        left, right = _buffer(d, a.shape, dtype, "L0A"), _buffer(d, b.shape, dtype, "L0B")
        d.write(f"T.copy({a.name}, {left.name})")
        d.write(f"T.copy({b.name}, {right.name})")
        d.write(f"T.mma({left.name}, {right.name}, {total.name}, init={init})")
    else:
        options = "".join(f", transpose_{side}=True" for side, flip in zip("AB", flips, strict=True) if flip)
        d.write(f"T.gemm_v0({a.name}, {b.name}, {total.name}{options}, init={init})")


def product(d):
    dtype = d.pick(*["float16"] * 5, "float32", "float32", "bfloat16", "int8")
    shape = d.rows * d.cores, d.pick(d.cols, d.cols, d.cols, 16)
    total = _buffer(d, shape, "int32" if dtype == "int8" else "float32", "L0C")
    if d.chance(0.35):
        with d.loop(d.pick(2, 3, 4)) as counter:
            _multiply(d, total, dtype, f"{counter} == 0")
    else:
        _multiply(d, total, dtype, total not in d.filled or d.chance(0.5))
    d.fill(total)
    if d.chance(0.85):
        drain(d)


def drain(d):
    totals = [buffer for buffer in d.filled if buffer.memory == "L0C"]
    if not totals:
        return product(d)
    total = d.recent(totals)
    dtype = "int32" if total.dtype == "int32" else d.pick("float32", "float32", "float16")
    relu, sizes = ", enable_relu=True" * d.chance(0.15), tuple(map(Extent.of, total.shape))
    if d.chance(0.25):
        place = o.in_gm(d, o.output_place(d, dtype, sizes, True), sizes)
        return d.write(f"T.copy({total.name}, {place}{relu})")
    d.dtypes += [dtype] * (dtype not in d.dtypes)
    return _to_vector(d, total, o.target(d, dtype, _share(d, total.shape)[1]), relu)


def refill(d):
    """A copy between the cores that may not run, to a buffer that holds values already."""
    held = [b for b in d.filled if b.memory in ("L1", "L0C") and b.shape[0] % 2 == 0]
    if not held:
        return product(d)
    buffer = d.recent(held)
    tile = o.source(d, buffer.dtype, _share(d, buffer.shape)[1])
    is_uniform = buffer.memory == "L1" or d.chance(0.4)
    with d.block(f"if {o.condition(d, is_uniform)}", is_uniform):
        ends = (tile, _part(d, buffer)) if buffer.memory == "L1" else (_part(d, buffer), tile)
        d.write(f"T.copy({ends[0]}, {ends[1]})")
    return product(d) if buffer.memory == "L1" else o.store(d, tile)


def exchange(d):
    """The loop of attention: each trip goes from the cube to the vector cores, and back."""
    shape = d.rows * d.cores, d.cols
    sizes, total = _share(d, shape)[1], d.allocate(shape, "float32", "L0C")
    with d.loop(d.pick(2, 3, 5, 6, 9)) as counter:
        for _ in range(d.pick(0, 1, 2)):
            vector_work.bind(d)
        _multiply(d, scores := d.allocate(shape, "float32", "L0C"), "float16", True)
        tile, weights = (
            o.whole(d.allocate([n.most for n in sizes], "float16")),
            d.allocate(shape, "float16", "L1"),
        )
        _to_vector(d, scores, tile)
        d.write(f"T.tile.min({tile}, {tile}, {o.source(d, 'float16', sizes) if d.chance(0.5) else 3})")
        d.pick(vector_work.assign, vector_work.elementwise, vector_work.store, lambda _: None)(d)
        _to_cube(d, tile, weights)
        other, init = _operand(d, (d.cols, d.cols), "float16"), d.pick(True, f"{counter} == 0")
        d.write(f"T.gemm_v0({weights.name}, {other.name}, {total.name}, init={init})")
        d.fill(total)
        if d.chance(0.5):
            drain(d)
            o.store(d, o.source(d, "float32", sizes))
    d.fill(total)
    drain(d)


WEIGHTS = {product: 14, drain: 2, exchange: 4, refill: 4}
