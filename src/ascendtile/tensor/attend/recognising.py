"""Recognises attention: a product, a map, a softmax and a second product, through any views."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import permutations
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32
from ascendtile.hardware.support import multiplies

from ..expressions import addends, narrowest_float, tensor_of, term_at
from ..formulas import Reduce, Tensor, written_at
from ..launches import IsStored
from ..offsets import is_within, unflattened
from ..sizes import (
    Undecided,
    axis_of,
    expanded,
    is_symbol,
    is_symbolic,
    length_of,
    quotient,
    size_of,
    typical,
    volume,
)
from ..strides import offset_of, stride_of
from .attention import PRODUCT, Attention, Spans
from .folding import substituted
from .inlining import Inliner, Split
from .masks import bounds_of
from .matching import Mismatch, bare_factors
from .operands import Operands, Term, repacked, term_of
from .picks import picks_of
from .softmax import Softmax, scaled_part, softmax_of


def attentions_of(result: Tensor, is_stored: IsStored) -> list[Attention]:
    """The ways to compute this tensor as attention: over all keys, and then over those that are picked."""
    sizes = [size for size in result.shape if size != 1]
    while True:
        axes: list[ir.Var] = [axis_of(size) for size in sizes]
        try:
            with written_at(result.span):
                return _recognised(result, axes, lambda it: it is not result and is_stored(it))
        except Split as split:
            at = axes.index(split.axis)
            sizes[at : at + 1] = quotient(sizes[at], split.inner), split.inner


def _recognised(result: Tensor, axes: Sequence[ir.Var], is_stored: IsStored) -> list[Attention]:
    inliner = Inliner(axes, is_stored)
    position: Any = reduce(lambda outer, axis: outer * length_of(axis) + axis, axes, 0)
    value = inliner.value(ir.Load(result, tuple(unflattened(position, result.shape)), result.dtype))
    for load in dict.fromkeys(ir.find(value, ir.Load)):
        key = _summed_axis(load, is_stored)
        factors = bare_factors(term_at(load, key)) if key is not None else []
        for at, values in enumerate(factors):
            with suppress(Mismatch):
                assert key is not None
                found = _Recogniser(result, expanded(position), key, inliner)
                return list(found.attentions(value, load, [*factors[:at], *factors[at + 1 :]], values))
    return []


def _summed_axis(load: ir.Load, is_stored: IsStored) -> ir.Var | None:
    """A new axis for the terms of a sum of floats that is still to be computed."""
    formula = tensor_of(load).formula
    is_sum = isinstance(formula, Reduce) and formula.op == "+" and formula.value.dtype is F32
    if not (is_sum and isinstance(formula, Reduce)) or is_stored(tensor_of(load)):
        return None
    is_inside = all(map(is_within, load.indices, load.buffer.shape))
    return axis_of(volume(formula.reduced), "k") if is_inside else None


class _Parts(NamedTuple):
    key: ir.Var
    score: ir.Expr
    terms: list[Term]
    values: ir.Expr
    softmax: Softmax
    width: ir.Var
    weight_dtype: DType
    sums: Tensor


class _Recogniser:
    def __init__(self, result: Tensor, offset: ir.Linear, key: ir.Var, inliner: Inliner) -> None:
        self.result, self.offset, self.key, self.inliner = result, offset, key, inliner
        self.axes = inliner.axes
        self.products: list[Tensor] = []

    def attentions(
        self, value: ir.Expr, sum_: ir.Load, weights: Sequence[ir.Expr], values: ir.Expr
    ) -> Iterator[Attention]:
        if not weights or not values.dtype.is_float or self.key not in ir.variables(values):
            raise Mismatch
        weight = self.inliner.value(reduce(lambda a, b: ir.binary("*", a, b), weights))
        dtype = values.dtype if all(it.dtype is values.dtype for it in weights) else F32
        weighed, divisors = self._weighed(value, sum_, weight)
        softmax = softmax_of(weighed, self.key, dtype, self.inliner)
        # Any factor but the softmax's own might take the weights out of their dtype's range.
        if not softmax.reductions.issuperset(divisors):
            raise Mismatch
        width = self._width(values, (softmax.score, softmax.factor))
        score, terms = self._with_product(softmax.score)
        found = _Parts(self.key, score, terms, values, softmax, width, dtype, tensor_of(sum_))
        yield self._attention(found)
        for picks in picks_of(score, self.key):
            moved = {self.key: picks.key}
            listed = [it._replace(key=ir.substitute(it.key, moved)) for it in terms]
            parts = found._replace(
                key=picks.axis, score=picks.score, terms=listed, values=ir.substitute(values, moved)
            )
            with suppress(Mismatch):
                yield replace(self._attention(parts), saved_cycles=picks.saved_cycles)

    def _attention(self, parts: _Parts) -> Attention:
        key, width, softmax = parts.key, parts.width, parts.softmax
        operands = Operands(self.axes, key, width, self.inliner.is_stored)
        operands.resolve(parts.terms, parts.values)
        score = substituted(parts.score, {PRODUCT: ir.binary("*", PRODUCT, operands.scale)})
        rows = self._rows(operands)
        bounds, score = bounds_of(score, key, rows)
        if not all(_is_readable(it, key) for bound in bounds for it in ir.find(bound.base, ir.Load)):
            raise Mismatch
        narrow = {it.dtype for it in self.products}
        # A product that has lost a scale might overflow where the formulas' own does not.
        is_narrow = len(narrow) == 1 and abs(operands.scale) >= 1
        dtype = narrow.pop() if is_narrow else F32
        if not all(multiplies(settings.chip().arch, it) for it in (dtype, parts.weight_dtype)):
            raise Mismatch
        computed = {self.result, parts.sums, *self.products, *softmax.reductions}
        last = max(softmax.reductions or self.products, key=lambda it: it.serial)
        attention = Attention(
            self.result,
            ir.Linear(tuple(it for it in self.offset.terms if it[0] is not width)),
            tuple(axis for axis in self.axes if axis not in (*rows, width)),
            (*(axis_of(1) for _ in range(2 - len(rows))), *(axis for axis in self.axes if axis in rows)),
            key,
            tuple(operands.queries),
            tuple(operands.stretches),
            self._readable(score, key),
            tuple(bounds),
            self._readable(softmax.factor, key),
            dtype,
            parts.weight_dtype,
            frozenset({*computed, *self.inliner.inlined, *operands.inliner.inlined}),
            Spans(self.products[0].span, last.span, parts.sums.span),
        )
        return _with_rows_joined(attention)

    def _rows(self, operands: Operands) -> list[ir.Var]:
        """The two longest axes that share keys. One with a symbolic stride is left to the batch."""
        offsets = self.offset, *(it.offset for it in operands.queries)
        found = sorted(operands.rows, key=lambda axis: typical(length_of(axis)))
        rows = [axis for axis in found if all(stride_of(it, axis) is not None for it in offsets)]
        if found[-1:] != rows[-1:]:
            raise Undecided("the rows of this attention need a fixed stride")
        return rows[-2:]

    def _weighed(self, value: ir.Expr, sum_: ir.Load, weight: ir.Expr) -> tuple[ir.Expr, list[Tensor]]:
        """The weight with any normalisation that comes after the second product, and the totals in that."""
        var = ir.unknown("sum", F32)
        while isinstance(value, ir.Cast) and value.dtype in (F32, self.result.dtype):
            value = value.operand
        outer = substituted(value, {sum_: var})
        if not self.result.dtype.is_float or scaled_part(outer, var, F32)[0] is not var:
            raise Mismatch
        others = [tensor_of(it) for it in ir.find(outer, ir.Load)]
        is_normalising = all(
            isinstance(it.formula, Reduce) and not self.inliner.is_stored(it) for it in others
        )
        is_scaled = any(
            it.op in ("*", "/") and isinstance(it.right, ir.Const) for it in ir.find(outer, ir.Binary)
        )
        if outer is not var and (is_scaled or not others or not is_normalising):
            raise Mismatch
        return substituted(outer, {var: ir.cast(weight, F32)}), others

    def _width(self, values: ir.Expr, weights: tuple[ir.Expr, ...]) -> ir.Var:
        """The axis of the values' columns, which must be the result's last."""
        own = [axis for axis in self.axes if axis in ir.variables(values) - ir.variables(weights)]
        if own and own[-1] is not self.axes[-1]:
            raise Mismatch
        return own[-1] if own else axis_of(1)

    def _with_product(self, score: ir.Expr) -> tuple[ir.Expr, list[Term]]:
        """The score in terms of `PRODUCT`, which is the first of its sums of products."""
        for node in ir.find(score, ir.Expr):
            parts = list(addends(node, narrowest_float))
            loads = [it for it in parts if isinstance(it, ir.Load)]
            terms = [self._term_of(it) for it in loads]
            if len(loads) == len(parts) and all(terms):
                self.products = list(map(tensor_of, loads))
                return substituted(score, {node: PRODUCT}), list(filter(None, terms))
        raise Mismatch

    def _term_of(self, load: ir.Load) -> Term | None:
        depth = _summed_axis(load, self.inliner.is_stored)
        return None if depth is None else term_of(term_at(load, depth), depth, self.key)

    def _readable(self, value: ir.Expr, key: ir.Var) -> ir.Expr:
        """Each part that reads tensors other than along their rows becomes a tensor of its own."""
        order = *self.axes, key

        class Packer(ir.Rewriter):
            def enter(self, node: ir.Node) -> Any:
                if all(_is_readable(it, key) for it in ir.find(node, ir.Load)):
                    return node
                assert isinstance(node, ir.Expr)
                is_own = all(it in order or is_symbol(it) for it in ir.variables(node))
                return repacked(node, order, node.dtype, "packed") if is_own else None

        readable: ir.Expr = Packer()(value)
        return readable


def _is_readable(load: ir.Load, key: ir.Var) -> bool:
    is_inside = ir.is_pure(load.indices) and all(map(is_within, load.indices, load.buffer.shape))
    return is_inside and stride_of(offset_of(load), key) in (0, 1)


def _with_rows_joined(attention: Attention) -> Attention:
    """One axis of rows in place of two, where nothing tells them apart. Tiles then fit them better."""
    if is_symbolic(attention.rows):
        return attention
    named = ir.variables((attention.score, attention.factor)).union(*(it.slopes for it in attention.bounds))
    offsets = [attention.offset, *(it.offset for it in attention.queries)]
    for outer, inner in permutations(attention.rows):
        strides = [(stride_of(it, outer), (stride_of(it, inner) or 0) * size_of(inner)) for it in offsets]
        if not named & {outer, inner} and size_of(outer) > 1 and all(a == b for a, b in strides):
            return _joined(attention, outer, inner)
    return attention


def _joined(attention: Attention, outer: ir.Var, inner: ir.Var) -> Attention:
    both = axis_of(size_of(outer) * size_of(inner))

    def moved(offset: ir.Linear) -> ir.Linear:
        terms = ((both if atom is inner else atom, by) for atom, by in offset.terms if atom is not outer)
        return ir.Linear(tuple(terms), offset.constant)

    queries = tuple(replace(it, offset=moved(it.offset)) for it in attention.queries)
    return replace(attention, offset=moved(attention.offset), rows=(axis_of(1), both), queries=queries)
