"""Memory accesses, and the graph of dependences between them that both sync passes are built on.

docs/sync-passes.md explains how the passes use the graph.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Core, Memory, Pipe

from .intervals import Interval
from .overlap_index import RangeIndex, members
from .regions import Box, IterationDistances, box_of, boxes_meet

Clock = dict[Pipe, float]
"""A vector clock: for each pipe, the position up to which its work is known to be complete."""

Lane = Pipe | Core
"""The unit whose accesses are looked through together: a pipe of one core, or a whole core."""


class Access(NamedTuple):
    pipe: Pipe
    mode: ir.Mode
    space: Memory | ir.Buffer
    """An on-chip memory, or a tensor in GM."""
    box: Box
    """Bytes of an on-chip memory, or elements of a tensor. With no axes, it is anywhere in the space."""
    bounds: tuple[float, float] = (0, math.inf)
    """On the chip, a constant range of bytes that holds the access."""
    in_order: bool = False
    """It needs no barrier after another such access on its pipe."""
    has_unit_flags: bool = False
    """It needs no flag to or from another such access on another pipe."""
    needs_no_barrier: bool = False
    """On its own pipe it conflicts with nothing: it is a flag, or a store that overlaps no other."""
    ordered_by: frozenset[ir.Stmt] = frozenset()
    """Inner loops whose own flags order this access from one run of the loop to the next."""
    awaited_by: frozenset[Pipe] = frozenset()
    """The pipes that have waited for this access by the end of the loop or branch that holds it."""

    def may_conflict(self, other: Access) -> bool:
        """Whether the two conflict if their boxes overlap. Two reads do not, nor do two atomic updates."""
        if self.space is not other.space:
            return False
        if self.bounds[0] >= other.bounds[1] or other.bounds[0] >= self.bounds[1]:
            return False
        return self.mode is not other.mode or self.mode not in (ir.Mode.READ, ir.Mode.ATOMIC)

    def conflicts(self, other: Access) -> bool:
        """Whether the two may conflict within one iteration."""
        return self.may_conflict(other) and boxes_meet(self.box, other.box)

    def over(self, variables: set[ir.Var]) -> Access:
        """The access for all values of some variables."""
        return self._replace(box=tuple(axis.over(variables) for axis in self.box))

    def with_waiters(self, pipes: set[Pipe]) -> Access:
        return self._replace(awaited_by=self.awaited_by | pipes)

    def is_complete(self, position: float, clock: Clock) -> bool:
        """Whether the clock shows that this access, made at `position`, has finished."""
        return clock[self.pipe] >= position or any(clock[pipe] >= position for pipe in self.awaited_by)


def tensor_access(pipe: Pipe, region: ir.Region, mode: ir.Mode) -> Access:
    box = () if region.buffer.is_alias else box_of(region)
    return Access(pipe, mode, region.buffer.root, box, needs_no_barrier=region.buffer.is_written_once)


def instruction_accesses(stmt: ir.Stmt, addresses: Mapping[ir.Buffer, int]) -> Iterator[Access]:
    """The accesses of a statement of instruction IR, without those of the statements in it."""
    for node in ir.walk(stmt, skip_blocks=True):
        if isinstance(node, ir.Load | ir.Store):
            mode = ir.Mode.READ if isinstance(node, ir.Load) else ir.Mode.WRITE
            yield _placed(Pipe.S, ir.Ref(node.buffer, node.indices[0], 1, mode), addresses)
        elif isinstance(node, ir.Ref) and node.size != 0 and isinstance(stmt, ir.Instr):
            is_flagged = stmt.has_unit_flags and node.buffer.memory is Memory.L0C
            yield _placed(stmt.pipe, node, addresses)._replace(
                in_order=stmt.in_order, has_unit_flags=is_flagged
            )


def _placed(pipe: Pipe, ref: ir.Ref, addresses: Mapping[ir.Buffer, int]) -> Access:
    root = ref.buffer.root
    if root.memory is Memory.GM:
        return tensor_access(pipe, ref.within or _flat_region(ref), ref.mode)
    address = addresses[root]
    dtype, (at, size) = ref.buffer.dtype, ref.inside or (ref.offset, ref.size)
    if not dtype.bytes:
        at, size = dtype.bytes_of(at), dtype.bytes_of(size)
    interval = Interval.of(at, size, dtype.bytes or 1, address).at_any_time()
    start, end = interval.bounds()
    bounds = max(address, start), min(address + root.bytes, end)
    return Access(pipe, ref.mode, root.memory, (interval,), bounds)


def _flat_region(ref: ir.Ref) -> ir.Region:
    """The elements that an operand in GM touches, counted in those of its root, whose size may differ."""
    own, unit = ref.buffer.dtype.bits, ref.buffer.root.dtype.bits
    if own == unit:
        return ir.Region(ref.buffer, (ref.offset,), (ref.size,))
    if own > unit:
        return ir.Region(ref.buffer, (ref.offset * (own // unit),), (ref.size * (own // unit),))
    return ir.Region(ref.buffer, (ref.offset // (unit // own),), (ref.size // (unit // own) + 2,))


class LoopCarried(IterationDistances):
    """Finds the dependences between different iterations of one loop."""

    def __init__(
        self,
        loop: ir.Stmt,
        accesses: Iterable[Access],
        params: Collection[object] = (),
        restart_after: int | None = None,
        spliced: Collection[tuple[int, int]] = (),
        filled: Collection[tuple[int, int]] = (),
    ) -> None:
        """In an `independent` loop, the tensors among `params` carry no dependence.

        Nor do the loop's `spliced` buffers, or the loads into its `filled` ones. Each of those is given by
        its address and size.
        """
        self._spliced, self._filled = spliced, filled
        counter = loop.var if isinstance(loop, ir.For) else None
        # The places of a tensor that is only read must not lengthen the period past that of the stages.
        accesses = list(accesses)
        written = {access.space for access in accesses if access.mode is not ir.Mode.READ}
        super().__init__(
            counter, (access.box for access in accesses if access.space in written), restart_after
        )
        self.max_iterations = ir.bounds(loop.extent)[1] if isinstance(loop, ir.For) else math.inf
        self._independent = params if isinstance(loop, ir.For) and loop.independent else ()

    def between(self, earlier: Access, later: Access) -> int | None:
        """A lower bound of the dependence distance; None if there is no dependence that needs a flag."""
        if not earlier.may_conflict(later):
            return None
        if earlier.space in self._independent or earlier.ordered_by & later.ordered_by:
            return None
        low, high = min(earlier.bounds[0], later.bounds[0]), max(earlier.bounds[1], later.bounds[1])
        if earlier.space is Memory.L1 and any(at <= low and high <= at + size for at, size in self._spliced):
            return None
        are_loads = earlier.space is Memory.UB and earlier.pipe is later.pipe is Pipe.MTE2
        if are_loads and any(at <= low and high <= at + size for at, size in self._filled):
            return None
        return self.distance(earlier.box, later.box)


class Dependence(NamedTuple):
    """An edge of the graph, as seen from the node that must wait."""

    pipe: Pipe
    """The pipe of the access that must finish first."""
    node: int
    """The node that makes that access."""
    distance: int
    """How many iterations earlier it is made: 0, unless the dependence is loop-carried."""
    position: int
    """The node's place in the unrolled loop. It is negative in an earlier iteration."""


