"""Converting a view to another dtype, by whatever route the chip has."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32, FLOAT8, I8, I16, I32, I64, U8
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from .evaluation import compute
from .exact_casts import converted
from .repeats import elementwise, move
from .views import View, scratch_like

ROUNDINGS = ("CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_ROUND", "CAST_TRUNC")
_EXACT = ("CAST_NONE",)
# The modes of each pair that the chip converts in one instruction. The first is what a copy uses.
_PAIRS: dict[tuple[DType, DType], tuple[str, ...]] = {
    **dict.fromkeys([(I8, F16), (U8, F16), (I16, F32), (F16, F32), (BF16, F32)], _EXACT),
    **dict.fromkeys([(I32, I16), (I32, I64), (I64, I32)], _EXACT),
    **dict.fromkeys([(F16, I16), (F16, I32), (BF16, I32), (I64, F32)], ROUNDINGS),
    **dict.fromkeys([(F32, I16), (F32, I32), (F32, I64), (F32, BF16), (F32, F32)], ROUNDINGS),
    **dict.fromkeys([(I16, F16), (F16, I8), (F16, U8), (I32, F32)], ROUNDINGS + _EXACT),
    (F32, F16): (*ROUNDINGS, *_EXACT, "CAST_ODD"),
    **{(narrow, F32): _EXACT for narrow in FLOAT8},
    **{(F32, narrow): ("CAST_RINT",) for narrow in FLOAT8},
}


# The intermediate dtype for each other pair. No earlier step rounds a value that the result could hold.
_ROUTES: dict[tuple[DType, DType], DType] = {
    **{(source, target): F16 for source in (I8, U8) for target in (I16, I32, I64, BF16, F32)},
    **{(source, target): I16 for source in (F32, I32, BF16, I64) for target in (I8, U8)},
    **dict.fromkeys([(I16, I8), (I16, U8)], F16),
    **dict.fromkeys([(F16, BF16), (BF16, F16), (BF16, I16), (BF16, I64), (F16, I64)], F32),
    **dict.fromkeys([(I16, I32), (I16, BF16), (I32, F16), (I32, BF16), (I64, F16), (I64, BF16)], F32),
    **dict.fromkeys([(I16, I64), (I64, I16)], I32),
}


def convert(b: Emitter, dst: View, src: View, mode: str | None = None) -> None:
    """Convert by any route. A mode that cannot matter to a step is left out of it."""
    pair = src.dtype, dst.dtype
    if dst.dtype in FLOAT8 and mode not in (None, "CAST_NONE", "CAST_RINT"):
        raise Error(Kind.ARGUMENT, f"the chip rounds to {dst.dtype} only by CAST_RINT, not by {mode}")
    if dst.is_dense and src.is_dense:
        dst, src = dst.flat(), src.flat()
    if src.dtype is dst.dtype and mode not in _PAIRS.get(pair, ()):
        move(b, dst, src)
    elif pair in _PAIRS:
        chosen = mode if mode in _PAIRS[pair] else _PAIRS[pair][0]
        elementwise(b, "Cast", dst, [src], constant(f"RoundMode::{chosen}"))
    elif pair in _ROUTES or src.dtype in FLOAT8 or dst.dtype in FLOAT8:
        between = scratch_like(b, dst, _ROUTES.get(pair, F32))
        convert(b, between, src, mode)
        convert(b, dst, between, mode)
    else:
        rounding = mode if mode in ROUNDINGS else ROUNDINGS[0]
        compute(b, dst, [src], lambda x: converted(x, dst.dtype, rounding))
