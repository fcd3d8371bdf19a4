"""Ctrl-C stops any kernel, and an endless one takes bounded memory."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tilelang

import ascendtile
import ascendtile.language as T
from ascendtile.cc.building import build
from ascendtile.cc.options import parse_options

SOURCE = Path(__file__).with_name("endless.cpp")
FORMS = [
    "spin",
    "query",
    "copy",
    "queue",
    "look-ahead",
    "sets",
    "cross-flags",
    "sync-all",
    "scalars",
    "flushes",
    "print",
    "fault",
]
LIBRARY = f"""#include "{SOURCE}"
extern "C" void call(int32_t* y) {{ endless<<<2, nullptr, nullptr>>>(y, kQuery); }}
"""


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


@contextmanager
def interrupted(*moments):
    """Samples the memory at these seconds of CPU time, and then sends Ctrl-C, which must be raised."""
    samples, start, ended = [], time.process_time(), threading.Event()

    def watch():
        for moment in moments:
            while time.process_time() - start < moment:
                if ended.wait(0.01):
                    return
            samples.append(resident_megabytes())
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield samples
    finally:
        ended.set()
        signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def endless():
    return ascendtile.compile_ascendc(SOURCE, "endless")


@pytest.fixture
def y():
    return np.zeros(1024, np.int32)


def test_a_tilelang_loop_stops_and_the_kernel_can_run_again(monkeypatch):
    @T.prim_func
    def collatz(X: T.Tensor((64,), "int32")):
        with T.Kernel(4) as (cid, vid):
            n = T.alloc_var("int32", init=X[0])
            while n != 1:
                n = T.if_then_else(n % 2 == 0, n // 2, 3 * n + 1)
            if cid == 0 and vid == 0:
                X[32] = n

    monkeypatch.setenv("ASCENDTILE_THREADS", "3")
    kernel, x = tilelang.compile(collatz), np.zeros(64, np.int32)
    with interrupted(0.2):
        kernel(x)
    x[0] = 27
    kernel(x)
    assert x[32] == 1


@pytest.mark.parametrize("form", ["spin", "query", "print"])
@pytest.mark.parametrize("timed", [False, True])
def test_a_hand_written_loop_stops(endless, y, form, timed, capsys):
    with interrupted(0.1):
        (endless.profile if timed else endless)(y, FORMS.index(form), blocks=3)


def test_a_launch_of_another_thread_stops(endless, y):
    with ThreadPoolExecutor(1) as pool:
        with interrupted(0.2):
            launch = pool.submit(endless, y, FORMS.index("spin"))
            while not launch.done():
                time.sleep(0.01)
        assert isinstance(launch.exception(30), KeyboardInterrupt)


def test_a_librarys_kernel_stops(tmp_path, y):
    (tmp_path / "call.cpp").write_text(LIBRARY)
    build(parse_options([str(tmp_path / "call.cpp"), "-shared", "-o", str(tmp_path / "call.so")]))
    call = ctypes.CDLL(str(tmp_path / "call.so")).call
    with interrupted(0.2):
        call(ctypes.c_void_p(y.ctypes.data))
        time.sleep(1)


def test_a_process_loads_nine_libraries(tmp_path):
    """Each holds a runtime, whose thread-local variables take from a small reserve."""
    (tmp_path / "call.cpp").write_text(LIBRARY)
    build(parse_options([str(tmp_path / "call.cpp"), "-shared", "-o", str(tmp_path / "call.so")]))
    copies = [shutil.copy(tmp_path / "call.so", tmp_path / f"{number}.so") for number in range(9)]
    loading = "import ctypes, sys; print(len({ctypes.CDLL(it)._handle for it in sys.argv[1:]}))"
    assert subprocess.check_output([sys.executable, "-c", loading, *copies], text=True) == "9\n"


def test_a_fault_ends_the_blocks_that_spin(endless, y, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_THREADS", "3")
    with pytest.raises(ascendtile.Error, match="out-of-bounds"):
        endless(y, FORMS.index("fault"), blocks=3)


@pytest.mark.parametrize(
    ("form", "timed"), [*((form, False) for form in FORMS[2:-2]), ("sets", True), ("queue", True)]
)
def test_an_endless_kernel_stops_growing(endless, y, form, timed):
    """Unbounded, each of these grows by 40 MB a second or more."""
    with interrupted(0.6, 1.1) as samples:
        (endless.profile if timed else endless)(y, FORMS.index(form), blocks=2)
    assert samples[1] - samples[0] < 10
