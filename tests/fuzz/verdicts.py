"""Compiles and runs cases, and says what is wrong with each."""

import itertools
import linecache
import re
import tempfile
import traceback
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ascendtile
from ascendtile import settings
from ascendtile.device.checking import checking
from ascendtile.diagnostics import InternalError, KernelWarning
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.jit import JITKernel
from ascendtile.jit.library import KernelLibrary
from ascendtile.toolchain.compiler import CompileError
from ascendtile.toolchain.emulator import KERNEL_FLAGS, emulator_toolchain
from ascendtile.toolchain.preprocessing import arch_flags
from ascendtile.toolchain.sources import rewrite_launches

VARIANTS = {"optimised": {}, "plain": {"ascendtile.optimise": False}}
_serials = itertools.count()


@dataclass(frozen=True)
class Verdict:
    kind: str = "right"
    """Or `refused`, or else the fault in a few words, which shrinking keeps the same."""
    details: str = ""
    variant: str = ""

    @property
    def is_fault(self):
        return self.kind not in ("right", "refused")


@contextmanager
def as_file(source):
    """Yields a name under which the compiler can read the text."""
    name = f"<case {next(_serials)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    try:
        yield name
    finally:
        del linecache.cache[name]


def _lowered(source, variants):
    """The kernel of each variant, with no library yet; or else a verdict."""
    kernels, variant = {}, variants[0]
    with as_file(source) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", KernelWarning)
        warnings.simplefilter("ignore", SyntaxWarning)
        try:
            exec(compile(source, file, "exec"), names := {})
            params = enumerate(names["kernel"].kernel.params)
            workspaces = [at for at, param in params if param.name.startswith("workspace")]
            for variant in variants:
                switches = names.get("SWITCHES", {}) | VARIANTS[variant]
                kernels[variant] = JITKernel(
                    names["kernel"], None, workspaces, pass_configs=switches, build=False
                )
        except Exception as error:
            verdict = _failure(error, variant)
            # The optimiser must not lose a kernel that compiles without it.
            if verdict.kind == "refused" and variant == "optimised" and "plain" in variants:
                if isinstance(_lowered(source, ("plain",)), dict):
                    return Verdict("refused only when optimised", verdict.details)
            return verdict
    return kernels


def _failure(error, variant):
    if isinstance(error, ascendtile.Error) and not isinstance(error, InternalError):
        return Verdict("refused" if error.span else "refused at no line", str(error), variant)
    place = traceback.extract_tb(error.__traceback__)[-1]
    details = "".join(traceback.format_exception(error, limit=-8))
    return Verdict(f"{type(error).__name__} in {place.name}", details, variant)


def _build(kernels):
    """Give them all one library, since most of a small build is the reading of its headers."""
    sources = list(dict.fromkeys(kernel.get_kernel_source() for kernel in kernels))
    includes = re.findall(r"(?m)^#include.*\n", sources[0])
    bodies = [
        re.sub(r"(?m)^#include.*", "", rewrite_launches(source)).replace(" void call(", f" void call{at}(")
        for at, source in enumerate(sources)
    ]
    text = "".join(
        [*includes, *(f"namespace k{at} {{\n#line 1\n{body}}}\n" for at, body in enumerate(bodies))]
    )
    toolchain = emulator_toolchain()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "host.cpp").write_text(text)
        library = Path(folder, f"cases{next(_serials)}.so")
        link = ["-shared", "-nodefaultlibs", toolchain.runtime.path, "-lgcc", "-o", library]
        toolchain.compiler.run(
            [*KERNEL_FLAGS, *arch_flags(settings.chip().arch), "-O0", "-I", INCLUDE_DIR, "host.cpp", *link],
            Path(folder),
        )
        for kernel in kernels:
            symbol = f"call{sources.index(kernel.get_kernel_source())}"
            kernel.library = KernelLibrary(kernel.artifact.lowered.kernel, library, symbol)


def _launch(kernel, meaning, schedule, variant):
    arguments = {name: value.copy() for name, value in meaning.arguments.items()}
    try:
        # BiSheng's own sync is left out: the compiler's must be enough.
        with checking(schedule=schedule, seed=1, cce_auto_sync=False) as findings:
            kernel(*arguments.values())
    except ascendtile.Error as error:
        # Where a copy into L1 ends may be known only at run time, and so may its refusal.
        is_refusal = "L1 is written in whole blocks" in str(error)
        return Verdict("refused" if is_refusal else f"{error.kind} when run", str(error), variant)
    strays = [finding for finding in findings if finding.topic == "index" and meaning.strays]
    if meaning.strays and not strays:
        return Verdict("no finding", "an index from data is out of range", variant)
    strays += [it for it in findings if any(f"of {name}, of length" in str(it) for name in meaning.missed)]
    if findings := [finding for finding in findings if finding not in strays]:
        return Verdict(str(findings[0].diagnostic.kind), "\n".join(map(str, findings[:2])), variant)
    for name, expected in meaning.results.items():
        if len(wrong := np.argwhere(arguments[name] != expected)):
            at = tuple(map(int, wrong[0]))
            details = f"{name}{list(at)} is {arguments[name][at]}, not {expected[at]}; {len(wrong)} differ"
            return Verdict("wrong result", details, variant)
    return None


def _run(kernels, meaning):
    runs = itertools.product(kernels, ("ordered", "random"))
    faults = (_launch(kernels[variant], meaning, schedule, variant) for variant, schedule in runs)
    return next(filter(None, faults), Verdict())


def judge(cases, variants=tuple(VARIANTS), run=True):
    """A verdict for each pair of a source and its meaning. Without `run`, the cases are only lowered.

    A source whose meaning is None is built in one variant, and not run.
    """
    lowered = [_lowered(source, variants if meaning else variants[:1]) for source, meaning in cases]
    kernels = [kernel for found in lowered if isinstance(found, dict) for kernel in found.values()]
    if run and kernels:
        try:
            _build(kernels)
        except CompileError as error:
            if len(cases) == 1:
                return [Verdict("invalid C++", error.log[:2000])]
            middle = len(cases) // 2
            return judge(cases[:middle], variants) + judge(cases[middle:], variants)
    return [
        found if isinstance(found, Verdict) else _run(found, meaning) if run and meaning else Verdict()
        for found, (_, meaning) in zip(lowered, cases, strict=True)
    ]
