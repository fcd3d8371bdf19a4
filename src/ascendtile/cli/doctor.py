"""`ascendtile doctor`."""

import platform
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import click

from ascendtile import settings
from ascendtile.device.current import current_device
from ascendtile.diagnostics import Error, Kind
from ascendtile.toolchain import bisheng, compiler
from ascendtile.version import __version__

_TUNED_FEATURES = ("avx2", "fma", "f16c", "avx512f", "avx512bw", "asimd", "asimdhp", "sve")


@click.command()
def doctor() -> None:
    """Show what this machine has, and what it lacks to run kernels."""
    checks: dict[str, Callable[[], str]] = {
        "ascendtile": lambda: f"{__version__}, on Python {platform.python_version()}",
        "device": lambda: f"{settings.device()}, as {settings.chip().name}",
        "checker": lambda: settings.checks().level.name.lower(),
        "compiler": lambda: compiler.find_host_compiler().run(["--version"]).partition("\n")[0],
        "CPU": _cpu,
        "CANN": _cann,
        "cache": _cache,
        "torch": lambda: ", ".join(f"{name} {_version(name)}" for name in ("torch", "torch_npu")),
        "tilelang": _tilelang,
    }
    problems = 0
    for name, check in checks.items():
        try:
            found = check()
        except Error as error:
            found, problems = f"PROBLEM: {error.diagnostic.cause}; {error.diagnostic.remedy}", problems + 1
        click.echo(f"{name:<11}{found}")
    sys.exit(problems > 0)


def _cpu() -> str:
    features = [feature for feature in _TUNED_FEATURES if feature in compiler.cpu_features()]
    tuning = "a portable build" if settings.portable() else " ".join(features) or "no vector extensions found"
    return f"{platform.machine()}, {settings.threads()} threads, {tuning}"


def _cann() -> str:
    is_needed = current_device().is_hardware
    cann = bisheng.npu_toolchain().cann if is_needed else bisheng.find_cann()
    if cann is None:
        return "not installed; only an NPU needs it"
    release, least = bisheng.release_of(cann), ".".join(map(str, bisheng.LEAST_RELEASE))
    found = f"{cann}, " + (f"release {release[0]}.{release[1]}" if release else "of an unknown release")
    if is_needed and release and release < bisheng.LEAST_RELEASE:
        raise Error(Kind.TOOLCHAIN, f"{found}, is too old", remedy=f"install CANN {least} or later")
    return (
        found if release and release >= bisheng.LEAST_RELEASE else f"{found}; an NPU needs {least} or later"
    )


def _cache() -> str:
    folder = settings.cache_dir()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"cannot write to {folder}: {error.strerror}"
        raise Error(Kind.CONFIG, cause, remedy="set ASCENDTILE_CACHE_DIR") from None
    return f"{folder}, of at most {settings.cache_limit() >> 20:,} MiB"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _tilelang() -> str:
    found = find_spec("tilelang")
    if found is None or found.origin is None:
        return "not importable; use `ascendtile run SCRIPT`"
    if Path(found.origin).is_relative_to(Path(__file__).parents[1]):
        return "`import tilelang` gives ascendtile"
    return f"`import tilelang` gives {Path(found.origin).parent}; `ascendtile run SCRIPT` gives ascendtile"
