"""Follows padding through a statement: the result is padding wherever all the operands are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import NamedTuple

from ascendtile import ir
from ascendtile.ops import (
    copies,
    elementwise,
    is_call,
    masks,
    matmul,
    op_of,
    parallel,
    permutations,
    reductions,
    scans,
    sorting,
)

from .elements import Bindings, counters_in

_ELEMENTWISE = (elementwise.tile_cast, elementwise.materialise, parallel.where, parallel.reinterpret)
"""The elementwise ops that have no `reference`."""


class Operand(NamedTuple):
    region: ir.Region
    axes: dict[int, int]
    """Maps axes of the result to axes of the operand. Along any other axis, the operand is broadcast."""
    is_reshaped: bool = False
    """Whether it has another shape than the result, so that no axis can be followed."""
    scales: Mapping[int, Fraction | None] = MappingProxyType({})
    """For an axis of the result, how many elements one of the operand's gives, if that is not 1.

    None stands for a permutation, after which every element along the axis counts as a value.
    """


class Flow(NamedTuple):
    dst: ir.Region
    operands: tuple[Operand, ...] | None
    """None if every element of the result counts, whatever it comes from."""
    is_scalar: bool = False

    @property
    def followed(self) -> "Flow":
        is_lost = any(operand.is_reshaped for operand in self.operands or ())
        return Flow(self.dst, None) if is_lost else self


class Flows:
    def __init__(self, body: ir.Block) -> None:
        self.bindings = Bindings(body)
        self._writers: dict[ir.Buffer, list[ir.Stmt]] = defaultdict(list)
        for stmt in ir.statements(body):
            for region in _written(stmt):
                self._writers[region.buffer.root].append(stmt)
        self._pinned = [buffer for buffer in ir.buffers_in(body) if buffer.address is not None]

    def of(self, stmt: ir.Stmt) -> Iterator[Flow]:
        """A flow for each tile that the statement writes, even through an address that two buffers share."""
        for at, region in enumerate(_written(stmt)):
            if isinstance(stmt, ir.Store):
                yield Flow(region, self._elements(stmt), is_scalar=True)
            else:
                yield Flow(
                    region, self._operands(stmt, region) if isinstance(stmt, ir.Call) and not at else None
                )
            yield from (
                Flow(other.whole(), None) for other in self._pinned if _overlap(region.buffer.root, other)
            )

    def writers(self, buffer: ir.Buffer) -> list[ir.Stmt]:
        return self._writers[buffer.root]

    def _elements(self, store: ir.Store) -> tuple[Operand, ...] | None:
        """A value that depends on its own position, as a mask does, is no padding."""
        elements, variables = self.bindings.sources(store.value)
        counters = [counters_in(index) for index in store.indices]
        if any(var.mutable or any(var in own for own in counters) for var in variables):
            return None

        def axes(element: ir.Region) -> dict[int, int]:
            theirs = list(enumerate(map(counters_in, element.starts)))
            return {axis: at for axis, own in enumerate(counters) for at, other in theirs if own & other}

        return tuple(Operand(element, axes(element)) for element in elements)

    def _operands(self, call: ir.Call, dst: ir.Region) -> tuple[Operand, ...] | None:
        op, axes = op_of(call), dst.long_axes
        updates = any(region is dst and mode is ir.Mode.UPDATE for region, mode in call.regions())
        own = (_paired(dst, axes),) if updates else ()
        if op is copies.copy:
            follows = call["pad_value"] is None and not ir.proves(call["src"].size > dst.size)
            return (_paired(call["src"], axes[::-1] if call["transpose"] else axes),) if follows else None
        if op is reductions.reduce_groups:
            return (_paired(call["buffer"], axes)._replace(scales={axes[-1]: Fraction(1, call["size"])}),)
        if op in reductions.REDUCTIONS:
            return *own, _paired(call["buffer"].with_axis(reduced_axis(call), 0, 1), axes)
        if op in (matmul.gemm_v0, matmul.mma):
            return *own, *_factors(call, len(dst.starts))
        if op is scans.cumsum:
            return (_alike(call["src"], dst),)
        if op in (sorting.sort, sorting.topk) and call["dim"] is not None:
            return (_paired(call["src"].with_axis(call["dim"], 0, 1), axes[:-1]),)
        if op is parallel.rearrange:
            return *own, _rearranged(call)
        if op is parallel.take:
            return _taken(call, dst)
        if op is permutations.transpose:
            return (_paired(call["src"], axes[::-1]),)
        if op is reductions.broadcast and call["axis"] is not None:
            return (_broadcast(ir.Broadcast(call["src"], call["axis"] == 1), dst),)
        if op in reductions.BY_ROW:
            return (_paired(call["src0"], axes),)
        if op is masks.select:
            return self._selected(call, dst)
        return (
            (*own, *_tiles(call.args[1:], dst))
            if op is reductions.broadcast or _is_elementwise(call)
            else None
        )

    def _selected(self, call: ir.Call, dst: ir.Region) -> tuple[Operand, ...] | None:
        """A selection keeps padding if its mask comes from padding too, as in a leaky ReLU."""
        tests = self.writers(call["selMask"].buffer)
        compares = [test for test in tests if is_call(test, masks.compare)]
        if not compares or compares != tests:
            return None
        operands = _tiles([it[name] for it in (call, *compares) for name in ("src0", "src1")], dst)
        return None if any(operand.is_reshaped for operand in operands) else operands


def _written(stmt: ir.Stmt) -> list[ir.Region]:
    return [region for region, mode in ir.own_accesses(stmt) if mode is not ir.Mode.READ]


def _overlap(one: ir.Buffer, other: ir.Buffer) -> bool:
    if one is other or one.memory is not other.memory or one.address is None or other.address is None:
        return False
    return one.address < other.address + other.bytes and other.address < one.address + one.bytes


def _is_elementwise(call: ir.Call) -> bool:
    op = op_of(call)
    return bool(op.row_operands(call)) and (op.reference is not None or op in _ELEMENTWISE)


def _tiles(arguments: Iterable[object], dst: ir.Region) -> tuple[Operand, ...]:
    tiles = (tile for tile in arguments if isinstance(tile, ir.Region | ir.Broadcast))
    return tuple(
        _broadcast(tile, dst) if isinstance(tile, ir.Broadcast) else _alike(tile, dst) for tile in tiles
    )


def _paired(region: ir.Region, axes: list[int]) -> Operand:
    own = region.long_axes
    if len(own) != len(axes):
        return Operand(region, {}, is_reshaped=True)
    return Operand(region, dict(zip(axes, own, strict=True)))


def _alike(region: ir.Region, dst: ir.Region) -> Operand:
    if region.size == 1 and dst.size != 1:
        return Operand(region, {})
    operand = _paired(region, dst.long_axes)
    is_alike = all(ir.same(dst.extents[a], region.extents[b]) for a, b in operand.axes.items())
    return operand if is_alike else Operand(region, {}, is_reshaped=True)


def _broadcast(vector: ir.Broadcast, dst: ir.Region) -> Operand:
    if vector.region.size == 1:
        return Operand(vector.region, {})
    axes = dst.long_axes
    return _paired(vector.region, axes[:-1] if vector.per_row else axes[-1:])


def _rearranged(call: ir.Call) -> Operand:
    """Padding stays at the end of an axis that is strided, or whose elements are each repeated."""
    axes, scales = {}, {}
    for axis in call["dst"].long_axes:
        loops = sorted(
            (it for it in parallel.loops_of(call) if it.dst[axis]), key=lambda it: -abs(it.dst[axis])
        )
        if moved := [at for loop in loops for at, step in enumerate(loop.src) if step]:
            axes[axis] = moved[0]
            scale = Fraction(loops[0].src[moved[0]], loops[0].dst[axis])
            scales[axis] = 1 / scale if scale > 0 and len(moved) == 1 else None
    return Operand(call["src"], axes, scales=scales)


def _taken(call: ir.Call, dst: ir.Region) -> tuple[Operand, ...]:
    src, (columns,) = call["src"], _tiles([call["columns"]], dst)
    if isinstance(src, ir.Broadcast):
        return (columns,)
    return columns, _paired(src.with_axis(-1, 0, 1), dst.long_axes[:-1])


def reduced_axis(call: ir.Call) -> int:
    rank = len(call["buffer"].starts)
    return rank - 1 if call["dim"] == -1 else rank - 2


def _factors(call: ir.Call, rank: int) -> Iterator[Operand]:
    """The rows of a product follow those of A, and its columns those of B."""
    for name, axis in (("A", -2), ("B", -1)):
        is_flipped = call.op is matmul.gemm_v0 and call[f"transpose_{name}"]
        own = len(call[name].starts) + (-3 - axis if is_flipped else axis)
        is_matrix = min(own, rank + axis) >= 0
        yield Operand(call[name], {rank + axis: own} if is_matrix else {}, is_reshaped=not is_matrix)
