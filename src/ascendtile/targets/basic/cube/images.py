"""The im2col copies: the chip's own from L1 to L0A, and one from GM to L1 that is made of plain loads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS, Pipe
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..instructions import fields
from ..planes import Plane
from .copies import clear_matrix, load_plane
from .fractals import Matrix, origin


class Filter(NamedTuple):
    """A convolution's filter along one axis of the image."""

    taps: Any
    stride: Any
    dilation: Any
    before: Any
    after: Any
    """The padding at each end."""

    def positions(self, pixels: ir.Int) -> Any:
        return ir.simplify(
            (pixels + self.before + self.after - (self.taps - 1) * self.dilation - 1) // self.stride + 1
        )


def filters(kernel: Any, stride: Any, dilation: Any, padding: Any) -> tuple[Filter, Filter]:
    """The filter down the image, and across it."""
    left, right, top, bottom = padding
    return Filter(kernel[0], stride[0], dilation[0], top, bottom), Filter(
        kernel[1], stride[1], dilation[1], left, right
    )


def _require_positions(b: Emitter, window: tuple[Filter, Filter], height: ir.Int, width: ir.Int) -> None:
    fits = ir.both(window[0].positions(height) > 0, window[1].positions(width) > 0)
    b.require(fits, Kind.SHAPE, "the filter is larger than the padded image")


def load_from_l1(
    b: Emitter,
    dst: Matrix,
    src: ir.Region,
    shape: tuple[Any, ...],
    window: tuple[Filter, Filter],
    corner: tuple[Any, Any],
    pad_value: Any,
) -> None:
    (height, width), (down, across), block = shape[:2], window, src.buffer.fractal_cols
    _require_positions(b, window, height, width)
    b.require(ir.equal(corner[1] % block, 0), Kind.MISALIGNED, f"`pos_k` must be a multiple of {block}")
    channels = _channels(b, src, shape)
    pads = (across.before, across.after, down.before, down.after)
    params = fields(
        f"LoadData3DParamsV2<{src.dtype.cpp}>",
        **{f"padList[{side}]": pad for side, pad in enumerate(pads)},
        l1H=height,
        l1W=width,
        channelSize=channels,
        kExtension=ir.simplify(ir.round_up(dst.cols, dst.buffer.square_side)),
        mExtension=ir.simplify(ir.round_up(dst.rows, FRACTAL_ROWS)),
        kStartPt=corner[1],
        mStartPt=corner[0],
        strideW=across.stride,
        strideH=down.stride,
        filterW=across.taps,
        filterH=down.taps,
        dilationFilterW=across.dilation,
        dilationFilterH=down.dilation,
        padValue=ir.cast(pad_value, src.dtype),
    )
    image = ir.Ref(src.buffer, origin(src), ir.simplify(height * width * channels), ir.Mode.READ)
    load_windows(b, dst.dense_ref(ir.Mode.WRITE), image, params, dst.fractals_per_step)


def load_windows(b: Emitter, dst: ir.Ref, image: ir.Ref, params: ir.Struct, pitch: ir.Int) -> None:
    """Issues Load3D. Where L0A holds columns of fractals, they are `pitch` fractals apart in both L0."""
    if b.chip.arch.has_nz_l0a:
        b.instr(
            Pipe.S, "SetLoadDataRepeatWithStride", fields("LoadDataRepeatParamWithStride", dstStride=pitch)
        )
    b.instr(Pipe.MTE1, "LoadDataWithStride" if b.chip.arch.has_nz_l0a else "LoadData", dst, image, params)


