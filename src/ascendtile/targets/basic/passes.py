"""The passes for this architecture, in their order, with the reasons for that order."""

from ascendtile.ir import Level
from ascendtile.passes import PassConfigKey
from ascendtile.passes.add_workspaces import add_workspaces
from ascendtile.passes.assign_cores import assign_cores
from ascendtile.passes.check_biases import check_biases
from ascendtile.passes.check_indices import check_indices
from ascendtile.passes.check_lockstep import check_lockstep
from ascendtile.passes.check_reserved_space import check_reserved_space
from ascendtile.passes.check_sort_positions import check_sort_positions
from ascendtile.passes.check_stored_dtypes import check_stored_dtypes
from ascendtile.passes.choose_storage import choose_storage
from ascendtile.passes.complete_l1_slices import complete_l1_slices
from ascendtile.passes.fit_operands import fit_operands
from ascendtile.passes.infer_memories import infer_memories
from ascendtile.passes.insert_cross_sync import insert_cross_sync
from ascendtile.passes.insert_sync import insert_sync
from ascendtile.passes.join_aliases import join_aliases
from ascendtile.passes.locate_dumps import locate_dumps
from ascendtile.passes.lower_ops import lower_ops
from ascendtile.passes.mark_private import mark_private
from ascendtile.passes.mask_tails import mask_tails
from ascendtile.passes.optimise.add_workspace_slots import add_workspace_slots
from ascendtile.passes.optimise.bypass_l2 import bypass_l2
from ascendtile.passes.optimise.check_stages import check_stages
from ascendtile.passes.optimise.drop_barriers import drop_barriers
from ascendtile.passes.optimise.hoist_loads import hoist_loads
from ascendtile.passes.optimise.hoist_tables import hoist_tables
from ascendtile.passes.optimise.launch_alone import launch_alone
from ascendtile.passes.optimise.loop_over_blocks import loop_over_blocks
from ascendtile.passes.optimise.merge_rows import merge_rows
from ascendtile.passes.optimise.multi_buffer import multi_buffer
from ascendtile.passes.optimise.order_blocks import order_blocks
from ascendtile.passes.optimise.overlap_cores import overlap_cores
from ascendtile.passes.optimise.prefetch import prefetch
from ascendtile.passes.optimise.sync_pipelined_loops import sync_pipelined_loops
from ascendtile.passes.pad_rows import pad_rows
from ascendtile.passes.pad_windows import pad_windows
from ascendtile.passes.pair_unit_flags import pair_unit_flags
from ascendtile.passes.part_aliases import part_aliases
from ascendtile.passes.plan_memory import plan_memory
from ascendtile.passes.reset_deq_scale import reset_deq_scale
from ascendtile.passes.settle_comparisons import settle_comparisons
from ascendtile.passes.share_halves import share_halves
from ascendtile.passes.share_rows import share_rows
from ascendtile.passes.simplify import simplify
from ascendtile.passes.split_cores import split_cores
from ascendtile.passes.store_once import store_once
from ascendtile.passes.vectorise import vectorise
from ascendtile.passes.widen_sizes import widen_sizes

from .avoid_bank_conflicts import avoid_bank_conflicts
from .overlap_drain import overlap_drain

PASSES = {
    Level.TILE: (
        check_stored_dtypes,
        check_biases,
        join_aliases,
        # While `cid` is still the block that the user means.
        locate_dumps,
        # Every later pass asks which memory a buffer is in.
        infer_memories,
        choose_storage,
        # From here on there are only tile ops and scalar loops.
        vectorise,
        # After vectorising, which needs each operand's own dtype, and before anything is simplified.
        widen_sizes,
        # Loops of one iteration and constant branches would hide how often a statement runs.
        simplify,
        settle_comparisons,
        check_sort_positions,
        # Before the blocks become a loop, so that no block inherits the scale of another.
        reset_deq_scale,
        drop_barriers,
        # Before any pass adds sync of its own.
        sync_pipelined_loops,
        merge_rows,
        # These two come before the workspaces, since they decide which half each vector core uses.
        share_halves,
        share_rows,
        # By now each core has its own rows, and a tile still passes between the cores in one copy.
        mask_tails,
        # After the tails, which are followed through whole tiles.
        fit_operands,
        # The grid decides the size of workspaces, and loads can be hoisted out of the loop over blocks.
        order_blocks,
        loop_over_blocks,
        hoist_loads,
        add_workspaces,
        # By now only loads from GM write L1.
        complete_l1_slices,
        pad_windows,
        store_once,
        assign_cores,
        # Both cores' work is still in one tree, which shows the loops that they share.
        add_workspace_slots,
        insert_cross_sync,
        check_lockstep,
        split_cores,
        launch_alone,
        bypass_l2,
        # No later pass moves a load.
        check_reserved_space,
        # Before lowering, because an op says which tiles it replaces whole, and an instruction does not.
        mark_private,
        check_stages,
        # Late, so that no check holds the optimiser back, and each check is on the core of its access.
        check_indices,
        # Late, since the passes before it go by whether a tile is its whole buffer.
        pad_rows,
        # By now a copy with an index out of range has been moved past its tensor's edge.
        pair_unit_flags,
    ),
    Level.INSTRUCTION: (
        lower_ops,
        # After lowering, so that scratch is counted and multi-buffered too. Both compete for spare memory,
        # and overlapping the cores gains more from it.
        overlap_cores,
        multi_buffer,
        # For the accumulators that got no second stage.
        overlap_drain,
        # A table gains less from spare memory than a stage does.
        hoist_tables,
        # After the tables have left the loops, whose lengths it goes by.
        prefetch,
        simplify,
        plan_memory,
        avoid_bank_conflicts,
    ),
    Level.SYNCHRONISED: (
        # Late, because only addresses show which buffers share bytes.
        insert_sync,
        part_aliases,
    ),
}

# The author has placed each tensor and chosen the grid, and the only tile ops are loops and prints.
LOW_LEVEL_PASSES = frozenset(
    {join_aliases, vectorise, simplify, settle_comparisons, reset_deq_scale, lower_ops}
    | {multi_buffer, plan_memory, insert_sync, part_aliases}
)
VERIFIED_AFTER = (split_cores, insert_sync)
COSTLY = (
    PassConfigKey.HOIST_LOADS,
    PassConfigKey.MERGE_ROWS,
    PassConfigKey.LOOP_OVER_BLOCKS,
    PassConfigKey.PAD_ROWS,
)
