"""Writes the `OpDef`, and attributes' values in C++."""

import re
from collections.abc import Sequence
from typing import Any

from ascendtile import ir
from ascendtile.codegen.expressions import Expressions
from ascendtile.codegen.names import Namer, string_literal
from ascendtile.codegen.writer import Writer
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.opdef.info import Attribute, Entry

from ..codes import DTYPES, ge_dtype

# For each type of attribute: its method in `OpAttrDef`, and the C++ type of its value or of an element.
_ATTRIBUTE_FORMS = {
    "bool": ("Bool", "bool"),
    "int": ("Int", "int64_t"),
    "type": ("Int", "int64_t"),
    "float": ("Float", "float"),
    "str": ("String", "char"),
    "listBool": ("ListBool", "bool"),
    "listInt": ("ListInt", "int64_t"),
    "listFloat": ("ListFloat", "float"),
}


def attribute_form(attribute: Attribute) -> tuple[str, str]:
    if attribute.type not in _ATTRIBUTE_FORMS:
        cause = f"the attribute `{attribute.name}` has type {attribute.type}, which `aclnn` cannot pass"
        raise Error(Kind.UNSUPPORTED, cause)
    return _ATTRIBUTE_FORMS[attribute.type]


def attribute_literal(value: Any, type_: str) -> str:
    """An attribute that Python leaves as None is CANN's zero, or its empty list."""
    if type_.startswith("list"):
        return f"{{{', '.join(attribute_literal(item, type_[4:].lower()) for item in value or ())}}}"
    if type_ == "str":
        return string_literal(value or "")
    if type_ == "type":
        return f"ge::{ge_dtype(value if value in DTYPES else 'undefined')}"
    if type_ == "float":
        return Expressions(Namer(), set())(ir.const(float(value or 0), F32))
    return str(bool(value)).lower() if type_ == "bool" else str(value or 0)


def write_op_def(out: Writer, entry: Entry, socs: Sequence[str]) -> None:
    op_type, combinations = entry.op_type, entry.combinations()
    out.write(f"class {op_type} : public OpDef {{", " public:")
    out.write(f"  explicit {op_type}(const char* name) : OpDef(name) {{")
    for at, (group, port) in enumerate(entry.prototype.groups().items()):
        forms = [combination.forms[at] for combination in combinations]
        out.write(f'    this->{re.sub(r"[0-9]", "", group).capitalize()}("{port.name}")')
        out.write(f"        .ParamType({port.presence.name})")
        out.write(f"        .DataType({{{', '.join(f'ge::{ge_dtype(form.dtype)}' for form in forms)}}})")
        out.write(f"        .Format({{{', '.join(f'ge::FORMAT_{form.format}' for form in forms)}}});")
    out.write(*map(_declare_attribute, entry.prototype.attributes))
    if any(form.format != "ND" for combination in combinations for form in combination.inputs):
        out.write("    this->FormatMatchMode(FormatCheckOption::STRICT);")
    out.write("    this->SetInferShape(::InferShape).SetInferDataType(::InferDataType);")
    out.write("    this->AICore().SetTiling(::Tiling);")
    out.write(*(f'    this->AICore().AddConfig("{soc}");' for soc in socs))
    out.write("  }", "};", "", f"OP_ADD({op_type});")


def _declare_attribute(attribute: Attribute) -> str:
    presence, method = "REQUIRED" if attribute.required else "OPTIONAL", attribute_form(attribute)[0]
    default = "" if attribute.required else attribute_literal(attribute.default, attribute.type)
    return f'    this->Attr("{attribute.name}").AttrType({presence}).{method}({default});'
