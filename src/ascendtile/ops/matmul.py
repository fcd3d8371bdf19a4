"""Matrix products on the cube."""

from collections.abc import Mapping

from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.dtypes import BOOL
from ascendtile.ir import Call, Mode, cast, proves

from .record import In, InOut, Out, Scalar, op

_FROM_L0 = {"A": Memory.L0A, "B": Memory.L0B, "C": Memory.L0C}
_FROM_L1 = {"A": Memory.L1, "B": Memory.L1, "C": Memory.L0C}


def _effects(call: Call) -> Mapping[str, Mode]:
    return {"C": Mode.WRITE if proves(cast(call["init"], BOOL)) else Mode.UPDATE}


@op("mma", Pipe.M, memory=None, effects=_effects, keeps_zeros=True, operand_memories=_FROM_L0)
def mma(A: In, B: In, C: InOut, init: Scalar = False) -> None:
    """`C += A @ B`, or `C = A @ B` if `init`, from L0A and L0B into L0C: one instruction."""


@op("gemm_v0", None, memory=None, effects=_effects, keeps_zeros=True, operand_memories=_FROM_L1)
def gemm_v0(
    A: In, B: In, C: InOut, transpose_A: bool = False, transpose_B: bool = False, init: Scalar = False
) -> None:
    """`C += A @ B`, or `C = A @ B` if `init`, from L1 into L0C.

    K passes through L0 in slices. With hand-written sync, the op waits for earlier loads into L1 and
    copies out of L0C, and later ones wait for it.
    """


@op("clear_accumulator", Pipe.M, memory=Memory.L0C, public=False)
def clear_accumulator(C: Out) -> None:
    """Zero a tile of L0C, which only a product can write."""
