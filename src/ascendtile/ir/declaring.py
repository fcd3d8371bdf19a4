"""New variables, each with all that is known of its value."""

import math

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, I32, I64

from .arith import bounds, is_index, simplify_expr
from .exprs import Expr, Int, Var, as_expr
from .nodes import is_pure, walk

# A chain of definitions can double in size at each link.
_MAX_DEFINITION_NODES = 64


def unknown(name: str, dtype: DType, mutable: bool = False) -> Var:
    """A variable that may hold any value of its type."""
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    return Var(name, dtype, low, high, mutable=mutable)


def named(name: str, value: Expr) -> Var:
    """A variable for the value that this expression has now."""
    definition = None
    if (is_index(value.dtype) or value.dtype is BOOL) and is_pure(value):
        expanded = simplify_expr(value, deep=True)
        definition = expanded if sum(1 for _ in walk(expanded)) <= _MAX_DEFINITION_NODES else None
    return Var(name, value.dtype, *bounds(value), definition)


def counter(name: str, extent: Int) -> Var:
    """A variable that runs from 0 up to `extent`."""
    dtype = I64 if as_expr(extent).dtype.bits == 64 else I32
    return Var(name, dtype, 0, max(bounds(extent)[1] - 1, 0))
