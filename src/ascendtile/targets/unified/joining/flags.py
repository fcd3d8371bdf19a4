"""Whether each wait between the cores finds its flag set, if their work runs in the order of the text."""

from collections import defaultdict
from typing import NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core
from ascendtile.passes.assign_cores import other_core

GRID_MODE, PAIR_MODE = 0, 1

_Counter = tuple[Core, ir.Int]
"""The kind of core that waits, and the flag's id."""


class _Balance(NamedTuple):
    """What a block does to a counter, at worst."""

    need: float = 0
    """The count with which it must be entered."""
    gain: float = 0

    def then(self, later: "_Balance") -> "_Balance":
        return _Balance(max(self.need, later.need - self.gain), self.gain + later.gain)


def is_in_order(body: ir.Block) -> bool:
    flags = [(path, _counter(path)) for path in ir.paths(body) if _is_flag(path[-1])]
    if not all(isinstance(counter[1], int) for _, counter in flags):
        return False
    added = {counter: path for path, counter in flags if _is_hand_over(path[-1])}
    seen = set()
    for path, counter in flags:
        if isinstance(path[-1], ir.SetCross):
            seen.add(counter)
        elif counter in added and counter not in seen and not _is_of_earlier_iteration(path, added[counter]):
            return False
    counted: dict[_Counter, set[ir.Stmt]] = defaultdict(set)
    for path, counter in flags:
        if counter not in added:
            counted[counter].add(path[-1])
    return not any(_balance(body, uses).need for uses in counted.values())


def _is_flag(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.SetCross | ir.WaitCross)


def _is_hand_over(stmt: ir.Stmt) -> bool:
    """Such a flag is set in one place, and as often as it is waited for."""
    return isinstance(stmt, ir.SetCross) and stmt.is_automatic and stmt.mode != PAIR_MODE


def _counter(path: ir.Path) -> _Counter:
    core, flag = next(it.core for it in reversed(path) if isinstance(it, ir.Scope)), path[-1]
    assert isinstance(flag, ir.SetCross | ir.WaitCross)
    if isinstance(flag, ir.SetCross) and flag.mode == GRID_MODE:
        cause = "this chip has no flags between blocks, which the Atlas A2/A3 and the Ascend 950 have"
        raise Error(Kind.UNSUPPORTED, cause, flag.span, remedy="use T.sync_all")
    is_own = isinstance(flag, ir.WaitCross) or flag.mode == PAIR_MODE
    return core if is_own else other_core(core), flag.id


def _is_of_earlier_iteration(wait: ir.Path, signal: ir.Path) -> bool:
    assert isinstance(wait[-1], ir.WaitCross)
    return wait[-1].distance > 0 and next(it for it in reversed(wait) if isinstance(it, ir.For)) in signal


def _balance(block: ir.Block, uses: set[ir.Stmt]) -> _Balance:
    total = _Balance()
    for stmt in block:
        sides = [_balance(inner, uses) for inner in ir.blocks_of(stmt)]
        if stmt in uses:
            total = total.then(_Balance(0, 1) if isinstance(stmt, ir.SetCross) else _Balance(1, -1))
        elif isinstance(stmt, ir.For | ir.Forever):
            total = total.then(_repeated(stmt, sides[0]))
        elif sides:
            total = total.then(_Balance(max(it.need for it in sides), min(it.gain for it in sides)))
    return total


def _repeated(loop: ir.For | ir.Forever, each: _Balance) -> _Balance:
    if isinstance(loop, ir.Forever) or ir.breaks_out(loop.body):
        # It may be left at its lowest count.
        return _Balance(each.need, -each.need) if each.gain >= 0 else _Balance(float("inf"))
    fewest, most = (max(it, 0) for it in ir.bounds(loop.extent))
    if each.gain >= 0:
        return _Balance(each.need, each.gain * fewest)
    return _Balance(each.need - each.gain * max(most - 1, 0), each.gain * most)
