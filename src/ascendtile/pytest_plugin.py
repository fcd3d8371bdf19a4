"""Fails a test whose kernels have a hazard, or exceed its budget of predicted time.

pytest loads this wherever ascendtile is installed, so it imports little and changes no other test.
"""

import numbers
import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from ascendtile.device import finding_log
from ascendtile.diagnostics import Error
from ascendtile.emulator.findings import ALLOWABLE, merge
from ascendtile.emulator.variables import NUMERICS

_MARKERS = (
    "allow_hazards(*kinds): do not fail this test for its kernels' hazards, or for those of these kinds",
    "check_numerics: fail if a NaN or an overflow reaches an output of this test's kernels",
    "time_budget(us, chip=None): fail if this test's launches are predicted to take longer in all",
)
_LOG = pytest.StashKey[Path]()
_PROFILES = pytest.StashKey[list[Any]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "have torch compute on the CPU as it does on an NPU, as `ascendtile run` does"
    parser.getgroup("ascendtile").addoption("--npu-numerics", action="store_true", help=text)
    text = "fail each test in which a NaN or an overflow reaches a kernel's output, and say where it was made"
    parser.getgroup("ascendtile").addoption("--check-numerics", action="store_true", help=text)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.getoption("npu_numerics"):
        from ascendtile import settings
        from ascendtile.compat.torch_standin import give_torch_an_npu

        patch = pytest.MonkeyPatch()
        patch.setenv(settings.TORCH_NUMERICS, "1")
        config.add_cleanup(patch.undo)
        give_torch_an_npu()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    """A log named in the environment also gathers the findings of other threads and of child processes."""
    allowed = item.get_closest_marker("allow_hazards")
    if allowed and not _kinds(allowed):
        yield
        return
    with _finding_log() as log, pytest.MonkeyPatch.context() as patch:
        if item.config.getoption("check_numerics") or item.get_closest_marker("check_numerics"):
            patch.setenv(NUMERICS.name, "1")
        item.stash[_LOG] = log
        yield


def _kinds(marker: pytest.Mark) -> list[str]:
    """The kinds that a marker lists. They may be given one by one or in a list, by position or as `kinds`."""
    given = (*marker.args, marker.kwargs.get("kinds", ()))
    return [str(kind) for it in given for kind in (it if isinstance(it, list | tuple | set) else [it])]


@contextmanager
def _finding_log() -> Iterator[Path]:
    handle, name = tempfile.mkstemp(prefix="ascendtile-", suffix=".jsonl")
    os.close(handle)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(finding_log.VARIABLE, name)
            yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def _ascendtile_budget(request: pytest.FixtureRequest) -> Iterator[None]:
    if not (marker := request.node.get_closest_marker("time_budget")):
        yield
        return
    from ascendtile.device.profiling import profiling

    with profiling(chip=_budget(marker)[1]) as profiles:
        request.node.stash[_PROFILES] = profiles
        yield


def _budget(marker: pytest.Mark) -> tuple[float, Any]:
    given = {**dict(zip(("us", "chip"), marker.args, strict=False)), **marker.kwargs}
    if set(given) - {"us", "chip"} or not isinstance(given.get("us"), numbers.Real):
        pytest.fail(
            'write the marker as time_budget(us=50) or time_budget(us=50, chip="910B3")', pytrace=False
        )
    return float(given["us"]), given.get("chip")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    """Add the failure before other plugins see the report, so that `xfail` treats it as any other."""
    complaints = _hazards(item, call.when)
    if _PROFILES in item.stash and call.when == "setup":
        item.stash[_PROFILES].clear()
    elif _PROFILES in item.stash and call.when == "call" and call.excinfo is None:
        complaints += _overruns(item)
    if complaints and call.excinfo is not None:
        item.add_report_section(call.when, "kernel hazards", "\n".join(complaints))
    elif complaints:
        try:
            pytest.fail("\n".join(complaints), pytrace=False)
        except pytest.fail.Exception:
            call.excinfo = pytest.ExceptionInfo.from_current()
    yield


def _hazards(item: pytest.Item, phase: str) -> list[str]:
    """The hazards that were logged since the last call. Mere warnings go to the test's output."""
    log = item.stash.get(_LOG, None)
    if log is None or not log.exists() or not log.stat().st_size:
        return []
    try:
        findings = merge(finding_log.read(log).findings)
    except Error as error:  # Raised from a hook, it would end the whole run.
        return [str(error)]
    finally:
        log.write_bytes(b"")
    allowed = {kind for marker in item.iter_markers("allow_hazards") for kind in _kinds(marker)}
    failing = [it for it in findings if it.is_error and it.kind.value not in allowed]
    if others := [str(it) for it in findings if it not in failing]:
        item.add_report_section(phase, "kernel warnings", "\n".join(others))
    hint = f"the kinds are {', '.join(ALLOWABLE)}"
    misspelt = [f"allow_hazards knows no {kind!r}; {hint}" for kind in allowed if kind not in ALLOWABLE]
    return [*map(str, failing), *misspelt] if failing else []


def _overruns(item: pytest.Item) -> list[str]:
    profiles = item.stash[_PROFILES]
    limit, _ = _budget(next(item.iter_markers("time_budget")))
    if not profiles:
        return ["the test has a time budget, but called no kernel in its own thread; `profile` is no call"]
    if untimed := next((it for it in profiles if not it.has_times), None):
        return [f"the test has a time budget, but the timing model has no times for {untimed.chip.name}"]
    total = sum(profile.time_us for profile in profiles)
    item.user_properties.append(("predicted_us", round(total, 3)))
    if total <= limit:
        return []
    slowest = max(profiles, key=lambda profile: profile.time_us)
    return [f"predicted {total:.2f} us, over the budget of {limit:g} us", str(slowest)]
