"""The CPU emulator: its C++ sources, and the means to launch a kernel that was built against them."""

from pathlib import Path

from .launch import LaunchOptions, Region, Runtime
from .reports import SourceMap

INCLUDE_DIR = Path(__file__).parent / "include"
SOURCE_DIR = Path(__file__).parent / "src"

__all__ = ["INCLUDE_DIR", "SOURCE_DIR", "LaunchOptions", "Region", "Runtime", "SourceMap"]
