"""Matrix products, and the determinant."""

from collections.abc import Callable
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims

from ..arrays import is_integer, type_of
from ..building import Builder
from .table import RULES, rule

RULES.update(Einsum=lambda b, *operands, equation: b.op("Einsum", list(operands), equation=equation))


def as_matrices(b: Builder, x1: Any, x2: Any, multiply: Callable[[Any, Any], Any]) -> Any:
    """As in NumPy, a vector is a row on the left and a column on the right, and that axis is then dropped."""
    left = b.reshape(x1, (1, *x1.shape)) if len(x1.shape) == 1 else x1
    right = b.reshape(x2, (*x2.shape, 1)) if len(x2.shape) == 1 else x2
    y = multiply(left, right)
    rows, cols = y.shape[-2:-1] if left is x1 else (), y.shape[-1:] if right is x2 else ()
    return b.reshape(y, (*y.shape[:-2], *rows, *cols))


@rule("MatMul")
def matmul(b: Builder, x1: Any, x2: Any) -> Any:
    return _product(b, x1, x2)


@rule("Gemm")
def gemm(
    b: Builder,
    x1: Any,
    x2: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    rank, dtype = len(x1.shape), type_of(x1)
    if len(x2.shape) != 2 or rank == 0 or (rank != 2 and b.opset < 29):
        cause = f"{dims.show(x1.shape)} and {dims.show(x2.shape)} must both be matrices"
        raise Error(Kind.SHAPE, cause, remedy="use MatMul, which takes batches and vectors")
    # As in BLAS, nothing of `c` is read if `beta` is 0.
    c = None if beta == 0 else c
    is_bias = c is not None and beta == 1 and dims.same_shape(c.shape, [x2.shape[0 if transB else 1]])
    flips = bool(transA) and rank > 1, bool(transB)
    if alpha == 1 and (is_bias or c is None):
        return _product(b, x1, x2, c, flips)
    is_whole = is_integer(x1) and alpha == int(alpha) and beta == int(beta)
    y = _product(b, b.widened(x1), b.widened(x2), None, flips)

    def scaled(x: Any, factor: float) -> Any:
        x = b.in_float32(x) if is_integer(x1) and not is_whole else b.widened(x)
        return x if factor == 1 else b.op("Mul", x, factor)

    return b.cast(scaled(y, alpha) if c is None else b.op("Add", scaled(y, alpha), scaled(c, beta)), dtype)


def _product(b: Builder, x1: Any, x2: Any, bias: Any = None, flips: tuple[bool, ...] = ()) -> Any:
    """A node has a bias and attributes only if they are given, as a user's own MatMul may take none."""

    def multiply(left: Any, right: Any) -> Any:
        if is_integer(left):
            first, second = flips or (False, False)
            y = b.op(
                "Einsum",
                [left, right],
                equation=f"...{'ki' if first else 'ik'},...{'jk' if second else 'kj'}->...ij",
            )
            return y if bias is None else b.op("Add", y, bias)
        is_batch = max(len(left.shape), len(right.shape)) > 2
        names = ("adj_x1", "adj_x2") if is_batch else ("transpose_x1", "transpose_x2")
        operands = (left, right) if bias is None else (left, right, bias)
        return b.op(
            "BatchMatMul" if is_batch else "MatMul", *operands, **dict(zip(names, flips, strict=False))
        )

    return as_matrices(b, x1, x2, multiply)


@rule("Det")
def determinant(b: Builder, x: Any) -> Any:
    """Gaussian elimination with partial pivoting. Each step leaves a matrix that is one smaller."""
    rest, (*batch, size, _) = b.widened(x), x.shape
    result, rank = b.full((*batch, 1, 1), 1, "float32"), len(x.shape)
    b.spend(dims.fixed(size))
    for left in range(size, 0, -1):
        place = b.cast(b.op("ArgMax", b.op("Abs", b.slice(rest, -1, 0, 1)), axis=-2, keep_dims=True), "int32")
        row = b.op("GatherElements", rest, b.broadcast(place, (*batch, 1, left)), axis=-2)
        pivot = b.slice(row, -1, 0, 1)
        result = b.op("Mul", result, b.select(b.op("Equal", place, 0), pivot, b.op("Neg", pivot)))
        swapped = b.select(b.op("Equal", b.iota(left, -2, rank), place), b.slice(rest, -2, 0, 1), rest)
        below = b.slice(swapped, -2, 1, left - 1)
        shares = b.op("Div", b.slice(below, -1, 0, 1), b.select(b.op("Equal", pivot, 0), 1.0, pivot))
        rest = b.slice(b.op("Sub", below, b.op("Mul", shares, row)), -1, 1, left - 1)
    return b.cast(b.reshape(result, batch), type_of(x))
