"""The passes, in their order."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, shallow

from . import optimise
from .add_workspaces import add_workspaces
from .aliases import join_aliases, part_aliases
from .check_indices import check_indices
from .check_lockstep import check_lockstep
from .check_reserved_space import check_reserved_space
from .check_sort_positions import check_sort_positions
from .complete_l1_slices import complete_l1_slices
from .context import Context, Remark
from .cores import assign_cores, split_cores
from .infer_memories import infer_memories
from .insert_cross_sync import insert_cross_sync
from .insert_sync import insert_sync
from .liveness import mark_private
from .lower_ops import lower_ops
from .mask_tails import mask_tails
from .options import Alias, Options, PassConfigKey, read_configs, resolve_options
from .pad_windows import pad_windows
from .plan_memory import memory_table, plan_memory
from .reset_deq_scale import reset_deq_scale
from .settle_comparisons import settle_comparisons
from .share_halves import share_halves
from .share_rows import share_rows
from .simplify import simplify
from .store_once import store_once
from .vectorise import vectorise
from .widen_sizes import widen_sizes

__all__ = [
    "Alias",
    "Lowered",
    "Options",
    "PassConfigKey",
    "Remark",
    "lower",
    "memory_table",
    "read_configs",
    "resolve_options",
]

_TILE, _INSTRUCTION = ir.Level.TILE, ir.Level.INSTRUCTION

# Each with the level of the IR that it leaves.
PASSES: tuple[tuple[Callable[[ir.Kernel, Context], ir.Kernel], ir.Level], ...] = (
    (join_aliases, _TILE),
    # All that follows asks where a buffer is.
    (infer_memories, _TILE),
    # From here on there are only tile ops and scalar loops.
    (vectorise, _TILE),
    # Before anything is simplified. The vector unit has had its operands, in their own dtypes.
    (widen_sizes, _TILE),
    # Loops of one trip and decided branches would hide what runs how often.
    (simplify, _TILE),
    (settle_comparisons, _TILE),
    (check_sort_positions, _TILE),
    # Before the blocks become a loop, so that none inherits another's scale.
    (reset_deq_scale, _TILE),
    (optimise.drop_barriers, _TILE),
    (optimise.merge_rows, _TILE),
    # Before the workspaces, whose halves these address.
    (share_halves, _TILE),
    (share_rows, _TILE),
    # Once each core has its own rows, and while a tile still passes between the cores in one copy.
    (mask_tails, _TILE),
    # The grid is settled before workspaces are sized by it, and its loop can be hoisted from.
    (optimise.order_blocks, _TILE),
    (optimise.loop_over_blocks, _TILE),
    (optimise.hoist_loads, _TILE),
    (add_workspaces, _TILE),
    # Now that only loads write L1.
    (complete_l1_slices, _TILE),
    (pad_windows, _TILE),
    (store_once, _TILE),
    (assign_cores, _TILE),
    # While both cores' work is in one tree, which shows the loops that they share.
    (optimise.add_workspace_slots, _TILE),
    (insert_cross_sync, _TILE),
    (check_lockstep, _TILE),
    (split_cores, _TILE),
    (optimise.bypass_l2, _TILE),
    # Once nothing more moves a load.
    (check_reserved_space, _TILE),
    # Ops say what they replace whole; instructions no longer do.
    (mark_private, _TILE),
    # This late, so that no check holds the optimiser back, and each is on the core of its access.
    (check_indices, _TILE),
    (lower_ops, _INSTRUCTION),
    # After lowering, so that scratch is counted and has slots too. The first gains more from the room.
    (optimise.overlap_cores, _INSTRUCTION),
    (optimise.multi_buffer, _INSTRUCTION),
    (simplify, _INSTRUCTION),
    (plan_memory, _INSTRUCTION),
    (optimise.avoid_bank_conflicts, _INSTRUCTION),
    # This late, because only addresses show which buffers share bytes.
    (insert_sync, ir.Level.SYNCHRONISED),
    (part_aliases, ir.Level.SYNCHRONISED),
)

# These may need more memory or flags than the kernel as written, and are given up in this order if so.
_COSTLY = (PassConfigKey.HOIST_LOADS, PassConfigKey.MERGE_ROWS, PassConfigKey.LOOP_OVER_BLOCKS)


@dataclass(frozen=True, slots=True)
class Lowered:
    stages: tuple[tuple[str, ir.Kernel], ...]
    """The IR as it was read, and after each pass."""
    options: Options
    remarks: tuple[Remark, ...]

    @property
    def kernel(self) -> ir.Kernel:
        return self.stages[-1][1]


def lower(kernel: ir.Kernel, options: Options) -> Lowered:
    """Each level is verified; with `ASCENDTILE_VERIFY=1`, so is the result of each pass."""
    given_up: list[Remark] = []
    while True:
        context = Context(options, list(given_up))
        try:
            return _run_passes(kernel, context)
        except Error as error:
            acted = {f"ascendtile.{remark.source}" for remark in context.remarks}
            costly = next((key for key in _COSTLY if key.value in acted and context.wants(key)), None)
            if error.kind is not Kind.OVERFLOW or costly is None:
                raise
            options = replace(options, optimisations=options.optimisations - {costly})
            given_up.append(Remark(costly.name.lower(), error.span, "held back: the kernel would not fit"))


def _run_passes(kernel: ir.Kernel, context: Context) -> Lowered:
    stages = [("parse", kernel)]
    verify_all = os.environ.get("ASCENDTILE_VERIFY") == "1"
    with shallow(kernel.span):
        for run, level in PASSES:
            kernel = run(kernel, context)
            if verify_all or run in (split_cores, insert_sync):
                ir.verify(kernel, level, context.arch)
            stages.append((run.__name__, kernel))
    return Lowered(tuple(stages), context.options, tuple(context.remarks))
