"""Runs a built kernel on the emulator, as the environment asks. Both languages launch through here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import Contents, LaunchOptions, Region, Runtime, SourceMap
from ascendtile.hardware import Chip

from . import checking, profiling, settings
from .arrays import Array
from .torch_npu_standin import is_capturing, record_launch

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
) -> None:
    """Run `entry` now, or on each replay if a graph is being captured.

    `outputs` and `workspaces` name the tensors that were allocated for this launch, and hold nothing yet.
    `name` is what a profile calls the kernel.
    """

    for label, array in tensors.items():
        if array.device != "cpu":
            raise Error(Kind.ARGUMENT, f"{label} is on {array.device}, but the emulator runs on the CPU")

    def region(name: str) -> Region:
        if name not in outputs and name not in workspaces:
            return tensors[name].region(name)
        contents = Contents.FRESH_OUTPUT if name in outputs else Contents.FRESH_WORKSPACE
        return tensors[name].region(name)._replace(contents=contents)

    def launch() -> None:
        checks = checking.current_settings()
        options = LaunchOptions(chip, settings.threads(), source_map, check_local_tensors, checks)
        call = partial(entry, [array.address for array in tensors.values()])
        run = partial(runtime.run, call, [region(name) for name in tensors])
        request = profiling.current_request()
        outcome = profiling.run_timed(run, options, request, name) if request else run(options)
        checking.publish(outcome, checks.level)

    if is_capturing() and not profiling.is_predicting():
        record_launch(launch)
    else:
        launch()
