"""Rewrites what BiSheng adds to C++ for the 950's SIMT functions, and for `__ubuf__` arrays."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ascendtile.diagnostics import Kind

from .device_code import SIMT_KEYWORD, device_functions
from .scanning import Source

_SIMT = "::ascendtile::simt::"
_MOST_THREADS = "2048"
_BOUND = re.compile(r"\b__launch_bounds__\s*\(")
_BUILTIN = re.compile(r"(?<![\w.:])(?<!->)(threadIdx|blockIdx|blockDim|gridDim)(?=\s*\.\s*[xyz]\b)")
_WARP_CALL = (
    r"(?:asc_|__)(?:all|any|ballot|activemask|shfl(?:_up|_down|_xor)?|reduce_(?:add|max|min))"
    r"|Warp\w+Sync|WarpActiveMask|Uni"
)
_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"
_UB_ARRAY = re.compile(
    rf"(?<=[;{{}}])\s*(?P<whole>(?P<storage>(?:extern|static)\s+)?(?:{_ATTRIBUTE}\s*|volatile\s+)*__ubuf__\b"
    rf"(?P<rest>(?:{_ATTRIBUTE}|\[[^;\]]*\]|[\w\s:<>,])*));"
)
_DECLARED_NAME = re.compile(rf"(\w+)\s*(?:\[[^\]]*\]\s*|{_ATTRIBUTE}\s*)*$")


class _Function(NamedTuple):
    name: str
    is_entry: bool
    bound: str
    body: tuple[int, int] | None


def rewrite_simt(source: Source) -> None:
    if "StaticUb(" not in source.text:
        return  # The source is for another chip.
    _place_ub_arrays(source)
    functions = list(_simt_functions(source))
    if not functions:
        return
    _name_builtins(source)
    bounded = {function.name for function in functions if function.bound and not function.body}
    warp_call = _calls_that_reach_a_warp(source, functions)
    for name, is_entry, bound, body in functions:
        if body and is_entry:
            # An earlier declaration's bound may name what the definition cannot see.
            bound = bound or (_MOST_THREADS if name in bounded else "")
            source.insert(body[0] + 1, f" {_SIMT}EnterThread({bound});")
        if body and warp_call.search(source.code, *body):
            if not is_entry:
                source.insert(body[0] + 1, f" const {_SIMT}Callee ascendtile_callee;")
            _mark_reconvergence(source, body, warp_call)


def _simt_functions(source: Source) -> Iterator[_Function]:
    """Takes out their keywords."""
    done = 0
    for keyword in SIMT_KEYWORD.finditer(source.code):
        source.replace(*keyword.span())
        brace = next(source.outside_brackets("[{;]", keyword.end()), None)
        if not brace or keyword.start() < done:
            continue
        done = brace.start()
        start = max(source.code.rfind(end, 0, keyword.start()) for end in ";{}") + 1
        bound = ""
        if found := _BOUND.search(source.code, start, done):
            closer = source.close(found.end() - 1)
            bound = source.words(found.end(), closer - 1)
            source.replace(found.start(), closer)
        opener = source.partner(source.code.rfind(")", 0, done)) or done
        name = re.search(r"(\w*)\s*(?:<[^()]*>\s*)?$", source.code[start:opener])
        body = (done, source.close(done)) if brace[0] == "{" else None
        yield _Function(name[1] if name else "", "__simt_vf__" in source.code[start:done], bound, body)


def _name_builtins(source: Source) -> None:
    """A kernel itself has no threads, so there the names stay undeclared."""
    for start, end in device_functions(source):
        code = source.code[start:end]
        for use in _BUILTIN.finditer(code) if "__global__" not in code else ():
            if not re.search(rf"\b[dD]im3\s*&?\s*{use[1]}\b", code):
                source.replace(start + use.start(), start + use.end(), f" {_SIMT}{use[1]}()")


def _calls_that_reach_a_warp(source: Source, functions: list[_Function]) -> re.Pattern[str]:
    names: set[str] = set()
    while True:
        pattern = re.compile(rf"\b(?:{'|'.join([_WARP_CALL, *sorted(names)])})\s*[(<]")
        found = {it.name for it in functions if it.name and it.body and pattern.search(source.code, *it.body)}
        if found <= names:
            return pattern
        names |= found


def _mark_reconvergence(source: Source, body: tuple[int, int], warp_call: re.Pattern[str]) -> None:
    """The lanes that a branch or a loop has parted meet again at its end, as they do on the chip."""
    for keyword in re.compile(r"\b(?:(if(?:\s+constexpr)?|for|while|switch)\s*\(|(else|do)\b)").finditer(
        source.code, *body
    ):
        after = source.close(keyword.end() - 1) if keyword[1] else keyword.end()
        brace = re.compile(r"\s*\{").match(source.code, after)
        if not brace:
            continue
        end = source.close(brace.end() - 1)
        if keyword[2] != "else" and not warp_call.search(source.code, keyword.start(), end):
            continue
        if (keyword[1] or keyword[2]) in ("for", "while", "do"):
            last_line = source.span(end - 1).line
            source.insert(brace.end(), f" const {_SIMT}Iteration ascendtile_iteration({last_line});")
        if keyword[2] != "do" and not re.compile(r"\s*(?:else|while)\b").match(source.code, end):
            source.insert(end, f" {_SIMT}EndBlock();")


def _place_ub_arrays(source: Source) -> None:
    """Each declaration becomes one of types, and each of its names a reference into UB."""
    declarations = list(_UB_ARRAY.finditer(source.code)) if "__ubuf__" in source.code else []
    bodies = list(device_functions(source)) if declarations else []
    for declaration in declarations:
        at = declaration.start("whole")
        if not any(start < at < end for start, end in bodies):
            cause = "a __ubuf__ array is emulated only within a function"
            raise source.error(at, cause, "declare it in each function that uses it", Kind.UNSUPPORTED)
        storage = declaration["storage"] or ""
        source.replace(at, at + len(storage), "typedef ")
        for start, end in source.split(*declaration.span("rest"), angles=True):
            if name := _DECLARED_NAME.search(source.code, start, end):
                source.insert(name.start(1), "ascendtile_type_")
                source.insert(declaration.end(), _reference(name[1], storage.startswith("extern")))


def _reference(name: str, is_dynamic: bool) -> str:
    kind, key = f"ascendtile_type_{name}", f"ascendtile_key_{name}"
    if is_dynamic:
        return f" {kind}& {name} = *({kind}*){_SIMT}DynamicUb();"
    memory = f"{_SIMT}StaticUb(&{key}, sizeof({kind}), __alignof__({kind}))"
    return f" static char {key}; {kind}& {name} = *({kind}*){memory};"
