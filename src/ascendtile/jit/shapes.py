"""The symbols that tensors' shapes give, and whether a tensor fits the shape that is declared."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ascendtile import ir
from ascendtile.hardware import SEPARATE_CORES, Core
from ascendtile.hardware.dtypes import I4

Shape = tuple[int, ...]
Sizes = tuple[tuple[ir.Var, int], ...]
ShapePair = tuple[Sequence[ir.Int], Sequence[Any]]
"""A tensor's declared shape, and the shape that it has."""


def _equations(shapes: Iterable[ShapePair]) -> list[tuple[ir.Expr, Any]]:
    """Pair each symbolic extent with the size that it must equal. The most reliable pairs come first.

    A tensor of another rank is a reshape, so its number of elements says more than its axes do.
    """
    alike, counts, others = [], [], []
    for declared, given in shapes:
        axes = list(zip(declared, given, strict=False))
        if len(given) == len(declared):
            alike += axes
        else:
            counts.append((math.prod(declared), math.prod(given)))
            others += axes
    alike.sort(key=lambda axis: not isinstance(axis[0], ir.Var))
    return [(extent, size) for extent, size in (*alike, *counts, *others) if isinstance(extent, ir.Expr)]


def _solve_linear(extent: ir.Expr, size: int, known: Mapping[ir.Var, int]) -> dict[ir.Var, int]:
    """Solve an extent such as `n` or `2 * n + 1` for its one unknown symbol."""
    if isinstance(extent, ir.Var):
        return {} if extent in known else {extent: size}
    form = ir.linear(evaluate(extent, tuple(known.items())))
    if len(form.terms) != 1 or not isinstance(symbol := form.terms[0][0], ir.Var):
        return {}
    value, rest = divmod(size - form.constant, form.terms[0][1])
    return {} if rest or value < 0 else {symbol: value}


def solve_symbols(
    shapes: Iterable[ShapePair],
    known: Mapping[ir.Var, Any],
    solve: Callable[[ir.Expr, Any, Mapping[ir.Var, Any]], Mapping[ir.Var, Any]] = _solve_linear,
) -> dict[ir.Var, Any]:
    """Return `known`, and the value of each other symbol that the shapes give. Nothing is checked.

    `solve` takes one extent and its size. Replace it for sizes that are not plain integers.
    """
    values = dict(known)
    for extent, size in _equations(shapes):
        values.update(solve(extent, size, values))
    return values


@lru_cache(maxsize=1024)
def evaluate(value: ir.Int, sizes: Sizes) -> Any:
    return ir.evaluate(value, dict(sizes))


def shape_of(param: ir.Buffer, sizes: Sizes) -> Shape:
    return tuple(it if isinstance(it, int) else max(evaluate(it, sizes), 0) for it in param.shape)


def unpacked(param: ir.Buffer, given: Sequence[Any]) -> tuple[Any, ...]:
    """An argument's shape in elements of its parameter. int4 is packed along the last axis."""
    if param.dtype is not I4:
        return tuple(given)
    *outer, length = given or (1,)
    return *outer, I4.count_in(length)


def is_transposed(given: Shape, declared: Shape) -> bool:
    """Whether the shapes have the same axes in another order, which is hardly ever meant as a reshape."""
    ours, theirs = ([size for size in shape if size != 1] for shape in (declared, given))
    return ours != theirs and sorted(ours) == sorted(theirs) and 0 not in ours


def is_regrouped(given: Shape, declared: Shape) -> bool:
    """Whether two shapes of equal size differ only in that axes are split or merged."""
    ours, theirs = _pitches(declared), _pitches(given)
    shared = (ours & theirs) | {1, math.prod(declared)}

    def groups(pitches: set[int]) -> set[int]:
        """Name the group of axes around each pitch that is not shared, by the next smaller shared pitch."""
        return {max(it for it in shared if it < pitch) for pitch in pitches - shared}

    return 0 in declared or groups(ours).isdisjoint(groups(theirs))


def contradicts_symbol(param: ir.Buffer, given: Shape, declared: Shape) -> bool:
    """Whether a tensor of the declared rank differs on a symbolic axis. A vector may lie along any axis."""
    is_vector = sum(not isinstance(extent, int) or extent != 1 for extent in param.shape) == 1
    if is_vector or len(given) != len(declared):
        return False
    axes = zip(param.shape, given, declared, strict=True)
    return any(isinstance(extent, ir.Expr) and size != value for extent, size, value in axes)


def has_pitch(given: Shape, declared: Shape) -> bool:
    """Whether a tensor differs from the declared one only in how many rows it has."""
    first = next((axis for axis, size in enumerate(declared) if size != 1), len(declared) - 1)
    row = declared[first + 1 :]
    if not row or len(given) <= 1:
        return True
    if len(given) == len(declared):
        return given[first + 1 :] == row and math.prod(given[:first]) == 1
    splits_rows = (
        math.prod(given[1:]) in _pitches(declared) and math.prod(given) % max(math.prod(row), 1) == 0
    )
    return math.prod(row) in _pitches(given) or splits_rows


def _pitches(shape: Shape) -> set[int]:
    return {math.prod(shape[axis:]) for axis in range(1, len(shape))}


def consumed_tensors(kernel: ir.Kernel) -> set[ir.Buffer]:
    """The tensors whose given contents the kernel uses. The kernel must be split into its cores' programs.

    A core reads such a tensor before it writes it, and the other kind of core does not fill it.
    """
    first: dict[tuple[Core, ir.Buffer], ir.Mode] = {}
    writers: set[tuple[Core, ir.Buffer]] = set()
    for scope in ir.find(kernel.body, ir.Scope):
        for region, mode in ir.accesses(scope.body):
            first.setdefault((scope.core, region.buffer.root), mode)
            if mode is not ir.Mode.READ:
                writers.add((scope.core, region.buffer.root))
    return {
        tensor
        for (core, tensor), mode in first.items()
        if mode is ir.Mode.READ
        and not any((other, tensor) in writers for other in SEPARATE_CORES if other is not core)
    }
