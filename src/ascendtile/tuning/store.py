"""Times from earlier searches. Each is an entry in the cache, written as soon as it is known.

A time is keyed on the candidate's Ascend C, so only a change that affects the kernel is a miss.
"""

import json
import math
from pathlib import Path

from ascendtile.jit import JITKernel
from ascendtile.toolchain import cache

FORMAT = 1
_NAMESPACE = "timings"
_FILE = "time.json"


def key_of(kernel: JITKernel, inputs: str, clock: str) -> str:
    """`inputs` is the digest of the arguments, and `clock` says what gives the time."""
    chip = kernel.artifact.lowered.options.chip
    allocated = [(it.name, it in kernel.outputs) for it in kernel.signature.allocated]
    return cache.digest(str(FORMAT), kernel.get_kernel_source(), repr((chip, allocated)), inputs, clock)


def load(key: str) -> float | None:
    """The stored time in microseconds."""
    folder = cache.find(_NAMESPACE, key)
    try:
        record = json.loads((folder / _FILE).read_text()) if folder else {}
    except OSError:  # Another process has just cleared the cache.
        return None
    return float(record["time_us"]) if record.get("format") == FORMAT else None


def save(key: str, time_us: float) -> None:
    def write(folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps({"format": FORMAT, "time_us": time_us}))

    if math.isfinite(time_us):
        cache.fetch(_NAMESPACE, key, write)
