"""Reports what goes wrong in a library's own Python."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ascendtile.diagnostics import Error, Kind, Span

_TBE_PACKAGES = ("te", "tbe", "topi")


@contextmanager
def users_code(doing: str, span: Span | None) -> Iterator[None]:
    """Report an exception from a library's Python at its last line in the file that `span` is in."""
    try:
        yield
    except (Error, Warning):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [Span(frame.filename, frame.lineno or 1) for frame in frames]
        if isinstance(error, SyntaxError) and error.filename:
            places.append(Span(error.filename, error.lineno or 1))
        own = [place for place in places if span and Path(place.file).name == Path(span.file).name]
        cause = f"{doing} raised {type(error).__name__}: {error}"
        needs_cann = isinstance(error, ImportError) and (error.name or "").partition(".")[0] in _TBE_PACKAGES
        remedy = "a TBE kernel runs only under CANN: write it in TileLang or Ascend C" if needs_cann else ""
        raise Error(Kind.TYPE, cause, own[-1] if own else span, remedy=remedy) from error
