"""What a source says about its tiling data: the macros that it uses, and the structs that it registers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span, warn
from ascendtile.diagnostics.reading import read_code
from ascendtile.hardware.dtypes import find_dtype
from ascendtile.hardware.names import FIRST_GENERATION, find_soc

from .layouts import ArrayOf, Layout, ScalarLayout, StructLayout
from .scanning import Source, mask

# Makes each use of a struct a call of a function named for its role. One that the linker keeps is reached
# from the entry, under this tiling key; the debugging information then gives the struct's layout.
NOTES = """\
#define ASCENDTILE_ROLE(role) \\
  template <typename S> int ascendtile_is_##role(S*) { return 0; }
ASCENDTILE_ROLE(read) ASCENDTILE_ROLE(default) ASCENDTILE_ROLE(keyed) ASCENDTILE_ROLE(none)
ASCENDTILE_ROLE(class) ASCENDTILE_ROLE(chosen)
#define ASCENDTILE_JOIN_(a, b) a##b
#define ASCENDTILE_JOIN(a, b) ASCENDTILE_JOIN_(a, b)
#define ASCENDTILE_NOTE(role, S, condition) \\
  const int ASCENDTILE_JOIN(ascendtile_note_, __COUNTER__) = (condition) ? ::ascendtile_is_##role<S>(0) : 0
#define REGISTER_TILING_DATA_CLASS(op, S) ASCENDTILE_NOTE(class, S, sizeof(#op));
#define ASCENDTILE_DEFAULT_TILING ascendtile_default_struct
"""
ROLE_PREFIX = "ascendtile_is_"
_DEFAULT = "ascendtile_default_struct"
_OWN_DEFAULT = "struct_of_REGISTER_TILING_DEFAULT"
_NOTE = re.compile(
    r"ascendtile_note_\d+\s*=\s*\((.*?)\)\s*\?\s*::ascendtile_is_(\w+)\s*<(.*?)>\(0\)", re.DOTALL
)
# Huawei's kernels have "TRUE" and "TILING_KEY_VAR & 15 = 4". What the kernel reads then decides the struct.
_NO_CONDITION = re.compile(r"\bTRUE\b|(?<![=!<>])=(?!=)")
_LINE_MARKER = re.compile(r"^# \d.*", re.MULTILINE)
_SCOPES = re.compile(r"\bnamespace\s+([\w:\s]+)\{|[{}]")
_MACRO = re.compile(r"\b(GET_TILING_DATA\w*|COPY_TILING_WITH_\w+|REGISTER_\w*TILING\w*|TILING_KEY_LIST)\b")
_EXPANDED_MACRO = re.compile(rf"ascendtile::(?:tiling\b|HostTilingKey)|{_OWN_DEFAULT}")
# The emulator's headers already declare these structs for every kernel.
_LIBRARY_STRUCTS = {
    f"{call}Tiling"
    for call in (
        *("SoftMax", "LogSoftMax", "RmsNorm", "DeepNorm", "Pad", "UnPad", "Topk"),
        *("LayerNorm", "LayerNormSeparate", "LayerNormGrad", "LayerNormGradBeta", "TCube"),
    )
}


class TilingUse(NamedTuple):
    role: str
    """`read`, or how it is registered: `default`, `keyed`, `none` or `class`."""
    struct: str
    condition: str
    """For the role `keyed`, the condition in C++. For the role `class`, the operator's name."""
    at: int


@dataclass(frozen=True, slots=True)
class TilingUses:
    """The tiling macros in a source that was preprocessed behind `NOTES`."""

    text: str
    uses: tuple[TilingUse, ...]

    def having(self, *roles: str) -> list[TilingUse]:
        return [use for use in self.uses if use.role in roles]

    def span(self, use: TilingUse) -> Span:
        return Source(self.text, self.text).span(use.at)

    def check_registrations(self) -> None:
        needs_default = self.having("default", "keyed") or self._default_reads()
        if (none := self.having("none")) and needs_default:
            cause = "REGISTER_NONE_TILING excludes GET_TILING_DATA and the other REGISTER_TILING macros"
            note = Note(self.span(none[0]), "it is here")
            raise Error(Kind.ILLEGAL, cause, self.span(needs_default[0]), [note])
        if (keyed := self.having("keyed")) and not self.having("default"):
            cause = "REGISTER_TILING_FOR_TILINGKEY needs a default struct"
            raise Error(
                Kind.ILLEGAL, cause, self.span(keyed[0]), remedy="add REGISTER_TILING_DEFAULT(Struct)"
            )

    def default_struct(self, entry: str) -> str:
        """The C++ name of the struct that GET_TILING_DATA reads."""
        plain = {use.struct for use in self.having("default")}
        if plain:
            # Kernels that share a file may differ; each then sees only its own registration.
            return plain.pop() if len(plain) == 1 else _OWN_DEFAULT
        if found := self.class_for(entry):
            return self._namespace(found.at) + found.struct
        if reads := self._default_reads():
            remedy = "add REGISTER_TILING_DEFAULT(Struct), or pass the host's header as `tiling_header`"
            cause = "GET_TILING_DATA has no registered struct to read"
            raise Error(Kind.NAME, cause, self.span(reads[0]), remedy=remedy)
        return "void"

    def class_for(self, entry: str, key: int | None = None) -> TilingUse | None:
        """The REGISTER_TILING_DATA_CLASS of the entry's operator: the one for `key`, or else the default."""
        classes = {use.condition: use for use in self.having("class")}
        variants = {f"{use.struct}Op" for use in classes.values()}
        variants |= {op for op in classes if (found := re.fullmatch(r"(.+)_\d+", op)) and found[1] in classes}
        operators = [op for op in classes if op not in variants]
        if len(operators) != 1:
            operators = [op for op in classes if folded(op) == folded(entry)]
        if not operators:
            return None
        return classes.get(operators[0] if key is None else f"{operators[0]}_{key}")

    def tested_keys(self, key: int) -> set[int] | None:
        """The keys that TILING_KEY_IS tests for, or None if one of them is not a plain constant."""
        pattern = re.escape(key_literal(key)) + r"\s*==\s*\(((?:[^()]|\([^()]*\))*)\)"
        try:
            return {self._number(found) for found in re.findall(pattern, self.text)}
        except ValueError:
            return None

    def _number(self, text: str) -> int:
        text = _LINE_MARKER.sub("", text).strip("() \t\n")
        if text.isidentifier():
            # A name with several values is no number.
            text = " ".join(set(re.findall(rf"\b{text}\s*=(?!=)([^;,}}]*)", self.text)))
        return int(text.strip().rstrip("uUlL"), 0)

    def _default_reads(self) -> list[TilingUse]:
        return [use for use in self.having("read") if use.struct == _DEFAULT]

    def _namespace(self, end: int) -> str:
        scopes: list[str] = []
        for found in _SCOPES.finditer(mask(self.text[:end])):
            scopes = scopes[:-1] if found[0] == "}" else [*scopes, "".join((found[1] or "").split())]
        return "".join(f"{scope}::" for scope in scopes if scope)