def _channels(b: Emitter, src: ir.Region, shape: tuple[Any, ...]) -> Any:
    """The image's channels, in whole planes. The chip takes each plane to follow the last without a gap."""
    buffer, pixels, block = src.buffer, ir.simplify(shape[0] * shape[1]), src.buffer.fractal_cols
    wanted = ir.simplify(ir.round_up(shape[2], block)) if len(shape) > 2 else None
    if buffer.shape[-1] <= block and buffer.stored_shape[-1] == block and is_contiguous(src):
        # With one block to a row, the planes lie one above the other.
        rows = ir.product(src.extents[:-1])
        channels = wanted or (max(rows // pixels, 1) * block if isinstance(rows * pixels, int) else block)
        b.require(pixels * channels <= rows * block, Kind.SHAPE, f"{src.name} is smaller than the image")
        return channels
    if any(extent != 1 for extent in src.extents[:-2]):
        cause = f"{ir.show(src)} is not an image that the chip can read"
        raise Error(Kind.SHAPE, cause, remedy="give it a row for each pixel, and a column for each channel")
    held = ir.simplify(ir.round_up(src.extents[-1], block))
    channels = held if wanted is None else wanted
    b.require(
        ir.equal(src.starts[-1] % block, 0),
        Kind.MISALIGNED,
        f"an image's first channel must be a multiple of {block}",
    )
    b.require(
        ir.both(pixels <= src.extents[-2], channels <= held),
        Kind.SHAPE,
        f"{src.name} is smaller than the image",
    )
    message = (
        f"an image of over {block} channels must fill the rows of {src.name}; else load {block} at a time"
    )
    b.require(ir.either(channels <= block, ir.equal(pixels, buffer.stored_shape[-2])), Kind.SHAPE, message)
    return channels


def load_from_gm(
    b: Emitter, dst: Matrix, image: ir.Buffer, window: tuple[Filter, Filter], corner: tuple[Any, Any]
) -> None:
    """One load moves the channels under one tap, for the positions in one row of the output."""
    (batch, height, width, channels), (down, across), block = image.shape, window, dst.buffer.fractal_cols
    _require_positions(b, window, height, width)
    message = f"T.c2d_im2col needs channels and columns in multiples of {block}; T.tile.im2col takes any"
    b.require(ir.both(ir.equal(channels % block, 0), ir.equal(dst.cols % block, 0)), Kind.MISALIGNED, message)
    lines, length = down.positions(height), across.positions(width)
    row, col = b.let("row", corner[0]), b.let("col", corner[1])
    row_end = b.let("row_end", ir.minimum(row + dst.rows, batch * lines * length))
    col_end = b.let("col_end", ir.minimum(col + dst.cols, down.taps * across.taps * channels))
    is_padded = any(pad != 0 for axis in window for pad in (axis.before, axis.after))
    with b.when(is_padded or ir.either(row_end < row + dst.rows, col_end < col + dst.cols), is_rare=True):
        clear_matrix(b, dst)
    with (
        _pieces(b, col, col_end, channels, "tap") as (tap, channel, channel_end),
        _pieces(b, row, row_end, length, "line") as (line, first, end),
    ):
        y = b.let("y", line % lines * down.stride + tap // across.taps * down.dilation - down.before)
        shift = tap % across.taps * across.dilation - across.before
        first = b.let("first", ir.maximum(first, ir.ceil_div(ir.maximum(0 - shift, 0), across.stride)))
        count = b.let(
            "count", ir.minimum(end, ir.ceil_div(ir.maximum(width - shift, 0), across.stride)) - first
        )
        starts = (line // lines, y, first * across.stride + shift, channel)
        cols = b.let("cols", channel_end - channel)
        pixels = ir.Region(image, starts, (1, 1, (count - 1) * across.stride + 1, cols))
        tile = dst.part(line * length + first - row, count, tap * channels + channel - col, cols)
        with b.when(ir.both(y >= 0, y < height)):
            load_plane(b, tile, Plane(pixels, count, cols, ir.simplify(across.stride * channels)))


@contextmanager
def _pieces(b: Emitter, start: Any, end: Any, size: Any, name: str) -> Iterator[tuple[Any, Any, Any]]:
    """Cuts a range at the multiples of `size`. Yields each piece's number, and its bounds from there."""
    with b.loop(ir.maximum(ir.ceil_div(end, size) - start // size, 0), name) as index:
        number = b.let(name, start // size + index)
        yield (
            number,
            b.let("begin", ir.maximum(start - number * size, 0)),
            ir.minimum(end - number * size, size),
        )
