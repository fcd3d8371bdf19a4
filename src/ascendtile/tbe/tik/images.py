"""Images, as planes of one block for each pixel, and the instructions between them and their im2col matrices.

Such a matrix has a row for each position of the filter, and a block for each tap of each plane.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import U16
from ascendtile.targets.basic.cube.images import Filter, filters, load_windows
from ascendtile.targets.basic.instructions import fields, struct

from . import arguments
from .arguments import FLOATS, MAX_12_BITS, MAX_BYTE
from .calls import call
from .copies import Bursts, copy
from .places import FRACTAL_BYTES, Place
from .program import Program
from .repeats import Strided, params_of

_MAX_PIXELS, _MAX_STRIDE = 32767, 63


class Image(NamedTuple):
    start: Place
    height: Any
    width: Any
    down: Filter
    across: Filter
    pad_value: ir.Expr

    @property
    def line_length(self) -> Any:
        return self.across.positions(self.width)

    @property
    def positions(self) -> Any:
        return ir.simplify(self.down.positions(self.height) * self.line_length)

    @property
    def taps(self) -> Any:
        return self.down.taps * self.across.taps

    def position_of(self, top: Any, left: Any) -> Any:
        """The row of the matrix whose window has its corner at this pixel."""
        line = (top + self.down.before) // self.down.stride
        step = (left + self.across.before) // self.across.stride
        return line * self.line_length + step

    def pixel(self, p: Program, position: Any, column: Any) -> tuple[Place, Any]:
        """The block of the image for one block of the matrix, and whether it is no padding."""
        down, across, tap = self.down, self.across, column % self.taps
        y = p.let(
            "y", position // self.line_length * down.stride + tap // across.taps * down.dilation - down.before
        )
        x = p.let(
            "x",
            position % self.line_length * across.stride + tap % across.taps * across.dilation - across.before,
        )
        is_inside = ir.both(ir.both(y >= 0, y < self.height), ir.both(x >= 0, x < self.width))
        block = self.start.after_blocks((column // self.taps * self.height + y) * self.width + x)
        return block, ir.both(is_inside, position < self.positions)


def image_of(
    p: Program,
    start: Place,
    size: Sequence[Any],
    taps: Sequence[Any],
    stride: Sequence[Any],
    dilation: Sequence[Any],
    pad: Any,
    pad_value: Any = 0,
) -> Image:
    """Each pair has the height first. The padding is left, right, top and bottom."""

    def checked(name: str, values: Sequence[Any], low: int, high: int) -> list[Any]:
        return [arguments.number(p, name, value, low, high) for value in values]

    height, width = checked("side_of_image", size, 1, _MAX_PIXELS)
    down, across = filters(
        checked("side_of_filter", taps, 1, MAX_BYTE),
        checked("stride", stride, 1, _MAX_STRIDE),
        checked("dilation", dilation, 1, MAX_BYTE),
        checked("pad", arguments.items(p, "pad", pad, 4), 0, MAX_BYTE),
    )
    fits = ir.both(down.positions(height) > 0, across.positions(width) > 0)
    p.check(fits, Kind.SHAPE, "the filter is larger than the padded image")
    return Image(start, height, width, down, across, arguments.scalar(p, pad_value, start.dtype))


def load_window(
    p: Program, target: Place, image: Image, planes: Any, rows: tuple[Any, Any], columns: tuple[Any, Any]
) -> None:
    """Loads a part of the matrix into L0A. Each pair is where it starts, and its number of fractals."""
    down, across, block = image.down, image.across, target.per_block
    pads = (across.before, across.after, down.before, down.after)
    params = fields(
        f"LoadData3DParamsV2<{target.dtype.cpp}>",
        **{f"padList[{side}]": pad for side, pad in enumerate(pads)},
        l1H=image.height,
        l1W=image.width,
        channelSize=planes * block,
        kExtension=columns[1] * block,
        mExtension=rows[1] * FRACTAL_ROWS,
        kStartPt=columns[0] * block,
        mStartPt=rows[0],
        strideW=across.stride,
        strideH=down.stride,
        filterW=across.taps,
        filterH=down.taps,
        dilationFilterW=across.dilation,
        dilationFilterH=down.dilation,
        padValue=image.pad_value,
    )
    result = arguments.blocks(p, target, rows[1] * columns[1] * FRACTAL_ROWS, ir.Mode.UPDATE)
    load_windows(p, result, image.start.ref(planes * image.height * image.width * block), params, rows[1])


def _corner(
    p: Program, image: Image, plane: Any, tap: tuple[Any, Any], corner: tuple[Any, Any]
) -> tuple[Any, Any]:
    """The row and the block of the matrix at which an instruction starts."""
    top, left = (arguments.number(p, "left_top", it, -MAX_BYTE, _MAX_PIXELS) for it in corner)
    down, across = (arguments.number(p, "fetch_filter", it, 0, MAX_BYTE) for it in tap)
    column = (
        arguments.number(p, "c1_index", plane, 0, MAX_12_BITS) * image.taps
        + down * image.across.taps
        + across
    )
    return p.let("position", image.position_of(top, left)), p.let("column", column)


@call()
def load3dv1(
    p: Program,
    dst: Any,
    src: Any,
    pad: Any,
    l1_h: Any,
    l1_w: Any,
    c1_index: Any,
    fetch_filter_w: Any,
    fetch_filter_h: Any,
    left_top_w: Any,
    left_top_h: Any,
    stride_w: Any,
    stride_h: Any,
    filter_w: Any,
    filter_h: Any,
    dilation_filter_w: Any,
    dilation_filter_h: Any,
    jump_offset: Any,
    repeat_mode: Any,
    repeat_time: Any,
    _csize: Any = 0,
    pad_value: Any = 0,
) -> None:
    """Each repeat gives a fractal. Mode 0 goes on to the next tap, and mode 1 to the next rows."""
    arguments.require_defaults(p, _csize=_csize)
    target = arguments.place(p, "dst", dst, Memory.L0A, Memory.L0B, Memory.UB)
    pixels = arguments.place(p, "src", src, Memory.L1)
    arguments.require_dtype(p, "dst", target, [pixels.dtype])
    image = image_of(
        p,
        pixels,
        (l1_h, l1_w),
        (filter_h, filter_w),
        (stride_h, stride_w),
        (dilation_filter_h, dilation_filter_w),
        pad,
        pad_value,
    )
    position, column = _corner(p, image, c1_index, (fetch_filter_h, fetch_filter_w), (left_top_h, left_top_w))
    jump = arguments.number(p, "jump_offset", jump_offset, 1, 127)
    times = arguments.number(p, "repeat_time", repeat_time, 1, MAX_BYTE)
    goes_down = arguments.fixed(p, "repeat_mode", repeat_mode, 0, 1)

    def corner(repeat: Any) -> tuple[Any, Any]:
        return (position + repeat * FRACTAL_ROWS, column) if goes_down else (position, column + repeat)

    if target.memory is Memory.L0A:
        with p.loop(times, "repeat") as repeat:
            row, block = corner(repeat)
            start = target.after_blocks(repeat * jump * FRACTAL_ROWS)
            load_window(p, start, image, block // image.taps + 1, (row, 1), (block, 1))
    else:
        _deliver(p, target, _collected(p, image, times, corner), times, jump)


def _collected(p: Program, image: Image, times: Any, corner: Any) -> Place:
    """This chip's im2col reaches only L0A, so the cube core copies the fractals to GM a block at a time."""
    p.warn_slow("this chip has load3dv1 only into L0A, so it is made of a copy for each pixel", "use conv2d")
    dtype = image.start.dtype
    fractals = p.staging("im2col", "im2col_staging", MAX_BYTE * FRACTAL_BYTES, dtype)
    padding = p.temporary("padding", FRACTAL_ROWS, U16, Memory.L1)
    bits = (
        ir.reinterpret(image.pad_value, U16)
        if dtype.bytes == 2
        else ir.cast(image.pad_value, U16) % 256 * 257
    )
    params = struct(f"InitConstValueParams<{U16.cpp}>", repeatTimes=1, blockNum=1, dstGap=0, initValue=bits)
    p.instr(Pipe.MTE2, "InitConstValue", padding.ref(FRACTAL_ROWS, ir.Mode.WRITE), params)
    with p.disjoint(), p.loop(times, "repeat") as repeat, p.loop(FRACTAL_ROWS, "row") as row:
        position, column = corner(repeat)
        pixel, is_inside = image.pixel(p, position + row, column)
        block = fractals.after_blocks(repeat * FRACTAL_ROWS + row)
        with p.when(is_inside):
            copy(p, block, pixel, Bursts(1, 1))
        with p.unless(is_inside):
            copy(p, block, padding, Bursts(1, 1))
    return fractals


