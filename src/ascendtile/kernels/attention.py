"""Flash attention, and paged attention for decoding. Both are formulas, which the Attend family schedules."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ascendtile import language as T
from ascendtile import settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, find_dtype
from ascendtile.jit import jit
from ascendtile.tensor import Program, Tensor, compute, placeholder
from ascendtile.tensor.attend import Limits, attended, dot_products, prim_func_of
from ascendtile.toolchain.compile_flags import WITHOUT_AUTO_SYNC

from .shapes import FLOATS, dtype_of, sizes_of

Formulas = tuple[Sequence[Tensor], Tensor]
"""The inputs, and the result."""


@lru_cache(maxsize=64)
def _program(formulas: Callable[..., Formulas], _: Chip, *sizes: Any) -> Program:
    inputs, result = formulas(*sizes)
    return Program(inputs, [result])


def run(formulas: Callable[..., Formulas], sizes: Sequence[Any], *arrays: Any) -> Any:
    """The result of `formulas(*sizes)`, whose inputs may have other shapes than the arrays."""
    program = _program(formulas, settings.chip(), *sizes)
    return program(*(array.reshape(it.shape) for array, it in zip(arrays, program.inputs, strict=True)))[0]


def _flash(
    heads: int,
    queries: int,
    keys: int,
    width: int,
    scale: float,
    causal: bool,
    dtype: str,
    group: int,
    passed_as: str,
) -> Formulas:
    q = placeholder("Q", (heads, queries, width), dtype)
    k, v = (placeholder(name, (heads // group, keys, width), dtype) for name in "KV")
    shape = heads, queries, keys
    products = dot_products(
        shape, width, lambda *at: q[at], lambda h, _, j, d: k[h // group, j, d], find_dtype(passed_as)
    )

    def score(h: Any, i: Any, j: Any) -> Any:
        scaled = T.float32(products[h, i, j]) * scale
        return T.if_then_else(j <= i + keys - queries, scaled, -math.inf) if causal else scaled

    scores = compute(shape, score, name="scores")
    found = attended(scores, width, lambda h, _, j, d: v[h // group, j, d], q.dtype, "flash_attention")
    return (q, k, v), found.result


@jit(out_idx=-1, compile_flags=WITHOUT_AUTO_SYNC)
def flash_attention_kernel(
    heads: int,
    queries: int,
    keys: int,
    width: int,
    block_M: int | None,
    block_N: int | None,
    scale: float,
    causal: bool = False,
    dtype: str = "float16",
    group: int = 1,
    passed_as: str = "float32",
) -> T.PrimFunc:
    """Each `group` of query heads shares one head of keys and values. Products reach UB as `passed_as`."""
    formulas = _flash(heads, queries, keys, width, scale, causal, dtype, group, passed_as)
    return prim_func_of(*formulas, Limits(block_M, block_N))


def flash_attention(q: Any, k: Any, v: Any, causal: bool = False, scale: float | None = None) -> Any:
    """`softmax(q @ k.T * scale) @ v`, for tensors of (batch, heads, tokens, width).

    Keys and values may have fewer heads. With `causal`, the last query sees every key, and each one before it
    sees one fewer.
    """
    dtype = dtype_of(FLOATS, q=q, k=k, v=v)
    per_key = "batch key_heads keys width"
    size = sizes_of(q=(q, "batch heads queries width"), k=(k, per_key), v=(v, per_key))
    shape = size["batch"] * size["heads"], size["queries"], size["keys"], size["width"]
    by = size["width"] ** -0.5 if scale is None else scale
    options = by, causal, dtype, _heads_per_group(size["heads"], size["key_heads"]), "float32"
    return run(_flash, (*shape, *options), q, k, v).reshape(q.shape)


def _paged(size: tuple[tuple[str, int], ...], scale: float, dtype: str) -> Formulas:
    def given(name: str, axes: str, dtype: str) -> Tensor:
        return placeholder(name, [dict(size)[it] for it in axes.split()], dtype)

    q, k, v, table, lengths = (given(name, axes, kind or dtype) for name, (axes, kind) in _PAGED.items())
    (batch, heads, width), (_, page, key_heads, value_width) = q.shape, v.shape
    group, shape = heads // key_heads, (batch, heads, table.shape[1] * page)

    def cached(cache: Tensor) -> Callable[..., Any]:
        return lambda b, h, j, d: cache[table[b, j // page], j % page, h // group, d]

    def score(b: Any, h: Any, j: Any) -> Any:
        return T.if_then_else(j < lengths[b], products[b, h, j] * scale, -math.inf)

    products = dot_products(shape, width, lambda *at: q[at], cached(k))
    found = attended(compute(shape, score, name="scores"), value_width, cached(v), q.dtype, "paged_attention")
    return (q, k, v, table, lengths), found.result


_PAGED = {
    "q": ("batch heads width", ""),
    "k_cache": ("pages page_size key_heads width", ""),
    "v_cache": ("pages page_size key_heads value_width", ""),
    "block_table": ("batch pages_per_sequence", "int32"),
    "lengths": ("batch", "int32"),
}


def paged_attention(
    q: Any, k_cache: Any, v_cache: Any, block_table: Any, lengths: Any, scale: float | None = None
) -> Any:
    """Attention of one token of each sequence over the first `lengths` keys of its pages.

    `q` is (batch, heads, width), and the caches are (pages, page size, key heads, width). Row `b` of
    `block_table` lists the pages of sequence `b` in order. What lies past a sequence's length is ignored.
    """
    dtype, arrays = (
        dtype_of(FLOATS, q=q, k_cache=k_cache, v_cache=v_cache),
        (q, k_cache, v_cache, block_table, lengths),
    )
    size = sizes_of(
        **{name: (it, axes) for it, (name, (axes, _)) in zip(arrays, _PAGED.items(), strict=True)}
    )
    _heads_per_group(size["heads"], size["key_heads"])
    return run(
        _paged, (tuple(size.items()), size["width"] ** -0.5 if scale is None else scale, dtype), *arrays
    )


def _heads_per_group(heads: int, key_heads: int) -> int:
    if heads % key_heads:
        raise Error(Kind.SHAPE, f"{heads} heads of queries cannot share {key_heads} heads of keys evenly")
    return heads // key_heads
