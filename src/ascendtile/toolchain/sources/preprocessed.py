"""Rewrites the preprocessor's output, in which macros, includes and conditionals are already settled."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from ascendtile.diagnostics.reading import read_code
from ascendtile.hardware import Arch

from .call_values import forward_call_values
from .device_code import device_functions
from .kernels import GlobalFunction, find_kernels, mark_kernels
from .launches import mark_launches
from .leaked_constants import supply_leaked_constants
from .scanning import Marker, Source, blank, line_markers, mask
from .simt import rewrite_simt
from .variables import list_core_locals, settle_gm_keywords

KERNEL_MARK = "__attribute__((/*kernel*/))"
"""Stands before each kernel, as a place for a build to give it an attribute."""

_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_KEPT_KEYWORD = re.compile(r"__(?:global|aicore|ubuf)__\b")
# What BiSheng's own `__aicore__` and `__host__ __aicore__` expand to.
_DEVICE_ATTRIBUTE = re.compile(
    r"\[(?: *host *, *aicore| *aicore *, *host|(?:(?<=inline\[)|(?<=inline \[)|(?<=__ \[)) *aicore) *\]"
    r"|(?:^ *|(?<=static ))\[aicore\]",
    re.MULTILINE,
)
_UB_POINTER = r"[\w\s]*\b__ubuf__\b[\w\s:<>,]*\*\s*"
_NAMED_UB_CAST = re.compile(rf"\breinterpret_cast(?=\s*<{_UB_POINTER}>)")
_PLAIN_UB_CAST = re.compile(rf"(?:[-+*=?:,;(){{]|\breturn)\s*(?=(\({_UB_POINTER}\))\s*[\w(&])")
_FUNCTION_SCOPE = (
    " const ::ascendtile::registers::FunctionScope ascendtile_function;"
    " if (ascendtile_function.IsSkipped()) return;"
)
_CORE_NAME = re.compile(r"__DAV_(?:C220_|C310_)?(?:CUBE|VEC)__|SPLIT_CORE_(?:CUBE|VEC)|g_coreType")
_RUN_TIME_TEST = re.compile(r"\bif\s*\([^;{}()]*g_coreType")
_SPECIALISATION = re.compile(r"template\s*<\s*>")
_CLASS_HEAD = re.compile(r"(?:class|struct)\s+\w+\s*(?:[<:][^;{}()]*|final\s*)?\{")
_BUILTIN_FLOAT = re.compile(r"__(?<!\w__)(?:bf|fp)16\b")
_ADDRESS_MEMBER = re.compile(r"address_(?<!\waddress_)\b")
_MEMORY_BUILTIN = re.compile(r"\b__(?=builtin_mem(?:cpy|move|set)\b)")
_PRINTF = re.compile(r"printf(?<!\wprintf)\s*\(")
_BEFORE_BARE_CALL = re.compile(r"(?:[;{}(),?]|[^:]:|&&|\|\||\belse|\bdo|\breturn)$")


@dataclass(frozen=True, slots=True)
class Scan:
    """A preprocessed file. In `source.code`, all but the user's own code is blanked out."""

    source: Source
    files: tuple[str, ...]
    """The user's files that went into it."""
    kernels: tuple[GlobalFunction, ...]


def scan_preprocessed(text: str, own_folders: Sequence[str]) -> Scan:
    """Headers under `own_folders` are, like the system's, not the user's."""
    text = _DEVICE_ATTRIBUTE.sub(" __aicore__ ", text)
    markers = [*line_markers(text), Marker(len(text), len(text), "<end>", 0, "")]
    system = {marker.file for marker in markers if marker.flags.split()[:2] == ["1", "3"]}
    code = [blank(text[: markers[0].start])]
    files: dict[str, None] = {}
    for marker, following in pairwise(markers):
        if marker.file in system or marker.file.startswith(("<", *own_folders)):
            code.append(" " * (following.start - marker.start))
        elif not marker.file.endswith("//"):
            files[marker.file] = None
            stretch = mask(text[marker.start : following.start])
            code.append(_DIRECTIVE.sub(lambda found: blank(found[0]), stretch))
        else:  # With `-g`, GCC names the working directory like this.
            code.append(blank(text[marker.start : following.start]))
    source = Source(*settle_gm_keywords(text, "".join(code)))
    return Scan(source, tuple(files), tuple(find_kernels(source)))


