"""Checks that host code means what it does on the chip, where it does not see the macros of device code.

BiSheng compiles a source once for the host and once for each kind of core. The emulator's build serves the
host and the vector cores at once, so it is compared with the source as the host would see it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span
from ascendtile.diagnostics.reading import read_code

from .conditionals import find_conditionals
from .device_code import find_device_code
from .host_code import Item, host_items, launching_lines
from .preprocessed import Scan
from .scanning import mask

_DEVICE_MACRO = re.compile(
    r"\b(?:__NPU_ARCH__|__CCE_AICORE__|__DAV_\w+|SPLIT_CORE_(?:CUBE|VEC)|ASCEND_IS_(?:NOT_)?AI[CV]|g_coreType)\b"
)


def names_device_macro(scan: Scan) -> bool:
    return any(_DEVICE_MACRO.search(text) for text in _texts(scan.files).values())


class LostCode(NamedTuple):
    diagnostic: Diagnostic
    is_certain: bool
    """False if the lost statements launch nothing and nothing replaces them, which may be harmless."""


class Views:
    """One source as the host sees it, and as each kind of core does. We run the first core's view."""

    def __init__(self, host: Scan, cores: Sequence[Scan]) -> None:
        device = find_device_code([scan.source for scan in cores], ())
        self.has_device_code = bool(device.lines)
        self._texts = _texts(file for scan in (host, *cores) for file in scan.files)
        self._conditionals = cache(lambda file: find_conditionals(self._texts.get(file, "")))
        self._host = _lines(host_items(host.source, device.lines))
        self._cores = [host_items(scan.source, device.lines) for scan in cores]

    def lost_code(self) -> LostCode | None:
        """Find a line of host code that is compiled only with the device's macros, or changes with them."""
        for at, items in enumerate(self._cores):
            launching = launching_lines(items)
            # A file with no device code is built as the host sees it, so only its statements can be lost.
            items = [item for item in items if self.has_device_code or item.is_root or item.launches]
            lost = [span for span, code in _lines(items).items() if self._differs(span, code)]
            if launch := next((span for span in lost if span in launching and span not in self._host), None):
                return self._lost(launch, "on the chip this launch never happens", is_certain=True)
            # The host never runs another core's build, so only the launches in that build matter.
            if lost and at == 0:
                statements = _lines(item for item in items if item.is_function).keys() - self._host
                is_certain = bool(set(lost) - statements or self.missing_lines())
                effect = "is not the same" if lost[0] in self._host else "is left out"
                return self._lost(lost[0], f"on the chip this host code {effect}", is_certain)
        return None

    def _differs(self, span: Span, code: str) -> bool:
        if span not in self._host:
            return True
        return code != self._host[span] and (
            self.has_device_code or bool(_DEVICE_MACRO.search(self._text(span)))
        )

    def _lost(self, span: Span, effect: str, is_certain: bool) -> LostCode:
        remedy = "keep the test inside device functions; the host can ask `aclrtGetSocName`"
        return LostCode(self._describe(span, Kind.ILLEGAL, effect, remedy), is_certain)

    def missing_lines(self) -> list[Span]:
        """The lines of host code that are compiled only without the device's macros."""
        ours = _lines(self._cores[0])
        return [span for span in self._host if span not in ours]

    def with_host_branches(self, file: str) -> str:
        """The file's text, edited so that every view compiles the `#if` branches that only the host takes."""
        text, wanted = self._texts[file], [span.line for span in self.missing_lines() if span.file == file]
        for conditional in self._conditionals(file):
            opening, *rest, closing = conditional.directives
            inside = text[opening.end : closing.start]
            only_includes = not re.sub(r"#\s*include.*|\s", "", mask(inside))
            is_negated = re.search(r"ifndef|!\s*defined", opening.text)
            for_host = any(map(conditional.holds, wanted)) or (only_includes and is_negated)
            if for_host and _DEVICE_MACRO.search(opening.text) and all("else" in it.text for it in rest):
                for directive in opening, *rest, closing:
                    blanked = re.sub(r".", " ", text[directive.start : directive.end])
                    text = text[: directive.start] + blanked + text[directive.end :]
        return text

    def refuse_missing_code(self) -> None:
        for span in self.missing_lines():
            effect = "only the host is given this code, which the emulator cannot build apart"
            found = self._describe(span, Kind.UNSUPPORTED, effect, "move it to a file with no device code")
            raise Error(found.kind, found.cause, found.span, found.notes, found.remedy)

    def _describe(self, span: Span, kind: Kind, effect: str, remedy: str) -> Diagnostic:
        place, macro = next(self._causes(span), (span, "a macro that it depends on"))
        cause = f"{macro} has a meaning only in device code, and host code depends on it"
        return Diagnostic(kind, cause, place, (Note(span if span != place else None, effect),), remedy)

    def _causes(self, span: Span) -> Iterator[tuple[Span, str]]:
        """The uses of device macros on which a line may depend, the most direct first."""
        if macro := _DEVICE_MACRO.search(self._text(span)):
            yield span, f"`{macro[0]}`"
        around = list(self._directives_around(span))
        yield from (
            (place, f"`{found[0]}`") for place, text in around if (found := _DEVICE_MACRO.search(text))
        )
        for place, text in *around, (span, self._text(span)):
            for definition in self._definitions(re.findall(r"\w+", text)):
                for test, condition in self._directives_around(definition):
                    if macro := _DEVICE_MACRO.search(condition):
                        yield test, f"`{macro[0]}`"
                if macro := _DEVICE_MACRO.search(self._text(definition)):
                    yield place, f"`{macro[0]}`"

    def _directives_around(self, span: Span) -> Iterator[tuple[Span, str]]:
        """The directives that decide whether this line is compiled."""
        for conditional in (it for it in self._conditionals(span.file) if it.holds(span.line)):
            earlier = (it for it in reversed(conditional.directives) if it.line < span.line)
            yield from ((Span(span.file, it.line), it.text) for it in earlier)

    def _definitions(self, names: Sequence[str]) -> Iterator[Span]:
        for file, text in self._texts.items():
            for found in re.finditer(r"#\s*define\s+(\w+)", text):
                if found[1] in names:
                    yield Span(file, text.count("\n", 0, found.start()) + 1)

    def _text(self, span: Span) -> str:
        return mask("".join(self._texts.get(span.file, "").split("\n")[span.line - 1 : span.line]))


def _texts(files: Iterable[str]) -> dict[str, str]:
    return {file: read_code(Path(file)) for file in dict.fromkeys(files) if Path(file).is_file()}


def _lines(items: Iterable[Item]) -> dict[Span, str]:
    lines: dict[Span, str] = {}
    for item in items:
        for span, code in item.lines.items():
            lines[span] = lines.get(span, "") + code
    return lines
