"""The emulator as a device. Its memory is the host's, and it checks and times launches as it is asked to."""

import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import CheckLevel, Contents, LaunchOptions, Region, TimingMode
from ascendtile.hardware import BLOCK_BYTES, Chip
from ascendtile.lazy import cached_property
from ascendtile.toolchain.compile_flags import CompileFlags
from ascendtile.toolchain.emulator import EmulatorToolchain, emulator_toolchain, sources_digest
from ascendtile.toolchain.preprocessing import arch_flags
from ascendtile.toolchain.sources import rewrite_launches

from . import arrays, capture, checking, profiling
from .arrays import Array
from .base import Device, HandwrittenSource, KernelLaunch
from .outputs import FreshOutput, unwritten, watched
from .snapshots import Probing
from .tails import Run, Tails


class Emulator(Device):
    is_hardware = False
    torch_device = "cpu"

    @cached_property
    def toolchain(self) -> EmulatorToolchain:
        """The first use builds the emulator's runtime, unless the cache has it."""
        return emulator_toolchain()

    def build(self, source: str, chip: Chip, flags: CompileFlags) -> Path:
        return self.toolchain.build(rewrite_launches(source), (*arch_flags(chip.arch), *flags.macros))

    def build_handwritten(self, source: HandwrittenSource, chip: Chip) -> Path:
        return self.toolchain.build_handwritten(source.head + source.body, source.flags, chip.arch)

    def launch(self, launch: KernelLaunch) -> None:
        """Run the kernel now, or on each replay if torch is capturing a graph."""
        for name, array in launch.tensors.items():
            if array.device != "cpu":
                raise Error(Kind.ARGUMENT, f"{name} is on {array.device}, but the emulator runs on the CPU")
        if capture.is_capturing() and not profiling.is_predicting():
            capture.record_launch(partial(self._run, launch))
        else:
            self._run(launch)

    def _run(self, launch: KernelLaunch) -> None:
        checks, request = checking.current_settings(launch.has_auto_sync), profiling.current_request()
        is_checked = checks.level is not CheckLevel.OFF and not (request and request.mode is TimingMode.SKIP)
        regions, fresh = _regions(launch), [FreshOutput(launch.tensors[name]) for name in launch.outputs]
        for output in (*watched(), *fresh):
            output.follow(regions, launch.span, is_checked)
        if request and request.fakes_results:
            _fill_with_nan(output.array for output in fresh)

        call = partial(launch.call, [array.address for array in launch.tensors.values()])
        run: Run = partial(self.toolchain.runtime.run, call, regions)
        if tails := launch.whole_blocks and Tails(launch.whole_blocks, regions, run, is_checked):
            run = tails.run
        probing = Probing({**launch.tensors, **launch.indirect}, launch.taps)
        options = LaunchOptions(
            launch.chip,
            settings.threads(),
            launch.source_map,
            launch.check_local_tensors,
            checks,
            probes=probing.probes,
        )
        outcome = (
            profiling.run_timed(run, options, request, launch.name, launch.outputs)
            if request
            else run(options)
        )
        if tails and not outcome.fault:
            outcome = outcome._replace(findings=tails.judged(outcome.findings, options))
        if not outcome.fault:
            outcome = outcome._replace(findings=(*outcome.findings, *unwritten(fresh)))
        probing.deliver(outcome.samples)
        checking.publish(outcome, checks.level)

    def time_ms(self, run: Callable[[], Any]) -> float:
        _say_which_time()
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e3

    def identity(self) -> str:
        return sources_digest()


def _regions(launch: KernelLaunch) -> list[Region]:
    regions = (
        array.region(name, Contents.FRESH_WORKSPACE if name in launch.workspaces else Contents.GIVEN)
        for name, array in {**launch.tensors, **launch.indirect}.items()
    )
    return [_with_slack(it) if launch.whole_blocks or it.begin in launch.with_slack else it for it in regions]


def _with_slack(region: Region) -> Region:
    """`aclrtMalloc` rounds a size up to whole blocks, and adds one more."""
    return region._replace(slack=-region.bytes % BLOCK_BYTES + BLOCK_BYTES)


def _fill_with_nan(outputs: Iterable[Array]) -> None:
    """Zeros could pass for a real result. In every float type, a value with all bits set is a NaN."""
    for array in outputs:
        if array.bytes and "float" in array.dtype:
            arrays.host_bytes(array.address, array.bytes).fill(0xFF)


@cache
def _say_which_time() -> None:
    text = "do_bench gives the emulator's wall-clock time, not a chip's; kernel.profile() predicts that"
    print(f"ascendtile: {text}", file=sys.stderr)
