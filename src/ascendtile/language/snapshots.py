"""Taking a run-time value as it is now, as Python's assignment does, rather than where it is used."""

import ast
from typing import Any

from ascendtile import ir

from .context import builder
from .tiles import Tile, Variable
from .values import Scalar, wrap

DISPLAYS = (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp)
"""The expressions that make a new container, whose items can be replaced unseen."""


class Element(Scalar):
    """The value that an element had. As an op's tile, it is still the element's place."""

    def __init__(self, expr: ir.Expr, place: ir.Load) -> None:
        super().__init__(expr)
        self.place = place


def number_now(name: str, value: Scalar) -> Any:
    kernel = builder()
    # What precedes T.Kernel may give the size of the grid, which the host computes.
    if isinstance(value.expr, ir.Const) or (kernel.grid is None and ir.is_pure(value.expr)):
        return value
    # A `Let` would run even if the operand is skipped, and might fault. The value cannot change here.
    if kernel.skippable and _can_fault(value.expr):
        return wrap(value.expr)
    return wrap(ir.cast(kernel.let(name, value.expr), value.expr.dtype))


def _can_fault(expr: ir.Expr) -> bool:
    return any(
        isinstance(part, ir.Load) or (isinstance(part, ir.Binary) and part.op in ("//", "%"))
        for part in ir.walk(expr)
    )


def tile_now(tile: Tile) -> Tile:
    """A slice with the bounds that it has now."""
    kernel, region = builder(), tile.to_ir()
    if kernel.skippable or ir.is_pure(region):
        return tile
    starts, extents = (tuple(kernel.let("bound", at) for at in it) for it in (region.starts, region.extents))
    return Tile(ir.Region(region.buffer, starts, extents), tile.indexed)


def item_now(item: Any) -> Any:
    """The present value of an item of a Python container. A `T.alloc_var` stays a variable there."""
    if isinstance(item, Tile):
        return tile_now(item)
    if not isinstance(item, Scalar) or isinstance(item, Variable) or ir.is_pure(item.expr):
        return item
    now = number_now("item", item)
    return Element(now.expr, item.expr) if isinstance(item.expr, ir.Load) else now


def contents_now(node: ast.expr, value: Any) -> Any:
    """The value of `node`, with the items of each container that it writes out taken now."""
    if not (isinstance(node, DISPLAYS) and isinstance(value, list | tuple | dict)):
        return item_now(value)
    parts = getattr(node, "elts", None) or getattr(node, "values", None)
    if not parts or len(parts) != len(value):
        parts = [getattr(node, "elt", None) or getattr(node, "value", ast.Name("item"))] * len(value)
    if isinstance(value, dict):
        return {key: contents_now(part, value[key]) for part, key in zip(parts, value, strict=True)}
    return type(value)(map(contents_now, parts, value))
