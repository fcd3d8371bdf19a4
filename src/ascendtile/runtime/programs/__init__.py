"""Builds hand-written Ascend C, with its host code, into programs and libraries for the emulator."""

from .objects import compile_units
from .preparing import FOR_HOST, Unit, prepare
from .running import run_compiler

__all__ = ["FOR_HOST", "Unit", "compile_units", "prepare", "run_compiler"]
