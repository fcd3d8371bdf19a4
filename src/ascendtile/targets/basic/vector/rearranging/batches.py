"""Finding sixteen parts of a copy that are alike, and whole blocks apart on both sides.

Transposed, each element of such a batch is a run of whole blocks, which can go anywhere at full speed.
"""

import math
from dataclasses import dataclass, replace

from ascendtile import ir

from .nests import Axis, Nest, dense_steps, period, static_remainder
from .transposes import LIST

_MAX_BYTES = 16384
_FAR = 2
"""An axis that steps over more blocks than this reads a separate run in each iteration."""
_MAX_WASTE = 4
"""A batch may read so many times the elements that it needs."""


@dataclass(frozen=True, slots=True)
class Batching:
    batches: Nest
    """An iteration for each batch."""
    parts: Axis
    """Runs over the sixteen parts of a batch."""
    within: tuple[Axis, ...]
    """Run over one part. The source's steps count the elements that it reads, laid side by side."""
    runs: tuple[Axis, ...]
    """Run over those elements, which are whole blocks of the source."""
    lead: int
    """How many of them come before the part's first."""
    edge: Nest
    """What the whole batches leave."""

    @property
    def width(self) -> int:
        return math.prod(axis.most for axis in self.runs)

    def turned(self, band: Nest, scratch: ir.Buffer) -> tuple[Nest, Nest]:
        """For some batches, the copy into scratch in which the parts run fastest, and the copy out of it."""
        steps = [step * self.width * LIST for step in dense_steps([axis.most for axis in band.axes])]
        inward, outward = band.through(scratch, 0, steps)
        inward = replace(inward, src_start=ir.simplify(band.src_start - self.lead))
        outward = replace(outward, src_start=self.lead * LIST)
        runs = (axis._replace(dst=axis.dst * LIST) for axis in self.runs)
        elements = (axis._replace(src=axis.src * LIST) for axis in self.within)
        return (
            inward.over(*inward.axes, *runs, self.parts._replace(dst=1)),
            outward.over(*outward.axes, self.parts._replace(src=1), *elements),
        )


def batching_of(nest: Nest) -> Batching | None:
    """The batches that leave the least to Gather."""
    found = [batching for at in range(len(nest.axes)) if (batching := _along(nest, at))]
    return min(found, key=_left_over, default=None)


def _left_over(batching: Batching) -> int:
    return 0 if batching.edge.size == 0 else batching.edge.most


def _along(nest: Nest, at: int) -> Batching | None:
    axis = nest.axes[at]
    every = period(nest.per_block, axis.dst, axis.src)
    if axis.most < every * LIST or not nest.is_whole(nest.dst_start):
        return None
    parts, phases = axis.split(every)
    batches, parts = parts.split(LIST)
    inside = [k for k, it in enumerate(nest.axes) if k > at or (k < at and not nest.is_whole(it.dst, it.src))]
    within = nest.over(phases, *(nest.axes[k] for k in inside))
    if not all(it.is_static for it in within.axes):
        return None
    far = [it for it in within.axes if nest.is_whole(it.src) and abs(it.src) > _FAR * nest.per_block]
    near = within.over(*(it for it in within.axes if it not in far))
    skipped = static_remainder(near.src_low, nest.per_block)
    if skipped is None:
        return None
    length = ir.round_up(skipped + near.src_span, nest.per_block)
    *steps, _ = dense_steps([*(it.most for it in far), length])
    runs = (*(it._replace(dst=step) for it, step in zip(far, steps, strict=True)), Axis.of(length, 1, 1))
    width = within.over(*runs).most
    is_wasteful = width > _MAX_WASTE * max(within.most, nest.per_block)
    if is_wasteful or max(width, within.most) * LIST * nest.dtype.bytes > _MAX_BYTES:
        return None
    return Batching(
        nest.over(*nest.others(at, *inside), batches),
        parts,
        tuple(it._replace(src=steps[far.index(it)]) if it in far else it for it in within.axes),
        runs,
        ir.simplify(near.src_start - near.src_low + skipped),
        nest.part(at, batches.extent * every * LIST, axis.extent % (every * LIST), every * LIST - 1),
    )
