"""One record per tile op, grouped by family. Importing a family registers its ops in `OPS`."""

from . import (
    arithmetic,
    broadcasts,
    casts,
    copies,
    debug,
    fills,
    functions,
    instructions,
    masks,
    matmul,
    permutations,
    reductions,
    sequences,
    sorting,
)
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
    "functions",
    "instructions",
    "masks",
    "matmul",
    "op_of",
    "permutations",
    "reductions",
    "sequences",
    "sorting",
]
