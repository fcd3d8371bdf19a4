"""Reads a nest as matrix products: their rows, columns and depth, and what happens to their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.diagnostics import Span
from ascendtile.hardware import DType, Memory
from ascendtile.hardware.dtypes import BF16, F16, F32, I32

from ..expressions import addends, widens
from ..formulas import Tensor
from ..nests import Nest, Read, Term, Total, Write, typical_volume
from ..operation_costs import needs_of
from ..sizes import at_most, coefficients, length_of, size_of, typical
from ..tiles import uses_in
from .matrices import Form

_STORED_BY_THE_CUBE = {F32: (F32, F16, BF16), I32: (I32,)}
_LONG_EPILOGUE = 8
"""The vector unit's cycles for a repeat."""
_MAX_OPERANDS = 6


class Unsuited(Exception):
    """The cube cannot run this nest. The tensor, if there is one, is an operand whose layout is the cause."""

    def __init__(self, operand: Tensor | None = None) -> None:
        self.operand = operand


class Matrix(NamedTuple):
    """A matrix in GM for each place in the batch. Its rows are `pitch` apart, and each is contiguous."""

    tensor: Tensor
    origin: Any
    pitch: Any
    strides: tuple[Any, ...]
    """Along the batch axes, and then along the form's `runs`."""


class Direct(NamedTuple):
    """A result that the cube core stores by itself."""

    matrix: Matrix
    relu: bool


class Axes(NamedTuple):
    batch: tuple[ir.Var, ...]
    row: ir.Var | None
    col: ir.Var
    runs: tuple[ir.Var, ...]
    depth: ir.Var


class Epilogue(NamedTuple):
    """What the vector cores compute from the accumulators, which its nest reads as `sums`."""

    nest: Nest
    sums: tuple[ir.Var, ...]

    @property
    def steps(self) -> float:
        """The vector unit's cycles for a repeat of elements."""
        whole = self.nest.axes_of(self.sums)
        terms = (it for var, it in self.nest.values.items() if self.nest.axes_of(var) == whole)
        nodes = ir.walk(
            (*(it.value for it in terms if isinstance(it, Term)), *(it.value for it in self.nest.writes))
        )
        return 1 + sum(needs_of(it, settings.chip()).cycles for it in dict.fromkeys(nodes))


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    form: Form
    axes: Axes
    lefts: tuple[Matrix, ...]
    rights: tuple[Matrix, ...]
    bias: Matrix | None
    ending: Direct | Epilogue
    nest: Nest
    span: Span | None

    @property
    def shape(self) -> tuple[Any, Any]:
        return length_of(self.axes.row) if self.axes.row is not None else 1, length_of(self.axes.col)

    @property
    def batch(self) -> tuple[Any, ...]:
        return tuple(map(length_of, self.axes.batch))

    @property
    def is_chained(self) -> bool:
        """Whether the first of the form's runs goes over pairs of its operands."""
        return len(self.lefts) > len(self.form.lefts)

    @property
    def result(self) -> Write:
        return max(self.nest.writes, key=self.nest.bytes_of)

    @property
    def products(self) -> int:
        """The elements of products that it computes."""
        return typical_volume(self.nest.parallel) * len(self.nest.totals())


def problems_in(nest: Nest) -> list[Problem]:
    """Results that have no product in common, such as the parts of a concatenation, are separate problems."""
    groups: list[tuple[set[ir.Var], list[Write]]] = []
    for write in nest.writes:
        totals = nest.totals().keys() & nest.needed_for([write.value])
        related = [it for it in groups if it[0] & totals]
        groups = [it for it in groups if not it[0] & totals]
        groups.append(
            (totals.union(*(it[0] for it in related)), [*(w for it in related for w in it[1]), write])
        )
    return [_problem_of(_part_of(nest, writes)) for _, writes in groups]


def _part_of(nest: Nest, writes: list[Write]) -> Nest:
    part = Nest(nest.axes, nest.reduced, writes=writes)
    for var in nest.needed_for(it.value for it in writes):
        part.add(nest.values[var], var)
    return part


def with_epilogue(problem: Problem) -> Problem:
    """The same problem, whose results the vector cores store."""
    return _problem_of(problem.nest, may_be_direct=False)


