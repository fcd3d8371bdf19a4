"""The cache's size limit, and `ascendtile cache`."""

import json
import os
import time

import pytest
from click.testing import CliRunner

from ascendtile.cli.main import main
from ascendtile.toolchain import cache, cache_space

SIZE = 100 << 10


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ASCENDTILE_CACHE_LIMIT", "1")
    return tmp_path


def add(name, hours_ago=0.0, namespace="namespace"):
    entry = cache.fetch(namespace, cache.digest(str(name)), lambda it: (it / "file").write_bytes(bytes(SIZE)))
    os.utime(entry, (time.time() - hours_ago * 3600,) * 2)
    return entry


def run(*arguments):
    return CliRunner().invoke(main, ["cache", *arguments])


def test_the_least_recently_used_go_first(root):
    favourite, added = add("favourite", 100), []
    for index in range(30):
        assert cache.find("namespace", favourite.name)
        added.append(add(index, 50 - index))
        assert sum(entry.bytes for entry in cache_space.entries(root)) <= 1 << 20
    kept = [entry.exists() for entry in added]
    assert kept == sorted(kept)
    assert sum(kept) >= 6


def test_entries_in_use_outlive_the_limit():
    assert all(entry.exists() for entry in [add(index) for index in range(15)])


def test_info_trim_and_clear():
    old, new, other = add(0, 2), add(1, 1), add(2, 0, "other")
    assert "3 entries" in run().output
    assert json.loads(run("info", "--json").output)["shelves"]["namespace"]["entries"] == 2
    assert run("trim").exit_code == 0
    assert old.exists()
    assert run("trim", "--to", "0").exit_code == 0
    assert (old.exists(), new.exists(), other.exists()) == (False, False, True)
    assert run("clear", "namespace").exit_code == 0
    assert other.exists()
    assert run("clear", "../..").exit_code == 1
    assert "removed 1 entry" in run("clear").output


def test_clear_leaves_other_files_and_running_builds(root):
    for name in "notes.txt", "v1/photos/2020/a.jpg", f"v2/data/{'0' * 32}/a.bin":
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    before = set(root.rglob("*"))

    def build(folder):
        assert run("clear").exit_code == 1
        (folder / "file").touch()

    assert (cache.fetch("namespace", cache.digest("key"), build) / "file").exists()
    assert run("clear").exit_code == 0
    assert before <= set(root.rglob("*"))


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CACHE_LIMIT", "2GB")
    assert "ASCENDTILE_CACHE_LIMIT is '2GB'" in run().output
