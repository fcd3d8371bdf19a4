"""Runs a built kernel on the emulator, as the environment asks. Both languages launch through here."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from ascendtile import settings
from ascendtile.compat.torch_standin import is_capturing, record_launch
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.emulator import CheckLevel, Contents, LaunchOptions, Region, Runtime, SourceMap, TimingMode
from ascendtile.hardware import Chip

from . import checking, profiling
from .arrays import Array, host_bytes
from .outputs import FreshOutput, unwritten, watched

Entry = Callable[[Sequence[int], int], None]
"""Launches a kernel, given the address of each tensor and a stream."""


def emulate(
    runtime: Runtime,
    entry: Entry,
    tensors: Mapping[str, Array],
    chip: Chip,
    source_map: SourceMap,
    check_local_tensors: bool = False,
    outputs: Collection[str] = (),
    workspaces: Collection[str] = (),
    name: str = "",
    span: Span | None = None,
) -> None:
    """Run `entry` now, or on each replay if a graph is being captured.

    `outputs` and `workspaces` name the tensors that were allocated for this launch, and hold nothing yet.
    `name` is what a profile calls the kernel, and `span` is its line.
    """

    for label, array in tensors.items():
        if array.device != "cpu":
            raise Error(Kind.ARGUMENT, f"{label} is on {array.device}, but the emulator runs on the CPU")

    def region(name: str) -> Region:
        contents = Contents.FRESH_WORKSPACE if name in workspaces else Contents.GIVEN
        return tensors[name].region(name)._replace(contents=contents)

    def launch() -> None:
        checks = checking.current_settings()
        options = LaunchOptions(chip, settings.threads(), source_map, check_local_tensors, checks)
        call = partial(entry, [array.address for array in tensors.values()])
        request = profiling.current_request()
        is_checked = checks.level is not CheckLevel.OFF and not (request and request.mode is TimingMode.SKIP)
        regions, fresh = [region(name) for name in tensors], [FreshOutput(tensors[name]) for name in outputs]
        for output in (*watched(), *fresh):
            output.follow(regions, span, is_checked)
        run = partial(runtime.run, call, regions)
        if request and request.fakes_results:
            _spoil(tensors[name] for name in outputs)
        outcome = profiling.run_timed(run, options, request, name) if request else run(options)
        if not outcome.fault:
            outcome = outcome._replace(findings=(*outcome.findings, *unwritten(fresh)))
        checking.publish(outcome, checks.level)

    if is_capturing() and not profiling.is_predicting():
        record_launch(launch)
    else:
        launch()


def _spoil(outputs: Iterable[Array]) -> None:
    """Zeros could pass for a result. In each type of float, all bits set are a NaN."""
    for array in outputs:
        if array.bytes and "float" in array.dtype:
            host_bytes(array.address, array.bytes).fill(0xFF)
