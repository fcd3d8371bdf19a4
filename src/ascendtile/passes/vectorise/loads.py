"""Brings the elements that a `T.Parallel` reads into a tile, wherever they lie."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind, allowed_at
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F16, I32, I64
from ascendtile.ops import copies, elementwise, fills, integers, parallel

from ..check_indices import outside_message
from .domain import Domain
from .evaluation import Evaluation, reads
from .legalise import legalised
from .patterns import Pattern, pattern_of

_STAGED_BYTES = 32 * 1024
"""So much of a tensor may be brought into UB, even if few of its elements are read."""
_MAX_WASTE = 4
"""Beyond that, this is the most that is brought in for each element that is read."""
_SHORT_ROW = 16
"""Rows of fewer elements are faster to gather than to copy one by one."""


def is_safe(domain: Domain, load: ir.Load) -> bool:
    """Whether a load can be made for every element, even those for which a condition rules it out."""
    if load.buffer.scratch:
        return True
    if pattern := pattern_of(domain, load):
        hull, facts = pattern.hull, domain.facts
        axes = zip(hull.starts, hull.extents, load.buffer.shape, strict=True)
        is_clipped = load.buffer.memory is Memory.GM and ir.is_pure(hull)

        def fits(start: ir.Int, extent: ir.Int, size: ir.Int) -> bool:
            is_tail = is_clipped and extent != 1 and (not domain.is_data(start) or facts.prove(start < size))
            return facts.prove(start >= 0) and (is_tail or facts.prove(start + extent <= size))

        return all(fits(*axis) for axis in axes)
    return all(domain.proves_inside(load.buffer, axis, index) for axis, index in enumerate(load.indices))


def needs_guard(domain: Domain, value: Any) -> bool:
    return not all(is_safe(domain.over(domain.used_by(it)), it) for it in ir.find(value, ir.Load))


def safe_scalar(ev: Evaluation, value: ir.Expr) -> ir.Expr:
    """A scalar that can be computed even if the guard holds for no element."""

    def change(node: Any) -> Any:
        if isinstance(node, ir.Load):
            return _clamped(ev, node)
        if isinstance(node, ir.Binary) and node.op in ("//", "%") and not ir.proves(node.right > 0):
            return replace(node, right=ir.select(ir.equal(node.right, 0), 1, node.right))
        return node

    return value if ev.guard is True else _unconditional(value, change)


def _unconditional(value: ir.Expr, change: Any) -> Any:
    """Applies `change` to the parts of an expression that it always evaluates, from the bottom up."""
    if isinstance(value, ir.Select):
        return replace(value, condition=_unconditional(value.condition, change))
    if isinstance(value, ir.Binary) and value.op in ("and", "or"):
        return replace(value, left=_unconditional(value.left, change))
    if isinstance(value, ir.Load):
        indices = (_unconditional(it, change) if isinstance(it, ir.Expr) else it for it in value.indices)
        return change(replace(value, indices=tuple(indices)))
    parts = {name: _unconditional(getattr(value, name), change) for name in ir.child_fields(type(value))}
    return change(replace(value, **parts) if parts else value)  # type: ignore[type-var]


def load_into(ev: Evaluation, target: ir.Load, load: ir.Load) -> None:
    """`target` has the counters that the load uses."""
    if load == target:
        return
    domain = ev.own(load)
    if reads(load, target.buffer):
        staged = domain.temporary(load.dtype, ev.b.span)
        load_into(ev, staged, load)
        ev.copy(staged, target)
    elif ev.guard is True or is_safe(domain, load):
        _regular(ev, target, load) or _by_rows(ev, target, load, True) or _irregular(ev, target, load)
    elif not _by_rows(ev, target, load, ev.guard):
        load, free = _clamped(ev, load), ev.changed(guard=True)
        is_inside = load.buffer.memory is Memory.UB or is_safe(domain, load)
        (is_inside and _regular(free, target, load)) or _irregular(free, target, load)


def _regular(ev: Evaluation, target: ir.Load, load: ir.Load) -> bool:
    domain = ev.own(load)
    is_global = load.buffer.memory is Memory.GM
    if domain.tile(load) or (is_global and domain.swept(load)):
        ev.copy(load, target)
        return True
    pattern = pattern_of(domain, load)
    if pattern and is_global:
        pattern = _staged(ev, domain, pattern)
    if pattern and load.dtype.bits == 8 and _transposes(domain, pattern):
        _as_halves(ev, target, pattern)
    elif pattern:
        ev.b.add(pattern.rearranged(ev.tile(target), target, is_store=False))
    return pattern is not None


def _transposes(domain: Domain, pattern: Pattern) -> bool:
    """Whether the last loop runs down the columns of a tile of about as many elements as are read."""
    is_static = all(isinstance(it, int) for it in pattern.hull.extents)
    is_across = any(pattern.loops[-1].steps[:-1]) and len(pattern.hull.long_axes) > 1
    return is_static and is_across and pattern.hull.size <= _MAX_WASTE * domain.max_size


def _as_halves(ev: Evaluation, target: ir.Load, pattern: Pattern) -> None:
    """The vector unit transposes no bytes, but float16 holds each exactly."""
    hull = pattern.hull
    shape = tuple(hull.extents[axis] for axis in hull.long_axes)
    wide = pattern.moved_to(ir.Buffer(hull.name, shape, F16, Memory.UB, ev.b.span, scratch=True))
    turned = ev.own(target).temporary(F16, ev.b.span)
    ev.b.add(integers.convert(wide.hull, hull), wide.rearranged(ev.tile(turned), turned, is_store=False))
    ev.into(target, ir.cast(turned, target.dtype))


def limits_of(domain: Domain, pattern: Pattern) -> tuple[int, ...]:
    """The shape of a buffer that can hold a pattern's hull."""
    most = [it.extent if isinstance(it.extent, int) else domain.axis(it.var).limit for it in pattern.loops]
    reaches = [[abs(step) * (n - 1) for step in it.steps] for it, n in zip(pattern.loops, most, strict=True)]
    return tuple(1 + sum(reach[axis] for reach in reaches) for axis in pattern.hull.long_axes)


