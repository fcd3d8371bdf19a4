"""Facts about the chips: memories, pipes, element types, and what their work costs."""

from .chips import CHIPS, DEFAULT_CHIP, Chip, find_chip
from .costs import Costs
from .dtypes import DType, find_dtype
from .units import BLOCK_BYTES, FRACTAL_ROWS, Core, Memory, Pipe, has_event, is_named_event

__all__ = [
    "BLOCK_BYTES",
    "CHIPS",
    "DEFAULT_CHIP",
    "FRACTAL_ROWS",
    "Chip",
    "Core",
    "Costs",
    "DType",
    "Memory",
    "Pipe",
    "find_chip",
    "find_dtype",
    "has_event",
    "is_named_event",
]
