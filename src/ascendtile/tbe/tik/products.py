"""Matrix products and convolutions: `matmul` and `conv2d` on tensors in L1, and the instructions under them.

In L1 a matrix lies as planes of one block's depth, each with a block for every row.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, BOOL, F16, F32, I8, I32
from ascendtile.hardware.support import supports
from ascendtile.targets.basic.instructions import fields, struct

from . import arguments
from .arguments import MAX_12_BITS, MAX_16_BITS, MAX_BYTE
from .calls import call
from .copies import Bursts, copy
from .images import image_of, load_window
from .places import FRACTAL_BYTES, Place
from .program import Program
from .values import node_of

_SUMS = {F16: F32, BF16: F32, F32: F32, I8: I32}
_MAX_SIDE = 4096
_SLICE_FRACTALS = 64
"""Half of L0A or L0B, so that one slice can load while another is multiplied."""


class _Slice(NamedTuple):
    """A part of an operand. All four count fractals."""

    row: Any
    rows: Any
    plane: Any
    planes: Any


Loader = Callable[[Place, _Slice], None]


def _operands(p: Program, dst: Any, **factors: tuple[Any, Memory]) -> tuple[Place, Place, Place]:
    sums = arguments.place(p, "dst", dst, Memory.L0C)
    left, right = (arguments.place(p, name, given, memory) for name, (given, memory) in factors.items())
    if left.dtype is not right.dtype or _SUMS.get(left.dtype) is not sums.dtype:
        known = ", ".join(f"{operand} into {result}" for operand, result in _SUMS.items())
        cause = f"this chip cannot multiply {left.dtype} by {right.dtype} into {sums.dtype}"
        raise p.error(Kind.TYPE, cause, f"it multiplies {known}")
    return sums, left, right


def _load(
    p: Program,
    target: Place,
    source: Place,
    times: Any,
    stride: Any = 1,
    gap: Any = 0,
    transpose: bool = False,
) -> None:
    """Whole fractals, in which the source's stride and the destination's gap count too."""
    size = FRACTAL_BYTES // target.dtype.bytes
    result = arguments.reach(p, target, ((times - 1) * (gap + 1) + 1) * size, ir.Mode.UPDATE)
    given = arguments.reach(p, source, ((times - 1) * stride + 1) * size)
    params = fields(
        "LoadData2DParams", repeatTimes=times, srcStride=stride, dstGap=gap, ifTranspose=transpose
    )
    p.instr(Pipe.MTE2 if source.memory is Memory.GM else Pipe.MTE1, "LoadData", result, given, params)


def _fractal(start: Place, index: Any) -> Place:
    return start.after_blocks(index * FRACTAL_ROWS)


def _matrix_loader(p: Program, matrix: Place, height: int) -> Loader:
    """L0B takes a slice plane by plane, and most chips' L0A row by row. A plane has `height` fractals."""

    def load(target: Place, part: _Slice) -> None:
        by_rows = target.memory is Memory.L0A and not p.chip.arch.has_nz_l0a
        with p.disjoint(), p.loop(part.planes, "plane") as plane:
            source = _fractal(matrix, (part.plane + plane) * height + part.row)
            start = _fractal(target, plane if by_rows else plane * part.rows)
            _load(p, start, source, part.rows, gap=part.planes - 1 if by_rows else 0)

    return load


