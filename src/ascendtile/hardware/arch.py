"""One record per architecture: the facts that all of its chips share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import permutations

from .costs import KIB, MIB
from .dtypes import ALL, BF16, FLOAT8, I4, DType
from .units import BLOCK_BYTES, Core, Memory, Pipe

Event = tuple[Pipe, Pipe]
"""The pipe that sets a flag, and the pipe that waits for it."""
CopyPath = tuple[Memory, Memory]
"""The source of a copy, and its destination."""


@dataclass(frozen=True, slots=True)
class CoreKind:
    pipes: frozenset[Pipe]
    memories: frozenset[Memory]
    events: frozenset[Event]
    per_block: int
    """How many cores of this kind run one block of the grid."""
    saturated_bytes: int = 0
    """Float results of up to so many bytes stop at the largest number, and are 0 in place of NaN."""


@dataclass(frozen=True, slots=True, eq=False)
class Arch:
    name: str
    """BiSheng's `--npu-arch`."""
    other_names: tuple[str, ...]
    """The spellings of BiSheng's `--cce-aicore-arch`."""
    macros: Mapping[str, int]
    """The macros by which device code knows its architecture."""
    cores: Mapping[Core, CoreKind]
    """The kind that has the cube unit comes first."""
    idle_events: frozenset[Event]
    """Events that Ascend C names, although no core has them."""
    copy_pipes: Mapping[CopyPath, Pipe]
    copies_between_cores: tuple[CopyPath, ...]
    """The paths from one kind of core to the other. The compiler can make each of two copies through GM."""
    dtypes: tuple[DType, ...]
    event_ids: range
    """The ids of flags between pipes that the compiler may use."""
    cross_flag_ids: range
    """The ids of flags between cores that the compiler may use."""
    cross_flag_capacity: int
    """How many sets a flag between cores can count before one is waited for."""
    alignments: Mapping[Memory, int]
    """The bytes to which a buffer must be aligned in each memory that needs more than one block."""
    bank_period: int
    """Two addresses in UB that are a multiple of this apart lie in the same group of banks."""
    bank_span: int
    """Within each aligned span of so many bytes, they also lie in the same bank."""
    select_scratch_bytes: int
    """CANN's `Select` overwrites so many bytes at the end of UB."""
    cache_line_bytes: int
    """The line of the scalar unit's data cache."""
    reserved_bytes: int = 0
    """CANN keeps this much at the end of L1, and takes it off the sizes of L1 and UB that it reports."""
    system_workspace_bytes: int = 16 * MIB
    """An operator's own workspace begins after so many bytes."""
    unreported_workspace_bytes: int = 0
    """The part of those that `GetLibApiWorkSpaceSize` leaves out."""
    pair_flag_ids: range = range(0)
    """The ids of the flags between the cube core and one vector core (mode 4) that a kernel may use.
    Where there are any, a wait for any cross-core flag can hold up one pipe alone."""
    mutex_ids: range = range(0)
    """The ids of the mutexes between pipes that a kernel may use. A vector core's queues then use them."""
    has_copy_loops: bool = False
    """Whether copies take the 950's parameters: loops, signed and wider strides, and padding of any tail."""
    bias_unit_bytes: int = 64
    """The unit in which a copy to BT gives its length."""
    scales_shift: bool = True
    """Whether a scale of Fixpipe can also shift an integer into 16 bits."""
    has_nz_l0a: bool = False
    """Whether L0A holds its fractals column by column (Nz), and not row by row (Zz)."""
    has_vector_functions: bool = False
    """Whether the vector unit runs functions on registers."""
    orders_vector_work: bool = False
    """Whether the vector pipe ends each instruction before the next, and so needs no barrier."""
    fills_empty_groups: bool = False
    """Whether a reduction of blocks also writes a result for each block that its mask leaves out."""
    copies_only_blocks: bool = False
    """Whether every copy moves whole blocks as they are. CANN then converts between ND and NZ in software."""
    loads_matrices_as_images: bool = True
    """Whether Load3D can stand for the plain loads of a matrix into L0."""
    counts_each_repeat: bool = True
    """Whether the count of GatherMask is that of each repeat, and not that of all together."""
    sorts_proposals: bool = False
    """Whether a sorted record is a region proposal of eight elements, and not a score with its index."""

    compile_flags: tuple[str, ...] = ()
    """What BiSheng must be told, to build the compiler's kernels as they are meant."""

    @property
    def number(self) -> int:
        return self.macros["__NPU_ARCH__"]

    @property
    def is_unified(self) -> bool:
        """Whether one core does both cube and vector work."""
        return Core.AI in self.cores

    def owner(self, memory: Memory) -> Core | None:
        """The kind of core that has this memory. GM has no owner."""
        return next((core for core, kind in self.cores.items() if memory in kind.memories), None)

    def has_event(self, core: Core, source: Pipe, target: Pipe) -> bool:
        """Whether a flag can order `target` after `source` on this kind of core."""
        return (source, target) in self.cores[core].events

    def names_event(self, source: Pipe, target: Pipe) -> bool:
        is_idle = (source, target) in self.idle_events
        return is_idle or any(self.has_event(core, source, target) for core in self.cores)

    def alignment(self, memory: Memory) -> int:
        return self.alignments.get(memory, BLOCK_BYTES)

    def __repr__(self) -> str:
        # A chip's `repr` is a part of the key under which the autotuner stores its results.
        return repr(self.name)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        # Architectures are compared by identity, so a copy must be the same object.
        return _arch_named, (self.name,)


