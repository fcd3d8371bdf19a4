"""Runs a built kernel on the emulator, as the environment asks. Both languages launch through here."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ascendtile.emulator import LaunchOptions, Runtime, SourceMap
from ascendtile.hardware import Chip

from . import settings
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
) -> None:
    """Run `entry` now, or on each replay if a graph is being captured."""

    def launch() -> None:
        options = LaunchOptions(chip, settings.threads(), source_map, check_local_tensors)
        call = partial(entry, [array.address for array in tensors.values()])
        runtime.launch(call, [array.region(name) for name, array in tensors.items()], options)

    if is_capturing():
        record_launch(launch)
    else:
        launch()
