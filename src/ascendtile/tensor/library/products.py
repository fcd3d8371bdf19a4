"""Matrix products."""

from typing import Any

from ascendtile.hardware.dtypes import F32, I32
from ascendtile.language import maths

from ..formulas import Tensor, reduce
from .maps import broadcast_shape, element_at, elementwise


def matmul(a: Tensor, b: Tensor, dtype: Any, bias: Tensor | None = None, name: str = "matmul") -> Tensor:
    """`a @ b + bias`, with batches that broadcast. The sum is rounded to `dtype` only once."""
    wide = F32 if a.dtype.is_float else I32 if a.dtype.bits < 32 else a.dtype

    def term(*at: Any) -> Any:
        *batch, i, j, k = at
        left, right = element_at(a, (*batch, i, k)), element_at(b, (*batch, k, j))
        return maths.cast(left, wide) * maths.cast(right, wide)

    shape = *broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    product = reduce("sum", shape, a.shape[-1:], term, dtype if bias is None else wide, name)
    if bias is None:
        return product
    return elementwise(lambda total, shift: total + maths.cast(shift, wide), product, bias, dtype=dtype)
