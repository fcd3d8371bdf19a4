"""The im2col copies."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory
from ascendtile.ops import convolution as records
from ascendtile.ops.record import Anything, Count, In, MaybeCount, Op, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..cube.fractals import matrix_of
from ..cube.images import filters, load_from_gm, load_from_l1
from .registry import lowers


def _require_same_dtype(record: Op, source: ir.Region, target: ir.Region) -> None:
    if source.dtype is not target.dtype:
        raise Error(Kind.TYPE, f"T.{record.name} cannot convert {source.dtype} to {target.dtype}")


@lowers(records.im2col)
def im2col(
    b: Emitter,
    dst: Out,
    src: In,
    image_shape: Anything,
    kernel: Anything,
    stride: Anything,
    dilation: Anything,
    padding: Anything,
    pos_m: Count,
    pos_k: Count,
    valid_m: MaybeCount,
    valid_k: MaybeCount,
    pad_value: Scalar,
) -> None:
    records.im2col.check_memories(src=src, **({} if dst.memory is Memory.L0B else {"dst": dst}))
    if dst.memory is Memory.L0B and dst.dtype.bits < 16:
        raise Error(Kind.TYPE, f"T.{records.im2col.name} cannot load {dst.dtype} into L0B")
    _require_same_dtype(records.im2col, src, dst)
    window = filters(kernel, stride, dilation, padding)
    load_from_l1(b, matrix_of(b, dst), src, image_shape, window, (pos_m, pos_k), pad_value)


@lowers(records.c2d_im2col)
def c2d_im2col(
    b: Emitter,
    img: In,
    col: Out,
    nhw_step: Count,
    c_step: Count,
    kernel: Anything,
    stride: Anything,
    dilation: Anything,
    pad: Anything,
) -> None:
    records.c2d_im2col.check_memories(img=img, col=col)
    _require_same_dtype(records.c2d_im2col, img, col)
    tile = matrix_of(b, col)
    b.require(ir.both(nhw_step >= 0, c_step >= 0), Kind.ARGUMENT, "a step of T.c2d_im2col is negative")
    load_from_gm(
        b,
        tile,
        img.buffer,
        filters(kernel, stride, dilation, pad),
        (nhw_step * tile.rows, c_step * tile.cols),
    )
