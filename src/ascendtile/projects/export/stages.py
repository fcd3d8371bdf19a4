"""An operator's launches as the stages of one kernel, since a CANN operator has only one.

All cores wait for each other between two stages, and what passes between them lies in the workspace.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ascendtile import ir
from ascendtile.codegen.program import generate_function, kernel_type
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core, Memory, find_dtype
from ascendtile.jit.lowering import lower, lower_with, parsed
from ascendtile.language.values import unwrap
from ascendtile.opdef.scheduling import FusedKernel
from ascendtile.opdef.specs import Launch, PinnedKernel
from ascendtile.passes import PassConfigKey

FUNCTION = "ascendtile_function"
"""Stands for the name in a stage's code."""
_FLAG_IDS = range(16)
_CANNS_FLAG = _FLAG_IDS[-1]
_GRID_MODE = 0


class Place(NamedTuple):
    """Where a tensor lies: in a port or in a scratch tensor of this number, from a byte on."""

    is_scratch: bool
    number: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Stage:
    kernel: ir.Kernel
    code: str
    tensors: tuple[Place, ...]
    blocks: ir.Int
    """In the symbols of the case."""

    @property
    def uses_data_cache(self) -> bool:
        accesses = ir.find(self.kernel.body, ir.Load), ir.find(self.kernel.body, ir.Store)
        return any(it.buffer.memory is Memory.GM for each in accesses for it in each)


class Stages:
    """`places` has the ports' numbers by their names, and `symbols` the sizes that the inputs give."""

    def __init__(
        self,
        launches: Sequence[Launch],
        places: Mapping[str, int],
        symbols: Sequence[ir.Var],
        helpers: set[str],
    ) -> None:
        self._places = {name: Place(False, at) for name, at in places.items()}
        self._symbols = {it.name: it for it in symbols}
        self._helpers, self._is_one = helpers, len(launches) == 1
        self.scratch: list[tuple[int, tuple[ir.Int, ...]]] = []
        """The bytes of an element, and the shape, of each tensor in the workspace."""
        self.each = [self._stage(it) for it in launches]
        named = dict.fromkeys(symbol.name for it in self.each for symbol in it.kernel.symbols)
        self.symbols = [self._symbols[name] for name in named]

    @property
    def is_on_vector_cores(self) -> bool:
        return all(it.kernel.only_core is Core.VECTOR for it in self.each)

    @property
    def is_unified(self) -> bool:
        return self.each[0].kernel.only_core is Core.AI

    @property
    def kernel_type(self) -> str | None:
        """Cores can wait for each other only in a mixed launch, even one with no cube core."""
        if self._is_one or self.is_unified:
            return kernel_type(self.each[0].kernel)
        return "KERNEL_TYPE_MIX_AIV_1_0" if self.is_on_vector_cores else "KERNEL_TYPE_MIX_AIC_1_2"

    def _stage(self, launch: Launch) -> Stage:
        fused = launch.kernel if isinstance(launch.kernel, FusedKernel) else None
        kernel = self._lowered(launch)
        _check_cross_flags(kernel, self._is_one)
        own = (it for it in kernel.symbols if not fused and it not in self._symbols.values())
        if unknown := next(own, None):
            cause = f"the kernel has its own symbol {unknown.name}, which no input's shape gives"
            raise Error(Kind.BINDING, cause, kernel.span, remedy="take the sizes from the tensors' specs")
        # A fused kernel may have been made for an earlier launch, with symbols of the same names.
        ours = {it: self._symbols[it.name] for it in kernel.symbols}
        tensors = []
        for spec, start in zip(
            launch.tensors, fused.starts if fused else [0] * len(launch.tensors), strict=True
        ):
            item = int(find_dtype(spec.dtype).bytes)
            if spec.name not in self._places:
                self._places[spec.name] = self._new_scratch(item, unwrap(spec.shape))
            tensors.append(self._places[spec.name]._replace(offset=start * item))
        for it in (*kernel.params, *kernel.workspaces)[len(tensors) :]:
            assert isinstance(it, ir.Buffer)
            tensors.append(self._new_scratch(it.dtype.bytes, ir.substitute(it.shape, ours)))
        code = generate_function(kernel, FUNCTION, self._helpers, takes_block=not self._is_one)
        return Stage(kernel, code, tuple(tensors), ir.substitute(kernel.blocks, ours))

    def _new_scratch(self, item: int, shape: tuple[ir.Int, ...]) -> Place:
        self.scratch.append((item, shape))
        return Place(True, len(self.scratch) - 1)

    def _lowered(self, launch: Launch) -> ir.Kernel:
        if isinstance(launch.kernel, FusedKernel):
            lowered = launch.kernel.step.kernel.artifact.lowered
        elif isinstance(launch.kernel, PinnedKernel):
            lowered = lower(launch.kernel.prim_func).lowered
        else:
            _check_parameters(launch)
            lowered = lower(launch.kernel).lowered
        if self._is_one:
            return lowered.kernel
        if lowered.kernel.is_low_level:
            cause = "this kernel declares a tensor in another size or dtype than was inferred"
            raise Error(Kind.UNSUPPORTED, cause, lowered.kernel.span)
        written, own = lowered.stages[0][1], lowered.options
        # A core may take several blocks, so each passes its tiles through a workspace of its own.
        options = replace(own, optimisations=own.optimisations - {PassConfigKey.DIRECT_COPIES})
        if lowered.kernel.threads == 1 and lowered.kernel.only_core is not Core.AI:
            # Each block of the one launch has two vector cores, and its cube core waits for both.
            lowered = lower_with(replace(written, threads=2), options).lowered
        elif any(buffer.is_shared for buffer in lowered.kernel.addresses):
            lowered = lower_with(written, options).lowered
        # What an earlier stage has written may be only in L2.
        return replace(lowered.kernel, uncached=())


def _check_parameters(launch: Launch) -> None:
    kernel = parsed(launch.kernel)
    if any(isinstance(param, ir.Var) for param in kernel.params) or len(kernel.params) < len(launch.tensors):
        raise Error(
            Kind.ARGUMENT, "an operator's kernel must take its tensors, and then only workspaces", kernel.span
        )


def _check_cross_flags(kernel: ir.Kernel, is_alone: bool) -> None:
    for node in ir.statements(kernel.body):
        if isinstance(node, ir.SetCross | ir.WaitCross) and _may_be(node.id, _CANNS_FLAG):
            cause = f"CANN sets cross flag {_CANNS_FLAG} as a project's kernel starts, so waits pass early"
            raise Error(Kind.UNSUPPORTED, cause, node.span, remedy="use a lower id")
        is_grid_wide = isinstance(node, ir.SetCross) and node.mode == _GRID_MODE
        if not is_alone and (is_grid_wide or isinstance(node, ir.SyncAll | ir.Forever)):
            cause = (
                "this kernel's blocks may wait for each other, so it cannot share a launch with the others"
            )
            raise Error(Kind.UNSUPPORTED, cause, node.span, remedy="divide it into two kernels here")


def _may_be(id_: ir.Int, number: int) -> bool:
    """Whether a flag's id may be `number`. One whose bounds leave the ids' range is taken for unknown."""
    low, high = ir.bounds(id_)
    return low <= number <= high and high in _FLAG_IDS
