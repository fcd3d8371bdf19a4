"""Tells by its structure whether a reduction is a convolution, a gradient of weights, or a stencil."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.hardware import Chip, DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8
from ascendtile.hardware.support import multiplies

from ..formulas import Map, Reduce, Tensor, compute, defined, reduce
from ..launches import IsStored
from ..library import reshaped
from ..sizes import Undecided, axis_of, fixed, length_of, must_keep_symbols, require_fixed, typical, volume
from ..sliding import number_of
from . import correlations
from .bands import block_of, can_unfold
from .blocking import blockings
from .boxes import TRANSPOSED
from .kinds import Convolution, Correlation, Sliding, Stencil
from .layouts import in_dtype, in_order, in_planes, unpermuted
from .views import (
    Expansion,
    Irregular,
    Sweep,
    Unfolded,
    View,
    Window,
    axes_in,
    batch_first,
    is_batch,
    length,
    present,
)

# With fewer products for each pixel, the cube's loads and stores take longer than the vector cores' sums.
_FEWEST_PRODUCTS, _FEWEST_IN_GROUPS = 256, 1024
_FEW_LANES, _LONG_ROW, _MOST_UNROLLED = 3, 256, 9
_SMALL_WINDOW = 64
_MOST_PIXELS = 640
"""Of the least tile of a stencil, for all its operands."""


class Reading(NamedTuple):
    """What a reduction is."""

    rewritten: Callable[[], Tensor]
    """Makes a tensor with the same values, whose formulas the family can run."""
    image: View
    channel: ir.Var | None
    """The axis along which the image should be contiguous."""
    is_on_cube: bool
    stored: tuple[Tensor, ...] = ()
    """Tensors of the rewritten formulas that must not be fused into their readers."""


def reading_of(tensor: Tensor, is_stored: IsStored, is_image: IsStored, chip: Chip) -> Reading | None:
    """`is_image` says that a tensor comes from a convolution, so that a plain product of it is one too."""
    if not isinstance(tensor.formula, Reduce) or tensor.size == 0:
        return None
    try:
        if sum(map(is_batch, (*tensor.formula.axes, *tensor.formula.reduced))) <= 1:
            return _reading(tensor, is_stored, is_image, chip)
    except Irregular:
        _require_sizes(tensor.formula, keeps_batch=True)
        return None
    except Undecided:
        pass
    _require_sizes(tensor.formula, keeps_batch=False)
    return None


def _reading(tensor: Tensor, is_stored: IsStored, is_image: IsStored, chip: Chip) -> Reading | None:
    try:
        found = Expansion(tensor, is_stored)
    except Unfolded as need:
        finer = _reading(_split(tensor, need.axis, need.inner), is_stored, is_image, chip)
        return finer and finer._replace(rewritten=lambda: reshaped(finer.rewritten(), tensor.shape))
    axes = [axis for window in found.windows for axis in window]
    if len(set(axes)) < len(axes):
        return None
    if (factors := _Factors.of(found, is_image)) and factors.gains:
        if factors.has_patches:
            return factors.as_product()
        if not factors.can_pad:
            factors = _Factors.of(Expansion(tensor, is_stored, is_padded=False), is_image)
        if factors and factors.can_pad and (reading := factors.reading(chip)):
            return reading
    return _stencil(found)


def _split(tensor: Tensor, axis: ir.Var, inner: int) -> Tensor:
    formula, parts = tensor.formula, (axis_of(length(axis) // inner), axis_of(inner))
    assert isinstance(formula, Reduce)
    axes, reduced = (
        tuple(part for it in old for part in (parts if it is axis else (it,)))
        for old in (formula.axes, formula.reduced)
    )
    value = ir.substitute(formula.value, {axis: parts[0] * inner + parts[1]})
    return defined(
        tensor.name, list(map(length_of, axes)), tensor.dtype, Reduce(axes, reduced, formula.op, value)
    )


def _require_sizes(formula: Reduce, keeps_batch: bool) -> None:
    """The other families would take windows of symbolic sizes, but run far slower. The batch goes last."""
    images = [it.buffer for it in ir.find(formula.value, ir.Load) if _has_windows(it, formula)]
    if images and not must_keep_symbols():
        batch = ir.variables(tuple(it.shape[0] for it in images))
        lengths = ir.variables(tuple(map(length_of, (*formula.axes, *formula.reduced))))
        require_fixed(*(lengths - batch), *(size for it in images for size in it.shape[1:]))
        require_fixed(*(() if keeps_batch else batch))


def _has_windows(load: ir.Load, formula: Reduce) -> bool:
    return not ir.reads_memory(load.indices) and any(
        not (axes.isdisjoint(formula.axes) or axes.isdisjoint(formula.reduced))
        for axes in map(ir.variables, load.indices)
    )


def _slides(found: Expansion, image: View) -> bool:
    """A reshape also gives an index two axes. Its windows neither overlap nor hang over an edge."""
    sweeps = [image.along(it) for it in found.windows]
    if not sweeps or None in sweeps:
        return False
    overlap = any(
        it and (it.reach(1) > it.stride or it.size < it.reach(it.window.positions)) for it in sweeps
    )
    return overlap or len(sweeps) > 1


def _sides(image: View, windows: Sequence[Window], alone: Sequence[Window]) -> list[Window]:
    """The image's axes, outermost first. There are at least two."""
    sides = [it for it in (*alone, *windows) if not image.axes.isdisjoint(it)]
    if not all(map(image.along, sides)):
        raise Irregular
    sides.sort(key=lambda it: -image.sweep(it).pitch)
    return [Window()] * (2 - len(sides)) + sides


