"""Reduces a C++ compiler's log to its first error, at the user's line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Note, Span
from ascendtile.diagnostics.reading import is_utf16
from ascendtile.diagnostics.wording import first_few

from .unsupported import SUPPORTED, explain_part

_CRASH = "internal compiler error"
_LOCATED = re.compile(rf"^(.+?):(\d+):(?:\d+:)? +(?:({_CRASH}|fatal error|error|warning|note): )?(.*)$")
_INCLUDED_FROM = re.compile(r"^(?:In file included| +) from (.+?):(\d+)[:,]")
_SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/", "/usr/bin/../", "<")
_CANN_SCOPE = r"(?:AscendC|ascendtile|matmul|matmul_tiling|platform_ascendc|optiling|gert|ge|fe)\b"

# GCC's wordings, then Clang's.
_ABSENT = tuple(
    re.compile(pattern)
    for pattern in (
        r"'(?P<name>\w+)' is not a member of '(?P<scope>[^']+)'",
        r"'(?P<name>\w+)' in (?:namespace )?'(?:class |struct )?(?P<scope>[^']+)'.* does not name a",
        r"'(?:\w+ = )?(?:const )?(?:class |struct )(?P<scope>[^']+)'.* has no member named '(?P<name>\w+)'",
        r"'(?:(?P<scope>[\w:]+)::)?(?P<name>\w+)' (?:has not been|was not) declared",
        r"there are no arguments to '(?P<name>\w+)' that depend",
        r"^'(?P<name>\w+)' (?:does not name a type|is not a namespace-name)",
        r"no (?:member|type|template) named '(?P<name>\w+)'(?: in (?:namespace )?'(?P<scope>[^']+)')?",
        r"(?:use of undeclared identifier|unknown type name) '(?P<name>\w+)'",
    )
)
_UTF16_MARK = re.compile(r"byte order mark detected in '(.*)', but")
_NO_OVERLOAD = re.compile(r"no matching (?:member )?(?:function|constructor) for \w+ (?:to|of) '(.+)'")
_NO_HEADER = re.compile(r"error: (?:(\S.*): No such file or directory|'(.+)' file not found)")
_UNDEFINED = re.compile(r"undefined (?:reference to [`'](.+)'|symbol: (.+))")
_HEADER_REMEDIES = {
    "aclnn_": "name its operator project's folder too",
    "nlohmann/": "install nlohmann's JSON library (on Debian, `apt install nlohmann-json3-dev`)",
    "gtest/": "install GoogleTest (on Debian, `apt install libgtest-dev`)",
    "gmock/": "install GoogleMock (on Debian, `apt install libgmock-dev`)",
}
_HOST_CALL = re.compile(r"acl[A-Za-z]|ACL_|rt[A-Z]")


class _Message(NamedTuple):
    span: Span
    severity: str
    """Empty for a step of GCC's trace of instantiations or includes."""
    text: str


def missing_header(log: str) -> str | None:
    found = _NO_HEADER.search(log)
    return found and (found[1] or found[2])


