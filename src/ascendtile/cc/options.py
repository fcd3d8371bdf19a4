"""Reads a command line that was written for BiSheng."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import ARCHS, CHIPS, Chip, find_chip

from .dependencies import escape


class OutputKind(Enum):
    PROGRAM = "a.out"
    LIBRARY = "a.so"
    OBJECT = ".o"
    ARCHIVE = "a.a"


class UsageError(Error):
    """The command line itself is wrong."""

    def __init__(self, cause: str) -> None:
        super().__init__(Kind.ARGUMENT, cause)


@dataclass(slots=True)
class MakeRule:
    """The rule for `make` that `-MD` and related options ask for."""

    wanted: bool = False
    phony: bool = False
    file: Path | None = None
    target: str = ""

    def file_for(self, product: Path) -> Path:
        return self.file or product.with_suffix(".d")


@dataclass(slots=True)
class CcOptions:
    sources: list[Path] = field(default_factory=list)
    projects: list[Path] = field(default_factory=list)
    """Operator projects, whose `aclnn` functions the sources call."""
    output: Path | None = None
    product: OutputKind = OutputKind.PROGRAM
    chip: Chip | None = None
    """None unless a flag names a chip or an architecture."""
    auto_sync: bool = True
    all_ascendc: bool = False
    """Whether `.cpp` files, like `.asc` ones, have BiSheng's own types without including anything."""
    preprocessor: list[str] = field(default_factory=list)
    compiler: list[str] = field(default_factory=list)
    linker: list[str] = field(default_factory=list)
    """Flags, objects and libraries, in the order given."""
    rule: MakeRule = field(default_factory=MakeRule)

    @property
    def products(self) -> list[Path]:
        if self.product is OutputKind.OBJECT:
            return [self.output or Path(f"{source.stem}.o") for source in self.sources]
        return [self.output or Path(self.product.value)]

    @property
    def written(self) -> list[Path]:
        """The products, and their rules."""
        rules = {self.rule.file_for(product) for product in self.products if self.rule.wanted}
        return [*self.products, *rules]


_PRODUCTS = {
    **dict.fromkeys(("-shared", "--shared"), OutputKind.LIBRARY),
    **dict.fromkeys(("-c", "-dc"), OutputKind.OBJECT),
    **dict.fromkeys(("-lib", "--cce-build-static-lib"), OutputKind.ARCHIVE),
}
_RELEASING_UB = {
    "--cce-disable-vf-stack-reserved-ubuf": "__ASC_DISABLE_VF_STACK_RESERVED__",
    "--cce-disable-asc-reserved-ubuf": "__ASC_DISABLE_RESERVED_UBUF__",
}
_SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
_LINKED = re.compile(r".*\.(?:o|a|so(?:\.\d+)*)")
_WITH_VALUE = re.compile(
    r"(-isystem|-iquote|-include|-mllvm|-Xlinker|-Xaicore-\w+|-M[FTQ]|-[oIDULlx])(.*)", re.DOTALL
)
_LONG = re.compile(r"--(npu-arch|npu-soc|cce-aicore-arch|cce-soc-version|cce-auto-sync|run-mode)(?:=(.*))?")
_FOR_COMPILER = re.compile(r"-O[0-3sg]?|-g\w*|-std=.+|-fvisibility=\w+|-fopenmp|--coverage")
# Warnings, and switches that bear only on the chip's code or are always on here.
_IGNORED = re.compile(
    r"-[Wwfm].*|--?cce-.*|--asc-.*|--sanitizer|-pthread|-pipe|-pedantic|-s|-Xhost-(?:start|end)"
)
# The emulator stands in for these libraries of CANN's.
_CANN_LIBRARY = re.compile(
    r"ascendcl|ascendc_runtime|acl_rt|runtime(?:_camodel)?|tiling_api|platform|register|graph_base|c_sec"
    r"|profapi|msprofiler|unified_dlog|mmpa|ascend_dump|error_manager|ascend_hal|ascendalog|nnopbase"
    r"|opapi|cust_opapi|acl_op_compiler"
)


