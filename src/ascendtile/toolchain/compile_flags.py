"""A TileLang kernel's own options for BiSheng, and the ones among them that the emulator must follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ascendtile.diagnostics import Error, Kind

_AUTO_SYNC = "--cce-auto-sync"
WITHOUT_AUTO_SYNC = f"{_AUTO_SYNC}=off"
"""For a kernel that our passes have synchronised. BiSheng would add a barrier after each strided call."""
_SWITCH_VALUES = {"": True, "=on": True, "=true": True, "=off": False, "=false": False}
# These bring in files, which the cache's key does not cover.
_INCLUDES = ("-include", "--include", "-imacros", "--imacros", "@")


@dataclass(frozen=True, slots=True)
class CompileFlags:
    words: tuple[str, ...] = ()
    """BiSheng gets each as one argument, and no shell sees them."""

    @classmethod
    def read(cls, given: Any) -> "CompileFlags":
        """From None, a string, or a list of strings. Each string is split at white space."""
        entries = [] if given is None else [given] if isinstance(given, str) else given
        if not isinstance(entries, list | tuple) or not all(isinstance(entry, str) for entry in entries):
            raise Error(Kind.CONFIG, f"compile_flags is {given!r}, not a string or a list of strings")
        words = tuple(word for entry in entries for word in entry.split())
        for word, following in zip(words, (*words[1:], None), strict=False):
            _check(word, following)
        return cls(words)

    @property
    def macros(self) -> tuple[str, ...]:
        return tuple(self._macros())

    def _macros(self) -> Iterator[str]:
        rest = iter(self.words)
        for word in rest:
            if word.startswith(("-D", "-U")):
                yield word if word[2:] else word + next(rest, "")

    @property
    def has_auto_sync(self) -> bool:
        """Whether BiSheng adds its own sync. The last flag decides."""
        values = [word.removeprefix(_AUTO_SYNC) for word in self.words if _is_auto_sync(word)]
        return _SWITCH_VALUES[values[-1]] if values else True

    def with_auto_sync(self) -> "CompileFlags":
        return self if self.has_auto_sync else CompileFlags((*self.words, f"{_AUTO_SYNC}=on"))


def _is_auto_sync(word: str) -> bool:
    return word.partition("=")[0] == _AUTO_SYNC


def _check(word: str, following: str | None) -> None:
    if not word.isprintable():
        raise Error(Kind.CONFIG, f"the compile flag {word!r} has a control character")
    if word in ("-D", "-U") and following is None:
        raise Error(Kind.CONFIG, f"the compile flag {word} needs a name")
    if _is_auto_sync(word) and word.removeprefix(_AUTO_SYNC) not in _SWITCH_VALUES:
        raise Error(Kind.CONFIG, f"{_AUTO_SYNC} is on or off, not {word.partition('=')[2]!r}")
    if word.startswith(_INCLUDES):
        cause = f"the compile flag {word} reads a file, and a cached kernel would not see it change"
        raise Error(Kind.CONFIG, cause, remedy="pass its macros with -D")
