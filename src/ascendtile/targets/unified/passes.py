"""The basic target's passes, less those that serve separate cores, and with those that join the cores."""

from ascendtile.passes.context import Pass
from ascendtile.passes.insert_sync import insert_sync
from ascendtile.passes.lower_ops import lower_ops
from ascendtile.passes.optimise.add_workspace_slots import add_workspace_slots
from ascendtile.passes.optimise.bypass_l2 import bypass_l2
from ascendtile.passes.optimise.launch_alone import launch_alone
from ascendtile.passes.optimise.overlap_cores import overlap_cores
from ascendtile.passes.pair_unit_flags import pair_unit_flags
from ascendtile.passes.simplify import simplify
from ascendtile.passes.split_cores import split_cores

from ..basic import passes as basic
from ..basic.avoid_bank_conflicts import avoid_bank_conflicts
from ..basic.overlap_drain import overlap_drain
from .hold_deq_scale import hold_deq_scale
from .joining import join_cores
from .move_biases import move_biases
from .part_cores import part_cores
from .share_one_core import share_one_core

_FIRST = next(iter(basic.PASSES.values()))[0]

_IN_PLACE_OF: dict[Pass, tuple[Pass, ...]] = {
    _FIRST: (part_cores, _FIRST),
    # With `vid` known, many branches and loops are constant.
    split_cores: (hold_deq_scale, join_cores, simplify),
    # Only the lowering shows which stores are shorter than a block.
    lower_ops: (lower_ops, move_biases, share_one_core),
    **dict.fromkeys([add_workspace_slots, launch_alone, overlap_cores], ()),
    # These rest on the A2's banks, its hints for L2 and its unit flags.
    **dict.fromkeys([avoid_bank_conflicts, bypass_l2, pair_unit_flags, overlap_drain], ()),
}

PASSES = {
    level: tuple(new for old in passes for new in _IN_PLACE_OF.get(old, (old,)))
    for level, passes in basic.PASSES.items()
}

VERIFIED_AFTER = (join_cores, insert_sync)
