"""Writes to a part of a tensor that take time only for that part, as a decoder's cache needs."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from ascendtile import ir, settings
from ascendtile.hardware.dtypes import I32
from ascendtile.language import maths
from ascendtile.language.values import wrap

from ..formulas import (
    Map,
    Overwrite,
    Tensor,
    ancestry,
    as_stored,
    compute,
    defined,
    evaluated,
    reduce,
)
from ..library import broadcast, permuted, reshaped
from ..offsets import simplified
from ..sizes import axis_of, normalised, same, typical
from .costs import COMPARING
from .scatters import scatter
from .searches import search
from .shapes import checked, varying_axes
from .sorts import sort
from .strided import StridedView, inlined

Indices = Sequence[int | Tensor]
"""For each axis of a view: the axis of the values that runs along it, or a tensor of places."""

_FEW_INDICES, _MANY_INDICES = 8, 4096
"""Up to the first, indices are compared where they are used. Past the second, they are sorted."""
_MAX_INDEX_FORMULAS = 16


def overwritten(
    x: Tensor, view: StridedView, indices: Indices, values: Tensor, op: str = "="
) -> Tensor | None:
    """The storage of `x`, after `x[indices] = values` or a scatter by `op`. The last update of a place wins.

    It gives None if it is quicker to write the whole storage.
    """
    update = _Update(view, indices, values.shape)
    if values.size == 0 or not update.pays():
        return None
    arranged, shifts = update.arranged(values), update.shifts()
    if op != "=":
        old = update.arranged(compute(values.shape, lambda *at: x[update.place(at)], x.dtype, x.name))
        column = reshaped(update.lasts, (*update.keyed, *[1] * len(update.plain)))
        arranged = scatter(old, 1, column, arranged, op)
    storage, axes = view.storage, tuple(map(axis_of, arranged.shape))
    offset = sum((at * update.strides[it] for at, it in zip(axes[2:], update.plain, strict=True)), view.start)
    value = evaluated(lambda *at: maths.cast(arranged[at], storage.dtype), axes)
    shift = evaluated(lambda *at: shifts[at], axes[:2]) if shifts else None
    formula = Overwrite(storage, axes, value, ir.as_expr(offset), shift)
    return defined(storage.name, storage.shape, storage.dtype, formula)


class _Update:
    """The values' axes are of three kinds, and are arranged in this order.

    Indices vary along the first two. Updates may have one place only if they differ just on the second.
    """

    def __init__(self, view: StridedView, indices: Indices, shape: Sequence[Any]) -> None:
        self.view, self.shape = view, shape
        self.indices = [it if isinstance(it, int) else broadcast(it, shape) for it in indices]
        self.strides = {it: by for it, by in zip(indices, view.strides, strict=True) if isinstance(it, int)}
        self._tensors = [it for it in self.indices if isinstance(it, Tensor)]
        others = {at for at in range(len(shape)) if at not in self.strides}
        varying = others.union(*map(varying_axes, self._tensors))
        apart = varying & {*self.strides, *map(_counted_axis, self._tensors)}
        self.plain = [at for at in self.strides if at not in varying]
        self._varying = [*sorted(apart), *sorted(varying - apart)]
        self.keyed = tuple(normalised(math.prod(shape[at] for at in it)) for it in (apart, varying - apart))
        self.lasts = self._lasts()
        """For each update, the number along the second axis of the last one that has its place."""

    def pays(self) -> bool:
        """Both ways are priced in one core's cycles, with its share of HBM."""
        chip, item, run = settings.chip(), self.view.storage.dtype.bytes, 1
        for at in sorted(self.plain, key=lambda it: typical(self.strides[it])):
            run *= self.shape[at] if same(self.strides[at], run) else 1
        costs, each = (
            chip.costs,
            item * chip.vector_units * chip.megahertz / 1000 / chip.costs.hbm_bytes_per_ns,
        )
        runs, whole = (
            typical(math.prod(self.shape)) / max(typical(run), 1),
            typical(self.view.storage.size) * each,
        )
        cycles = runs * max(typical(run) * each, costs.copy_cycles)
        if not self._tensors:
            return bool(cycles < whole)
        groups, count = map(typical, self.keyed)
        comparing = groups * count * min(count, _MANY_INDICES) * COMPARING
        # A scatter and the copy back each read and write everything.
        return bool(cycles + comparing < 4 * whole)

    def arranged(self, values: Tensor) -> Tensor:
        return reshaped(
            permuted(values, [*self._varying, *self.plain]),
            (*self.keyed, *(values.shape[at] for at in self.plain)),
        )

    def place(self, at: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(at[it] if isinstance(it, int) else it[tuple(at)] for it in self.indices)

    def _keys(self, weights: Sequence[Any]) -> Tensor:
        """A sum over the indices that vary, which tells their places apart."""

        def key(*at: Any) -> Any:
            terms = zip(self.place(at), self.view.shape, weights, strict=True)
            return sum(checked(it, size) * wrap(by) for it, size, by in terms)

        shape = [size if at in self._varying else 1 for at, size in enumerate(self.shape)]
        keys = compute(shape, key, I32, "place")
        return reshaped(permuted(keys, [*self._varying, *self.plain]), self.keyed)

    def _lasts(self) -> Tensor:
        count, shape = self.keyed[1], self.keyed
        sizes = [
            1 if it in self.plain else size for it, size in zip(self.indices, self.view.shape, strict=True)
        ]
        keys = self._keys([normalised(math.prod(sizes[at + 1 :])) for at in range(len(sizes))])

        def later(g: Any, j: Any, k: Any, earlier: Any = 0) -> Any:
            return maths.if_then_else(keys[g, k] == keys[g, j], k, earlier)

        def unrolled(g: Any, j: Any) -> Any:
            return functools.reduce(lambda last, k: later(g, j, k, last), range(1, count), 0)

        if isinstance(count, int) and count <= _FEW_INDICES:
            return compute(shape, unrolled, I32, "last")
        if typical(count) <= _MANY_INDICES:
            return reduce("max", shape, [count], later, name="last")
        most = int(min(ir.bounds(math.prod(sizes))[1], I32.limits[1]))
        rising, order = sort(keys, 1, limits=(0, most))
        found = search(shape, count - 1, lambda at, k: rising[at[0], k + 1] <= keys[at])
        return compute(shape, lambda g, j: order[g, maths.clamp(found[g, j], 0, count - 1)], name="last")

    def shifts(self) -> Tensor | None:
        """The part of each update's offset that indices give; or -1, if a later update has its place."""
        if not self._tensors:
            return None
        strides = [
            1 if size == 1 else by for size, by in zip(self.view.shape, self.view.strides, strict=True)
        ]
        keys, count = self._keys(strides), self.keyed[1]
        shifts = compute(
            self.keyed, lambda g, j: maths.if_then_else(self.lasts[g, j] == j, keys[g, j], -1), I32, "place"
        )
        return shifts if isinstance(count, int) and count <= _FEW_INDICES else as_stored(shifts)


def _counted_axis(index: Tensor) -> int | None:
    """The axis that it counts along, as an `arange` does."""
    graph, axes = ancestry([index]), tuple(map(axis_of, index.shape))
    if len(graph) > _MAX_INDEX_FORMULAS or not all(type(it.formula) is Map for it in graph):
        return None
    terms = ir.linear(simplified(inlined(ir.Load(index, axes, index.dtype), lambda _: False))).terms
    return next((at for at, axis in enumerate(axes) if len(terms) == 1 and terms[0][0] is axis), None)
