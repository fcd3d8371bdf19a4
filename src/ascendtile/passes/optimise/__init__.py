"""The passes that make a plain kernel fast. None changes a result, and each has a `PassConfigKey`."""

from .banks import avoid_bank_conflicts
from .barriers import drop_barriers
from .buffering import multi_buffer
from .cache_hints import bypass_l2
from .grid import loop_over_blocks, order_blocks
from .hoisting import hoist_loads
from .overlap import overlap_cores
from .rows import merge_rows
from .workspace_slots import add_workspace_slots

__all__ = [
    "add_workspace_slots",
    "avoid_bank_conflicts",
    "bypass_l2",
    "drop_barriers",
    "hoist_loads",
    "loop_over_blocks",
    "merge_rows",
    "multi_buffer",
    "order_blocks",
    "overlap_cores",
]
