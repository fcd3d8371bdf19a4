"""The ops that choose among values, and how each is kept from choosing padding."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Memory, Pipe
from ascendtile.ops import copies, elementwise, fills, is_call, op_of, parallel
from ascendtile.ops.record import Extreme
from ascendtile.ops.reductions import REDUCTIONS, resolved_op

from .doubts import Doubts
from .ends import Ends
from .flows import reduced_axis
from .scalars import never_chosen
from .softmax import EXPONENTIALS, Softmaxes

_LOST = (
    "the zeros that pad a tail would enter this choice, and their place is lost in a workspace, a scope or a "
    "reshape; mask them first, or give their load a pad_value"
)
_CORRECTED = (
    "this takes something from a softmax's sum, in which a tail's padding has no weight; "
    "give the load pad_value=-T.infinity(dtype), or pad_value=0 to count the padding"
)


class _Strip(NamedTuple):
    """The part of a tile that is padding along one axis."""

    has_elements: ir.Cond
    part: ir.Region
    axis: int


def minds_padding(call: ir.Call) -> bool:
    op = resolved_op(call)
    if op is parallel.where:
        return call["candidate"] is not None and isinstance(call[call["candidate"]], ir.Region)
    return op.chooses is not None or op.needs_zero_padding(call)


class Masks:
    def __init__(self, ends: Ends, body: ir.Block, auto_sync: bool) -> None:
        self.b, self.ends, self.origins, self.auto_sync = ends.b, ends, ends.origins, auto_sync
        self.doubts, self.softmaxes = Doubts(self.origins, body), Softmaxes(self.origins)
        self.zeros: set[ir.Buffer] = set()
        """The buffers whose padding is sure to be zero here."""
        self.counter: ir.Var | None = None
        """The counter of the innermost loop."""
        self.are_needed = False

    def add(self, stmt: ir.Stmt, with_scalars_masked: ir.Stmt) -> None:
        self._refuse_if(self.softmaxes.corrects_a_sum(stmt), _CORRECTED)
        if is_call(stmt, *EXPONENTIALS):
            self._add_exp(stmt)
        elif isinstance(stmt, ir.Call) and minds_padding(stmt):
            self._add_choice(stmt)
        else:
            self.b.add(with_scalars_masked)
        self._follow_zeros(stmt)
        self.doubts.observe(stmt)
        self.softmaxes.observe(stmt)

    def _refuse_if(self, condition: ir.Cond, message: str) -> None:
        self.are_needed |= condition is not False
        self.b.require(ir.negation(condition), Kind.SHAPE, message)

    def _follow_zeros(self, stmt: ir.Stmt) -> None:
        keeps = isinstance(stmt, ir.Call) and op_of(stmt).keeps_zeros_in(stmt)
        for dst, operands, _ in self.origins.flows[stmt]:
            sources = [it.region.buffer for it in operands or () if it.axes]
            are_zeros = keeps and all(it in self.zeros or it.memory is Memory.GM for it in sources)
            if operands is not None and are_zeros and (dst.is_whole or dst.buffer in self.zeros):
                self.zeros.add(dst.buffer)
            else:
                self.zeros.discard(dst.buffer)

    def _add_exp(self, call: ir.Call) -> None:
        """A softmax has left the padding out of its maximum, and must give it no weight either."""
        dst, src = call.args
        strips = (
            self._padding(src, list(self.softmaxes.padded_axes(src))) if src.extents == dst.extents else []
        )
        with self._as_one(strips):
            self.b.add(call)
            for strip in strips:
                self._fill(strip._replace(part=_moved(strip.part, src, dst)), 0)

    def _add_choice(self, call: ir.Call) -> None:
        op = resolved_op(call)
        wants_zeros, wants_greatest = op.needs_zero_padding(call), op.chooses is Extreme.GREATEST
        if call.op in (elementwise.maximum, elementwise.minimum):
            strips = self._uneven_padding(call)
        elif op is parallel.where:
            tile = call[call["candidate"]]
            strips = self._padding(tile, tile.long_axes)
            wants_greatest = call["mode"].startswith("G") == (call["candidate"] == "left")
        else:
            tile, axes = _combined(call)
            for axis in axes if op.chooses else ():
                self._refuse_if(self.doubts.along(tile, axis), _LOST)
            strips = [] if wants_zeros and tile.buffer in self.zeros else self._padding(tile, axes)
        written = {region.buffer.root for region, mode in call.regions() if mode is not ir.Mode.READ}
        with self._as_one(strips):
            restorers = [self._saved(strip) for strip in strips if strip.part.buffer not in written]
            for strip in strips:
                loser = never_chosen(strip.part.dtype, wants_greatest)
                self._fill(strip, 0 if wants_zeros else loser)
            self.b.add(call)
            for restore in restorers:
                restore()

    def _padding(self, tile: ir.Region, axes: list[int]) -> list[_Strip]:
        strips = []
        for axis in (axis for axis in axes if self.origins.of(tile, axis)):
            count = self.b.let("values", self.ends.values(tile, axis))
            strips += _strip(tile, axis, count, tile.extents[axis])
        return strips

    def _uneven_padding(self, call: ir.Call) -> list[_Strip]:
        """The strips where one operand of a pairwise choice is padding, and the other is not a constant."""
        pair = call["src0"], call["src1"]
        if not all(isinstance(tile, ir.Region) for tile in pair):
            return []
        axes = [tile.long_axes or [len(tile.starts) - 1] for tile in pair]
        if [pair[0].extents[axis] for axis in axes[0]] != [pair[1].extents[axis] for axis in axes[1]]:
            return []
        strips = []
        for mine, theirs in ((0, 1), (1, 0)):
            tile, other = pair[mine], pair[theirs]
            for axis, other_axis in zip(axes[mine], axes[theirs], strict=True):
                if self._may_differ(tile, axis, other, other_axis):
                    count, end = self.ends.values(tile, axis), self.ends.values(other, other_axis)
                    # An accumulator that holds only its first value is waiting for real ones.
                    end = ir.select(end < 0, tile.extents[axis], end) if other == call["dst"] else end
                    strips += _strip(tile, axis, self.b.let("values", count), self.b.let("others", end))
        return strips

    def _may_differ(self, tile: ir.Region, axis: int, other: ir.Region, other_axis: int) -> bool:
        sides = self.origins.of(tile, axis), self.origins.of(other, other_axis)
        mine, theirs = ({it.values for it in side} for side in sides)
        is_moved = any(it.is_moved for side in sides for it in side)
        is_common = mine == theirs and len(mine) == 1 and self.counter not in ir.variables(tuple(mine))
        return bool(mine) and (is_moved or not is_common or tile.starts != other.starts)

    def _saved(self, strip: _Strip) -> Callable[[], None]:
        """Keeps what a strip holds, and gives the function that puts it back."""
        part = strip.part
        if part.buffer in self.zeros:
            return partial(self._fill, strip, 0)
        # Padding comes from constants, so one line across the strip is enough. A tile that may lie
        # wholly in the padding of another axis can vary along this one, and is kept whole.
        is_whole = bool(self.origins.places_of(part))
        line = part if is_whole else part.with_axis(strip.axis, part.starts[strip.axis], 1)
        shape = tuple(1 if n == 1 else size for n, size in zip(line.extents, part.buffer.shape, strict=True))
        kept = ir.Buffer("padding", shape, part.dtype, Memory.UB, self.b.span, scratch=True)
        kept_line = ir.Region(kept, (0,) * len(shape), line.extents)
        with self.b.when(strip.has_elements):
            self._move(line, kept_line)

        def restore() -> None:
            with self.b.when(strip.has_elements):
                if is_whole:
                    self._move(kept_line, part)
                else:
                    self._broadcast(kept_line, strip)

        return restore

    def _move(self, src: ir.Region, dst: ir.Region) -> None:
        if src.extents[-1] != 1:
            self.b.add(copies.copy(src, dst))
            return
        with self._each_row(src) as row:
            self.b.store(dst.buffer, _at(dst, row), ir.Load(src.buffer, _at(src, row), src.dtype))

    def _broadcast(self, line: ir.Region, strip: _Strip) -> None:
        part, axis = strip.part, strip.axis
        if axis < len(part.starts) - 1:
            with self.b.loop(part.extents[axis]) as at:
                self._move(line, part.with_axis(axis, part.starts[axis] + at, 1))
            return
        with self._each_row(part) as row:
            one_row = ir.Region(part.buffer, _at(part, row), (*[1] * axis, part.extents[axis]))
            self.b.add(fills.fill(one_row, ir.Load(line.buffer, _at(line, row), line.dtype)))

    @contextmanager
    def _each_row(self, tile: ir.Region) -> Iterator[tuple[ir.Int, ...]]:
        with ExitStack() as loops:
            yield (*(loops.enter_context(self.b.loop(extent)) for extent in tile.extents[:-1]), 0)

    def _fill(self, strip: _Strip, value: float) -> None:
        with self.b.when(strip.has_elements):
            self.b.add(fills.fill(strip.part, value))

    @contextmanager
    def _as_one(self, strips: list[_Strip]) -> Iterator[None]:
        """Bundles the fills with the op, since hand-written sync knows only of the op."""
        self.are_needed |= bool(strips)
        with self.b.bundle(Pipe.V) if strips and not self.auto_sync else nullcontext():
            yield


def _combined(call: ir.Call) -> tuple[ir.Region, list[int]]:
    """The tile whose elements an op compares or adds up, and the axes along which it does."""
    if call.op in REDUCTIONS:
        return call["buffer"], [reduced_axis(call)]
    if "dim" in call.op.param_names and call["dim"] is not None:
        return call["src"], [call["dim"]]
    return call.args[1], call.args[1].long_axes


def _strip(tile: ir.Region, axis: int, count: ir.Int, end: ir.Int) -> list[_Strip]:
    has_elements = ir.simplify(ir.both(count >= 0, count < end))
    if has_elements is False:
        return []
    first = ir.maximum(count, 0)
    part = tile.with_axis(axis, ir.simplify(tile.starts[axis] + first), ir.simplify(end - first))
    return [_Strip(has_elements, part, axis)]


def _at(tile: ir.Region, offsets: tuple[ir.Int, ...]) -> tuple[Any, ...]:
    return tuple(ir.simplify(start + offset) for start, offset in zip(tile.starts, offsets, strict=True))


def _moved(part: ir.Region, whole: ir.Region, other: ir.Region) -> ir.Region:
    """The same part of another tile of the same shape."""
    axes = zip(part.starts, whole.starts, other.starts, strict=True)
    return ir.Region(other.buffer, tuple(ir.simplify(at - old + new) for at, old, new in axes), part.extents)
