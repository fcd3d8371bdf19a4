"""The TileLang-Ascend language: all that kernels know as `T`."""

from . import tile
from .activations import gelu, mish
from .calls import functions as _op_functions
from .control import Else, If, Kernel, Scope, Then, func_attr
from .flags import barrier_all, pipe_barrier, set_cross_flag, set_flag, sync_all, wait_cross_flag, wait_flag
from .functions import PrimFunc, macro, prim_func
from .loops import Parallel, Persistent, Pipelined, grid, loop_break, serial, unroll, vectorized
from .maths import CONSTRUCTORS as _CONSTRUCTORS
from .maths import (
    And,
    Cast,
    Not,
    Or,
    abs,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    cast,
    ceil,
    ceildiv,
    clamp,
    copysign,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    exp2,
    exp10,
    expm1,
    floor,
    floordiv,
    floormod,
    fmod,
    gcd,
    hypot,
    if_then_else,
    infinity,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    log2,
    log10,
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
    sign,
    silu,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
    truncdiv,
    truncmod,
)
from .memory import (
    Tensor,
    alloc_BT,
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
    reshape,
    symbolic,
    view,
)
from .misspellings import unknown_name as _unknown_name
from .tile_order import use_swizzle

# Upstream's other names for the same things.
Buffer, Max, Min, Select, Serial, Unroll, dynamic = Tensor, max, min, if_then_else, serial, unroll, symbolic
ln, nearbyint, parallel = log, round, vectorized

# The tile ops and the dtypes come from their records.
globals().update(_op_functions(""), **_CONSTRUCTORS)

# Every function and class above is public. Of the submodules, only `tile` is.
__all__ = ["tile"]
__all__ += (name for name, value in list(globals().items()) if callable(value) and not name.startswith("_"))


def __getattr__(name: str) -> object:
    raise _unknown_name("T.", name, __all__)
