"""One record per chip. The compiler plans against it, and the emulator receives it at each launch."""

from dataclasses import dataclass, field, replace

from .arch import DAV_2002, DAV_2201, DAV_3002, DAV_3510, Arch
from .costs import KIB, MIB, Costs
from .units import Core, Memory


@dataclass(frozen=True, slots=True)
class Chip:
    name: str
    platform: str
    """TileLang's name for the family."""
    arch: Arch
    cube_cores: int
    vector_cores: int
    megahertz: int
    memory_bytes: tuple[tuple[Memory, int], ...]
    costs: Costs = field(default_factory=Costs)
    assumed: tuple[str, ...] = ()
    """The figures that are not published for this chip."""
    has_times: bool = True
    """Whether `costs` were fitted to this family's times. If not, they serve only to rank schedules."""

    def capacity(self, memory: Memory) -> int:
        """Bytes of this on-chip memory in each core that has it."""
        return dict(self.memory_bytes).get(memory, 0)

    @property
    def vectors_per_block(self) -> int:
        """The vector units that work beside one cube unit."""
        return 1 if self.arch.is_unified else self.arch.cores[Core.VECTOR].per_block

    @property
    def vector_units(self) -> int:
        """The vector units that compiled kernels run on. The 310P's Vector Cores are not among them."""
        return self.cube_cores if self.arch.is_unified else self.vector_cores

    @property
    def select_scratch(self) -> range:
        """The bytes of UB that CANN's `Select` overwrites."""
        return range(self.capacity(Memory.UB) - self.arch.select_scratch_bytes, self.capacity(Memory.UB))

    def usable(self, memory: Memory) -> int:
        """Bytes that a kernel's buffers may take."""
        return self.capacity(memory) - (self.arch.reserved_bytes if memory is Memory.L1 else 0)


DEFAULT_CHIP = Chip(
    name="Ascend910B1",
    platform="A2",
    arch=DAV_2201,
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
        (Memory.FB, 7 * KIB),  # The manual says 2 KiB, but CANN's `InitBuffer` and CATLASS hand out 7.
    ),
)

_BANDWIDTHS = ("l2_bytes_per_ns", "hbm_bytes_per_ns")
_AT_1800 = replace(DEFAULT_CHIP, megahertz=1800, assumed=_BANDWIDTHS)
_TWENTY_CORES = replace(_AT_1800, cube_cores=20, vector_cores=40)
_AT_1500 = replace(_TWENTY_CORES, megahertz=1500, costs=Costs(l2_bytes=168 * MIB, l2_bytes_per_ns=4200))
_910B4 = replace(_AT_1500, costs=replace(_AT_1500.costs, l2_bytes=96 * MIB, hbm_bytes_per_ns=900))


def _untimed(
    name: str, family: Chip, cores: tuple[int, int], megahertz: int, l2_mib: int, rates: tuple[int, int]
) -> Chip:
    """`rates` are those of L2 and HBM, as CANN gives them: in bytes for each cycle of each cube core."""
    l2, hbm = (rate * cores[0] * megahertz / 1000 for rate in rates)
    costs = Costs(l2_bytes=l2_mib * MIB, l2_bytes_per_ns=l2, hbm_bytes_per_ns=hbm)
    return replace(
        family, name=name, cube_cores=cores[0], vector_cores=cores[1], megahertz=megahertz, costs=costs
    )


def _family(platform: str, arch: Arch, **kib: int) -> Chip:
    memories = tuple((Memory[name], size * KIB) for name, size in kib.items())
    return replace(DEFAULT_CHIP, platform=platform, arch=arch, memory_bytes=memories, has_times=False)


_310P = _family("310P", DAV_2002, UB=256, L1=1024, L0A=64, L0B=64, L0C=256)
_310B = _family("310B", DAV_3002, UB=248, L1=1024, L0A=64, L0B=64, L0C=128, BT=1, FB=6)
_950 = _family(
    "A5", DAV_3510, UB=248, L1=512, L0A=64, L0B=64, L0C=256, BT=4, FB=6, L0A_MX=4, L0B_MX=4, SSBUF=3
)

