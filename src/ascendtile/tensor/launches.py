"""What a family of schedules gives the planner: a group of formulas, and the kernel that computes them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ascendtile import ir, settings
from ascendtile.diagnostics import Span
from ascendtile.hardware import Chip, Memory
from ascendtile.hardware.dtypes import I32
from ascendtile.language import PrimFunc

from .formulas import Tensor, check_storable
from .sizes import is_symbol

IsStored = Callable[[Tensor], bool]


@dataclass(frozen=True, slots=True, eq=False)
class Launch:
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]
    inlined: frozenset[Tensor]
    """Every tensor that it computes, whether it stores it or not."""
    kernels: Callable[[Chip], Iterator["Scheduled"]]
    """Gives kernels for it, best first. The first that fits the chip is taken."""
    stage_of: tuple["Launch", int] | None = None
    """If a schedule has divided a launch into several: that launch, and which of them this is."""


@dataclass(frozen=True, slots=True)
class Scheduled:
    """The parameters are the launch's reads, then its writes, and then any workspaces. All are flat."""

    func: PrimFunc
    pass_configs: Mapping[str, Any] | None = None


class Family(Protocol):
    def __call__(self, result: Tensor, is_stored: IsStored) -> Launch | None:
        """The launch that ends in this tensor, if it is the family's. This may raise `MustStore`."""


def share_of(total: Any, members: int, member: Any) -> tuple[Any, Any]:
    """The first of a run of items, and their number."""
    each, extra = ir.simplify(total // members), ir.simplify(total % members)
    return member * each + ir.minimum(member, extra), each + ir.select(member < extra, 1, 0)


def busy_cores(tiles: ir.Int, cores: int) -> Any:
    """A call whose symbolic sizes give few tiles starts only the cores that get one."""
    return ir.simplify(ir.maximum(ir.minimum(tiles, cores), 1))


def blocks_for(cores: ir.Int) -> Any:
    """The blocks that have so many vector units."""
    return ir.ceil_div(cores, settings.chip().vectors_per_block)


class KernelWriter:
    """Collects a launch's parameters and statements."""

    def __init__(self, reads: Sequence[Tensor], writes: Sequence[Tensor], blocks: ir.Int) -> None:
        self.span = next((it.span for it in writes if it.span), Span("", 0))
        self.name = re.sub(r"\W", "_", "_".join(dict.fromkeys(it.name for it in writes))[:48], flags=re.ASCII)
        self.b, self.blocks = ir.Builder(self.span), blocks
        self.vectors = settings.chip().vectors_per_block
        self.cid, self.vid = ir.counter("cid", blocks), ir.Var("vid", I32, 0, self.vectors - 1)
        self.params = {it: self._parameter(it) for it in (*reads, *writes)}
        self.workspaces: list[ir.Buffer] = []

    @property
    def core(self) -> Any:
        """The number of a vector unit in the whole launch."""
        return self.cid * self.vectors + self.vid

    def _parameter(self, tensor: Tensor) -> ir.Buffer:
        check_storable(tensor)
        return ir.Buffer(tensor.name, (tensor.size,), tensor.dtype, Memory.GM, tensor.span)

    def finish(self, threads: int | None = None) -> PrimFunc:
        params, threads = (*self.params.values(), *self.workspaces), 1 if self.vectors == 1 else threads
        body = self.b.finish()
        named = ir.variables((body, self.blocks, *(it.shape for it in (*params, *ir.buffers_in(body)))))
        symbols = sorted(filter(is_symbol, named - ir.declared_in(body)), key=lambda it: it.name)
        kernel = ir.Kernel(
            self.name, params, tuple(symbols), self.blocks, self.cid, self.vid, body, self.span, threads
        )
        return PrimFunc(replace(kernel, is_from_formulas=True))
