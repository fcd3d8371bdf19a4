"""Which tensors a kernel's scalar accesses must take past the data cache.

Each core has its own cache, which no copy and no other core sees until a line is written back.
"""

from collections import defaultdict

from ascendtile import ir
from ascendtile.hardware import Memory


def shared_tensors(kernel: ir.Kernel) -> set[ir.Buffer]:
    """Those that the kernel writes, and that a copy or another core may use after a scalar access."""
    users: dict[ir.Buffer, set[ir.Stmt | None]] = defaultdict(set)
    written: set[ir.Buffer] = set()
    for scope in kernel.body:
        for stmt in ir.statements(scope):
            tiles = [region for region, _ in stmt.regions()] if isinstance(stmt, ir.Call) else []
            for region, mode in ir.own_accesses(stmt):
                if region.memory is Memory.GM:
                    users[region.buffer].add(None if region in tiles else scope)
                    written.update([region.buffer] * (mode is not ir.Mode.READ))
    return written if _cores_meet(kernel) else {buffer for buffer in written if len(users[buffer]) > 1}


def _cores_meet(kernel: ir.Kernel) -> bool:
    """Whether cores of one kind can wait for each other: by flags, or by polling."""
    return any(isinstance(s, ir.SyncAll | ir.SetCross | ir.Forever) for s in ir.statements(kernel.body))
