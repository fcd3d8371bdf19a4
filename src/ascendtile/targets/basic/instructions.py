"""The Ascend C calls that lowerings may write, and the forms of their arguments."""

from typing import Any

from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import U64
from ascendtile.ir import Constant, Int, Local, Struct, cast

_NAMES = {
    Pipe.S: """
        DataCacheCleanAndInvalid DumpTensor printf SetAtomicAdd SetAtomicNone SetMMRowMajor
        SetVectorMask ResetMask GetMrgSortResult
    """,
    Pipe.V: """
        Abs Exp Ln Not Reciprocal Relu Rsqrt Sqrt Add And Div FusedMulAdd Max Min Mul MulAddDst Or Sub
        Adds Axpy LeakyRelu Maxs Mins Muls ShiftLeft ShiftRight Cast SetDeqScale Compare CompareScalar Select
        BlockReduceMax BlockReduceMin BlockReduceSum WholeReduceMax WholeReduceMin WholeReduceSum
        BilinearInterpolation Brcb Copy DataCopy Duplicate Gather Gatherb GatherMask
        TransDataTo5HD MrgSort Sort32
        AddRelu SubRelu FusedMulAddRelu AddReluCast SubReluCast MulCast
        PairReduceSum CreateVecIndex Transpose GetCmpMask SetCmpMask
    """,
    Pipe.M: "Mmad",
    Pipe.MTE1: "DataCopy InitConstValue LoadData LoadDataWithTranspose",
    Pipe.MTE2: "DataCopy DataCopyPad InitConstValue LoadData",
    Pipe.MTE3: "DataCopy DataCopyPad",
    Pipe.FIX: "Fixpipe",
}
INSTRUCTIONS = {pipe: frozenset(names.split()) for pipe, names in _NAMES.items()}

MAX_REPEATS = 255
"""An instruction counts its repeats in 8 bits."""


def struct(type_name: str, **values: Any) -> Struct:
    """A parameter struct, from its constructor's arguments in order."""
    return Struct(f"AscendC::{type_name}", tuple(values), tuple(values.values()))


def fields(type_name: str, **values: Any) -> Struct:
    """A parameter struct in which only these fields are set."""
    return Struct(f"AscendC::{type_name}", tuple(values), tuple(values.values()), by_field=True)


def constant(name: str) -> Constant:
    return Constant(f"AscendC::{name}")


def lane_bits(low: Int, high: Int = 0) -> Local:
    """The form of an instruction's mask that has a bit for each lane."""
    return Local("uint64_t", "mask", (cast(low, U64), cast(high, U64)))
