"""Builds the emulator's runtime once per machine, and kernels against it."""

import platform
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ascendtile import settings
from ascendtile.emulator import INCLUDE_DIR, SOURCE_DIR, Runtime, header, support_table
from ascendtile.hardware import Arch

from . import cache as disk
from . import cache_space
from .compiler import Compiler, cpu_features, find_host_compiler, native_flags
from .fallback import fetch_or_refuse, leave_to_clang, with_clang_fallback
from .objects import compile_units
from .preprocessing import prepare_text
from .progress import Progress

LANGUAGE_FLAGS = ("-std=c++17", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fno-plt", "-pipe")
RUNTIME_FLAGS = (*LANGUAGE_FLAGS, "-O2", "-fvisibility=hidden", "-fno-math-errno", "-pthread")
# A kernel's own code only issues instructions, so the time to build it matters more than its speed.
# Fused multiply-adds are off so that scalar results do not depend on the host.
# An endless loop must hang, and not be dropped.
SCALAR_FLAGS = (*LANGUAGE_FLAGS, "-O1", "-ffp-contract=off", "-fno-finite-loops", "-w")
KERNEL_FLAGS = (*SCALAR_FLAGS, "-fno-exceptions")
# The runtime brings the standard libraries with it, and searching them would be most of a link.
_LINK_FLAGS = ("-shared", "-nodefaultlibs")
# A hand-written file may hold host code too. Host code may throw, and the linker drops it as unused.
_HANDWRITTEN_FLAGS = (*SCALAR_FLAGS, "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")


@dataclass(frozen=True, slots=True)
class EmulatorToolchain:
    compiler: Compiler
    runtime: Runtime
    key: str
    """Covers the compiler, the CPU, and the emulator's headers and sources."""

    def build(self, source: str, flags: Sequence[str] = ()) -> Path:
        """A shared library from C++ that includes no headers but the emulator's and the system's."""

        def compile_into(folder: Path) -> None:
            (folder / "host.cpp").write_text(source, encoding="utf-8", errors="surrogateescape")
            link = (*_LINK_FLAGS, self.runtime.path, "-lgcc", "-o", "kernel.so")
            self.compiler.run([*KERNEL_FLAGS, *flags, "-I", INCLUDE_DIR, "host.cpp", *link], folder)

        key = disk.digest(self.key, source, *KERNEL_FLAGS, *flags, *_LINK_FLAGS)
        return disk.fetch("emulated", key, compile_into) / "kernel.so"

    def build_handwritten(self, source: str, flags: Sequence[str], arch: Arch) -> Path:
        """Build a shared library from Ascend C that includes the user's files. `flags` preprocess it."""
        return with_clang_fallback(self.compiler, partial(self._build_handwritten, source, flags, arch))

    def _build_handwritten(self, source: str, flags: Sequence[str], arch: Arch, compiler: Compiler) -> Path:
        unit = prepare_text(compiler, source, flags, arch)
        if unit.needs_clang:
            leave_to_clang(compiler)

        def compile_into(folder: Path) -> None:
            objects = compile_units(compiler, [unit], folder, _HANDWRITTEN_FLAGS)
            link = ("-shared", "-Wl,--gc-sections,--no-undefined", "-o", folder / "kernel.so")
            self.compiler.run_explained([*objects, self.runtime.path, *link])
            for file in set(folder.iterdir()) - {folder / "kernel.so"}:
                file.unlink()

        key = disk.digest(self.key, compiler.identity, disk.tools_digest(), unit.whole_text)
        return fetch_or_refuse(compiler, "ascendc", key, compile_into) / "kernel.so"


_loaded: dict[tuple[str, Path], EmulatorToolchain] = {}


def emulator_toolchain() -> EmulatorToolchain:
    compiler = find_host_compiler()
    tuning = () if settings.portable() else native_flags()
    cache_dir = settings.cache_dir()
    key = runtime_key(compiler.identity, tuning)
    known = _loaded.get((key, cache_dir))
    if known is None or not known.runtime.path.exists():
        # The key is in the name, so that a kernel binds to no other build that the process has loaded.
        name = f"libascendtile-{key[:16]}.so"
        folder = disk.fetch("runtime", key, lambda draft: _build_runtime(compiler, tuning, draft / name))
        known = _loaded[key, cache_dir] = EmulatorToolchain(compiler, Runtime(folder / name), key)
    cache_space.mark_used(known.runtime.path.parent)
    return known


def runtime_key(identity: str, tuning: tuple[str, ...]) -> str:
    features = cpu_features() if tuning else ()
    return disk.digest(sources_digest(), identity, platform.machine(), *RUNTIME_FLAGS, *tuning, *features)


@cache
def sources_digest() -> str:
    files = [*INCLUDE_DIR.rglob("*.h"), *SOURCE_DIR.rglob("*.h"), *SOURCE_DIR.rglob("*.cpp")]
    return disk.digest(disk.digest_files(SOURCE_DIR.parent, files), header.render(), support_table.render())


def build_replayer() -> Path:
    """The library that times recordings: the machine and the timing model, whose numbers carry slopes."""
    compiler, folder = find_host_compiler(), SOURCE_DIR.with_name("replay")
    tuning = () if settings.portable() else native_flags()
    parts = (SOURCE_DIR / "machine", SOURCE_DIR / "timing", folder)
    sources = [source for part in parts for source in part.glob("*.cpp")]
    key = disk.digest(runtime_key(compiler.identity, tuning), disk.digest_files(folder, folder.iterdir()))

    def build(draft: Path) -> None:
        objects = _compile(compiler, sources, (*tuning, "-DASCENDTILE_SLOPES"), draft, "the replayer")
        compiler.run(["-shared", "-pthread", *objects, "-o", draft / "replay.so"])
        for target in objects:
            target.unlink()

    return disk.fetch("runtime", key, build) / "replay.so"


def private_include_flags() -> tuple[str, ...]:
    """The flags for C++ that includes the emulator's private headers, the generated one among them."""
    generated = disk.saved_text("headers", header.FILE_NAME, header.render()).parent
    return f"-I{INCLUDE_DIR}", f"-I{SOURCE_DIR}", f"-I{generated}"


def _compile(
    compiler: Compiler, sources: Iterable[Path], tuning: Sequence[str], folder: Path, what: str
) -> list[Path]:
    sources = sorted(sources, key=lambda source: (-source.stat().st_size, source))
    objects = [folder / f"{index}.o" for index in range(len(sources))]
    flags = [*RUNTIME_FLAGS, *tuning, *private_include_flags()]
    pool = ThreadPoolExecutor(settings.cpu_count())
    try:
        jobs = [
            pool.submit(compiler.run, [*flags, "-c", source, "-o", target])
            for source, target in zip(sources, objects, strict=True)
        ]
        with Progress(f"building {what}, once for this machine", len(jobs)) as progress:
            for job in as_completed(jobs):
                job.result()
                progress.advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return objects


def _build_runtime(compiler: Compiler, tuning: tuple[str, ...], library: Path) -> None:
    table = disk.saved_text("headers", support_table.FILE_NAME, support_table.render())
    objects = _compile(compiler, [*SOURCE_DIR.rglob("*.cpp"), table], tuning, library.parent, "the emulator")
    compiler.run(["-shared", "-pthread", f"-Wl,-soname,{library.name}", *objects, "-o", library])
    # Whole programs link this copy of the runtime, so that they still run when the cache is cleared.
    compiler.run(["-r", "-nostdlib", *objects, "-o", library.with_name("runtime.o")])
    for target in objects:
        target.unlink()
