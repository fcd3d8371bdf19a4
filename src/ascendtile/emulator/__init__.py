"""The CPU emulator: its C++ sources, and the means to launch a kernel that was built against them."""

from pathlib import Path

from .checks import CheckLevel, CheckSettings, Contents
from .findings import Finding, SyncCall
from .launch import LaunchOptions, Outcome, Region, Runtime
from .reports import SourceMap
from .timing import TimingMode, TimingSettings

INCLUDE_DIR = Path(__file__).parent / "include"
SOURCE_DIR = Path(__file__).parent / "src"
