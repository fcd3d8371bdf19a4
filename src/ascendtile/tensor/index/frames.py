"""The maps before and after a primitive, as nests over the primitive's own three axes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType

from ..formulas import Tensor, compute, written_at
from ..fusing import MustStore, fuse
from ..launches import IsStored
from ..nests import Nest, Read, Term, Write
from ..sizes import axis_of, size_of

Sizes = tuple[int, ...]

_LEAST_RUN_BYTES, _MAX_GAP_BYTES = 32, 64
_TEMPORARY_BYTES = 4


@dataclass(frozen=True, slots=True)
class Framed:
    nest: Nest
    axes: tuple[ir.Var, ...]
    """One for each of the primitive's axes. The nest lacks those of one element."""
    fields: Mapping[int, ir.Var]
    """The values that pass to or from the primitive: an operand, or the planes of a result."""
    inlined: frozenset[Tensor] = field(default_factory=frozenset)

    def reads(self) -> Iterator[Read]:
        return (it for var, it in self.nest.reads() if var not in self.fields.values())

    def accesses(self) -> list[Read | Write]:
        return [*self.reads(), *self.nest.writes]

    def element_bytes(self) -> int:
        """Roughly what UB holds for each element of a tile, with two stages for each copy."""
        nest = self.nest
        whole = [it for it in self.accesses() if len(nest.axes_of(it.offset)) == len(nest.axes)]
        terms = sum(
            len(nest.axes_of(var)) == len(nest.axes)
            for var, it in nest.values.items()
            if isinstance(it, Term)
        )
        return sum(2 * it.tensor.dtype.bytes for it in whole) + _TEMPORARY_BYTES * min(terms, 4)

    def suits(self, extents: Sizes) -> bool:
        """Whether tiles of these extents hold the rows that it reduces, and move in runs of some length."""
        lengths = dict(zip(self.axes, extents, strict=True))
        if any(lengths[axis] < size_of(axis) for axis in self.nest.reduced):
            return False
        return all(self._has_runs(it, lengths) for it in self.accesses())

    def _has_runs(self, access: Read | Write, lengths: Mapping[ir.Var, int]) -> bool:
        if any(lengths[axis] > 1 for axis in self.nest.axes_of(self.nest.irregular(access.offset))):
            return False
        strides = {axis: by for axis, by in self.nest.strides(access.offset).items() if lengths[axis] > 1}
        if not strides:
            return True
        axis, item = min(strides, key=strides.__getitem__), access.tensor.dtype.bytes
        is_near = strides[axis] == 1 or (
            isinstance(access, Read) and 0 < strides[axis] * item <= _MAX_GAP_BYTES // 4
        )
        is_long = len(strides) == 1 or lengths[axis] >= min(size_of(axis), _LEAST_RUN_BYTES // item)
        return is_near and is_long


def prologue(operand: Tensor, is_stored: IsStored) -> Framed:
    """The nest that computes an operand, which must be stored if no nest over its axes can."""
    with written_at(operand.span):
        copy = compute(operand.shape, lambda *at: operand[at], operand.dtype, operand.name)
    fused = fuse([copy], is_stored)
    nest, writes = fused.nests[0], [it for nest in fused.nests for it in nest.writes]
    framed = _reframed(nest, writes[0].offset, operand.shape, {}) if len(writes) == 1 else None
    if framed is None:
        raise MustStore(operand)
    value = Term(framed.nest.writes.pop().value, operand.span)
    var = framed.nest.add(value, ir.unknown(operand.name, operand.dtype))
    return replace(framed, fields={0: var}, inlined=frozenset(fused.inlined - {copy}))


def epilogue(nest: Nest, result: Tensor, held_as: DType) -> Framed | None:
    """The nest over the axes of a primitive's result, if it reads each of the elements once, at one place."""
    shape = result.shape[-3:]
    size, reads = math.prod(shape), {var: it.offset for var, it in nest.reads() if it.tensor is result}
    first = next(iter(reads.values()))
    if any(it.constant % size or it.terms != first.terms for it in reads.values()):
        return None
    fields = {var: (it.constant // size, held_as) for var, it in reads.items()}
    return _reframed(nest, ir.Linear(first.terms), shape, fields)


def plain_store(result: Tensor, held_as: DType) -> Framed:
    """The epilogue that stores a primitive's result as it is."""
    size = math.prod(result.shape[-3:])
    nest = Nest([axis_of(size)] if size > 1 else [])
    for plane in range(result.size // size):
        offset = ir.Linear(tuple((axis, 1) for axis in nest.axes), plane * size)
        var = nest.add(Read(result, offset, result.span), ir.unknown(result.name, result.dtype))
        nest.writes.append(Write(result, offset, var))
    framed = epilogue(nest, result, held_as)
    assert framed
    return framed


def _reframed(
    nest: Nest, position: ir.Linear, shape: Sizes, fields: Mapping[ir.Var, tuple[int, DType]]
) -> Framed | None:
    axes = tuple(map(axis_of, shape))
    parts = _parts_of(nest, position, axes)
    if parts is None:
        return None
    values = {axis: it.to_expr() for axis, it in parts.items()}

    def moved(root: Any) -> Any:
        if not isinstance(root, ir.Linear):
            return ir.substitute(root, values)
        return _sum_of([ir.linear(moved(atom)).times(by) for atom, by in root.terms], root.constant)

    reduced = ir.variables(tuple(values[it] for it in nest.reduced))
    new = Nest([it for it in axes if size_of(it) > 1], [it for it in axes if it in reduced])
    planes = {}
    for var, value in nest.values.items():
        value = (
            replace(value, offset=moved(value.offset))
            if isinstance(value, Read)
            else replace(value, value=moved(value.value))
        )
        if var in fields:
            plane, dtype = fields[var]
            planes[plane] = new.add(value, var if dtype is var.dtype else ir.unknown(var.name, dtype))
            value = value if dtype is var.dtype else Term(ir.cast(planes[plane], var.dtype), value.span)
        values[var] = new.add(value, var)
    new.writes = [Write(it.tensor, moved(it.offset), moved(it.value)) for it in nest.writes]
    return Framed(new, axes, planes)


def _sum_of(forms: Sequence[ir.Linear], constant: int) -> ir.Linear:
    total = ir.Linear((), constant)
    for form in forms:
        total = total.plus(form)
    return total


def _parts_of(nest: Nest, position: ir.Linear, axes: Sequence[ir.Var]) -> dict[ir.Var, ir.Linear] | None:
    """Each axis of the nest in terms of these, if it is made of whole ones."""
    strides, sizes = nest.strides(position), [size_of(it) for it in axes]
    weights = {axis: math.prod(sizes[at + 1 :]) for at, axis in enumerate(axes) if sizes[at] > 1}
    if position.constant or nest.irregular(position).terms or len(strides) < len(nest.axes):
        return None
    parts = {}
    for axis, by in strides.items():
        inside = [it for it, weight in weights.items() if by <= weight < by * size_of(axis)]
        if not inside or weights[inside[-1]] != by or math.prod(map(size_of, inside)) != size_of(axis):
            return None
        parts[axis] = ir.Linear(tuple((it, weights.pop(it) // by) for it in inside))
    return None if weights else parts
