"""One record per chip. The compiler plans against it, and the emulator receives it at each launch."""

from dataclasses import dataclass, field, replace

from .arch import DAV_2002, DAV_2201, DAV_3002, DAV_3510, Arch
from .costs import KIB, MIB, Costs
from .units import Memory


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


def _memories(**kib: int) -> tuple[tuple[Memory, int], ...]:
    return tuple((Memory[name], size * KIB) for name, size in kib.items())


_310P3 = Chip(
    name="Ascend310P3",
    platform="310P",
    arch=DAV_2002,
    cube_cores=8,
    vector_cores=7,
    megahertz=1060,
    memory_bytes=_memories(UB=256, L1=1024, L0A=64, L0B=64, L0C=256),
    costs=Costs(l2_bytes=16 * MIB, l2_bytes_per_ns=967, hbm_bytes_per_ns=205),
    has_times=False,
)
_310B1 = Chip(
    name="Ascend310B1",
    platform="310B",
    arch=DAV_3002,
    cube_cores=1,
    vector_cores=0,
    megahertz=1224,
    memory_bytes=_memories(UB=248, L1=1024, L0A=64, L0B=64, L0C=128, BT=1, FB=6),
    costs=Costs(l2_bytes=4 * MIB, l2_bytes_per_ns=313, hbm_bytes_per_ns=21),
    has_times=False,
)
_950PR = Chip(
    name="Ascend950PR_9599",
    platform="A5",
    arch=DAV_3510,
    cube_cores=32,
    vector_cores=64,
    megahertz=1650,
    memory_bytes=_memories(UB=248, L1=512, L0A=64, L0B=64, L0C=256, BT=4, FB=6, L0A_MX=4, L0B_MX=4, SSBUF=3),
    costs=Costs(l2_bytes=128 * MIB, l2_bytes_per_ns=5280, hbm_bytes_per_ns=1600),
    has_times=False,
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
    # Only its cores are known. The rest is the 9362's.
    replace(_AT_1500, name="Ascend910_9363", platform="A3", assumed=("megahertz", "l2_bytes", *_BANDWIDTHS)),
    replace(_TWENTY_CORES, name="Ascend910_9372", platform="A3"),
    replace(_AT_1800, name="Ascend910_9381", platform="A3"),
    replace(_AT_1800, name="Ascend910_9382", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9391", platform="A3"),
    replace(DEFAULT_CHIP, name="Ascend910_9392", platform="A3"),
    _310P3,
    replace(_310P3, name="Ascend310P1", cube_cores=10, vector_cores=8),
    replace(_310P3, name="Ascend310P5", megahertz=800),
    replace(_310P3, name="Ascend310P7", megahertz=550),
    *(replace(_310B1, name=f"Ascend310B{number}") for number in (1, 2, 3)),
    replace(_310B1, name="Ascend310B4", megahertz=500),
    _950PR,
    replace(_950PR, name="Ascend950PR_9589"),
)
