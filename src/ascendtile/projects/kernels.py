"""Builds a project's kernel as CANN does: for one combination and tiling key, behind an entry of ours."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ascendtile.ascendc import AscendCKernel, compile_ascendc
from ascendtile.ascendc.kernel import WRAPPER_NAMESPACE
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.diagnostics.reading import read_code
from ascendtile.hardware import Chip
from ascendtile.opdef.info import Form
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.compiler import find_host_compiler
from ascendtile.toolchain.preprocessing import prepare_text
from ascendtile.toolchain.sources import GlobalFunction
from ascendtile.toolchain.sources.scanning import literal, mask

from . import codes, tiling_structs
from .definitions import Definition, Record
from .flags import Flag
from .templates import Instance, declares_arguments, find_instance

_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)(.*)", re.MULTILINE)
_FOR_DIRECT_LAUNCH = re.compile(r"ndef\s+(?:__CCE_KT_TEST__|ASCENDC_CPU_DEBUG)\b")

# The project's kernel becomes a plain function, which is handed the user's part of the workspace.
_ENTRY = """\
#pragma push_macro("__global__")
#undef __global__
#define __global__
{source}
#pragma pop_macro("__global__")
#line {line} {file}
namespace {namespace} {{ __global__ __aicore__ void {name}({parameters}) {{ {kernel_type} \
AscendC::SetSysWorkspaceForce({workspace}); \
::{function}{instance}({arguments}); }} }}
"""


class KernelBuild(NamedTuple):
    """What tells one build of a kernel from another."""

    forms: tuple[Form, ...]
    """The dtype and format of each input and output. As in CANN's binaries, an absent one has them too."""
    key: int
    static_tiling: bytes | None
    is_deterministic: bool


class KernelSource(NamedTuple):
    file: Path
    flags: Sequence[Flag]

    def values(self, option: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.option == option]

    @property
    def defines(self) -> list[str]:
        """The last `-D` or `-U` of a macro decides."""
        last = {name: flag for flag in self.flags for name in flag.macros}
        return [flag.value for flag in last.values() if flag.option == "-D"]

    @property
    def has_auto_sync(self) -> bool:
        return self.values("--cce-auto-sync")[-1:] not in (["off"], ["false"])


def parameter_names(definition: Definition) -> list[str]:
    """The kernel's parameters, in order, under the names that reports give them."""
    names = [item.name for item in definition.inputs]
    names += [f"{item.name}_ref" if item.name in names else item.name for item in definition.outputs]
    shapes = ["output_shapes"] if any(item.shape_is_computed for item in definition.outputs) else []
    for name in (*shapes, "workspace", "tiling"):
        names.append(f"{name}_" if name in names else name)
    return names


def build_kernel(
    definition: Definition, source: KernelSource, structs: Sequence[Record], build: KernelBuild, chip: Chip
) -> AscendCKernel:
    mode = f"DETERMINISTIC_MODE={int(build.is_deterministic)}"
    defines = [*_defines(definition, build.forms), mode, *source.defines]
    folders = [str(source.file.parent), *source.values("-I")]
    code = _without_launchers(read_code(source.file))
    includes = "".join(f'#include "{header}"\n' for header in source.values("-include"))
    text = f"{codes.macros()}{includes}#line 1 {literal(str(source.file))}\n{code}\n"
    flags = [*(f"-D{define}" for define in defines), *(f"-I{folder}" for folder in folders)]
    unit = prepare_text(
        find_host_compiler(),
        f'#include "kernel_operator.h"\n{text}',
        [*flags, f"-DTILING_KEY_VAR={build.key}"],
        chip.arch,
    )
    kernel = _find_kernel(definition, unit.kernels, source.file, declares_arguments(unit.text))
    instance = _instance_of(kernel, unit.text, build.key)
    text, function = _without_c_name(text, kernel, source.file)
    text = tiling_structs.declare(structs, unit.whole_text) + _default_struct(instance) + text
    entry = _entry(definition, text, kernel, function, instance)

    built = compile_ascendc(
        disk.saved_text("project-entries", "entry.cpp", entry),
        f"{WRAPPER_NAMESPACE}::{kernel.name}",
        build.static_tiling,
        chip,
        defines,
        tiling_key=build.key,
        include_dirs=folders,
    )
    # The keys of a template are those of its instances.
    if not kernel.is_template:
        built.check_key("let the tiling function set one of them, or test this one with TILING_KEY_IS")
    return built


