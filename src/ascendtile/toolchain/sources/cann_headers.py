"""Headers that CANN has or generates, which are written here when a source asks for one."""

import itertools
import re
from collections.abc import Sequence

from .kernels import FunctionParameter, GlobalFunction

# CANN splits its API over hundreds of headers. Here, each header that matches a pattern includes one of ours.
_ALIASES = {
    "lib/matmul_intf.h": re.compile(r"(?:ascendc/)?(?:(?:adv_api|lib)/)?(?:matrix/)?matmul/matmul_intf\.h"),
    "lib/matmul/matmul.h": re.compile(
        r"(?:ascendc/)?(?:adv_api|lib)/(?:matrix/)?matmul/(?:matmul(?:_client|_config)?|(?:constant_)?tiling)\.h"
    ),
    "tiling/tiling_api.h": re.compile(
        r"(?:ascendc/)?(?:adv_api|lib|tiling)/\w+/\w+_tiling(?:_intf|_base|data)?\.h"
    ),
    "kernel_operator.h": re.compile(
        r"(?:ascendc/)?(?:(?:basic_api|adv_api|micro_api|lib|utils/(?:debug|std|base)|op_frame)/[\w/]+"
        r"|(?:activation|filter|math|normalization|pad|quantization|reduce|sort|transpose|std)/\w+"
        r"|impl/(?:basic_api/)?(?:dav_c220/)?kernel_\w+"
        r"|kernel_(?:operator|struct)_\w+|kernel_\w+_intf"
        r"|kernel_(?:common|event|log|macros|tensor|tpipe|type|base_types|utils))\.h"
    ),
    "simt_api/asc_simt.h": re.compile(r"simt_api/(?:cpp/\w+|asc_\w+|\w+_(?:functions|types|constants))\.h"),
    "ascendtile/opbase/kernel_helpers.h": re.compile(r"(?:op_common/)?op_kernel/(?:math|platform)_util\.h"),
    "acl/acl.h": re.compile(r"(?:acl/acl_(?:base|rt|base_rt|op|op_compiler)|runtime/(?:rt|rt_ffts|base))\.h"),
    "aclnn/acl_meta.h": re.compile(r"aclnn/aclnn_base\.h"),
    "tikicpulib.h": re.compile(r"(?:cpu_debug_launch|stub_def)\.h"),
}
_OPBASE = "{,op_host/,op_common/op_host/}"
# The headers of an operator's host side, by the one of ours that serves them. `{a,b}` stands for each.
_HOST_HEADERS = {
    "register/op_def_registry.h": (
        "register/{op_def,op_def_factory,op_impl_registry,device_op_impl_registry,op_config_registry}",
        "register/{op_impl_kernel_registry,op_check_register,register_types}",
        "{,exe_graph/}runtime/{tiling,tiling_parse,infer_shape,infer_shape_range,infer_datatype}_context",
        "{,exe_graph/}runtime/{kernel,kernel_run,extended_kernel}_context",
        "{,exe_graph/}runtime/{shape,storage_shape,storage_format,stride,range,tensor,runtime_tensor}",
        "{,exe_graph/}runtime/{tensor_data,tiling_data,runtime_attrs,continuous_vector,compute_node_info}",
        "{,exe_graph/}runtime/{context_extend,base_type,expand_dims_type}",
        "graph/{ascend_string,ge_error_codes,error_codes,compiler_def}",
        "{,external/}{ge,ge_common}/ge_api_{error_codes,types}",
        "log/asc_cpu_log",
    ),
    "tiling/platform/platform_ascendc.h": (
        "platform/{platform_ascendc,soc_spec}",
        "utils/tiling/platform/platform_ascendc",
    ),
    "ascendtile/opbase/std_names.h": (
        "graph/{operator,utils/type_utils}",
        "platform/{platform_info,platform_info_def,platform_infos_def}",
    ),
    "ascendtile/library/tiling_structs.h": ("{,ascendc/}kernel_tiling/kernel_tiling",),
    "ascendtile/operators/prototypes.h": ("graph/operator_reg",),
    "ascendtile/operators/system_log.h": (
        "{,base/,toolchain/}{slog,dlog_pub,alog_pub}",
        "base/err_msg",
        "{,util/,common/util/}error_manager/error_manager",
    ),
    "ascendtile/opbase/context_builders.h": (
        "{,base/context_builder/}op_{tiling,tiling_parse,infer_shape,infer_shape_range,infer_datatype}_context_builder",
    ),
    "ascendtile/opbase/function_registry.h": ("base/registry/op_impl_space_registry_v2",),
    "ascendtile/opbase/current_platform.h": ("{,aclnn/}opdev/platform",),
    "ascendtile/opbase/schedule_structs.h": (
        "{,op_common/}atvoss/{elewise/elewise,reduce/reduce,broadcast/broadcast}_tiling",
        "{,op_common/}atvoss/elewise/elewise_base_struct",
    ),
    "ascendtile/opbase/log.h": ("{,op_common/}log/log",),
    "ascendtile/opbase/error_codes.h": ("{,op_common/}log/error_code",),
    "ascendtile/opbase/arithmetic.h": (f"{_OPBASE}util/math_util",),
    "ascendtile/opbase/shapes.h": (f"{_OPBASE}util/shape_util",),
    "ascendtile/opbase/constants.h": (f"{_OPBASE}util/const_util",),
    "ascendtile/opbase/platform.h": (f"{_OPBASE}util/platform_util",),
    "ascendtile/opbase/narrow_floats.h": (_OPBASE + "util/{fp16,bfloat16}",),
    "ascendtile/opbase/inference.h": (_OPBASE + "infershape_{elewise,broadcast}_util",),
    "ascendtile/opbase/reduction_inference.h": (f"{_OPBASE}infershape_reduce_util",),
    "ascendtile/opbase/tiling_helpers.h": (f"{_OPBASE}tiling_base_util",),
    "ascendtile/opbase/tiling_template.h": (f"{_OPBASE}tiling_base_class",),
}


