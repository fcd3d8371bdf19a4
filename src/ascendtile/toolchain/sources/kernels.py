"""Finds the `__global__` functions of a source, and has each tell its launch which cores it needs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ascendtile.diagnostics import Kind, Span
from ascendtile.diagnostics.wording import plural

from .scanning import Source, blank, literal

_GLOBAL = re.compile(r"__global__\b")
_WORKSPACE_PLACE = re.compile(r"struct ascendtile_workspace_at_(\d);")
_KEYWORD = re.compile(r"__(?:(?:global|aicore|vector|cube|kfc_workspace)__\b|(?:mix|schedmode)__\s*(?=\())")
_TYPE_MACRO = re.compile(r"KERNEL_TASK_TYPE(?:_DEFAULT)?\s*(?=\()")
# CANN ignores these on other chips than the 310P, so that one source can serve several.
_OTHER_CHIPS_TYPE = re.compile(r"\bKERNEL_TYPE_(?:AICORE|VECTORCORE|MIX_AICORE|MIX_VECTOR_CORE)\b")
_IS_310P = "::ascendtile::KernelCall{}.arch == 2002"
_ATTRIBUTE = r"\b(?:__mix__|__schedmode__|__attribute__|__launch_bounds__|alignas)\s*(?=\()"
_NAME = re.compile(r"(?<![\w#])([\w#]+)\s*(?:<.*>\s*)?$", re.DOTALL)
_PARAMETER_NAME = re.compile(r"[\w>*&][\s*&]+(\w+)\s*(?:\[.*)?$")

# BiSheng infers a kernel's type from the units that its instructions use.
# `LoadData` is no sign, as vector kernels call their own functions so. The memories that it fills are.
_CUBE_WORK = re.compile(
    r"\b(?:Mmad(?:Impl|Mx|WithSparse)?|Fixpipe|Matmul(?:Impl|Session)?|PIPE_(?:M|MTE1|FIX))\b"
    r"|\bLoadData[23][dD]\w*Params\w*"
    r"|Position\s*::\s*(?:[AB][12]|C[12]|CO1|TSCM)\b|Hardware\s*::\s*L[01]"
)
_VECTOR_WORK = re.compile(
    r"\b(?:VECIN|VECOUT|VECCALC|LCM|__ubuf__|PIPE_V|MatmulSession)\b|Hardware\s*::\s*UB\b"
)
_DEFAULTS_TO_UB = re.compile(r"\b(?:TBuf|LocalMemAllocator)\s*(?:<\s*>|\s\w)")
_GRID_SYNC = re.compile(r"\b(?:SyncAll|CrossCore(?:Set|Wait)Flag)\b")


@dataclass(frozen=True, slots=True)
class FunctionParameter:
    text: str
    """The whole declaration, without its default value."""
    name: str
    """Empty if it has none."""

    @property
    def is_pointer(self) -> bool:
        return bool(re.search(r"[*[]|\bGM_ADDR\b", re.sub(r"<.*>", "", self.text)))


@dataclass(frozen=True, slots=True)
class GlobalFunction:
    """A `__global__` function that a source defines."""

    name: str
    parameters: tuple[FunctionParameter, ...]
    is_template: bool
    span: Span
    attribute: str
    """The kernel type that its attributes give, in C++; empty if they give none."""
    body: tuple[int, int]


def find_kernels(source: Source) -> list[GlobalFunction]:
    kernels: list[GlobalFunction] = []
    attributes: dict[str, str] = {}  # A definition inherits those of an earlier declaration.
    start = 0
    for keyword in _GLOBAL.finditer(source.code):
        if kernels and keyword.start() < kernels[-1].body[1]:
            continue  # A keyword that is repeated, or is in a kernel's body, makes no second kernel.
        opener = _parameters_start(source, keyword.end())
        start = max(start, *(source.code.rfind(end, start, keyword.start()) + 1 for end in ";{}"))
        name = opener and _NAME.search(source.code, keyword.end(), opener)
        if not name or _is_defined_here(source, keyword.start()):
            continue
        if "__aicpu__" in source.code[start:opener]:
            raise source.error(keyword.start(), "AI CPU kernels are not emulated", kind=Kind.UNSUPPORTED)
        attribute = attributes[name[1]] = _attribute(source, start, opener) or attributes.get(name[1], "")
        closer = source.close(opener)
        brace = next(source.outside_brackets("[{;]", closer), None)
        if brace and brace[0] == "{":
            parameters = tuple(_parameters(source, opener + 1, closer - 1))
            is_template = bool(re.search(r"\btemplate\b", source.code[start:opener]))
            body = brace.start(), source.close(brace.start())
            kernels.append(
                GlobalFunction(name[1], parameters, is_template, source.span(name.start()), attribute, body)
            )
    return kernels


def _is_defined_here(source: Source, at: int) -> bool:
    """Whether the word at `at` is the subject of a directive, as in `#define __global__`."""
    line = source.code[source.text.rfind("\n", 0, at) + 1 : at]
    return bool(re.fullmatch(r"\s*#\s*(?:define|undef|ifn?def|.*defined[\s(]*)\s*", line))


def _parameters_start(source: Source, at: int) -> int:
    while found := next(source.outside_brackets(f"{_ATTRIBUTE}|[(;{{]", at), None):
        if len(found[0]) == 1:
            return found.start() if found[0] == "(" else 0
        at = source.close(found.end())
    return 0


def _parameters(source: Source, start: int, end: int) -> Iterator[FunctionParameter]:
    for item in source.split(start, end, angles=True):
        text = source.words(*item).partition("=")[0].strip()
        if text != "void":
            name = _PARAMETER_NAME.search(text)
            yield FunctionParameter(text, name[1] if name else "")


def _attribute(source: Source, start: int, end: int) -> str:
    for keyword in _KEYWORD.finditer(source.code, start, end):
        if keyword[0].startswith("__mix__"):
            return f"::ascendtile::MixOf<{', '.join(_arguments(source, keyword.end(), 2))}>()"
        if keyword[0] in ("__vector__", "__cube__"):
            return "KERNEL_TYPE_AIV_ONLY" if keyword[0] == "__vector__" else "KERNEL_TYPE_AIC_ONLY"
    return ""


def _arguments(source: Source, opener: int, count: int) -> list[str]:
    items = source.split(opener + 1, source.close(opener) - 1)
    if len(items) != count:
        raise source.error(opener, f"{count} {plural(count, 'argument is', 'arguments are')} needed here")
    return [f"({source.words(*item)})" for item in items]


def mark_kernels(
    source: Source,
    kernels: Sequence[GlobalFunction],
    auto_sync: bool = True,
    other_core_code: str | None = None,
) -> None:
    """Begin each kernel with the call that describes it, and remove the keywords that only BiSheng knows.

    `other_core_code` is the same source as the other kind of core sees it, if that differs.
    """
    shared = _without_bodies(source.code, kernels)
    shared_macros = list(_TYPE_MACRO.finditer(shared))
    shared_work = cache(lambda: _work_in(shared) | _work_in(other_core_code or ""))
    for kernel in kernels:
        own, of_310p = _type_macros(source, shared_macros, kernel)
        declared, keyed = _declared_types(source, own)
        declared = kernel.attribute or declared
        kind = keyed + (declared or _infer_type(shared_work() | _work_in(source.code[slice(*kernel.body)])))
        if of_310p:
            default, choices = _declared_types(source, of_310p)
            kind = f"{_IS_310P} ? {choices}{default or 'KERNEL_TYPE_AICORE'} : {kind}"
        flags = ", ".join(
            str(flag).lower() for flag in (bool(declared or keyed), auto_sync, bool(other_core_code))
        )
        names = literal(",".join(parameter.name for parameter in kernel.parameters))
        describe = f" if (::ascendtile::Describe({{{kind}, {flags}, {names}}})) return;"
        source.insert(kernel.body[0] + 1, describe + _split_workspace(source, kernel))
    for pattern in (_KEYWORD, _TYPE_MACRO):
        for found in pattern.finditer(source.code):
            if not _is_defined_here(source, found.start()):
                has_arguments = pattern is _TYPE_MACRO or found[0].startswith(("__mix", "__sched"))
                source.replace(found.start(), source.close(found.end()) if has_arguments else found.end())


def _split_workspace(source: Source, kernel: GlobalFunction) -> str:
    """The parameter that starts with the system workspace, if any, is moved on to the user's part."""
    chosen = [item for item in kernel.parameters if "__kfc_workspace__" in item.text]
    if not chosen and (place := _WORKSPACE_PLACE.search(source.text)):
        chosen = list(kernel.parameters[-int(place[1]) :])
    name = chosen[0].name if chosen else ""
    return name and f" ::ascendtile::SplitWorkspace({name});"


