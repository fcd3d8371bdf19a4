"""Runs the compiler on hand-written sources."""

from collections.abc import Sequence
from pathlib import Path

from .compiler import CompileError, Compiler
from .preparing import OWN_FOLDERS
from .sources import explain


def run_compiler(compiler: Compiler, arguments: Sequence[str | Path], folder: Path | None = None) -> None:
    """A failure raises its first error, at the user's line, with the compiler's whole log as its cause."""
    try:
        compiler.run(arguments, folder)
    except CompileError as error:
        raise explain(error.log, OWN_FOLDERS) from error