def _events(names: str) -> frozenset[Event]:
    """From the names of `AscendC::HardEvent`, with spaces between them."""
    pairs = (name.split("_") for name in names.split())
    return frozenset((Pipe[source], Pipe[target]) for source, target in pairs)


_VECTOR_PIPES = frozenset({Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3})
_VECTOR_CORE = CoreKind(_VECTOR_PIPES, frozenset({Memory.UB}), frozenset(permutations(_VECTOR_PIPES, 2)), 2)
_CUBE_CORE = CoreKind(
    pipes=frozenset({Pipe.S, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX}),
    memories=frozenset({Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C, Memory.BT, Memory.FB}),
    events=_events(
        "M_MTE1 MTE1_M M_MTE2 MTE2_M M_FIX FIX_M MTE1_MTE2 MTE2_MTE1 MTE1_MTE3 MTE3_MTE1 "
        "MTE1_FIX FIX_MTE1 MTE2_MTE3 MTE3_MTE2 MTE2_FIX FIX_MTE2 FIX_MTE3"
    ),
    per_block=1,
)
_BETWEEN_UNITS = _events("M_V V_M MTE1_V V_MTE1")


def _unified_core(*lacking: Pipe | Memory, saturated_bytes: int) -> CoreKind:
    events = _CUBE_CORE.events | _VECTOR_CORE.events | _BETWEEN_UNITS
    return CoreKind(
        pipes=(_CUBE_CORE.pipes | _VECTOR_PIPES).difference(lacking),
        memories=(_CUBE_CORE.memories | _VECTOR_CORE.memories).difference(lacking),
        events=frozenset(event for event in events if set(event).isdisjoint(lacking)),
        per_block=1,
        saturated_bytes=saturated_bytes,
    )


_COMMON_PATHS = {
    (Memory.GM, Memory.UB): Pipe.MTE2,
    (Memory.UB, Memory.GM): Pipe.MTE3,
    (Memory.UB, Memory.UB): Pipe.V,
    (Memory.GM, Memory.L1): Pipe.MTE2,
    (Memory.L1, Memory.L0A): Pipe.MTE1,
    (Memory.L1, Memory.L0B): Pipe.MTE1,
}
_FIXPIPE_PATHS = {(Memory.L1, Memory.BT): Pipe.MTE1, (Memory.L0C, Memory.GM): Pipe.FIX}
_BETWEEN_UB_AND_L1 = {(Memory.UB, Memory.L1): Pipe.MTE3, (Memory.L1, Memory.UB): Pipe.MTE1}

DAV_2201 = Arch(
    name="dav-2201",
    other_names=("dav-c220", "dav-c220-vec", "dav-c220-cube"),
    macros={"__NPU_ARCH__": 2201, "__CCE_AICORE__": 220},
    cores={Core.CUBE: _CUBE_CORE, Core.VECTOR: _VECTOR_CORE},
    idle_events=_BETWEEN_UNITS | _events("M_S FIX_S V_V FIX_FIX"),
    copy_pipes=_COMMON_PATHS | _FIXPIPE_PATHS,
    copies_between_cores=((Memory.L0C, Memory.UB), (Memory.UB, Memory.L1)),
    dtypes=(*ALL, I4),
    event_ids=range(6),  # Ids 6 and 7 belong to CANN.
    cross_flag_ids=range(11),  # The other ids belong to SyncAll.
    cross_flag_capacity=15,
    alignments={Memory.L0A: 512, Memory.L0B: 512, Memory.L0C: 1024, Memory.BT: 64, Memory.FB: 128},
    bank_period=512,
    bank_span=64 * KIB,
    select_scratch_bytes=8 * KIB,
    cache_line_bytes=64,
    reserved_bytes=256,
)
"""The Atlas A2 and A3. The other architectures are written as their differences from it."""

