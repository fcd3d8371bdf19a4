"""Bounds on the IR that a kernel's text can grow to, by unrolling or in one expression.

The plain Python in a kernel's body runs without limits.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind

MAX_UNROLLED = 4096
MAX_STEPS = 100_000
MAX_NODES = 4096


def check_steps(steps: int) -> None:
    """A step is a statement that is read. Each macro call and each unrolled iteration reads its own."""
    if steps > MAX_STEPS:
        cause = f"unrolled loops and macros make this kernel over {MAX_STEPS:,} steps long"
        raise Error(Kind.UNSUPPORTED, cause, remedy="loop over a range, which is not unrolled")


def unrolled(items: Iterable[Any]) -> Iterator[Any]:
    for count, item in enumerate(items):
        if count == MAX_UNROLLED:
            cause = f"a loop over a Python value is unrolled, and this has over {MAX_UNROLLED:,} items"
            raise Error(Kind.UNSUPPORTED, cause, remedy="loop over a range")
        yield item


def check_expression(expr: ir.Expr) -> None:
    """An expression that uses its operand twice can double at each step."""
    if next(islice(ir.walk(expr), MAX_NODES, None), None) is not None:
        remedy = "assign its parts to names, under the T.Kernel"
        raise Error(Kind.UNSUPPORTED, f"this expression has over {MAX_NODES:,} parts", remedy=remedy)
