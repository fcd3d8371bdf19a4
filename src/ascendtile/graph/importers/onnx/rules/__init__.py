"""The rule for each ONNX operator that is not left to its function, by family."""

from . import (
    contrib,
    control,
    detection,
    elementwise,
    indexing,
    norms,
    ordering,
    products,
    quantisation,
    recurrent,
    reductions,
    resizing,
    sequences,
    shapes,
    signals,
    slices,
    windows,
)
from .table import RULES as RULES
