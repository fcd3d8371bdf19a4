"""Finding the host's compiler, and what the emulator's builds are keyed on."""

from types import SimpleNamespace

import pytest

from ascendtile import Error
from ascendtile.toolchain import compiler, emulator
from ascendtile.toolchain.compiler import CompileError, find_host_compiler

# Notes its arguments, and writes an empty output.
RECORDER = """#!/bin/sh
echo "$@" >> "$0.log"
while [ "$1" != -o ]; do shift; done
: > "$2"
"""


def install(folder, name, script=RECORDER):
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return folder / name


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A folder that is the whole of the path, on a machine with an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ASCENDTILE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.delenv("ASCENDTILE_PORTABLE", raising=False)
    monkeypatch.setattr(emulator, "Runtime", lambda path: SimpleNamespace(path=path))
    return tmp_path


def test_no_compiler_gives_one_line_that_says_what_to_install(machine):
    with pytest.raises(Error, match=r"^error\[toolchain\]: .*install g\+\+ or clang\+\+[^\n]*\Z"):
        emulator.emulator_toolchain()


@pytest.mark.parametrize(("value", "cause"), [("g++-99", "not installed"), ("'g++", "not a command")])
def test_a_wrong_cxx_is_named(machine, monkeypatch, value, cause):
    install(machine, "g++")
    monkeypatch.setenv("CXX", value)
    with pytest.raises(Error, match=f"CXX .*{cause}"):
        find_host_compiler()


def test_cxx_comes_before_the_path_and_may_have_arguments(machine, monkeypatch):
    clang = install(machine, "clang++")
    assert find_host_compiler().command == (str(clang),)
    gcc = install(machine, "g++")
    assert find_host_compiler().command == (str(gcc),)
    monkeypatch.setenv("CXX", "clang++ -stdlib=libc++")
    assert find_host_compiler().command == (str(clang), "-stdlib=libc++")


def test_a_compiler_that_cannot_run_or_dies_silently_is_reported(machine):
    install(machine, "g++", "not a program")
    with pytest.raises(Error, match="cannot run"):
        find_host_compiler().run([])
    install(machine, "g++", "#!/bin/sh\nexit 3\n")
    with pytest.raises(CompileError, match="status 3"):
        emulator.emulator_toolchain()
    assert not list((machine / "cache").glob("*/runtime/*/manifest.json"))


@pytest.mark.skipif(not compiler.native_flags(), reason="this CPU has no tuned build")
def test_the_portable_build_names_no_cpu_and_is_cached_apart(machine, monkeypatch):
    log = install(machine, "g++").with_suffix(".log")
    tuned = emulator.emulator_toolchain()
    assert "=native" in log.read_text()
    log.unlink()
    monkeypatch.setenv("ASCENDTILE_PORTABLE", "1")
    portable = emulator.emulator_toolchain()
    portable.build("int x;")
    assert not [flag for flag in log.read_text().split() if flag.startswith("-m")]
    assert portable.runtime.path != tuned.runtime.path


def test_only_a_tuned_build_depends_on_the_cpu(monkeypatch):
    def keys():
        return emulator.runtime_key("g++", ()), emulator.runtime_key("g++", ("-march=native",))

    before = keys()
    monkeypatch.setattr(emulator, "cpu_features", lambda: ("another", "cpu"))
    assert [now == then for now, then in zip(keys(), before, strict=True)] == [True, False]


def test_a_kernel_is_rebuilt_when_anything_that_it_came_from_changes(machine, monkeypatch):
    def build(source="int x;", *flags):
        return emulator.emulator_toolchain().build(source, flags)

    install(machine, "g++")
    libraries = [build(), build("int y;"), build("int x;", "-DN=2")]
    assert build() == libraries[0]
    install(machine, "g++", RECORDER + "# upgraded\n")
    libraries.append(build())
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(machine))
    libraries.append(build())
    assert len(set(libraries)) == 5


def test_the_first_build_shows_progress_and_later_ones_are_silent(machine, capsys):
    install(machine, "g++")
    emulator.emulator_toolchain()
    assert "building the emulator" in capsys.readouterr().err
    emulator.emulator_toolchain()
    assert capsys.readouterr() == ("", "")


def test_the_runtime_comes_back_if_the_cache_is_deleted_meanwhile(machine):
    install(machine, "g++")
    library = emulator.emulator_toolchain().runtime.path
    library.unlink()
    assert emulator.emulator_toolchain().runtime.path == library
    assert library.exists()
