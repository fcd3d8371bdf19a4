"""Writes formulas into their readers as plain expressions, so that their structure can be matched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, F32, I32

from ..formulas import Map, Tensor, defined
from ..launches import IsStored
from ..offsets import flattened, helpful_split, is_within, narrowed, simplified
from ..sizes import axis_of, size_of

_MAX_DEPTH = 48
_MAX_NODES = 1000


class Mismatch(Exception):
    """The formulas are not attention, or not of a form that this family runs."""


class Split(Exception):
    """The indices would be simpler if this axis were two, of which the inner has this size."""

    def __init__(self, axis: ir.Var, inner: ir.Int) -> None:
        self.axis, self.inner = axis, inner


class Inliner:
    """What it does not look into stays a `Load`: a stored tensor, a reduction, or one that `keeps` names."""

    def __init__(
        self, axes: Sequence[ir.Var], is_stored: IsStored, keeps: Callable[[Map], bool] = lambda _: False
    ) -> None:
        self.axes, self.is_stored, self.keeps = axes, is_stored, keeps
        self.inlined: set[Tensor] = set()
        self._elements: dict[ir.Load, ir.Expr] = {}
        self._depth = 0

    def value(self, expr: ir.Expr) -> Any:
        """A tensor that is not stored is not rounded, so the result may be wider than the expression."""
        return _Expansion(self)(expr)

    def element(self, load: ir.Load) -> ir.Expr:
        if load not in self._elements:
            self._elements[load] = self._expanded(load)
        return self._elements[load]

    def _expanded(self, load: ir.Load) -> ir.Expr:
        tensor = tensor_of(load)
        formula = tensor.formula
        if split := helpful_split(load.indices, self.axes):
            raise Split(*split)
        load = ir.Load(tensor, tuple(map(self._index, load.indices, tensor.shape)), load.dtype)
        if type(formula) is not Map or self._depth > _MAX_DEPTH:
            return load
        if (
            self.is_stored(tensor)
            or self.keeps(formula)
            or any(map(_needs_check, load.indices, tensor.shape))
        ):
            return load
        self._depth += 1
        value: ir.Expr = self.value(
            ir.substitute(formula.value, dict(zip(formula.axes, load.indices, strict=True)))
        )
        self._depth -= 1
        if sum(1 for _ in ir.walk(value)) > _MAX_NODES:
            return load
        self.inlined.add(tensor)
        return value

    def _index(self, index: ir.Int, size: int) -> Any:
        return index


class CheckingInliner(Inliner):
    """It also looks through indices from data, which it clamps. Its user must check them."""

    def __init__(self, like: Inliner) -> None:
        super().__init__(like.axes, like.is_stored, like.keeps)
        self.inlined = like.inlined
        self.checks: list[tuple[ir.Expr, int]] = []
        """Each index, and the size that it must be below."""

    def _index(self, index: ir.Int, size: int) -> Any:
        if _needs_check(index, size):
            self.checks.append((ir.as_expr(index), size))
            index = ir.maximum(ir.minimum(index, size - 1), 0)
        return ir.simplify(narrowed(ir.cast(index, I32)))


def _needs_check(index: ir.Int, size: int) -> bool:
    return ir.reads_memory(index) and not is_within(index, size)


class _Expansion(ir.Rewriter):
    def __init__(self, inliner: Inliner) -> None:
        super().__init__()
        self.inliner = inliner

    def enter(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.Select):
            return None
        # A side that is never chosen may have indices out of range.
        condition = self(node.condition)
        if isinstance(condition, ir.Const):
            return self(node.then if condition.value else node.otherwise)
        return folded(ir.select(condition, self(node.then), self(node.otherwise)))

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Load):
            return self.inliner.element(
                ir.Load(node.buffer, tuple(map(simplified, node.indices)), node.dtype)
            )
        return folded(node)


def folded(node: Any) -> Any:
    """The node, rebuilt from its operands. A mask that has passed through numbers is a condition again."""
    match node:
        case ir.Cast(operand, dtype):
            if dtype is BOOL and (choice := _of_constants(operand)):
                return _choose(choice, lambda it: ir.cast(it, BOOL))
            if isinstance(operand, ir.Select) and (choice := _of_constants(operand)):
                return _choose(choice, lambda it: ir.cast(it, dtype))
            return narrowed(ir.cast(operand, dtype))
        case ir.Binary(op, left, right):
            return _binary(op, left, right)
        case ir.Unary("not", ir.Unary("not", operand)):
            return operand
        case ir.Unary(op, operand) if op != "reinterpret":
            return ir.unary(op, operand)
        case ir.Select(condition, ir.Const() as then, ir.Const() as otherwise) if node.dtype is BOOL:
            if then.value == otherwise.value:
                return then
            return condition if then.value else folded(ir.unary("not", condition))
        case ir.Select(condition, then, otherwise):
            return narrowed(ir.select(condition, then, otherwise))
    return node


def _binary(op: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    is_test = op in ir.COMPARISONS
    if (is_test or left.dtype.is_float) and op != "/":
        if isinstance(right, ir.Const) and (choice := _of_constants(left)):
            return _choose(choice, lambda it: ir.binary(op, it, right))
        if isinstance(left, ir.Const) and (choice := _of_constants(right)):
            return _choose(choice, lambda it: ir.binary(op, left, it))
    if left.dtype.is_float and isinstance(right, ir.Const) and (op, right.value) in (("+", 0), ("*", 1)):
        return ir.cast(left, ir.binary(op, left, right).dtype)
    if op in ("&", "|") and (first := _as_condition(left)) and (second := _as_condition(right)):
        both = ir.binary("and" if op == "&" else "or", first[0], second[0])
        return ir.cast(both, left.dtype)
    value = narrowed(ir.binary(op, left, right))
    return ir.as_expr(simplified(value)) if is_test and ir.is_pure(value) else value


def _as_condition(value: ir.Expr) -> tuple[ir.Expr] | None:
    if value.dtype is BOOL:
        return (value,)
    if isinstance(value, ir.Const) and value.value in (0, 1):
        return (ir.const(value.value, BOOL),)
    return _as_condition(value.operand) if isinstance(value, ir.Cast) else None


def _of_constants(value: ir.Expr) -> tuple[ir.Expr, ir.Const, ir.Const] | None:
    """A condition, and the value's two possible values."""
    match value:
        case ir.Select(condition, ir.Const() as then, ir.Const() as otherwise):
            return condition, then, otherwise
        case ir.Cast(operand, dtype) if found := _as_condition(operand):
            return found[0], ir.const(1, dtype), ir.const(0, dtype)
    return None


