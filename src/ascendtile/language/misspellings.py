"""The error for a name that `T` lacks."""

from collections.abc import Iterable

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import did_you_mean


class UnknownName(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def unknown_name(prefix: str, name: str, known: Iterable[str]) -> UnknownName:
    if name.startswith("shmem_"):
        return UnknownName(Kind.UNSUPPORTED, f"{prefix}{name} needs several chips, which are not supported")
    remedy = did_you_mean(name, (word for word in known if not word.startswith("_")), prefix + "{}")
    return UnknownName(Kind.NAME, f"there is no {prefix}{name}", remedy=remedy)
