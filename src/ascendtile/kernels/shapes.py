"""Checks on the arguments of the ready kernels, and the sizes of their tiles."""

from typing import Any

from ascendtile.device import arrays
from ascendtile.diagnostics import Error, Kind

FLOATS = ("float16", "bfloat16", "float32")
HALVES = ("float16", "bfloat16")


def dtype_of(allowed: tuple[str, ...], **tensors: Any) -> str:
    """The one dtype of these tensors."""
    found = {name: arrays.view(tensor, name).dtype for name, tensor in tensors.items()}
    dtypes = set(found.values())
    if len(dtypes) > 1 or not dtypes <= set(allowed):
        listed = ", ".join(f"{name} is {dtype}" for name, dtype in found.items())
        raise Error(Kind.ARGUMENT, listed, remedy=f"use one of {', '.join(allowed)} throughout")
    return dtypes.pop()


def sizes_of(**patterns: tuple[Any, str]) -> dict[str, int]:
    """The size of each named axis, from tensors with patterns such as `"batch tokens width"`."""
    sizes: dict[str, int] = {}
    for name, (tensor, pattern) in patterns.items():
        axes, shape = pattern.split(), arrays.view(tensor, name).shape
        fits = len(axes) == len(shape) and all(
            sizes.setdefault(a, n) == n > 0 for a, n in zip(axes, shape, strict=True)
        )
        if not fits:
            wanted = ", ".join(f"{axis}={sizes[axis]}" if sizes.get(axis) else axis for axis in axes)
            raise Error(Kind.SHAPE, f"{name} has shape {shape}, but must be ({wanted}), with no empty axis")
    return sizes


def tile(size: int, most: int, unit: int = 16) -> int:
    """The least multiple of `unit` that covers `size` in as few tiles as `most` would."""
    count = -(-size // max(most // unit * unit, unit))
    return -(-size // (count * unit)) * unit


def padded(size: int, unit: int = 16) -> int:
    """The least multiple of `unit` that covers `size`."""
    return -(-size // unit) * unit
