"""The cores of a block as threads on one core. Each has variables and buffers in UB of its own."""

from collections.abc import Mapping
from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Core, Memory
from ascendtile.passes.split_cores import program_of


class Thread(ir.Copier):
    def __init__(
        self, core: Core, vid: ir.Var, number: ir.Int, buffers: Mapping[ir.Buffer, ir.Buffer]
    ) -> None:
        super().__init__({vid: number}, buffers)
        self.core = core

    def part_of(self, block: ir.Block) -> ir.Block:
        part: ir.Block = self(program_of(block, self.core))
        return part


def threads_of(kernel: ir.Kernel) -> list[Thread]:
    """The cube core comes first. The memory planner lets the buffers that are not live together share."""
    tiles = [it for it in ir.buffers_in(kernel.body) if it.memory is Memory.UB]
    buffers = _own_buffers(tiles, kernel.vector_cores)
    vectors = (Thread(Core.VECTOR, kernel.vid, at, own) for at, own in enumerate(buffers))
    return [Thread(Core.CUBE, kernel.vid, 0, {}), *vectors]


def _own_buffers(tiles: list[ir.Buffer], cores: int) -> list[dict[ir.Buffer, ir.Buffer]]:
    """Pinned buffers that share bytes keep their distances. The planner places the others."""
    if cores == 1:
        return [{}]
    spans = {it: range(it.address, it.address + it.bytes) for it in tiles if it.address is not None}
    tied = {
        one: mine
        for one, mine in spans.items()
        if any(it is not one and mine.start < its.stop and its.start < mine.stop for it, its in spans.items())
    }
    low = min((it.start for it in tied.values()), default=0)
    length = max((it.stop for it in tied.values()), default=0) - low

    def own(tile: ir.Buffer, core: int) -> ir.Buffer:
        address = tied[tile].start - low + core * length if tile in tied else None
        return replace(tile.twin(), address=address)

    return [{tile: own(tile, core) for tile in tiles} for core in range(cores)]
