"""Computes one statement of a `T.Parallel` with tile ops."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Kind, warn
from ascendtile.hardware import DType, Memory
from ascendtile.hardware.dtypes import BF16, BOOL, F32, I16, I32
from ascendtile.ops import Op, applying, copies, elementwise, fills, matmul

from .domain import Domain

_ROUNDINGS = {"floor": "CAST_FLOOR", "ceil": "CAST_CEIL", "round": "CAST_RINT", "trunc": "CAST_TRUNC"}
_COMMUTATIVE = frozenset({"+", "*", "min", "max", "&", "|", "^"})


def _takes(op: Op | None, dtype: DType) -> bool:
    return op is not None and dtype in op.dtypes


class Evaluator:
    def __init__(self, b: ir.Builder, domain: Domain) -> None:
        self.b = b
        self.domain = domain

    def store(self, stmt: ir.Store) -> None:
        stmt = replace(stmt, indices=self._settled(stmt))
        loads = list(ir.find(stmt.value, ir.Load))
        target = ir.Load(stmt.buffer, stmt.indices, stmt.buffer.dtype)
        broadcasts = any(0 < len(self.domain.used_by(load)) < len(self.domain.vars) for load in loads)
        self.domain = replace(self.domain.bounded_by(target, stmt.value), padded=broadcasts)
        dst, value = self.domain.swept(stmt.buffer, stmt.indices), _prepared(stmt.value)
        if value == target or (dst is not None and self._is_cube_work(dst, stmt.indices, value)):
            return
        readers = [load for load in loads if load.buffer.root is stmt.buffer.root]
        # Other elements of the target must all be read before any is written.
        is_in_place = all(load == target for load in readers)
        # Scalar stores to GM would write back whole cache lines, over other cores' elements.
        is_scalar = is_in_place and stmt.buffer.memory is not Memory.GM and not self._has_vector_form(value)
        if dst is None or not self.domain.fits or is_scalar:
            self._by_elements(stmt.buffer, stmt.indices, stmt.value)
            return
        is_direct = dst.memory is Memory.UB and (self._is_shaped(dst) or not broadcasts)
        if is_direct and is_in_place:
            self._compute(value, dst, may_clobber=len(readers) <= (_leftmost(value) == target))
        else:
            self.b.add(copies.copy(self._tile(value, copied=bool(readers)), dst))

    def _settled(self, stmt: ir.Store) -> tuple[ir.Int, ...]:
        """The store's indices, with an origin that it could itself overwrite read beforehand."""

        def read_first(node: Any) -> Any:
            is_own = isinstance(node, ir.Load) and node.buffer.root is stmt.buffer.root
            return self.b.let("origin", node) if is_own and not self.domain.used_by(node) else node

        return ir.rewrite(stmt.indices, read_first)

    def _is_cube_work(self, dst: ir.Region, indices: tuple[ir.Int, ...], value: ir.Expr) -> bool:
        """Emits a statement that is only a copy to or from the cube's memories, or clears L0C."""
        if dst.memory is Memory.L0C and isinstance(value, ir.Const) and value.value == 0:
            self.b.add(matmul.clear_accumulator(dst))
            return True
        source = value.operand if isinstance(value, ir.Cast) and dst.memory is Memory.GM else value
        src = self.domain.swept(source.buffer, source.indices) if isinstance(source, ir.Load) else None
        if src is None or not (src.buffer.is_fractal or dst.buffer.is_fractal):
            return False
        assert isinstance(source, ir.Load)
        inside = self._inside_buffers()
        self.b.add(
            copies.copy(inside.swept(source.buffer, source.indices), inside.swept(dst.buffer, indices))
        )
        return True

    def _inside_buffers(self) -> Domain:
        """Upstream copies a whole buffer whatever the range, and scripts give ranges that are too large."""
        pairs = zip(self.domain.extents, self.domain.limits, strict=True)
        extents = tuple(limit if ir.proves(extent > limit) else extent for extent, limit in pairs)
        if extents != self.domain.extents:
            cause = "the range of this T.Parallel is larger than a buffer, at whose end the copy stops"
            warn(Diagnostic(Kind.OUT_OF_BOUNDS, cause, self.b.span, remedy="loop over the buffer's shape"))
        return replace(self.domain, extents=extents)

    def _is_shaped(self, region: ir.Region) -> bool:
        """Whether a tile's last axis is the range's, and no more."""
        return len(self.domain.vars) == 1 or (region.extents[-1] == self.domain.extents[-1] != 1)

    def _temporary(self, dtype: DType) -> ir.Region:
        return self.domain.temporary(dtype, self.b.span)

    def _by_elements(self, buffer: ir.Buffer, indices: tuple[ir.Int, ...], value: ir.Expr) -> None:
        with self.domain.scalar_loops(self.b) as values:
            self.b.add(ir.substitute(ir.Store(buffer, indices, value), values))

    def _has_vector_form(self, value: ir.Expr) -> bool:
        """Whether the outermost step is one that the vector unit takes."""
        if len(self.domain.used_by(value)) < len(self.domain.vars):
            return not self.domain.used_by(value) or value.dtype.bits in (16, 32)
        match value:
            case ir.Load(buffer, indices):
                return self.domain.swept(buffer, indices) is not None
            case ir.Binary("<<" | ">>" as op, _, right):
                return _takes(applying(op, 2), value.dtype) and not self.domain.used_by(right)
            case ir.Binary(op):
                return _takes(applying(op, 2), value.dtype)
            case ir.Unary(op):
                return _takes(applying(op, 1), value.dtype) or (op in _ROUNDINGS and value.dtype is F32)
            case ir.Cast(operand, dtype):
                # A narrowing integer cast wraps, where the instruction saturates.
                wraps = operand.dtype.is_integer and dtype.is_integer and dtype.bits <= operand.dtype.bits
                return not wraps and BOOL not in (dtype, operand.dtype) and self._has_vector_form(operand)
        return isinstance(value, ir.Var) and value.dtype is I32

    def _operand(self, value: ir.Expr, spare: ir.Region | None = None) -> Any:
        """A scalar, a vector to broadcast, or a tile, which is computed in `spare` if that suits."""
        used = self.domain.used_by(value)
        if not used:
            return value
        if len(used) < len(self.domain.vars) and value.dtype.bits in (16, 32):
            line = Evaluator(self.b, self.domain.along(used[0]))
            return ir.Broadcast(line._tile(value, contiguous=True), per_row=used[0] is self.domain.vars[0])
        return self._tile(value, spare)

    def _tile(
        self, value: ir.Expr, spare: ir.Region | None = None, copied: bool = False, contiguous: bool = False
    ) -> ir.Region:
        """A tile of UB that holds `value`."""
        if isinstance(value, ir.Load) and value.buffer.memory is Memory.UB and not copied:
            region = self.domain.swept(value.buffer, value.indices)
            if region is not None and not (contiguous and _is_strided(region)):
                return region
        dst = spare if spare is not None and spare.dtype is value.dtype else self._temporary(value.dtype)
        self._compute(value, dst, may_clobber=True)
        return dst

    def _compute(self, value: ir.Expr, dst: ir.Region, may_clobber: bool) -> None:
        """With `may_clobber`, `dst` can hold the first operand on the way."""
        spare = dst if may_clobber else None
        if not self._has_vector_form(value):
            self._fill_by_elements(dst, value)
        elif not self.domain.used_by(value):
            self.b.add(fills.fill(dst, value))
        elif len(self.domain.used_by(value)) < len(self.domain.vars):
            self.b.add(elementwise.materialise(dst, self._operand(value)))
        elif isinstance(value, ir.Load):
            self.b.add(copies.copy(self.domain.swept(value.buffer, value.indices), dst))
        elif isinstance(value, ir.Binary):
            self._binary(value, dst, spare)
        elif isinstance(value, ir.Unary) and (op := applying(value.op, 1)):
            self.b.add(op(dst, self._tile(value.operand, spare)))
        elif isinstance(value, ir.Unary | ir.Cast):
            self._convert(value, dst)
        else:
            self.b.add(fills.createvecindex(dst, 0))

    def _fill_by_elements(self, dst: ir.Region, value: ir.Expr) -> None:
        held = dst if dst.buffer.scratch else self._temporary(value.dtype)
        self._by_elements(held.buffer, self.domain.vars, value)
        if held is not dst:
            self.b.add(copies.copy(held, dst))

    def _binary(self, value: ir.Binary, dst: ir.Region, spare: ir.Region | None) -> None:
        # A power takes no vector to broadcast, and no scalar base.
        is_power = value.op == "pow"
        left = self._tile(value.left, spare) if is_power else self._operand(value.left, spare)
        is_tile = is_power and self.domain.used_by(value.right)
        right = self._tile(value.right) if is_tile else self._operand(value.right)
        if value.op in _COMMUTATIVE and not isinstance(left, ir.Region):
            left, right = right, left
        op = applying(value.op, 2)
        assert op
        self.b.add(op(dst, left, right))

    def _convert(self, value: ir.Unary | ir.Cast, dst: ir.Region) -> None:
        src = self._tile(value.operand)
        if isinstance(value, ir.Unary):
            self.b.add(elementwise.tile_cast(dst, src, _ROUNDINGS[value.op], dst.size))
        elif src.dtype.is_float and dst.dtype.is_integer:
            self.b.add(elementwise.tile_cast(dst, src, "CAST_TRUNC", dst.size))
        else:
            self.b.add(copies.copy(src, dst))


def _is_strided(line: ir.Region) -> bool:
    axes = zip(line.extents, line.buffer.strides, strict=True)
    return any(extent != 1 and stride != 1 for extent, stride in axes)


def _leftmost(value: ir.Expr) -> ir.Expr:
    """The operand that is read before anything is written."""
    while isinstance(value, ir.Binary | ir.Unary):
        value = value.left if isinstance(value, ir.Binary) else value.operand
    return value


def _prepared(value: ir.Expr) -> ir.Expr:
    """The same value, in the operations that the vector unit has."""

    def change(node: Any) -> Any:
        if (
            isinstance(node, ir.Unary)
            and node.op == "-"
            and (node.dtype.is_float or node.dtype in (I16, I32))
        ):
            node = ir.binary("*", node.operand, -1)
        if isinstance(node, ir.Binary) and node.dtype is BF16:
            return ir.cast(ir.binary(node.op, ir.cast(node.left, F32), ir.cast(node.right, F32)), BF16)
        if isinstance(node, ir.Unary) and node.dtype is BF16 and node.op != "reinterpret":
            return ir.cast(ir.unary(node.op, ir.cast(node.operand, F32)), BF16)
        return node

    return ir.rewrite(value, change)