# The chips of a series, their cube cores, clock, L2 in MiB, and rate of HBM. The first stands for the SoC.
_950_CHIPS = (
    ("950PR", "9589", 32, 1650, 128, 31),
    ("950PR", "9599", 36, 1800, 128, 31),
    ("950PR", "958b", 32, 1650, 112, 27),
    ("950PR", "9579", 28, 1650, 128, 31),
    ("950PR", "957b 957bx 957c", 28, 1650, 112, 27),
    ("950PR", "957d", 28, 1650, 96, 23),
    ("950PR", "950z", 4, 1650, 16, 4),
    ("950DT", "9581 9581x 9582 9582x", 32, 1650, 128, 80),
    ("950DT", "9583 9584", 32, 1650, 112, 70),
    ("950DT", "9585 9586", 32, 1650, 128, 61),
    ("950DT", "9587 9588", 32, 1650, 112, 54),
    ("950DT", "9591 9592 95A1 95A2", 36, 1800, 128, 80),
    ("950DT", "9595 9596", 36, 1800, 128, 61),
    ("950DT", "9571 9572", 28, 1650, 128, 80),
    ("950DT", "9573 9574", 28, 1650, 112, 70),
    ("950DT", "9575 9576", 28, 1650, 128, 61),
    ("950DT", "9577 9578", 28, 1650, 112, 54),
    ("950DT", "950x", 8, 1650, 32, 19),
    ("950DT", "950y", 8, 1650, 32, 14),
    ("350", "355e", 16, 1650, 64, 31),
    ("350", "354f", 14, 1650, 56, 27),
)

# Cores, clocks and L2's size are from CANN's `platform_config`. Huawei quotes bandwidths only for a family's
# largest chip. The 910B4 is commonly said to have half of that HBM bandwidth, and L2's bandwidth is taken to
# follow the clock.
CHIPS = (
    DEFAULT_CHIP,
    replace(_AT_1800, name="Ascend910B2"),
    replace(_AT_1800, name="Ascend910B2C"),
    replace(_TWENTY_CORES, name="Ascend910B3"),
    replace(_910B4, name="Ascend910B4"),
    replace(_AT_1500, name="Ascend910B4-1"),
    # The family's own name stands for its largest chips.
    replace(DEFAULT_CHIP, name="Ascend910_93", platform="A3"),
    # Its cores and L2 are from public tables of chips. They equal the 910B4's, whose other figures it gets.
    replace(_910B4, name="Ascend910_9361", platform="A3", assumed=("megahertz", *_BANDWIDTHS)),
    replace(_AT_1500, name="Ascend910_9362", platform="A3"),
    replace(_AT_1500, name="Ascend910_9363", platform="A3"),
    replace(_TWENTY_CORES, name="Ascend910_9372", platform="A3"),
    replace(_AT_1800, name="Ascend910_9381", platform="A3"),
    replace(_AT_1800, name="Ascend910_9382", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9391", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9392", platform="A3"),
    _untimed("Ascend310P3", _310P, (8, 7), 1060, 16, (114, 17)),
    _untimed("Ascend310P1", _310P, (10, 8), 1060, 16, (114, 17)),
    _untimed("Ascend310P5", _310P, (8, 7), 800, 16, (114, 17)),
    _untimed("Ascend310P7", _310P, (8, 7), 550, 16, (114, 17)),
    *(_untimed(f"Ascend310B{number}", _310B, (1, 0), 1224, 4, (256, 17)) for number in (1, 2, 3)),
    _untimed("Ascend310B4", _310B, (1, 0), 500, 4, (256, 17)),
    *(
        _untimed(f"Ascend{series}_{number}", _950, (cores, 2 * cores), megahertz, l2_mib, (100, hbm_rate))
        for series, numbers, cores, megahertz, l2_mib, hbm_rate in _950_CHIPS
        for number in numbers.split()
    ),
)
