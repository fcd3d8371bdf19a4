"""Whole kernels under kills, bad disks, other processes, threads, forks and odd paths."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import small_kernels
from small_kernels import scale

import ascendtile
from ascendtile.jit import compile
from ascendtile.toolchain import cache_space
from ascendtile.toolchain.compiler import CompileError, Compiler
from ascendtile.toolchain.emulator import emulator_toolchain

X = np.arange(4096, dtype=np.float32)

PRELUDE = """
import os, sys
import numpy as np
from small_kernels import double, hand_double
from ascendtile.toolchain.compiler import Compiler

def check(kernel):
    x = np.arange(4096, dtype=np.float32)
    assert (kernel(x) == x * 2).all()
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A cache that holds only the emulator, in a folder with an awkward name."""
    runtime = emulator_toolchain().runtime.path.parent
    root = tmp_path / "缓存 a,b's $HOME"
    shutil.copytree(runtime, root.joinpath(*runtime.parts[-3:]))
    monkeypatch.setenv("ASCENDTILE_CACHE_DIR", str(root))
    return root


@pytest.fixture
def start(tmp_path):
    """Starts a script that lies, with its kernels, in a folder with an awkward name."""
    (folder := tmp_path / '我的 算子 "v2" \\').mkdir()
    shutil.copy(small_kernels.__file__, folder)
    started = []

    def start(body):
        (script := folder / f"脚本 {len(started)}.py").write_text(PRELUDE + body, encoding="utf-8")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(
            subprocess.Popen([sys.executable, "-u", script], cwd=folder, encoding="utf-8", **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def output_of(process):
    out, err = process.communicate("", timeout=600)
    assert process.returncode == 0, err
    return out


def builds(root):
    return [entry.path.name for entry in cache_space.entries(root) if entry.namespace == "emulated"]


def test_a_kill_during_a_build(root, start):
    victim = start("""
run = Compiler.run
def run_and_hang(self, arguments, folder):
    run(self, arguments, folder)
    os.truncate(folder / "kernel.so", 1000)
    print("linking")
    sys.stdin.read()
Compiler.run = run_and_hang
double(4096, 256)
""")
    assert victim.stdout.readline() == "linking\n"
    victim.send_signal(signal.SIGKILL)
    victim.communicate()
    np.testing.assert_array_equal(compile(scale(4096, 256), -1)(X), X * 2)
    assert len(builds(root)) == 1


def test_eight_processes_build_a_kernel_once(root, start):
    body = """
