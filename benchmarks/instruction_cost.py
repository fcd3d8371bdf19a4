"""One small vector instruction, as a multiple of an empty indirect call."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import tilelang
import tilelang.language as T
from measuring import best_seconds, checked, report

COUNT = 2_000_000
EMPTY_CALLS = """
static void Nothing() {}
void (*volatile target)() = Nothing;
extern "C" void run(int count) { for (int i = 0; i < count; ++i) target(); }
"""


@T.prim_func
def adds(count: T.int32):
    with T.Kernel(1, threads=1):
        a, b = T.alloc_ub(64, "float32"), T.alloc_ub(64, "float32")
        T.tile.fill(a, 1)
        for _ in range(count):
            T.tile.add(b, a, a)


if __name__ == "__main__":
    kernel = tilelang.compile(adds, pass_configs={"tl.ascend_auto_sync": False})
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "empty.so")
        build = ["g++", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", library]
        subprocess.run(build, input=EMPTY_CALLS, text=True, check=True)
        peer = ctypes.CDLL(str(library)).run
    calls = [checked(level, lambda: kernel(COUNT)) for level in ("undefined", "off")]
    on, off, empty = (seconds / COUNT * 1e9 for seconds in best_seconds(*calls, lambda: peer(COUNT)))
    report("Add of 64 floats", f"{on:.0f} ns", f"an empty indirect call, {empty:.1f} ns", on / empty)
    report("  without the checker", f"{off:.0f} ns", "the same", off / empty)
