"""Writes `op_kernel`: the tiling struct, a function for each variant, and the entry that picks one."""

from collections.abc import Sequence
from dataclasses import dataclass

from ascendtile import ir
from ascendtile.codegen.helpers import HELPERS
from ascendtile.codegen.names import Namer, comment
from ascendtile.codegen.program import kernel_type
from ascendtile.codegen.writer import Writer
from ascendtile.opdef.info import Prototype
from ascendtile.opdef.info.naming import ascendc_name

from ..codes import ge_dtype
from .variants import FUNCTION, ExportedKernels, ExportedVariant


@dataclass(frozen=True, slots=True)
class TilingKey:
    """A tiling key. Variants that compile to the same code, as those of two formats may, share one."""

    number: int
    variant: ExportedVariant


class ProjectLayout:
    """What the two sides of the project agree on."""

    def __init__(self, prototype: Prototype, variants: Sequence[ExportedVariant]) -> None:
        self.prototype, self.file = prototype, ascendc_name(prototype.op_type)
        self.struct = f"{prototype.op_type}TilingData"
        self.size_count = max(len(variant.kernel.symbols) for variant in variants)
        self.scratch_count = max(variant.tensors.count(None) for variant in variants)
        self._keys: dict[tuple[object, ...], TilingKey] = {}
        for variant in variants:
            self._keys.setdefault(_identity(variant), TilingKey(len(self._keys) + 1, variant))

    @property
    def keys(self) -> list[TilingKey]:
        return list(self._keys.values())

    def key_of(self, variant: ExportedVariant) -> int:
        return self._keys[_identity(variant)].number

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
    groups: dict[str, list[TilingKey]] = {}
    for key in layout.keys:
        groups.setdefault(_condition(layout, key.variant), []).append(key)
    for condition, keys in groups.items():
        out.write(f"#if {condition}", "")
        for key in keys:
            out.write(
                comment(_summary(key.variant)),
                key.variant.code.replace(FUNCTION, f"Kernel{key.number}").rstrip(),
                "",
            )
        out.write("#endif", "")
    out.write("}  // namespace", "")
    names = layout.port_names("workspace", "tiling", "data", layout.file)
    parameters = ", ".join(f"GM_ADDR {name}" for name in (*names, "workspace", "tiling"))
    with out.braces(f'extern "C" __global__ __aicore__ void {layout.file}({parameters})'):
        out.write(f"REGISTER_TILING_DEFAULT({layout.struct});")
        out.write(f"KERNEL_TASK_TYPE_DEFAULT({kernel_type(layout.keys[0].variant.kernel)});")
        out.write(f"GET_TILING_DATA_PTR_WITH_STRUCT({layout.struct}, data, tiling);")
        for condition, keys in groups.items():
            out.lines.append((f"#if {condition}", None))
            _write_choice(out, keys, names, kernel_type(layout.keys[0].variant.kernel))
            out.lines.append(("#endif", None))
    return text_of(out)


def _write_choice(out: Writer, keys: Sequence[TilingKey], names: Sequence[str], default_type: str) -> None:
    for key in keys:
        variant, scratch = key.variant, iter(range(len(key.variant.tensors)))
        out.write(f"{'if' if key is keys[0] else '} else if'} (TILING_KEY_IS({key.number})) {{")
        if kernel_type(variant.kernel) != default_type:
            out.write(f"  KERNEL_TASK_TYPE({key.number}, {kernel_type(variant.kernel)});")
        tensors = [
            f"workspace + data->offsets[{next(scratch)}]" if at is None else names[at]
            for at in variant.tensors
        ]
        sizes = [f"data->sizes[{at}]" for at in range(len(variant.kernel.symbols))]
        out.write(f"  Kernel{key.number}({', '.join([*tensors, *sizes])});")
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
