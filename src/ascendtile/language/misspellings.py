"""The error for a name that `T` lacks."""

import difflib
from collections.abc import Iterable

from ascendtile.diagnostics import Error, Kind


class UnknownName(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def unknown_name(prefix: str, name: str, known: Iterable[str]) -> UnknownName:
    if name.startswith("shmem_"):
        return UnknownName(Kind.UNSUPPORTED, f"{prefix}{name} needs several chips, which are not supported")
    close = difflib.get_close_matches(name, [word for word in known if not word.startswith("_")], 1)
    remedy = f"did you mean {prefix}{close[0]}?" if close else ""
    return UnknownName(Kind.NAME, f"there is no {prefix}{name}", remedy=remedy)