def _problem_of(nest: Nest, may_be_direct: bool = True) -> Problem:
    totals = nest.totals()
    pairs = {var: _factors(nest, it) for var, it in totals.items()}
    dtypes = {it.tensor.dtype for pair in pairs.values() for it in pair}
    if len(dtypes) != 1:
        raise Unsuited
    axes = _axes(nest, *next(iter(pairs.values())))
    pairs = {var: _in_order(nest, axes, *pair) for var, pair in pairs.items()}
    lefts, rights = (list(dict.fromkeys(pair[side] for pair in pairs.values())) for side in (0, 1))
    placed = {var: (lefts.index(left), rights.index(right)) for var, (left, right) in pairs.items()}
    sums = _sums(nest, list(totals))
    if max(len(lefts), len(rights), len(sums)) > _MAX_OPERANDS:
        raise Unsuited
    operands = [
        [_operand(nest, axes, it, axes.row, axes.depth) for it in lefts],
        [_operand(nest, axes, it, axes.depth, axes.col) for it in rights],
    ]
    form = Form(
        dtypes.pop(),
        length_of(axes.depth),
        tuple(is_transposed for _, is_transposed in operands[0]),
        tuple(is_transposed for _, is_transposed in operands[1]),
        tuple(tuple(placed[it] for it in terms) for terms in sums.values()),
        runs=tuple(map(size_of, axes.runs)),
    )
    direct = direct_ending(nest, axes, form, list(sums)) if may_be_direct else None
    ending, bias = direct or _vector_ending(nest, axes, form, list(sums))
    matrices = (tuple(matrix for matrix, _ in side) for side in operands)
    form, span = form._replace(bias=bias and bias.tensor.dtype), next(iter(totals.values())).span
    return Problem(_chained(form), axes, next(matrices), next(matrices), bias, ending, nest, span)


def _chained(form: Form) -> Form:
    """Terms that share no operand run one after the other, which leaves L1 to one pair at a time."""
    count = len(form.lefts)
    are_alike = len(set(form.lefts)) == len(set(form.rights)) == 1
    if (
        count == 1
        or not are_alike
        or len(form.sums) > 1
        or sorted(form.sums[0]) != [(it, it) for it in range(count)]
    ):
        return form
    return Form(
        form.dtype, form.depth, form.lefts[:1], form.rights[:1], bias=form.bias, runs=(count, *form.runs)
    )


def _defined(nest: Nest, value: ir.Expr) -> ir.Expr:
    """The expression that a name stands for."""
    while isinstance(value, ir.Var) and isinstance(term := nest.values.get(value), Term):
        value = term.value
    return value


def _widened_read(nest: Nest, value: ir.Expr) -> Read | None:
    value = _defined(nest, value)
    if isinstance(value, ir.Cast):
        inner = _widened_read(nest, value.operand)
        return inner if inner and widens(inner.tensor.dtype, value.dtype) else None
    found = nest.values.get(value) if isinstance(value, ir.Var) else None
    return found if isinstance(found, Read) else None


def _factors(nest: Nest, total: Total) -> tuple[Read, Read]:
    value = _defined(nest, total.value)
    while isinstance(value, ir.Cast):
        value = _defined(nest, value.operand)
    if total.op != "+" or not isinstance(value, ir.Binary) or value.op != "*":
        raise Unsuited
    left, right = _widened_read(nest, value.left), _widened_read(nest, value.right)
    if not (left and right):
        raise Unsuited
    for read in (left, right):
        if not _is_strided(nest, read):
            raise Unsuited(read.tensor)
    return left, right


def _is_strided(nest: Nest, access: Read | Write) -> bool:
    steps = nest.steps(access.offset).values()
    return not nest.irregular(access.offset).terms and all(at_most(0, it) for it in steps)


def _axes(nest: Nest, first: Read, second: Read) -> Axes:
    """The columns are the axis along which the result is contiguous, so either factor may be the left."""
    written = nest.steps(max(nest.writes, key=nest.bytes_of).offset)
    col = next((axis for axis in nest.parallel if written.get(axis) == 1), None)
    left, right = (nest.steps(it.offset) for it in (first, second))
    left, right = (right, left) if col in left else (left, right)
    if col is None or col in left or col not in right:
        raise Unsuited
    own = [axis for axis in nest.parallel if axis in left and axis not in right]
    row = max(own, key=lambda axis: (left[axis] == 1, typical(length_of(axis))), default=None)
    depth = max(
        nest.reduced, key=lambda axis: ((left.get(axis), right.get(axis)).count(1), typical(length_of(axis)))
    )
    batch = tuple(axis for axis in nest.parallel if axis is not row and axis is not col)
    return Axes(batch, row, col, tuple(axis for axis in nest.reduced if axis is not depth), depth)


def _in_order(nest: Nest, axes: Axes, first: Read, second: Read) -> tuple[Read, Read]:
    left, right = (second, first) if axes.col in nest.axes_of(first.offset) else (first, second)
    if axes.col in nest.axes_of(left.offset) or axes.row in nest.axes_of(right.offset):
        raise Unsuited
    return left, right


def _matrix(
    nest: Nest, axes: Axes, access: Read | Write, row: ir.Var | None, col: ir.Var | None
) -> Matrix | None:
    """None unless it is contiguous along `col`. An axis that is None has one element."""
    strides = nest.steps(access.offset)
    width = 1 if col is None else length_of(col)
    pitch = width if row is None else strides.get(row, 0)
    if not _is_strided(nest, access) or (col is not None and strides.get(col) != 1) or pitch == 0:
        return None
    outer = tuple(strides.get(axis, 0) for axis in (*axes.batch, *axes.runs))
    return Matrix(access.tensor, coefficients(access.offset.to_expr()).get(None, 0), pitch, outer)


