"""Constant folding of the nodes with which exporters compute shapes, over symbolic sizes too."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.opdef import dims

from .building import dtype_of, sizes_array

# Shapes are short vectors of integers, and scales derived from them are single numbers.
_LONGEST_SHAPE = 16


def _is_shape(operand: Any) -> bool:
    # An empty array may yet have a long axis.
    if not isinstance(operand, np.ndarray) or max(operand.shape, default=0) > _LONGEST_SHAPE:
        return False
    return operand.size <= 1 or (operand.dtype.kind in "ibO" and operand.size <= _LONGEST_SHAPE)


def fold(op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    """The node's result if it is arithmetic on shapes, or else None."""
    if op_type not in FOLDS or not all(_is_shape(each) for each in inputs if each is not None):
        return None
    with np.errstate(all="ignore"):
        result = np.asarray(FOLDS[op_type](*inputs, **attributes))
    if result.dtype != object:
        return result
    for size in result.flat:
        dims.check_simple(size)
    return sizes_array(result)


def _fixed(array: Any) -> Any:
    if array.dtype == object:
        raise dims.Undecided("it needs the value of a symbolic size")
    return array


def _elementwise(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def apply(a: Any, b: Any, **attributes: Any) -> Any:
        results = np.array(np.frompyfunc(function, 2, 1)(a.astype(object), b.astype(object)), object)
        return results if object in (a.dtype, b.dtype) else results.astype(a.dtype)

    return apply


def _extreme(of_numbers: Callable[..., Any], of_sizes: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Max or Min. Numbers use NumPy's function, because only that one propagates a NaN."""
    return lambda a, b: _elementwise(of_sizes)(a, b) if object in (a.dtype, b.dtype) else of_numbers(a, b)


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return np.float64(a) / b
    if dims.is_static(a, b):
        return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    exact = dims.quotient(a, b)
    return ir.simplify(a // b) if exact is None else exact


def _equal(a: Any, b: Any) -> bool:
    if isinstance(answer := ir.simplify(ir.equal(a, b)), ir.Expr):
        raise dims.Undecided("it compares a symbolic size")
    return bool(answer)


def _modulo(a: Any, b: Any, *, fmod: int = 0) -> Any:
    return np.fmod(_fixed(a), _fixed(b)) if fmod else _elementwise(operator.mod)(a, b)


def _cast(a: Any, *, to: int, **others: Any) -> Any:
    return a if a.dtype == object and dtype_of(to) in ("int32", "int64") else _fixed(a).astype(dtype_of(to))


def _product(
    a: Any, given: Any = None, *, axes: Any = (), keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Any:
    named = tuple(axes if given is None else _fixed(given).flat)
    if noop_with_empty_axes and not named:
        return a
    return np.array(np.prod(a, named or None, a.dtype, keepdims=bool(keepdims)), a.dtype)


FOLDS: dict[str, Callable[..., Any]] = {
    "Add": _elementwise(operator.add),
    "Sub": _elementwise(operator.sub),
    "Mul": _elementwise(operator.mul),
    "Div": _elementwise(_divide),
    "Neg": lambda a: _elementwise(operator.sub)(np.zeros((), a.dtype), a),
    "Max": lambda *parts: reduce(_extreme(np.maximum, ir.maximum), parts),
    "Min": lambda *parts: reduce(_extreme(np.minimum, ir.minimum), parts),
    "Mod": _modulo,
    "Equal": lambda a, b: np.array(np.frompyfunc(_equal, 2, 1)(a.astype(object), b.astype(object)), bool),
    "Where": np.where,
    "Sqrt": lambda a: np.sqrt(_fixed(a)),
    "Cast": _cast,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Gather": lambda a, indices, axis=0: np.array(np.take(a, _fixed(indices), axis), a.dtype),
    "ReduceProd": _product,
}
