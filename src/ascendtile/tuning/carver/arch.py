"""A chip, under the names that upstream's carver gives its sizes."""

from typing import Any

from ascendtile import settings
from ascendtile.hardware import FRACTAL_ROWS, Memory, find_chip


class Ascend:
    """The chip of this name, or else the one that `ASCENDTILE_CHIP` chooses. Capacities are in bytes."""

    platform = "ascend"
    cube_dim = FRACTAL_ROWS
    cube_shape = (FRACTAL_ROWS,) * 3
    fractal_shape = (FRACTAL_ROWS,) * 2

    def __init__(self, target: Any = None, chip_name: str | None = None) -> None:
        self.chip = chip = find_chip(chip_name) if chip_name else settings.chip()
        self.chip_name = chip.name
        self.compute_max_core = chip.cube_cores
        self.ub_cap, self.l1_cap = chip.usable(Memory.UB), chip.usable(Memory.L1)
        self.l0a_cap, self.l0b_cap = chip.usable(Memory.L0A), chip.usable(Memory.L0B)
        self.l0c_cap = chip.usable(Memory.L0C)
        self.l2_cache_size_bytes = int(chip.costs.l2_bytes)

    def __repr__(self) -> str:
        return f"Ascend(chip_name={self.chip_name!r})"
