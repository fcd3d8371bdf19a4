"""Decides what the rest of an L1 matrix holds after a copy into a part of it.

    copy(Low, a[16:32, :])          clear(a)
    copy(Top, a[0:8, :])       ->   copy(Low, a[16:32, :]); copy(Top, a[0:8, :])

The rest keeps what the kernel put there, and reads as zero where it put nothing. A tail is the exception.
It takes the place of a tile that has been used, and upstream's kernels count on zeros behind it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.liveness import live_in
from ascendtile.analysis.regions import may_ever_overlap
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import Memory, Pipe
from ascendtile.ops import copies, is_call

from .context import Context

_Stage = tuple[ir.Buffer, tuple[ir.Int, ...]]
"""One matrix of a buffer, as the text names it."""


def complete_l1_slices(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    loads: dict[ir.Buffer, list[ir.Call]] = defaultdict(list)
    for call in filter(_is_load, ir.find(kernel.body, ir.Call)):
        loads[call["dst"].buffer.root].append(call)
    slices = {call for calls in loads.values() for call in calls if call["dst"] != _matrix(call["dst"])}
    slices = {it for it in slices if len(loads[it["dst"].buffer.root]) > 1 or _shows_rest(it, kernel.body)}
    if not slices:
        return kernel
    additions = set(_additions(kernel.body, set()))
    splices = {call for call in slices & additions if not _is_at_origin(call)} - _occasional(kernel.body)
    reads = [r for r, mode in ir.accesses(kernel.body) if r.memory is Memory.L1 and mode is ir.Mode.READ]
    kept: dict[ir.Buffer, ir.Call] = {}

    def complete(call: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(call, ir.Call) and call in slices):
            return call
        dst, b = call["dst"], ir.Builder(call.span)
        rivals = [
            o for o in loads[dst.buffer.root] if o is not call and may_ever_overlap(o["dst"], _matrix(dst))
        ]
        earlier = [rival for rival in rivals if rival not in splices or _wanders(rival["dst"], dst)]
        if call not in additions and _is_tail(call, earlier):
            _check_is_same_tile(call, earlier)
            # The op is not in a branch, so that the matrix is seen to hold nothing from before.
            b.add(copies.clear_l1_beyond(_matrix(dst), *(1, *dst.extents)[-2:]))
        else:
            kept.setdefault(dst.buffer.root, call)
            _check_last_block(b, dst, [rival["dst"] for rival in rivals], reads)
        return *b.finish(), call

    body = ir.map_statements(kernel.body, complete)
    b = ir.Builder()
    for buffer in filter(live_in(body).__contains__, kept):
        b.span = kept[buffer].span
        _clear(b, buffer.whole(), context)
    return kernel.with_body(_in_each_block(b.finish(), body))


def _is_load(stmt: ir.Stmt) -> bool:
    return is_call(stmt, copies.copy) and stmt["dst"].memory is Memory.L1


def _shows_rest(load: ir.Call, body: ir.Block) -> bool:
    """Whether anything may read more of a buffer than its one load has just written."""
    buffer = load["dst"].buffer.root
    path = next(path for path in ir.paths(body) if path[-1] is load)
    loops = (it for it in path if isinstance(it, ir.For | ir.Forever))
    # Each loop on its own, since a product may also see what an earlier iteration loaded.
    return any(buffer in live_in(block) for block in (body, *(it.body for it in loops)))


def _matrix(region: ir.Region) -> ir.Region:
    """All of the matrix that a region is a part of."""
    sides = region.buffer.shape[-2:]
    return ir.Region(region.buffer, region.starts[:-2] + (0,) * len(sides), region.extents[:-2] + sides)


def _additions(block: ir.Block, unread: set[_Stage]) -> Iterator[ir.Stmt]:
    """The loads into a matrix whose last load may not have been used yet. It keeps `unread` up to date."""
    for stmt in block:
        for region, mode in ir.own_accesses(stmt):
            stage = region.buffer.root, region.starts[:-2]
            if mode is ir.Mode.READ:
                unread -= {other for other in unread if other[0] is stage[0]}
            elif region.memory is Memory.L1:
                if stage in unread:
                    yield stmt
                unread.add(stage)
        if isinstance(stmt, ir.If):
            otherwise = set(unread)
            yield from (*_additions(stmt.body, unread), *_additions(stmt.otherwise, otherwise))
            unread |= otherwise
        elif inner := ir.blocks_of(stmt):
            before = set(unread)
            yield from _additions(inner[0], unread)
            if isinstance(stmt, ir.For | ir.Forever) and not unread <= before:
                yield from _additions(inner[0], unread)


def _is_at_origin(load: ir.Call) -> bool:
    return all(start == 0 for start in load["dst"].starts[-2:])


def _occasional(body: ir.Block) -> set[ir.Stmt]:
    """The loads that run only in some iterations, as under `k == 0`, and whose data the others keep.

    A condition that only keeps a load inside its tensor does not count, since it marks a tensor's edge.
    """
    found: set[ir.Stmt] = set()
    for branch in ir.find(body, ir.If):
        is_bound = not any(
            node.op in ("==", "!=") for node in ir.find(ir.expand(branch.condition), ir.Binary)
        )
        loads = (call for call in ir.find(branch, ir.Call) if _is_load(call))
        found |= {load for load in loads if not is_bound or _is_inside(load["src"])}
    return found


def _is_inside(src: ir.Region) -> bool:
    axes = zip(src.starts, src.extents, src.buffer.shape, strict=True)
    return all(isinstance(count, int) and ir.proves(at + count <= size) for at, count, size in axes)


def _is_tail(load: ir.Call, rivals: list[ir.Call]) -> bool:
    """Whether a load starts its matrix afresh, with a tile that may be shorter than those before it."""
    src, dst = load["src"], load["dst"]
    ends = zip(src.starts, src.extents, src.buffer.shape, strict=True)
    ends_tensor = any(at != 0 and count != 1 and ir.proves(at + count >= size) for at, count, size in ends)
    return _is_at_origin(load) and all(
        (_varies(dst) and _varies(rival["dst"]))
        or (ends_tensor and rival["src"].buffer is src.buffer and rival["dst"] == _matrix(rival["dst"]))
        for rival in rivals
    )


def _check_is_same_tile(load: ir.Call, rivals: list[ir.Call]) -> None:
    """After a tile of another tensor and another size, the kernel may want the rest kept or cleared."""
    dst, tensor = load["dst"], load["src"].buffer
    for rival in rivals:
        is_as_large = all(map(ir.same, rival["dst"].extents[-2:], dst.extents[-2:]))
        if rival["src"].buffer is not tensor and _is_at_origin(rival) and not is_as_large:
            cause = f"it is not clear whether this copy is to keep the rest of {dst.name}, or to clear it"
            notes = [Note(rival.span, "this copy may have filled the rest")]
            remedy = "give this tile a buffer of its own, or load both parts before the matrix is used"
            raise Error(Kind.SHAPE, cause, load.span, notes, remedy)


def _wanders(splice: ir.Region, first: ir.Region) -> bool:
    """Whether a piece moves although the part before it does not, and so leaves its earlier places filled."""
    return any(isinstance(start, ir.Expr) for start in splice.starts[-2:]) and not _varies(first)


def _varies(region: ir.Region) -> bool:
    return any(isinstance(value, ir.Expr) for value in (*region.starts[-2:], *region.extents[-2:]))


def _clear(b: ir.Builder, region: ir.Region, context: Context) -> None:
    b.add(copies.clear_l1(region))
    if not context.options.auto_sync:
        b.add(ir.Barrier(Pipe.MTE2))


def _check_last_block(b: ir.Builder, dst: ir.Region, written: list[ir.Region], read: list[ir.Region]) -> None:
    """The chip writes L1 in whole blocks, so it cannot keep what follows a row in the row's last block."""
    width, end = dst.buffer.fractal_cols, ir.simplify(dst.starts[-1] + dst.extents[-1])
    if ir.is_multiple(end, width):
        return
    rest = dst.with_axis(-1, end, 1)

    def reaches(other: ir.Region) -> bool:
        return may_ever_overlap(other, rest) and not ir.proves(other.starts[-1] + other.extents[-1] <= end)

    if any(map(reaches, read)) and any(map(reaches, written)):
        message = (
            f"this copy would clear what follows it in {dst.name}, as L1 is written in whole blocks of "
            f"{width} columns; end it on a multiple of {width}, or join the parts in UB"
        )
        is_whole = ir.either(ir.equal(end % width, 0), end >= dst.buffer.shape[-1])
        b.require(is_whole, Kind.MISALIGNED, message)


def _in_each_block(first: ir.Block, body: ir.Block) -> ir.Block:
    match body:
        case (ir.For(independent=True) as blocks,):
            return (replace(blocks, body=(*first, *blocks.body)),)
    return *first, *body
