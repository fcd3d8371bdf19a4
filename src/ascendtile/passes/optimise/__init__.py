"""The passes that make a plain kernel fast. None changes a result, and each has a `PassConfigKey`."""

from .add_workspace_slots import add_workspace_slots
from .avoid_bank_conflicts import avoid_bank_conflicts
from .bypass_l2 import bypass_l2
from .drop_barriers import drop_barriers
from .grid import loop_over_blocks, order_blocks
from .hoist_loads import hoist_loads
from .merge_rows import merge_rows
from .multi_buffer import multi_buffer
from .overlap_cores import overlap_cores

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
