"""`scaled_dot_product_attention`, where torch keeps it as one operator."""

import math
from typing import Any

import torch

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.language import maths
from ascendtile.tensor import Tensor, compute
from ascendtile.tensor.attend import attended, dot_products
from ascendtile.tensor.sizes import fixed

from .nodes import aten
from .rules import Result, decomposition, element_of, rule


@rule("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    result: Result,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """As a rule it stays whole when a graph is cut for the backward pass, so no scores are saved."""
    if dropout_p:
        raise Error(Kind.UNSUPPORTED, "this operator takes no dropout")
    group, depth = fixed(query.shape[1]) // fixed(key.shape[1]), query.shape[-1]
    by = fixed(depth) ** -0.5 if scale is None else scale
    shape = *query.shape[:-1], key.shape[-2]
    products = dot_products(
        shape, depth, lambda *at: query[at], lambda b, h, _, j, d: key[b, h // group, j, d]
    )

    def score(*at: Any) -> Any:
        scaled = products[at] * by
        biased = scaled if attn_mask is None else scaled + element_of(attn_mask, at, F32)
        return maths.if_then_else(at[-1] <= at[-2], biased, -math.inf) if is_causal else biased

    scores, width = compute(shape, score, name="scores"), value.shape[-1]
    return attended(
        scores, width, lambda b, h, _, j, d: value[b, h // group, j, d], result.dtype, "attention"
    )


@decomposition(aten._scaled_dot_product_flash_attention_for_cpu.default)
def _equate_lengths(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **__: Any) -> Any:
    """Torch does not say that these sizes are equal, so each would be a symbol of its own."""
    for axis in (0, 1, 2):
        torch._check(key.shape[axis] == value.shape[axis])
    torch._check(query.shape[0] == key.shape[0])
    return NotImplemented


@decomposition(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def _gradients(
    gradient: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    result: torch.Tensor,
    logsumexp: torch.Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: torch.Tensor | None = None,
    scale: float | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The weights are computed again, without `logsumexp`, which would cost the forward pass its fusion."""
    batch, heads, queries, depth = query.shape
    by, keys = depth**-0.5 if scale is None else scale, key.shape[-2]

    def grouped(x: torch.Tensor) -> torch.Tensor:
        """The heads that share keys become more rows."""
        return x.reshape(batch, key.shape[1], -1, x.shape[-1])

    def product(rows: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        return (grouped(rows).float() @ others.float().mT).reshape(batch, heads, queries, keys)

    scores = product(query, key) * by
    scores = scores if attn_mask is None else scores + attn_mask
    if is_causal:
        row, column = (torch.arange(size, device=query.device) for size in (queries, keys))
        scores = scores.masked_fill(column > row[:, None], -math.inf)
    peak = scores.amax(-1, keepdim=True)
    powers = (scores - peak.masked_fill(peak == -math.inf, 0)).exp()
    weights = powers / powers.sum(-1, keepdim=True).clamp_min(1)
    mean = (gradient.float() * result.float()).sum(-1, keepdim=True)
    of_products = grouped((weights * (product(gradient, value) - mean) * by).to(query.dtype))
    of_value = grouped(weights.to(query.dtype)).mT @ grouped(gradient)
    return (of_products @ key).reshape(query.shape), of_products.mT @ grouped(query), of_value
