"""The tests of an operator's tiling and inference functions."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ascendtile.diagnostics import Error
from ascendtile.diagnostics.reading import read_code
from ascendtile.toolchain.compiler import find_host_compiler
from ascendtile.toolchain.host_side import HostSideCompiler

from ..sources import HostSources
from .layout import Layout
from .running import TEST_FLAGS, TestProgram


def build_host_tests(layout: Layout, on_error: Callable[[Error], None]) -> TestProgram | None:
    """A file that does not compile goes to `on_error`, and the others are still built."""
    tests = layout.test_files("op_host")
    sources = with_host_side(layout, tests, layout.include_folders("op_host"))
    built = tuple(_compiling(sources, tests, on_error))
    return TestProgram(layout, "op_host", sources._replace(files=(*sources.files, *built))) if built else None


def with_host_side(layout: Layout, tests: Sequence[Path], folders: Sequence[Path]) -> HostSources:
    """The operator's host side, and the shared helpers that these tests need."""
    helpers = layout.helpers_of(tests, folders)
    plain = layout.sources.for_host(layout.soc)
    for_tests = layout.sources.for_host(layout.soc, folders)

    def flags(file: Path) -> Sequence[str]:
        if file not in (*tests, *helpers):
            return plain.flags(file)
        return [*for_tests.flags(file), f"-DBUILD_SOC_VERSION={layout.soc}"]

    # A helper that does not compile, such as one for the graph engine, matters only when it is called.
    built = tuple(_compiling(plain._replace(flags=flags), helpers, lambda error: None))

    def library(symbol: str) -> Iterator[Path]:
        name = symbol.partition("(")[0].rpartition("::")[2]
        yield from (file for file in helpers if file not in built and f"{name}(" in read_code(file))
        yield from plain.library(symbol) if plain.library else ()

    return HostSources((*plain.files, *built), flags, library)


def _compiling(
    sources: HostSources, files: Sequence[Path], on_error: Callable[[Error], None]
) -> Iterator[Path]:
    compiler = HostSideCompiler(find_host_compiler(), TEST_FLAGS)
    for file in files:
        try:
            compiler.compile(compiler.prepare(file, sources.flags(file)))
        except Error as error:
            on_error(error)
        else:
            yield file
