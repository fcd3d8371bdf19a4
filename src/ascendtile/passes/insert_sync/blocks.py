"""Synchronises blocks from the inside out. To the block around it, a loop or a branch is one unit."""

from collections.abc import Mapping
from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.regions import Access, Trips, instruction_accesses, variables
from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.arch import CoreKind

from .channels import Channel, Signal
from .schedule import Schedule, Unit

# A loop this short cycles through its slots once, so its counter is its own remainder.
_SHORT_LOOP = 3


class Synchroniser:
    def __init__(self, kernel: ir.Kernel, core: CoreKind, addresses: Mapping[ir.Buffer, int]) -> None:
        self.core, self.addresses, self.params = core, addresses, set(kernel.params)
        self.shared = _written_tensors(kernel)
        """What a hand-written cross flag may hand over."""
        self.depth = 0
        """How many loops are open."""

    def program(self, block: ir.Block) -> ir.Block:
        return self._block(block).statements

    def bundles(self, block: ir.Block) -> ir.Block:
        """Leave the user's statements as they are."""
        result: list[ir.Stmt] = []
        for stmt in block:
            result += (
                self._bundle(stmt) if isinstance(stmt, ir.Bundle) else [ir.map_blocks(stmt, self.bundles)]
            )
        return tuple(result)

    def _bundle(self, bundle: ir.Bundle) -> ir.Block:
        # The last user of the scratch was on this pipe, as far as anyone outside knows.
        has_scratch = any(buffer.scratch for buffer in ir.buffers_in(bundle.body))
        guard = [ir.Barrier(bundle.pipe, span=bundle.span)] * (
            has_scratch and bundle.pipe not in (None, Pipe.S)
        )
        return (*guard, *self._disguised(bundle).statements)

    def _disguised(self, bundle: ir.Bundle) -> Unit:
        """Fenced in, so that from outside all of it is work on its pipe."""
        inner = self._block(bundle.body)
        if (home := bundle.pipe) is None:
            return inner
        others = sorted({access.pipe for access in inner.accesses} - {home}, key=str)
        enter = (ir.Fence(home, pipe, span=bundle.span) for pipe in others)
        leave = (ir.Fence(pipe, home, span=bundle.span) for pipe in others)
        accesses = [
            a if a.pipe is home else a._replace(pipe=home, settled=frozenset({home}), chains=frozenset())
            for a in inner.accesses
        ]
        return Unit((*enter, *inner.statements, *leave), accesses, inner.open_channels)

    def _units(self, block: ir.Block) -> list[Unit]:
        units: list[Unit] = []
        for stmt in block:
            if isinstance(stmt, ir.Bundle):
                units += self._units(stmt.body)
            elif isinstance(stmt, ir.For | ir.Forever):
                units.append(self._settled(self._loop(stmt)))
            elif isinstance(stmt, ir.If):
                units.append(self._branch(stmt))
            else:
                units.append(Unit((stmt,), self._own_accesses(stmt)))
        return units

    def _own_accesses(self, stmt: ir.Stmt) -> list[Access]:
        if isinstance(stmt, ir.SetCross) and not stmt.is_automatic:
            return [Access(stmt.pipe, ir.Mode.UPDATE, tensor, (), in_order=True) for tensor in self.shared]
        return list(instruction_accesses(stmt, self.addresses))

    def _block(self, block: ir.Block) -> Unit:
        schedule = Schedule(self._units(block), self.core, ir.breaks_out(block))
        schedule.order_within()
        return schedule.as_unit(ir.declared_in(block))

    def _branch(self, branch: ir.If) -> Unit:
        # The padding of a tail is seldom needed, so its flags stay in its branch, where others do not wait.
        match branch.body:
            case (ir.Bundle() as bundle,):
                then = self._disguised(bundle)
            case _:
                then = self._block(branch.body)
        otherwise = self._block(branch.otherwise)
        stmt = replace(branch, body=then.statements, otherwise=otherwise.statements)
        accesses = list(dict.fromkeys(then.accesses + otherwise.accesses))
        return Unit((stmt,), accesses, then.open_channels + otherwise.open_channels)

    def _loop(self, loop: ir.For | ir.Forever) -> Unit:
        self.depth += 1
        units = self._units(loop.body)
        self.depth -= 1
        has_break, local = ir.breaks_out(loop.body), ir.declared_in(loop.body)
        schedule = Schedule(units, self.core, has_break)
        schedule.order_within()
        # What the body computes for itself may be anything in the next trip.
        for unit in units:
            unit.accesses = list(dict.fromkeys(access.without(local) for access in unit.accesses))
        trips, is_chained = self._trips(
            loop, [access for unit in units for access in unit.accesses], has_break
        )
        most_trips = (
            ir.bounds(loop.extent)[1] if isinstance(loop, ir.For) and not is_chained else float("inf")
        )
        trips.own_tensors = self.params if getattr(loop, "independent", False) else ()
        channels = schedule.order_across(trips, most_trips)
        if is_chained:
            for unit in units:
                unit.accesses = [
                    a._replace(chains=a.chains | {loop}) if trips.is_periodic(a) else a for a in unit.accesses
                ]
        body = schedule.as_unit(set() if trips.var is None else {trips.var})
        stmts = (replace(loop, body=body.statements),)
        if is_chained:
            return Unit(stmts, body.accesses, body.open_channels + channels)
        return Unit(_primed(stmts, channels), body.accesses, body.open_channels)

    def _trips(
        self, loop: ir.For | ir.Forever, accesses: list[Access], has_break: bool
    ) -> tuple[Trips, bool]:
        """Also whether the loop's runs can count as one long run, with its flags left open between them.

        That keeps the pipes full from one tile to the next. It holds if each run ends on its last slot.
        """
        if isinstance(loop, ir.Forever):
            return Trips(None, accesses), False
        trips = Trips(loop.var, accesses)
        if not self.depth or has_break:
            return trips, False
        if isinstance(loop.extent, int) and loop.extent <= _SHORT_LOOP and trips.period == 1:
            slotted = (
                a for a in accesses if a.mode is not ir.Mode.READ and not isinstance(a.space, ir.Buffer)
            )
            if any(variables(atom) == {loop.var} for access in slotted for atom in access.atoms):
                return Trips(loop.var, accesses, loop.extent), True
        return trips, trips.period > 1 and ir.is_multiple(loop.extent, trips.period)

    def _settled(self, unit: Unit) -> Unit:
        """Outside all loops, nothing is left to chain to."""
        return unit if self.depth else Unit(_primed(unit.statements, unit.open_channels), unit.accesses)


def _primed(stmts: ir.Block, channels: list[Channel]) -> ir.Block:
    def signals(wait: bool) -> list[Signal]:
        turns = ((channel, turn) for channel in channels for turn in range(channel.width))
        return [Signal(channel, wait, turn, True, span=stmts[0].span) for channel, turn in turns]

    return (*signals(False), *stmts, *signals(True))


def _written_tensors(kernel: ir.Kernel) -> list[ir.Buffer]:
    written = (
        node.buffer.root
        for node in ir.walk(kernel.body)
        if isinstance(node, ir.Store) or (isinstance(node, ir.Ref) and node.mode is not ir.Mode.READ)
    )
    return [buffer for buffer in dict.fromkeys(written) if buffer.memory is Memory.GM]
