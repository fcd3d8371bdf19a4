"""Which crossing copies can take the chip's own path between the cores, with no workspace in GM.

The path from L0C ends in an inbox in UB, so that the cube core can send before the tile itself is free. L1
has no copy within it, so the path from UB ends in the tile, which must then have no other writer.
"""

from ascendtile import ir
from ascendtile.analysis.regions import cover_together, may_ever_overlap
from ascendtile.hardware import FRACTAL_ROWS, Memory
from ascendtile.ops import copies, is_call, matmul

from ..context import Context
from ..options import PassConfigKey
from .crossings import Crossing, expanded

_MAX_BURSTS = 4095


def is_direct(group: list[Crossing], kernel: ir.Kernel, context: Context) -> bool:
    has_path = copies.path_of(group[0].copy) in context.arch.copy_pipes
    # With one vector core to a cube core, CANN itself sends a tile to L1 through GM.
    if not (has_path and context.wants(PassConfigKey.DIRECT_COPIES) and kernel.vector_cores == 2):
        return False
    # Nothing would keep a later block on the same cores from sending before this one has read.
    has_own_cores = ir.proves(kernel.blocks <= context.options.chip.cube_cores)
    if not (has_own_cores and all(_is_plain(crossing.copy) for crossing in group)):
        return False
    return _reaches_cube(group, kernel) if group[0].to_cube else _reaches_vectors(*group)


def inbox_for(copy: ir.Call) -> ir.Buffer:
    (rows, cols), dst = _matrix(copy["src"]), copy["dst"]
    shape = (rows, ir.round_up(cols, FRACTAL_ROWS))
    return ir.Buffer(f"{dst.name}_inbox", shape, dst.dtype, Memory.UB, copy.span, is_shared=True)


def _matrix(region: ir.Region) -> tuple[ir.Int, ...]:
    return (1, *region.extents)[-2:]


def _is_plain(copy: ir.Call) -> bool:
    """Whether a copy has no option but ReLU, and joins two matrices of one constant shape."""
    shapes = [(1, *region.extents) for region in (copy["src"], copy["dst"])]
    is_matrix = all(isinstance(it, int) and it > 0 for it in shapes[0]) and shapes[0][-2:] == shapes[1][-2:]
    has_options = copy["transpose"] or any(
        copy[name] is not None for name in ("pad_value", "unit_flag", "real_k", "real_n")
    )
    return is_matrix and all(it == 1 for shape in shapes for it in shape[:-2]) and not has_options


def _reaches_vectors(crossing: Crossing) -> bool:
    """An inbox holds one tile, so two loops that run in step must pass the same one each time."""
    src = expanded(crossing.copy["src"])
    stays = ir.variables(src).isdisjoint(loop.var for loop in crossing.matched)
    is_known = crossing.place is crossing.copy and ir.is_pure(src)
    return is_known and stays and ir.is_multiple(src.starts[-1], FRACTAL_ROWS)


def _reaches_cube(pieces: list[Crossing], kernel: ir.Kernel) -> bool:
    buffer = pieces[0].copy["dst"].buffer
    if buffer.base or buffer.address is not None or buffer.storage is not ir.Storage.FRACTALS:
        return False
    if not all(_lands_in_blocks(piece, kernel.vid) for piece in pieces):
        return False
    sent = (part for piece in pieces for part in piece.sure_writes(kernel.vid, kernel.vector_cores))
    return _is_only_read_after(pieces, kernel) and cover_together(sent, buffer.whole())


def _lands_in_blocks(piece: Crossing, vid: ir.Var) -> bool:
    """Whether it moves whole blocks, to a place of its own for each vector core and each iteration."""
    src, dst = piece.copy["src"], expanded(piece.copy["dst"])
    edges = (src.buffer.shape[-1], src.starts[-1], dst.starts[-1], dst.extents[-1])
    is_alike = src.dtype is dst.dtype and src.dtype.bits >= 8 and not piece.copy["enable_relu"]
    if not (is_alike and all(ir.is_multiple(it, dst.buffer.fractal_cols) for it in edges)):
        return False
    loops = {it for it in piece.path if isinstance(it, ir.For | ir.Forever)} - {
        *piece.arrival,
        *piece.matched,
    }
    moves_on = all(isinstance(loop, ir.For) and loop.var in ir.variables(dst) for loop in loops)
    is_apart = not may_ever_overlap(*(ir.substitute(dst, {vid: core}) for core in (0, 1)))
    return moves_on and is_apart and ir.proves(_matrix(dst)[0] <= _MAX_BURSTS)


def _is_only_read_after(pieces: list[Crossing], kernel: ir.Kernel) -> bool:
    """Whether all other uses are loads into L0 that follow the tile's arrival, before any new piece."""
    first, own = pieces[0], {piece.copy for piece in pieces}
    if not first.anchor:
        return False
    *outer, anchor = first.anchor
    block = next(it for it in (ir.blocks_of(outer[-1]) if outer else (kernel.body,)) if anchor in it)
    after = set(ir.statements((anchor,) if first.is_apart else block[block.index(anchor) :]))
    buffer = first.copy["dst"].buffer

    def is_load(stmt: ir.Stmt, region: ir.Region, mode: ir.Mode) -> bool:
        # A window that starts inside a fractal is read past its end, which might be another stage.
        is_aligned = ir.is_multiple((0, *region.starts)[-2], buffer.square_side) and region.buffer is buffer
        return (
            stmt in after
            and is_call(stmt, copies.copy, matmul.gemm_v0)
            and mode is ir.Mode.READ
            and is_aligned
        )

    return own.isdisjoint(after) and all(
        is_load(stmt, region, mode)
        for stmt in ir.statements(kernel.body)
        for region, mode in ir.own_accesses(stmt)
        if region.buffer.root is buffer and stmt not in own
    )
