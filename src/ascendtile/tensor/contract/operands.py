"""Finds the formulas that are products for the cube, and the tensors from which it should load them."""

from typing import NamedTuple

from ascendtile import ir, settings
from ascendtile.hardware import FRACTAL_ROWS, DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I32
from ascendtile.hardware.support import multiplies

from ..expressions import factors_of, formula_at, unwidened, widens
from ..formulas import Map, Reduce, Tensor
from ..launches import IsStored, Launch
from ..nests import typical_volume
from ..sizes import Axis, at_most, length_of, typical, volume

CUBE_DTYPES = I8, F16, BF16, F32
"""The fastest comes first."""
MOST_INT8_TERMS = (2**31 - 1) // 128**2
"""So many products of int8 always fit in int32."""
_FEWEST_TERMS = FRACTAL_ROWS**3
_FEWEST_IN_A_BATCH = 1024
"""The terms of each matrix, below which the cube takes longer to start it than the vector cores to do it."""


def _viewed(tensor: Tensor) -> ir.Load | None:
    """The element of another tensor that this one only moves or widens."""
    value = unwidened(tensor.formula.value) if isinstance(tensor.formula, Map) else None
    if not isinstance(value, ir.Load) or ir.reads_memory(value.indices):
        return None
    return value if widens(value.dtype, tensor.dtype) else None


def views_of(tensor: Tensor, is_stored: IsStored) -> list[Tensor]:
    """The tensor, the one that it views, and so on."""
    chain = [tensor]
    while not is_stored(chain[-1]) and (load := _viewed(chain[-1])) is not None:
        assert isinstance(load.buffer, Tensor)
        chain.append(load.buffer)
    return chain


def axes_in(value: ir.Int) -> set[ir.Var]:
    return {it for it in ir.variables(value) if isinstance(it, Axis)}


class Product(NamedTuple):
    """A sum over `left * right * scale`. The scale does not depend on the reduced axes."""

    tensor: Tensor
    formula: Reduce
    left: ir.Expr
    right: ir.Expr
    scale: ir.Expr | None

    def own_axes(self, side: ir.Expr) -> list[ir.Var]:
        """The axes of the result on which only this factor depends."""
        used = ir.variables(side) - ir.variables(self.right if side is self.left else self.left)
        return [axis for axis in self.formula.axes if axis in used]

    def extent(self, side: ir.Expr) -> int:
        return typical_volume(self.own_axes(side))

    @property
    def depth(self) -> int:
        return typical_volume(self.formula.reduced)

    @property
    def has_vector(self) -> bool:
        return 1 in (self.extent(self.left), self.extent(self.right))

    def chains(self, is_stored: IsStored) -> list[list[Tensor]]:
        """For each factor, the tensors whose elements it is. There are none if it has to be computed."""
        loads = map(unwidened, (self.left, self.right))
        return [
            views_of(it.buffer, is_stored)
            if isinstance(it, ir.Load) and isinstance(it.buffer, Tensor) and not ir.reads_memory(it.indices)
            else []
            for it in loads
        ]

    def dtype(self, is_stored: IsStored) -> DType | None:
        """The fastest of the cube's dtypes in which both factors are at hand."""
        left, right = ({it.dtype for it in chain} for chain in self.chains(is_stored))
        return next((it for it in CUBE_DTYPES if it in left & right and self.can_use(it)), None)

    def can_use(self, dtype: DType) -> bool:
        summed = self.formula.value.dtype
        if dtype is I8:
            return summed is I32 or at_most(volume(self.formula.reduced), MOST_INT8_TERMS)
        return summed.is_float and multiplies(settings.chip().arch, dtype)


def product_of(tensor: Tensor, is_stored: IsStored) -> Product | None:
    """None unless the tensor is a product that gains from the cube."""
    found = factored(tensor, is_stored)
    return found if found and gains(found, is_stored) else None


