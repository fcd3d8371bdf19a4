"""Adds to an error of the engine the node or tensor that it is about, and the user's line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ascendtile.diagnostics import Error, Span

_PACKAGE = str(Path(__file__).parents[1])
_naming_a_node: WeakSet[Error] = WeakSet()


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
    """Put `subject` before the cause of an error raised inside, unless the error names a node already."""
    try:
        yield
    except Error as error:
        found = error.diagnostic
        cause = found.cause if error in _naming_a_node else f"{subject}: {found.cause}"
        error.diagnostic = replace(found, cause=cause, span=found.span or span)
        raise


@contextmanager
def blamed_on_node(title: str, span: Span | None) -> Iterator[None]:
    try:
        with blamed(title, span):
            yield
    except Error as error:
        _naming_a_node.add(error)
        raise
