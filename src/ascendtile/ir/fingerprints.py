"""Telling whether parsing a function twice gave the same kernel."""

from collections.abc import Hashable
from dataclasses import fields
from functools import cache
from typing import Any

from .buffers import Buffer
from .exprs import Var
from .fields import Node
from .stmts import Kernel


def fingerprint(kernel: Kernel) -> Hashable:
    """Equal for kernels that differ only in the identity of their nodes.

    It is derived from the nodes' fields, so it covers all that a pass can see.
    """
    numbers: dict[Var | Buffer, int] = {}
    parts: list[Any] = []
    pending: list[Any] = [kernel]
    while pending:
        value = pending.pop()
        kind: type = type(value)
        parts.append(kind)
        if kind is Var or kind is Buffer:
            is_known = value in numbers
            parts.append(numbers.setdefault(value, len(numbers)))
            if is_known:
                continue
        if (names := _fields_of(kind)) is not None:
            pending += [getattr(value, name) for name in names]
        elif kind is tuple or kind is list:
            parts.append(len(value))
            pending += value
        elif kind is dict:
            pending.append(tuple(value.items()))
        elif isinstance(value, float):
            parts.append(value.hex())  # The two zeros are equal, and a NaN is not even equal to itself.
        else:
            parts.append(value if isinstance(value, Hashable) else object())
    buffers = sorted((it for it in numbers if isinstance(it, Buffer)), key=lambda buffer: buffer.serial)
    return (*parts, *(numbers[buffer] for buffer in buffers))


@cache
def _fields_of(kind: Any) -> tuple[str, ...] | None:
    """None for a class that is not part of the IR. A buffer's serial is left out: only their order counts."""
    if not issubclass(kind, Node | Buffer | Kernel):
        return None
    return tuple(field.name for field in fields(kind) if field.compare)