def find_uses(text: str) -> TilingUses:
    uses = []
    for note in _NOTE.finditer(text):
        condition, role, struct = (" ".join(_LINE_MARKER.sub("", part).split()) for part in note.groups())
        condition = condition.split('"')[1] if role == "class" else condition
        uses.append(TilingUse(role, struct, condition, note.start()))
    return TilingUses(text, tuple(uses))


def resolve(text: str, default: str, key: int) -> str:
    """Make a text with `TilingUses` valid C++: name the default struct, and unquote each key's condition."""

    def unquote(note: re.Match[str]) -> str:
        if note[2] != "keyed":
            return note[0]
        condition = note[1].replace('"', " ").replace("TILING_KEY_VAR", key_literal(key))
        condition = "false" if _NO_CONDITION.search(condition) else condition
        return note[0].replace(note[1], condition, 1)

    return _NOTE.sub(unquote, text).replace(_DEFAULT, default)


def key_literal(key: int) -> str:
    """The key in C++, spelt so that it can be found again in the preprocessor's output."""
    return f"0X{key:017X}uLL"


def folded(name: str) -> str:
    return name.replace("_", "").lower()


def find_host_header(kernel: Path) -> Path | None:
    """The header in which an operator project defines this kernel's struct for the host."""
    name = f"{kernel.stem}_tiling.h"
    for header in (kernel.parent.parent / "op_host" / name, kernel.with_name(name)):
        if header.is_file() and b"BEGIN_TILING_DATA_DEF" in header.read_bytes():
            return header
    return None


def declare_for_kernel(structs: Sequence[StructLayout], host_text: str) -> str:
    """The structs of a host's header as its kernel sees them: plain, and outside any namespace."""
    defined = set(re.findall(r"\bstruct\s+alignas\s*\(8\)\s+(\w+)", host_text)) - _LIBRARY_STRUCTS
    found = {struct.name: struct for outer in structs for struct in _with_nested(outer)}
    lines = []
    for struct in (struct for name, struct in found.items() if name in defined):
        fields = " ".join(f"{_declare(field.layout, field.name)};" for field in struct.fields)
        lines.append(f"struct alignas(8) {struct.name} {{ {fields} }};")
        lines.append(f'static_assert(sizeof({struct.name}) == {struct.size}, "host and kernel must agree");')
    return "\n".join(lines)


def _with_nested(struct: StructLayout) -> Iterator[StructLayout]:
    for field in struct.fields:
        if isinstance(field.layout, StructLayout):
            yield from _with_nested(field.layout)
    yield struct


def _declare(layout: Layout, name: str) -> str:
    match layout:
        case ScalarLayout(dtype):
            return f"{'double' if dtype == 'float64' else find_dtype(dtype).cpp} {name}"
        case ArrayOf(element, count):
            return _declare(element, f"{name}[{count}]")
        case StructLayout():
            return f"alignas(8) {layout.name} {name}"
    raise Error(Kind.TYPE, f"the tiling field `{name}` must be a number, an array or a tiling struct")


def refuse_first_generation(chip: str, path: Path) -> None:
    """Raise if `chip` names an Atlas training chip from before the A2, at the first macro that it lacks."""
    if find_soc(chip) is not FIRST_GENERATION:
        return
    text = read_code(path)
    macro = _MACRO.search(mask(text))
    span = macro and Span(str(path), text.count("\n", 0, macro.start()) + 1)
    lack = f"does not support {macro[0]}" if macro else "has no tiling data macros and is not emulated"
    cause = f"{chip} is a first-generation Atlas training chip, which {lack}"
    raise Error(Kind.UNSUPPORTED, cause, span, remedy="build for a later chip, such as Ascend910B1")


def warn_of_tiling_macros(source: Source) -> None:
    """Warn of tiling macros in the preprocessed source of a program that launches with `<<<...>>>`."""
    if found := _EXPANDED_MACRO.search(source.code):
        cause = "CANN has no tiling macros in a direct-launch (`<<<...>>>`) program, so this runs only here"
        remedy = "pass the struct to the kernel by value, or use an operator project or `compile_ascendc`"
        warn(Diagnostic(Kind.UNSUPPORTED, cause, source.span(found.start()), remedy=remedy))