def _is_worth_staging(domain: Domain, buffer: ir.Buffer, size: int) -> bool:
    return size * buffer.dtype.bytes <= _STAGED_BYTES or size <= _MAX_WASTE * domain.max_size


def _staged(ev: Evaluation, domain: Domain, pattern: Pattern) -> Pattern | None:
    """The pattern in a copy of its hull. Rows that lie far apart are better copied one by one."""
    tensor, shape = pattern.hull.buffer, limits_of(domain, pattern)
    rows = ir.product(shape[:-1])
    skips_rows = len(domain.axes) > 1 and rows > ir.product(axis.limit for axis in domain.axes[:-1])
    is_by_rows = skips_rows and not any(pattern.loops[-1].steps[:-1]) and shape[-1] >= _SHORT_ROW
    if not shape or is_by_rows or not _is_worth_staging(domain, tensor, ir.product(shape)):
        return None
    moved = pattern.moved_to(ir.Buffer(tensor.name, shape, tensor.dtype, Memory.UB, ev.b.span, scratch=True))
    ev.b.add(copies.copy(pattern.hull, moved.hull))
    return moved


def _by_rows(ev: Evaluation, target: ir.Load, load: ir.Load, guard: ir.Cond) -> bool:
    """Copies a row at a time, if only the choice of rows is irregular, as in `w[ids[i], j]`."""
    *outer, last = (domain := ev.own(load)).vars
    row = pattern_of(domain.over([last]), load)
    is_long = load.buffer.memory is Memory.GM or domain.axis(last).limit >= _SHORT_ROW
    if not (outer and row and is_long and row.hull.long_axes == [len(load.indices) - 1]):
        return False
    if guard is not True:
        if not set(ev.domain.used_by(guard)) <= set(outer):
            return False
        ev.b.add(fills.clear(ev.tile(target)))
    with (
        ev.changed(guard=True).serial(outer, target, load, guard) as (inner, (place, source, test)),
        inner.when(test) as taken,
    ):
        load_into(taken, place, source)
    return True


