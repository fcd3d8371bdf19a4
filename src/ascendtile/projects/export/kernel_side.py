"""Writes `op_kernel`: the tiling struct, a function for each variant, and the entry that picks one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ascendtile.codegen.helpers import HELPERS
from ascendtile.codegen.names import Namer, comment
from ascendtile.codegen.writer import Writer
from ascendtile.opdef.info import Prototype
from ascendtile.opdef.info.naming import ascendc_name

from ..codes import ge_dtype
from ..launching import WHOLE_BLOCKS
from .stages import FUNCTION, Place, Stage, Stages
from .variants import ExportedKernels, ExportedVariant


class ProjectLayout:
    """What the two sides of the project agree on."""

    def __init__(self, prototype: Prototype, variants: Sequence[ExportedVariant]) -> None:
        self.prototype, self.file = prototype, ascendc_name(prototype.op_type)
        self.struct = f"{prototype.op_type}TilingData"
        self.size_count = max(len(tiling_sizes(variant.stages)) for variant in variants)
        self.scratch_count = max(len(variant.stages.scratch) for variant in variants)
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
    stages = tuple((it.code, it.tensors, _size_places(it, variant.stages)) for it in variant.stages.each)
    return stages, variant.stages.kernel_type, _guard_dtype(variant)


def tiling_sizes(stages: Stages) -> list[Any]:
    """The symbols that the stages take. If there are several stages, then also the blocks of each."""
    return [*stages.symbols, *(it.blocks for it in stages.each if len(stages.each) > 1)]


def _size_places(stage: Stage, stages: Stages) -> tuple[int, ...]:
    names = [it.name for it in stages.symbols]
    return tuple(names.index(it.name) for it in stage.kernel.symbols)


def _guard_dtype(variant: ExportedVariant) -> tuple[int, str]:
    return next((at, spec.dtype) for at, spec in enumerate(variant.ports) if spec)


def text_of(out: Writer) -> str:
    return "".join(f"{line}\n" for line, _ in out.lines)


def write_tiling_header(layout: ProjectLayout) -> str:
    out = Writer()
    out.write("#pragma once", "", "#include <cstdint>", "", f"struct {layout.struct} {{")
    out.write(f"  int64_t sizes[{max(layout.size_count, 1)}];  // The sizes that the key's kernel takes.")
    if layout.scratch_count:
        out.write(f"  int64_t offsets[{layout.scratch_count}];  // Of its scratch tensors in the workspace.")
    out.write("};")
    return text_of(out)


def write_kernel(layout: ProjectLayout, compiled: ExportedKernels) -> str:
    out = Writer()
    if any(it.kernel.is_low_level for variant in compiled.variants for it in variant.stages.each):
        out.write(WHOLE_BLOCKS)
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
            out.write(comment(_summary(variant)))
            for at, stage in enumerate(variant.stages.each):
                out.write(stage.code.replace(FUNCTION, _function(key, at, variant.stages)).rstrip(), "")
        out.write("#endif", "")
    out.write("}  // namespace", "")
    names = layout.port_names("workspace", "tiling", "data", "block", "cached", layout.file)
    parameters = ", ".join(f"GM_ADDR {name}" for name in (*names, "workspace", "tiling"))
    default_type = compiled.variants[0].stages.kernel_type
    with out.braces(f'extern "C" __global__ __aicore__ void {layout.file}({parameters})'):
        out.write(f"REGISTER_TILING_DEFAULT({layout.struct});")
        if default_type:
            out.write(f"KERNEL_TASK_TYPE_DEFAULT({default_type});")
        out.write(f"GET_TILING_DATA_PTR_WITH_STRUCT({layout.struct}, data, tiling);")
        for condition, variants in groups.items():
            out.lines.append((f"#if {condition}", None))
            _write_choice(out, variants, names, default_type)
            out.lines.append(("#endif", None))
    return text_of(out)


def _write_choice(
    out: Writer, variants: Mapping[int, ExportedVariant], names: list[str], default: str | None
) -> None:
    for key, variant in variants.items():
        stages = variant.stages
        out.write(f"{'if' if key == min(variants) else '} else if'} (TILING_KEY_IS({key})) {{")
        if stages.kernel_type != default:
            out.write(f"  KERNEL_TASK_TYPE({key}, {stages.kernel_type});")
        for at, stage in enumerate(stages.each):
            arguments = [_address(it, names) for it in stage.tensors]
            arguments += [f"data->sizes[{it}]" for it in _size_places(stage, stages)]
            if len(stages.each) == 1:
                out.write(f"  {_function(key, at, stages)}({', '.join(arguments)});")
            else:
                call = f"{_function(key, at, stages)}({', '.join([*arguments, 'block'])});"
                out.write(*(f"  {line}" for line in _stage_lines(stages, at, call, arguments[0])))
    out.write("}")


def _function(key: int, at: int, stages: Stages) -> str:
    return f"Kernel{key}" + f"Stage{at + 1}" * (len(stages.each) > 1)


def _address(place: Place, names: Sequence[str]) -> str:
    start = f"workspace + data->offsets[{place.number}]" if place.is_scratch else names[place.number]
    return f"{start} + {place.offset}" if place.offset else start


def _stage_lines(stages: Stages, at: int, call: str, address: str) -> Iterator[str]:
    """A core may take several blocks, as the launch must fit the chip."""
    if at and not stages.is_unified:
        yield f"AscendC::SyncAll<{str(stages.is_on_vector_cores).lower()}>();"
    blocks = f"data->sizes[{len(stages.symbols) + at}]"
    if stages.is_on_vector_cores:
        end, step = f"2 * {blocks}", "AscendC::GetBlockNum()"
    else:
        end, step = (f"{it} * AscendC::GetTaskRation()" for it in (blocks, "AscendC::GetBlockNum()"))
    yield f"for (int32_t block = AscendC::GetBlockIdx(); block < {end}; block += {step})"
    yield f"  {call}"
    if stages.each[at].uses_data_cache:
        yield "{  // No flag keeps a core's scalar reads and writes coherent with another's."
        yield "  AscendC::GlobalTensor<uint8_t> cached;"
        yield f"  cached.SetGlobalBuffer({address});"
        yield "  AscendC::DataCacheCleanAndInvalid<uint8_t, AscendC::CacheLine::ENTIRE_DATA_CACHE>(cached);"
        yield "}"


def _condition(layout: ProjectLayout, variant: ExportedVariant) -> str:
    at, dtype = _guard_dtype(variant)
    name = list(layout.prototype.groups().values())[at].name.upper()
    return f"defined(ORIG_DTYPE_{name}) && ORIG_DTYPE_{name} == {ge_dtype(dtype)}"


def _summary(variant: ExportedVariant) -> str:
    tensors = (f"{spec.name}: {spec}" for spec in variant.ports if spec)
    return "; ".join([*tensors, *(f"{name} = {value!r}" for name, value in variant.case.attributes.items())])
