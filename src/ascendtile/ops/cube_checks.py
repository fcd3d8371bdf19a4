"""Checks of the arguments that products share with the copies into and out of L0."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.ir import Call, Expr, Int, proves, show, simplify

KEEP, FLIP = 0b10, 0b11
"""The unit flags. Each waits for its fractals of L0C, and only `FLIP` then hands them to the other side."""


def check_size(call: Call, name: str, most: Int) -> None:
    """Refuses an optional size that can be seen not to fit its tile."""
    size = call[name]
    if size is not None and (proves(size < 0) or proves(size > most)):
        cause = f"`{name}` of T.{call.op.name} must be from 0 to {show(most)}, not {show(size)}"
        raise Error(Kind.SHAPE, cause)


def always_waits(unit_flag: "Int | None") -> bool:
    """Whether an instruction with this unit flag needs no other order against its partner."""
    return unit_flag is not None and proves(unit_flag >= KEEP)


def with_unit_flag(call: Call) -> Call:
    """Checks a constant flag, and writes 0 as None."""
    flag = None if call["unit_flag"] is None else simplify(call["unit_flag"])
    if not isinstance(flag, Expr) and flag not in (None, 0, KEEP, FLIP):
        cause = f"`unit_flag` of T.{call.op.name} is 0, {KEEP} or {FLIP}, not {show(flag)}"
        raise Error(Kind.ARGUMENT, cause, remedy=f"give {FLIP} to the last product, and to the copy")
    return call.with_args(unit_flag=None if flag == 0 else flag)
