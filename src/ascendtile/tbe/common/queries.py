"""What a file may ask of the platform.

The name, the cores and the memories are those of the project's SoC. The calls and the dtypes are those of the
model that runs it, so that a file takes no way round what only an older chip lacks.
"""

import importlib
import re
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory

from .. import dsl, platform
from ..dsl import older
from ..refusals import refuse
from ..tvm.expr import dtype_of

ASCEND_310, ASCEND_310B, ASCEND_310P, ASCEND_710 = "Ascend310", "Ascend310B", "Ascend310P", "Ascend710"
ASCEND_910 = "Ascend910"
ASCEND_910B = "Ascend910B"
ASCEND_910_93 = "Ascend910_93"
ASCEND_910_95 = "Ascend910_95"
ASCEND_910H, ASCEND_910M, ASCEND_910P = "Ascend910B", "Ascend910A", "Ascend910ProA"
ASCEND_610, ASCEND_610B, ASCEND_610LITE, ASCEND_615 = "Ascend610", "Ascend610B", "Ascend610Lite", "Ascend615"
ASCEND_031, ASCEND_035, AS31XM1, MC61AM21A = "Ascend031", "Ascend035", "AS31XM1", "MC61AM21A"
HI3796CV300ES, HI3796CV300CS, BS9SX1A, BS9SX2A = "Hi3796CV300ES", "Hi3796CV300CS", "BS9SX1A", "BS9SX2A"
SD3403 = ASCEND_SD = "SD3403"

VECTOR_INST_BLOCK_WIDTH, VECTOR_INST_BLOCK_NUM, VECTOR_INST_MAX_REPEAT_TIMES = 256, 8, 255
BLOCK_IN = BLOCK_OUT = BLOCK_REDUCE = C0_SIZE = VECTOR_SINGLE_BLOCK_WIDTH_FP16 = FRACTAL_ROWS
BLOCK_REDUCE_INT8, BLOCK_VECTOR, ELEMENTS_VECTOR_OP_FP16, VECTOR_COPY_NBURST_LIMIT = 32, 1, 128, 4096
CUBE_MKN = {
    name: {"mac": [16, {"int4": 64, "int8": 32, "uint8": 32}.get(name, 16), 16]}
    for name in ("int4", "int8", "uint8", "int16", "int32", "float16", "bfloat16", "float32")
}

scope_gm, scope_ubuf, scope_cbuf, scope_reg = "global", "local.UB", "local.L1", "local.REG"
scope_ca, scope_cb, scope_cc, scope_cbuf_fusion = "local.L0A", "local.L0B", "local.L0C", "local.L1_Fusion"
dma_copy = DMA_COPY = "dma_copy"
ADD, MUL, CAST, DUP, REDUCE_SUM = "vector_add", "vector_mul", "vector_conv", "vector_dup", "vector_reduce_sum"

_SIZES = {f"{it.name}_SIZE": it for it in (Memory.UB, Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C)}
_OLD_SIZES = {"Unified_Buffer": "UB_SIZE", "Device_core_num": "CORE_NUM"}


def _specs() -> dict[str, Any]:
    now = platform.current()
    return {
        **dict.fromkeys(("SOC_VERSION", "SHORT_SOC_VERSION"), now.short_version),
        "FULL_SOC_VERSION": now.version,
        "AICORE_TYPE": now.core_type,
        "CORE_NUM": now.cores,
        "CUBE_CORE_CNT": now.chip.cube_cores,
        "VECTOR_CORE_CNT": now.chip.vector_cores,
        "L2_SIZE": int(now.chip.costs.l2_bytes),
        "CUBE_SIZE": [FRACTAL_ROWS] * 3,
        "CUBE_VECTOR_SPLIT": now.is_modelled,
        "ubblock_size": BLOCK_BYTES,
        **{key: now.size_of(memory) for key, memory in _SIZES.items()},
    }