def products_in(launch: Launch, is_stored: IsStored) -> list[Product]:
    """All that it computes, on whichever cores."""
    found = (factored(it, is_stored) for it in sorted(launch.inlined, key=lambda it: it.serial))
    return list(filter(None, found))


def factored(tensor: Tensor, is_stored: IsStored) -> Product | None:
    formula = tensor.formula
    if not isinstance(formula, Reduce) or formula.op != "+":
        return None
    factors = list(factors_of(_looked_through(formula.value, is_stored)))
    inner = [it for it in factors if not ir.variables(it).isdisjoint(formula.reduced)]
    widest = max(inner, key=lambda it: typical_volume(axes_in(it)), default=formula.value)
    beside = [it for it in inner if axes_in(it) <= axes_in(widest)]
    apart = [it for it in inner if it not in beside]
    if not apart and len(beside) == 2:
        apart = [beside.pop(beside[0] is widest)]
    if not apart:
        return None
    outer = [it for it in factors if it not in inner]
    return Product(tensor, formula, _times(apart), _times(beside), _times(outer) if outer else None)


def _looked_through(value: ir.Expr, is_stored: IsStored) -> ir.Expr:
    """The terms of a sum may be a tensor of their own, as in `(x[:, None] * w).sum(-1)`."""
    load = value
    while isinstance(load, ir.Cast) and _is_promotion(load):
        load = load.operand
    if not isinstance(load, ir.Load):
        return load
    tensor = load.buffer
    if isinstance(tensor, Tensor) and isinstance(tensor.formula, Map) and not is_stored(tensor):
        return _looked_through(formula_at(load), is_stored)
    return load


def _is_promotion(cast: ir.Cast) -> bool:
    source, target = cast.operand.dtype, cast.dtype
    return source.is_float == target.is_float and source.bits < target.bits


def _times(factors: list[ir.Expr]) -> ir.Expr:
    return factors[0] if len(factors) == 1 else ir.binary("*", _times(factors[:-1]), factors[-1])


def gains(product: Product, is_stored: IsStored, needs_dtype: bool = True) -> bool:
    """Without `needs_dtype`, a vector need not have the dtype of the matrix that it multiplies."""
    sides = product.left, product.right
    rows, cols = sorted(map(product.extent, sides))
    reduced, chains = {it for it in product.formula.reduced if length_of(it) != 1}, product.chains(is_stored)
    is_small = (
        rows * cols * product.depth < _FEWEST_IN_A_BATCH
        or typical(product.tensor.size) * product.depth < _FEWEST_TERMS
    )
    if is_small or not all(reduced <= ir.variables(it) for it in sides):
        return False
    if not product.formula.value.dtype.is_float and product.dtype(is_stored) is not I8:
        return False
    if product.formula.value.dtype.is_float and not (product.can_use(F32) or _are_halves(product, is_stored)):
        return False
    if rows > 1:
        return True
    # The cube only streams a matrix past a vector, so the vector cores are as good where they must make it.
    matrix = chains[product.extent(product.right) > 1]
    if any(map(_slides, ir.find(sides, ir.Load))):
        return False
    is_at_hand = bool(matrix) and (matrix[-1].formula is None or is_stored(matrix[-1]))
    return (
        min(cols, product.depth) >= FRACTAL_ROWS
        and is_at_hand
        and (not needs_dtype or product.dtype(is_stored) is matrix[-1].dtype)
    )


def _are_halves(product: Product, is_stored: IsStored) -> bool:
    """Whether float16 holds both factors."""
    sides = zip((product.left, product.right), product.chains(is_stored), strict=True)
    return all(widens((chain[-1] if chain else unwidened(it)).dtype, F16) for it, chain in sides)


def _slides(load: ir.Load) -> bool:
    """Whether axes overlap in an index, as those of a sliding window do."""
    return any(
        typical_volume(axes_in(it)) > typical(size)
        for it, size in zip(load.indices, load.buffer.shape, strict=True)
        if len(axes_in(it)) > 1
    )
