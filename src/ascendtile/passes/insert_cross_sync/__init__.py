"""Orders a block's cube and vector cores by the data that passes between them, in GM or a shared buffer.

    cube:    for k: [wait ack if k >= 1]  store(w)  [set ready]            [wait ack]
    vector:  for k: [wait ready]          load(w)   [set ack]

Each tensor is ordered on its own. A cross flag is a counter, so one id serves any dependence distance.
See docs/sync-passes.md.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.analysis.value_numbering import ValueNumbering
from ascendtile.hardware import SEPARATE_CORES, Core, Memory

from ..context import Context
from ..options import is_named_workspace
from ..split_cores import program_of
from .flags import CrossFlags
from .ordering import CoreOrder, Surroundings
from .sites import JointOrder, sites_of


def insert_cross_sync(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    cores = {stmt.core for stmt in ir.find(kernel.body, ir.Scope)}
    if len(cores) < 2:
        return kernel
    written = set(ir.written_buffers(kernel.body))
    hidden = {*kernel.workspaces, *(buffer for buffer in written if buffer.is_shared)}
    if not (context.options.cross_sync or hidden):
        return kernel
    kernel = kernel.with_body(ir.map_statements(kernel.body, lambda stmt: _tested_first(stmt, written)))
    programs = {core: without_dead_code(program_of(kernel.body, core)) for core in SEPARATE_CORES}
    shared = set(ir.buffers_in(programs[Core.CUBE])) & set(ir.buffers_in(programs[Core.VECTOR]))
    flags, numbering = CrossFlags(kernel, context.arch), ValueNumbering(kernel.body)
    for tensor in sorted(shared & written, key=lambda buffer: buffer.serial):
        is_hidden = tensor in hidden
        if tensor.is_private:
            continue
        if is_hidden or (context.options.cross_sync and not _is_handed_over(tensor, programs)):
            sites = {
                core: sites_of(kernel, core, programs[core], tensor, context.arch) for core in SEPARATE_CORES
            }
            is_empty = is_hidden or tensor in context.options.workspaces
            may_be_empty = not is_empty and is_named_workspace(tensor)
            alike = None if tensor in context.options.own_workspaces else numbering
            order = JointOrder(alike, starts_empty=is_empty, may_start_empty=may_be_empty)
            CoreOrder(sites[Core.CUBE], sites[Core.VECTOR], Surroundings(flags, order, kernel.params))
    return kernel.with_body(flags.apply(kernel.body))


def _tested_first(stmt: ir.Stmt, written: set[ir.Buffer]) -> "ir.Stmt | ir.Block":
    """A condition that reads a written tensor becomes a statement, so that a flag can follow the read."""
    if not isinstance(stmt, ir.If):
        return stmt
    read = (buffer for buffer in ir.buffers_in(stmt, skip_blocks=True) if buffer.memory is Memory.GM)
    if written.isdisjoint(read):
        return stmt
    test = ir.named("test", stmt.condition)
    return ir.Let(stmt.condition, test, span=stmt.span), replace(stmt, condition=test)


def _is_handed_over(tensor: ir.Buffer, programs: dict[Core, ir.Block]) -> bool:
    """Whether the user signals after writing the tensor, with a flag that its reader has waited for."""
    for writer, reader in (tuple(programs.values()), tuple(programs.values())[::-1]):
        sets = [s for s in _from_first_write(writer, tensor) if isinstance(s, ir.SetCross | ir.SyncAll)]
        waits = [s for s in _until_last_use(reader, tensor) if isinstance(s, ir.WaitCross | ir.SyncAll)]
        if any(_may_pair(signal, wait) for signal in sets for wait in waits):
            return True
    return False


def _from_first_write(program: ir.Block, tensor: ir.Buffer) -> list[ir.Stmt]:
    flat = list(ir.statements(program))
    writes = (at for at, stmt in enumerate(flat) if _touches(stmt, tensor, ignored=ir.Mode.READ))
    return flat[next(writes, len(flat)) :]


def _until_last_use(program: ir.Block, tensor: ir.Buffer) -> list[ir.Stmt]:
    flat = list(ir.statements(program))
    return flat[: max((at for at, stmt in enumerate(flat) if _touches(stmt, tensor)), default=0)]


def _touches(stmt: ir.Stmt, tensor: ir.Buffer, ignored: ir.Mode | None = None) -> bool:
    return any(region.buffer.root is tensor and mode is not ignored for region, mode in ir.own_accesses(stmt))


def _may_pair(signal: ir.Stmt, wait: ir.Stmt) -> bool:
    if isinstance(signal, ir.SetCross) and isinstance(wait, ir.WaitCross):
        (low, high), (least, most) = ir.bounds(signal.id), ir.bounds(wait.id)
        return low <= most and least <= high
    return isinstance(signal, ir.SyncAll) and isinstance(wait, ir.SyncAll)