def _irregular(ev: Evaluation, target: ir.Load, load: ir.Load) -> bool:
    if load.buffer.memory is Memory.GM:
        _from_window(ev, target, load)
    elif load.buffer.memory is Memory.UB:
        _look_up(ev, target, _clamped(ev, load))
    else:
        _by_elements(ev, target, load, f"the vector unit cannot read {load.buffer.memory}", "copy it to UB")
    return True


def _by_elements(ev: Evaluation, target: ir.Load, load: ir.Load, cause: str, remedy: str) -> None:
    ev.changed(domain=ev.own(load)).by_elements(ir.Store(target.buffer, target.indices, load), cause, remedy)


def _clamped(ev: Evaluation, load: ir.Load) -> ir.Load:
    """The load with its indices held in range. Those that were not, and are used, are reported."""
    indices = list(load.indices)
    for axis, index in enumerate(load.indices):
        # The window of a tensor is clipped at the edge, as a tile is.
        is_clipped = load.buffer.memory is Memory.GM and ev.domain.used_by(index) and ir.is_pure(index)
        if not (is_clipped or ev.domain.proves_inside(load.buffer, axis, index)):
            indices[axis] = checked(ev, load.buffer, axis, ir.as_expr(index))
    return replace(load, indices=tuple(indices))


def checked(ev: Evaluation, buffer: ir.Buffer, axis: int, index: ir.Expr) -> Any:
    size, span = buffer.shape[axis], ev.b.span
    is_sure = ev.domain.given(ev.guard).proves_inside(buffer, axis, index)
    is_scalar = not ev.domain.used_by(index)
    if is_scalar and ev.guard is True:
        return index  # `check_indices` sees to it.
    index = ir.as_expr(ev.b.let("index", index)) if is_scalar else _as_int32(ev, index)
    if not is_sure and not (span and Kind.OUT_OF_BOUNDS in allowed_at(span)):
        with ev.when(ir.either(index < 0, index >= size) if is_scalar else True) as doubtful:
            narrow = ir.cast(ir.maximum(ir.minimum(index, I32.limits[1]), -1), I32) if is_scalar else index
            used = doubtful.changed(guard=True).held(legalised(ir.select(ev.guard, narrow, 0), ev.domain))
            ev.b.add(parallel.check_range(ev.tile(used), size, outside_message("index {}", buffer, axis)))
    return ir.maximum(ir.minimum(index, ir.cast(size - 1, index.dtype)), 0)


def _as_int32(ev: Evaluation, index: ir.Expr) -> ir.Expr:
    """An index that is too large for int32 stays out of range."""
    if index.dtype.bits < 64 or ir.is_pure(index):
        return ev.held(legalised(ir.cast(index, I32), ev.domain))
    wide, narrow = ev.held(legalised(ir.cast(index, I64), ev.domain)), ev.own(index).temporary(I32, ev.b.span)
    ev.b.add(elementwise.tile_cast(ev.tile(narrow), ev.tile(wide), "CAST_NONE", ev.tile(narrow).size))
    return narrow


def _look_up(ev: Evaluation, target: ir.Load, load: ir.Load) -> None:
    """Gathers from UB, by indices that are in range."""
    domain = ev.own(target)
    tile, last = ev.tile(target), len(load.indices) - 1
    if load.dtype.bits == 8:
        wide = ir.Buffer(load.buffer.name, load.buffer.shape, F16, Memory.UB, ev.b.span, scratch=True)
        ev.b.add(integers.convert(wide.whole(), load.buffer.whole()))
        _look_up(ev, found := domain.temporary(F16, ev.b.span), ir.Load(wide, load.indices, F16))
        ev.into(target, ir.cast(found, load.dtype))
        return
    if not domain.is_shaped(tile) or (len(domain.axes) > 2 and not target.buffer.scratch):
        _look_up(ev, found := domain.temporary(load.dtype, ev.b.span), load)
        ev.copy(found, target)
        return
    rows = replace(load, indices=(*load.indices[:last], 0))
    table = domain.over(domain.vars[:-1]).swept(rows) if domain.vars[-1] not in ir.variables(rows) else None
    if not domain.used_by(rows):
        source: Any = ir.Broadcast(
            _whole_rows(ir.Region(rows.buffer, rows.indices, (1,) * (last + 1))), False
        )
    elif table and len(domain.axes) == 2:
        source = _whole_rows(table)
    else:
        flat = replace(load.buffer, shape=(load.buffer.size,), base=load.buffer.root, address=None)
        offset = load.buffer.offset(tuple(ir.cast(index, I32) for index in load.indices))
        load, source = ir.Load(flat, (offset,), load.dtype), ir.Broadcast(flat.whole(), False)
    ev.b.add(parallel.take(tile, source, _columns(ev, domain, ir.cast(load.indices[-1], I32))))


