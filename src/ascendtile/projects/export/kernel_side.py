"""Writes `op_kernel`: the tiling struct, a function for each variant, and the entry that picks one."""

from collections.abc import Mapping, Sequence

from ascendtile import ir
from ascendtile.codegen.helpers import HELPERS
from ascendtile.codegen.names import Namer, comment
from ascendtile.codegen.program import kernel_type
from ascendtile.codegen.writer import Writer
from ascendtile.opdef.info import Prototype
from ascendtile.opdef.info.naming import ascendc_name

from ..codes import ge_dtype
from .variants import FUNCTION, ExportedKernels, ExportedVariant


class ProjectLayout:
    """What the two sides of the project agree on."""

    def __init__(self, prototype: Prototype, variants: Sequence[ExportedVariant]) -> None:
        self.prototype, self.file = prototype, ascendc_name(prototype.op_type)
        self.struct = f"{prototype.op_type}TilingData"
        self.size_count = max(len(variant.kernel.symbols) for variant in variants)
        self.scratch_count = max(variant.tensors.count(None) for variant in variants)
        self._keys: dict[tuple[object, ...], int] = {}
        self.variants: dict[int, ExportedVariant] = {}
        """By tiling key. Variants that compile to the same code, as those of two formats may, share one."""
        for variant in variants:
            key = self._keys.setdefault(_identity(variant), len(self._keys) + 1)
            self.variants.setdefault(key, variant)

    def key_of(self, variant: ExportedVariant) -> int:
        return self._keys[_identity(variant)]

    def port_names(self, *taken: str) -> list[str]:
        """C++ names for the inputs and outputs."""
        names = Namer()
        for name in taken:
            names.declare(name, name)
        return [names.declare(at, port.name) for at, port in enumerate(self.prototype.groups().values())]


def _identity(variant: ExportedVariant) -> tuple[object, ...]:
    return variant.code, variant.tensors, kernel_type(variant.kernel), _guard_dtype(variant)


def _guard_dtype(variant: ExportedVariant) -> tuple[int, str]:
    return next((at, spec.dtype) for at, spec in enumerate(variant.ports) if spec)


def text_of(out: Writer) -> str:
    return "".join(f"{line}\n" for line, _ in out.lines)


def write_tiling_header(layout: ProjectLayout) -> str:
    out = Writer()
    out.write("#pragma once", "", "#include <cstdint>", "", f"struct {layout.struct} {{")
    out.write(
        f"  int64_t sizes[{max(layout.size_count, 1)}];  // The symbolic sizes that the key's kernel takes."
    )
    if layout.scratch_count:
        out.write(f"  int64_t offsets[{layout.scratch_count}];  // Of its scratch tensors in the workspace.")
    out.write("};")
    return text_of(out)


def write_kernel(layout: ProjectLayout, compiled: ExportedKernels) -> str:
    out = Writer()
    out.write('#include "kernel_operator.h"')
    out.write('#include "lib/matmul_intf.h"  // The entry that CANN generates calls matmul::clearWorkspace.')
    out.write(f'#include "{layout.file}_tiling.h"', "", "namespace {", "")
    if compiled.helpers:
        out.write(
            *(HELPERS[name].format(where="__aicore__ ") for name in HELPERS if name in compiled.helpers), ""
        )
    # CANN builds the file once for each combination, and so needs only that one's kernels each time.
    groups: dict[str, dict[int, ExportedVariant]] = {}
    for key, variant in layout.variants.items():
        groups.setdefault(_condition(layout, variant), {})[key] = variant
    for condition, variants in groups.items():
        out.write(f"#if {condition}", "")
        for key, variant in variants.items():
            out.write(comment(_summary(variant)), variant.code.replace(FUNCTION, f"Kernel{key}").rstrip(), "")
        out.write("#endif", "")
    out.write("}  // namespace", "")
    names = layout.port_names("workspace", "tiling", "data", layout.file)
    parameters = ", ".join(f"GM_ADDR {name}" for name in (*names, "workspace", "tiling"))
    default_type = kernel_type(compiled.variants[0].kernel)
    with out.braces(f'extern "C" __global__ __aicore__ void {layout.file}({parameters})'):
        out.write(f"REGISTER_TILING_DEFAULT({layout.struct});")
        out.write(f"KERNEL_TASK_TYPE_DEFAULT({default_type});")
        out.write(f"GET_TILING_DATA_PTR_WITH_STRUCT({layout.struct}, data, tiling);")
        for condition, variants in groups.items():
            out.lines.append((f"#if {condition}", None))
            _write_choice(out, variants, names, default_type)
            out.lines.append(("#endif", None))
    return text_of(out)


def _write_choice(
    out: Writer, variants: Mapping[int, ExportedVariant], names: list[str], default: str
) -> None:
    for key, variant in variants.items():
        scratch = iter(range(len(variant.tensors)))
        out.write(f"{'if' if key == min(variants) else '} else if'} (TILING_KEY_IS({key})) {{")
        if kernel_type(variant.kernel) != default:
            out.write(f"  KERNEL_TASK_TYPE({key}, {kernel_type(variant.kernel)});")
        tensors = [
            f"workspace + data->offsets[{next(scratch)}]" if at is None else names[at]
            for at in variant.tensors
        ]
        sizes = [f"data->sizes[{at}]" for at in range(len(variant.kernel.symbols))]
        out.write(f"  Kernel{key}({', '.join([*tensors, *sizes])});")
    out.write("}")


def _condition(layout: ProjectLayout, variant: ExportedVariant) -> str:
    at, dtype = _guard_dtype(variant)
    name = list(layout.prototype.groups().values())[at].name.upper()
    return f"defined(ORIG_DTYPE_{name}) && ORIG_DTYPE_{name} == {ge_dtype(dtype)}"


def _summary(variant: ExportedVariant) -> str:
    tensors = (f"{spec.name}: {spec}" for spec in variant.ports if spec)
    return "; ".join([*tensors, *(f"{name} = {value!r}" for name, value in variant.case.attributes.items())])


def scratch_buffers(variant: ExportedVariant) -> list[ir.Buffer]:
    buffers = (*variant.kernel.params, *variant.kernel.workspaces)
    return [
        buffer
        for buffer, at in zip(buffers, variant.tensors, strict=True)
        if at is None and isinstance(buffer, ir.Buffer)
    ]
