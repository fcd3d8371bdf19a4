"""A mask that is scattered from a list of picks: attention then needs only the keys on that list."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ascendtile import ir, settings

from ..expressions import tensor_of
from ..formulas import Tensor
from ..index import costs, sort
from ..index.kinds import SORTED_RUN, Scatter, SearchedScatter
from ..index.shapes import checked, mapped
from ..offsets import unflattened
from ..sizes import axis_of, size_of, typical
from ..strides import offset_of, stride_of
from .folding import substituted
from .inlining import Inliner
from .masks import is_masked


class Picks(NamedTuple):
    axis: ir.Var
    """It takes the place of the keys' axis."""
    key: ir.Expr
    """The key of a pick."""
    score: ir.Expr
    saved_cycles: float


def picks_of(score: ir.Expr, key: ir.Var) -> Iterator[Picks]:
    for load in dict.fromkeys(ir.find(score, ir.Load)):
        formula = tensor_of(load).formula
        if not isinstance(formula, Scatter | SearchedScatter) or load.indices[1] is not key:
            continue
        if isinstance(formula, Scatter) and formula.op != "=":
            continue
        base, index, updates = formula.operands
        unpicked, picked = _constant(base), _constant(updates)
        is_few = 1 < index.shape[1] < min(size_of(key), SORTED_RUN) and size_of(key) == base.shape[1]
        is_mask = unpicked is not None and is_masked(substituted(score, {load: unpicked}))
        if picked is not None and is_few and is_mask and key not in ir.variables(load.indices[::2]):
            yield from _listed(substituted(score, {load: picked}), key, index, load)


def _expanded(element: ir.Load) -> ir.Expr:
    return Inliner((), lambda _: False).element(element)


def _constant(tensor: Tensor) -> ir.Const | None:
    value = _expanded(ir.Load(tensor, tuple(map(axis_of, tensor.shape)), tensor.dtype))
    return value if isinstance(value, ir.Const) else None


def _listed(score: ir.Expr, key: ir.Var, index: Tensor, mask: ir.Load) -> Iterator[Picks]:
    """A key that is picked twice counts once, so the picks are sorted, and each is compared with the next."""
    last = size_of(key) - 1
    ordered, _ = sort(mapped(index, lambda it: checked(it, last + 1)), 1, limits=(0, last))
    axis = axis_of(index.shape[1], "k")
    place = (
        at if size > 1 else 0
        for at, size in zip((mask.indices[0], axis, mask.indices[2]), index.shape, strict=True)
    )
    this = ir.maximum(ir.minimum(_expanded(ir.Load(ordered, tuple(place), ordered.dtype)), last), 0)
    match list(ir.find(this, ir.Load)):
        case [load] if (
            stride_of(offset := offset_of(load), axis) == 1 and offset.bounds()[1] + 1 < load.buffer.size
        ):
            following = replace(load, indices=tuple(unflattened(offset.to_expr() + 1, load.buffer.shape)))
            is_last = ir.either(ir.differs(load, following), axis >= size_of(axis) - 1)
            once = ir.binary("+", substituted(score, {key: this}), ir.select(is_last, 0.0, -math.inf))
            yield Picks(axis, this, once, _saved_cycles(index, tensor_of(mask)))


def _saved_cycles(index: Tensor, mask: Tensor) -> float:
    """What it takes to scatter the picks, less what it takes to sort them. A search needs them sorted too."""
    chip, count = settings.chip(), index.shape[1]
    if isinstance(mask.formula, SearchedScatter):
        searching = typical(mask.size) * costs.searching_each(count, chip)
        return searching / chip.vector_units + costs.launching(chip.vector_cores, chip)
    each = min(costs.updating(chip), mask.shape[1] * costs.COMPARING) - costs.sorting_each(count, chip)
    return float(typical(index.size) * each / chip.vector_units)
