"""Comparisons, which give a bit for each lane, and the selections that read such bits."""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F16, F32, I32, U8, U32
from ascendtile.targets.basic.instructions import constant

from . import arguments
from .arguments import FLOATS, MOVABLE
from .calls import call, declare
from .places import Place
from .program import Program
from .repeats import Repeats, Strided, issue, lanes_of, leading, mask_of, params_of, repeats_of, strided

_REGISTER_BYTES = 16


class CompareMask:
    """What `vcmp_lt` and its kin return. It stands for the one register, whichever call gave it."""


def _mode(relation: str) -> ir.Constant:
    return constant(f"CMPMODE::{relation.upper()}")


def _compare(
    p: Program, name: str, relation: str, dst: Any, sources: list[Strided], times: Any, *scalar: Any
) -> None:
    """The bits of the repeats follow each other."""
    lanes = lanes_of(sources[0].place)
    bits = arguments.place(p, "dst", dst).viewed_as(U8)
    repeats, params = Repeats(leading(lanes), arguments.repeats(p, times)), params_of(Strided(bits), *sources)

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        target = arguments.reach(p, bits, times * (lanes // 8), ir.Mode.UPDATE)
        p.instr(Pipe.V, name, target, *refs, *scalar, _mode(relation), mask, times, params)

    issue(p, repeats, sources, emit)


def _tensors(
    relation: str,
    p: Program,
    dst: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    src0_blk_stride: Any,
    src1_blk_stride: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
) -> None:
    first = arguments.source(p, "src0", src0)
    left = strided(p, "src0", first, src0_blk_stride, src0_rep_stride, is_binary=True)
    right = strided(
        p, "src1", arguments.like(p, "src1", src1, first), src1_blk_stride, src1_rep_stride, is_binary=True
    )
    _compare(p, "Compare", relation, dst, [left, right], repeat_times)


def _dense_tensors(
    relation: str,
    p: Program,
    dst: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
) -> None:
    _tensors(relation, p, dst, src0, src1, repeat_times, 1, 1, src0_rep_stride, src1_rep_stride)


def _with_scalar(
    relation: str,
    p: Program,
    dst: Any,
    src: Any,
    scalar: Any,
    repeat_times: Any,
    src_blk_stride: Any,
    src_rep_stride: Any,
) -> None:
    source = strided(
        p, "src", arguments.source(p, "src", src), src_blk_stride, src_rep_stride, is_binary=True
    )
    _compare(
        p,
        "CompareScalar",
        relation,
        dst,
        [source],
        repeat_times,
        arguments.scalar(p, scalar, source.place.dtype),
    )


def _into_register(
    relation: str, p: Program, mask: Any, src0: Any, src1: Any, src0_stride: Any, src1_stride: Any
) -> CompareMask:
    first = arguments.source(p, "src0", src0)
    left = strided(p, "src0", first, src0_stride, 0, is_binary=True)
    right = strided(p, "src1", arguments.like(p, "src1", src1, first), src1_stride, 0, is_binary=True)
    lanes, held = mask_of(p, mask, lanes_of(first)), p.compare_mask.ref(_REGISTER_BYTES, ir.Mode.UPDATE)
    refs, params = (left.ref(p, lanes, 1), right.ref(p, lanes, 1)), params_of(Strided(first), left, right)
    p.instr(Pipe.V, "Compare", *refs, _mode(relation), lanes.argument, params, implicit=(held,))
    p.instr(Pipe.V, "GetCmpMask", held)
    return CompareMask()


for _relation in ("lt", "le", "gt", "ge", "eq", "ne"):
    _dtypes = (*FLOATS, I32) if _relation == "eq" else FLOATS
    declare(f"vcmpv_{_relation}", _tensors, _relation, dtypes=_dtypes)
    declare(f"vec_cmpv_{_relation}", _dense_tensors, _relation, dtypes=_dtypes)
    declare(f"vcmpvs_{_relation}", _with_scalar, _relation, dtypes=_dtypes)
    declare(f"vcmp_{_relation}", _into_register, _relation, dtypes=FLOATS)


@call()
def mov_cmpmask_to_tensor(p: Program, dst: Any, src_cmpmask: Any) -> None:
    if not isinstance(src_cmpmask, CompareMask):
        raise p.error(Kind.TYPE, "src_cmpmask must be what a call such as vcmp_lt returned")
    _move_bits(p, arguments.place(p, "dst", dst, alignment=_REGISTER_BYTES), p.compare_mask)


@call()
def mov_tensor_to_cmpmask(p: Program, src: Any) -> CompareMask:
    _move_bits(p, p.compare_mask, arguments.place(p, "src", src, alignment=_REGISTER_BYTES))
    return CompareMask()


def _move_bits(p: Program, target: Place, source: Place) -> None:
    """By way of the register, since either may start in the middle of a block."""
    held = p.compare_mask.ref(_REGISTER_BYTES, ir.Mode.UPDATE)
    p.instr(Pipe.V, "SetCmpMask", arguments.reach(p, source.viewed_as(U8), _REGISTER_BYTES), implicit=(held,))
    result = arguments.reach(p, target.viewed_as(U8), _REGISTER_BYTES, ir.Mode.UPDATE)
    p.instr(Pipe.V, "GetCmpMask", result, implicit=(held,))


@call(dtypes=MOVABLE)
def vsel(
    p: Program,
    mask: Any,
    mode: Any,
    dst: Any,
    sel: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src0_blk_stride: Any,
    src1_blk_stride: Any,
    dst_rep_stride: Any = 0,
    src0_rep_stride: Any = 0,
    src1_rep_stride: Any = 0,
) -> None:
    """Mode 0 has the same bits in each repeat, and the others move through them. In 1, `src1` is a scalar."""
    mode, first = arguments.fixed(p, "mode", mode, 0, 2), arguments.source(p, "src0", src0)
    floats = F16 if first.dtype.bytes == 2 else F32

    def operand(name: str, given: Any, block: Any, repeat: Any) -> Strided:
        return strided(
            p, name, arguments.like(p, name, given, first).viewed_as(floats), block, repeat, is_binary=True
        )

    repeats = repeats_of(p, mask, repeat_times, lanes_of(first))
    operands = [
        operand("dst", dst, dst_blk_stride, dst_rep_stride),
        operand("src0", src0, src0_blk_stride, src0_rep_stride),
    ]
    if mode != 1:
        operands.append(operand("src1", src1, src1_blk_stride, src1_rep_stride))
    if mode == 0:
        bits = (
            p.compare_mask
            if isinstance(sel, CompareMask)
            else arguments.place(p, "sel", sel, alignment=_REGISTER_BYTES)
        )
        _select_by_register(p, repeats, operands, bits.viewed_as(U8))
    else:
        value = arguments.scalar(p, src1, first.dtype) if mode == 1 else None
        _select_by_tensor(p, repeats, operands, arguments.place(p, "sel", sel).viewed_as(U8), value)


@call(dtypes=MOVABLE)
def vec_sel(
    p: Program,
    mask: Any,
    mode: Any,
    dst: Any,
    sel: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    dst_rep_stride: Any = 0,
    src0_rep_stride: Any = 0,
    src1_rep_stride: Any = 0,
) -> None:
    vsel(
        p,
        mask,
        mode,
        dst,
        sel,
        src0,
        src1,
        repeat_times,
        1,
        1,
        1,
        dst_rep_stride,
        src0_rep_stride,
        src1_rep_stride,
    )


def _select_by_register(p: Program, repeats: Repeats, operands: list[Strided], bits: Place) -> None:
    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        mode, held = constant("SELMODE::VSEL_CMPMASK_SPR"), arguments.reach(p, bits, _REGISTER_BYTES)
        p.instr(Pipe.V, "Select", refs[0], held, *refs[1:], mode, mask, times, params_of(*operands))

    issue(p, repeats, operands, emit)


def _select_by_tensor(
    p: Program, repeats: Repeats, operands: list[Strided], bits: Place, value: ir.Expr | None
) -> None:
    """The register holds the scalar, or else the address of the bits.

    The library's own Select would load it through the last 8 KB of UB, which a TIK program may be using.
    """
    dtype, lanes = operands[0].place.dtype, lanes_of(operands[0].place)

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        stream = arguments.reach(p, bits, (times - 1) * (lanes // 8) + ir.ceil_div(repeats.mask.lanes, 8))
        cell = p.temporary("select_register", 16, value.dtype if value is not None else U32)
        held = cell.ref(cell.per_block, ir.Mode.UPDATE)
        p.instr(Pipe.V, "Duplicate", held, ir.AddressOf(stream) if value is None else value, cell.per_block)
        p.instr(Pipe.V, "SetCmpMask", held)
        words = mask.value[::-1] if isinstance(mask, ir.Local) else (mask,)
        p.instr(Pipe.S, "SetVectorMask", *words, template=(dtype.cpp,))
        if value is None:
            template = (dtype.cpp, constant("SELMODE::VSEL_TENSOR_TENSOR_MODE").name)
            p.instr(
                Pipe.V,
                "Select",
                *refs,
                times,
                params_of(*operands),
                template=template,
                implicit=(held, stream),
            )
        else:
            p.instr(
                Pipe.V,
                "Select",
                refs[0],
                stream,
                refs[1],
                times,
                params_of(*operands, operands[1]),
                implicit=(held,),
            )
        p.instr(Pipe.S, "ResetMask")

    issue(p, repeats, operands, emit)
