"""Writes `op_host`: the tiling function and the inference, and then the `OpDef`."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ascendtile import ir
from ascendtile.codegen.expressions import Expressions
from ascendtile.codegen.helpers import HELPERS
from ascendtile.codegen.names import Namer, string_literal
from ascendtile.codegen.writer import Writer
from ascendtile.language.values import unwrap
from ascendtile.opdef.info import Entry, Port, Presence
from ascendtile.opdef.layouts import HEAVY_FORMATS
from ascendtile.opdef.specs import TensorSpec

from ..codes import ge_dtype
from .cases import Case
from .kernel_side import ProjectLayout, text_of, tiling_sizes
from .op_def import attribute_form, attribute_literal, write_op_def
from .variants import ExportedVariant

_SUPPORT = """\
using Sizes = std::initializer_list<int64_t>;

const gert::Shape* Origin(const gert::StorageShape* shape) {
  return shape ? &shape->GetOriginShape() : nullptr;
}

__attribute__((unused)) int32_t Dim(const gert::Shape* shape, size_t axis) {
  return shape && axis < shape->GetDimNum() ? int32_t(shape->GetDim(axis)) : 0;
}

// The kernels count elements in 32 bits.
bool HasShape(const gert::Shape* shape, Sizes sizes) {
  if (!shape || shape->GetDimNum() != sizes.size() || shape->GetShapeSize() > INT32_MAX) return false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (shape->GetDim(axis) != sizes.begin()[axis]) return false;
  }
  return true;
}

void SetShape(gert::Shape* shape, Sizes sizes) {
  shape->SetDimNum(0);
  for (const int64_t size : sizes) shape->AppendDim(size);
}

// An ND tensor may arrive under the name of its origin's format.
bool Holds(const gert::CompileTimeTensorDesc* tensor, ge::DataType dtype, ge::Format format) {
  const auto stored = ge::Format(ge::GetPrimaryFormat(tensor->GetStorageFormat()));
  const bool isPlain = stored == ge::FORMAT_NCHW || stored == ge::FORMAT_NHWC || stored == ge::FORMAT_HWCN;
  return tensor->GetDataType() == dtype && (stored == format || (format == ge::FORMAT_ND && isPlain));
}

template <typename T>
bool Is(const gert::RuntimeAttrs* attrs, size_t index, T value) {
  return *attrs->GetAttrPointer<T>(index) == value;
}

__attribute__((unused)) bool IsText(const gert::RuntimeAttrs* attrs, size_t index, const char* text) {
  return std::strcmp(attrs->GetAttrPointer<char>(index), text) == 0;
}

template <typename T>
bool IsList(const gert::RuntimeAttrs* attrs, size_t index, std::initializer_list<T> values) {
  const auto* list = attrs->GetAttrPointer<gert::ContinuousVector>(index);
  const T* data = static_cast<const T*>(list->GetData());
  return list->GetSize() == values.size() && std::equal(values.begin(), values.end(), data);
}
"""
_LAUNCH = """\
// `scratch` has the bytes of each tensor that lies in the workspace.
ge::graphStatus Launch(gert::TilingContext* context, uint64_t key, int32_t blocks, Sizes sizes,
                       Sizes scratch) {{
  auto* data = context->GetTilingData<{struct}>();
  *data = {{}};
  std::copy(sizes.begin(), sizes.end(), data->sizes);
  int64_t bytes = 0;
  for (size_t at = 0; at < scratch.size(); ++at) {{
{offset}    bytes += (scratch.begin()[at] + 511) / 512 * 512;
  }}
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->GetWorkspaceSizes(1)[0] = {system} + bytes;
  context->SetTilingKey(key);
  context->SetBlockDim(blocks);
  return ge::GRAPH_SUCCESS;
}}
"""
_SYSTEM_WORKSPACE = "platform.GetLibApiWorkSpaceSize()"
_SYSTEM_WORKSPACE_OF_310B = f"std::max<int64_t>({_SYSTEM_WORKSPACE}, 16 << 20)"
"""Its kernels skip 16 MiB, which is more than the host's library may report."""
_IN_STAGES = """\
// Between two stages all cores wait for each other, so they must all be running at once.
int32_t Resident(gert::TilingContext* context, bool isVectorOnly, Sizes blocks) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetScheduleMode(1);
  const int64_t cores = isVectorOnly ? platform.GetCoreNumAiv() : platform.GetCoreNumAic();
  return int32_t(std::min(std::max<int64_t>(std::max(blocks), 1) * (isVectorOnly ? 2 : 1), cores));
}
"""
_RESERVED = "Resident context attrs Sizes Origin Dim HasShape SetShape Holds Is IsText IsList Launch Refuse"


