"""Operators that torch does not decompose, written here in those that it does."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .nodes import aten
from .rules import decomposition

_KEY_PADDING = 1


@decomposition(aten.fmax.default)
def _greater_number(x: Tensor, y: Tensor) -> Tensor:
    return torch.where((x >= y) | y.isnan(), x, y)


@decomposition(aten.fmin.default)
def _lesser_number(x: Tensor, y: Tensor) -> Tensor:
    return torch.where((x <= y) | y.isnan(), x, y)


@decomposition(aten.round.decimals)
def _round(x: Tensor, decimals: int) -> Tensor:
    wide, scale = x.float(), 10.0 ** abs(decimals)
    return ((wide * scale).round() / scale if decimals >= 0 else (wide / scale).round() * scale).to(x.dtype)


@decomposition(aten.angle.default)
def _angle(x: Tensor) -> Any:
    if x.is_complex():
        return NotImplemented
    return torch.where(x.isnan(), x, (x < 0) * math.pi).to(torch.result_type(x, 1.0))


@decomposition(aten.resize.default)
def _resize(x: Tensor, size: Sequence[int], memory_format: Any = None) -> Any:
    if memory_format not in (None, torch.contiguous_format):
        return NotImplemented
    added = math.prod(size) - x.numel()
    return aten.constant_pad_nd(x.as_strided([x.numel()], [1]), [0, added]).view(size)


@decomposition(aten.rrelu_with_noise_functional.default)
def _leak_at_random(
    x: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    _: Any = None,
) -> tuple[Tensor, Tensor]:
    if not training:
        return aten.leaky_relu(x, (lower + upper) / 2), noise
    slopes = torch.where(x <= 0, aten.uniform(x, lower, upper), 1)
    return x * slopes, slopes


@decomposition(aten.masked_scatter_backward.default)
def _gather_in_order(grad: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    """What the mask leaves out goes to one more place, which is then dropped."""
    picked, count = mask.expand_as(grad).flatten(), math.prod(sizes)
    places = torch.where(picked, picked.cumsum(0) - 1, count)
    return grad.new_zeros(count + 1).scatter(0, places, grad.flatten())[:count].view(sizes)


@decomposition(*(getattr(aten, f"replication_pad{rank}d_backward").default for rank in (1, 2, 3)))
def _fold_edges(grad: Tensor, x: Tensor, padding: Sequence[int]) -> Tensor:
    wide = grad.float()
    for back, before in enumerate(padding[::2], 1):
        shape = list(wide.shape)
        sources = (torch.arange(shape[-back], device=x.device) - before).clamp(0, x.shape[-back] - 1)
        shape[-back] = x.shape[-back]
        wide = wide.new_zeros(shape).index_add(-back, sources, wide)
    return wide.to(grad.dtype)


@decomposition(aten.addbmm.default)
def _add_products(x: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@decomposition(aten._trilinear.default)
def _trilinear(*operands: Any) -> Tensor:
    """Three tensors, the axes that each lacks, and the axes to sum over."""
    tensors, lacking, summed = operands[:3], operands[3:6], operands[6]
    axes = range(tensors[0].dim() + len(lacking[0]))
    *factors, kept = (
        "".join(chr(ord("a") + it) for it in axes if it not in gone) for gone in (*lacking, summed)
    )
    return torch.einsum(f"{','.join(factors)}->{kept}", *tensors)


@decomposition(aten._transformer_encoder_layer_fwd.default)
def _encode(x: Tensor, width: int, heads: int, *operands: Any) -> Tensor:
    """What `nn.TransformerEncoderLayer` calls when it is not training. A mask hides a key unless it is 0."""
    inward, outward, (has_gelu, norm_first, eps) = operands[:2], operands[2:4], operands[4:7]
    norms, widening, narrowing = (operands[7:9], operands[9:11]), operands[11:13], operands[13:15]
    mask, mask_type = (*operands[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        q, k, v = functional.linear(x, *inward).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        scores = q @ k.mT * (width // heads) ** -0.5
        if mask is not None:
            hidden = mask[:, None, None] if mask_type == _KEY_PADDING and mask.dim() == 2 else mask
            scores = scores.masked_fill(hidden != 0, -math.inf)
        return functional.linear((scores.softmax(-1) @ v).transpose(1, 2).flatten(2), *outward)

    def feed(x: Tensor) -> Tensor:
        wide = functional.linear(x, *widening)
        return functional.linear(functional.gelu(wide) if has_gelu else wide.relu(), *narrowing)

    for block, (gain, bias) in zip((attend, feed), norms, strict=True):
        if norm_first:
            x = x + block(functional.layer_norm(x, (width,), gain, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), (width,), gain, bias, eps)
    return x


@decomposition(aten._cdist_forward.default)
def _distances(x: Tensor, y: Tensor, p: float, _: Any = None) -> Tensor:
    return torch.linalg.vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)


@decomposition(aten._cdist_backward.default)
def _distances_backward(grad: Tensor, x: Tensor, y: Tensor, p: float, distances: Tensor) -> Tensor:
    gaps, lengths = x.unsqueeze(-2) - y.unsqueeze(-3), distances.unsqueeze(-1)
    if p == 0:
        return torch.zeros_like(gaps).sum(-2)
    slopes = gaps.abs() == lengths if p == math.inf else (gaps.abs() / lengths) ** (p - 1)
    return (torch.where(gaps == 0, 0, gaps.sign() * slopes) * grad.unsqueeze(-1)).sum(-2)


def _pairs(x: Tensor) -> Sequence[Tensor]:
    pairs: Sequence[Tensor] = torch.triu_indices(x.shape[0], x.shape[0], 1, device=x.device).unbind()
    return pairs


@decomposition(aten._pdist_forward.default)
def _own_distances(x: Tensor, p: float = 2) -> Tensor:
    first, second = _pairs(x)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


@decomposition(aten._pdist_backward.default)
def _own_distances_backward(grad: Tensor, x: Tensor, p: float, _: Tensor) -> Tensor:
    upper = grad.new_zeros(x.shape[0], x.shape[0]).index_put(_pairs(x), grad)
    return _distances_backward(upper + upper.T, x, x, p, _distances(x, x, p))
