"""Finds the elements that no kernel writes, in outputs that were allocated with no contents."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from ascendtile.diagnostics import Diagnostic, Kind, Span
from ascendtile.emulator import Contents, Finding, Region
from ascendtile.emulator.findings import ByteRange
from ascendtile.hardware import Memory
from ascendtile.lazy import cached_property
from ascendtile.settings import overriding

from . import checking
from .arrays import Array


class FreshOutput:
    def __init__(self, array: Array, padding: np.ndarray | None = None) -> None:
        """`padding` is true for the elements that need no writing."""
        self.array, self._padding = array, padding
        self.shape = array.shape
        """The caller sets a smaller shape if the kernel says that its result is shorter than the array."""
        self.may_be_unused = False
        """Whether some calls have no use for it, so that leaving all of it unwritten is only a warning."""
        self._name = ""
        self._span: Span | None = None
        self._is_lost = False

    @cached_property
    def _written(self) -> np.ndarray:
        """One bit for each byte of the output, in the form that `Region.written` takes."""
        bits = np.zeros(self.array.bytes // 64 + 1, np.uint64).view(np.uint8)
        if self._padding is not None:
            given = np.packbits(self._padding.repeat(self._element_bytes), bitorder="little")
            bits[: len(given)] = given
        return bits

    @property
    def _element_bytes(self) -> int:
        return self.array.bytes // math.prod(self.array.shape)

    def follow(self, regions: list[Region], span: Span | None, is_checked: bool) -> None:
        """Have the checker record a launch's writes. If it misses a launch, this output is not reported."""
        begin, size = self.array.address, self.array.bytes
        sharing = [at for at, it in enumerate(regions) if it.bytes and -size < begin - it.begin < it.bytes]
        if not size or not sharing:
            return
        region = regions[sharing[0]]
        is_sole = len(sharing) == 1 and (region.begin, region.bytes, region.written) == (begin, size, 0)
        self._is_lost |= not (is_checked and is_sole)
        if self._is_lost:
            return
        if not self._name:
            self._name, self._span = region.name, span
        regions[sharing[0]] = region._replace(
            contents=Contents.FRESH_OUTPUT, written=self._written.ctypes.data
        )

    @property
    def is_untouched(self) -> bool:
        """Whether the checker saw every launch, and none of them wrote to this output."""
        if self._is_lost or not self._name or not self.array.bytes:
            return False
        padding = 0 if self._padding is None else np.count_nonzero(self._padding)
        return 0 < len(self._missing()) == math.prod(self.shape) - padding

    def finding(self) -> Finding | None:
        if self._is_lost or not self._name or not len(missing := self._missing()):
            return None
        gaps = np.flatnonzero(np.diff(missing) > 1)
        first, last = int(missing[0]), int(missing[gaps[0] if len(gaps) else -1])
        where = " to ".join(map(self._element, dict.fromkeys((first, last))))
        if len(gaps):
            where += f", and others up to {self._element(int(missing[-1]))}"
        count = f"{len(missing)} of the {math.prod(self.shape)} elements"
        cause = f"this kernel leaves {count} of its output {self._name} unwritten: {where}"
        remedy = "write them, or on a chip they may hold anything; check that the grid and the loops round up"
        if is_unused := self.may_be_unused and self.is_untouched:
            remedy = "if this call has no use for that output, do not read it: on a chip it may hold anything"
        stretch = ByteRange(
            self._name, Memory.GM, first * self._element_bytes, (last + 1) * self._element_bytes
        )
        diagnostic = Diagnostic(Kind.UNINITIALISED, cause, self._span, (), remedy)
        return Finding(diagnostic, topic=f"output {self._name}", bytes=stretch, is_undefined=not is_unused)

    def _missing(self) -> np.ndarray:
        """The flat indices of the elements that have an unwritten byte."""
        size = math.prod(self.shape) * self._element_bytes
        # Only the bits from the first incomplete word on are unpacked, and usually there are few.
        words = self._written.view(np.int64)[: size // 64 + 1]
        skipped = 64 * int(np.argmax(words != -1))
        bits = np.unpackbits(self._written[skipped // 8 :], count=size - skipped, bitorder="little")
        return np.flatnonzero(~bits.reshape(-1, self._element_bytes).all(1)) + skipped // self._element_bytes

    def _element(self, index: int) -> str:
        return f"{self._name}[{', '.join(map(str, np.unravel_index(index, self.shape or (1,))))}]"


_watched: ContextVar[tuple[FreshOutput, ...]] = ContextVar("fresh outputs", default=())


def watched() -> tuple[FreshOutput, ...]:
    return _watched.get()


@contextmanager
def watching(outputs: Sequence[FreshOutput]) -> Iterator[None]:
    """Report what the launches of the block, taken together, leave unwritten."""
    with overriding(_watched, (*outputs, *watched())):
        yield
    checking.report(unwritten(outputs))


def unwritten(outputs: Iterable[FreshOutput]) -> tuple[Finding, ...]:
    findings = filter(None, (output.finding() for output in outputs))
    return tuple(it.with_misspellings() for it in findings if not it.is_allowed())
