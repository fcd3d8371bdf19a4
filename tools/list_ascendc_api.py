"""Writes docs/ascendc/api.md from the names that the emulator's headers declare."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ascendtile.emulator import INCLUDE_DIR
from ascendtile.toolchain.compiler import find_host_compiler
from ascendtile.toolchain.sources.preprocessed import scan_preprocessed
from ascendtile.toolchain.sources.scanning import Source

PAGE = Path(__file__).parents[1] / "docs/ascendc/api.md"
INTRODUCTION = """\
# The Ascend C that the emulator provides

`python tools/list_ascendc_api.py` writes this page from the emulator's headers. Huawei's API reference gives
each call's parameters. Constants and the members of classes are not listed. A form or dtype that
[a chip](chips.md) lacks is refused when it runs. [Ascend C programs](programs.md#limits) names what is
missing.
"""
# By the start of a header's path; the first that fits applies.
SECTIONS = {
    "ascendtile/core.h": "Tensors, memory, copies and sync",
    "ascendtile/framework/": "Tensors, memory, copies and sync",
    "ascendtile/vector/": "The vector unit",
    "ascendtile/cube/": "The cube core",
    "ascendtile/registers/": "Vector functions of the Ascend 950",
    "ascendtile/simt/": "SIMT functions of the Ascend 950",
    "ascendtile/library/": "High-level calls",
    "ascendtile/internals/": "Names that Huawei's operators use",
    "op_kernel/": "Names that Huawei's operators use",
    "ascendtile/tiling/": "Tiling",
    "": "Launching, and the host",
}
# A header that only the 950 can include, the chip's counterpart of `storage.h`, and what `ascendtile cc` puts
# before a source.
SKIPPED = ("c_api/asc_simd.h", "ascendtile/tiling/device.h", "ascendtile/host/prelude.h")

SCOPE = re.compile(r'(?:inline )?namespace ?([\w:]*)|extern "')
TYPE = re.compile(r"(?:enum(?: class)?|class|struct|union) (\w+)|using (\w+) ?=|typedef .*\b(\w+)$")
CALL = re.compile(r"[^=(]*?(?<![\w:])(?!operator)(\w+) ?\(|using [\w:]*::(\w+)$")
NOISE = re.compile(
    r"\[\[.*?\]\]|\b(?:__attribute__|decltype|alignas) ?\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)


class Name(NamedTuple):
    header: str
    kind: str
    text: str


def preprocess(*flags: str) -> str:
    """The compiler's output for a file that includes every header."""
    headers = sorted(str(path.relative_to(INCLUDE_DIR)) for path in INCLUDE_DIR.rglob("*.h"))
    wanted = ["kernel_operator.h", *(header for header in headers if header not in SKIPPED)]
    includes = [flag for header in wanted for flag in ("-include", str(INCLUDE_DIR / header))]
    command = ["-E", "-x", "c++", "-std=c++17", "-w", "-I", str(INCLUDE_DIR), *flags, *includes, "/dev/null"]
    return find_host_compiler().run(command, Path("/"))


def header_of(file: str) -> str:
    path = Path("/", file).resolve()
    return str(path.relative_to(INCLUDE_DIR)) if path.is_relative_to(INCLUDE_DIR) else ""


def declarations(source: Source, start: int, end: int, scope: str = "") -> Iterator[tuple[int, str, str]]:
    """The offset, namespace and head of each declaration that is not inside a class or function."""
    while found := next(source.outside_brackets("[{;]", start, end), None):
        head = source.words(start, found.start())
        start = source.close(found.start()) if found[0] == "{" else found.end()
        if found[0] == "{" and (inner := SCOPE.fullmatch(head)):
            yield from declarations(
                source, found.end(), start - 1, scope + (inner[1] + "::" if inner[1] else "")
            )
        else:
            yield found.start(), scope, head


def without_templates(head: str) -> str:
    head = NOISE.sub("", head)
    while (shorter := re.sub(r"(?:template ?)?<(?:[^<>()]|\([^()]*\))*>", "", head)) != head:
        head = shorter
    return " ".join(head.split())


def declared_names() -> Iterator[Name]:
    source = scan_preprocessed(preprocess(), ()).source
    for at, scope, head in declarations(source, 0, len(source.code)):
        if "ascendtile::" in scope or head.startswith("static_assert"):
            continue
        for kind, pattern in (("Types", TYPE), ("Calls", CALL)):
            if found := pattern.match(without_templates(head)):
                name = scope.removeprefix("AscendC::") + next(filter(None, found.groups()))
                yield Name(header_of(source.span(at).file), kind, name)
                break


def macro_names() -> Iterator[Name]:
    listing = preprocess("-dD", "-DASCENDTILE_KEEP_KEYWORDS")
    defined, file = {}, ""
    for marker, action, name in re.findall(r'^(?:# \d+ "(.*)"|#(define|undef) (\w+))', listing, re.M):
        file = marker or file
        defined[name] = file if action == "define" else ""
    return (Name(header_of(file), "Macros", name) for name, file in defined.items() if file)


def purpose(header: str) -> str:
    """The first sentence of the header's opening comment."""
    opening = re.match(r"(?://.*\n)+", (INCLUDE_DIR / header).read_text())
    text = " ".join(opening[0].replace("//", "").split()) if opening else header
    return re.split(r"\.(?: |$)", text)[0]


def render() -> str:
    headers: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for header, kind, text in [*declared_names(), *macro_names()]:
        if header and not re.match(r"ascendtile|__assert|Std::(?:Converts|References)", text, re.IGNORECASE):
            headers[header][kind].add(text)
    types = {name for kinds in headers.values() for name in kinds["Types"]}
    rows = defaultdict(list)
    for header, kinds in sorted(headers.items()):
        title = next(title for start, title in SECTIONS.items() if header.startswith(start))
        kinds["Calls"] -= types  # A using-declaration does not say which it names.
        lists = (f"{kind}: `{'`, `'.join(sorted(names))}`" for kind, names in sorted(kinds.items()) if names)
        rows[title].append(f"| {purpose(header)} | {'<br>'.join(lists)} |\n")
    titles = dict.fromkeys(SECTIONS.values())
    tables = (f"\n## {title}\n\n| Topic | Names |\n|---|---|\n{''.join(rows[title])}" for title in titles)
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(render())
