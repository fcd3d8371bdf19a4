"""Runs a target's passes over a kernel."""

import os
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, shallow, warn

from .context import Context, Remark, Target
from .options import Options, PassConfigKey

_TEMPORARY_BYTES = (16 * 1024, 4 * 1024, 1024)


@dataclass(frozen=True, slots=True)
class Lowered:
    stages: tuple[tuple[str, ir.Kernel], ...]
    """The IR as it was parsed, and after each pass."""
    options: Options
    remarks: tuple[Remark, ...]

    @property
    def kernel(self) -> ir.Kernel:
        return self.stages[-1][1]


def lower(kernel: ir.Kernel, options: Options, target: Target) -> Lowered:
    """A kernel that overflows the chip is lowered again, in a way that takes less memory and more time."""
    given_up: dict[PassConfigKey, Error] = {}
    while True:
        context = Context(options, target)
        for key, overflow in given_up.items():
            span = overflow.span or kernel.span
            context.hold_back(key, span, "the kernel would not fit", "use smaller tiles")
        _check_switches(kernel, context)
        try:
            return _run_passes(kernel, context)
        except Error as error:
            if error.kind is not Kind.OVERFLOW or (leaner := _leaner(context)) is None:
                raise
            given_up |= dict.fromkeys(options.optimisations - leaner.optimisations, error)
            options = leaner


def _leaner(context: Context) -> Options | None:
    """The next way to save memory. Those that cost the least time come first."""
    options = context.options
    if smaller := next((size for size in _TEMPORARY_BYTES if size < context.largest_temporary), 0):
        return replace(options, temporary_bytes=smaller)
    if costly := next((key for key in context.target.costly if key in context.applied), None):
        return replace(options, optimisations=options.optimisations - {costly})
    if context.can_shrink_scratch:
        return replace(options, scratch_bytes=options.scratch_bytes // 2)
    return replace(options, temporary_bytes=0) if context.largest_temporary else None


def _check_switches(kernel: ir.Kernel, context: Context) -> None:
    names = sorted(key.value for key in context.options.demanded)
    if names and not context.options.auto_sync:
        cause = f"{', '.join(names)} cannot act, as automatic sync is off in this kernel"
        context.warn_slow(kernel.span, cause, "set TL_ASCEND_AUTO_SYNC, and remove the kernel's own flags")


def _run_passes(kernel: ir.Kernel, context: Context) -> Lowered:
    stages = [("parse", kernel)]
    verify_all = os.environ.get("ASCENDTILE_VERIFY") == "1"
    with shallow(kernel.span):
        for level, passes in context.target.passes.items():
            for run in passes:
                kernel = run(kernel, context)
                if verify_all or run in context.target.verified_after:
                    ir.verify(kernel, level, context.arch)
                stages.append((run.__name__, kernel))
    for warning in dict.fromkeys(context.warnings):
        warn(warning)
    return Lowered(tuple(stages), context.options, tuple(context.remarks))