DAV_2002 = replace(
    DAV_2201,
    name="dav-2002",
    other_names=("dav-m200", "dav-m200-vec"),
    macros={"__NPU_ARCH__": 2002, "__CCE_AICORE__": 200, "__DAV_M200__": 1},
    cores={
        Core.AI: _unified_core(Pipe.FIX, Memory.BT, Memory.FB, saturated_bytes=4),
        Core.VECTOR: replace(_VECTOR_CORE, per_block=1),
    },
    idle_events=_events("M_S V_V"),
    copy_pipes=_COMMON_PATHS
    | _BETWEEN_UB_AND_L1
    | {(Memory.L0C, Memory.UB): Pipe.V, (Memory.UB, Memory.L0C): Pipe.V},
    copies_between_cores=(),
    dtypes=tuple(dtype for dtype in ALL if dtype is not BF16),
    cross_flag_ids=range(0),
    reserved_bytes=0,
    system_workspace_bytes=2 * MIB,
    copies_only_blocks=True,
    loads_matrices_as_images=False,
    counts_each_repeat=False,
    sorts_proposals=True,
)
"""The Atlas inference series (310P). Its Vector Cores stand apart from its AI Cores."""

DAV_3002 = replace(
    DAV_2201,
    name="dav-3002",
    other_names=("dav-m300",),
    macros={"__NPU_ARCH__": 3002, "__CCE_AICORE__": 300, "__DAV_M300__": 1},
    cores={Core.AI: _unified_core(saturated_bytes=2)},
    idle_events=_events("M_S FIX_S V_V FIX_FIX"),
    copy_pipes=_COMMON_PATHS | _FIXPIPE_PATHS | _BETWEEN_UB_AND_L1 | {(Memory.L0C, Memory.UB): Pipe.FIX},
    copies_between_cores=(),
    cross_flag_ids=range(0),
    select_scratch_bytes=0,
    reserved_bytes=0,
    unreported_workspace_bytes=14 * MIB,
    orders_vector_work=True,
    fills_empty_groups=True,
)
"""The Atlas 200I/500 A2 (310B)."""

DAV_3510 = replace(
    DAV_2201,
    name="dav-3510",
    other_names=("dav-c310", "dav-c310-vec", "dav-c310-cube"),
    macros={"__NPU_ARCH__": 3510, "__CCE_AICORE__": 310, "__DAV_C310__": 1},
    cores={
        Core.CUBE: CoreKind(
            pipes=_CUBE_CORE.pipes - {Pipe.MTE3},
            memories=_CUBE_CORE.memories | {Memory.L0A_MX, Memory.L0B_MX, Memory.SSBUF},
            events=frozenset(event for event in _CUBE_CORE.events if Pipe.MTE3 not in event),
            per_block=1,
        ),
        Core.VECTOR: replace(_VECTOR_CORE, memories=frozenset({Memory.UB, Memory.SSBUF})),
    },
    idle_events=DAV_2201.idle_events | _events("MTE1_MTE3 MTE3_MTE1 FIX_MTE3"),
    copy_pipes=DAV_3002.copy_pipes,
    dtypes=(*DAV_2201.dtypes, *FLOAT8),
    bank_period=256,
    select_scratch_bytes=0,
    reserved_bytes=0,
    pair_flag_ids=range(11),
    mutex_ids=range(28),
    has_copy_loops=True,
    bias_unit_bytes=32,
    scales_shift=False,
    has_nz_l0a=True,
    has_vector_functions=True,
    compile_flags=("-DENABLE_CV_COMM_VIA_SSBUF=true",),  # A copy from UB to L1 then takes the direct path.
    orders_vector_work=True,
    fills_empty_groups=True,
)
"""The Atlas 350 (Ascend 950)."""

ARCHS = (DAV_2201, DAV_2002, DAV_3002, DAV_3510)


def _arch_named(name: str) -> Arch:
    return next(arch for arch in ARCHS if arch.name == name)
