"""What the caller of `compile_ascendc` asked for, checked and made safe to write into C++."""

import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, find_dtype
from ascendtile.toolchain.sources.tiling import key_literal

PathLike = str | os.PathLike[str]

_IDENTIFIER = r"[A-Za-z_]\w*"
_QUALIFIED_NAME = re.compile(rf"(?:::)?(?:{_IDENTIFIER}::)*({_IDENTIFIER}) *(<[\w :,<>+*.-]*>)?", re.ASCII)
_KEY_MACRO = "TILING_KEY_VAR"


@dataclass(frozen=True, slots=True)
class EntryRequest:
    path: Path
    entry: str
    """The entry's name in C++, with any namespace and template arguments."""
    flags: tuple[str, ...]
    tiling_header: Path | None
    tiling_struct: str | None
    arch: Arch

    @property
    def name(self) -> str:
        return self.entry.partition("<")[0].rpartition(":")[2].strip()

    def flags_for(self, key: int) -> list[str]:
        return [*self.flags, f"-D{_KEY_MACRO}={key_literal(key)}"]


def source_file(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(Kind.ARGUMENT, f"a source file is named by its path, not by {type(path).__name__}")
    name = os.path.abspath(path)
    if re.search(r'["\n\r]', name):
        raise Error(Kind.ARGUMENT, f"C++ cannot include a path with a quote or a line break: {name[:200]!r}")
    if not (os.path.isfile(name) and os.access(name, os.R_OK)):
        raise Error(Kind.ARGUMENT, f"there is no readable file {name}")
    return Path(name)


def cpp_name(name: str, parameter: str) -> str:
    if not (isinstance(name, str) and _QUALIFIED_NAME.fullmatch(name.strip())):
        cause = f"{parameter} must be a C++ name, such as `add` or `ops::add<half, 8>`, not {name!r}"
        raise Error(Kind.ARGUMENT, cause)
    return name.strip()


def checked_key(key: Any) -> int:
    if not (isinstance(key, numbers.Integral) and 0 <= int(key) < 2**64):
        raise Error(Kind.ARGUMENT, f"a tiling key is an integer from 0 to 2**64 - 1, not {key!r}")
    return int(key)


def read_defines(defines: Mapping[str, Any] | Iterable[str] | None) -> tuple[list[str], int | None]:
    """Return the compiler's flags for these macros, and the tiling key if one of the macros sets it."""
    if isinstance(defines, Mapping):
        values = {name: _macro_text(name, value) for name, value in defines.items()}
    elif isinstance(defines, str) or not isinstance(defines, Iterable | None):
        raise Error(Kind.ARGUMENT, f"defines must be a dict, or a list of `NAME=VALUE`, not {defines!r}")
    else:
        parts = (str(item).partition("=") for item in defines or ())
        values = {name: value if equals else "1" for name, equals, value in parts}
    for name, text in values.items():
        if not re.fullmatch(_IDENTIFIER, str(name), re.ASCII):
            raise Error(Kind.ARGUMENT, f"{name!r} cannot be the name of a macro")
        if re.search(r"[\n\r\0]|\\$", text):
            raise Error(Kind.ARGUMENT, f"the value of the macro {name} must be one line")
    key = _key_from_text(values.pop(_KEY_MACRO)) if _KEY_MACRO in values else None
    return [f"-D{name}={text}" for name, text in values.items()], key


def _macro_text(name: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "0" if value is False else "1"
    if isinstance(value, str | numbers.Real):
        return str(value)
    try:
        return find_dtype(value).cpp
    except Error:
        cause = f"the macro {name} must be text, a number or a dtype, not {value!r}"
        raise Error(Kind.ARGUMENT, cause) from None


def _key_from_text(text: str) -> int:
    try:
        return checked_key(int(text.rstrip("uUlL"), 0))
    except ValueError:
        return checked_key(text)
