"""Gathers of single elements along an axis. The chip gathers only from UB, so a table has to fit there."""

from typing import Any

from ..formulas import Tensor, as_stored, compute
from ..library import as_index, permuted, reshaped
from ..staging import MAX_TABLE_BYTES
from .shapes import folded, mapped, varying_axes

# A tile holds a strip of all of a table's rows. With more of them, it has too little room for the indices.
_FEW_ROWS = 128
_MAX_TABLES = 8
"""A row that fills more tables than this is hardly quicker than a copy for each element."""
_FEW_ELEMENTS = 1 << 14
_SPARSE = 32
"""If there is less than one index for so many elements, a copy for each is quicker than a transpose."""


def gather(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """The elements of `x` at the index's own places, but along `axis` at those that it gives."""

    def element(*at: Any) -> Any:
        return x[(*at[:axis], index[at], *at[axis + 1 :])[: len(x.shape)]]

    if not _is_better_transposed(x, axis, index):
        return compute(index.shape, element, x.dtype, "gather")
    covered = compute(
        (*index.shape[:axis], x.shape[axis], *index.shape[axis + 1 :]), lambda *at: x[at], name=x.name
    )
    table, places = (
        as_stored(permuted(folded(it, axis), (0, 2, 1))) for it in (covered, mapped(index, as_index))
    )
    return reshaped(permuted(as_stored(gather(table, 2, places)), (0, 2, 1)), index.shape)


def _is_better_transposed(x: Tensor, axis: int, index: Tensor) -> bool:
    if not (x.shape and all(isinstance(it, int) for it in (*x.shape, *index.shape))):
        return False
    rows, is_scattered = x.shape[axis], any(it > axis for it in varying_axes(index))
    fits = (
        _FEW_ROWS < rows <= min(_MAX_TABLES * MAX_TABLE_BYTES // x.dtype.bytes, _SPARSE * index.shape[axis])
    )
    return bool(is_scattered and fits and index.size > _FEW_ELEMENTS)
