"""Writes the `aclnn_OPERATOR.h` headers that CANN generates from a project, for `ascendtile cc`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import ascendtile
from ascendtile.opdef.info.naming import ascendc_name
from ascendtile.toolchain.sources.scanning import literal

from .definitions import Definition, Parameter
from .project import load_project

_ATTRIBUTE_TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "str": "const char*",
    "listBool": "const aclBoolArray*",
    "listInt": "const aclIntArray*",
    "listFloat": "const aclFloatArray*",
}
_HEADER = """\
#pragma once
#include "ascendtile/operators/aclnn.h"
#pragma GCC visibility push(default)
extern "C" {{
{functions}}}
#pragma GCC visibility pop
"""
# The functions are weak, so that any number of files may include the header, and a library exports them.
_PREPARE = """\
__attribute__((weak)) aclnnStatus {name}GetWorkspaceSize(
    {parameters}uint64_t* workspaceSize, aclOpExecutor** executor) {{
  return ascendtile::aclnn::Prepare(__func__, {{{source}}}, {{{arguments}}}, workspaceSize, executor);
}}
"""
_EXECUTE = """\
__attribute__((weak)) aclnnStatus {name}(
    void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream) {{
  return ascendtile::aclnn::Execute(__func__, workspace, workspaceSize, executor);
}}
"""


def write_headers(projects: Sequence[Path], folder: Path) -> None:
    """Write a header for each operator. If two projects have the same operator, the first one wins."""
    for project in map(load_project, reversed(projects)):
        for definition in project.definitions():
            parameters = (*definition.inputs, *definition.outputs)
            newest = max([0, *(item.version for item in parameters), *definition.attribute_versions])
            for version in range(newest + 1):
                name = ascendc_name(definition.op_type) + (f"_v{version}" if version else "")
                (folder / f"aclnn_{name}.h").write_text(_header(definition, project.root, version))


def _header(definition: Definition, root: Path, version: int) -> str:
    if any(item.type not in _ATTRIBUTE_TYPES for item in definition.attributes):
        return f'#error "aclnn cannot pass a list of lists, which {definition.op_type} has as an attribute"\n'
    name = f"aclnn{definition.op_type}" + (f"V{version}" if version else "")
    packages = Path(ascendtile.__file__).parent.parent
    source = ", ".join(literal(str(text)) for text in (sys.executable, packages, root, definition.op_type))

    def prepare(name: str, as_tensors: bool) -> str:
        signature = list(_signature(definition, version, as_tensors))
        return _PREPARE.format(
            name=name,
            source=source,
            parameters="".join(f"{type_} arg_{item}, " for type_, item in signature),
            arguments=", ".join(f'{{"{item}", arg_{item}}}' for _, item in signature),
        )

    functions = prepare(name, as_tensors=False) + _EXECUTE.format(name=name)
    if any(item.value_depend for item in definition.inputs):
        functions += prepare(f"{name}Tensor", as_tensors=True)
    return _HEADER.format(functions=functions)


def _signature(definition: Definition, version: int, as_tensors: bool) -> Iterator[tuple[str, str]]:
    """Each parameter's type and name: inputs, attributes, and the outputs that are not also inputs."""
    for at, item in enumerate(definition.inputs):
        if item.version <= version:
            dtype = definition.combinations[0].inputs[at].dtype
            type_ = _array_type(dtype) if item.value_depend and not as_tensors else _tensor_type(item)
            yield type_, item.name
    for attribute, since in zip(definition.attributes, definition.attribute_versions, strict=True):
        if since <= version:
            yield _ATTRIBUTE_TYPES[attribute.type], attribute.name
    for item in definition.outputs:
        if item.version <= version and definition.updated_input(item) is None:
            yield _tensor_type(item), item.name


def _array_type(dtype: str) -> str:
    return _ATTRIBUTE_TYPES["listBool" if dtype == "bool" else "listInt" if "int" in dtype else "listFloat"]


def _tensor_type(item: Parameter) -> str:
    scalars = {"scalar": "Scalar", "scalars": "ScalarList"}
    return f"const acl{scalars.get(item.passed_as) or ('TensorList' if item.is_list else 'Tensor')}*"
