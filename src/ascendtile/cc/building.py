"""The steps of `ascendtile cc`: prepare the sources, compile them, and link or archive the objects."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ascendtile.diagnostics import Error
from ascendtile.diagnostics.reading import read_code
from ascendtile.diagnostics.writing import check_outputs, writing
from ascendtile.emulator import variables
from ascendtile.hardware import DEFAULT_CHIP, Arch, Chip
from ascendtile.hardware.names import find_soc
from ascendtile.toolchain.compiler import Compiler, find_host_compiler
from ascendtile.toolchain.emulator import SCALAR_FLAGS
from ascendtile.toolchain.fallback import leave_to_clang, with_clang_fallback
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.preprocessing import PER_CORE, TranslationUnit, arch_flags, finish, preprocess
from ascendtile.toolchain.sources import GlobalFunction
from ascendtile.toolchain.sources.kernels import find_kernels
from ascendtile.toolchain.sources.preprocessed import Scan, depends_on_core, specialises_in_class
from ascendtile.toolchain.sources.scanning import Source, mask
from ascendtile.toolchain.sources.tiling import warn_of_tiling_macros

from .chip_stamps import settle_chip, stamped_for
from .dependencies import escape, make_rule
from .host_code import settle_host_code
from .linking import archive, link
from .options import CcOptions, MakeRule, OutputKind
from .release_stamps import check_stamps, stamped


def build(options: CcOptions) -> None:
    compiler = find_host_compiler()
    check_stamps(options.linker)
    chosen = settle_chip(options.chip, options.linker) or _chip_of_environment()
    with_clang_fallback(compiler, partial(_build, replace(options, chip=chosen)))


def _chip_of_environment() -> Chip | None:
    """The program will be run under `ASCENDTILE_CHIP`, so it needs that chip's architecture."""
    soc = find_soc(variables.CHIP.read() or "")
    return soc.chip if soc and soc.chip and soc.chip.arch is not DEFAULT_CHIP.arch else None


def _build(options: CcOptions, compiler: Compiler) -> None:
    chip = options.chip or DEFAULT_CHIP

    def stamp(unit: TranslationUnit) -> TranslationUnit:
        is_bound = options.chip or unit.kernels or unit.launches
        return unit.edited(lambda text: stamped(stamped_for(chip, text) if is_bound else text))

    units = list(map(stamp, _prepare_all(compiler, options, chip.arch)))
    # A program that only calls operators, or a library that it loads, may run on any chip.
    linked = replace(options, chip=chip) if any(unit.kernels or unit.launches for unit in units) else options
    check_outputs(options.written, [*(file for unit in units for file in unit.files), *options.linker])
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as scratch:
        folder = Path(scratch)
        objects = compile_units(compiler, units, folder, [*SCALAR_FLAGS, *options.compiler])
        if options.product is OutputKind.OBJECT:
            for output, unit, made in zip(options.products, units, objects, strict=True):
                _deliver(made, output)
                _deliver_rule(options.rule, output, [unit], folder)
            return
        (output,) = options.products
        if options.product is OutputKind.ARCHIVE:
            _deliver(archive(objects, options, folder), output)
        else:
            _deliver(link(objects, linked, output.name, folder), output)
        _deliver_rule(options.rule, output, units, folder)


def _prepare_all(compiler: Compiler, options: CcOptions, arch: Arch) -> list[TranslationUnit]:
    def flags(path: Path) -> list[str]:
        is_ascendc = options.all_ascendc or path.suffix in (".asc", ".cce")
        standard = [flag for flag in options.compiler if flag.startswith("-std=")]
        language = ["-DASCENDTILE_ASC"] if is_ascendc else []
        return [*arch_flags(arch), *options.preprocessor, *standard, *language]

    @cache
    def all_kernels() -> list[GlobalFunction]:
        return [kernel for path in options.sources for kernel in _kernels_in(compiler, path, flags(path))]

    def run(path: Path, more: Sequence[str] = (), text: str | None = None) -> Scan:
        return preprocess(compiler, path, [*flags(path), *more], all_kernels, text)

    variants: list[Sequence[Scan]] = [[run(path)] for path in options.sources]
    if any(specialises_in_class(scan.source) for (scan,) in variants):
        leave_to_clang(compiler)
    views: Sequence[Sequence[str]] = [()]
    if any(depends_on_core(scan, arch) for (scan,) in variants):
        # One file's kernel may be launched from another, or call its device functions.
        views = PER_CORE
        variants = [[run(path, view) for view in views] for path in options.sources]
    variants = [
        settle_host_code(path, cores, views, partial(run, path))
        for path, cores in zip(options.sources, variants, strict=True)
    ]
    scans = [cores[0] for cores in variants]
    exports = _exported(scans, options.product)
    units = [finish(pair, options.auto_sync, exports) for pair in variants]
    if any(unit.launches for unit in units):
        for scan in scans:
            warn_of_tiling_macros(scan.source)
    return units


def _kernels_in(compiler: Compiler, path: Path, flags: Sequence[str]) -> Sequence[GlobalFunction]:
    """A file that includes a launch header cannot be preprocessed yet, so its raw text is scanned."""
    with suppress(Error):
        return preprocess(compiler, path, flags).kernels
    text = read_code(path)
    return find_kernels(Source(text, mask(text)))


def _exported(scans: Sequence[Scan], product: OutputKind) -> Callable[[GlobalFunction], bool]:
    """Return a test for the kernels that `ACLRT_LAUNCH_KERNEL` may name, here or in a later link."""
    counts = Counter(kernel.name for scan in scans for kernel in scan.kernels)
    wanted = {name for scan in scans for name in re.findall(r"aclrtlaunch_(\w+)", scan.source.code)}
    names = counts.keys() & wanted if product is OutputKind.PROGRAM else counts.keys()
    return lambda kernel: kernel.name in names and counts[kernel.name] == 1 and not kernel.is_template


def _deliver_rule(rule: MakeRule, product: Path, units: Sequence[TranslationUnit], folder: Path) -> None:
    if rule.wanted:
        files = (file for unit in units for file in unit.files)
        text = make_rule(rule.target or escape(str(product)), files, rule.phony)
        (folder / "rule.d").write_bytes(os.fsencode(text))
        _deliver(folder / "rule.d", rule.file_for(product))


def _deliver(made: Path, output: Path) -> None:
    # The output is a new file, so a process that has loaded the old one is not disturbed.
    with made.open("rb") as source, writing(output, executable=os.access(made, os.X_OK)) as target:
        shutil.copyfileobj(source, target)