def _expand(pattern: str) -> list[str]:
    choices = [part.split(",") for part in re.split(r"[{}]", pattern)]
    return ["".join(parts) for parts in itertools.product(*choices)]


HOST_ALIASES = {
    f"{name}.h": f'#include "{target}"\n'
    for target, patterns in _HOST_HEADERS.items()
    for pattern in patterns
    for name in _expand(pattern)
} | {"inc/nlohmann/json.hpp": "#include <nlohmann/json.hpp>\n"}
"""The text of each, by its name."""
# A project's kernel has macros for the dtypes, so there these headers must leave out the host's enum of them.
_ALSO_IN_KERNELS = {"platform/platform_infos_def.h": "ascendtile/operators/platform_info.h"}

_LAUNCH_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")
_SCALAR = re.compile(
    r"(?:(?:const|(?:un)?signed|bool|char|short|int|long|float|double|(?:std::)?(?:u?int\d+|size)_t)\b\s*)+"
)


def write_header(name: str, kernels: Sequence[GlobalFunction]) -> str | None:
    """The text of CANN's header `name`, or None if the header is unknown or its kernel is not given."""
    if name in _ALSO_IN_KERNELS:
        return f'#ifdef DT_FLOAT\n#include "{_ALSO_IN_KERNELS[name]}"\n#else\n{HOST_ALIASES[name]}#endif\n'
    if name in HOST_ALIASES:
        return HOST_ALIASES[name]
    for target, pattern in _ALIASES.items():
        if pattern.fullmatch(name):
            return f'#include "{target}"\n'
    wanted = _LAUNCH_HEADER.fullmatch(name)
    kernel = next((kernel for kernel in kernels if wanted and kernel.name == wanted[1]), None)
    return f'#include "acl/acl.h"\nextern "C" {_signature(kernel)};\n' if kernel else None


def launch_function(kernel: GlobalFunction) -> str:
    """The function that `ACLRT_LAUNCH_KERNEL(kernel)` calls. It goes after the kernel, on the same line."""
    arguments = "".join(f", a{index}" for index in range(len(kernel.parameters)))
    pointer = f"::ascendtile::KernelNamed({kernel.name})"
    launch = f"::ascendtile::LaunchUntyped<{pointer}>"
    body = f"{launch}({pointer}, ::ascendtile::Site::Here(), blocks, stream{arguments});"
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