def write_host(
    layout: ProjectLayout, variants: Sequence[ExportedVariant], entry: Entry, socs: Sequence[str]
) -> str:
    writer = _HostWriter(layout, variants)
    writer.tiling()
    writer.infer_shape()
    writer.infer_dtype()
    out = Writer()
    out.write("#include <algorithm>", "#include <cstdio>", "#include <cstring>", "")
    out.write(f'#include "../op_kernel/{layout.file}_tiling.h"', '#include "register/op_def_registry.h"')
    out.write('#include "tiling/platform/platform_ascendc.h"', "", "namespace {", "")
    out.write(*(HELPERS[name].format(where="") + "\n" for name in sorted(writer.helpers)), _SUPPORT)
    offset = "    data->offsets[at] = bytes;\n" if layout.scratch_count else ""
    system = _SYSTEM_WORKSPACE_OF_310B if "ascend310b" in socs else _SYSTEM_WORKSPACE
    out.write(_LAUNCH.format(struct=layout.struct, offset=offset, system=system))
    if any(len(it.stages.each) > 1 and not it.stages.is_unified for it in variants):
        out.write(_IN_STAGES)
    _write_refusal(out, layout, variants)
    out.write(text_of(writer.out) + "}  // namespace", "", "namespace ops {", "")
    write_op_def(out, entry, socs)
    out.write("", "}  // namespace ops")
    return text_of(out)


def _by_case(variants: Sequence[ExportedVariant]) -> Iterator[tuple[Case, list[ExportedVariant]]]:
    for _, group in itertools.groupby(variants, lambda variant: id(variant.case)):
        listed = list(group)
        yield listed[0].case, listed


def _write_refusal(out: Writer, layout: ProjectLayout, variants: Sequence[ExportedVariant]) -> None:
    def describe(variant: ExportedVariant) -> str:
        inputs = variant.ports[: len(variant.case.shapes)]
        shapes = (f"{spec.name}[{', '.join(map(ir.show, spec.origin_shape))}]" for spec in inputs if spec)
        settings = (f"{name}={value}" for name, value in variant.case.attributes.items())
        return " ".join([*shapes, *settings, *(f"if {ir.show(it)}" for it in variant.conditions)])

    with out.braces("ge::graphStatus Refuse()"):
        out.write(f'std::fputs("{layout.prototype.op_type} was exported only for:\\n"')
        for _, group in _by_case(variants):
            out.write(" " * 11 + string_literal(f"  {describe(group[0])}\n"))
        out.write("           , stderr);", "return ge::GRAPH_FAILED;")
    out.write("")