def _mmad(
    p: Program,
    sums: Place,
    left: Place,
    right: Place,
    sizes: tuple[Any, Any, Any],
    is_fresh: Any,
    bias: Place | None = None,
) -> None:
    (m, k, n), depth = sizes, ir.round_up(sizes[1], left.per_block)
    rows, cols = ir.round_up(m, FRACTAL_ROWS), ir.round_up(n, FRACTAL_ROWS)
    refs = (
        arguments.reach(p, sums, rows * cols, ir.Mode.UPDATE),
        left.ref(rows * depth),
        right.ref(depth * cols),
    )
    if bias is None:
        p.instr(
            Pipe.M, "Mmad", *refs, fields("MmadParams", m=m, n=n, k=k, cmatrixInitVal=ir.simplify(is_fresh))
        )
        return
    with p.when(is_fresh):
        params = fields("MmadParams", m=m, n=n, k=k, cmatrixInitVal=False, cmatrixSource=True)
        p.instr(Pipe.M, "Mmad", *refs, bias.ref(cols), params)
    with p.unless(is_fresh):
        p.instr(Pipe.M, "Mmad", *refs, fields("MmadParams", m=m, n=n, k=k, cmatrixInitVal=False))


def _bias_table(p: Program, bias: Place, panels: Any) -> Place:
    """The bias table, loaded from L1 with 16 elements for each panel."""
    table = p.temporary("bias", int(ir.bounds(panels)[1]) * FRACTAL_ROWS, bias.dtype, Memory.BT)
    count = panels * FRACTAL_ROWS
    length = panels * (FRACTAL_ROWS * F32.bytes // p.chip.arch.bias_unit_bytes)
    params = struct("DataCopyParams", blockCount=1, blockLen=length, srcStride=0, dstStride=0)
    p.instr(Pipe.MTE1, "DataCopy", table.ref(count, ir.Mode.WRITE), arguments.reach(p, bias, count), params)
    return table


def _product(
    p: Program,
    sums: Place,
    load_left: Loader,
    right: Place,
    sizes: tuple[int, int, int],
    init: Any,
    bias: Any,
) -> None:
    """Cuts the product into slices that fit L0A and L0B."""
    (m, k, n), dtype, per_block = sizes, right.dtype, right.per_block
    height = ir.ceil_div(m, FRACTAL_ROWS)
    width = ir.ceil_div(n, FRACTAL_ROWS)
    depth = ir.ceil_div(k, per_block)
    arguments.reach(p, sums, height * width * FRACTAL_ROWS**2, ir.Mode.UPDATE)
    arguments.blocks(p, right, depth * width * FRACTAL_ROWS)
    is_fresh = p.let("is_fresh", ir.cast(p.read(node_of(init)), BOOL))
    row_of_biases = None if bias is None else arguments.place(p, "bias", bias, Memory.L1)
    if row_of_biases:
        arguments.require_dtype(p, "bias", row_of_biases, [sums.dtype])
    # Mmad spaces its panels by the rows that it computes, so a part of the rows must be of one panel.
    most_panels = (
        p.chip.capacity(Memory.BT) // (FRACTAL_ROWS * F32.bytes) if row_of_biases else _SLICE_FRACTALS
    )
    down = min(height, _SLICE_FRACTALS)
    across = min(width, most_panels) if down == height else 1
    deep = min(depth, _SLICE_FRACTALS // max(down, across))
    with p.chunks(height, down, "rows") as (row, rows), p.chunks(width, across, "panels") as (panel, panels):
        table = row_of_biases and _bias_table(p, row_of_biases.after(panel * FRACTAL_ROWS), panels)
        with p.chunks(depth, deep, "slice") as (plane, planes):
            left = p.temporary("l0a", down * deep * FRACTAL_BYTES // dtype.bytes, dtype, Memory.L0A)
            weights = p.temporary("l0b", deep * across * FRACTAL_BYTES // dtype.bytes, dtype, Memory.L0B)
            load_left(left, _Slice(row, rows, plane, planes))
            _matrix_loader(p, right, width)(weights, _Slice(panel, panels, plane, planes))
            part = (
                rows * FRACTAL_ROWS,
                ir.minimum(k - plane * per_block, planes * per_block),
                panels * FRACTAL_ROWS,
            )
            start = sums.after((panel * height + row) * FRACTAL_ROWS**2)
            _mmad(p, start, left, weights, part, ir.both(is_fresh, ir.equal(plane, 0)), table)
        if depth > deep and isinstance(loop := p.current[-1], ir.For):
            p.current[-1] = replace(loop, stages=2)


@call()
def matmul(
    p: Program, dst: Any, a: Any, b: Any, m: Any, k: Any, n: Any, init_l1out: Any = True, bias: Any = None
) -> None:
    sums, left, right = _operands(p, dst, a=(a, Memory.L1), b=(b, Memory.L1))
    rows, cols = arguments.fixed(p, "m", m, 1, _MAX_SIDE), arguments.fixed(p, "n", n, 1, _MAX_SIDE)
    depth = arguments.fixed(p, "k", k, 1, 16384 * 2 // min(left.dtype.bytes, 2))
    height = ir.ceil_div(rows, FRACTAL_ROWS)
    arguments.blocks(p, left, ir.ceil_div(depth, left.per_block) * height * FRACTAL_ROWS)
    _product(p, sums, _matrix_loader(p, left, height), right, (rows, depth, cols), init_l1out, bias)


@call()
def conv2d(
    p: Program,
    dst: Any,
    feature_map: Any,
    weight: Any,
    fm_shape: Any,
    kernel_shape: Any,
    stride: Any,
    pad: Any,
    dilation: Any,
    pad_value: Any = 0,
    init_l1out: Any = True,
    bias: Any = None,
) -> None:
    """The image is [C1, H, W, C0] and the weights are [C1, Kh, Kw, Cout, C0]."""
    sums, pixels, weights = _operands(
        p, dst, feature_map=(feature_map, Memory.L1), weight=(weight, Memory.L1)
    )

    def sizes(name: str, given: Any, count: int) -> list[int]:
        return [arguments.fixed(p, name, it, 1, _MAX_SIDE) for it in arguments.items(p, name, given, count)]

    planes, height, width, block = sizes("fm_shape", fm_shape, 4)
    weight_planes, *taps, outputs, weight_block = sizes("kernel_shape", kernel_shape, 5)
    if block != pixels.per_block:
        raise p.error(
            Kind.UNSUPPORTED, f"C0 is {block}, but only {pixels.per_block} is supported for {pixels.dtype}"
        )
    if (weight_planes, weight_block) != (planes, block) or outputs % FRACTAL_ROWS:
        raise p.error(
            Kind.SHAPE,
            "kernel_shape must have the C1 and C0 of fm_shape, and a Cout that is a multiple of 16",
        )
    image = image_of(
        p,
        pixels,
        (height, width),
        taps,
        sizes("stride", stride, 2),
        sizes("dilation", dilation, 2),
        pad,
        pad_value,
    )
    arguments.blocks(p, pixels, planes * height * width)

    def load(target: Place, part: _Slice) -> None:
        load_window(p, target, image, planes, (part.row * FRACTAL_ROWS, part.rows), (part.plane, part.planes))

    depth = planes * taps[0] * taps[1] * block
    _product(p, sums, load, weights, (image.positions, depth, outputs), init_l1out, bias)


@call()
def mmad(
    p: Program,
    dst_fm: Any,
    src_fm: Any,
    src_filter: Any,
    matrix_m: Any,
    matrix_k: Any,
    matrix_n: Any,
    is_bias: Any,
    **options: Any,
) -> None:
    """With `is_bias`, it adds to what L0C holds."""
    arguments.require_defaults(p, **options)
    if p.chip.arch.has_nz_l0a:
        cause = f"TIK lays L0A out in rows of fractals, but {p.chip.name} reads it in columns"
        raise p.error(Kind.UNSUPPORTED, cause, "use matmul or conv2d")
    sums, left, right = _operands(p, dst_fm, src_fm=(src_fm, Memory.L0A), src_filter=(src_filter, Memory.L0B))
    given = {"matrix_m": matrix_m, "matrix_k": matrix_k, "matrix_n": matrix_n}
    m, k, n = (arguments.number(p, name, size, 0, MAX_12_BITS) for name, size in given.items())
    _mmad(p, sums, left, right, (m, k, n), ir.equal(p.read(node_of(is_bias)), 0))


@call()
def load2dv2(
    p: Program,
    dst: Any,
    src: Any,
    start_index: Any,
    repeat_times: Any,
    dst_gap: Any,
    src_stride: Any,
    sid: Any,
    if_transpose: bool = False,
    addr_mode: Any = None,
) -> None:
    arguments.require_defaults(p, addr_mode=None if addr_mode == "inc" else addr_mode)
    target = arguments.place(p, "dst", dst, Memory.L0A, Memory.L0B, Memory.L1)
    source = arguments.place(
        p, "src", src, *([Memory.GM] if target.memory is Memory.L1 else [Memory.L1, Memory.GM])
    )
    arguments.require_dtype(p, "dst", target, [source.dtype])
    given = {"index": start_index, "src_stride": src_stride, "dst_gap": 0 if dst_gap is None else dst_gap}
    index, stride, gap = (arguments.number(p, name, it, 0, MAX_16_BITS) for name, it in given.items())
    _load(
        p,
        target,
        _fractal(source, index),
        arguments.number(p, "repeat_times", repeat_times, 0, MAX_BYTE),
        stride,
        gap,
        bool(if_transpose),
    )


@call()
def load2dv1(
    p: Program,
    dst: Any,
    src: Any,
    index: Any,
    repeat_times: Any,
    src_stride: Any,
    sid: Any,
    if_transpose: bool = False,
    addr_mode: Any = None,
) -> None:
    load2dv2(p, dst, src, index, repeat_times, 0, src_stride, sid, if_transpose, addr_mode)


@call()
def broadcast_ub_to_l0c(
    p: Program, dst: Any, src: Any, nburst: Any, burst_len: Any, src_gap: Any = 0, dst_gap: Any = 0
) -> None:
    """Each 16 elements fill all the rows of a fractal, as the bias of a product of zeros."""
    if not supports(p.chip.arch, "Fill of L0"):
        raise p.error(Kind.UNSUPPORTED, f"{p.chip.name} cannot broadcast into L0C", "give matmul a bias")
    sums, source = arguments.place(p, "dst", dst, Memory.L0C), arguments.place(p, "src", src)
    arguments.require_dtype(p, "src", source, [sums.dtype])
    given = {"nburst": nburst, "burst_len": burst_len, "src_gap": src_gap, "dst_gap": dst_gap}
    times, length, src_gap, dst_gap = (
        arguments.fixed(p, name, it, 0, MAX_BYTE) for name, it in given.items()
    )
    rows = p.temporary("rows", times * length * FRACTAL_ROWS, sums.dtype, Memory.L1)
    copy(p, rows, source, Bursts(times, length * FRACTAL_ROWS * sums.dtype.bytes // BLOCK_BYTES, src_gap))
    zeros = [p.temporary("zeros", FRACTAL_ROWS**2, F16, memory) for memory in (Memory.L0A, Memory.L0B)]
    for fractal in zeros:
        params = struct(
            "InitConstValueParams<half>", repeatTimes=1, blockNum=1, dstGap=0, initValue=ir.const(0, F16)
        )
        p.instr(Pipe.MTE1, "InitConstValue", fractal.ref(FRACTAL_ROWS**2, ir.Mode.WRITE), params)
    left, right = (it.viewed_as(I8 if sums.dtype is I32 else F16) for it in zeros)
    with p.loop(times, "burst") as burst, p.loop(length, "fractal") as index:
        table = _bias_table(p, rows.after((burst * length + index) * FRACTAL_ROWS), 1)
        start = sums.after((burst * (length + dst_gap) + index) * FRACTAL_ROWS**2)
        _mmad(p, start, left, right, (FRACTAL_ROWS, left.per_block, FRACTAL_ROWS), True, table)
