"""The project's files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.diagnostics.wording import printable
from ascendtile.diagnostics.writing import write_files
from ascendtile.hardware.names import SOCS, find_chip
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.info import Entry, Presence, to_ini
from ascendtile.opdef.info.naming import IDENTIFIER
from ascendtile.version import __version__

from .cases import list_cases
from .host_side import write_host
from .kernel_side import ProjectLayout, write_kernel, write_tiling_header
from .naming import exported_type
from .variants import ExportedKernels, compile_variants, with_combinations

_ROOT_CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project({file})
find_package(ASC REQUIRED)

set(ASCEND_COMPUTE_UNIT {socs})
set(vendor customize CACHE STRING "The folder under opp/vendors that the package installs into")
npu_op_package(${{vendor}} TYPE RUN CONFIG INSTALL_PATH ${{CMAKE_BINARY_DIR}})

add_subdirectory(op_host)
add_subdirectory(op_kernel)
"""
_HOST_CMAKE = """\
set(source ${{CMAKE_CURRENT_SOURCE_DIR}}/{file}.cpp)
npu_op_code_gen(SRC ${{source}} PACKAGE ${{vendor}} OUT_DIR ${{ASCEND_AUTOGEN_PATH}})

set(api ${{ASCEND_AUTOGEN_PATH}}/aclnn_{file}.cpp)
set(prototype ${{ASCEND_AUTOGEN_PATH}}/op_proto.cc)
set_source_files_properties(${{api}} ${{prototype}} PROPERTIES GENERATED TRUE)

npu_op_library(cust_optiling TILING ${{source}})
npu_op_library(cust_opapi ACLNN ${{api}})
npu_op_library(cust_op_proto GRAPH ${{source}} ${{prototype}})
npu_op_package_add(${{vendor}} LIBRARY cust_optiling cust_opapi cust_op_proto)
"""
_KERNEL_CMAKE = """\
# CANN builds a copy of the sources, which has the tiling header only if its folder is named.
npu_op_kernel_sources(kernels OP_TYPE {op_type} KERNEL_DIR . KERNEL_FILE {file}.cpp)
{options}npu_op_kernel_library(kernels SRC_BASE ${{CMAKE_CURRENT_SOURCE_DIR}} TILING_LIBRARY cust_optiling)
npu_op_package_add(${{vendor}} LIBRARY kernels)
"""


def export_operator(
    operator: Operator,
    folder: str | os.PathLike[str],
    shapes: Sequence[str] | str = (),
    attributes: Mapping[str, Sequence[Any]] | None = None,
    overwrite: bool = False,
    name: str | None = None,
    chip: str | None = None,
) -> list[Path]:
    """Write a CANN source project for `operator`, and return its files.

    Args:
        shapes: The inputs' shapes, such as `"x[rows,256] scale[256]"`, for each kind of call to serve.
            By default all inputs have one shape, of rank 1 to 4.
        attributes: The values to serve, by name. By default those of a bool or a `Literal`, or the default.
        overwrite: Replace files that exist.
        name: The type to export it under. By default its own, with `Custom` added if CANN has one so named.
        chip: The project serves the SoCs of this chip's architecture. By default it is the current chip.
    """
    _check_ports(operator)
    op_type = exported_type(operator.op_type, name)
    with located(operator.span), settings.compiling_for(find_chip(chip) if chip else settings.chip()):
        cases = list_cases(operator, [shapes] if isinstance(shapes, str) else shapes, attributes or {})
        operator = with_combinations(operator, cases)
        written = _write(operator, op_type, compile_variants(operator, cases))
    files = {Path(folder, file): text for file, text in written.items()}
    if not overwrite and (taken := [path for path in files if os.path.lexists(path)]):
        raise Error(Kind.ARGUMENT, f"{taken[0]} exists", remedy="choose another folder, or pass --force")
    write_files({path: text.encode() for path, text in files.items()})
    return list(files)


def _check_ports(operator: Operator) -> None:
    reasons = [
        f"`{port.name}` is a list of tensors"
        for port in operator.prototype.groups().values()
        if port.presence is Presence.DYNAMIC
    ]
    reasons += ["its kernel is written for the data of an input" for _ in operator.entry.value_groups]
    names = [port.name for port in operator.prototype.groups().values()]
    names += [attribute.name for attribute in operator.prototype.attributes]
    reasons += [
        f"`{printable(name)}` cannot be a name in C++" for name in names if not IDENTIFIER.match(name)
    ]
    if not (operator.combinations or operator.select_format):
        reasons.append("it lists no combinations")
    if reasons:
        cause = f"{operator.op_type} cannot be exported, as {reasons[0]}"
        raise Error(Kind.UNSUPPORTED, cause, operator.span)


def _write(operator: Operator, op_type: str, compiled: ExportedKernels) -> dict[str, str]:
    prototype = replace(operator.prototype, op_type=op_type)
    socs = [it.name for it in SOCS if it.chip and it.chip.arch is settings.chip().arch]
    layout = ProjectLayout(prototype, compiled.variants)
    used = {variant.combination for variant in compiled.variants}
    keys = {"dynamicShapeSupport.flag": "true", "opFile.value": layout.file, "opInterface.value": layout.file}
    entry = Entry.build(prototype, [each for each in operator.combinations if each in used], keys)
    flags = " ".join(settings.chip().arch.compile_flags)
    options = f"npu_op_kernel_options(kernels ALL OPTIONS {flags})\n" if flags else ""
    names = {"file": layout.file, "op_type": op_type, "socs": " ".join(socs), "options": options}
    notice = f"Generated by ascendtile {__version__} from the operator {operator.op_type}.\n"
    sources = {
        f"op_host/{layout.file}.cpp": write_host(layout, compiled.variants, entry, socs),
        f"op_kernel/{layout.file}.cpp": write_kernel(layout, compiled),
        f"op_kernel/{layout.file}_tiling.h": write_tiling_header(layout),
    }
    return {
        "CMakeLists.txt": _ROOT_CMAKE.format(**names),
        "op_host/CMakeLists.txt": _HOST_CMAKE.format(**names),
        "op_kernel/CMakeLists.txt": _KERNEL_CMAKE.format(**names),
        **{name: f"// {notice}{text}" for name, text in sources.items()},
        **{f"op_info_cfg/ai_core/{soc}/{layout.file}.ini": to_ini([entry]) for soc in socs},
    }
