"""Random matrix products, whose operands and results may pass through the vector cores."""

from . import operands as o
from . import parallel_work, vector_work
from .draft import alike
from .model import dtype_of
from .operands import Extent, Window


def _sizes(shape):
    return tuple(map(Extent.of, shape))


def _buffer(d, shape, dtype, memory):
    used = [] if d.is_apart else alike(d.unreserved, shape, dtype, memory)
    return d.pick(*used) if used and d.chance(0.35) else d.allocate(shape, dtype, memory)


def _halves(d, shape):
    """The extents of a vector core's rows of a matrix."""
    return _sizes((shape[0] // d.cores, shape[1]))


def _share(d, starts, extents):
    """The starts and extents of a vector core's rows of a tile."""
    *stages, top, left = starts
    sizes = _halves(d, [n.most for n in extents])
    return (*stages, top if d.threads else o.plus(top, f"vid * {sizes[0].text}"), left), sizes


def _part(d, tile):
    return Window(tile.buffer, *_share(d, tile.starts, tile.extents))


def _workspace(d, sizes, dtype):
    """A tile of a named workspace: all of it, and a vector core's share."""
    starts = "cid", o.index(d, 1, d.chance(0.4), True), "0", "0"
    shape = d.per_block(1), 2, *(n.most for n in sizes)
    name = d.tensor("workspace", shape, dtype, 0 if d.is_apart else 0.3)
    return o.sliced(name, starts, sizes), o.sliced(name, *_share(d, starts, sizes))


def _hand_over(d, sender, store, load):
    """With cross flags of the kernel's own, the sender waits until its tile has been fetched."""
    receiver, pipe = ("V", "FIX") if sender == "C" else ("C", "MTE3")
    ready, fetched = d.rng.sample(range(4), 2)
    for copy, cores, flag_id in ((store, (sender, receiver), ready), (load, (receiver, sender), fetched)):
        d.write(copy)
        if d.has_cross_flags:
            d.write_bare(f'T.set_cross_flag("{pipe if copy is store else "MTE2"}", {flag_id})', cores[0])
            d.write_bare(f"T.wait_cross_flag({flag_id})", cores[1])


def _to_cube(d, src, dst):
    part = _part(d, dst)
    if d.chance(0.1):
        with d.block(f"for r in range({part.extents[0].text})"):
            d.write(f"T.copy({src.row('r')}, {part.row('r')})")
    elif d.chance(0.5):
        d.write(f"T.copy({src}, {d.pick(part, dst)})")
    else:
        tile, share = _workspace(d, dst.extents, dst.buffer.dtype)
        _hand_over(d, "V", f"T.copy({src}, {share})", f"T.copy({tile}, {dst})")


def _to_vector(d, total, dst, options=""):
    if d.chance(0.5):
        d.write(f"T.copy({d.pick(_part(d, o.whole(total)), total.name)}, {dst}{options})")
    else:
        tile, share = _workspace(d, _sizes(total.shape), dst.buffer.dtype)
        _hand_over(d, "C", f"T.copy({total.name}, {tile}{options})", f"T.copy({share}, {dst})")
    d.fill(dst.buffer)


def _supply(d, tile):
    """Give values to a tile of L1."""
    sizes, dtype = tile.extents, tile.buffer.dtype
    if sizes[0].most % 2 or d.chance(0.6):
        d.write(f"T.copy({o.in_gm(d, o.input_place(d, dtype, sizes, True), tile)}, {tile}, pad_value=0)")
    else:
        _to_cube(d, o.source(d, dtype, _halves(d, [n.most for n in sizes])), tile)


def _window(d, buffer, shape):
    """A matrix in a larger buffer of L1. Its first column begins a block of 32 bytes."""
    steps = *[1] * (len(buffer.shape) - 2), d.pick(16, 16, 16, 8, 1), 32 // dtype_of(buffer.dtype).itemsize
    margins = (size - n for size, n in zip(buffer.shape, (1, *shape)[-len(steps) :], strict=True))
    starts = (
        f"{o.index(d, n // step, d.chance(0.5), True)} * {step}"
        for n, step in zip(margins, steps, strict=True)
    )
    return Window(buffer, tuple(starts), _sizes(shape))


def _windowed_operand(d, shape, dtype):
    larger = shape[0] + d.pick(0, 16, 32), shape[1] + d.pick(0, 32, 64)
    stages = (d.pick(2, 3),) if larger == shape or d.chance(0.3) else ()
    buffer = _buffer(d, (*stages, *larger), dtype, "L1")
    tile = _window(d, buffer, shape)
    if d.chance(0.4) and not d.is_apart:
        for stage in [(str(n),) for n in range(*stages)] if stages else [()]:
            _supply(d, Window(buffer, (*stage, "0", "0"), _sizes(larger)))
        d.fill(buffer)
    if buffer not in d.filled or d.chance(0.4):
        _supply(d, tile if buffer not in d.filled else _window(d, buffer, shape))
    return tile


def _sliced_operand(d, shape, dtype):
    """A matrix that is loaded in slices, which may overlap, leave gaps, or follow an earlier load."""
    buffer = _buffer(d, shape, dtype, "L1")
    if d.chance(0.3):
        _supply(d, o.whole(buffer))
    block = 32 // dtype_of(dtype).itemsize
    for _ in range(d.pick(1, 2, 2, 3)):
        rows, cols = d.rng.randint(2, shape[0]), d.pick(shape[1], shape[1], min(block, shape[1]))
        part = _window(d, buffer, (rows, cols))
        part = part._replace(starts=("0", "0")) if d.chance(0.4) else part
        d.write(
            f"T.copy({o.in_gm(d, o.input_place(d, dtype, part.extents, True), part)}, {part}, pad_value=0)"
        )
    d.fill(buffer)
    return o.whole(buffer)


def _operand(d, shape, dtype):
    """A matrix in L1 that holds values."""
    if min(shape) > 1 and not d.is_apart and d.chance(0.15):
        return _sliced_operand(d, shape, dtype)
    if d.chance(0.15):
        return _windowed_operand(d, shape, dtype)
    held = alike(d.filled, shape, dtype, "L1")
    if held and d.chance(0.45):
        return o.whole(d.recent(held))
    _supply(d, tile := o.whole(_buffer(d, shape, dtype, "L1")))
    d.fill(tile.buffer)
    return tile


def _bias(d, cols, dtype):
    """A row of L1 that nothing else uses."""
    row = o.whole(d.allocate((1, cols), dtype, "L1"))
    d.retire(row.buffer)
    d.write(f"T.copy({o.in_gm(d, o.input_place(d, dtype, row.extents, True), row)}, {row}, pad_value=0)")
    return row


def _multiply(d, total, dtype, init):
    (rows, cols), depth = total.shape, d.cols if d.is_regular else d.pick(d.cols, d.cols, 16, 32, 20, 144)
    flips = d.chance(0.15), d.chance(0.3)
    shapes = (rows, depth), (depth, cols)
    a, b = (
        _operand(d, shape[::-1] if flip else shape, dtype) for shape, flip in zip(shapes, flips, strict=True)
    )
    options = f", bias={_bias(d, cols, total.dtype)}" if d.chance(0.15) else ""
    if not any(flips) and d.chance(0.3):
        left, right = _buffer(d, shapes[0], dtype, "L0A"), _buffer(d, shapes[1], dtype, "L0B")
        terms = f"1 + {o.index(d, depth - 1, d.chance(0.6), True)}" if d.chance(0.4) else None
        d.write(f"T.copy({a}, {left.name}, real_k={terms})")
        d.write(f"T.copy({b}, {right.name}, real_k={d.pick(terms, None)})")
        d.write(f"T.mma({left.name}, {right.name}, {total.name}{options}, init={init}, k_actual={terms})")
    else:
        options += f", kL0Size={d.pick(16, 32, 48)}" if d.chance(0.2) else ""
        options += "".join(f", transpose_{side}=True" for side, flip in zip("AB", flips, strict=True) if flip)
        d.write(f"T.gemm_v0({a}, {b}, {total.name}{options}, init={init})")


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
        copy_out(d)


def copy_out(d):
    totals = [buffer for buffer in d.filled if buffer.memory == "L0C"]
    if not totals:
        return product(d)
    total = d.recent(totals)
    dtype = "int32" if total.dtype == "int32" else d.pick("float32", "float32", "float16")
    relu, sizes = ", enable_relu=True" * d.chance(0.15), _sizes(total.shape)
    if d.chance(0.25):
        place = o.in_gm(d, o.output_place(d, dtype, sizes, True), o.whole(total))
        return d.write(f"T.copy({total.name}, {place}{relu})")
    d.dtypes += [dtype] * (dtype not in d.dtypes)
    return _to_vector(d, total, o.target(d, dtype, _halves(d, total.shape)), relu)


def refill(d):
    """A copy between the cores that may not run, to a buffer that holds values already."""
    held = [b for b in d.filled if b.memory in ("L1", "L0C") and len(b.shape) == 2 and b.shape[0] % 2 == 0]
    if not held:
        return product(d)
    buffer = d.recent(held)
    tile, part = o.source(d, buffer.dtype, _halves(d, buffer.shape)), _part(d, o.whole(buffer))
    is_uniform = buffer.memory == "L1" or d.chance(0.4)
    with d.block(f"if {o.condition(d, is_uniform)}", is_uniform):
        d.write(f"T.copy({tile}, {part})" if buffer.memory == "L1" else f"T.copy({part}, {tile})")
    return product(d) if buffer.memory == "L1" else o.store(d, tile)


def _scores(d, shape):
    """A new tile of UB that holds a product."""
    _multiply(d, total := d.allocate(shape, "float32", "L0C"), "float16", True)
    sizes = _halves(d, shape)
    _to_vector(d, total, tile := o.whole(d.allocate([n.most for n in sizes], "float16")))
    d.write(f"T.tile.min({tile}, {tile}, {o.source(d, 'float16', sizes) if d.chance(0.5) else 3})")
    return tile


def _accumulate(d, tile, total, counter):
    """Add the product of a tile of UB and some matrix."""
    _to_cube(d, tile, weights := o.whole(d.allocate(total.shape, "float16", "L1")))
    other, init = _operand(d, (d.cols, d.cols), "float16"), d.pick(True, f"{counter} == 0")
    d.write(f"T.gemm_v0({weights}, {other}, {total.name}, init={init})")
    d.fill(total)


def exchange(d):
    """The loop of attention: each iteration goes from the cube to the vector cores, and back."""
    total = d.allocate(shape := (d.rows * d.cores, d.cols), "float32", "L0C")
    with d.loop(d.pick(2, 3, 5, 6, 9)) as counter:
        for _ in range(d.pick(0, 1, 2)):
            vector_work.bind(d)
        tile = _scores(d, shape)
        d.pick(vector_work.assign, vector_work.elementwise, vector_work.store, lambda _: None)(d)
        _accumulate(d, tile, total, counter)
        if d.chance(0.5):
            copy_out(d)
            o.store(d, o.source(d, "float32", tile.extents))
    d.fill(total)
    copy_out(d)


def exchange_apart(d):
    """Each kind of core has a loop of its own. A tile passes one way on each iteration, or both ways."""
    total = d.allocate(shape := (d.rows * d.cores, d.cols), "float32", "L0C")
    goes_out, comes_back = d.pick((True, True), (True, False), (False, True))
    most = d.pick(2, 3, 5, 6, 18 if d.blocks < 4 else 4)
    with d.loops_apart(f"1 + {o.index(d, most - 1, True, True)}" if d.chance(0.3) else most, most) as counter:
        tile = _scores(d, shape) if goes_out else o.source(d, "float16", _halves(d, shape))
        d.pick(vector_work.elementwise, vector_work.store, parallel_work.parallel, lambda _: None)(d)
        if comes_back:
            _accumulate(d, tile, total, counter)
        else:
            o.store(d, tile)
    if comes_back:
        d.fill(total)
        copy_out(d)


WEIGHTS = {product: 15, copy_out: 2, exchange: 4, exchange_apart: 5, refill: 4}
