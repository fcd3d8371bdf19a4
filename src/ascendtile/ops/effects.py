"""The effects of ops that write only the start of a tile."""

from collections.abc import Callable, Mapping
from typing import Any

from ascendtile.ir import Call, Int, Mode, proves, same


def writes_only(name: str, count: Callable[[Call], Int]) -> Callable[[Call], Mapping[str, Mode]]:
    """The effects of an op that writes the first `count(call)` elements of a tile."""
    return lambda call: {name: Mode.WRITE if proves(count(call) >= call[name].size) else Mode.UPDATE}


def counted_effects(call: Call) -> Mapping[str, Mode]:
    """The effects of an op whose first tile is written only as far as its `count`."""
    return writes_only(call.op.param_names[0], lambda call: call["count"])(call)


def with_count(call: Call) -> Call:
    """A `count` that is left out is that of the whole first tile."""
    return call.with_args(count=call.args[0].size) if call["count"] is None else call


def _counted_rows(call: Call) -> tuple[str, ...] | None:
    """The rows of an op with a `count` are independent only if the count covers the whole tile."""
    return call.op.param_names if same(call["count"], call.args[0].size) else None


COUNTED: dict[str, Any] = {"effects": counted_effects, "rows": _counted_rows}
"""The fields of the record of an elementwise op that takes a `count`."""
