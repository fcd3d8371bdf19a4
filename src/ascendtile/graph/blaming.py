"""Giving an error of the engine its subject and the user's line."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Span

_PACKAGE = str(Path(__file__).parents[1])


def caller() -> Span | None:
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    # A model's nodes come through a command, which has no line worth showing.
    if frame is None or "click" in Path(frame.f_code.co_filename).parts:
        return None
    return Span(frame.f_code.co_filename, frame.f_lineno)


@contextmanager
def blamed(subject: str, span: Span | None) -> Iterator[None]:
    try:
        yield
    except Error as error:
        found = error.diagnostic
        cause = found.cause if found.cause.startswith("node `") else f"{subject}: {found.cause}"
        error.diagnostic = replace(found, cause=cause, span=found.span or span)
        raise