def _choose(choice: tuple[ir.Expr, ir.Const, ir.Const], function: Callable[[ir.Const], ir.Expr]) -> ir.Expr:
    chosen: ir.Expr = folded(ir.select(choice[0], function(choice[1]), function(choice[2])))
    return chosen


def replaced(root: Any, values: Mapping[Any, ir.Value]) -> Any:
    """`root` with other expressions in place of some of its parts, and folded."""

    class Replacer(ir.Rewriter):
        def enter(self, node: ir.Node) -> Any:
            return ir.as_expr(values[node], getattr(node, "dtype", None)) if node in values else None

        def leave(self, node: ir.Node) -> Any:
            return folded(node)

    return Replacer()(root)


def tensor_of(load: ir.Load) -> Tensor:
    assert isinstance(load.buffer, Tensor)
    return load.buffer


def offset_of(load: ir.Load) -> ir.Linear:
    return flattened(load.indices, load.buffer.shape)


def variables_of(offset: ir.Linear) -> set[ir.Var]:
    return ir.variables(tuple(atom for atom, _ in offset.terms))


def stride_of(offset: ir.Linear, axis: ir.Var) -> int | None:
    """None if the axis enters the offset other than by a stride."""
    if any(atom is not axis and axis in ir.variables(atom) for atom, _ in offset.terms):
        return None
    return dict(offset.terms).get(axis, 0)


def unwidened(value: ir.Expr) -> ir.Expr:
    """A float as it was before any conversion to float32."""
    is_widened = isinstance(value, ir.Cast) and value.dtype is F32 and value.operand.dtype.is_float
    return value.operand if is_widened and isinstance(value, ir.Cast) else value


def factors_of(value: ir.Expr) -> Iterator[ir.Expr]:
    """A division by a constant counts as a factor."""
    match unwidened(value):
        case ir.Binary("*", left, right):
            yield from (*factors_of(left), *factors_of(right))
        case ir.Binary("/", left, ir.Const(divisor)) if divisor:
            yield from (*factors_of(left), ir.const(1 / divisor, F32))
        case other:
            yield other


def repacked(value: ir.Expr, axes: Sequence[ir.Var], dtype: DType, name: str) -> ir.Load:
    """The value as an element of a new dense tensor, with those of these axes that it depends on."""
    used = [axis for axis in axes if axis in ir.variables(value)]
    own = {axis: axis_of(size_of(axis)) for axis in used}
    formula = Map(tuple(own.values()), ir.cast(ir.substitute(value, own), dtype))
    return ir.Load(defined(name, [size_of(it) for it in used], dtype, formula), tuple(used), dtype)