def explain(log: str, own_folders: Sequence[str] = ()) -> Error:
    """The error to show for a failed build. Files under `own_folders` are not the user's."""
    log = log.replace("\u2018", "'").replace("\u2019", "'")
    messages = _read_messages(log)
    errors = [at for at, message in enumerate(messages) if message.severity.endswith("error")]
    if not errors:
        return _explain_link(log)
    # GCC reads `void f(Unknown x)` as a variable, and says so before it names the type.
    if len(errors) > 1 and messages[errors[0]].text.endswith("declared void"):
        del errors[0]
    first = messages[errors[0]]
    # GCC traces an error before it, innermost first; Clang in the notes after it.
    before = [message for message in messages[: errors[0]] if not message.severity]
    after = [message for message in messages[errors[0] + 1 : [*errors, None][1]] if message.severity]
    requests = [message for message in after if "requested here" in message.text]
    trace = sorted([*before, *requests], key=lambda step: not step.text)
    foreign = (*_SYSTEM_FOLDERS, *own_folders)
    span = next((step.span for step in (first, *trace) if not step.span.file.startswith(foreign)), first.span)
    if first.severity == _CRASH:
        return Error(Kind.TOOLCHAIN, f"the C++ compiler crashed on this code: {first.text}", span)
    # GCC stumbles in the file; Clang names it where it is included.
    file = marked[1] if (marked := _UTF16_MARK.search(first.text)) else span.file
    if is_utf16(Path(file)):
        cause = "the file is saved as UTF-16, which a C++ compiler cannot read"
        return Error(Kind.SYNTAX, cause, Span(file, 1), remedy="save it as UTF-8")
    form = _NO_OVERLOAD.search(first.text)
    if form and any(candidate.span.file.startswith(tuple(own_folders)) for candidate in after):
        cause = f"the emulator has no form of this call for these arguments: `{_shorten(form[1])}`"
        return Error(Kind.TYPE, cause, span, remedy="check the arguments and their types")
    if header := missing_header(f"error: {first.text}"):
        remedies = (remedy for start, remedy in _HEADER_REMEDIES.items() if header.startswith(start))
        remedy = next(remedies, "add its folder with `-I`")
        lost = Error(Kind.NAME, f"cannot find the header {header}", span, remedy=remedy)
        return explain_part(header, span) or lost
    notes = [Note(first.span, "the compiler found it here")] if span != first.span else []
    return _explain_absence(first.text, span) or Error(Kind.SYNTAX, _shorten(first.text), span, notes)


def _read_messages(log: str) -> list[_Message]:
    messages = []
    for line in log.splitlines():
        if found := _INCLUDED_FROM.match(line):
            messages.append(_Message(Span(found[1], int(found[2])), "", ""))
        elif not line.startswith(" ") and (found := _LOCATED.match(line)):
            messages.append(_Message(Span(found[1], int(found[2])), found[3] or "", found[4]))
    return messages


def _explain_absence(text: str, span: Span) -> Error | None:
    found = next(filter(None, (pattern.search(text) for pattern in _ABSENT)), None)
    if found is None:
        return None
    name, scope = found["name"], found.groupdict().get("scope") or ""
    full = f"{_shorten(scope)}::{name}" if scope else name
    # An operator's definition is the user's class, and inherits what it asks for.
    owned = name if scope.startswith("ops::") else full
    if (owned == name or re.match(_CANN_SCOPE, scope)) and (error := explain_part(owned, span)):
        return error
    if re.match(_CANN_SCOPE, scope or name) or (not scope and _HOST_CALL.match(name)):
        return Error(Kind.UNSUPPORTED, f"the emulator does not provide `{full}`", span, remedy=SUPPORTED)
    if scope:
        return Error(Kind.NAME, text, span)
    remedy = f"if it is a name of CANN's, the emulator lacks it; {SUPPORTED}"
    return Error(Kind.NAME, f"`{name}` is not declared", span, remedy=remedy)


def _explain_link(log: str) -> Error:
    names = list(dict.fromkeys(gnu or llvm for gnu, llvm in _UNDEFINED.findall(log)))
    if "main" in names:
        return Error(Kind.NAME, "the program has no `main`", remedy="add one, or pass `-shared` or `-c`")
    if names:
        listed = first_few([f"`{name}`" for name in names], 5)
        return Error(Kind.NAME, f"nothing defines {listed}", remedy="pass the file or library that does")
    return Error(Kind.TOOLCHAIN, "the C++ compiler failed\n" + "\n".join(log.strip().splitlines()[:20]))


def as_users_spell(text: str) -> str:
    """`text`, with the types in it named as a source names them."""
    text = re.sub(r"(?:ascendtile::)?Float16<(?:ascendtile::)?HalfFormat> ?", "half", text)
    text = re.sub(r"(?:ascendtile::)?Float16<(?:ascendtile::)?BFloatFormat> ?", "bfloat16_t", text)
    return re.sub(r"(?:\(anonymous namespace\)|\{anonymous\})::", "", text).replace(
        "ascendtile::Int4", "int4b_t"
    )


def _shorten(text: str) -> str:
    text = (
        as_users_spell(text).replace("half::Float16(", "half(").replace("bfloat16_t::Float16(", "bfloat16_t(")
    )
    return re.sub(r" \{aka '[^']*'\}| \(aka '[^']*'\)", "", text)
