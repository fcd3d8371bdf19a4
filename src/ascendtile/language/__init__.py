"""The TileLang-Ascend language: all that kernels know as `T`."""

from typing import Any

from . import tile
from .calls import functions as _op_functions
from .control import Else, If, Kernel, Scope, Then, func_attr
from .flags import barrier_all, pipe_barrier, set_cross_flag, set_flag, sync_all, wait_cross_flag, wait_flag
from .functions import PrimFunc, macro, prim_func
from .loops import Parallel, Persistent, Pipelined, grid, loop_break, serial, unroll
from .maths import CONSTRUCTORS as _CONSTRUCTORS
from .maths import (
    And,
    Cast,
    Not,
    Or,
    abs,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    cast,
    ceil,
    ceildiv,
    clamp,
    exp,
    exp2,
    floor,
    floordiv,
    floormod,
    if_then_else,
    infinity,
    log,
    log2,
    max,
    max_value,
    min,
    min_value,
    pow,
    reinterpret,
    round,
    rsqrt,
    shift_left,
    shift_right,
    sigmoid,
    sqrt,
    trunc,
    truncdiv,
    truncmod,
)
from .memory import (
    Tensor,
    alloc_fragment,
    alloc_L0A,
    alloc_L0B,
    alloc_L0C,
    alloc_L1,
    alloc_shared,
    alloc_ub,
    alloc_var,
    annotate_address,
    annotate_layout,
    reinterpretcast,
    symbolic,
)
from .misspellings import unknown_name as _unknown_name
from .tile_order import use_swizzle

# Upstream's other names for the same things.
Buffer, Max, Min, Select, Serial, Unroll, dynamic = Tensor, max, min, if_then_else, serial, unroll, symbolic

__all__ = [
    "And",
    "Buffer",
    "Cast",
    "Else",
    "If",
    "Kernel",
    "Max",
    "Min",
    "Not",
    "Or",
    "Parallel",
    "Persistent",
    "Pipelined",
    "PrimFunc",
    "Scope",
    "Select",
    "Serial",
    "Tensor",
    "Then",
    "Unroll",
    "abs",
    "alloc_L0A",
    "alloc_L0B",
    "alloc_L0C",
    "alloc_L1",
    "alloc_fragment",
    "alloc_shared",
    "alloc_ub",
    "alloc_var",
    "annotate_address",
    "annotate_layout",
    "barrier_all",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cast",
    "ceil",
    "ceildiv",
    "clamp",
    "dynamic",
    "exp",
    "exp2",
    "floor",
    "floordiv",
    "floormod",
    "func_attr",
    "grid",
    "if_then_else",
    "infinity",
    "log",
    "log2",
    "loop_break",
    "macro",
    "max",
    "max_value",
    "min",
    "min_value",
    "pipe_barrier",
    "pow",
    "prim_func",
    "reinterpret",
    "reinterpretcast",
    "round",
    "rsqrt",
    "serial",
    "set_cross_flag",
    "set_flag",
    "shift_left",
    "shift_right",
    "sigmoid",
    "sqrt",
    "symbolic",
    "sync_all",
    "tile",
    "trunc",
    "truncdiv",
    "truncmod",
    "unroll",
    "use_swizzle",
    "wait_cross_flag",
    "wait_flag",
]

# The tile ops and the dtypes come from their records.
_DERIVED = {**_op_functions(""), **_CONSTRUCTORS}
globals().update(_DERIVED)
__all__ += list(_DERIVED)


def __getattr__(name: str) -> Any:
    raise _unknown_name("T.", name, __all__)
