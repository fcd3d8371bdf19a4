"""Headers that CANN has or generates, which are written here when a source asks for one."""

import re
from collections.abc import Sequence

from .kernels import FunctionParameter, GlobalFunction

# CANN splits its API over hundreds of headers. Here, each header that matches a pattern includes one of ours.
_ALIASES = {
    "tiling/tiling_api.h": re.compile(
        r"(?:ascendc/)?(?:adv_api|lib|tiling)/\w+/\w+_tiling(?:_intf|data)?\.h"
    ),
    "kernel_operator.h": re.compile(
        r"(?:ascendc/)?(?:(?:basic_api|adv_api|lib|utils/(?:debug|std|base)|op_frame)/[\w/]+"
        r"|(?:activation|filter|math|normalization|pad|quantization|reduce|sort|transpose|std)/\w+"
        r"|impl/(?:basic_api/)?(?:dav_c220/)?kernel_\w+"
        r"|kernel_(?:operator|struct)_\w+|kernel_\w+_intf|kernel_tiling/kernel_tiling"
        r"|kernel_(?:common|event|log|macros|tensor|tpipe|type|base_types|utils))\.h"
    ),
    "acl/acl.h": re.compile(r"(?:acl/acl_(?:base|rt|base_rt|op|op_compiler)|runtime/(?:rt|rt_ffts|base))\.h"),
    "aclnn/acl_meta.h": re.compile(r"aclnn/aclnn_base\.h"),
    "register/op_def_registry.h": re.compile(
        r"(?:register/(?:op_def|op_def_factory|(?:device_)?op_(?:impl|config)_registry)|exe_graph/runtime/\w+"
        r"|graph/(?:operator|ascend_string|ge_error_codes|utils/type_utils)"
        r"|platform/platform_infos_def|(?:utils/)?log/asc_cpu_log)\.h"
    ),
    "tikicpulib.h": re.compile(r"(?:cpu_debug_launch|stub_def)\.h"),
    "tiling/platform/platform_ascendc.h": re.compile(r"platform/platform_ascendc\.h"),
}
_LAUNCH_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")
_SCALAR = re.compile(
    r"(?:(?:const|(?:un)?signed|bool|char|short|int|long|float|double|(?:std::)?(?:u?int\d+|size)_t)\b\s*)+"
)


def write_header(name: str, kernels: Sequence[GlobalFunction]) -> str | None:
    """The text of CANN's header `name`, or None if the header is unknown or its kernel is not given."""
    for target, pattern in _ALIASES.items():
        if pattern.fullmatch(name):
            return f'#include "{target}"\n'
    wanted = _LAUNCH_HEADER.fullmatch(name)
    kernel = next((kernel for kernel in kernels if wanted and kernel.name == wanted[1]), None)
    return f'#include "acl/acl.h"\nextern "C" {_signature(kernel)};\n' if kernel else None


def launch_function(kernel: GlobalFunction) -> str:
    """The function that `ACLRT_LAUNCH_KERNEL(kernel)` calls. It goes after the kernel, on the same line."""
    arguments = "".join(f", a{index}" for index in range(len(kernel.parameters)))
    launch = f"::ascendtile::LaunchUntyped<{kernel.name}>"
    body = f"{launch}({kernel.name}, ::ascendtile::Site::Here(), blocks, stream{arguments});"
    return f' extern "C" __attribute__((weak)) {_signature(kernel)} {{ {body} return 0; }}'


def _signature(kernel: GlobalFunction) -> str:
    parameters = "".join(f", {_host_type(item)} a{index}" for index, item in enumerate(kernel.parameters))
    return f"uint32_t aclrtlaunch_{kernel.name}(uint32_t blocks, void* stream{parameters})"


def _host_type(parameter: FunctionParameter) -> str:
    """The host passes GM as `void*`, a scalar as it is, and a struct by its address."""
    if parameter.is_pointer:
        return "void*"
    kind = parameter.text.removesuffix(parameter.name).strip()
    return kind.replace("std::", "") if _SCALAR.fullmatch(kind) else "const void*"
