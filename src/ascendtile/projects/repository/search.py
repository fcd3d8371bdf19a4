"""Finds the host sources of other folders that an operator needs.

A repository links all its host code into one library, so any source may register an operator's functions or
define what they call. Compiling them all would take an hour.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from ascendtile.diagnostics.reading import read_code

from ..sources import SUFFIXES, walk_sources

_OTHER_LAYERS = re.compile(r"op_kernel\w*|framework|examples|fusion_pass|graph_fusion|tiling_sink")
_OTHER_FILES = re.compile(r"fallback|_aicpu|_plugin|_gen_task|_proto_stub")
_ADDED = re.compile(r"^\s*OP_ADD\s*\(\s*(\w+)", re.MULTILINE)
# A registration that begins with one of these serves only CANN's graph engine.
_FOR_A_CALL = r"(?!\s*\)\s*\.\s*(?:OpSelectFormat|CheckSupport|OpExecuteFunc|CalcOpParam|GenerateTask)\b)"
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>|\[abi:\w+\]")
# What CANN's closed libraries define, by the start of a symbol. These use the repository's headers.
_STANDINS = {
    "tuningtiling::OpBankKeyFuncRegistry": "tuning_registries.cpp",
    "tuningtiling::TuningTiling": "tuning_registries.cpp",
    "Ops::NN::LegacyCommonMgr::": "legacy_library.cpp",
}
_MOST_CANDIDATES = 8


def is_host_source(file: Path) -> bool:
    return file.suffix in SUFFIXES and not _OTHER_FILES.search(file.name)


def host_sources_in(folder: Path) -> Iterator[Path]:
    return filter(is_host_source, walk_sources(folder, _OTHER_LAYERS))


def added_types(files: Iterable[Path]) -> set[str]:
    return {op_type for file in files for op_type in _ADDED.findall(read_code(file))}


def registrations(files: Iterable[Path], op_types: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Each macro such as `IMPL_OP_OPTILING` that registers something for these types, with its file."""
    names = "|".join(op_types)
    pattern = re.compile(
        rf'^[ \t]*(\w*(?:IMPL_OP|TILING_TEMPLATE)\w*)\s*\(\s*"?(?:{names})\b{_FOR_A_CALL}', re.MULTILINE
    )
    for file in files:
        text = read_code(file)
        if any(op_type in text for op_type in op_types):
            yield from ((macro, file) for macro in pattern.findall(text))


def defining(folders: Sequence[Path], symbol: str) -> Iterator[Path]:
    """The sources that look as if they defined a demangled symbol, in the folders' order."""
    if standin := next((file for start, file in _STANDINS.items() if symbol.startswith(start)), None):
        yield Path(__file__).with_name("standins") / standin
        return
    owner, name = _last_names(symbol)
    pattern, count = _definition(symbol, name), 0
    for file in (file for folder in folders for file in host_sources_in(folder)):
        text = read_code(file)
        if name in text and owner in text and pattern.search(text):
            yield file
            if (count := count + 1) == _MOST_CANDIDATES:
                return


def _last_names(symbol: str) -> tuple[str, str]:
    """A symbol's own name, after that of its class or namespace."""
    while (shorter := _TEMPLATE_ARGUMENTS.sub("", symbol)) != symbol:
        symbol = shorter
    *_, owner, name = ["", *symbol.partition("(")[0].split()[-1].split("::")]
    return owner, name


def _definition(symbol: str, name: str) -> re.Pattern[str]:
    word = rf"(?<!\w){re.escape(name)}"
    if re.match(r"(?:vtable|typeinfo|VTT) ", symbol):
        return re.compile(rf"{word}::[~\w]+\s*\([^;{{}}]*\{{")
    if "(" in symbol or "::" not in symbol:
        return re.compile(rf"^[^\n;=(]*{word}\s*\([^;{{}}]*\{{", re.MULTILINE)
    return re.compile(rf"^\w[^\n;=(]*{word}\s*[=;({{\[]", re.MULTILINE)
