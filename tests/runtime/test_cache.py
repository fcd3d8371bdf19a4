"""The disk cache under other processes, kills and damage."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ascendtile import KernelWarning
from ascendtile.toolchain import cache

KEY = cache.digest("key")

# Says "building" from inside the build, and finishes it when its input is closed.
BUILDER = f"""
import sys
from ascendtile.toolchain import cache

def build(folder):
    (folder / "result").write_text("half")
    print("building", flush=True)
    sys.stdin.read()
    (folder / "result").write_text("whole")

print("started", flush=True)
print((cache.fetch("namespace", "{KEY}", build) / "result").read_text())
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Build:
    def __init__(self):
        self.count = 0

    def __call__(self, folder):
        self.count += 1
        (folder / "result").write_text("whole")


def start_builder():
    pipe = subprocess.PIPE
    process = subprocess.Popen([sys.executable, "-c", BUILDER], stdin=pipe, stdout=pipe, text=True)
    assert process.stdout.readline() == "started\n"
    return process


def drafts(root):
    return list(root.rglob(".draft-*"))


def test_a_key_is_built_once_and_keys_do_not_run_together():
    build = Build()
    assert cache.fetch("namespace", KEY, build) == cache.fetch("namespace", KEY, build)
    assert build.count == 1
    assert cache.digest("ab", "c") != cache.digest("a", "bc")


def test_concurrent_processes_share_one_build():
    first = start_builder()
    assert first.stdout.readline() == "building\n"
    others = [start_builder() for _ in range(2)]
    assert [process.communicate("", timeout=60)[0] for process in (first, *others)] == ["whole\n"] * 3


def test_concurrent_threads_share_one_build():
    build = Build()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: cache.fetch("namespace", KEY, build), range(32)))) == 1
    assert build.count == 1


def test_a_killed_build_leaves_no_entry_no_lock_and_no_litter(root):
    victim = start_builder()
    assert victim.stdout.readline() == "building\n"
    victim.send_signal(signal.SIGKILL)
    victim.communicate()
    assert drafts(root)
    assert (cache.fetch("namespace", KEY, Build()) / "result").read_text() == "whole"
    assert not drafts(root)


def test_a_build_in_progress_is_not_swept_by_another():
    other = start_builder()
    assert other.stdout.readline() == "building\n"
    cache.fetch("namespace", cache.digest("another key"), Build())
    assert other.communicate("", timeout=60)[0] == "whole\n"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_a_failed_build_leaves_nothing(root, failure):
    def fail(folder):
        (folder / "result").write_text("half")
        raise failure

    with pytest.raises(failure):
        cache.fetch("namespace", KEY, fail)
    assert not list(root.rglob("result"))


def replace_with(make):
    def damage(entry):
        entry.rename(entry.with_name("moved"))
        make(entry)

    return damage


DAMAGE = {
    "changed": lambda entry: (entry / "result").write_text("whale"),
    "emptied": lambda entry: (entry / "result").write_text(""),
    "file lost": lambda entry: (entry / "result").unlink(),
    "manifest lost": lambda entry: (entry / cache.MANIFEST).unlink(),
    "manifest cut": lambda entry: (entry / cache.MANIFEST).write_text('{"format"'),
    "manifest of noise": lambda entry: (entry / cache.MANIFEST).write_bytes(b"\xff\xfe\xfd"),
    "manifest of brackets": lambda entry: (entry / cache.MANIFEST).write_text("[" * 100_000),
    "now a file": replace_with(lambda entry: entry.touch()),
    "now a broken link": replace_with(lambda entry: entry.symlink_to("nowhere")),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_a_miss_and_is_repaired(damage):
    build = Build()
    entry = cache.fetch("namespace", KEY, build)
    DAMAGE[damage](entry)
    for _ in range(2):
        assert cache.fetch("namespace", KEY, build) == entry
    assert (build.count, (entry / "result").read_text()) == (2, "whole")


def test_a_cache_that_cannot_be_written_warns_and_still_builds(root):
    root.touch()
    key = cache.digest(os.fspath(root))
    with pytest.warns(KernelWarning, match="ASCENDTILE_CACHE_DIR"):
        assert (cache.fetch("namespace", key, Build()) / "result").read_text() == "whole"
