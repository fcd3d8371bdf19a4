"""The Attend family, against torch in float64, with the checker on."""

import math

import pytest
import torch
import torch.nn.functional as F

import ascendtile
from ascendtile.tensor.attend import family
from ascendtile.tensor.attend.kernel import kernel_of

HALF, BRAIN, FLOAT = torch.float16, torch.bfloat16, torch.float32
TOLERANCES = {HALF: 4e-3, BRAIN: 3e-2, FLOAT: 2e-5}


def compiled(function):
    return torch.compile(function, backend="ascendtile", fullgraph=True, dynamic=False)


def randoms(dtype, *shapes):
    return [torch.randn(shape).to(dtype) for shape in shapes]


def check(function, *arguments, launches=1):
    with ascendtile.profiling() as profiles:
        result = compiled(function)(*arguments)
    wanted = function(*(it.double() if it.is_floating_point() else it for it in arguments))
    tolerance = TOLERANCES[arguments[0].dtype]
    torch.testing.assert_close(
        result.double(), wanted.double(), atol=tolerance, rtol=tolerance, equal_nan=True
    )
    assert launches in (None, len(profiles))
    return profiles


def positions(scores):
    """Those of the queries and of the keys, with the last query at the last key."""
    queries, keys = scores.shape[-2:]
    return torch.arange(queries)[:, None] + keys - queries, torch.arange(keys)


def causal(scores):
    i, j = positions(scores)
    return scores.masked_fill(j > i, -math.inf)


def guarded(scores):
    peak = scores.max(-1, keepdim=True).values
    return torch.where(torch.isinf(peak) & (peak < 0), 0, scores.softmax(-1))


def by_hand(scores):
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def with_epsilon(scores):
    powers = (scores - scores.amax(-1, keepdim=True).clamp_min(-1e4)).exp()
    return powers * (powers.sum(-1, keepdim=True) + 0.25).reciprocal()


SOFTMAXES = {
    "plain": lambda s: s.softmax(-1),
    "guarded": guarded,
    "safe": lambda s: torch.ops.aten._safe_softmax(s, -1),
    "by hand": by_hand,
    "widened": lambda s: s.softmax(-1, dtype=FLOAT).to(s.dtype),
    "epsilon": with_epsilon,
    "logarithm": lambda s: s.log_softmax(-1, dtype=FLOAT).exp().to(s.dtype),
}


@pytest.mark.parametrize("softmax", SOFTMAXES)
def test_each_spelling_keeps_its_own_answer_to_masked_rows_and_nans(softmax):
    q, k, v = randoms(HALF, (2, 41, 24), (2, 35, 24), (2, 35, 40))
    q[0, 20, 3], q[1, 30, 0] = math.nan, math.inf
    check(lambda q, k, v: SOFTMAXES[softmax](causal(q @ k.mT * 0.2)) @ v, q, k, v)


