"""A few rows times dequantised int8 weights: the cube widens the weights, and their scale follows the sum."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import Chip, DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8

from ...expressions import formula_at, tensor_of, unwidened, widens
from ...formulas import Map, Tensor, defined
from ...launches import IsStored
from ...offsets import flattened
from ...rewriting import Restatement
from ...sizes import axis_of, is_symbolic, length_of, typical, volume
from ..blocking import MARGIN, pass_cycles
from ..kernels import usual
from ..matrices import Form
from ..operands import Product, axes_in, views_of
from ..widening import PIECE, Sizes, WideningProduct, best_cut
from .terms import added_up, dense_cycles, element, in_place_of, map_over, through


class _Weights(NamedTuple):
    """`(integer + offset) * scale`. The offset and the scale are the same all along the depth."""

    integer: ir.Load
    offset: ir.Expr | None = None
    scalings: tuple[tuple[str, ir.Expr], ...] = ()
    """Each is `*` or `/`, with its operand."""


def _identity(dtype: DType) -> Tensor:
    row, col = axis_of(PIECE), axis_of(PIECE)
    return map_over("identity", (row, col), ir.cast(ir.select(ir.equal(row, col), 1.0, 0.0), dtype))


class Widener:
    """`uses` gives the number of products that would share a stored operand."""

    def __init__(self, is_stored: IsStored, uses: Callable[[Tensor], int], chip: Chip) -> None:
        self.is_stored, self.uses, self.chip = is_stored, uses, chip
        self.identity = cache(_identity)

    def restated(self, product: Product) -> Restatement | None:
        if self.chip.arch.is_unified:  # Its L0C does not reach L1.
            return None
        for floats, other in ((product.left, product.right), (product.right, product.left)):
            dtype = self._own_dtype(floats)
            if dtype in (F16, BF16) and (weights := self._parsed(other, product.formula.reduced, dtype)):
                return self._widening(product, floats, other, weights)
        return None

    def _views(self, value: ir.Expr) -> list[Tensor]:
        load = unwidened(value)
        is_plain = isinstance(load, ir.Load) and not ir.reads_memory(load.indices)
        return views_of(tensor_of(load), self.is_stored) if is_plain and isinstance(load, ir.Load) else []

    def _own_dtype(self, value: ir.Expr) -> DType:
        return views[-1].dtype if (views := self._views(value)) else unwidened(value).dtype

    def _parsed(
        self, value: ir.Expr, depth: Sequence[ir.Var], dtype: DType, is_rounded: bool = False
    ) -> _Weights | None:
        """`is_rounded` says that the formulas round the value to `dtype`, so that the cube may."""
        if isinstance(value, ir.Load) and value.dtype is I8:
            return _Weights(value)
        if value.dtype not in (F32, dtype):
            return None
        is_rounded |= value.dtype is dtype
        match value:
            case ir.Cast(operand):
                return self._parsed(operand, depth, dtype, is_rounded)
            case ir.Load() if type(tensor_of(value).formula) is Map and not self.is_stored(tensor_of(value)):
                is_checked = ir.reads_memory(value.indices)
                return None if is_checked else self._parsed(formula_at(value), depth, dtype, is_rounded)
            case ir.Binary("*" | "/" | "+" | "-" as op, moving, fixed):
                if op in "*+" and ir.variables(moving).isdisjoint(depth):
                    moving, fixed = fixed, moving
                is_fixed = ir.variables(fixed).isdisjoint(depth)
                if not (is_fixed and (inner := self._parsed(moving, depth, dtype, is_rounded))):
                    return None
                if op in "*/":
                    return inner._replace(scalings=(*inner.scalings, (op, fixed)))
                if is_rounded and inner == _Weights(inner.integer) and widens(self._own_dtype(fixed), dtype):
                    offset = ir.cast(fixed, F32)
                    return inner._replace(offset=offset if op == "+" else ir.binary("*", offset, -1))
        return None

    def _dense(self, value: ir.Expr, axes: Sequence[ir.Var]) -> Tensor | None:
        """The tensor that this value views, if it lies there in the order of these axes."""
        for base in self._views(value)[-1:]:
            wanted = flattened(axes, list(map(length_of, axes)))
            if flattened(through(value, base), base.shape).plus(wanted, -1) == ir.Linear():
                return base
        return None

    def _widening(
        self, product: Product, floats: ir.Expr, other: ir.Expr, weights: _Weights
    ) -> Restatement | None:
        formula, dtype = product.formula, self._own_dtype(floats)
        rows, cols, depth = product.own_axes(floats), product.own_axes(other), formula.reduced
        batch = [it for it in formula.axes if it in axes_in(floats) & axes_in(other)]
        plain = self._dense(weights.integer, (*batch, *depth, *cols))
        integers = plain or self._dense(weights.integer, (*batch, *cols, *depth))
        if (
            not integers
            or (integers.formula and not self.is_stored(integers))
            or is_symbolic((*cols, *depth))
        ):
            return None
        passes = 1 if dtype is F16 and weights.offset is None else 2
        sizes = Sizes(volume(batch), volume(rows), volume(cols), volume(depth), passes, not plain)
        if 0 in sizes[:4]:
            return None
        cycles, cut = best_cut(
            sizes._replace(batch=max(typical(sizes.batch), 1), rows=usual(sizes.rows)), self.chip
        )
        if cycles + pass_cycles(0, self.chip) > MARGIN * self._cycles_apart(product, floats, other, integers):
            return None
        axes = *batch, *rows, *depth
        left = self._dense(floats, axes) or map_over("operand", axes, ir.cast(unwidened(floats), dtype))
        offsets = None if weights.offset is None else map_over("offsets", (*batch, *cols), weights.offset)
        identities = tuple(map(self.identity, (I8, F16)[:passes]))
        widening = WideningProduct(left, integers, offsets, identities, sizes, cut)
        axes = *batch, *rows, *cols
        parts = defined(
            product.tensor.name, (ir.ceil_div(sizes.depth, cut.part), *map(length_of, axes)), F32, widening
        )
        total: Any = element(added_up([parts], F32), axes)
        for op, operand in weights.scalings:
            total = ir.binary(op, total, ir.cast(operand, F32))
        return Restatement(in_place_of(product, total), (parts,))

    def _cycles_apart(self, product: Product, floats: ir.Expr, other: ir.Expr, integers: Tensor) -> float:
        """If a launch of the vector cores stores the weights as floats."""
        dtype, size, costs = self._own_dtype(floats), typical(integers.size), self.chip.costs
        uses = max([1, *map(self.uses, self._views(other))])
        is_cached = size * dtype.bytes < costs.l2_bytes * costs.l2_share
        multiplying = dense_cycles(
            product, floats, Form(dtype, product.depth), dtype.bytes, self.chip, is_cached
        )
        return pass_cycles(size * dtype.bytes, self.chip) / uses + multiplying
