"""Builds the emulator's C++ in other ways than a user's machine would, and runs its tests on each build.

Arguments after `--` replace the tests that a build would run, and go to pytest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascendtile import settings
from ascendtile.emulator import INCLUDE_DIR, SOURCE_DIR
from ascendtile.toolchain.emulator import RUNTIME_FLAGS, private_include_flags

ROOT = Path(__file__).parents[1]
BUILD = "from ascendtile.toolchain.emulator import emulator_toolchain; emulator_toolchain()"
ARM_COMPILER = "aarch64-linux-gnu-g++"
ARM_PACKAGES = (
    "click",
    "filelock",
    "hypothesis",
    "ml_dtypes",
    "numpy",
    "platformdirs",
    "pyelftools",
    "pytest",
    "rich",
)
IN_PARALLEL = ("-n", "auto")
INSTRUCTION_TESTS = ("tests/emulator", "tests/library")
CXX_TESTS = (
    *INSTRUCTION_TESTS,
    "tests/checker",
    "tests/timing",
    "tests/tiling",
    "tests/programs",
    "tests/projects",
    # Its browser hangs with a sanitizer's library preloaded.
    "--ignore=tests/timing/test_pictures.py",
)
NOT_UNDER_THREAD_SANITIZER = (
    # An endless poll is known by its stack repeating, but the sanitizer leaves its counters there.
    "--deselect=tests/timing/test_model.py::test_faults_are_raised_as_without_a_profile[rows3-deadlock]",
    # CMake hangs with the library preloaded.
    "-k=not cmake",
)
# The emulator turns these signals, and a failed allocation, into errors of its own.
SANITIZER_OPTIONS = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1"
# Each vector width has code of its own.
WARNING_BUILDS = (
    "g++",
    "g++ -march=x86-64-v3",
    "g++ -march=x86-64-v4",
    "clang++",
    "clang++ -march=x86-64-v3",
    "clang++ -march=x86-64-v4",
    ARM_COMPILER,
)


def warnings(_: Sequence[str]) -> bool:
    flags = [*RUNTIME_FLAGS, "-Wall", "-Wextra", "-Werror", *private_include_flags(), "-x", "c++"]
    skipped = {INCLUDE_DIR / "ascendtile", INCLUDE_DIR / "c_api"}  # Only the 950 has the second.
    headers = [header for header in INCLUDE_DIR.rglob("*.h") if skipped.isdisjoint(header.parents)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(settings.cpu_count()) as pool:
        (includer := Path(folder, "headers.cpp")).write_text(
            "".join(f'#include "{it}"\n' for it in sorted(headers))
        )
        commands = [
            [*build.split(), *flags, "-S", "-o", os.devnull, source]
            for build in WARNING_BUILDS
            for source in (includer, *sorted(SOURCE_DIR.rglob("*.cpp")))
        ]
        return not any(list(pool.map(subprocess.call, commands)))


def run_tests(
    tests: Sequence[str], python: Sequence[str | Path] = (sys.executable,), **variables: str
) -> bool:
    """The emulator is built first, since each test would try again if that failed."""
    steps = ["-c", BUILD], ["-m", "pytest", *tests]
    return not any(subprocess.call([*python, *step], cwd=ROOT, env=os.environ | variables) for step in steps)


def clang(tests: Sequence[str]) -> bool:
    return run_tests([*IN_PARALLEL, *tests], CXX="clang++")


def sanitized(flags: str, library: str, tests: Sequence[str]) -> bool:
    """Python is not built for a sanitizer, so its library is preloaded; but not into the compiler."""
    preload = [_compiler_file(library), _compiler_file("libstdc++.so")]
    compiler = f"env -u LD_PRELOAD {os.environ.get('CXX', 'g++')} -g1 {flags}"
    with tempfile.TemporaryDirectory() as folder:
        # Reports go to files, so that one from a process whose failure a test expects still counts.
        common = f"log_path={folder}/report:{SANITIZER_OPTIONS}"
        passed = run_tests(
            [*IN_PARALLEL, *tests],
            CXX=compiler,
            LD_PRELOAD=" ".join(preload),
            # Python frees little at exit. `benchmarks/memory_growth.py` looks for leaks.
            ASAN_OPTIONS=f"{common}:detect_leaks=0:detect_stack_use_after_return=0",
            UBSAN_OPTIONS=f"{common}:print_stacktrace=1",
            TSAN_OPTIONS=f"{common}:ignore_noninstrumented_modules=1",
        )
        reports = [file.read_text(errors="replace") for file in Path(folder).iterdir()]
    print(*reports, sep="\n")
    return passed and not reports


def _compiler_file(name: str) -> str:
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def address(tests: Sequence[str]) -> bool:
    return sanitized("-fsanitize=address,undefined,float-cast-overflow", "libasan.so", tests or CXX_TESTS)


def thread(tests: Sequence[str]) -> bool:
    return sanitized("-fsanitize=thread", "libtsan.so", tests or [*CXX_TESTS, *NOT_UNDER_THREAD_SANITIZER])


def arm(tests: Sequence[str]) -> bool:
    system = ROOT / ".venv/aarch64"
    if not (system / "ready").exists():
        _unpack_arm_python(system)
        _install_arm_packages(system)
        (system / "ready").touch()
    return run_tests(
        tests or INSTRUCTION_TESTS,
        ["qemu-aarch64", "-L", system, system / "usr/bin/python3"],
        CXX=ARM_COMPILER,
        ASCENDTILE_PORTABLE="1",
        PYTHONPATH=os.pathsep.join(
            map(str, [ROOT / "src", ROOT / "src/ascendtile/compat/packages", system / "site"])
        ),
    )


def _unpack_arm_python(system: Path) -> None:
    """From the machine's Debian sources, with a package database of its own so that nothing is installed."""
    with tempfile.TemporaryDirectory() as folder:
        for part in "lists", "archives":
            Path(folder, part, "partial").mkdir(parents=True)
        (status := Path(folder, "status")).touch()
        options = ["APT::Architecture=arm64", "APT::Architectures=arm64", f"Dir::State::status={status}"]
        options += f"Dir::State={folder}", f"Dir::Cache={folder}"
        apt = ["apt-get", "-qq", *(f"--option={option}" for option in options)]
        subprocess.check_call([*apt, "update"])
        subprocess.check_call(
            [*apt, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6"]
        )
        for package in Path(folder, "archives").glob("*.deb"):
            subprocess.check_call(["dpkg", "--extract", package, system])


def _install_arm_packages(system: Path) -> None:
    version = (system / "usr/bin/python3").resolve().name.removeprefix("python")
    wheels = ["--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64", "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={system / 'site'}"]
    subprocess.check_call([*pip, f"--python-version={version}", *wheels, *ARM_PACKAGES])


CHECKS: dict[str, Callable[[Sequence[str]], bool]] = {
    check.__name__: check for check in (warnings, clang, address, thread, arm)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=[*CHECKS, "all"])
    parser.add_argument("tests", nargs="*")
    options = parser.parse_args()
    names = list(CHECKS) if options.check == "all" else [options.check]
    failed = [name for name in names if not CHECKS[name](options.tests)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