def in_bshd(q, k, v, mask=causal):
    """Batch, sequence, head and width, with repeated heads of keys."""
    q, k, v = (it.transpose(1, 2) for it in (q, k, v))
    k, v = (it.repeat_interleave(q.shape[1] // k.shape[1], 1) for it in (k, v))
    return (guarded(mask(q @ k.mT / math.sqrt(q.shape[-1]))) @ v).transpose(1, 2).flatten(2)


@pytest.mark.parametrize(
    ("dtype", "batch", "queries", "keys", "heads", "key_heads", "depth", "width"),
    [
        (HALF, 5, 300, 333, 6, 2, 64, 64),
        (BRAIN, 3, 1, 1500, 8, 4, 128, 128),
        (HALF, 13, 2, 150, 12, 12, 32, 48),
        (FLOAT, 1, 70, 4500, 2, 1, 20, 7),
        (HALF, 1, 3, 700, 50, 1, 576, 520),
    ],
)
def test_shapes(dtype, batch, queries, keys, heads, key_heads, depth, width):
    shapes = (batch, queries, heads, depth), (batch, keys, key_heads, depth), (batch, keys, key_heads, width)
    check(in_bshd, *randoms(dtype, *shapes))


def test_a_sliding_window_with_soft_capping_and_slopes():
    def attention(q, k, v, slopes):
        scores = torch.tanh(q @ k.mT / 30) * 5
        i, j = positions(scores)
        scores = scores + slopes[:, None, None] * (j - i)
        return torch.where((j <= i) & (i - j < 100), scores, -math.inf).softmax(-1) @ v

    check(attention, *randoms(HALF, (3, 270, 32), (3, 400, 32), (3, 400, 32)), torch.rand(3).half() / 50)


def test_masks_and_biases_from_tensors():
    def attention(q, k, v, bias, keep, lengths):
        scores = (q * 0.25) @ k.mT + bias
        scores = scores.masked_fill(~keep[:, None], -math.inf)
        scores = scores.masked_fill(torch.arange(k.shape[-2]) >= lengths[:, None, None, None], -math.inf)
        return guarded(scores) @ v

    tensors = randoms(HALF, (3, 4, 21, 16), (3, 1, 203, 16), (3, 1, 203, 16), (4, 21, 203))
    keep = torch.rand(3, 21, 203) > 0.3
    keep[0, 5] = False
    check(attention, *tensors, keep, torch.tensor([203, 0, 77]))


def test_concatenated_widths_and_keys_with_a_late_division():
    def attention(q, q_rope, past, new, k_rope):
        latent = torch.cat([past, new], 1)
        scores = torch.cat([q, q_rope], -1) @ torch.cat([latent, k_rope], -1).mT * 0.1
        scores = scores + torch.full(scores.shape[-2:], -math.inf).triu(91).to(scores.dtype)
        powers = (scores - scores.amax(-1, keepdim=True)).exp()
        return powers @ latent / powers.sum(-1, keepdim=True)

    check(attention, *randoms(BRAIN, (2, 19, 40), (2, 19, 8), (2, 90, 40), (2, 19, 40), (2, 109, 8)))


def test_a_sum_of_products_with_sinks_in_float32():
    def attention(q, r, k, s, v, sinks):
        q, r, k, s, v = (it.to(sinks.dtype) for it in (q, r, k, s, v))
        scores = (q @ k.mT + r @ s.mT) * 0.2
        peak = torch.maximum(scores.amax(-1, keepdim=True), sinks)
        powers = (scores - peak).exp()
        return powers / (powers.sum(-1, keepdim=True) + (sinks - peak).exp()) @ v

    shapes = (2, 9, 16), (2, 9, 8), (2, 600, 16), (2, 600, 8), (2, 600, 24)
    check(attention, *randoms(HALF, *shapes), torch.tensor([1.0, 7.0]).view(2, 1, 1))


def test_gathered_keys_are_read_in_place_and_checked():
    def attention(q, cache, table):
        keys = cache[table].flatten(1, 2)
        return (q @ keys.mT * 0.2).softmax(-1) @ keys

    q, cache = randoms(HALF, (3, 5, 32), (20, 48, 32))
    table = torch.randint(-20, 20, (3, 7))
    check(attention, q, cache, table)
    table[2, 6] = 20
    with pytest.raises(ascendtile.Error, match="out of range"):
        compiled(attention)(q, cache, table)


def test_many_scattered_masks_become_gathered_keys_too():
    def attention(q, k, picks):
        keep = torch.zeros(128, 1, 2048, dtype=torch.bool).scatter(-1, picks, True)
        return (q @ k.mT).masked_fill(~keep, -math.inf).softmax(-1) @ k

    q, k = torch.zeros(128, 128, 256, dtype=HALF), torch.zeros(2048, 256, dtype=HALF)
    with ascendtile.profiling(fast=True) as profiles:
        compiled(attention)(q, k, torch.randint(0, 2048, (128, 1, 512)))
    assert sum(it.roofline.limits_us["cube"] for it in profiles) < 30  # All the keys would take 94.


@pytest.mark.parametrize("width", [32, 320])
def test_a_scattered_mask_becomes_gathered_keys_that_count_once(width):
    def attention(q, k, picks):
        keep = torch.zeros(2, 3, 1, k.shape[-2], dtype=torch.bool).scatter(-1, picks, True)
        scores = (q @ k.mT * 0.1).masked_fill(~keep | (torch.arange(k.shape[-2]) > 3000), -math.inf)
        return guarded(scores) @ k

    picks = torch.randint(0, 8000, (2, 3, 1, 70))
    picks[0, 0, 0, :30], picks[1, 1] = picks[0, 0, 0, 30:60], 5000
    q, k = randoms(HALF, (2, 3, 128, width), (2, 1, 8000, width))
    (*_, profile) = check(attention, q, k, picks, launches=2)
    assert profile.roofline.limits_us["cube"] < 0.02 * width


def test_operands_that_are_no_views_are_stored_first():
    def attention(q, k, v, table):
        scores = q.relu() @ k
        i, j = positions(scores)
        return ((scores * 0.2 + table[i - j + 30]).softmax(-1) @ v).tanh()

    check(attention, *randoms(HALF, (2, 30, 16), (2, 16, 30), (2, 30, 16), (61,)), launches=None)


@pytest.mark.parametrize(("dtype", "width"), [(HALF, 32), (FLOAT, 32), (HALF, 24)], ids=str)
def test_scaled_dot_product_attention(dtype, width):
    """Torch writes it out in float32 if the widths differ."""
    q, k, v = randoms(dtype, (2, 4, 37, 32), (2, 2, 50, 32), (2, 2, 50, width))
    keep = torch.rand(37, 50) > 0.5
    keep[3] = False
    check(lambda *it: F.scaled_dot_product_attention(*it, enable_gqa=True), q, k, v, keep)


@pytest.mark.parametrize("is_decoding", [False, True])
def test_one_kernel_serves_many_batches_and_lengths(is_decoding, monkeypatch):
    def decode(q, k, v):
        return F.scaled_dot_product_attention(*(it.transpose(1, 2) for it in (q, k, v)), enable_gqa=True)

    function, kernels = decode if is_decoding else in_bshd, []
    monkeypatch.setattr(family, "kernel_of", lambda *it: kernels.append(it) or kernel_of(*it))
    dynamic = torch.compile(function, backend="ascendtile", fullgraph=True)
    for batch, keys in ((3, 150), (2, 2500 if is_decoding else 255), (5, 7)):
        queries = 1 if is_decoding else keys
        tensors = randoms(HALF, (batch, queries, 4, 32), *[(batch, keys, 2, 32)] * 2)
        for tensor in tensors:
            torch._dynamo.mark_dynamic(tensor, [0, 1][: 1 + (tensor.shape[1] > 1)])
        with ascendtile.profiling() as profiles:
            result = dynamic(*tensors)
        torch.testing.assert_close(
            result.float(), function(*(it.float() for it in tensors)), atol=4e-3, rtol=0
        )
        assert len(profiles) == len(kernels) == 1


def test_the_gradients_of_scaled_dot_product_attention():
    def attention(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    *tensors, gradient = randoms(FLOAT, (1, 4, 19, 16), (1, 2, 23, 16), (1, 2, 23, 16), (1, 4, 19, 16))
    tensors = [it.requires_grad_() for it in tensors]
    with ascendtile.profiling() as profiles:
        result = compiled(attention)(*tensors)
    assert len(profiles) == 1
    gradients = (torch.autograd.grad(it, tensors, gradient) for it in (result, attention(*tensors)))
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=2e-5)
