"""Links a test program, and runs each of its cases in a process of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ascendtile.cc.linking import build_record
from ascendtile.diagnostics import Error, Kind
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.emulator import LANGUAGE_FLAGS, emulator_toolchain, private_include_flags

from ..linking import Frame, HostProgram, demangled
from ..sources import HostSources
from .layout import Layout

TEST_FLAGS = ("-fno-access-control",)
"""The repositories' tests reach for private members."""
_MISSING = "ascendtile-missing:"
# The stubs of `linking.py` call this.
_STUB_TARGET = f"""
#include <stdio.h>
#include <unistd.h>
extern "C" void ascendtile_missing(const char* symbol) {{ dprintf(2, "\\n{_MISSING}%s", symbol), _exit(1); }}
"""


class Outcome(NamedTuple):
    name: str
    passed: bool
    output: str
    messages: str
    """Its standard error stream, which has the emulator's reports."""


class TestProgram:
    def __init__(self, layout: Layout, side: str, sources: HostSources, archive: Path | None = None) -> None:
        """`archive` has what was built as Ascend C."""
        self._layout, self._side = layout, side
        runtime = emulator_toolchain().runtime.path.with_name("runtime.o")
        whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive") if archive else ()
        # The runtime tells its own code from the kernels' by this order: see `EndOfRuntime`.
        frame = Frame((runtime, _start_up(layout), *whole), ("-lgtest_main", "-lgtest"), TEST_FLAGS)
        self._program = HostProgram(sources, frame)

    def run(self, pattern: str, seconds: float | None) -> Iterator[Outcome]:
        """The cases that GoogleTest's filter `pattern` selects. A kernel's fault would end all later ones."""
        with self._work_folder() as folder:
            listing = self._run("", ["--gtest_list_tests", f"--gtest_filter={pattern}"], folder, seconds)
            if not listing.passed:
                raise Error(
                    Kind.ILLEGAL, f"the tests fail before the first case\n{listing.messages.rstrip()}"
                )
            for name in _case_names(listing.output):
                yield self._run(name, [f"--gtest_filter={name}", "--gtest_brief=1"], folder, seconds)

    def _run(self, name: str, arguments: Sequence[str], folder: Path, seconds: float | None) -> Outcome:
        # The tests' scripts call `python3`, and need NumPy.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        try:
            done = subprocess.run(
                [self._program.path, *arguments],
                cwd=folder,
                env=os.environ | {"PATH": path, "ASCENDTILE_CHIP": self._layout.chip.name},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Outcome(name, False, "", f"it was stopped after {seconds:g} s\n")
        messages, _, symbol = done.stderr.partition(_MISSING)
        if symbol:
            try:
                if self._program.supply(symbol):
                    return self._run(name, arguments, folder, seconds)
                messages += f"it calls `{demangled([symbol])[0]}`, which the repository does not define\n"
            except Error as error:
                messages += f"{error}\n"
        elif done.returncode < 0:
            messages += f"it dies of signal {-done.returncode}\n"
        return Outcome(name, not done.returncode, done.stdout, messages)

    @contextmanager
    def _work_folder(self) -> Iterator[Path]:
        """Tests find their data by relative paths from the repository's `build`. This stands in for that."""
        root = self._layout.sources.tree.root
        with tempfile.TemporaryDirectory(prefix="ascendtile-") as scratch:
            for entry in root.iterdir():
                if entry.name != "build":
                    Path(scratch, entry.name).symlink_to(entry)
            folder = Path(scratch, "build", self._layout.shared(self._side).relative_to(root))
            folder.mkdir(parents=True)
            yield folder


def _case_names(listing: str) -> Iterator[str]:
    """A suite's name ends with a dot, and its cases are indented below it."""
    suite = ""
    for line in listing.splitlines():
        word = line.partition("#")[0].strip()
        if not line.startswith("  "):
            suite = word if word.endswith(".") and " " not in word else ""
        elif suite and "DISABLED_" not in suite + word:
            yield suite + word


def _start_up(layout: Layout) -> Path:
    toolchain, text = emulator_toolchain(), build_record(layout.chip, is_library=False) + _STUB_TARGET

    def build(folder: Path) -> None:
        (folder / "start.cpp").write_text(text)
        toolchain.compiler.run([*LANGUAGE_FLAGS, *private_include_flags(), "-c", "start.cpp"], folder)

    return disk.fetch("test-start", disk.digest(toolchain.key, text), build) / "start.o"
