"""Computes an expression of a `T.Parallel` with tile ops."""

import math
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware.dtypes import F16, F32, I32, I64
from ascendtile.ops import Op, Role, applying, copies, elementwise, fills, integers, parallel
from ascendtile.ops.dtypes import FLOATS, MOVABLE

from .conditions import Split, always, bound_of, comparison_of, split_of
from .domain import Domain
from .evaluation import Evaluation, reads
from .legalise import is_condition, is_whole_in, legalised, word_mask
from .loads import is_safe, load_into, needs_guard, safe_scalar
from .narrowing import Whole, clamped_to, fits, saturates
from .patterns import pattern_of

_COMMUTATIVE = frozenset({"+", "*", "min", "max", "&", "|", "^"})
_ROUNDINGS = {"floor": "CAST_FLOOR", "ceil": "CAST_CEIL", "round": "CAST_RINT", "trunc": "CAST_TRUNC"}
_ALIGNED = 16
"""So many elements of any dtype that the vector unit computes in fill whole blocks."""


def _size(value: ir.Expr) -> int:
    return sum(1 for _ in ir.walk(value))


class Evaluator(Evaluation):
    """Its expressions are legalised."""

    def held(self, value: ir.Expr, spare: ir.Load | None = None) -> ir.Expr:
        domain = self.own(value)
        if not domain.axes:
            return safe_scalar(self, value)
        if (
            isinstance(value, ir.Load)
            and domain.tile(value)
            and (self.guard is True or is_safe(domain, value))
        ):
            return value
        if value in self.common.held:
            return self.held(self.common.held[value])
        is_kept = self.common.is_shared(value) and (self.guard is True or not needs_guard(self.domain, value))
        suits = spare is not None and spare.dtype is value.dtype and self.domain.used_by(spare) == domain.vars
        # The optimiser can hoist a table that only the counters enter, if nothing overwrites it.
        suits &= not (ir.is_pure(value) and ir.variables(value) <= set(domain.vars))
        target = (
            spare
            if spare is not None and suits and not is_kept
            else domain.temporary(value.dtype, self.b.span)
        )
        self._compute(target, value, target)
        if is_kept:
            self.common.held[value] = target
        return target

    def into(self, target: ir.Load, value: ir.Expr, may_clobber: bool = True) -> None:
        domain = self.own(target)
        if not domain.axes:
            self.b.store(target.buffer, target.indices, safe_scalar(self, value))
        elif value == target:
            return
        elif not self.domain.used_by(value):
            self.b.add(fills.fill(self.tile(target), self.held(value)))
        elif self.domain.used_by(value) != domain.vars:
            self._expand(target, self.held(value))
        elif self.common.is_shared(value) and not isinstance(value, ir.Load):
            self.copy(self.held(value), target)
        elif domain.is_shaped(self.tile(target)) or len(domain.axes) == 1 or self._is_flat(value):
            self._compute(target, value, target if may_clobber else None)
        else:
            self.copy(self.held(value), target)

    def _is_flat(self, value: ir.Expr) -> bool:
        """Whether computing a value takes no account of where its rows end."""
        domain = self.own(value)
        parts = [it for it in ir.walk(value) if isinstance(it, ir.Load | ir.Select) and domain.used_by(it)]
        return all(isinstance(it, ir.Load) and domain.tile(it) for it in parts) and not _has_counters(
            value, domain
        )

    def _compute(self, target: ir.Load, value: ir.Expr, spare: ir.Load | None) -> None:
        """`spare` may hold one operand on the way."""
        if isinstance(value, ir.Load):
            load_into(self, target, value)
        elif isinstance(value, ir.Select):
            self._select(target, value, spare)
        elif isinstance(value, ir.Cast):
            self._convert(target, value.operand)
        elif isinstance(value, ir.Var):
            self.b.add(fills.createvecindex(self.tile(target), 0))
        elif is_condition(value):
            flags = self.held(legalised(ir.cast(value, F16), self.domain))
            self.b.add(integers.convert(self.tile(target), self.tile(flags), fits=True))
        elif isinstance(value, Whole) and value.dtype is F32:
            source = self.tile(self.held(value.operand, spare))
            self.b.add(elementwise.tile_cast(self.tile(target), source, _ROUNDINGS[value.op], source.size))
        elif not self._accumulate(target, value, spare):
            assert isinstance(value, ir.Binary | ir.Unary)
            self._apply(target, value, spare)

    def _accumulate(self, target: ir.Load, value: ir.Expr, spare: ir.Load | None) -> bool:
        """Adds a multiple of one tile to another in one instruction, if the sum can start in the target."""
        if not (isinstance(value, ir.Binary) and value.op in ("+", "-") and value.dtype in FLOATS):
            return False
        if self.context.arch.has_vector_functions:  # Its Axpy would not round the product.
            return False
        axes = self.domain.used_by(target)
        for start, product in [(value.left, value.right), (value.right, value.left)][: 1 + (value.op == "+")]:
            factors = self._scaled(product) or _widened_half(product)
            if not factors or self.common.is_shared(product):
                continue
            tile, scale = factors
            is_fresh = not (isinstance(start, ir.Load) or self.common.is_shared(start) or ir.is_pure(start))
            can_start = start == target or (
                is_fresh and spare is not None and not reads(product, target.buffer)
            )
            if can_start and self.domain.used_by(start) == axes == self.domain.used_by(tile):
                held = self.held(tile) if _size(tile) > _size(start) else tile
                self.into(target, start)
                factor = self.held(scale if value.op == "+" else ir.unary("-", scale))
                self.b.add(elementwise.axpy(self.tile(target), self.tile(self.held(held)), factor))
                return True
        return False

    def _scaled(self, value: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
        """The tile and the scalar whose product this is."""
        if not (isinstance(value, ir.Binary) and value.op == "*"):
            return None
        pairs = (value.left, value.right), (value.right, value.left)
        return next((pair for pair in pairs if not self.domain.used_by(pair[1])), None)

    def _convert(self, target: ir.Load, value: ir.Expr) -> None:
        dtype = target.dtype
        if isinstance(value, ir.Var) and (
            dtype is I32 or (dtype in (F16, F32) and is_whole_in(dtype, value))
        ):
            self.b.add(fills.createvecindex(self.tile(target), 0))
            return
        if value.dtype.is_float and saturates(dtype):
            # The instruction rounds as it converts, and saturates.
            mode = _ROUNDINGS.get(value.op) if isinstance(value, ir.Unary) else None
            source = self.tile(self.held(value.operand if mode and isinstance(value, ir.Unary) else value))
            self.b.add(elementwise.tile_cast(self.tile(target), source, mode or "CAST_TRUNC", source.size))
        elif value.dtype is I64 and dtype is I32 and (clamped := clamped_to(value, I32)):
            # The instruction saturates, which leaves the limits to be applied in 32 bits.
            source, low, high = self.tile(self.held(clamped[0])), *clamped[1:]
            self.b.add(elementwise.tile_cast(self.tile(target), source, "CAST_NONE", source.size))
            limited = target if high == I32.limits[1] else ir.binary("min", target, high)
            self.into(target, limited if low == I32.limits[0] else ir.binary("max", limited, low))
        elif value.dtype.is_float and dtype.is_float:
            self.b.add(copies.copy(self.tile(self.held(value)), self.tile(target)))
        else:
            is_held = value.dtype.is_integer and dtype.is_integer and fits(value, dtype)
            self.b.add(integers.convert(self.tile(target), self.tile(self.held(value)), fits=is_held))

    def _apply(self, target: ir.Load, value: ir.Binary | ir.Unary, spare: ir.Load | None) -> None:
        operands = [value.left, value.right] if isinstance(value, ir.Binary) else [value.operand]
        op, held = applying(value.op, len(operands)), self._all_held(operands, spare)
        is_scalar_work = op is None or (op.dtypes and value.dtype not in op.dtypes)
        # Only a tile of divisors may hold a zero where the guard fails.
        divides = value.op in ("//", "%") and self.guard is not True
        if divides and (is_scalar_work or not (self.domain.used_by(held[1]) or ir.proves(held[1] > 0))):
            held[1] = ir.select(ir.equal(held[1], 0), 1, held[1])
        if op is None or is_scalar_work:
            self._by_elements(target, value, held)
            return
        if value.op in _COMMUTATIVE and self.domain.used_by(held[0]) != self.domain.used_by(target):
            held.reverse()
        names = op.param_names[1 : len(held) + 1]
        arguments = (self._operand(target, it, op, name) for it, name in zip(held, names, strict=True))
        self.b.add(op(self.tile(target), *arguments))

    def _by_elements(self, target: ir.Load, value: ir.Binary | ir.Unary, held: list[ir.Expr]) -> None:
        scalar = (
            ir.binary(value.op, *held) if isinstance(value, ir.Binary) else replace(value, operand=held[0])
        )
        cause = f"the vector unit has no `{value.op}` of {held[0].dtype}"
        stmt = ir.Store(target.buffer, target.indices, scalar)
        self.changed(domain=self.own(target)).by_elements(
            stmt, cause, "convert the operands to int32 or float32"
        )

    def _all_held(self, values: list[ir.Expr], spare: ir.Load | None) -> list[ir.Expr]:
        """The largest goes first, so that few temporaries are live at once."""
        if len(values) == 2 and values[0] == values[1]:
            return [self.held(values[0], spare)] * 2
        held, order = list(values), sorted(range(len(values)), key=lambda at: -_size(values[at]))
        for at in order:
            others = (*held[:at], *held[at + 1 :])
            held[at] = self.held(values[at], None if spare is None or reads(others, spare.buffer) else spare)
        return held

    def _operand(self, target: ir.Load, held: ir.Expr, op: Op, name: str) -> Any:
        """A scalar, a vector to broadcast, or a tile, as far as the op takes each."""
        domain, used = self.own(target), self.domain.used_by(held)
        if used == domain.vars:
            return self.tile(held)
        if not used and op.roles[name] is not Role.IN:
            return held
        is_matrix = len(domain.axes) == 2 and domain.is_shaped(self.tile(target))
        if used and op.broadcasts and is_matrix and held.dtype in MOVABLE:
            return ir.Broadcast(self.tile(held), per_row=used[0] is domain.vars[0])
        self.into(whole := domain.temporary(held.dtype, self.b.span), held)
        return self.tile(whole)

    def _expand(self, target: ir.Load, held: ir.Expr) -> None:
        """Repeats a tile along the axes that it lacks."""
        assert isinstance(held, ir.Load)
        domain, tile = self.own(target), self.tile(target)
        if len(domain.axes) == 2 and domain.is_shaped(tile) and held.dtype in MOVABLE:
            per_row = self.domain.used_by(held)[0] is domain.vars[0]
            self.b.add(elementwise.materialise(tile, ir.Broadcast(self.tile(held), per_row)))
            return
        if reads(held, target.buffer):
            self.copy(held, held := self.own(held).temporary(held.dtype, self.b.span))
        pattern = pattern_of(domain, held)
        assert pattern
        self.b.add(pattern.rearranged(tile, target, is_store=False))

    def _select(self, target: ir.Load, value: ir.Select, spare: ir.Load | None) -> None:
        test, then, otherwise = value.condition, value.then, value.otherwise
        if spare is not None and reads(test, spare.buffer) and needs_guard(self.domain, (then, otherwise)):
            spare = None  # The guard of a load will be computed again.
        if not self.domain.used_by(test):
            test = self.b.let("chosen", self.held(test))
            for side, holds in ((then, True), (otherwise, False)):
                with self.when(test, holds) as branch:
                    branch.into(target, side, spare is not None)
        elif value.dtype not in MOVABLE:
            self._where_wide(target, value)
        elif leak := self._leak(value):
            source = self.tile(self.held(leak[0], spare))
            self.b.add(elementwise.leaky_relu(self.tile(target), source, leak[1]))
        elif isinstance(test, ir.Unary):
            self._select(target, ir.Select(test.operand, otherwise, then, value.dtype), spare)
        elif isinstance(test, ir.Binary) and test.op in ("and", "or"):
            self._select(target, self._nested(value, test), spare)
        elif not ((split := split_of(test, self.domain)) and self._in_parts(target, value, split, spare)):
            self._where(target, value, spare)

    def _leak(self, value: ir.Select) -> tuple[ir.Expr, ir.Const] | None:
        """`x` and `s`, if the choice is `x if x > 0 else x * s` for a positive constant."""
        match value.condition:
            case ir.Binary(">" | ">=" | "<" | "<=" as op, x, ir.Const(0)) if value.dtype in FLOATS:
                above, below = (value.then, value.otherwise)[:: 1 if op.startswith(">") else -1]
                tile, slope = self._scaled(below) or (None, None)
                if x == above == tile and isinstance(slope, ir.Const) and 0 < slope.value < math.inf:
                    return x, slope
        return None

    def _nested(self, value: ir.Select, test: ir.Binary) -> ir.Select:
        """A choice by two conditions as one inside another. The side that both share is computed once."""
        if test.op == "and":
            rest = self.under(ir.negation(test)).held(value.otherwise)
            return ir.Select(
                test.left, replace(value, condition=test.right, otherwise=rest), rest, value.dtype
            )
        first = self.under(test).held(value.then)
        return ir.Select(test.left, first, replace(value, condition=test.right, then=first), value.dtype)

    def _in_parts(self, target: ir.Load, value: ir.Select, split: Split, spare: ir.Load | None) -> bool:
        """Computes each side of a condition such as `j < n` on its own part, if that needs no mask."""
        domain = self.own(target)
        if self.shares_rows and split.var is self.domain.vars[0]:
            return False
        lower, upper = (value.then, value.otherwise) if split.holds_below else (value.otherwise, value.then)
        end, point = domain.axis(split.var).extent, self.b.let("split", split.point)
        parts = [(0, point, lower), (point, end, upper)]
        is_aligned = split.var is not domain.vars[-1] or ir.is_multiple(point, _ALIGNED)
        if not (is_aligned or upper == target or not self.domain.used_by(upper)):
            # The upper part would start inside a block, so it covers the whole range first.
            if reads(lower, target.buffer) or (spare is None and reads(self.guard, target.buffer)):
                return False
            self.under(split.var >= point).into(target, upper, spare is not None)
            parts.pop()
        # A mask of constants goes last, where `mask_tails` sees that it covers the padding.
        for start, stop, side in sorted(parts, key=lambda part: not self.domain.used_by(part[2])):
            with self.within(split.var, start, stop, target, side) as (inner, (place, moved)):
                inner.into(place, moved, spare is not None)
        return True

    def _where(self, target: ir.Load, value: ir.Select, spare: ir.Load | None) -> None:
        test = value.condition
        assert isinstance(test, ir.Binary)
        left, right, mode, is_negated = comparison_of(test, self.domain, value.dtype)
        candidate = None if mode == "EQ" else self._candidate(left, right)
        compared = self._all_held([legalised(left, self.domain), legalised(right, self.domain)], None)
        is_free = spare is not None and not reads((*compared, value.otherwise), spare.buffer)
        then = self.under(test).held(value.then, spare if is_free else None)
        is_free = spare is not None and not reads((*compared, then), spare.buffer)
        # Away from a causal mask's diagonal, a tile that is in place already needs nothing more.
        bound = bound_of(test, self.domain) if then == target else None
        with self.when(ir.negation(always(bound)) if bound else True) as masked:
            otherwise = masked.under(ir.negation(test)).held(value.otherwise, spare if is_free else None)
            sides = (otherwise, then) if is_negated else (then, otherwise)
            left, right, *chosen = (
                masked._operand(target, it, parallel.where, "then") for it in (*compared, *sides)
            )
            self.b.add(parallel.where(self.tile(target), left, right, mode, *chosen, candidate))

    def _where_wide(self, target: ir.Load, value: ir.Select) -> None:
        test = value.condition
        sides = self.under(ir.negation(test)).held(value.otherwise), self.under(test).held(value.then)
        mask, *chosen = (
            self._operand(target, it, parallel.where, "then") for it in (self.held(word_mask(test)), *sides)
        )
        self.b.add(parallel.where(self.tile(target), mask, 0, "EQ", *chosen))

    def _candidate(self, left: ir.Expr, right: ir.Expr) -> str | None:
        """The side of a comparison whose other side is an element that the body updates."""
        sides = (side.operand if isinstance(side, ir.Cast) else side for side in (left, right))
        first, second = (isinstance(side, ir.Load) and side.buffer.root in self.targets for side in sides)
        return None if first == second else "right" if first else "left"


def _widened_half(value: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
    """A float16 tile and a factor of 1. Axpy widens it as it adds it to float32."""
    match value:
        case ir.Cast(ir.Load() as tile) if (tile.dtype, value.dtype) == (F16, F32):
            return tile, ir.const(1, F16)
    return None


def _has_counters(value: ir.Expr, domain: Domain) -> bool:
    """Whether a counter is an operand, and not just an index."""
    if isinstance(value, ir.Load):
        return False
    parts = (getattr(value, name) for name in ir.child_fields(type(value)))
    return value in domain.vars or any(_has_counters(part, domain) for part in parts)
