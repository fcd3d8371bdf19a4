"""Matrix products. Torch builds `matmul`, `linear` and `einsum` from these."""

from typing import Any

from ascendtile.tensor import Tensor, reduce

from .rules import Result, element_of, rule, working_dtype


@rule("mm", "bmm", "_int_mm")
def multiply(result: Result, a: Tensor, b: Tensor, *_: Any) -> Tensor:
    wide = working_dtype(result.dtype)

    def term(*at: Any) -> Any:
        *batch, i, j, k = at
        return element_of(a, (*batch, i, k), wide) * element_of(b, (*batch, k, j), wide)

    return reduce("sum", result.shape, a.shape[-1:], term, result.dtype, result.name)


@rule("addmm", "baddbmm")
def multiply_and_add(
    result: Result, added: Tensor, a: Tensor, b: Tensor, *_: Any, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """The product is not rounded before the sum. With a `beta` of 0, not even a NaN is added."""
    wide = working_dtype(result.dtype)
    product = multiply(result._replace(dtype=wide), a, b)

    def element(*at: Any) -> Any:
        scaled = product[at] if alpha == 1 else product[at] * alpha
        term = element_of(added, at, wide)
        return scaled + (term if beta == 1 else term * beta) if beta else scaled

    return result.compute(element)
