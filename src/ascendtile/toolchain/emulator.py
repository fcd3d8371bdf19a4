"""Builds the emulator's runtime once per machine, and kernels against it."""

import platform
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ascendtile import settings
from ascendtile.emulator import INCLUDE_DIR, SOURCE_DIR, Runtime, header

from . import cache as disk
from . import cache_space
from .compiler import Compiler, cpu_features, find_host_compiler, native_flags

LANGUAGE_FLAGS = ("-std=c++17", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fno-plt", "-pipe")
RUNTIME_FLAGS = (*LANGUAGE_FLAGS, "-O2", "-fvisibility=hidden", "-fno-math-errno", "-pthread")
# A kernel's own code only issues instructions, so the time to build it matters more than its speed.
# Fused multiply-adds are off so that scalar results do not depend on the host.
# An endless loop must hang, and not be dropped.
SCALAR_FLAGS = (*LANGUAGE_FLAGS, "-O1", "-ffp-contract=off", "-fno-finite-loops", "-w")
KERNEL_FLAGS = (*SCALAR_FLAGS, "-fno-exceptions")


@dataclass(frozen=True, slots=True)
class EmulatorToolchain:
    compiler: Compiler
    runtime: Runtime
    key: str
    """Covers the compiler, the CPU, and the emulator's headers and sources."""

    @property
    def link_flags(self) -> tuple[str, ...]:
        return (str(self.runtime.path), "-Xlinker", "-rpath", "-Xlinker", str(self.runtime.path.parent))

    def build(self, source: str, flags: Sequence[str] = ()) -> Path:
        """A shared library from C++ that includes no headers but the emulator's and the system's."""

        def compile_into(folder: Path) -> None:
            (folder / "host.cpp").write_text(source, encoding="utf-8", errors="surrogateescape")
            # The runtime brings the standard libraries with it, and searching them is most of a link.
            link = ("-shared", "-nodefaultlibs", str(self.runtime.path), "-lgcc", "-o", "kernel.so")
            self.compiler.run([*KERNEL_FLAGS, *flags, "-I", INCLUDE_DIR, "host.cpp", *link], folder)

        key = disk.digest(self.key, source, *KERNEL_FLAGS, *flags)
        return disk.fetch("emulated", key, compile_into) / "kernel.so"


def emulator_toolchain() -> EmulatorToolchain:
    compiler = find_host_compiler()
    tuning = () if settings.portable() else native_flags()
    return _load(compiler, compiler.identity, tuning, settings.cache_dir())


def runtime_key(identity: str, tuning: tuple[str, ...]) -> str:
    features = cpu_features() if tuning else ()
    return disk.digest(sources_digest(), identity, platform.machine(), *RUNTIME_FLAGS, *tuning, *features)


@cache
def sources_digest() -> str:
    files = [*INCLUDE_DIR.rglob("*.h"), *SOURCE_DIR.rglob("*.h"), *SOURCE_DIR.rglob("*.cpp")]
    return disk.digest(disk.digest_files(SOURCE_DIR.parent, files), header.render())


def private_include_flags() -> tuple[str, ...]:
    """The flags for C++ that includes the emulator's private headers, the generated one among them."""

    def write_header(folder: Path) -> None:
        (folder / header.FILE_NAME).write_text(header.render())

    generated = disk.fetch("headers", disk.digest(header.render()), write_header)
    return f"-I{INCLUDE_DIR}", f"-I{SOURCE_DIR}", f"-I{generated}"


_loaded: dict[tuple[str, Path], EmulatorToolchain] = {}


def _load(compiler: Compiler, identity: str, tuning: tuple[str, ...], cache_dir: Path) -> EmulatorToolchain:
    key = runtime_key(identity, tuning)
    known = _loaded.get((key, cache_dir))
    if known is None or not known.runtime.path.exists():
        # The key is in the name, so that a kernel binds to no other build that the process has loaded.
        name = f"libascendtile-{key[:16]}.so"
        folder = disk.fetch("runtime", key, lambda draft: _build_runtime(compiler, tuning, draft / name))
        known = _loaded[key, cache_dir] = EmulatorToolchain(compiler, Runtime(folder / name), key)
    cache_space.mark_used(known.runtime.path.parent)
    return known


def _build_runtime(compiler: Compiler, tuning: tuple[str, ...], library: Path) -> None:
    sources = sorted(SOURCE_DIR.rglob("*.cpp"), key=lambda source: -source.stat().st_size)
    objects = [library.with_name(f"{index}.o") for index in range(len(sources))]
    flags = [*RUNTIME_FLAGS, *tuning, *private_include_flags()]
    pool = ThreadPoolExecutor(settings.cpu_count())
    try:
        jobs = [
            pool.submit(compiler.run, [*flags, "-c", source, "-o", target])
            for source, target in zip(sources, objects, strict=True)
        ]
        for job in _with_progress(jobs):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)
    compiler.run(["-shared", "-pthread", f"-Wl,-soname,{library.name}", *objects, "-o", library])
    # Whole programs link this copy, so that they outlive the cache.
    compiler.run(["-r", "-nostdlib", *objects, "-o", library.with_name("runtime.o")])
    for target in objects:
        target.unlink()


def _with_progress(jobs: Sequence[Future[str]]) -> Iterator[Future[str]]:
    from rich.console import Console
    from rich.progress import track

    title = "ascendtile: building the emulator, once for this machine"
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        yield from track(as_completed(jobs), title, len(jobs), console=console, transient=True)
        return
    print(f"{title} ({len(jobs)} files) ", end="", file=sys.stderr, flush=True)
    for job in as_completed(jobs):
        print(".", end="", file=sys.stderr, flush=True)
        yield job
    print(file=sys.stderr)
