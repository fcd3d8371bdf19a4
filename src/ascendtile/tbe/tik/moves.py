"""The calls that move data, and the switch that makes stores atomic."""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, U8, U32
from ascendtile.targets.basic.instructions import struct

from . import arguments
from .accumulators import Panels, move_out
from .arguments import MAX_12_BITS, MAX_16_BITS
from .calls import call
from .copies import Bursts, copy
from .places import Place
from .program import Program
from .values import Operand, index_of

_ATOMIC_MODES = {1: F32, 2: F16, 3: I16, 4: I32, 5: I8, 6: BF16}
_MAX_PADDED_BYTES = 2**21 - 1


def _bursts(p: Program, nburst: Any, burst: Any, src_gap: Any, dst_gap: Any) -> Bursts:
    """One burst has no gaps, and programs let those be anything."""
    times = arguments.number(p, "nburst", nburst, 1, MAX_12_BITS)
    length = arguments.number(p, "burst", burst, 1, MAX_16_BITS)
    if times == 1:
        return Bursts(1, length)
    gaps = {"src_stride": src_gap, "dst_stride": dst_gap}
    return Bursts(
        times,
        length,
        *(arguments.number(p, name, gap, 0, MAX_16_BITS, times > 1) for name, gap in gaps.items()),
    )


def _move(
    p: Program,
    dst: Any,
    src: Any,
    bursts: Bursts,
    block_mode: str = "",
    deqscale: Any = None,
    relu: bool = False,
) -> None:
    target = arguments.place(p, "dst", dst, Memory.GM, Memory.UB, Memory.L1, Memory.L0C)
    source = arguments.place(p, "src", src, Memory.GM, Memory.UB, Memory.L1, Memory.L0C)
    if (source.memory, target.memory) != (Memory.L0C, Memory.UB):
        arguments.require_defaults(p, deqscale=deqscale, relu=relu)
        copy(p, target, source, bursts)
    elif arguments.choice(p, "block_mode", block_mode, {"": False, "m": False, "v": True}):
        _move_rows(p, target, source, bursts, deqscale, relu)
    else:
        rows, pitch = bursts.length * FRACTAL_ROWS, (bursts.length + bursts.src_gap) * FRACTAL_ROWS
        move_out(p, target, Panels(source, bursts.times, rows, pitch), bursts.dst_gap, deqscale, relu)


def _move_rows(p: Program, target: Place, source: Place, bursts: Bursts, deqscale: Any, relu: bool) -> None:
    """The first row of each fractal, which is all that the product of a vector and a matrix fills."""
    with p.loop(bursts.times, "burst") as index:
        start = source.after(index * (bursts.length + bursts.src_gap) * FRACTAL_ROWS**2)
        step = bursts.length * FRACTAL_ROWS + bursts.dst_gap * target.per_block
        move_out(
            p, target.after(index * step), Panels(start, bursts.length, 1, FRACTAL_ROWS), 0, deqscale, relu
        )


@call()
def data_move(
    p: Program,
    dst: Any,
    src: Any,
    sid: Any,
    nburst: Any,
    burst: Any,
    src_stride: Any,
    dst_stride: Any,
    *options: Any,
    **named: Any,
) -> None:
    """Out of L0C, the length and the source's gap count fractals. An option means nothing in UB and GM."""
    if (
        arguments.tensor(p, "src", src).place.memory is Memory.L0C
        or arguments.tensor(p, "dst", dst).place.memory is Memory.L1
    ):
        arguments.require_defaults(p, option=next(iter(options), None), **named)
    _move(p, dst, src, _bursts(p, nburst, burst, src_stride, dst_stride))


@call()
def tensor_mov(
    p: Program,
    dst: Any,
    src: Any,
    block_mode: str,
    nburst: Any,
    burst_len: Any,
    dst_stride: Any,
    src_stride: Any,
    deqscale: Any = None,
    sid_store_mode: Any = 0,
    relu: bool = False,
    **options: Any,
) -> None:
    arguments.require_defaults(p, sid_store_mode=sid_store_mode, **options)
    _move(
        p, dst, src, _bursts(p, nburst, burst_len, src_stride, dst_stride), block_mode, deqscale, bool(relu)
    )


