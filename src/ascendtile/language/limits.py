"""Bounds on the time and memory that reading one kernel takes, apart from the Python functions it calls."""

import numbers
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, shallow

MAX_UNROLLED = 4096
MAX_STEPS = 100_000
MAX_ITEMS = 1 << 22
MAX_NODES = 4096
MAX_BITS = 4096
MAX_AXES = 64

_FREE_NODES = 64
"""An expression up to this size costs no more than the step that uses it."""
_TABLE_ITEMS = 64
"""A value that holds more is counted once. A smaller one is not worth remembering."""
_SEQUENCES = (str, bytes, list, tuple)
_COLLECTIONS = (*_SEQUENCES, set, frozenset, dict)


@dataclass(slots=True)
class _Spent:
    steps: int = 0
    items: int = 0
    tables: dict[int, Any] = field(default_factory=dict)
    """By `id`. Holding each keeps its `id` from passing to another."""


_spent: ContextVar[_Spent | None] = ContextVar("spent", default=None)


@contextmanager
def bounded() -> Iterator[None]:
    """Count what is read inside. A kernel that is defined within another shares its count."""
    token = _spent.set(_spent.get() or _Spent())
    try:
        with shallow():
            yield
    finally:
        _spent.reset(token)


def take_step() -> None:
    """A statement is read, a lambda is called, or a comprehension takes an item."""
    if spent := _spent.get():
        spent.steps += 1
        if spent.steps > MAX_STEPS:
            cause = (
                f"unrolled loops, macros and comprehensions make this kernel over {MAX_STEPS:,} steps long"
            )
            raise Error(Kind.UNSUPPORTED, cause, remedy="loop over a range, which is not unrolled")


def _take_items(count: int) -> None:
    if spent := _spent.get():
        spent.items += count
        if spent.items > MAX_ITEMS:
            cause = f"this kernel's lists, strings and expressions come to over {MAX_ITEMS:,} items"
            raise Error(Kind.UNSUPPORTED, cause, remedy="pass large data as a tensor")


def stepped(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        take_step()
        yield item


def unrolled(items: Iterable[Any]) -> Iterator[Any]:
    for count, item in enumerate(items):
        if count == MAX_UNROLLED:
            cause = f"a loop over a Python value is unrolled, and this has over {MAX_UNROLLED:,} items"
            raise Error(Kind.UNSUPPORTED, cause, remedy="loop over a range")
        yield item


def listed(items: Iterable[Any]) -> Sequence[Any]:
    if isinstance(items, list | tuple):
        return items
    found = list(islice(items, MAX_ITEMS + 1))
    _take_items(len(found))
    return found


def weighed(value: Any) -> Any:
    """`value`, once all that it holds is counted. Naming a table again, or passing it on, costs nothing."""
    spent = _spent.get()
    if spent and id(value) not in spent.tables:
        before = spent.items
        take_contents(value)
        if spent.items - before > _TABLE_ITEMS:
            spent.tables[id(value)] = value
    return value


def take_contents(value: Any, times: int = 1) -> None:
    """A part that it holds twice counts twice, as in a repr."""
    pending = [value] if _spent.get() else []
    while pending:
        part = pending.pop()
        if isinstance(part, _COLLECTIONS):
            _take_items(len(part) * times)
            if not isinstance(part, str | bytes):
                pending += part.items() if isinstance(part, dict) else part


def check_expression(expr: ir.Expr) -> None:
    """An expression that uses its operand twice can double at each step."""
    size = sum(1 for _ in islice(ir.walk(expr), MAX_NODES + 1))
    if size > MAX_NODES:
        remedy = "assign its parts to names, under the T.Kernel"
        raise Error(Kind.UNSUPPORTED, f"this expression has over {MAX_NODES:,} parts", remedy=remedy)
    _take_items(size if size > _FREE_NODES else 0)


def axes(extents: Iterable[Any]) -> list[Any]:
    found = list(islice(extents, MAX_AXES + 1))
    if len(found) > MAX_AXES:
        raise Error(Kind.SHAPE, f"a shape has at most {MAX_AXES} axes")
    return found


def _check_bits(bits: int) -> None:
    if bits > MAX_BITS:
        raise Error(Kind.UNSUPPORTED, f"this integer would have over {MAX_BITS:,} bits")


def multiply(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        _check_bits(a.bit_length() + b.bit_length() - 1)
    for sequence, count in ((a, b), (b, a)):
        if isinstance(sequence, _SEQUENCES) and isinstance(count, numbers.Integral) and int(count) > 0:
            take_contents(sequence, int(count))
    return a * b


def power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and a:
        _check_bits((a.bit_length() - 1) * b)
    return a**b


def shift_left(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and a:
        _check_bits(a.bit_length() + b)
    return a << b


@dataclass(frozen=True, slots=True)
class LongRange:
    """A range for a `for` or an `in`, with too many items for Python to go through."""

    whole: range

    def __contains__(self, value: Any) -> bool:
        is_real = isinstance(value, numbers.Real)
        # Python compares anything but a plain int with each item in turn.
        return is_real and value % 1 == 0 and int(value) in self.whole

    def __iter__(self) -> Iterator[int]:
        raise Error(Kind.UNSUPPORTED, f"only a `for` statement can go through over {MAX_ITEMS:,} items")


def guarded(value: Any) -> Any:
    return LongRange(value) if isinstance(value, range) and value[MAX_ITEMS:] else value
