"""The switches of a compilation, and what each means when it is left out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple, TypeGuard

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.diagnostics.wording import did_you_mean
from ascendtile.hardware import Chip


class PassConfigKey(str, Enum):
    """The keys of `pass_configs`. Their string values work too."""

    TL_ASCEND_AUTO_SYNC = "tl.ascend_auto_sync"
    TL_ASCEND_MEMORY_PLANNING = "tl.ascend_memory_planning"
    TL_ASCEND_AUTO_CV_COMBINE = "tl.ascend_auto_cv_combine"
    TL_ASCEND_AUTO_CV_SYNC = "tl.ascend_auto_cross_core_sync"
    # Keeps BiSheng's own sync of vector and scalar work, whatever the compile flags say.
    TL_ASCEND_AUTO_SYNC_VS = "tl.ascend_auto_sync_vs"
    # Tails are masked under either value, since their padding would otherwise change results.
    TL_ASCEND_TAIL_MASK = "tl.ascend_tail_mask"
    # Upstream's switches for its own back ends and for GPUs, which change nothing here.
    TL_ASCEND_EXCEPTION_DUMP = "tl.ascend_exception_dump"
    TL_ASCEND_PTO_USE_PIPE_IN_CV_COPY = "tl.ascend_pto_use_pipe_in_cv_copy"
    TL_ASCEND_VECTOR_MASK_REUSE = "tl.ascend_vector_mask_reuse"
    TIR_MERGE_STATIC_SMEM = "tir.merge_static_smem"
    TIR_DISABLE_VECTORIZE = "tir.disable_vectorize"
    TL_DISABLE_TMA_LOWER = "tl.disable_tma_lower"
    TL_DISABLE_WARP_SPECIALIZED = "tl.disable_warp_specialized"
    # Takes the guards off scalar accesses to GM.
    TL_DISABLE_SAFE_MEMORY_ACCESS = "tl.disable_safe_memory_legalize"
    # The optimiser as a whole, and then its passes.
    OPTIMISE = "ascendtile.optimise"
    AVOID_BANK_CONFLICTS = "ascendtile.avoid_bank_conflicts"
    BYPASS_L2 = "ascendtile.bypass_l2"
    DIRECT_COPIES = "ascendtile.direct_copies"
    DROP_BARRIERS = "ascendtile.drop_barriers"
    HOIST_LOADS = "ascendtile.hoist_loads"
    HOIST_TABLES = "ascendtile.hoist_tables"
    LAUNCH_ALONE = "ascendtile.launch_alone"
    LOOP_OVER_BLOCKS = "ascendtile.loop_over_blocks"
    MERGE_ROWS = "ascendtile.merge_rows"
    MULTI_BUFFER = "ascendtile.multi_buffer"
    ORDER_BLOCKS = "ascendtile.order_blocks"
    OVERLAP_CORES = "ascendtile.overlap_cores"
    OVERLAP_DRAIN = "ascendtile.overlap_drain"
    PAD_ROWS = "ascendtile.pad_rows"
    PREFETCH = "ascendtile.prefetch"
    VECTOR_FUNCTIONS = "ascendtile.vector_functions"


SCRATCH_BYTES = 16384
_OPTIMISATIONS = tuple(key for key in PassConfigKey if key.value.startswith("ascendtile."))
_AUTOMATIC = {PassConfigKey.TL_ASCEND_AUTO_SYNC: True, PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True}
"""On a unified core, the work of three cores shares one set of pipes and one UB."""
_LOW_LEVEL = {**_AUTOMATIC, PassConfigKey.OPTIMISE: False}
"""A low-level kernel has no addresses or flags of its own, and has stages only where it asks for them."""


class Alias(NamedTuple):
    """A parameter that shares memory with another in a call."""

    param: ir.Buffer
    other: ir.Buffer
    is_same: bool
    """Whether each index names the same element in both."""


@dataclass(frozen=True, slots=True)
class Options:
    chip: Chip
    auto_sync: bool
    synced_by_hand: bool
    """The kernel's own flags or barriers are why `auto_sync` is off."""
    reuse_memory: bool
    combine: bool | None
    """Whether to share the statements out between the cores. It is None if the user did not say."""
    cross_sync: bool
    cross_synced_by_hand: bool
    guard_scalars: bool
    optimisations: frozenset[PassConfigKey]
    workspaces: frozenset[ir.Buffer]
    """The parameters that hold nothing when the kernel starts."""
    discarded: frozenset[ir.Buffer]
    """The workspaces that nobody reads after the kernel."""
    own_workspaces: frozenset[ir.Buffer] = frozenset()
    """Those that a schedule has declared. The cores use them in the order of the text."""
    upstream_defaults: bool = False
    needs_bisheng_sync: bool = False
    """The kernel asks for its vector and scalar work to be ordered, and `auto_sync` does not do that."""
    aliases: tuple[Alias, ...] = ()
    scratch_bytes: int = SCRATCH_BYTES
    """The room for the temporaries of an op that can take its tile in pieces of any size."""
    takes_spare_room: bool = True
    """Whether such an op takes larger pieces where UB seems to have room to spare."""
    demanded: frozenset[PassConfigKey] = frozenset()
    """The optimisations that the user switched on by name. They warn if they are held back."""
    temporary_bytes: int = 64 * 1024
    """The most for one temporary of a `T.Parallel`. It is lowered if the kernel does not fit."""

    def with_aliases(self, aliases: tuple[Alias, ...]) -> "Options":
        """A tensor that shares its memory is neither empty at the start nor unseen afterwards."""
        shared = {tensor for alias in aliases for tensor in (alias.param, alias.other)}
        return replace(
            self, aliases=aliases, workspaces=self.workspaces - shared, discarded=self.discarded - shared
        )


