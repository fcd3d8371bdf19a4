"""Conversions between dtypes, on the vector unit."""

from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8
from ascendtile.targets.basic.instructions import constant

from . import arguments
from .calls import call
from .elementwise import apply
from .places import Place
from .program import Program
from .repeats import lanes_of, repeats_of, strided
from .tensors import Tensor

ROUNDINGS = {
    "": "NONE",
    "none": "NONE",
    "round": "RINT",
    "floor": "FLOOR",
    "ceil": "CEIL",
    "ceiling": "CEIL",
    "away-zero": "ROUND",
    "to-zero": "TRUNC",
    "odd": "ODD",
}
_PLAIN = ("NONE",)
_DIRECTED = ("RINT", "FLOOR", "CEIL", "ROUND", "TRUNC")
PAIRS: dict[tuple[DType, DType], tuple[str, ...]] = {
    (F32, F16): (*_PLAIN, *_DIRECTED, "ODD"),
    **dict.fromkeys([(F16, I8), (F16, U8), (I16, F16), (I32, F32)], (*_PLAIN, *_DIRECTED)),
    **dict.fromkeys([(F32, to) for to in (F32, BF16, I16, I32, I64)], _DIRECTED),
    **dict.fromkeys([(F16, I16), (F16, I32), (BF16, I32), (I64, F32)], _DIRECTED),
    **dict.fromkeys([(F16, F32), (BF16, F32), (I16, F32), (I8, F16), (U8, F16), (I32, F16)], _PLAIN),
    **dict.fromkeys([(I32, I16), (I32, I64), (I64, I32)], _PLAIN),
}
"""From a source's dtype and a destination's to the roundings that they have."""


def _rounding(p: Program, round_mode: Any, source: Place, target: Place) -> str:
    rounding = arguments.choice(p, "round_mode", round_mode or "", ROUNDINGS)
    if not (modes := PAIRS.get((source.dtype, target.dtype))):
        known = " or ".join(str(to) for given, to in PAIRS if given is source.dtype)
        remedy = f"convert it to {known} first" if known else ""
        raise p.error(Kind.TYPE, f"there is no conversion from {source.dtype} to {target.dtype}", remedy)
    if rounding not in modes:
        known = ", ".join(repr(name) for name, it in ROUNDINGS.items() if it in modes)
        cause = f"the conversion from {source.dtype} to {target.dtype} has no round_mode {round_mode!r}"
        raise p.error(Kind.ARGUMENT, cause, f"use one of {known}")
    return rounding


def _set_scale(p: Program, deqscale: Any) -> None:
    if deqscale is None or isinstance(deqscale, Tensor | list | tuple):
        cause = "from int32 to float16, deqscale must be a number or a Scalar"
        raise p.error(Kind.ARGUMENT, cause, "pass deqscale=1.0 for a plain conversion")
    p.instr(Pipe.V, "SetDeqScale", arguments.scalar(p, deqscale, F16))


def _convert(
    p: Program,
    mask: Any,
    round_mode: Any,
    dst: Any,
    src: Any,
    times: Any,
    strides: tuple[Any, ...],
    deqscale: Any = None,
    mask_mode: str = "normal",
) -> None:
    target, source = arguments.place(p, "dst", dst), arguments.place(p, "src", src)
    rounding = constant(f"RoundMode::CAST_{_rounding(p, round_mode, source, target)}")
    repeats = repeats_of(p, mask, times, lanes_of(target, source), mask_mode)
    operands = [strided(p, "dst", target, *strides[::2]), strided(p, "src", source, *strides[1::2])]
    if (source.dtype, target.dtype) == (I32, F16):
        _set_scale(p, deqscale)
    apply(p, "Cast", repeats, operands, rounding)


@call()
def vconv(
    p: Program,
    mask: Any,
    round_mode: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    deqscale: Any = None,
    ldst_high_half: bool = False,
    stride_unit: int = 0,
) -> None:
    arguments.require_defaults(p, ldst_high_half=ldst_high_half, stride_unit=stride_unit)
    strides = (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    _convert(p, mask, round_mode, dst, src, repeat_times, strides, deqscale)


@call()
def vec_conv(
    p: Program,
    mask: Any,
    round_mode: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    deqscale: Any = None,
    ldst_high_half: bool = False,
) -> None:
    vconv(
        p,
        mask,
        round_mode,
        dst,
        src,
        repeat_times,
        1,
        1,
        dst_rep_stride,
        src_rep_stride,
        deqscale,
        ldst_high_half,
    )


@call()
def vcbd(
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    arguments.require_defaults(p, stride_unit=stride_unit)
    strides = (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    _convert(p, mask, "", dst, src, repeat_times, strides, mask_mode=mask_mode)
