"""Matrix products."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS

from .. import dims
from ..declaration import operator
from ..specs import Launch, TensorSpec
from .kernels.matmul import Matrices, multiply

CUBE_DTYPES = (
    ("float16", "float16"),
    ("float16", "float32"),
    ("float32", "float32"),
    ("bfloat16", "bfloat16"),
)
"""Pairs of dtypes: that of the operands, and that of the bias and the result."""

_NZ = "FRACTAL_NZ"
_SUPPORTS = [
    (f"{operand} {left}", f"{operand} {right}", result, f"{result} {left}")
    for operand, result in CUBE_DTYPES
    for left, right in (("ND", "ND"), ("ND", _NZ), (_NZ, _NZ))
]


def check_bias(bias: TensorSpec | None, length: dims.Dim) -> None:
    if bias and not dims.same_shape(bias.shape, (length,)):
        raise dims.mismatch(
            f"bias is {dims.show(bias.shape)}, but must be {dims.show([length])}", length, *bias.shape
        )


def _infer(x1: TensorSpec, x2: TensorSpec, bias: TensorSpec | None, flips: tuple[bool, bool]) -> TensorSpec:
    if min(x1.rank, x2.rank) < 2:
        raise Error(Kind.SHAPE, f"{dims.show(x1.shape)} and {dims.show(x2.shape)} must both be matrices")
    (rows, depth), (other, cols) = (
        x.shape[-2:][:: -1 if flip else 1] for x, flip in zip((x1, x2), flips, strict=True)
    )
    if not dims.same(depth, other):
        raise dims.mismatch(
            f"cannot multiply {dims.show((rows, depth))} by {dims.show((other, cols))}", depth, other
        )
    check_bias(bias, cols)
    dtype = x1.dtype if x1.dtype == x2.dtype else "float32"
    return TensorSpec((*dims.broadcast_shape(x1.shape[:-2], x2.shape[:-2]), rows, cols), dtype)


def _infer_single(
    x1: TensorSpec, x2: TensorSpec, bias: TensorSpec | None, *, transpose_x1: bool, transpose_x2: bool
) -> TensorSpec:
    if max(x1.rank, x2.rank) > 2:
        raise Error(Kind.SHAPE, "its operands must be of rank 2", remedy="use BatchMatMul")
    return _infer(x1, x2, bias, (transpose_x1, transpose_x2))


def _infer_batch(
    x1: TensorSpec, x2: TensorSpec, bias: TensorSpec | None, *, adj_x1: bool, adj_x2: bool
) -> TensorSpec:
    return _infer(x1, x2, bias, (adj_x1, adj_x2))


def _matrices(spec: TensorSpec, transposed: bool = False) -> Matrices:
    *batch, rows, cols = spec.origin_shape
    return Matrices(
        spec, tuple(batch), rows, cols, spec.shape[-3] * FRACTAL_ROWS if spec.is_heavy else None, transposed
    )


def _product(
    x1: TensorSpec, x2: TensorSpec, bias: TensorSpec | None, y: TensorSpec, flips: tuple[bool, bool]
) -> list[Launch]:
    a, b, c = _matrices(x1, flips[0]), _matrices(x2, flips[1]), _matrices(y)
    if not (b.batch or a.transposed or x1.is_heavy):
        # All matrices share the right operand, so the batch becomes one tall matrix that fills tiles better.
        a, c = (replace(each, batch=(), rows=math.prod(each.batch) * each.rows) for each in (a, c))
    return multiply(a, b, c, bias)


def _multiplying(op_type: str, infer: Callable[..., TensorSpec]) -> Callable[..., Any]:
    """A product does not keep its padding zero, because an infinity times zero is NaN."""
    declare = operator(
        op_type,
        inputs="x1 x2 bias?",
        outputs="y",
        infer=infer,
        supports=_SUPPORTS,
        heavy=True,
        precision_reduce=True,
    )
    return lambda factory: replace(declare(factory), is_matrix_product=True)


@_multiplying("MatMul", _infer_single)
def mat_mul(
    x1: TensorSpec,
    x2: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
) -> list[Launch]:
    return _product(x1, x2, bias, y, (transpose_x1, transpose_x2))


@_multiplying("BatchMatMul", _infer_batch)
def batch_mat_mul(
    x1: TensorSpec,
    x2: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    adj_x1: bool = False,
    adj_x2: bool = False,
) -> list[Launch]:
    """The batches broadcast."""
    return _product(x1, x2, bias, y, (adj_x1, adj_x2))
