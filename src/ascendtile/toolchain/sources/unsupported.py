"""The parts of CANN that the emulator lacks as a whole, and what to tell someone who uses one."""

import re
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span

SUPPORTED = "docs/ascendc/api.md lists what is supported"

_MATMUL = re.compile(
    r"matmul|(?:AscendC::)?(?:Matmul(?:Type|Impl|Config)?|REGIST_MATMUL_OBJ|CubeFormat|CFG_(?:NORM|MDL))"
)

_REGISTERS = re.compile(
    r"(?:AscendC::)?(?:Reg|MicroAPI|RegTensor|MaskReg|GetVecLen|VF_CALL|asc_vf_call"
    r"|Simt|LAUNCH_BOUND|__sim[dt]_(?:vf|callee)__|__VEC_SCOPE__|__local_mem__)"
)


class _Part(NamedTuple):
    title: str
    names: str
    """Matches the start of a name, of one of its scopes, or of a header's path."""
    remedy: str = SUPPORTED


_PARTS = (
    _Part(
        "the Conv3D objects or their tiling",
        r"Conv3[dD]|Conv(?:Common|Backprop)Api|TConv3D",
        "do im2col with LoadData (Load3D), and multiply with Mmad",
    ),
    _Part(
        "groups of cube cores that serve messages", r"(?:Create)?CubeResGroup|KfcWorkspace|CubeGroupMsgHead"
    ),
    _Part("HCCL, or any communication between chips", r"Hccl|Hcomm|Mc2|MC2\b|HCCL_|(?:[\w/]*/)?hccl(?:\b|_)"),
    _Part(
        "the `op_api` layer, which composes operators on the host",
        r"l0op\b|opdev/|aclnn_kernels/|op_api[/_]|level[02]/|(?:UniqueExecutor|CREATE_EXECUTOR|L[02]_DFX)",
        "leave the `op_api` folder out, and call the operator with `load_operator`",
    ),
    _Part(
        "pure SIMT programs, whose kernels have threads, or their cooperative groups",
        r"(?:threadIdx|blockIdx|blockDim|gridDim|__shared__|(?:simt_api/)?cooperative_groups)\b",
        "start a __simt_vf__ function from an Ascend C kernel for dav-3510, with asc_vf_call",
    ),
    _Part(
        "the `atvoss` schedules of CANN's opbase",
        r"(?:op_common/)?(?:atvoss/|op_kernel/load_store_utils)",
        "set ASCENDTILE_OPBASE to a checkout of opbase, and load the operator for the Ascend 950",
    ),
    _Part(
        "CANN's prebuilt operators and models",
        r"aclnn(?!_)|acl(?:op|mdl)[A-Z]|acl/acl_mdl",
        "launch the kernel with `<<<...>>>`, or call an operator project through its own `aclnn` header",
    ),
    _Part(
        "compilation at run time",
        r"aclrtc[A-Z]|aclrtBinary|acl/acl_rt_compile",
        "build the kernel with `ascendtile cc`, or with `ascendtile.compile_ascendc`",
    ),
    _Part(
        "the C and tensor forms of the API",
        r"(?:c_api|tensor_api|Te)\b|asc_[a-z]",
        "use the calls of namespace AscendC",
    ),
)


def explain_part(name: str, span: Span) -> Error | None:
    """The error for a qualified name or a header, if it belongs to one of these parts or lacks its header."""
    if _MATMUL.fullmatch(name):
        return Error(Kind.NAME, f"`{name}` is not declared", span, remedy="include lib/matmul_intf.h")
    if _REGISTERS.fullmatch(name):
        cause = f"`{name}` is not declared: it belongs to vector functions, which only the Ascend 950 has"
        remedy = "build for dav-3510 and name its namespace, or use the calls on LocalTensor"
        return Error(Kind.NAME, cause, span, remedy=remedy)
    for part in _PARTS:
        if re.search(rf"(?:^|::)(?:{part.names})", name):
            cause = f"the emulator does not provide {part.title} (`{name}`)"
            return Error(Kind.UNSUPPORTED, cause, span, remedy=part.remedy)
    return None