def _operand(nest: Nest, axes: Axes, read: Read, row: ir.Var | None, col: ir.Var) -> tuple[Matrix, bool]:
    """The matrix as it lies in GM, and whether that is the operand's transpose."""
    if matrix := _matrix(nest, axes, read, row, col):
        return matrix, False
    if matrix := _matrix(nest, axes, read, col, row):
        return matrix, True
    raise Unsuited(read.tensor)


def _sums(nest: Nest, totals: Sequence[ir.Var]) -> dict[ir.Var, list[ir.Var]]:
    """Products that are only added to each other share an accumulator."""
    uses, sums = uses_in(nest), {var: [var] for var in totals}
    for var, value in nest.values.items():
        terms = list(addends(value.value)) if isinstance(value, Term) else []
        if len(terms) > 1 and all(it in sums and uses[it] == 1 for it in terms):
            sums[var] = [total for it in terms if isinstance(it, ir.Var) for total in sums.pop(it)]
    return sums


def direct_ending(
    nest: Nest, axes: Axes, form: Form, sums: Sequence[ir.Var]
) -> tuple[Direct, Matrix | None] | None:
    """On their way out of L0C, results can be rounded and pass a ReLU. They can also start from a bias."""
    write, *others = nest.writes
    matrix = _matrix(nest, axes, write, axes.row, axes.col)
    if (
        others
        or len(sums) > 1
        or not matrix
        or write.tensor.dtype not in _STORED_BY_THE_CUBE[form.accumulator]
    ):
        return None

    def bare(value: ir.Expr) -> ir.Expr:
        """Rounding to the result's dtype may come before a ReLU as well as after it."""
        while value is not sums[0]:
            term = nest.values.get(value) if isinstance(value, ir.Var) else None
            if isinstance(term, Term):
                value = term.value
            elif isinstance(value, ir.Cast) and value.dtype in (write.tensor.dtype, form.accumulator):
                value = value.operand
            else:
                break
        return value

    value, relu = bare(write.value), False
    if isinstance(value, ir.Binary) and value.op == "max" and isinstance(value.right, ir.Const):
        value, relu = (bare(value.left), True) if value.right.value == 0 else (value, False)
    if value is sums[0]:
        return Direct(matrix, relu), None
    bias = _added_bias(nest, axes, form, value, sums[0])
    return (Direct(matrix, relu), bias) if bias else None


def _added_bias(nest: Nest, axes: Axes, form: Form, value: ir.Expr, total: ir.Var) -> Matrix | None:
    """The row, if the value is the total plus one."""
    if isinstance(value, ir.Binary) and value.op == "+" and value.dtype is form.accumulator:
        for own, added in ((value.left, value.right), (value.right, value.left)):
            if own is total:
                return _bias(nest, axes, form.accumulator, added)
    return None


def _bias(nest: Nest, axes: Axes, accumulator: DType, value: ir.Expr) -> Matrix | None:
    read = _widened_read(nest, value)
    if not read or read.tensor.dtype not in _STORED_BY_THE_CUBE[accumulator]:
        return None
    return None if axes.row in nest.axes_of(read.offset) else _matrix(nest, axes, read, None, axes.col)


def _vector_ending(
    nest: Nest, axes: Axes, form: Form, sums: Sequence[ir.Var]
) -> tuple[Epilogue, Matrix | None]:
    """The cube waits for a long epilogue, so it takes over the addition of a bias."""
    whole = _epilogue(nest, form, sums)
    is_long = len(sums) == 1 and uses_in(nest)[sums[0]] == 1 and whole.steps >= _LONG_EPILOGUE
    for var, term in nest.values.items() if is_long else ():
        if type(term) is Term and (bias := _added_bias(nest, axes, form, term.value, sums[0])):
            return _epilogue(nest, form, [var]), bias
    return whole, None


def _epilogue(nest: Nest, form: Form, sums: Sequence[ir.Var]) -> Epilogue:
    after, handed = Nest(nest.parallel, writes=nest.writes), {}
    everywhere = ir.Linear(tuple((axis, 1) for axis in nest.parallel))
    for var in nest.needed_for((it.value for it in nest.writes), sums):
        if var in sums:
            stand_in = Tensor(var.name, (), form.accumulator, Memory.GM)
            named = var if var.dtype is form.accumulator else ir.unknown(var.name, form.accumulator)
            handed[var] = after.add(Read(stand_in, everywhere, None), named)
        if var not in sums or var.dtype is not form.accumulator:
            after.add(Term(ir.cast(handed[var], var.dtype), None) if var in sums else nest.values[var], var)
    offsets = (nest.axes_of(it.offset) for it in nest.writes)
    is_whole = after.axes_of((*after.values, *(it.value for it in nest.writes))).isdisjoint(nest.reduced)
    if not is_whole or any(it != set(nest.parallel) for it in offsets):
        raise Unsuited
    return Epilogue(after, tuple(handed[var] for var in sums))