def is_named_workspace(param: ir.Buffer | ir.Var) -> TypeGuard[ir.Buffer]:
    return isinstance(param, ir.Buffer) and "workspace" in param.name


def read_configs(configs: Mapping[Any, Any] | None) -> dict[PassConfigKey, bool]:
    known = {key.value: key for key in PassConfigKey}
    switches = {}
    for key, value in (configs or {}).items():
        name = str(getattr(key, "value", key))
        if name not in known:
            remedy = did_you_mean(name, known, "{!r}")
            warn(Diagnostic(Kind.CONFIG, f"the pass config {name!r} is unknown, and ignored", remedy=remedy))
        elif value not in (True, False):
            raise Error(Kind.CONFIG, f"the pass config {name} is {value!r}, not True or False")
        else:
            switches[known[name]] = bool(value)
    return switches


def resolve_options(
    kernel: ir.Kernel,
    chip: Chip,
    switches: Mapping[PassConfigKey, bool],
    upstream_defaults: bool = False,
    outputs: Collection[ir.Buffer] = (),
    workspaces: Collection[ir.Buffer] = (),
) -> Options:
    """`outputs` and `workspaces` are the parameters that are allocated for each call."""
    kinds = {type(stmt) for stmt in ir.statements(kernel.body)}

    if kernel.is_low_level:
        switches = {**switches, **_LOW_LEVEL}
    elif chip.arch.is_unified:
        switches = {**switches, **_AUTOMATIC}

    def switch(key: PassConfigKey, default: bool) -> bool:
        return switches.get(key, default and not upstream_defaults)

    auto_sync = switch(PassConfigKey.TL_ASCEND_AUTO_SYNC, not kinds & {ir.Flag, ir.Barrier})
    combine = switches.get(PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE, False if upstream_defaults else None)
    cross_sync = switch(PassConfigKey.TL_ASCEND_AUTO_CV_SYNC, not kinds & {ir.SetCross, ir.WaitCross})
    optimise = auto_sync and switch(PassConfigKey.OPTIMISE, not kinds & {ir.Flag, ir.SetCross})
    # Upstream's cross-core sync knows a workspace by its name, and kernels then put scopes in any order.
    goes_by_name = switches.get(PassConfigKey.TL_ASCEND_AUTO_CV_SYNC) and ir.Scope in kinds
    named = filter(is_named_workspace, kernel.params) if goes_by_name else ()

    def is_on(key: PassConfigKey) -> bool:
        # Padding moves no work between pipes, so it needs no automatic sync.
        if key is PassConfigKey.PAD_ROWS:
            return switches.get(key, switches.get(PassConfigKey.OPTIMISE, True))
        return auto_sync and switches.get(key, optimise)

    return Options(
        chip=chip,
        auto_sync=auto_sync,
        synced_by_hand=not auto_sync and switch(PassConfigKey.TL_ASCEND_AUTO_SYNC, True),
        reuse_memory=switch(PassConfigKey.TL_ASCEND_MEMORY_PLANNING, auto_sync),
        combine=combine,
        cross_sync=cross_sync and not (upstream_defaults and not combine),
        cross_synced_by_hand=not cross_sync and switch(PassConfigKey.TL_ASCEND_AUTO_CV_SYNC, True),
        guard_scalars=not switches.get(PassConfigKey.TL_DISABLE_SAFE_MEMORY_ACCESS),
        optimisations=frozenset(filter(is_on, _OPTIMISATIONS)),
        workspaces=frozenset({*outputs, *workspaces, *named}),
        discarded=frozenset(workspaces) - frozenset(outputs),
        own_workspaces=frozenset(kernel.workspaces),
        upstream_defaults=upstream_defaults,
        needs_bisheng_sync=not auto_sync and switches.get(PassConfigKey.TL_ASCEND_AUTO_SYNC_VS, False),
        demanded=frozenset(key for key in _OPTIMISATIONS if switches.get(key)),
    )
