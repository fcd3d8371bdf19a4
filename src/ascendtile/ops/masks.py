"""Comparing into a mask of one bit per element, lowest bit first, and selecting by such a mask."""

from typing import Any

from ascendtile.hardware.dtypes import I8, I16, I32, U8
from ascendtile.ir import Call, Region, same

from .checks import require_choice, require_dtype
from .dtypes import ALL_FLOATS, MOVABLE
from .effects import writes_only
from .record import In, InOrScalar, Out, op

_COMPARISONS = ("EQ", "NE", "GT", "GE", "LT", "LE")
ONE_MASK, WITH_SCALAR, WITH_TILE = "VSEL_CMPMASK_SPR", "VSEL_TENSOR_SCALAR_MODE", "VSEL_TENSOR_TENSOR_MODE"


def _rows(call: Call, mask: Region) -> tuple[str, ...] | None:
    """Bits are numbered straight through, so a mask's rows match the tiles' only if it has no spare bits."""
    return call.op.param_names if same(mask.size * mask.dtype.bits, call["src0"].size) else None


def _prepare_compare(call: Call) -> Call:
    require_choice("comparison", call["mode"], _COMPARISONS)
    require_dtype(call["src0"], *ALL_FLOATS, I8, U8, I16, I32)
    return call


@op(
    "tile.compare",
    prepare=_prepare_compare,
    effects=writes_only("dst", lambda call: call["src0"].size // call["dst"].dtype.bits),
    rows=lambda call: _rows(call, call["dst"]),
)
def compare(dst: Out, src0: In, src1: InOrScalar, mode: str) -> None:
    """Set bit `k` of `dst` where element `k` is "EQ", "NE", "GT", "GE", "LT" or "LE".

    The sources may be floats, int8, uint8, int16 or int32. The spare bits of the last byte mean nothing.
    Only "NE" is true of a NaN.
    """


def select_mode(src1: Any, asked: str) -> str:
    return WITH_SCALAR if not isinstance(src1, Region) else ONE_MASK if asked == ONE_MASK else WITH_TILE


def _prepare_select(call: Call) -> Call:
    require_choice("selection mode", call["selMode"], (ONE_MASK, WITH_SCALAR, WITH_TILE))
    require_dtype(call["src0"], call["dst"].dtype)
    return call


@op(
    "tile.select",
    dtypes=MOVABLE,
    prepare=_prepare_select,
    uses_reserved_space=lambda call: select_mode(call["src1"], call["selMode"]) != ONE_MASK,
    rows=lambda call: None if call["selMode"] == ONE_MASK else _rows(call, call["selMask"]),
)
def select(dst: Out, selMask: In, src0: In, src1: InOrScalar, selMode: str) -> None:
    """Element `k` of `src0` where bit `k` of the mask is set, and otherwise that of `src1`.

    `selMode` is "VSEL_TENSOR_TENSOR_MODE", "VSEL_TENSOR_SCALAR_MODE" or "VSEL_CMPMASK_SPR". With a tile as
    `src1`, the last uses the bits of the first 256 bytes of elements again for each later 256, unless
    `compare` has just set a bit for every element. The other two use the 8 KB of UB at 184 KB, which CANN
    reserves for them, so a buffer that is pinned there must hold nothing that is still needed.
    """
