"""Matrix products."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.language.values import unwrap
from ascendtile.tensor import Tensor, library
from ascendtile.tensor.contract import PanelProduct, Stack
from ascendtile.tensor.formulas import defined

from .. import dims
from ..declaration import operator
from ..layout_formulas import Panels, packed, unpacked, with_zero_padding
from ..specs import TensorSpec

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


def _product(
    x1: TensorSpec, x2: TensorSpec, bias: TensorSpec | None, y: TensorSpec, flips: tuple[bool, bool]
) -> Tensor:
    shift = bias.tensor if bias else None
    if not (x1.is_heavy or x2.is_heavy) or x1.tensor.size == 0:
        a, b = map(_matrices, (x1, x2), flips)
        return packed(library.matmul(a, b, y.dtype, shift), y)
    stacks = _stack(x1, flips[0]), _stack(x2, flips[1]), _stack(y, False)
    return in_panels(x1, x2, shift, y, stacks)


def _matrices(x: TensorSpec, is_flipped: bool) -> Tensor:
    *batch, rows, cols = range(x.rank)
    origin = unpacked(x.tensor, x)
    return library.permuted(origin, (*batch, cols, rows)) if is_flipped else origin


def _stack(x: TensorSpec, is_flipped: bool) -> Stack:
    *batch, rows, cols = unwrap(x.origin_shape)
    return Stack(tuple(batch), rows, cols, Panels(x).height if x.is_heavy else None, is_flipped)


def in_panels(
    left: TensorSpec,
    right: TensorSpec,
    bias: Tensor | None,
    y: TensorSpec,
    stacks: tuple[Stack, Stack, Stack],
) -> Tensor:
    """The result's padding is cleared, because of the bias, and because an infinity times zero is NaN."""
    product = PanelProduct(left.tensor, right.tensor, bias, stacks)
    return with_zero_padding(defined("matmul", y.shape, y.dtype, product), y)


def _multiplying(op_type: str, infer: Callable[..., TensorSpec]) -> Callable[..., Any]:
    declare = operator(
        op_type,
        inputs="x1 x2 bias?",
        outputs="y",
        infer=infer,
        supports=_SUPPORTS,
        heavy=True,
        keeps_padding=True,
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
) -> Tensor:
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
) -> Tensor:
    """The batches broadcast."""
    return _product(x1, x2, bias, y, (adj_x1, adj_x2))
