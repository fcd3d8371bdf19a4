"""Builds hand-written code with Clang where GCC refuses it.

BiSheng is a Clang, so Ascend C may be C++ that GCC does not take, such as a member template that is
specialised inside its class. Objects from the two compilers link together, so one runtime serves both.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ascendtile.diagnostics import Error, Kind

from . import cache as disk
from .compiler import OWN_FOLDERS, CompileError, Compiler, find_clang
from .sources import explain

Built = TypeVar("Built")

# A missing header is a "fatal error", and no other compiler would find it.
_REFUSAL = re.compile(r":\d+: (?:internal compiler )?error: |:\d+: sorry, unimplemented")
# What GCC says of code that Clang takes.
_LIMIT_OF_GCC = re.compile(
    r"explicit specialization in non-namespace scope|internal compiler error|sorry, unimplemented"
    r"|changes meaning of|(\w+). was not declared in this scope.*\n.*\b\1\s*<(?s:.*)AscendC::\1\b"
)
_INSTALL = "BiSheng is a Clang, and may take this: install clang++ (on Debian, `apt install clang`)"


class _LeftToClangError(Exception):
    def __init__(self, clang: Compiler) -> None:
        self.clang = clang


def leave_to_clang(compiler: Compiler) -> None:
    """Under `with_clang_fallback`, start again with Clang at once, if there is one and it is not in use."""
    if not compiler.is_clang and (clang := find_clang()):
        raise _LeftToClangError(clang)


def with_clang_fallback(compiler: Compiler, build: Callable[[Compiler], Built]) -> Built:
    """Call `build` with `compiler`, and again with Clang if that is a GCC that refuses the source."""
    try:
        return build(compiler)
    except _LeftToClangError as left:
        clang = left.clang
    except Error as error:
        if not _is_refusal_by_gcc(compiler, error):
            raise
        return _build_after_refusal(error, build)
    return build(clang)


def _build_after_refusal(refusal: Error, build: Callable[[Compiler], Built]) -> Built:
    if clang := find_clang():
        try:
            return build(clang)
        except Error as error:
            # If GCC crashed, or Clang stopped elsewhere, then GCC's complaint may not be the fault.
            crashed = refusal.kind is Kind.TOOLCHAIN
            if error.kind is not Kind.TOOLCHAIN and (crashed or error.span != refusal.span):
                raise
    elif _LIMIT_OF_GCC.search(_log_of(refusal)):
        refusal.diagnostic = replace(refusal.diagnostic, remedy=_INSTALL)
    raise refusal


def _is_refusal_by_gcc(compiler: Compiler, error: Error) -> bool:
    return bool(_REFUSAL.search(_log_of(error))) and not compiler.is_clang


def _log_of(error: BaseException | None) -> str:
    while error and not isinstance(error, CompileError):
        error = error.__cause__
    return error.log if isinstance(error, CompileError) else ""


def fetch_or_refuse(compiler: Compiler, namespace: str, key: str, build: Callable[[Path], None]) -> Path:
    """As `cache.fetch`. GCC's refusal is cached too, so that a cached build by Clang need not wait for it."""
    if known := disk.find("refusals", key):
        log = (known / "log").read_text(encoding="utf-8")
        raise explain(log, OWN_FOLDERS) from CompileError(log)
    try:
        return disk.fetch(namespace, key, build)
    except Error as error:
        log = _log_of(error)
        if _is_refusal_by_gcc(compiler, error) and find_clang():
            disk.fetch("refusals", key, lambda folder: _save(folder / "log", log))
        raise


def _save(file: Path, log: str) -> None:
    file.write_text(log, encoding="utf-8")