class _HostWriter:
    def __init__(self, layout: ProjectLayout, variants: Sequence[ExportedVariant]) -> None:
        self.out, self.helpers = Writer(), set[str]()
        self._layout, self._variants, self._prototype = layout, variants, layout.prototype
        self._names = layout.port_names(*_RESERVED.split())

    def tiling(self) -> None:
        with self._function("Tiling(gert::TilingContext* context)", "Origin({})"):
            for case, variants in _by_case(self._variants):
                with self._matching(case) as sizes:
                    for variant in variants:
                        self._launch(variant, sizes)

    def infer_shape(self) -> None:
        with self._function("InferShape(gert::InferShapeContext* context)", "{}"):
            for case, variants in _by_case(self._variants):
                with self._matching(case) as sizes:
                    self._set_shapes(variants, sizes)

    def infer_dtype(self) -> None:
        rows: dict[str, list[str]] = {}
        for variant in self._variants:
            inputs, outputs = self._sides(variant)
            tests = [
                f"context->Get{kind}InputDataType({at}) == ge::{ge_dtype(spec.dtype)}"
                for at, kind, spec in inputs
            ]
            settings = [
                f"context->SetOutputDataType({at}, ge::{ge_dtype(spec.dtype)});" for at, spec in outputs
            ]
            rows.setdefault(
                " && ".join([*tests, *self._attribute_tests(variant.case.attributes)]) or "true", settings
            )
        with self._function("InferDataType(gert::InferDataTypeContext* context)", ""):
            for condition, settings in rows.items():
                with self.out.braces(f"if ({condition})"):
                    self.out.write(*settings, "return ge::GRAPH_SUCCESS;")

    @contextmanager
    def _function(self, signature: str, origin_of: str) -> Iterator[None]:
        with self.out.braces(f"ge::graphStatus {signature}"):
            for at, port in enumerate(self._prototype.inputs if origin_of else ()):
                shape = origin_of.format(f"context->Get{_kind(port)}InputShape({at})")
                self.out.write(f"const gert::Shape* {self._names[at]} = {shape};")
            if self._prototype.attributes:
                self.out.write("const gert::RuntimeAttrs* attrs = context->GetAttrs();")
            yield
            self.out.write("return Refuse();")
        self.out.write("")

    @contextmanager
    def _matching(self, case: Case) -> Iterator[Expressions]:
        """A block that is entered by the calls of this case, with its symbols defined."""
        names = Namer()
        for name in (*_RESERVED.split(), *self._names):
            names.declare(name, name)
        sizes = Expressions(names, self.helpers)
        with self.out.braces(""):
            for symbol, (at, axis) in case.symbols.items():
                self.out.write(
                    f"const int64_t {names.declare(symbol, symbol.name)} = Dim({self._names[at]}, {axis});"
                )
            tests = [
                f"!{name}" if shape is None else f"HasShape({name}, {_braced(shape, sizes)})"
                for name, shape in zip(self._names, case.shapes, strict=False)
            ]
            with self.out.braces(
                f"if ({' && '.join([*tests, *self._attribute_tests(case.attributes)]) or 'true'})"
            ):
                yield sizes

    def _attribute_tests(self, values: Mapping[str, Any]) -> Iterator[str]:
        for at, attribute in enumerate(self._prototype.attributes):
            value, (method, element) = values[attribute.name], attribute_form(attribute)
            template = "IsList" if method.startswith("List") else "Is"
            function = "IsText" if method == "String" else f"{template}<{element}>"
            yield f"{function}(attrs, {at}, {attribute_literal(value, attribute.type)})"

    def _sides(
        self, variant: ExportedVariant
    ) -> tuple[list[tuple[int, str, TensorSpec]], list[tuple[int, TensorSpec]]]:
        """The tensors that are present, with their places."""
        pairs = enumerate(zip(self._prototype.inputs, variant.ports, strict=False))
        outputs = enumerate(variant.ports[len(self._prototype.inputs) :])
        inputs = [(at, _kind(port), spec) for at, (port, spec) in pairs if spec]
        return inputs, [(at, spec) for at, spec in outputs if spec]

    def _launch(self, variant: ExportedVariant, sizes: Expressions) -> None:
        inputs, outputs = self._sides(variant)
        given, made = variant.combination
        tests = []
        for at, kind, spec in inputs:
            tests.append(_holds(f"context->Get{kind}InputDesc({at})", spec, given[at].format))
        for at, spec in outputs:
            shape = _braced(spec.origin_shape, sizes)
            tests.append(_holds(f"context->GetOutputDesc({at})", spec, made[at].format))
            tests.append(f"HasShape(Origin(context->GetOutputShape({at})), {shape})")
        tests += [f"({sizes(it)})" for it in variant.conditions]
        stages = variant.stages
        scratch = [
            " * ".join([f"int64_t({item})", *(f"({sizes(extent)})" for extent in shape)])
            for item, shape in stages.scratch
        ]
        blocks = sizes(stages.each[0].blocks * stages.each[0].kernel.cores_apart)
        if len(stages.each) > 1 and stages.is_unified:
            blocks = "1"  # No flags join these chips' cores, so one core runs every stage.
        elif len(stages.each) > 1:
            each = _braced([it.blocks for it in stages.each], sizes)
            blocks = f"Resident(context, {str(stages.is_on_vector_cores).lower()}, {each})"
        arguments = [str(self._layout.key_of(variant)), blocks, _braced(tiling_sizes(stages), sizes)]
        self.out.write("if (" + " &&\n    ".join(tests) + ")")
        self.out.write(f"  return Launch(context, {', '.join(arguments)}, {{{', '.join(scratch)}}});")

    def _set_shapes(self, variants: Sequence[ExportedVariant], sizes: Expressions) -> None:
        """The shapes may depend on the first input's origin format. The first variant is the default."""
        rows: dict[str, list[str]] = {}
        for variant in variants:
            outputs = self._sides(variant)[1]
            shapes = ((at, _braced(spec.origin_shape, sizes)) for at, spec in outputs)
            lines = [f"SetShape(context->GetOutputShape({at}), {shape});" for at, shape in shapes]
            rows.setdefault(variant.origin_format, [*lines, "return ge::GRAPH_SUCCESS;"])
        default = next(iter(rows.values()))
        for origin, lines in rows.items():
            if lines != default:
                with self.out.braces(
                    f"if (context->GetInputDesc(0)->GetOriginFormat() == ge::FORMAT_{origin})"
                ):
                    self.out.write(*lines)
        self.out.write(*default)


def _kind(port: Port) -> str:
    return "Optional" if port.presence is Presence.OPTIONAL else "Required"


def _braced(values: Sequence[Any], sizes: Expressions) -> str:
    return f"{{{', '.join(sizes(unwrap(value)) for value in values)}}}"


def _holds(desc: str, spec: TensorSpec, format_: str) -> str:
    test = f"Holds({desc}, ge::{ge_dtype(spec.dtype)}, ge::FORMAT_{format_})"
    has_axes = format_ in HEAVY_FORMATS and spec.origin_format != "ND"
    return f"{test} && {desc}->GetOriginFormat() == ge::FORMAT_{spec.origin_format}" if has_axes else test