def _sums(tensor: Tensor, formula: Sliding | Reduce, last: Sequence[ir.Var | None]) -> Tensor:
    """The reduction as a view of one whose own order suits its tiles, in case that must be stored."""
    axes = [*batch_first(it for it in formula.axes if it not in last), *present(last)]
    order = [formula.axes.index(it) for it in axes]
    shape = [tensor.shape[it] for it in order]
    return unpermuted(defined(tensor.name, shape, tensor.dtype, replace(formula, axes=tuple(axes))), order)


class _Factors:
    """A sum of the products of an image and another view: the weights, or the gradient of the result."""

    def __init__(self, found: Expansion, image: View, other: View, dtype: DType) -> None:
        self.tensor, self.formula = found.tensor, found.formula
        self.image, self.other, self.dtype = image, other, dtype
        kept, reduced = (math.prod(length(it[side]) for it in found.windows) for side in (0, 1))
        self.is_cut_up = bool(found.windows) and found.reshapes.issuperset(found.windows) and not image.limits
        is_long = reduced > max(kept, TRANSPOSED - 1)
        if self.is_cut_up:
            is_long = all(image.stride(it.tap) > image.stride(it.position) for it in found.windows)
        self.is_gradient = is_long and dtype.is_float
        self.windows = [Window(*it[::-1]) if self.is_gradient else it for it in found.windows]
        loose = image.axes - {axis for it in found.windows for axis in it}
        own = [it for it in self.formula.axes if it in loose and it not in other.axes]
        summed = [it for it in self.formula.reduced if it in loose]
        self.groups = [it for it in self.formula.axes if it in loose and it in other.axes]
        moving, channels = (summed, own) if self.is_gradient else (own, summed)
        self.channel = max(channels, key=length, default=None)
        self.filter = max(
            (it for it in self.formula.axes if it in other.axes - image.axes), key=length, default=None
        )
        sides = _sides(image, self.windows, [Window(it) for it in moving if not is_batch(it)])
        self.rows, self.cols = sides[-2:]
        taps = (Window(None, it) for it in channels if it is not self.channel)
        self.loops = [*map(Window, (*filter(is_batch, moving), *self.groups)), *taps, *sides[:-2]]

    @staticmethod
    def of(found: Expansion, is_image: IsStored) -> "_Factors | None":
        match found.formula.op, found.term:
            case "+", ir.Binary("*", ir.Var() as left, ir.Var() as right) if len(found.views) == 2:
                views = found.views[left], found.views[right]
            case _:
                return None
        dtypes = {it.tensor.dtype for it in views}
        dtype = min(dtypes, key=str) if len(dtypes) == 1 else F32 if left.dtype is F32 else None
        reduced = {it for it in found.formula.reduced if length_of(it) != 1}
        if dtype is None or dtype not in (F16, BF16, F32, I8) or not all(reduced <= it.axes for it in views):
            return None
        if not multiplies(settings.chip().arch, dtype):
            return None
        for image, other in (views, views[::-1]):
            is_swept = all(set(it) <= image.axes and it.position not in other.axes for it in found.windows)
            if is_swept and (
                _slides(found, image) if found.windows else image.limits or is_image(image.tensor)
            ):
                return _Factors(found, image, other, dtype)
        return None

    @property
    def gains(self) -> bool:
        pairs = length(self.channel) * length(self.filter)
        if self.filter is None or self.cols.position is None:
            return False
        if not self.windows or self.is_gradient:
            return pairs >= TRANSPOSED and (self.is_gradient or self.rows.position is not None)
        return pairs * min(self.rows.taps * self.cols.taps, 9) >= (
            _FEWEST_IN_GROUPS if self.groups else _FEWEST_PRODUCTS
        )

    @property
    def has_patches(self) -> bool:
        """Whether the windows only cut up an image of a few channels, which makes this a plain product."""
        return self.is_cut_up and not self.other.limits and 2 * length(self.channel) <= block_of(self.dtype)

    @property
    def can_pad(self) -> bool:
        """The load pads rows and columns. A loop skips its taps in the padding, but needs one to start."""
        image, sides = self.image, [*self.loops, self.rows, self.cols]
        if (
            image.fill != 0
            or self.other.limits
            or (self.is_gradient and min(by for _, by in self.other.offset.terms) < 0)
            or self.channel in axes_in(*image.limits)
        ):
            return False
        sweeps = list(filter(None, map(image.along, sides)))
        if len(sweeps) < len(sides) or not all(map(can_unfold, sweeps[-2:])):
            return False
        if self.is_gradient:  # Its slices of padding are loaded as the tail of a row.
            return sweeps[-1].size > 1 or not image.limits_beside(sides[-2:])
        return all(is_batch(it.window) or _has_a_pixel_everywhere(it) for it in sweeps[:-2])

    def reading(self, chip: Chip) -> Reading | None:
        if self.is_gradient:
            sums = correlations.blocked(self._correlation(), chip)
            return self._added_up(sums) if sums else None
        last = self.rows.position, self.cols.position, self.filter
        down, across = (self.image.sweep(it) for it in (self.rows, self.cols))
        is_plain_product = (
            not (self.windows or self.image.limits) and down.pitch == across.size * across.pitch
        )
        if is_plain_product:
            return Reading(lambda: _sums(self.tensor, self.formula, last), self.image, self.channel, True)
        conv = self._convolution()
        fits = any(blockings(conv, chip))
        return (
            Reading(lambda: _sums(self.tensor, conv, last), self.image, self.channel, True) if fits else None
        )

    def as_product(self) -> Reading:
        """The patches are as large as the image, and are stored with each as a row."""
        formula, order = self.formula, -1 if self.is_gradient else 1
        axes = [
            it for part in (formula.axes, formula.reduced)[::order] for it in part if it in self.image.axes
        ]
        patches = in_order(self.image, list(map(Window, axes)))
        value = ir.binary("*", *(ir.cast(it.element(), formula.value.dtype) for it in (patches, self.other)))
        plain = defined(self.tensor.name, self.tensor.shape, self.tensor.dtype, replace(formula, value=value))
        return Reading(lambda: plain, self.image, None, True, (patches.tensor,))

    def _convolution(self) -> Convolution:
        image, formula, channels = in_dtype(self.image, self.dtype), self.formula, length(self.channel)
        plane, taps = None, (self.rows.tap, self.cols.tap)
        # A load takes a pixel at a time, which is slow for a few channels.
        if (
            image.stride(self.channel) != 1
            or not block_of(self.dtype) <= channels <= image.sweep(self.cols).pitch
        ):
            image, plane = in_planes(image, self.loops, self.channel, [self.rows, self.cols])
        outer = [
            it for it in (*formula.axes, *formula.reduced) if it in self.other.axes - {*taps, self.channel}
        ]
        weights, _ = in_planes(
            in_dtype(self.other, self.dtype), list(map(Window, outer)), self.channel, list(map(Window, taps))
        )
        axes = formula.axes, formula.reduced, self.rows, self.cols
        return Convolution(*axes, image, plane, self.channel, self.filter, weights)

    def _correlation(self) -> Correlation:
        formula, (row, col) = self.formula, (self.rows.position, self.cols.position)
        image, plane = in_planes(
            in_dtype(self.image, self.dtype), self.loops, self.channel, [self.rows, self.cols]
        )
        gradient = in_dtype(self.other, self.dtype)
        is_one_run = row is None or gradient.stride(row) == length(col) * gradient.stride(col)
        if not (is_one_run and min(gradient.stride(col), gradient.stride(self.filter)) == 1):
            others = [it for it in (*formula.axes, *formula.reduced) if it in gradient.axes - {row, col}]
            gradient = in_order(gradient, list(map(Window, (*others, row, col))))
        tiled = self.rows.tap, self.cols.tap, self.channel, self.filter
        outer = tuple(it for it in formula.axes if it not in tiled and length(it) > 1)
        return Correlation(outer, formula.reduced, self.rows, self.cols, image, plane, gradient, self.filter)

    def _added_up(self, sums: Correlation) -> Reading:
        """The last block's spare channels are summed too and then cut off, which saves a gather."""
        tensor, axes, block = self.tensor, self.formula.axes, block_of(self.dtype)
        taps = self.rows.tap, self.cols.tap
        shape = sums.shares, *map(length, (*sums.axes, sums.filter, sums.plane)), sums.taps, block
        shares = defined(tensor.name, shape, F32, sums)

        def term(*indices: Any) -> Any:
            at: dict[Any, Any] = {None: 0, **dict(zip(axes, indices[:-1], strict=True))}
            own, tap = at[self.channel], number_of([at[it] for it in taps], list(map(length, taps)))
            outer = map(at.get, (*sums.axes, self.filter))
            return shares[(indices[-1], *outer, own // block, tap, own % block)]

        sizes = [length(sums.plane) * block if it is self.channel else length(it) for it in axes]
        whole = reduce("sum", sizes, [sums.shares], term, tensor.dtype, tensor.name)
        if whole.shape == tensor.shape:
            return Reading(lambda: whole, self.image, None, True)
        cut = compute(tensor.shape, lambda *at: whole[at], name=tensor.name)
        return Reading(lambda: cut, self.image, None, True, (whole,))


def _has_a_pixel_everywhere(sweep: Sweep) -> bool:
    places = (
        range(it * sweep.stride, sweep.reach(it + 1), sweep.dilation or 1)
        for it in range(sweep.window.positions)
    )
    return all(any(sweep.first <= it < sweep.end for it in window) for window in places)


def _stencil(found: Expansion) -> Reading | None:
    formula, views = found.formula, list(found.views.values())
    image = max(
        views,
        key=lambda it: (sum(set(w) <= it.axes for w in found.windows), typical(it.tensor.size)),
        default=None,
    )
    if image is None or not _slides(found, image) or found.term.dtype.bits != 32:
        return None
    if any(it.tensor.dtype.bits not in (16, 32) for it in views):
        return None
    named = ir.variables(found.term) | {axis for it in found.windows for axis in it}
    free = [it for it in formula.axes if not is_batch(it) and length(it) > 1 and it not in named]
    lanes = _lanes([it for it in free if not any(it in axes_in(*view.limits) for view in views)], image)
    *_, rows, cols = _sides(image, found.windows, [Window(it) for it in free if it is not lanes])
    # With few channels most lanes would idle. Long rows fill them, at the price of a load for each tap.
    if (
        length(lanes) <= _FEW_LANES
        and cols.positions >= _LONG_ROW
        and image.sweep(cols).pitch * image.sweep(cols).stride == 1
    ):
        is_short = fixed(volume(formula.reduced)) <= _MOST_UNROLLED
        return Reading(lambda: _unrolled(found.tensor), image, None, False) if is_short else None
    for down in (rows, Window()):
        stencil = Stencil(
            formula.axes, formula.reduced, down, cols, formula.op, found.term, found.views, lanes
        )
        if _can_run(stencil) and _is_small(stencil, image):
            last = [down.position, cols.position]
            last.insert(2 if 0 < image.stride(lanes) < image.sweep(cols).pitch else 0, lanes)
            if _is_sorted_first(stencil, image):
                copy = _with_lanes_last(stencil, image, found.windows)
                stencil = replace(
                    stencil, views={var: copy if it is image else it for var, it in found.views.items()}
                )
            return Reading(partial(_sums, found.tensor, stencil, last), image, lanes, False)
    return None


def _is_sorted_first(stencil: Stencil, image: View) -> bool:
    """Whether several tiles would each pick the same lanes from among a pixel's, as in small groups."""
    is_picked = 1 < image.stride(stencil.lanes) < image.sweep(stencil.cols).pitch
    return is_picked and not image.axes.issuperset(stencil.outer)


def _with_lanes_last(stencil: Stencil, image: View, windows: Sequence[Window]) -> View:
    tiled = {stencil.lanes, *stencil.rows, *stencil.cols}
    slid = [it for it in windows if tiled.isdisjoint(it)]
    alone = [it for it in (*stencil.axes, *stencil.reduced) if it not in tiled.union(*slid)]
    loops = _sides(image, slid, list(map(Window, alone)))
    return in_order(image, [*loops, stencil.rows, stencil.cols, Window(stencil.lanes)])


def _unrolled(tensor: Tensor) -> Tensor:
    formula = tensor.formula
    assert isinstance(formula, Reduce)
    taps = (
        dict(zip(formula.reduced, it, strict=True))
        for it in product(*map(range, map(length, formula.reduced)))
    )
    total = functools.reduce(
        partial(ir.binary, formula.op), (ir.substitute(formula.value, it) for it in taps)
    )
    value = total if total.dtype is F32 and tensor.dtype.is_float else ir.cast(total, tensor.dtype)
    return defined(tensor.name, tensor.shape, tensor.dtype, Map(formula.axes, value))


def _lanes(axes: Sequence[ir.Var], image: View) -> ir.Var | None:
    """The axis along which the image is contiguous, or else the last that nearly fills its blocks."""

    def merit(axis: ir.Var) -> tuple[bool, float]:
        filled = length(axis) / ir.round_up(length(axis), TRANSPOSED)
        return image.stride(axis) == 1 and filled > 0.4, min(filled, 0.7)

    return max(reversed(axes), key=merit, default=None)


def _can_run(stencil: Stencil) -> bool:
    positions, pixels = {it.position for it in stencil.windows}, 0
    for view in stencil.views.values():
        sweeps = [it for window in stencil.windows if (it := view.along(window))]
        is_moving = not view.axes.isdisjoint(positions)
        if len(sweeps) < 2 or (is_moving and not all(it.stride for it in sweeps)):
            return False
        pixels += sweeps[0].reach(1 + is_moving) * sweeps[1].reach(4 if is_moving else 1)
    return pixels <= _MOST_PIXELS and positions.isdisjoint(ir.variables(stencil.term))


def _is_small(stencil: Stencil, image: View) -> bool:
    """A large window over few positions is better reduced along its own rows."""
    sweeps = list(map(image.sweep, stencil.windows))
    overlap = any(it.reach(1) > it.stride for it in sweeps)
    positions = math.prod(it.positions for it in stencil.windows)
    is_short = stencil.taps <= (max(positions, _SMALL_WINDOW) if overlap else _SMALL_WINDOW)
    return is_short and fixed(volume(stencil.reduced)) <= max(positions, _SMALL_WINDOW) * _SMALL_WINDOW // 4
