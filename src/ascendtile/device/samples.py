"""Made-up arguments for a kernel, and the comparison of its results with a reference's."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import find_dtype

from . import arrays

_PERCENT = 1e-2
_FEWEST_IN_ROW = 16
_SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


class TensorSupplyType(Enum):
    """What made-up tensors hold. Whatever the choice, integer tensors hold integers."""

    Integer = 1
    """Whole numbers from -2 to 2, whose sums are exact."""
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7
    """Uniform in [-1, 1)."""


@dataclass(frozen=True, slots=True)
class KernelParam:
    """A parameter, as a `supply_prog` sees it."""

    name: str
    shape: tuple[int | str, ...]
    """Empty for a scalar. A symbolic size is given as its text."""
    dtype: Any
    """torch's if torch has been imported, and otherwise NumPy's."""

    def is_scalar(self) -> bool:
        return not self.shape


def describe(param: ir.Buffer | ir.Var) -> KernelParam:
    extents, dtype = arrays.as_passed(param.shape if isinstance(param, ir.Buffer) else (), param.dtype)
    shape = tuple(ir.show(extent) if isinstance(extent, ir.Expr) else int(extent) for extent in extents)
    torch = sys.modules.get("torch")
    return KernelParam(param.name, shape, getattr(torch, dtype.name) if torch else arrays.numpy_dtype(dtype))


def supply(params: Sequence[KernelParam], kind: TensorSupplyType) -> list[Any]:
    """The same tensors each time: torch's if torch has been imported, and otherwise NumPy's."""
    random = np.random.default_rng(0)
    made = [_sample(param, kind, random) for param in params]
    return [_to_torch(array) for array in made] if arrays.torch_is_loaded() else made


def _sample(param: KernelParam, kind: TensorSupplyType, random: np.random.Generator) -> Any:
    shape = tuple(size for size in param.shape if isinstance(size, int))
    if param.is_scalar() or shape != param.shape:
        cause = (
            f"{param.name} cannot be made up, as it {'has a symbolic size' if param.shape else 'is a scalar'}"
        )
        raise Error(Kind.ARGUMENT, cause, remedy="give the inputs, with `supply_prog` or `input_tensors`")
    dtype = find_dtype(param.dtype)
    values: Any
    if kind in (TensorSupplyType.Zero, TensorSupplyType.One):
        values = np.full(shape, kind is TensorSupplyType.One)
    elif kind is TensorSupplyType.Integer or not dtype.is_float:
        low, high = (-2, 2) if dtype.is_float else dtype.limits
        values = random.integers(max(low, -2), min(high, 2), shape, np.int8, endpoint=True)
    elif kind in (TensorSupplyType.Normal, TensorSupplyType.Randn):
        values = random.standard_normal(shape, np.float32)
    else:
        values = random.random(shape, np.float32) * 2 - 1
    return values.astype(arrays.numpy_dtype(dtype))


def _to_torch(array: Any) -> Any:
    tensor = arrays.to_torch(array)
    return tensor.npu() if hasattr(tensor, "npu") else tensor


def copies(arguments: Sequence[Any]) -> list[Any]:
    """Copy the arguments, so that a kernel may overwrite them."""
    return [
        it.detach().clone() if arrays.is_torch_tensor(it) else it.copy() if isinstance(it, np.ndarray) else it
        for it in arguments
    ]


def require_numbers(expected: Sequence[Any]) -> None:
    """Refuse a reference's results if any kernel that gives NaN would match them."""
    for index, values in enumerate(map(arrays.to_numpy, expected)):
        if values.size and (values != values).all():
            cause = f"result {index} of the reference is NaN throughout, so it checks nothing"
            raise Error(
                Kind.ARGUMENT, cause, remedy="give other inputs, with `supply_prog` or `input_tensors`"
            )


def listed(results: Any) -> list[Any]:
    return [] if results is None else list(results) if isinstance(results, list | tuple) else [results]


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Without `atol` and `rtol`, integers must be equal, and floats be within 1%: see `_default_atol`."""

    atol: float | None = None
    rtol: float | None = None
    max_mismatched_ratio: float = 0
    """The share of a tensor's elements that may lie outside `atol + rtol * abs(expected)`."""

    def difference(self, actual: Sequence[Any], expected: Sequence[Any]) -> str | None:
        """Describe how two lists of results differ, or return None if they agree within this tolerance."""
        if len(actual) != len(expected):
            return f"the kernel gives {len(actual)} results, and the reference {len(expected)}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            if found := self._difference(*map(arrays.to_numpy, pair)):
                return f"result {index} {found}"
        return None

    def _difference(self, actual: Any, expected: Any) -> str | None:
        if actual.shape != expected.shape:
            return f"has shape {actual.shape}, and the reference's has {expected.shape}"
        wrong = self._wrong(actual, expected)
        if (count := int(wrong.sum())) <= self.max_mismatched_ratio * wrong.size:
            return None
        first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        return (
            f"is wrong in {count:,} of {wrong.size:,} elements; "
            f"at {first} it is {actual[first]}, not {expected[first]}"
        )

    def _wrong(self, actual: Any, expected: Any) -> Any:
        if self.atol is None and self.rtol is None and {actual.dtype.kind, expected.dtype.kind} <= set("biu"):
            return np.asarray(actual != expected)
        dtypes = actual.dtype, expected.dtype
        wide = np.float32 if max(actual.itemsize, expected.itemsize) <= 2 else np.float64
        actual, expected = actual.astype(wide), expected.astype(wide)
        rtol = _PERCENT if self.rtol is None else self.rtol
        atol = _default_atol(expected, dtypes) if self.atol is None else self.atol
        return np.asarray(~np.isclose(actual, expected, rtol, atol, equal_nan=True))


def _default_atol(expected: Any, dtypes: Sequence[Any]) -> Any:
    """An `atol` for values that are near zero because their terms cancel, and so keep a large error.

    A fixed `atol` would accept any small result, and a share of the largest value would accept any value far
    below that one.
    """
    floats = [dtype for dtype in dtypes if dtype.kind not in "biu"]
    share = max([_PERCENT, *(_rounding(1, dtype) for dtype in floats)])
    underflow = max([_SMALLEST_NORMAL, *(_rounding(0, dtype) for dtype in floats)])
    return np.clip(share * _typical(expected), underflow, _PERCENT)


def _rounding(value: int, dtype: Any) -> float:
    """The error that a few roundings leave at `value`."""
    return 4 * float(np.spacing(np.array(value, dtype)))


def _typical(values: Any) -> Any:
    """Each row's median magnitude. A row with too few values takes the median of the whole tensor."""
    if not (sizes := np.where(np.isfinite(values), np.abs(values), 0)).any():
        return 1
    overall = np.median(sizes[sizes > 0])
    if not sizes.ndim:
        return overall
    counts = np.count_nonzero(sizes, axis=-1, keepdims=True)
    medians = np.take_along_axis(np.sort(sizes), -1 - counts // 2, axis=-1)
    return np.where(counts >= _FEWEST_IN_ROW, medians, overall)