def _without_bodies(code: str, kernels: Sequence[GlobalFunction]) -> str:
    """The code that any of the kernels may call."""
    pieces, done = [], 0
    for start, end in (kernel.body for kernel in kernels):
        pieces += [code[done:start], blank(code[start:end])]
        done = end
    return "".join([*pieces, code[done:]])


def _type_macros(
    source: Source, shared_macros: list[re.Match[str]], kernel: GlobalFunction
) -> tuple[list[re.Match[str]], list[re.Match[str]]]:
    """The macros that give the kernel's types on chips with separate cores, and those for the 310P.

    BiSheng reads the macros as declarations: where they stand in the kernel does not matter.
    """
    macros = list(_TYPE_MACRO.finditer(source.code, *kernel.body))
    if not macros and not kernel.attribute:
        macros = shared_macros
    macros = [macro for macro in macros if not _is_defined_here(source, macro.start())]
    of_310p = [it for it in macros if _OTHER_CHIPS_TYPE.search(source.code, it.end(), source.close(it.end()))]
    return [macro for macro in macros if macro not in of_310p], of_310p


def _declared_types(source: Source, macros: list[re.Match[str]]) -> tuple[str, str]:
    """The default type, and the start of a C++ conditional that gives a type for each tiling key."""
    defaults = [_arguments(source, macro.end(), 1)[0] for macro in macros if "DEFAULT" in macro[0]]
    keyed = [_arguments(source, macro.end(), 2) for macro in macros if "DEFAULT" not in macro[0]]
    choices = "".join(f"::ascendtile::TilingKey() == {key} ? {kind} : " for key, kind in keyed)
    return next(iter(defaults), ""), choices


def _work_in(code: str) -> set[re.Pattern[str]]:
    return {sign for sign in (_CUBE_WORK, _VECTOR_WORK, _DEFAULTS_TO_UB, _GRID_SYNC) if sign.search(code)}


def _infer_type(work: set[re.Pattern[str]]) -> str:
    cube, vector = _CUBE_WORK in work, _VECTOR_WORK in work or _DEFAULTS_TO_UB in work
    if cube and vector:
        return "KERNEL_TYPE_MIX_AIC_1_2"
    unit = "AIC" if cube else "AIV"
    return f"KERNEL_TYPE_MIX_{unit}_1_0" if _GRID_SYNC in work else f"KERNEL_TYPE_{unit}_ONLY"
