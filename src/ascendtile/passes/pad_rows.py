"""Makes each row of a UB buffer start on a block, where an op would otherwise have to copy it to one.

    x = alloc_ub((64, 100), "float32")      ->      x = alloc_ub((64, 104), "float32")
    reduce_max(x, m)                                reduce_max(x[:, :100], m)

Only a buffer that is always used by its rows and columns can be padded. Buffers whose elements an op pairs up
are padded together or not at all, since it could otherwise no longer take them as one run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Memory
from ascendtile.ops import copies, op_of, parallel, permutations, reductions, scans
from ascendtile.ops.record import Rows
from ascendtile.ops.shapes import is_contiguous

from .context import Context
from .options import PassConfigKey

NARROW_ROW = 32
"""Rows of up to so many elements stay dense: a request to GM and a repeat for each would cost more."""

_REDUCTIONS = (reductions.reduce, *reductions.REDUCTIONS_BY_NAME.values())


class _Use(NamedTuple):
    """The tiles that a call takes by their rows and columns."""

    tiles: list[ir.Region]
    needs_aligned_rows: bool


@dataclass(eq=False)
class _Group:
    buffers: list[ir.Buffer] = field(default_factory=list)
    is_wanted: bool = False
    fixed: ir.Buffer | None = None
    """A member that must keep its layout."""


def pad_rows(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.PAD_ROWS):
        return kernel
    padded: dict[ir.Buffer, ir.Buffer] = {}
    for group in _groups(kernel):
        if group.is_wanted and group.fixed:
            cause = f"held back: {group.fixed.name} is pinned, or is used other than by rows and columns"
            context.remark("pad_rows", group.fixed.span, cause)
        elif group.is_wanted:
            multiple = max(BLOCK_BYTES // buffer.dtype.bytes for buffer in group.buffers)
            padded |= {buffer: _padded(buffer, multiple) for buffer in group.buffers}
    if not padded:
        return kernel
    context.applied.add(PassConfigKey.PAD_ROWS)
    for old, new in padded.items():
        if not old.scratch:
            context.remark("pad_rows", old.span, f"the rows of {old.name} are {new.shape[-1]} elements apart")
    return kernel.with_body(_Padder(padded, context.options.auto_sync)(kernel.body))


def _padded(buffer: ir.Buffer, multiple: int) -> ir.Buffer:
    *outer, cols = buffer.shape
    pitch = ir.round_up(cols, multiple)
    return replace(buffer, shape=(*outer, pitch), padding=pitch - cols)


def _has_unaligned_rows(buffer: ir.Buffer) -> bool:
    if buffer.memory is not Memory.UB or buffer.dtype.bits < 8:
        return False
    cols = buffer.shape[-1]
    return bool(NARROW_ROW < cols < buffer.size and cols * buffer.dtype.bytes % BLOCK_BYTES)


def _groups(kernel: ir.Kernel) -> list[_Group]:
    buffers = ir.buffers_in(kernel.body)
    groups = {it: _Group([it]) for it in buffers if _has_unaligned_rows(it)}
    uses = (node for node in ir.walk(kernel.body) if isinstance(node, ir.Load | ir.Store | ir.Region))
    fixed = {node.buffer.root for node in uses if node.buffer.base}
    fixed |= {buffer for buffer in groups if buffer.address is not None}
    for call in ir.statements(kernel.body):
        if not isinstance(call, ir.Call) or _only_shows(call):
            continue
        tiles = [region for region, _ in call.regions()]
        if not any(tile.buffer in groups for tile in tiles):
            continue
        use = _use_of(call, tiles)
        fixed |= {it.buffer for it in tiles if not use or not (it in use.tiles or _is_one_row(it))}
        met = [it.buffer for it in use.tiles if it.buffer in groups and not _is_one_row(it)] if use else []
        if use and (use.needs_aligned_rows or not all(map(_is_aligned_run, use.tiles))):
            for buffer in (it.buffer for it in use.tiles if it.buffer in groups):
                groups[buffer].is_wanted = True
        for buffer in met[1:]:
            _join(groups, met[0], buffer)
    for buffer in filter(fixed.__contains__, groups):
        groups[buffer].fixed = buffer
    return list(dict.fromkeys(groups.values()))


def _join(groups: dict[ir.Buffer, _Group], first: ir.Buffer, second: ir.Buffer) -> None:
    kept, other = groups[first], groups[second]
    if kept is not other:
        kept.buffers += other.buffers
        kept.is_wanted |= other.is_wanted
        groups |= dict.fromkeys(other.buffers, kept)


def _use_of(call: ir.Call, tiles: list[ir.Region]) -> _Use | None:
    """None if the call may run past the end of a row, or pair elements other than by row and column."""
    op = op_of(call)
    if op in (copies.copy, copies.atomic_add) and any(tile.memory is Memory.GM for tile in tiles):
        return _transfer(*sorted(tiles, key=lambda tile: tile.memory is Memory.GM))
    if op in _REDUCTIONS:
        return _Use([call["buffer"]], True)
    if op is reductions.broadcast and call["axis"] is not None:
        return _Use([call["dst"]], True)
    if op is permutations.transpose:
        return _Use(tiles, True) if call["dst"].extents == call["src"].extents[::-1] else None
    if op in (parallel.rearrange, parallel.take, scans.scan):
        return _Use(tiles, True)
    is_counted = "count" in op.param_names and callable(op.rows) and ir.same(call["count"], tiles[0].size)
    if not (op.rows is Rows.INDEPENDENT or is_counted or op in (copies.copy, reductions.broadcast)):
        return None
    vectors = [it.region for it in call.args if isinstance(it, ir.Broadcast)]
    paired = [it for it in call.args if isinstance(it, ir.Region)]
    if op in reductions.BY_ROW:
        paired, vectors = paired[:2], paired[2:]
    if any(_shape(it) != _shape(paired[0]) for it in paired) or set(vectors) & set(paired):
        return None
    return _Use(paired, bool(vectors))


def _transfer(local: ir.Region, gm: ir.Region) -> _Use | None:
    shapes = _shape(local), _shape(gm)
    if len(shapes[0]) != len(shapes[1]) or any(ir.proves(a < b) for a, b in zip(*shapes, strict=True)):
        return None
    # Lowering refuses this, and must still see that both are whole.
    if local.is_whole and gm.is_whole and shapes[0] != shapes[1]:
        return None
    return _Use([local], not is_contiguous(gm) or shapes[0][-1] != shapes[1][-1])


def _shape(tile: ir.Region) -> tuple[Any, ...]:
    *outer, cols = map(ir.simplify, tile.extents)
    return (*(extent for extent in outer if extent != 1), cols)


def _is_one_row(tile: ir.Region) -> bool:
    return len(_shape(tile)) == 1


def _is_aligned_run(tile: ir.Region) -> bool:
    start = tile.buffer.offset(tile.starts) * tile.dtype.bytes
    return is_contiguous(tile) and ir.is_multiple(start, BLOCK_BYTES)


def _only_shows(call: ir.Call) -> bool:
    """Whether a call only prints its tiles, which must not change how they are laid out."""
    op = op_of(call)
    is_read_only = all(mode is ir.Mode.READ for _, mode in call.regions())
    return op.has_side_effects and op.rows is Rows.COUPLED and is_read_only


class _Padder(ir.Rewriter):
    def __init__(self, padded: dict[ir.Buffer, ir.Buffer], auto_sync: bool) -> None:
        super().__init__(buffers=padded)
        self.auto_sync = auto_sync

    def enter(self, node: ir.Node) -> Any:
        if not (isinstance(node, ir.Call) and _only_shows(node)):
            return None
        shown = dict.fromkeys(tile.buffer for tile, _ in node.regions() if tile.buffer in self.buffers)
        dense = {buffer: replace(buffer, scratch=True) for buffer in shown}
        if not dense:
            return None
        return (*self._packed(dense, node), ir.Rewriter(self.values, self.buffers | dense)(node))

    def _packed(self, dense: dict[ir.Buffer, ir.Buffer], call: ir.Call) -> Iterator[ir.Stmt]:
        """A dump shows a copy that has no padding."""
        barrier = () if self.auto_sync else (ir.Barrier(None, span=call.span),)
        yield from barrier
        for buffer, copy in dense.items():
            yield replace(copies.copy(self(buffer.whole()), copy.whole()), span=call.span)
        yield from (replace(it) for it in barrier)
