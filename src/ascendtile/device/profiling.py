"""What becomes of a timed launch: its profile is returned, collected, saved or printed."""

import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import LaunchOptions, Outcome, TimingMode, TimingSettings, variables
from ascendtile.emulator.timing import L2Contents
from ascendtile.hardware import Chip, find_chip
from ascendtile.profile import Counts, Profile, store
from ascendtile.profile.figures import EVENT
from ascendtile.profile.records import read_record, resolve_record
from ascendtile.profile.words import FAST_NOTE
from ascendtile.settings import overriding

from . import arrays


class ProfileRequest(NamedTuple):
    """How to time a launch. Its profile is added to `profiles`, or if that is None, saved or printed."""

    mode: TimingMode
    trace: bool
    chip: Chip | None = None
    profiles: list[Profile | Counts] | None = None
    hides_results: bool = False
    """Whether the caller discards the launch's results."""
    records: bool = False
    """Whether a recording is saved beside the profile."""
    warm: bool = False
    l2: L2Contents | None = None
    """What the launches leave each other."""

    @property
    def fakes_results(self) -> bool:
        return self.mode is TimingMode.SKIP and not self.hides_results


_request: ContextVar[ProfileRequest | None] = ContextVar("profiling", default=None)


@contextmanager
def profiling(
    *, chip: str | Chip | None = None, trace: bool = False, fast: bool = False, warm: bool = False
) -> Iterator[list[Profile | Counts]]:
    """List the profile of each kernel that this thread emulates in the block.

    On a chip that has no times, a profile is a `Counts`.

    Args:
        chip: The chip to predict for, in place of each kernel's own.
        trace: Keep an event for each instruction, for `save_trace` and `save_html`.
        fast: Skip the arithmetic. Results are then not real: new floats are NaN, and the rest as they were.
        warm: Time each launch as if it had just run, as in a benchmark's loop, and not with empty caches.
    """
    profiles: list[Profile | Counts] = []
    mode = TimingMode.SKIP if fast else TimingMode.COMPUTE
    with overriding(_request, ProfileRequest(mode, trace, chip_of(chip), profiles, warm=warm)):
        yield profiles


def sharing(l2: L2Contents) -> AbstractContextManager[None]:
    """The timed launches in the block find in L2 what the earlier ones left."""
    request = current_request()
    return overriding(_request, request and request._replace(l2=l2))


class Handover:
    """Lets each timed launch of one call find in L2 what the earlier ones left."""

    def __init__(self) -> None:
        self._l2: L2Contents | None = None

    def carried(self, live: Iterable[Any]) -> AbstractContextManager[None]:
        """For the next launch. Only the `live` tensors count, since the host may reuse the others' memory."""
        request = current_request()
        if request is None or request.l2 is not None or request.warm:
            return nullcontext()
        self._l2 = self._l2 or L2Contents(request.chip or settings.chip())
        views = (arrays.view(it, "") for it in live)
        self._l2.forget_all_but((it.address, it.bytes) for it in views)
        return sharing(self._l2)


def unprofiled() -> AbstractContextManager[None]:
    """The launches in the block are not the user's, and stay out of the list that `profiling` gives."""
    return overriding(_request, None)


def computing() -> AbstractContextManager[None]:
    """The launches in the block do their arithmetic, even under a profile that skips it."""
    request = current_request()
    return overriding(_request, request and request._replace(mode=TimingMode.COMPUTE))


def chip_of(chip: str | Chip | None) -> Chip | None:
    return chip if isinstance(chip, Chip | None) else find_chip(str(chip))


def predict(
    launch: Callable[[], object], chip: str | Chip | None, trace: bool, warm: bool
) -> Profile | Counts:
    """Return the profile of the one kernel that `launch` emulates. No tensor is changed."""
    profiles: list[Profile | Counts] = []
    request = ProfileRequest(TimingMode.SKIP, trace, chip_of(chip), profiles, hides_results=True, warm=warm)
    with overriding(_request, request):
        launch()
    if not profiles:
        raise Error(Kind.ARGUMENT, "these arguments launch nothing, so there is nothing to profile")
    return profiles[0]


def timed(profile: Profile | Counts, purpose: str) -> Profile:
    """The profile, for a purpose that needs its times."""
    if isinstance(profile, Counts):
        cause = f"{purpose} needs times, and the timing model has none for {profile.chip.name}"
        raise Error(Kind.CONFIG, cause, remedy="use an A2 or A3 chip, such as Ascend910B1")
    return profile


def is_predicting() -> bool:
    """Whether the caller wants only the profiles of its launches."""
    request = _request.get()
    return request is not None and request.mode is TimingMode.SKIP


def current_request() -> ProfileRequest | None:
    """None if launches are not being profiled."""
    if request := _request.get():
        return request
    asked = variables.PROFILE.read()
    if asked == "0":
        return None
    trace = variables.PROFILE_TRACE.read() == "1"
    records = variables.PROFILE_RECORD.read() == "1" and bool(variables.PROFILE_DIR.read())
    mode = TimingMode.SKIP if asked == "fast" else TimingMode.COMPUTE
    return ProfileRequest(mode, trace, records=records, warm=variables.PROFILE_WARM.read() == "1")


def run_timed(
    run: Callable[[LaunchOptions], Outcome],
    options: LaunchOptions,
    request: ProfileRequest,
    name: str,
    outputs: Collection[str] = (),
) -> Outcome:
    """Make the launch as the request says, and deliver its profile unless it faults."""
    chip = request.chip or options.chip
    if chip.arch is not options.chip.arch:
        cause = (
            f"{name} was built for {options.chip.name}, a {options.chip.arch.name}, "
            f"and cannot be profiled for {chip.name}, a {chip.arch.name}"
        )
        raise Error(Kind.ARGUMENT, cause, remedy="build it for that chip, with `chip=` or ASCENDTILE_CHIP")
    if not chip.has_times:
        request = request._replace(trace=False, records=False, l2=None)
    if request.fakes_results:
        _say_results_are_not_real()
    has_files = request.trace or request.records
    with tempfile.TemporaryDirectory(prefix="ascendtile-") if has_files else nullcontext("") as folder:
        trace = Path(folder, "events") if request.trace else None
        recording = Path(folder, "recording") if request.records else None
        timing = TimingSettings(request.mode, trace, recording, request.l2, request.warm)
        outcome = run(replace(options, chip=chip, timing=timing))
        if outcome.fault:
            return outcome
        if outcome.timing is None:
            cause = f"the timing model could not follow {name} to its end"
            raise Error(Kind.UNSUPPORTED, cause, remedy="signal between cores with flags, not raw pointers")
        events = np.fromfile(trace, EVENT) if trace else None
        record = resolve_record(outcome.timing, options.source_map, name, outputs)
        _deliver(record, chip, events, recording, request)
    return outcome


@cache
def _say_results_are_not_real() -> None:
    print(f"ascendtile: {FAST_NOTE}", file=sys.stderr)


def _deliver(
    record: dict[str, Any],
    chip: Chip,
    events: np.ndarray | None,
    recording: Path | None,
    request: ProfileRequest,
) -> None:
    if request.profiles is not None:
        request.profiles.append(read_record(record, chip, events))
    elif folder := variables.PROFILE_DIR.read():
        store.save(Path(folder), record, chip, events, recording)
    else:
        print(read_record(record, chip), file=sys.stderr)
