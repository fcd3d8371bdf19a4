"""A part of a launch: one primitive, with the maps that are fused into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from ascendtile.hardware import Chip, DType, Memory

from ..formulas import Tensor
from ..launches import KernelWriter
from ..sizes import typical
from ..tiling import even_length
from . import costs
from .cursors import Cursor, Place, Team, Tile
from .frames import Framed, Sizes

SHARES_OF_UB = (0.9, 0.6, 0.3, 0.1)
"""A tile's size is only estimated, so smaller ones stand by."""


class Shapes(NamedTuple):
    """The extents of a part's tiles, and the order of their axes in UB."""

    operands: tuple[Sizes, ...]
    result: Sizes
    order: Sizes = (0, 1, 2)


@dataclass(frozen=True, slots=True)
class Part:
    result: Tensor
    operands: tuple[Framed, ...]
    epilogues: tuple[Framed, ...] = ()
    pinned: Shapes | None = None
    """Tiles that it must keep, since they hold the rows that one of its maps reduces."""

    hosts: ClassVar[bool] = True
    """Whether it makes its result in tiles, which epilogues can take."""

    @property
    def formula(self) -> Any:
        return self.result.formula

    @property
    def sizes(self) -> Sizes:
        """The result's typical shape, by which tiles are chosen."""
        return tuple(map(typical, self.result.shape[-3:]))

    @property
    def held_as(self) -> DType:
        """The result's dtype in UB."""
        return self.operands[0].fields[0].dtype

    @property
    def must_be_stored(self) -> Sequence[Tensor]:
        """The operands that it reads by itself, or too often to compute them."""
        return ()

    @property
    def needs_all_cores(self) -> bool:
        """Whether its cores wait for each other, so that it cannot share a launch."""
        return False

    def work(self, chip: Chip) -> float:
        """Roughly the cycles that one core would take, besides its copies."""
        raise NotImplementedError

    def shapes(self, cores: int, room: float) -> Shapes:
        """Its tiles, for so many cores with so many bytes of UB each."""
        raise NotImplementedError

    def write(self, team: Team, shapes: Shapes) -> None:
        raise NotImplementedError

    def cores(self, chip: Chip) -> int:
        """Each core shortens the work, and lengthens the launch."""
        nests = [it.nest for it in (*self.operands, *self.epilogues)]
        moved = sum(nest.bytes_of(it) for nest in nests for it in nest.accesses())
        cycles = self.work(chip) + 2 * moved / chip.costs.ub_load_bytes_per_cycle
        return max(1, min(round(math.sqrt(cycles / costs.starting(chip))), chip.vector_units))

    def roomiest_shapes(self, chip: Chip) -> Shapes:
        return self.shapes(self.cores(chip), SHARES_OF_UB[0] * chip.capacity(Memory.UB))

    def settled(self, chip: Chip) -> "Part":
        reduces = any(it.nest.reduced for it in (*self.operands, *self.epilogues))
        return replace(self, pinned=self.roomiest_shapes(chip)) if reduces else self

    def epilogue_bytes(self) -> int:
        return sum(it.element_bytes() for it in self.epilogues)

    def cursors(self, writer: KernelWriter, shapes: Shapes) -> list[Cursor]:
        pairs = zip(self.operands, shapes.operands, strict=True)
        return [Cursor(writer, it, extents, shapes.order) for it, extents in pairs]

    def store(self, writer: KernelWriter, shapes: Shapes, starts: Place, *planes: Tile) -> None:
        for it in self.epilogues:
            Cursor(writer, it, shapes.result, shapes.order).store(starts, planes)


def length_for(size: int, most: float, is_last: bool = False) -> int:
    """A tile's length along an axis. Along the last, tiles start on whole blocks."""
    return even_length(size, max(int(most), 1), is_last)


def shared_length(size: int, most: float, others: int, cores: int) -> int:
    """A length at which the cores have equal numbers of tiles, if each is repeated for so many `others`."""
    rounds = -(-others * -(-size // max(int(most), 1)) // cores)
    return -(-size // max(min(rounds * cores // others, size), 1))
