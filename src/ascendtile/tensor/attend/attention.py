"""Attention, as the schedule sees it: its operands, its score, its mask and its normalisation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32

from ..expressions import tensor_of
from ..formulas import Tensor
from ..sizes import length_of, typical
from .masks import Bound
from .operands import Stretch, View

_OPEN_KEYS = 2048

PRODUCT = ir.unknown("product", F32)
"""A query's product with a key."""


class Spans(NamedTuple):
    products: Span | None
    softmax: Span | None
    sums: Span | None


@dataclass(frozen=True, slots=True)
class Attention:
    """A row of the result is `sum(exp(score - peak) * value) * factor`, over the keys within its bounds."""

    result: Tensor
    offset: ir.Linear
    """Where a row of the result starts."""
    batch: tuple[ir.Var, ...]
    rows: tuple[ir.Var, ...]
    """Two axes, along which rows share their keys and values. Either may have size 1."""
    key: ir.Var
    queries: tuple[View, ...]
    """The products of all of them with their keys are added."""
    stretches: tuple[Stretch, ...]
    score: ir.Expr
    bounds: tuple[Bound, ...]
    factor: ir.Expr
    product_dtype: DType
    """The formulas allow products to be rounded to this."""
    weight_dtype: DType
    inlined: frozenset[Tensor]
    spans: Spans
    saved_cycles: float = 0
    """What other launches are spared, if it goes by a list of picks and not by their mask."""
    most_keys: int | None = None
    """If it is set, the kernel serves only the calls that have no more keys."""

    @property
    def length(self) -> Any:
        """The number of keys, which may be symbolic."""
        return length_of(self.key)

    @property
    def is_open(self) -> bool:
        """Whether that number may be far above its typical value, so that no fixed count of chunks suits."""
        return not self.most_keys and bool(self.key.high >= max(4 * typical(self.length), _OPEN_KEYS))

    @property
    def keys(self) -> int:
        """The number of keys to choose tiles for. Unless it is open, there are never more."""
        if self.is_open:
            return max(typical(self.length), _OPEN_KEYS)
        return self.most_keys or int(self.key.high) + 1

    @property
    def depth(self) -> int:
        return sum(it.width for it in self.queries)

    @property
    def width(self) -> int:
        return self.stretches[0].values.width

    @property
    def key_views(self) -> list[View]:
        return [view for it in self.stretches for view in it.keys]

    @property
    def value_views(self) -> list[View]:
        return [it.values for it in self.stretches]

    @property
    def reads(self) -> tuple[Tensor, ...]:
        views = (*self.queries, *self.key_views, *self.value_views)
        places = tuple(atom for it in views for atom, _ in it.offset.terms)
        loads = ir.find((self.score, self.factor, places, tuple(it.base for it in self.bounds)), ir.Load)
        found = {*(it.tensor for it in views), *map(tensor_of, loads)}
        return tuple(sorted(found, key=lambda it: it.serial))