class _AccessIndex:
    """Finds, by their constant bounds, which of some accesses another may conflict with in any iteration."""

    def __init__(self, accesses: Sequence[Access]) -> None:
        self._reads = sum(1 << n for n, access in enumerate(accesses) if access.mode is ir.Mode.READ)
        groups: dict[object, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        bounds = list(map(self._bounds, accesses))
        for number, access in enumerate(accesses):
            groups[access.space][len(bounds[number])].append(number)
        self._spaces = {
            space: [
                (
                    sum(1 << n for n in numbers),
                    [RangeIndex((n, bounds[n][a]) for n in numbers) for a in range(rank)],
                )
                for rank, numbers in ranks.items()
            ]
            for space, ranks in groups.items()
        }

    def near(self, access: Access) -> int:
        """The set of their numbers."""
        found = 0
        for group, axes in self._spaces.get(access.space, ()):
            if len(bounds := self._bounds(access)) == len(axes):
                for axis, (start, end) in zip(axes, bounds, strict=True):
                    group &= axis.overlapping(start, end)
            found |= group
        return found & ~self._reads if access.mode is ir.Mode.READ else found

    @staticmethod
    def _bounds(access: Access) -> list[tuple[float, float]]:
        return [access.bounds] if isinstance(access.space, Memory) else [axis.bounds() for axis in access.box]


class DependenceGraph:
    """The nodes are the statements of one block, numbered from 0. A nested loop or branch is one node.

    Edges are found on demand, nearest first, and an edge that a vector clock already implies is left out.
    Only accesses whose constant bounds overlap are compared. So a long block takes linear time.
    """

    def __init__(
        self,
        has_break: bool,
        needs_order: Callable[[Access, Access], bool] = lambda earlier, later: True,
        max_look_back: float = math.inf,
    ) -> None:
        """`needs_order` may exempt a pair of accesses. If the lanes are pipes, `max_look_back` may limit the
        search: an edge is assumed to the node that lies behind so many that had to be compared.
        """
        self.has_break = has_break
        """Whether a `break` may leave between the ends of an edge, and so skip a wait whose flag is set."""
        self.size = 0
        self._needs_order, self._max_look_back = needs_order, max_look_back
        self._nodes: dict[Lane, list[int]] = defaultdict(list)
        self._accesses: dict[Lane, list[Access]] = defaultdict(list)
        self._indices: dict[Lane, _AccessIndex] = {}

    def add_node(self, accesses: Iterable[tuple[Lane, Sequence[Access]]]) -> None:
        """Append a node, with the accesses that later nodes may depend on."""
        for lane, in_lane in accesses:
            self._nodes[lane] += [self.size] * len(in_lane)
            # The search runs backwards, and should meet a node's accesses in their order.
            self._accesses[lane] += reversed(in_lane)
            self._indices.pop(lane, None)
        self.size += 1

    def note_waiter(self, lane: Lane, node: int, waiter: Pipe) -> None:
        """Record that a pipe now waits, inside a node, for all of the node's accesses in a lane."""
        nodes, accesses = self._nodes[lane], self._accesses[lane]
        for index in range(bisect_left(nodes, node), bisect_left(nodes, node + 1)):
            accesses[index] = accesses[index].with_waiters({waiter})

    def edges(
        self, lane: Lane, node: int, sinks: Sequence[Access], clock: Clock, loop: LoopCarried | None = None
    ) -> Iterator[Dependence]:
        """The dependences of the accesses `sinks`, which `node` makes, on the accesses of a lane.

        These are the loop-independent dependences, or with `loop` the loop-carried ones. `clock` says what
        the sinks wait for already. Each edge is taken to be enforced before the next is asked for.
        """
        nodes, clock = self._nodes[lane], dict(clock)
        end, shift = (len(nodes), self.size) if loop else (bisect_left(nodes, node), 0)
        if not end or (isinstance(lane, Pipe) and clock[lane] >= nodes[end - 1] - shift):
            return
        if lane not in self._indices:
            self._indices[lane] = _AccessIndex(self._accesses[lane])
        near = [self._indices[lane].near(sink) for sink in sinks]
        looked_at: set[int] = set()
        for index in members(reduce(or_, near, 0) & ((1 << end) - 1)):
            source, access = nodes[index], self._accesses[lane][index]
            nearest = source - shift
            if isinstance(lane, Pipe) and clock[lane] >= nearest:
                return
            looked_at.add(source)
            if len(looked_at) > self._max_look_back:
                yield Dependence(access.pipe, source, 1 if loop else 0, nearest)
                return
            if access.is_complete(nearest, clock):
                continue
            rivals = [sink for sink, found in zip(sinks, near, strict=True) if found >> index & 1]
            distance = self._distance(access, rivals, loop)
            if distance is not None and not access.is_complete(source - distance * self.size, clock):
                clock[access.pipe] = position = source - distance * self.size
                yield Dependence(access.pipe, source, distance, position)

    def _distance(self, source: Access, sinks: Sequence[Access], loop: LoopCarried | None) -> int | None:
        if loop is None:
            is_edge = any(source.conflicts(sink) and self._needs_order(source, sink) for sink in sinks)
            return 0 if is_edge else None
        distances = (loop.between(source, sink) for sink in sinks if self._needs_order(source, sink))
        least = min(filter(None, distances), default=None)
        return least if least and least < loop.max_iterations else None


def empty_clock() -> Clock:
    return dict.fromkeys(Pipe, -math.inf)


def shifted(clock: Clock, nodes: int) -> Clock:
    """The clock as it reads from so many nodes later, such as from the next iteration."""
    return {pipe: position - nodes for pipe, position in clock.items()}
