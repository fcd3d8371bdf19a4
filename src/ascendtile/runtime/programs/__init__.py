"""Builds hand-written Ascend C, with its host code, into programs and libraries for the emulator."""

from .objects import compile_units, run_compiler
from .preparing import Unit, prepare

__all__ = ["Unit", "compile_units", "prepare", "run_compiler"]
