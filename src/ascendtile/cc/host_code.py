"""Gives the host code of a program's source the meaning that it has on the chip, or reports it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ascendtile.device import checking
from ascendtile.diagnostics import Error
from ascendtile.emulator import Finding
from ascendtile.toolchain.preprocessing import FOR_HOST
from ascendtile.toolchain.sources.device_code import is_for_cpu_debugger
from ascendtile.toolchain.sources.device_macros import Views, names_device_macro
from ascendtile.toolchain.sources.preprocessed import Scan

Preprocess = Callable[[Sequence[str], str | None], Scan]
"""Preprocesses the source with more flags, and with another text in its place if one is given."""


def settle_host_code(
    path: Path, cores: Sequence[Scan], views: Sequence[Sequence[str]], run: Preprocess
) -> Sequence[Scan]:
    """Return the scans to build in place of `cores`, which were preprocessed with the flags in `views`."""
    if is_for_cpu_debugger(cores[0].source) or not names_device_macro(cores[0]):
        return cores
    try:
        host = run([FOR_HOST], None)
    except Error:  # Such a file is only ever built for the device.
        return cores
    compared = Views(host, cores)
    lost = _report_lost_code(compared)
    if not compared.has_device_code:
        return [run([FOR_HOST, *flags], None) if flags else host for flags in views]
    if compared.missing_lines() and not lost:
        text = compared.with_host_branches(str(path.absolute()))
        cores = [run(flags, text) for flags in views]
        compared = Views(host, cores)
        if not _report_lost_code(compared):
            compared.refuse_missing_code()
    return cores


def _report_lost_code(views: Views) -> bool:
    if lost := views.lost_code():
        finding = Finding(lost.diagnostic, topic="device macro", is_undefined=lost.is_certain)
        checking.report([] if finding.is_allowed() else [finding])
    return bool(lost)
