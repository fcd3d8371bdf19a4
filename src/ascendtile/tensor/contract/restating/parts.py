"""Float32 times bfloat16 weights, as three products of bfloat16. The weights need not be widened."""

from collections.abc import Callable, Sequence

from ascendtile.hardware import Chip
from ascendtile.hardware.dtypes import BF16, F32
from ascendtile.language import maths

from ...formulas import Tensor, compute
from ...rewriting import Restatement
from ...sizes import typical
from ..blocking import pass_cycles
from ..matrices import Form
from ..operands import Product
from .terms import dense_cycles, element, in_place_of, smallest, sum_over, through

_GREATEST = 3.3895313892515355e38
# A little more than rounding to bfloat16 can add.
_SHORTFALL = 1.01 * 2**-8


def parts_of(tensor: Tensor) -> list[Tensor]:
    """Three tensors that add up to this one, to within its own rounding.

    Each part falls short by enough to leave a rest. So no part of a number is 0 or has another sign, and a
    product with an infinity is what it would have been.
    """

    def rounded(rest: Tensor, share: float) -> Tensor:
        return compute(rest.shape, lambda *at: maths.cast(rest[at] * share, BF16), name="part")

    def without(rest: Tensor, part: Tensor) -> Tensor:
        return compute(
            rest.shape, lambda *at: rest[at] - maths.clamp(maths.cast(part[at], F32), -_GREATEST, _GREATEST)
        )

    high = rounded(tensor, 1 - _SHORTFALL)
    middle = rounded(rest := without(tensor, high), 1 - _SHORTFALL)
    last = without(rest, middle)
    return [high, middle, compute(tensor.shape, lambda *at: maths.cast(last[at], BF16), name="part")]


def in_parts(
    product: Product, chains: Sequence[list[Tensor]], cut: Callable[[Tensor], list[Tensor]], chip: Chip
) -> Restatement | None:
    """`cut` is `parts_of`, shared between the products that have an operand in common."""
    dtypes = [chain[-1].dtype for chain in chains if chain]
    if set(dtypes) != {F32, BF16}:
        return None
    order = 1 if dtypes[0] is F32 else -1
    (floats, weights), (wide, narrow) = (product.left, product.right)[::order], map(smallest, chains[::order])
    cutting, widening = (
        pass_cycles(10 * typical(wide.size), chip),
        pass_cycles(6 * typical(narrow.size), chip),
    )
    # Small weights cost little to widen, and a recurrence widens them once for all its steps.
    if widening < 2 * pass_cycles(0, chip):
        return None
    forms = (
        Form(BF16, product.depth, (False,) * 3, sums=(((0, 0), (1, 0), (2, 0)),)),
        Form(F32, product.depth),
    )
    thrice, once = (dense_cycles(product, floats, it, product.tensor.dtype.bytes, chip) for it in forms)
    if cutting + thrice > widening + once:
        return None
    place, other = through(floats, wide), element(narrow, through(weights, narrow))
    high, middle, low = (sum_over(product, element(it, place), other, F32) for it in cut(wide))
    return Restatement(in_place_of(product, high + middle + low))
