"""Refuses a sort whose positions are kept in a float too short to count them, unless only scores are read."""

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.ops import is_call
from ascendtile.ops.dtypes import WHOLE_UP_TO
from ascendtile.ops.permutations import gather_mask
from ascendtile.ops.sorting import sort, topk

from .context import Context

_KEEP_SCORES = ("P0101", "P0001", "P0100")


def check_sort_positions(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    def checked(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not is_call(stmt, sort, topk):
            return stmt
        dst, count = stmt["dst"], stmt["actual_num"]
        most = WHOLE_UP_TO.get(dst.dtype)
        if most is None or count is None or stmt["src"].buffer.size <= most + 1:
            return stmt
        b = ir.Builder(stmt.span)
        splits_pairs = stmt["dim"] is not None and dst.buffer.shape[-1] % 2
        if splits_pairs or not _gives_only_scores(dst, kernel):
            message = f"{dst.dtype} cannot hold positions past {most}; make {dst.name} float32"
            b.require(count <= most + 1, Kind.TYPE, message)
        return *b.finish(), stmt

    return kernel.with_body(ir.map_statements(kernel.body, checked))


def _gives_only_scores(pairs: ir.Region, kernel: ir.Kernel) -> bool:
    root = pairs.buffer.root
    if root.address is not None or not _starts_a_pair(pairs):
        return False
    return all(
        _starts_a_pair(region) and (region.size == 1 or _keeps_scores(stmt))
        for stmt in ir.statements(kernel.body)
        for region, mode in ir.own_accesses(stmt)
        if region.buffer.root is root and mode is not ir.Mode.WRITE and not _sorts_into(stmt, region)
    )


def _starts_a_pair(region: ir.Region) -> bool:
    buffer = region.buffer
    return buffer.dtype is buffer.root.dtype and ir.is_multiple(buffer.offset(region.starts), 2)


def _keeps_scores(stmt: ir.Stmt) -> bool:
    return is_call(stmt, gather_mask) and stmt["src1Pattern"] in _KEEP_SCORES


def _sorts_into(stmt: ir.Stmt, region: ir.Region) -> bool:
    """Whether this is a sort's own destination. A sort that writes part of a tile seems to read it too."""
    return is_call(stmt, sort, topk) and stmt["dst"] is region