run = Compiler.run
Compiler.run = lambda *arguments: print("built") or run(*arguments)
print("ready")
sys.stdin.readline()
check(double(4096, 256))
"""
    processes = [start(body) for _ in range(8)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 8
    for process in processes:
        print(file=process.stdin, flush=True)
    assert "".join(map(output_of, processes)) == "built\n"


@pytest.mark.parametrize("log", ["ld: final link failed: No space left on device", "ld: 设备上没有空间"])
def test_a_full_cache(root, monkeypatch, log):
    run, write = Compiler.run, Path.write_bytes

    def run_out_of_room(self, arguments, folder):
        if root in folder.parents:
            raise CompileError(log)
        return run(self, arguments, folder)

    def write_unless_full(path, data):
        if root in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Compiler, "run", run_out_of_room)
    monkeypatch.setattr(Path, "write_bytes", write_unless_full)
    with pytest.warns(ascendtile.KernelWarning, match="No space left"):
        np.testing.assert_array_equal(compile(scale(4096, 256), -1)(X), X * 2)
    assert not builds(root)


def test_a_read_only_cache_serves_what_it_has_and_builds_the_rest_elsewhere(root, monkeypatch, recwarn):
    compile(scale(4096, 256), -1)

    # Permissions would not stop root, so the system calls are made to fail as on a read-only mount.
    def refusing(call, writes=lambda *_: True):
        def refuse(path, *arguments, **options):
            if str(path).startswith(str(root)) and writes(*arguments):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            return call(path, *arguments, **options)

        return refuse

    monkeypatch.setattr(os, "open", refusing(os.open, lambda flags, *_: flags & (os.O_WRONLY | os.O_RDWR)))
    for name in "mkdir", "utime", "rename":
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    np.testing.assert_array_equal(compile(scale(4096, 256), -1)(X), X * 2)
    assert not recwarn
    with pytest.warns(ascendtile.KernelWarning, match="Read-only"):
        np.testing.assert_array_equal(compile(scale(4096, 64), -1)(X), X * 2)


def test_kernels_go_on_after_the_cache_is_cleared(root):
    kernel = compile(scale(4096, 256), -1)
    cache_space.remove(cache_space.entries(root))
    np.testing.assert_array_equal(kernel(X), X * 2)


def test_the_emulator_is_loaded_once_however_often_the_cache_moves(root, monkeypatch):
    for number in range(3):
        monkeypatch.setenv(
            "ASCENDTILE_CACHE_DIR", str(shutil.copytree(root, root.with_name(f"moved{number}")))
        )
        name = emulator_toolchain().runtime.path.name
    mapped = {
        line.partition("/")[2] for line in Path("/proc/self/maps").read_text().splitlines() if name in line
    }
    assert len(mapped) == 1


def test_threads_build_and_call_at_once_and_keep_their_own_findings():
    def work(index):
        factory, option = (small_kernels.hand_double, False) if index % 2 else (small_kernels.double, 256)
        with ascendtile.checking() as findings:
            for step in range(20):
                x = X + index + step
                np.testing.assert_array_equal(factory(4096, option)(x), x * 2)
        return {str(finding.kind) for finding in findings}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [set(), {"race"}] * 4


def test_a_fork_after_a_launch_and_during_one(start, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_THREADS", "4")
    assert output_of(start("""
import signal, threading
from ascendtile.kernels.matmul import matmul_kernel

kernel, a = matmul_kernel(256, 256, 64, 64, 64, 64), np.ones((256, 64), np.float16)

def launch():
    assert (kernel(a, a.reshape(64, 256)) == 64).all()

def fork(work):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

launch()
fork(lambda: (launch(), check(double(4096, 256)), fork(launch)))
stop = threading.Event()
busy = threading.Thread(target=lambda: [launch() for _ in iter(stop.is_set, True)], daemon=True)
busy.start()
for _ in range(10):
    fork(launch)
stop.set()
busy.join()
print("done")
""")) == "done\n"  # fmt: skip


def test_a_fork_while_another_thread_builds(root, start):
    assert output_of(start("""
import signal, threading

building, forked, run = threading.Event(), threading.Event(), Compiler.run

def held(self, arguments, *rest, **options):
    if threading.current_thread().name == "builder" and "-shared" in arguments:
        building.set()
        forked.wait()
    return run(self, arguments, *rest, **options)

Compiler.run = held
builder = threading.Thread(target=lambda: check(double(4096, 256)), name="builder", daemon=True)
builder.start()
assert building.wait(120)
if (child := os.fork()) == 0:
    signal.alarm(60)
    check(double(4096, 256))
    os._exit(0)
forked.set()
builder.join()
print(os.waitpid(child, 0)[1])
""")) == "0\n"  # fmt: skip


def test_awkward_paths_reach_diagnostics_whole(root, start, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(root))
    found = output_of(start("""
import ascendtile
with ascendtile.checking() as findings:
    check(hand_double(4096, False))
print(findings[0])
double(4096, 256).profile(np.zeros(4096, np.float32), trace=True).save_html("时间 线.html")
"""))  # fmt: skip
    assert '我的 算子 "v2" \\/small_kernels.py' in found
    assert "T.tile.mul(x, x, 2.0)" in found


def test_ascend_c_in_an_awkward_folder(root):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/ascendc", root / "源 文件")
    x, y = np.ones((3, 8), np.float32), np.zeros((3, 8), np.float32)
    kernel = ascendtile.compile_ascendc(folder / "normalise.cpp", "normalise")
    kernel(x * 5, y, tiling={"rows": 3, "columns": 8, "epsilon": 0})
    np.testing.assert_allclose(y, x, rtol=1e-6)
