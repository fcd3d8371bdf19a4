"""What earlier releases stored is still read, and what they reported is still written.

The samples stand for users' files, so none is ever rewritten. A new version of a format adds one.
"""

import json
import pickle
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import small_kernels
from operator_rig import command
from timing_rig import PLAYER, add, arguments, chip_with

import ascendtile
from ascendtile.device import finding_log
from ascendtile.fitting.replay import Recording
from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.jit import kernel
from ascendtile.profile import store
from ascendtile.toolchain import cache

from .reports import REPORTS

SAMPLES = Path(__file__).with_name("samples")


def fields(value, path=""):
    """Each place in a JSON value, with the kind of what is there. `null` may stand anywhere."""
    if isinstance(value, dict):
        return {field for name, item in value.items() for field in fields(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    kinds = {int: "number", float: "number", str: "text", bool: "truth"}
    return set() if value is None else {f"{path}: {kinds[type(value)]}"}


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report.__name__)
def test_a_report_keeps_its_version_and_every_field(report):
    then, now = (
        json.loads((SAMPLES / f"{report.__name__}.json").read_text()),
        json.loads(json.dumps(report())),
    )
    assert then.get("otherData", then)["version"] == now.get("otherData", now)["version"]
    assert fields(then) - fields(now) == set()


def test_the_saved_profiles_of_a_script_and_a_program_open(tmp_path):
    options = "--json", "--trace", tmp_path / "trace.json", "--html", tmp_path / "page.html"
    now = json.loads(command("profile", *options, SAMPLES / "saved").stdout)["launches"]
    then = json.loads((SAMPLES / "profile.json").read_text())["launches"]
    assert [(it["name"], it["metrics"]) for it in now] == [(it["name"], it["metrics"]) for it in then]
    names = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert names >= {"doubled", "DataCopy", "Muls"}


def test_a_profile_of_an_earlier_model_does_not_claim_this_ones_accuracy():
    report = " ".join(command("profile", SAMPLES / "saved").stdout.split())
    assert "An earlier release saved this profile" in report and "median error" not in report


def test_a_recording_replays_what_it_held():
    profile = Recording(SAMPLES / "attention.recording", DEFAULT_CHIP).profile(DEFAULT_CHIP)
    held = Counter()
    for it in profile.instructions:
        held[f"{it.name}, {it.core}, {it.source.name} to {it.target.name}"] += it.count
    then = json.loads((SAMPLES / "attention.json").read_text())
    assert held == then["instructions"]
    assert [it.read.bytes + it.written.bytes for it in profile.tensors] == then["moved_bytes"]
    assert profile.time_us == pytest.approx(then["time_us"], rel=0.25)


def edit(**values):
    return lambda data: json.dumps(json.loads(data) | values).encode()


@pytest.mark.parametrize(
    ("suffix", "damage", "cause"),
    [
        (".json", edit(format=2), "is a profile of format 2, and this release reads 1"),
        (".json", lambda data: data[:300], "is not a readable profile"),
        (".json", lambda data: b'{"format": 1}', "it lacks 'chip'"),
        (".json", edit(cycles=0), "is not a readable profile"),
        (".json", edit(blocks=None), "is not a readable profile"),
        (".events", lambda data: data[:-5], "its trace is cut short"),
        (".events", lambda data: b"\xff" * len(data), "its trace is damaged"),
        (".events", None, "has no trace"),
    ],
)
def test_a_newer_or_damaged_profile_is_refused_and_nothing_is_written(tmp_path, suffix, damage, cause):
    folder = shutil.copytree(SAMPLES / "saved", tmp_path / "saved")
    path = store.saved(folder)[-1].with_suffix(suffix)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    result = command("profile", "--trace", tmp_path / "trace.json", folder)
    assert result.exit_code == 1 and cause in result.output
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_saved_profile_keeps_a_chip_that_has_no_name_of_ours(tmp_path, monkeypatch, has_times):
    chip = replace(chip_with(l2_bytes=1 << 20), name="ascend310b", megahertz=1000, has_times=has_times)
    monkeypatch.setenv("ASCENDTILE_PROFILE", "fast")
    monkeypatch.setenv("ASCENDTILE_PROFILE_DIR", str(tmp_path))
    ascendtile.compile_ascendc(PLAYER, "vector", chip=chip)(*arguments(add(64)))
    assert [store.load(path).chip for path in store.saved(tmp_path)] == [chip]


def test_the_log_of_a_script_and_a_program_opens():
    log = finding_log.read(SAMPLES / "findings.jsonl")
    assert log.launches == 2
    assert [(it.kind, it.span.file, len(it.accesses)) for it in log.findings] == [
        ("race", "small_kernels.py", 2),
        ("race", "relay.asc", 2),
        ("deadlock", "relay.asc", 0),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"version": 2}', "in format 2, not 1"),
        ('{"version": 1, "fi{"version": 1}', "line 1 .* is damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_log_is_refused(tmp_path, line, cause):
    (path := tmp_path / "log").write_text(f"{line}\n")
    with pytest.raises(ascendtile.Error, match=cause):
        finding_log.read(path)


def test_a_cache_entry_of_another_format_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CACHE_DIR", str(tmp_path))
    entry = cache.fetch(
        "namespace", key := cache.digest("key"), lambda folder: (folder / "file").write_text("built")
    )
    assert cache.find("namespace", key) == entry
    manifest = entry / cache.MANIFEST
    manifest.write_bytes(edit(format=cache.FORMAT + 1)(manifest.read_bytes()))
    assert cache.find("namespace", key) is None


def test_a_pickled_kernel_is_refused_by_another_release(monkeypatch):
    pickled = pickle.dumps(small_kernels.hand_double(4096, True))
    monkeypatch.setattr(kernel, "__version__", "99.0")
    with pytest.raises(ascendtile.Error, match=r"and this is 99\.0"):
        pickle.loads(pickled)