@call()
def data_move_pad(
    p: Program,
    dst: Any,
    src: Any,
    nburst: Any,
    burst: Any,
    dst_gap: Any,
    src_gap: Any,
    right_padding: Any = 0,
    left_padding: Any = 0,
    padding_value: Any = None,
) -> None:
    """The length counts bytes. So does the gap in GM, and the gap in UB counts blocks."""
    target, source = (
        arguments.place(p, name, it, Memory.GM, Memory.UB) for name, it in (("dst", dst), ("src", src))
    )
    if target.memory is source.memory:
        raise p.error(
            Kind.UNSUPPORTED, f"it copies between GM and UB, but both tensors are in {target.memory}"
        )
    times = arguments.number(p, "nburst", nburst, 1, MAX_12_BITS)
    length = arguments.number(p, "burst", burst, 1, _MAX_PADDED_BYTES)
    gaps = {"src_gap": src_gap, "dst_gap": dst_gap}
    bursts = Bursts(
        times,
        length,
        *(arguments.number(p, name, gap, 0, U32.limits[1], times > 1) for name, gap in gaps.items()),
    )
    if target.memory is Memory.GM:
        store_bytes(p, target, source, bursts)
        return
    sides = {"left_padding": left_padding, "right_padding": right_padding}
    left, right = (arguments.number(p, name, side, 0, target.per_block) for name, side in sides.items())
    is_plain = padding_value is None and left == right == 0
    dtype = U8 if is_plain or target.dtype is BOOL else target.dtype
    padding = struct(
        f"DataCopyPadExtParams<{dtype.cpp}>",
        isPad=padding_value is not None,
        leftPadding=left,
        rightPadding=right,
        paddingValue=arguments.scalar(p, 0 if padding_value is None else padding_value, dtype),
    )
    padded = bursts._replace(length=ir.ceil_div(length + (left + right) * dtype.bytes, BLOCK_BYTES))
    result = arguments.blocks(p, target.viewed_as(dtype), padded.span(bursts.dst_gap), ir.Mode.UPDATE)
    given = source.viewed_as(dtype).ref(ir.ceil_div(bursts.span(bursts.src_gap), dtype.bytes))
    p.instr(Pipe.MTE2, "DataCopyPad", result, given, _padded_params(bursts), padding)


def _padded_params(bursts: Bursts) -> ir.Struct:
    return struct(
        "DataCopyExtParams",
        blockCount=bursts.times,
        blockLen=bursts.length,
        srcStride=bursts.src_gap,
        dstStride=bursts.dst_gap,
        rsv=0,
    )


def store_bytes(p: Program, target: Place, source: Place, bursts: Bursts) -> None:
    """From UB to GM, in bursts whose length counts bytes."""
    padded = bursts._replace(length=ir.ceil_div(bursts.length, BLOCK_BYTES))
    result = target.viewed_as(U8).ref(bursts.span(bursts.dst_gap), ir.Mode.UPDATE)
    given = arguments.blocks(p, source.viewed_as(U8), padded.span(bursts.src_gap))
    p.instr(Pipe.MTE3, "DataCopyPad", result, given, _padded_params(bursts))


@call(dtypes=tuple(_ATOMIC_MODES.values()))
def set_atomic_add(p: Program, mode: Any) -> None:
    """The mode is kept in a variable, since the stores that pass data between the cores ignore it."""
    if isinstance(mode, Operand):
        p.atomic_dtypes |= _ATOMIC_MODES
        p.assign(p.atomic_mode, p.read(index_of(mode)))
        return
    modes = {0: 0} | {key: number for number, dtype in _ATOMIC_MODES.items() for key in (number, dtype.name)}
    if number := arguments.choice(p, "mode", mode, modes):
        p.atomic_dtypes[number] = _ATOMIC_MODES[number]
    p.assign(p.atomic_mode, number)