SOC_VERSION, SHORT_SOC_VERSION, FULL_SOC_VERSION = "SOC_VERSION", "SHORT_SOC_VERSION", "FULL_SOC_VERSION"
AICORE_TYPE, CORE_NUM, CUBE_SIZE, L2_SIZE = "AICORE_TYPE", "CORE_NUM", "CUBE_SIZE", "L2_SIZE"
CUBE_CORE_CNT, VECTOR_CORE_CNT, CUBE_VECTOR_SPLIT = "CUBE_CORE_CNT", "VECTOR_CORE_CNT", "CUBE_VECTOR_SPLIT"
UB_SIZE, L1_SIZE, L0A_SIZE, L0B_SIZE, L0C_SIZE = _SIZES


def get_soc_spec(key: str) -> Any:
    if key not in (specs := _specs()):
        refuse(Kind.NAME, f"the platform has no `{key}`", f"ask for one of {', '.join(specs)}")
    return specs[key]


def getValue(key: str) -> Any:
    """The oldest spelling of `get_soc_spec`."""
    return get_soc_spec(_OLD_SIZES.get(key, key.replace("_Buffer", "_SIZE")))


getParams = getValue


def set_current_compile_soc_info(
    soc_version: str, core_type: str | None = None, aicore_num: Any = None, l1_fusion: Any = None
) -> str:
    platform.select(soc_version, core_type or platform.AI_CORE, int(aicore_num or 0))
    return "success"


te_set_version = set_current_compile_soc_info


def get_bit_len(dtype: str) -> int:
    return {"int4": 4, "uint1": 1, "float64": 64, "double": 64}.get(dtype.lower()) or dtype_of(dtype).bits


def get_block_size() -> int:
    return BLOCK_BYTES


def get_align_factor(dtype: str) -> tuple[int, int]:
    """The elements in a block, and the bytes in an element."""
    size = get_bit_len(dtype) // 8
    return BLOCK_BYTES // size, size


_FLOATS, _INTEGERS = ("float16", "float32"), ("int32", "int64")
_ON_INTEGERS = re.compile(
    r"v?(add|sub|mul|max|min)s?|v?(abs|relu|cmp\w*|sel|gcd)|sum|tuple_sum|reduce_(?!mean)\w+|inplace_\w+|\w*segment\w*"
)
_ON_BITS = re.compile(r"v?(and|or|not)")
_ON_ANYTHING = re.compile(r"broadcast|concat|split|slice|transpose|gather\w*|scatter\w*|set_value")
_CONVERSION = re.compile(r"((bf|[fsu])(8|16|32|64))2((bf|[fsu])(8|16|32|64))[a-z]?|deq")


def _takes(name: str, dtype: str) -> bool:
    """Other dtypes are cast, which a file may prefer to do in its own way."""
    if not dtype or _ON_ANYTHING.fullmatch(name) or _CONVERSION.fullmatch(dtype):
        return True
    if _ON_BITS.fullmatch(name):
        return "int" in dtype
    return dtype in _FLOATS or (dtype in _INTEGERS and bool(_ON_INTEGERS.fullmatch(name)))


def api_check_support(intrinsic: str, dtype: str = "") -> bool:
    family, _, name = intrinsic.rpartition(".")
    if family == "tik":
        # It is named in a string, as TIK takes long to import and few DSL files ask.
        return bool(importlib.import_module("ascendtile.tbe.tik").supports(name, dtype))
    is_there = family in ("tbe.dsl", "te.lang.cce") and (hasattr(dsl, name) or hasattr(older, name))
    # Files take these for a sign of a chip that has an instruction for them.
    return is_there and name not in ("vtanh", "vsigmoid") and _takes(name, dtype)


dsl_check_support = api_check_support


def intrinsic_check_support(intrinsic: str, dtype: str = "") -> bool:
    name = intrinsic.removeprefix("Intrinsic_")
    if name == intrinsic:
        refuse(Kind.NAME, f"the name of an instruction starts with `Intrinsic_`, unlike {intrinsic}")
    if name.startswith(("fix_pipe_l0c2", "data_move_pad", "data_move_out2l1_nd2nz")):
        return platform.current().is_modelled and name != "fix_pipe_l0c2ub"
    if name == "mmad":
        return True
    name = {"vln": "vlog", "vconv": "cast_to", "vcadd": "reduce_sum", "vector_dup": "broadcast"}.get(
        name, name
    )
    return api_check_support(f"tbe.dsl.{'vcmp' if name.startswith('vcmpv') else name}", dtype)
