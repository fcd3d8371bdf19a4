"""One record per tile op, grouped by family. Importing a family registers its ops in `OPS`."""

from . import arithmetic, broadcasts, casts, copies, debug, fills, matmul, reductions
from .emitter import Emitter
from .record import OPS, Op, Role, op_of

__all__ = [
    "OPS",
    "Emitter",
    "Op",
    "Role",
    "arithmetic",
    "broadcasts",
    "casts",
    "copies",
    "debug",
    "fills",
    "matmul",
    "op_of",
    "reductions",
]
