"""A chip as CANN's `platform_config` files describe it to host code: texts, by section and key."""

from .arch import DAV_2002, DAV_2201, DAV_3002, DAV_3510
from .chips import Chip
from .names import find_soc
from .units import BLOCK_BYTES, FRACTAL_ROWS, REPEAT_BYTES, Core, Memory

Sections = dict[str, dict[str, object]]

_COPIED = "u8,s8,f16,u16,s16,f32,s32,u32"
_WITH_MINIFLOATS = "hif8,f8,u8,s8,f16,bf16,u16,s16,f32,s32,u32"
_FIXPIPE = dict.fromkeys(("fix_pipe_l0c2out", "fix_pipe_l0c2l1"), "f32,s32,f16")
_WITHIN_A_CORE = dict.fromkeys(("data_move_l12ub", "data_move_ub2l1"), _COPIED)
_PRODUCTS = "s8,f162f32,s4,bf162f32,f322f32,h322f32,s32s8s8,f16f16f16,f32f16f16,s32s4s4"

# Tiling functions tell the architectures apart by these instructions and their dtypes.
_INTRINSICS = {
    DAV_2201: {
        "mmad": "s32s8s8,s32s4s4,f32f16f16,f32bf16bf16,f32f32f32",
        **_FIXPIPE,
        "data_move_out2l1_nd2nz": _COPIED,
        "data_move_l12bt": "f16,f32,s32",
    },
    DAV_2002: {
        "mmad": "s32u8u8,s32s8s8,s32u8s8,f16f16f16,f32f16f16,s32s4s4,u8,s8,f162f16,f162f32",
        **_WITHIN_A_CORE,
        "data_move_l0c2ub": "f16,u16,s16,f32,s32,u32",
    },
    DAV_3002: {
        "mmad": _PRODUCTS,
        **_FIXPIPE,
        **_WITHIN_A_CORE,
        "fix_pipe_l0c2ub": "f32,s32,f16",
        "data_move_out2l1_nd2nz": "u8,s8,f16,bf16,u16,s16,f32,s32,u32",
        "data_move_l12bt": _COPIED,
    },
    DAV_3510: {
        "mmad": f"{_PRODUCTS},e4m3e4m3,e4m3e5m2,e5m2e4m3,e5m2e5m2",
        **_FIXPIPE,
        **_WITHIN_A_CORE,
        "fix_pipe_l0c2ub": "f32,s32,f16",
        **dict.fromkeys(("data_move_out2l1_nd2nz", "data_move_out2l1_dn2nz"), _WITH_MINIFLOATS),
        "data_move_l12bt": "u8,s8,f16,bf16,u16,s16,f32,s32,u32",
    },
}
_MEMORY_KEYS = {
    "l0_a_size": Memory.L0A,
    "l0_b_size": Memory.L0B,
    "l0_c_size": Memory.L0C,
    "l1_size": Memory.L1,
    "ub_size": Memory.UB,
    "bt_size": Memory.BT,
    "fb0_size": Memory.FB,
}


def platform_text(chip: Chip) -> str:
    """A line for each value: its section, its key and its text, with a space between each two."""
    sections = _describe(chip).items()
    return "".join(f"{name} {key} {value}\n" for name, values in sections for key, value in values.items())


def _describe(chip: Chip) -> Sections:
    def rate(bytes_per_ns: float) -> int:
        """In bytes for each cycle of each cube core."""
        return int(round(bytes_per_ns * 1000 / chip.megahertz / chip.cube_cores, 6))

    return {
        "version": _version(chip),
        "SoCInfo": _cores(chip) | {"l2_size": int(chip.costs.l2_bytes)},
        "AICoreSpec": {
            "cube_freq": chip.megahertz,
            **{f"cube_{side}_size": FRACTAL_ROWS for side in "mnk"},
            "vec_calc_size": REPEAT_BYTES // 2,
            "ubblock_size": BLOCK_BYTES,
            **{key: chip.capacity(memory) for key, memory in _MEMORY_KEYS.items()},
            **({"vector_reg_width": REPEAT_BYTES} if chip.arch.has_vector_functions else {}),
        },
        "AICoreMemoryRates": {
            "l2_rate": rate(chip.costs.l2_bytes_per_ns),
            "ddr_rate": rate(chip.costs.hbm_bytes_per_ns),
        },
        "AICoreintrinsicDtypeMap": {f"Intrinsic_{name}": it for name, it in _INTRINSICS[chip.arch].items()},
    }


def _version(chip: Chip) -> dict[str, object]:
    """A stand-in, or a chip of the user's own, is told of as one of its platform."""
    soc, arch = find_soc(chip.name), chip.arch
    if not (soc and soc.chip and soc.chip.arch is arch):
        soc = find_soc(chip.platform)
    base = arch.other_names[0]
    cube, vector = (name if name in arch.other_names else base for name in (f"{base}-cube", f"{base}-vec"))
    return {
        "SoC_version": chip.name,
        "Short_SoC_version": f"Ascend{soc.name.removeprefix('ascend').upper()}" if soc else chip.name,
        "AIC_version": f"AIC-{'M' if arch.is_unified else 'C'}-{arch.macros['__CCE_AICORE__']}",
        "CCEC_AIC_version": cube,
        "CCEC_AIV_version": vector,
        "NpuArch": arch.number,
    }


def _cores(chip: Chip) -> dict[str, object]:
    counts: dict[str, object] = {"ai_core_cnt": chip.cube_cores, "vector_core_cnt": chip.vector_cores}
    if not chip.arch.is_unified:
        kinds = {"core_type_list": "CubeCore,VectorCore", "cube_vector_combine": "split"}
        return {**counts, "cube_core_cnt": chip.cube_cores, **kinds}
    if Core.VECTOR in chip.arch.cores:
        return {**counts, "core_type_list": "AICore,VectorCore"}
    # CANN counts the vector unit of each AI Core as a vector core.
    kinds = {"core_type_list": "AICore,VectorCore,CubeCore", "cube_vector_combine": "fuse,split"}
    return {**counts, "vector_core_cnt": chip.cube_cores, **kinds}