def depends_on_core(scan: Scan, arch: Arch) -> bool:
    """Whether the source needs to know at compile time which kind of core it is for."""
    if arch.is_unified:
        # A kernel runs on the 310P's Vector Cores only if its type says so.
        if len(arch.cores) == 1 or "KERNEL_TYPE_MIX_VECTOR_CORE" not in scan.source.code:
            return False
        return any("__DAV_M200" in read_code(file) for file in map(Path, scan.files) if file.is_file())
    for file in map(Path, scan.files):
        text = read_code(file) if file.is_file() else ""
        if _CORE_NAME.search(text) and _CORE_NAME.search(_RUN_TIME_TEST.sub("", mask(text))):
            return True
    return False


def specialises_in_class(source: Source) -> bool:
    """Whether a member template is specialised inside its class, which C++17 allows and GCC refuses."""
    places = [found.start() for found in _SPECIALISATION.finditer(source.code)]
    bodies = (found.end() - 1 for found in _CLASS_HEAD.finditer(source.code)) if places else ()
    return any(bisect(places, start) < bisect(places, source.partner(start) or start) for start in bodies)


def rewrite_preprocessed(scan: Scan, auto_sync: bool = True, other_core: Scan | None = None) -> int:
    """Record the edits in `scan.source`, and return the number of launches."""
    source = scan.source
    supply_leaked_constants(source)
    mark_kernels(source, scan.kernels, auto_sync, other_core.source.code if other_core else None)
    for keyword in re.finditer(r"__global__\b", source.code):
        source.insert(keyword.start(), KERNEL_MARK)
    _qualify_printf(source)
    _open_vector_functions(source)
    rewrite_simt(source)
    _mark_ub_pointers(source)
    _call_memory_builtins(source)
    forward_call_values(source)
    list_core_locals(source)
    _rename_builtin_floats(source)
    _call_for_addresses(source)
    for keyword in _KEPT_KEYWORD.finditer(source.text):
        # Remove the keywords in our own headers too, but not in a literal, which has a quote earlier on the
        # line.
        line = source.text[source.text.rfind("\n", 0, keyword.start()) + 1 : keyword.start()]
        if source.code[keyword.start()] == " " and '"' not in line:
            source.replace(*keyword.span())
    return mark_launches(source)


def _open_vector_functions(source: Source) -> None:
    """A `__simd_vf__` function runs on the vector unit even if it is called directly."""
    for keyword in re.finditer(r"\b__simd_vf__\b", source.code):
        source.replace(*keyword.span())
        body = next(source.outside_brackets("[{;]", keyword.end()), None)
        if body and body[0] == "{":
            source.insert(body.end(), _FUNCTION_SCOPE)


def _mark_ub_pointers(source: Source) -> None:
    """An address in UB is an offset, so a cast to a pointer must find the core's memory."""
    if "__ubuf__" not in source.code:
        return
    for cast in _NAMED_UB_CAST.finditer(source.code):
        source.replace(*cast.span(), " ::ascendtile::UbCast")
    for cast in _PLAIN_UB_CAST.finditer(source.code):
        source.insert(cast.end(1), "(::ascendtile::UbPointer)")
    for keyword in re.finditer(r"\b__ubuf__\b", source.code):
        source.replace(*keyword.span())


def _rename_builtin_floats(source: Source) -> None:
    for builtin in _BUILTIN_FLOAT.finditer(source.code):
        source.replace(*builtin.span(), "bfloat16_t" if builtin[0] == "__bf16" else "half")


def _call_for_addresses(source: Source) -> None:
    """See `AddressLoan` in `ascendtile/framework/tensors.h`. A source may have an `address_` of its own."""
    uses = list(_ADDRESS_MEMBER.finditer(source.code))
    if all(source.code.endswith((".", "->"), 0, use.start()) for use in uses):
        for use in uses:
            source.replace(*use.span(), "Address()")


def _call_memory_builtins(source: Source) -> None:
    """See `ascendtile/host/prelude.h`."""
    for start, end in device_functions(source) if "__builtin_mem" in source.code else ():
        for prefix in _MEMORY_BUILTIN.finditer(source.code, start, end):
            source.replace(*prefix.span(), "ascendtile_")


def _qualify_printf(source: Source) -> None:
    """BiSheng has one `printf` for device code and another for the host's."""
    calls = [call.start() for call in _PRINTF.finditer(source.code)]
    calls = [at for at in calls if _BEFORE_BARE_CALL.search(source.code[:at].rstrip()[-8:])]
    bodies = list(device_functions(source)) if calls else []
    for at in calls:
        on_device = any(start < at < end for start, end in bodies)
        source.insert(at, " ::AscendC::" if on_device else " ::")
