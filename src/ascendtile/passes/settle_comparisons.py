"""Comparisons and selections that upstream's build would run otherwise than they are written."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I32
from ascendtile.ops import is_call, masks
from ascendtile.ops.dtypes import lanes_of

from .context import Context


def settle_comparisons(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    """Under upstream's defaults the kernel is bound for upstream's build, so nothing is mended."""
    if not context.options.upstream_defaults:
        return _with_whole_masks(kernel)
    for call in ir.find(kernel.body, ir.Call):
        if call.op is masks.compare and call["src0"].dtype is I32 and call["mode"] != "EQ":
            cause = f'upstream\'s build would test int32 for "EQ" here, not for "{call["mode"]}"'
            raise Error(Kind.ILLEGAL, cause, call.span, remedy="convert the operands to float32 first")
    return kernel


def _with_whole_masks(kernel: ir.Kernel) -> ir.Kernel:
    """Makes a selection use a bit for each element, if the comparison before it has set as many bits."""
    writers: dict[ir.Buffer, ir.Stmt] = {}
    mended = set()
    for stmt in ir.statements(kernel.body):
        if is_call(stmt, masks.select) and _drops_bits(stmt, writers):
            mended.add(stmt)
        written = (region for region, mode in ir.own_accesses(stmt) if mode is not ir.Mode.READ)
        writers.update((region.buffer.root, stmt) for region in written)

    def mend(stmt: ir.Stmt) -> ir.Stmt:
        return (
            stmt.with_args(selMode=masks.WITH_TILE) if isinstance(stmt, ir.Call) and stmt in mended else stmt
        )

    return kernel.with_body(ir.map_statements(kernel.body, mend)) if mended else kernel


def _drops_bits(select: ir.Call, writers: dict[ir.Buffer, ir.Stmt]) -> bool:
    """Whether a selection would use one repeat's bits again, though its mask has a bit for each element."""
    dst, mask = select["dst"], select["selMask"]
    writer = writers.get(mask.buffer.root)
    if not (select["selMode"] == masks.ONE_MASK and is_call(writer, masks.compare)):
        return False
    has_bits = ir.proves(writer["src0"].size >= dst.size) and not ir.proves(
        mask.size * mask.dtype.bits < dst.size
    )
    return has_bits and not ir.proves(dst.size <= lanes_of(dst.dtype))
