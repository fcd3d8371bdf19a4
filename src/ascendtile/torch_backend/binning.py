"""Operators that sum elements into bins, written as torch's own scatters."""

from typing import Any

import torch
from torch import Tensor

from .nodes import aten
from .rules import decomposition

_MEAN, _MAX = 1, 2


@decomposition(aten.histc.default)
def _histogram(x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Tensor:
    values, low, high = x.reshape(-1).float(), min, max
    if min == max and not x.numel():
        return x.new_zeros(bins)
    if min == max:
        low, high = values.amin(), values.amax()
        low, high = low - (low == high).float(), high + (low == high).float()
    is_inside = (values >= low) & (values <= high)
    places = torch.where(is_inside, (values - low) * bins / (high - low), 0).int().clamp(max=bins - 1)
    return x.new_zeros(bins, dtype=torch.int32).index_add(0, places, is_inside.int()).to(x.dtype)


@decomposition(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, ...]:
    """Besides the bags: each index's bag, the bags' sizes, and under `max` the rows that won."""
    count, shape = indices.shape[0], (offsets.shape[0] - include_last_offset, weight.shape[1])
    positions = torch.arange(count, device=weight.device, dtype=offsets.dtype)
    bags = torch.searchsorted(offsets[: shape[0]], positions, right=True) - 1
    rows, is_used = aten.embedding(weight, indices).float(), indices != padding_idx
    sizes = bags.new_zeros(shape[0], dtype=torch.int32).index_add(0, bags, is_used.int())
    if mode != _MAX:
        rows = rows if per_sample_weights is None else rows * per_sample_weights[:, None]
        rows = rows if padding_idx < 0 else torch.where(is_used[:, None], rows, 0)
        sums = rows.new_zeros(shape).index_add(0, bags, rows)
        return (
            (sums / sizes.clamp(min=1)[:, None] if mode else sums).to(weight.dtype),
            bags,
            sizes.long(),
            sizes.long(),
        )
    rows = torch.where(is_used[:, None], rows, -torch.inf)
    best = rows.new_full(shape, -torch.inf).index_reduce(0, bags, rows, "amax")
    candidates = torch.where(rows == best[bags], positions.int()[:, None], count - 1)
    winners = indices[candidates.new_full(shape, count - 1).index_reduce(0, bags, candidates, "amin")]
    return torch.where(sizes[:, None] > 0, best, 0).to(weight.dtype), bags, sizes.long(), winners.long()


@decomposition(aten._embedding_bag_backward.default)
def _bags_gradient(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    count: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Any:
    if sparse or scale_grad_by_freq:
        return NotImplemented
    if mode == _MAX:
        return grad.new_zeros(count, grad.shape[1]).scatter_add(0, winners, grad * (sizes[:, None] > 0))
    rows = (grad.float() / sizes.clamp(min=1)[:, None] if mode == _MEAN else grad.float())[bags]
    rows = rows if per_sample_weights is None else rows * per_sample_weights[:, None]
    return aten.embedding_dense_backward(rows, indices, count, padding_idx, False).to(grad.dtype)


@decomposition(aten._embedding_bag_per_sample_weights_backward.default)
def _sample_weights_gradient(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    mode: int,
    padding_idx: int = -1,
) -> Tensor:
    products = (grad[bags].float() * weight[indices].float()).sum(1)
    return torch.where(indices != padding_idx, products, 0).to(grad.dtype)