def _deliver(p: Program, target: Place, fractals: Place, times: Any, jump: Any) -> None:
    if target.memory is Memory.UB:
        copy(p, target, fractals, Bursts(times, FRACTAL_ROWS, 0, (jump - 1) * FRACTAL_ROWS))
        return
    result = arguments.blocks(p, target, ((times - 1) * jump + 1) * FRACTAL_ROWS, ir.Mode.UPDATE)
    params = fields("LoadData2DParams", repeatTimes=times, srcStride=1, dstGap=jump - 1)
    p.instr(Pipe.MTE2, "LoadData", result, arguments.blocks(p, fractals, times * FRACTAL_ROWS), params)


@call(dtypes=FLOATS)
def col2img(
    p: Program,
    dst: Any,
    src: Any,
    pad: Any,
    l1_h: Any,
    l1_w: Any,
    fetch_filter_w: Any,
    fetch_filter_h: Any,
    left_top_w: Any,
    left_top_h: Any,
    stride_w: Any,
    stride_h: Any,
    filter_w: Any,
    filter_h: Any,
    dilation_filter_w: Any,
    dilation_filter_h: Any,
    repeat_time: Any,
) -> None:
    """Adds rows of 16 elements to the pixels under one tap. Here each row is one addition."""
    rows = arguments.source(p, "src", src)
    image = image_of(
        p,
        arguments.like(p, "dst", dst, rows),
        (l1_h, l1_w),
        (filter_h, filter_w),
        (stride_h, stride_w),
        (dilation_filter_h, dilation_filter_w),
        pad,
    )
    position, column = _corner(p, image, 0, (fetch_filter_h, fetch_filter_w), (left_top_h, left_top_w))
    times = arguments.number(p, "repeat_time", repeat_time, 0, MAX_BYTE)
    with p.disjoint(), p.loop(times * FRACTAL_ROWS, "row") as row:
        block, is_inside = image.pixel(p, position + row, column)
        pixel = image.start.after((block.offset - image.start.offset) * (FRACTAL_ROWS // rows.per_block))
        refs = (
            pixel.ref(FRACTAL_ROWS, ir.Mode.UPDATE),
            rows.after(row * FRACTAL_ROWS).ref(FRACTAL_ROWS),
            pixel.ref(FRACTAL_ROWS),
        )
        with p.when(is_inside):
            p.instr(Pipe.V, "Add", *refs, FRACTAL_ROWS, 1, params_of(*[Strided(rows)] * 3))
