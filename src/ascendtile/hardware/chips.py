"""One record per chip. The compiler plans against it, and the emulator receives it at each launch."""

from dataclasses import dataclass, field, replace

from ascendtile.diagnostics import Error, Kind

from .costs import KIB, MIB, Costs
from .units import Memory


@dataclass(frozen=True, slots=True)
class Chip:
    name: str
    platform: str
    """TileLang's name for the family."""
    arch: str
    """BiSheng's `--npu-arch`."""
    cube_cores: int
    vector_cores: int
    megahertz: int
    memory_bytes: tuple[tuple[Memory, int], ...]
    costs: Costs = field(default_factory=Costs)
    assumed: tuple[str, ...] = ()
    """The figures that are not published for this chip."""

    def capacity(self, memory: Memory) -> int:
        """Bytes of this on-chip memory in each core that has it."""
        return dict(self.memory_bytes)[memory]

    def usable(self, memory: Memory) -> int:
        """Bytes that a kernel's buffers may take: CANN keeps the last 256 of L1."""
        return self.capacity(memory) - (256 if memory is Memory.L1 else 0)


DEFAULT_CHIP = Chip(
    name="Ascend910B1",
    platform="A2",
    arch="dav-2201",
    cube_cores=24,
    vector_cores=48,
    megahertz=1850,
    memory_bytes=(
        (Memory.UB, 192 * KIB),
        (Memory.L1, 512 * KIB),
        (Memory.L0A, 64 * KIB),
        (Memory.L0B, 64 * KIB),
        (Memory.L0C, 128 * KIB),
        (Memory.BT, 1 * KIB),
        (Memory.FB, 2 * KIB),
    ),
)

_AT_1800 = replace(DEFAULT_CHIP, megahertz=1800, assumed=("l2_bytes_per_ns", "hbm_bytes_per_ns"))
_TWENTY_CORES = replace(_AT_1800, cube_cores=20, vector_cores=40)
_AT_1500 = replace(_TWENTY_CORES, megahertz=1500, costs=Costs(l2_bytes=168 * MIB, l2_bytes_per_ns=4200))

# Cores, clocks and L2's size are from CANN's `platform_config`. Huawei quotes bandwidths only for a family's
# largest chip; the 910B4 is commonly said to have half the HBM's, and L2's is taken to follow the clock.
CHIPS = (
    DEFAULT_CHIP,
    replace(_AT_1800, name="Ascend910B2"),
    replace(_AT_1800, name="Ascend910B2C"),
    replace(_TWENTY_CORES, name="Ascend910B3"),
    replace(
        _AT_1500, name="Ascend910B4", costs=replace(_AT_1500.costs, l2_bytes=96 * MIB, hbm_bytes_per_ns=900)
    ),
    replace(_AT_1500, name="Ascend910B4-1"),
    # The family's own name stands for its largest chips.
    replace(DEFAULT_CHIP, name="Ascend910_93", platform="A3"),
    replace(_AT_1500, name="Ascend910_9362", platform="A3"),
    replace(_TWENTY_CORES, name="Ascend910_9372", platform="A3"),
    replace(_AT_1800, name="Ascend910_9381", platform="A3"),
    replace(_AT_1800, name="Ascend910_9382", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9391", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9392", platform="A3"),
)


def find_chip(name: str) -> Chip:
    """The chip with this name (`Ascend910B3`, `910b3`), or the first of this family (`A2`)."""
    wanted = str(name).strip().lower().removeprefix("ascend")
    for chip in CHIPS:
        if wanted in (chip.name.lower().removeprefix("ascend"), chip.platform.lower()):
            return chip
    known = ", ".join(chip.name for chip in CHIPS)
    raise Error(Kind.CONFIG, f"unknown chip {name!r}", remedy=f"use one of {known}, A2 or A3")