def _defines(definition: Definition, forms: Sequence[Form]) -> list[str]:
    defines = []
    for name, form in zip(map(str.upper, parameter_names(definition)), forms, strict=False):
        defines.append(f"DTYPE_{name}={codes.cpp_type(form.dtype)}")
        defines.append(f"ORIG_DTYPE_{name}={codes.ge_dtype(form.dtype)}")
        defines.append(f"FORMAT_{name}=FORMAT_{form.format}")
    return defines


def _without_launchers(text: str) -> str:
    """Leave out the `<<<...>>>` wrapper that came with a sample. A project's build never compiles it."""
    code = mask(text)
    opened: list[re.Match[str]] = []
    for found in _CONDITIONAL.finditer(code):
        if found[1] != "if" and opened:
            start = opened.pop()
            if _FOR_DIRECT_LAUNCH.match(start[2]) and "<<<" in code[start.end() : found.start()]:
                end = start.start(2) + len(start[2].rstrip())
                text = text[: start.start(2)] + " 0".ljust(end - start.start(2)) + text[end:]
        if found[1] != "endif":
            opened.append(found)
    return text


def _find_kernel(
    definition: Definition, kernels: Sequence[GlobalFunction], file: Path, wants_template: bool
) -> GlobalFunction:
    """A file may have both a template and a plain function of the kernel's name."""
    name, expected = definition.entry.op_interface, parameter_names(definition)
    named = (kernel for kernel in kernels if kernel.name == name)
    kernel = min(named, key=lambda it: it.is_template != wants_template, default=None)
    if kernel is None:
        known = ", ".join(f"`{kernel.name}`" for kernel in kernels)
        cause = (
            f"the kernel of {definition.op_type} must be called `{name}`, and {file} has {known or 'none'}"
        )
        raise Error(Kind.NAME, cause, kernels[0].span if kernels else definition.span)
    notes = [Note(definition.span, "the operator is defined here")]
    if len(kernel.parameters) != len(expected):
        cause = f"`{name}` has {len(kernel.parameters)} parameters, but is passed {', '.join(expected)}"
        raise Error(Kind.ARGUMENT, cause, kernel.span, notes)
    return kernel


def _instance_of(kernel: GlobalFunction, text: str, key: int) -> Instance:
    if not kernel.is_template:
        return Instance()
    if not (instance := find_instance(text, key)).arguments:
        cause = f"`{kernel.name}` is a template, and nothing says which instance a tiling key stands for"
        raise Error(Kind.ARGUMENT, cause, kernel.span, remedy="include a header with ASCENDC_TPL_ARGS_DECL")
    return instance


def _default_struct(instance: Instance) -> str:
    """The struct that an instance selects is the one that its `GET_TILING_DATA` reads."""
    if not instance.tiling_struct:
        return ""
    read = f"GET_TILING_DATA_WITH_STRUCT({instance.tiling_struct}, name, tiling)"
    return f"#undef GET_TILING_DATA\n#define GET_TILING_DATA(name, tiling) {read}\n"


def _without_c_name(source: str, kernel: GlobalFunction, file: Path) -> tuple[str, str]:
    """Rename a kernel that `file` defines, as a name such as `div` would clash with the C library's."""
    pattern = rf"\b__global__\b[^;{{(]*\b{kernel.name}(?=\s*\()"
    declarations = list(re.finditer(pattern, mask(source))) if kernel.span.file == str(file) else []
    for found in reversed(declarations):
        source = f"{source[: found.end()]}_of_project{source[found.end() :]}"
    return source, f"{kernel.name}_of_project" if declarations else kernel.name


def _entry(
    definition: Definition, source: str, kernel: GlobalFunction, function: str, instance: Instance
) -> str:
    *tensors, workspace, tiling = names = parameter_names(definition)
    user_part = f"{workspace} ? AscendC::GetUserWorkspace({workspace}) : nullptr"
    kernel_type = instance.kernel_type or kernel.attribute
    return _ENTRY.format(
        namespace=WRAPPER_NAMESPACE,
        function=function,
        source=source,
        line=kernel.span.line,
        file=literal(kernel.span.file),
        name=kernel.name,
        parameters=", ".join(f"GM_ADDR {name}" for name in names),
        kernel_type=kernel_type and f"KERNEL_TASK_TYPE_DEFAULT(({kernel_type}));",
        workspace=workspace,
        instance=f"<{', '.join(instance.arguments)}>" if kernel.is_template else "",
        arguments=", ".join([*tensors, user_part, tiling]),
    )
