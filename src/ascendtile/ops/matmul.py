"""Matrix products on the cube."""

from collections.abc import Mapping
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import BOOL
from ascendtile.ir import Call, Mode, cast, proves, show

from .cube_checks import check_size, with_unit_flag
from .record import In, InOut, MaybeCount, MaybeIn, MaybeScalar, Out, Scalar, op

_FROM_L0 = {"A": Memory.L0A, "B": Memory.L0B, "C": Memory.L0C, "bias": Memory.L1}
_FROM_L1 = {"A": Memory.L1, "B": Memory.L1, "C": Memory.L0C, "bias": Memory.L1}
_MAX_DEPTH = 4095


def _effects(call: Call) -> Mapping[str, Mode]:
    return {"C": Mode.WRITE if proves(cast(call["init"], BOOL)) else Mode.UPDATE}


def _prepare_product(call: Call) -> Call:
    c = call["C"]
    if call["n_actual"] is not None:
        check_size(call, "n_actual", c.extents[-1])
        c = c.with_axis(-1, c.starts[-1], call["n_actual"])
    return call.with_args(C=c, init=call["bias"] is not None if call["init"] is None else call["init"])


def _prepare_mma(call: Call) -> Call:
    check_size(call, "k_actual", call["A"].extents[-1])
    return with_unit_flag(_prepare_product(call))


def _prepare_gemm(call: Call) -> Call:
    depth = call["kL0Size"]
    if depth is not None and not (
        type(depth) is int and 0 < depth <= _MAX_DEPTH and depth % FRACTAL_ROWS == 0
    ):
        cause = f"`kL0Size` must be a multiple of {FRACTAL_ROWS} up to {_MAX_DEPTH}, not {show(depth)}"
        raise Error(Kind.ARGUMENT, cause)
    return _prepare_product(call)


_PRODUCT: dict[str, Any] = {
    "memory": None,
    "effects": _effects,
    "keeps_zeros": lambda call: call["bias"] is None,
    "takes_stored_dtypes": True,
}


@op("mma", Pipe.M, prepare=_prepare_mma, operand_memories=_FROM_L0, **_PRODUCT)
def mma(
    A: In,
    B: In,
    C: InOut,
    init: MaybeScalar = None,
    n_actual: MaybeCount = None,
    unit_flag: MaybeCount = None,
    k_actual: MaybeCount = None,
    bias: MaybeIn = None,
) -> None:
    """`C += A @ B`, or `C = A @ B` if `init`, from L0A and L0B into L0C: one instruction.

    It may take only the first `n_actual` columns and `k_actual` terms. `init` starts each row from `bias`,
    if there is one, and is then true by default. See [products](products.md).
    """


@op("gemm_v0", None, prepare=_prepare_gemm, operand_memories=_FROM_L1, **_PRODUCT)
def gemm_v0(
    A: In,
    B: In,
    C: InOut,
    transpose_A: bool = False,
    transpose_B: bool = False,
    init: MaybeScalar = None,
    kL0Size: int | None = None,
    n_actual: MaybeCount = None,
    bias: MaybeIn = None,
) -> None:
    """`C += A @ B`, or `C = A @ B` if `init`, from L1 into L0C. `n_actual` and `bias` are those of `T.mma`.

    K passes through L0 in slices of `kL0Size`, if they fit. With hand-written sync, the op waits for earlier
    loads into L1 and copies out of L0C, and later ones wait for it.
    """


@op("clear_accumulator", Pipe.M, memory=Memory.L0C, public=False)
def clear_accumulator(C: Out) -> None:
    """Zero a tile of L0C, which only a product can write."""


@op("fill_accumulator", None, memory=None, public=False)
def fill_accumulator(C: Out, row: In) -> None:
    """Set each row of a tile of L0C to a row of 16-bit floats in L1. The bias table takes no bfloat16."""


@op("narrow_accumulator", Pipe.FIX, memory=None, public=False)
def narrow_accumulator(dst: Out, C: In) -> None:
    """Round a tile of L0C to 16-bit floats in L1, for another product. Only float32 can become bfloat16."""


@op("release_accumulator", Pipe.FIX, memory=Memory.L0C, has_side_effects=True, public=False)
def release_accumulator(C: In, unit_flag: Scalar) -> None:
    """Read a tile of L0C only for the sake of its unit flags."""