def parse_options(arguments: Sequence[str]) -> CcOptions:
    options, rest = CcOptions(), iter(arguments)
    for argument in rest:
        if argument in _PRODUCTS:
            options.product = _PRODUCTS[argument]
        elif argument in _RELEASING_UB:
            options.preprocessor.append(f"-D{_RELEASING_UB[argument]}")
        elif not argument.startswith("-"):
            _add_file(options, argument)
        elif found := _LONG.fullmatch(argument):
            name, value = found.groups()
            if value is None:
                value = "on" if name == "cce-auto-sync" else _value(argument, rest)
            _set_long(options, name, value)
        elif argument.startswith("-Wl,") or argument in ("-rdynamic", "-static-libstdc++", "-static-libgcc"):
            options.linker.append(argument)
        elif argument in ("-MD", "-MMD"):
            options.rule.wanted = True
        elif argument == "-MP":
            options.rule.phony = True
        elif _FOR_COMPILER.fullmatch(argument):
            options.compiler.append(argument)
        elif found := _WITH_VALUE.fullmatch(argument):
            _set_short(options, found[1], found[2] or _value(argument, rest))
        elif argument == "--enable-simt":
            raise Error(
                Kind.UNSUPPORTED,
                "the emulator does not run pure SIMT programs (--enable-simt)",
                remedy="call SIMT functions from an Ascend C kernel, with asc_vf_call",
            )
        elif not _IGNORED.fullmatch(argument):
            raise UsageError(f"unknown option {argument}")
    _check(options)
    return options


def _value(option: str, rest: Iterator[str]) -> str:
    value = next(rest, None)
    if value is None:
        raise UsageError(f"{option} needs a value")
    return value


def _add_file(options: CcOptions, name: str) -> None:
    path = Path(name)
    if not (path.is_file() or path.is_dir()):
        raise Error(Kind.ARGUMENT, f"{name} is not a file")
    if path.is_dir():
        options.projects.append(path)
    elif _LINKED.fullmatch(name):
        options.linker.append(str(path.absolute()))
    elif path.suffix in _SOURCE_SUFFIXES or options.all_ascendc:
        options.sources.append(path)
    else:
        known = ", ".join(_SOURCE_SUFFIXES)
        cause = f"cannot tell what {name} is"
        raise Error(Kind.ARGUMENT, cause, remedy=f"name a source {known}, or pass -x asc")


def _set_short(options: CcOptions, option: str, value: str) -> None:
    if option == "-o":
        options.output = Path(value)
    elif option == "-MF":
        options.rule.file = Path(value)
    elif option in ("-MT", "-MQ"):
        options.rule.target = value if option == "-MT" else escape(value)
    elif option == "-x":
        options.all_ascendc |= value in ("asc", "cce")
    elif option in ("-D", "-U"):
        options.preprocessor.append(option + value)
    elif option == "-include":
        options.preprocessor += option, str(Path(value).absolute()) if Path(value).exists() else value
    elif option in ("-I", "-isystem", "-iquote"):
        # `-isystem` becomes `-I`, because system headers are not searched for kernels.
        options.preprocessor += "-iquote" if option == "-iquote" else "-I", str(Path(value).absolute())
    elif option in ("-L", "-Xlinker") or (option == "-l" and not _CANN_LIBRARY.fullmatch(value)):
        options.linker += option, value


def _set_long(options: CcOptions, option: str, value: str) -> None:
    if option in ("npu-soc", "cce-soc-version"):
        options.chip = find_chip(value)
    elif option == "cce-auto-sync":
        if value not in ("on", "off", "true", "false"):
            raise UsageError(f"--cce-auto-sync is on or off, not {value!r}")
        options.auto_sync = value in ("on", "true")
    elif option == "run-mode":
        if value not in ("npu", "sim", "cpu"):
            raise UsageError(f"--run-mode is npu, sim or cpu, not {value!r}")
        options.preprocessor += ("-DASCENDC_CPU_DEBUG=1", "-D__CCE_KT_TEST__=1") if value == "cpu" else ()
    elif not options.chip or value not in (options.chip.arch.name, *options.chip.arch.other_names):
        options.chip = _first_chip_of(value)


def _first_chip_of(arch: str) -> Chip:
    if chip := next((it for it in CHIPS if arch in (it.arch.name, *it.arch.other_names)), None):
        return chip
    known = ", ".join(it.name for it in ARCHS)
    raise Error(Kind.UNSUPPORTED, f"the emulator has no {arch}", remedy=f"build for one of {known}")


def _check(options: CcOptions) -> None:
    inputs = [*options.sources, *(Path(item) for item in options.linker if _LINKED.fullmatch(item))]
    if not (options.sources if options.product is OutputKind.OBJECT else inputs):
        raise UsageError("no source was given")
    if options.product is OutputKind.OBJECT and options.output and len(options.sources) > 1:
        raise UsageError("-c with -o takes one source")
    if options.output and any(options.output.resolve() == path.resolve() for path in inputs):
        raise UsageError(f"the output would overwrite the input {options.output}")