def _whole_rows(region: ir.Region) -> ir.Region:
    return region.with_axis(-1, 0, region.buffer.shape[-1])


def _columns(ev: Evaluation, domain: Domain, index: ir.Expr) -> ir.Region | ir.Broadcast:
    is_row = len(domain.axes) > 1 and domain.used_by(index) == domain.vars[-1:]
    columns = (domain.over(domain.vars[-1:]) if is_row else domain).temporary(I32, ev.b.span)
    ev.into(columns, legalised(index, ev.domain))
    return ir.Broadcast(ev.tile(columns), per_row=False) if is_row else ev.tile(columns)


def _from_window(ev: Evaluation, target: ir.Load, load: ir.Load) -> None:
    """The chip gathers only from UB, so the part of a tensor that the indices can reach goes there first."""
    domain, tensor = ev.own(load), load.buffer
    reaches = [_reach(domain, index, size) for index, size in zip(load.indices, tensor.shape, strict=True)]
    shape = tuple(length for _, length in reaches)
    if not _is_worth_staging(domain, tensor, ir.product(shape)):
        cause = f"the chip gathers only from UB, and too much of {tensor.name} would have to be there"
        _by_elements(ev, target, load, cause, "read whole rows of it, or copy the part that is needed to UB")
        return
    starts = tuple(ev.b.let("first", start) for start, _ in reaches)
    window = ir.Buffer(tensor.name, shape, tensor.dtype, Memory.UB, ev.b.span, scratch=True)
    ev.b.add(copies.copy(ir.Region(tensor, starts, shape), window.whole()))
    places, inside = [], True
    for axis, (index, start, length) in enumerate(zip(load.indices, starts, shape, strict=True)):
        if not domain.used_by(index):
            places.append(0)
            continue
        if not ir.is_pure(index) and not domain.proves_inside(tensor, axis, index):
            index = _as_int32(ev, ir.as_expr(index))
            checked(ev, tensor, axis, index)
            inside = ir.both(inside, index < length)
        inside = ir.both(inside, domain.facts.prove(index >= 0) or index >= 0)
        places.append(ir.maximum(ir.minimum(ir.simplify(ir.cast(index - start, I32)), length - 1), 0))
    # As on the scalar unit, an element outside the tensor reads as 0.
    found = ir.select(inside, ir.Load(window, tuple(map(ir.simplify, places)), load.dtype), 0)
    ev.into(target, legalised(found, ev.domain))


def _reach(domain: Domain, index: ir.Int, size: ir.Int) -> tuple[Any, int]:
    """The start and the length of the part of an axis that an index can reach."""
    start, width = _range(domain, index)
    most = int(min(ir.bounds(size)[1], 2**62))
    if width >= most:
        return 0, most
    return (ir.maximum(start, 0) if domain.used_by(index) else start), int(width) + 1


def _range(domain: Domain, index: ir.Int) -> tuple[Any, float]:
    """A scalar that an index is never under, and the most by which it can exceed that scalar."""
    start, varying = domain.split(index)
    width: float = 0
    for atom, factor in varying.terms:
        match atom:
            case ir.Var():
                low, reach = 0, domain.axis(atom).limit - 1.0
            case ir.Binary("//", dividend, ir.Const(divisor)) if divisor > 0:
                low, reach = _range(domain, dividend)
                low, reach = low // divisor, min(reach, 2**62) // divisor + 1
            case _:
                low, high = (int(max(min(end, 2**62), -(2**62))) for end in ir.bounds(atom))
                reach = high - low
        if reach >= 2**31:
            return 0, float("inf")
        start, width = start + factor * (low if factor > 0 else low + int(reach)), width + abs(factor) * reach
    return start, width
