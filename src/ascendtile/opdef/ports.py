"""What an operator's ports hold, and functions that visit their tensors."""

from collections.abc import Callable, Iterable
from typing import Any

from ascendtile.language.values import wrap

from .specs import TensorSpec

Argument = TensorSpec | tuple[TensorSpec, ...] | None
"""What one port holds: a tensor, several if it is dynamic, or None if it is optional and absent."""


def flatten(arguments: Iterable[Any]) -> list[Any]:
    """The tensors that these ports hold."""
    groups = (item if isinstance(item, tuple) else (item,) for item in arguments if item is not None)
    return [tensor for group in groups for tensor in group]


def map_ports(change: Callable[[Any], Any], arguments: Iterable[Any]) -> tuple[Any, ...]:
    """These ports with `change` applied to each tensor."""
    return tuple(
        None if item is None else tuple(map(change, item)) if isinstance(item, tuple) else change(item)
        for item in arguments
    )


def map_sizes(change: Callable[[Any], Any], value: Any) -> Any:
    """A spec, a port or an attribute's value with `change` applied to whatever may be a size."""
    if isinstance(value, tuple):
        return tuple(map_sizes(change, item) for item in value)
    return value.map_sizes(change) if isinstance(value, TensorSpec) else change(value)


def for_kernel(value: Any) -> Any:
    return value if isinstance(value, int) else wrap(value)
