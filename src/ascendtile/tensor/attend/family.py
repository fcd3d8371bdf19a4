"""Finds attention among the formulas, and gives its launch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, Memory
from ascendtile.language import PrimFunc

from ..formulas import Map, Reduce, Tensor, ancestry
from ..fusing import MustStore
from ..launches import IsStored, KernelWriter, Launch, Scheduled
from .attention import Attention
from .choosing import Limits, timed
from .kernel import kernel_of
from .matching import bare_factors
from .recognising import attentions_of
from .tiling import Tiling

_SMALL_TILINGS = 2
KEY_BOUNDS = 64, 128, 192, 256, 384, 512, 1024
"""A band holds as many rows as fit at the bound, and one step takes all the keys."""


@dataclass(frozen=True, slots=True)
class AttentionKernels:
    best: Tiling

    def most_keys(self, keys: int) -> int | None:
        """The bound on the keys that suits a call with so many, if it is well below this kernel's own."""
        most = next((it for it in KEY_BOUNDS if keys <= it), None)
        return most if most and 2 * most <= self.best.attention.key.high + 1 else None

    def chosen_again(self, most_keys: int | None) -> "AttentionKernels":
        """For the sizes that are now typical, and for calls with no more keys than these."""
        best = _best([replace(self.best.attention, most_keys=most_keys)], Limits())
        return AttentionKernels(best) if best else self

    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        attention = self.best.attention
        for tiling in self._tilings(chip):
            writer = KernelWriter(attention.reads, [attention.result], tiling.blocks)
            yield Scheduled(kernel_of(tiling, writer))

    def _tilings(self, chip: Chip) -> Iterator[Tiling]:
        """The use of UB is only estimated, so narrower bands and shorter chunks stand by."""
        yield from _narrowing(self.best)
        others = (tiling for _, tiling in timed(self.best.attention, chip, Limits()))
        for tiling in sorted(others, key=lambda it: (it.chunk, it.rows))[:_SMALL_TILINGS]:
            yield from _narrowing(tiling)


def _narrowing(tiling: Tiling) -> Iterator[Tiling]:
    return (replace(tiling, band=tiling.band // by) for by in (1, 2, 4) if tiling.band >= by)


def _best(attentions: Sequence[Attention], limits: Limits) -> Tiling | None:
    found = [
        (cycles - attention.saved_cycles, tiling)
        for attention in attentions
        for cycles, tiling in timed(attention, settings.chip(), limits)
    ]
    return min(found, key=lambda it: it[0])[1] if found else None


def attend(result: Tensor, is_stored: IsStored) -> Launch | None:
    """Attention that the result only needs is stored, before another family takes its second product."""
    unstored = [it for it in ancestry([result], is_stored) if it is result or not is_stored(it)]
    readers: dict[Tensor, list[Tensor]] = defaultdict(list)
    for tensor in unstored:
        for operand in tensor.operands:
            readers[operand].append(tensor)
    for product in reversed(list(_second_products(unstored))):
        for end in reversed(list(_maps_after(product, readers))):
            if tiling := _best(attentions_of(end, is_stored), Limits()):
                if end is not result:
                    raise MustStore(end)
                return Launch(
                    tiling.attention.reads, (result,), tiling.attention.inlined, AttentionKernels(tiling)
                )
    return None


def prim_func_of(inputs: Sequence[Tensor], result: Tensor, limits: Limits) -> PrimFunc:
    """The kernel of attention that reads nothing but these inputs. Its parameters keep their shapes."""
    tiling = _best(
        [it for it in attentions_of(result, inputs.__contains__) if set(it.reads) <= set(inputs)], limits
    )
    if tiling is None:
        raise Error(Kind.UNSUPPORTED, "no tiles of these sizes fit the chip, or there is only one key")
    writer = KernelWriter(inputs, [result], tiling.blocks)
    writer.params = {it: ir.Buffer(it.name, it.shape, it.dtype, Memory.GM, it.span) for it in writer.params}
    return kernel_of(tiling, writer)


def _second_products(tensors: list[Tensor]) -> Iterator[Tensor]:
    """The sums of products that come after a power, which comes after another such sum."""
    after_sum: set[Tensor] = set()
    after_power: set[Tensor] = set()
    for tensor in tensors:
        formula, operands = tensor.formula, tensor.operands
        if not isinstance(formula, Map | Reduce) or tensor.size == 0:
            continue
        has_power = any(it.op == "exp" for it in ir.find(formula.value, ir.Unary))
        is_weighed = not after_power.isdisjoint(operands) or (
            has_power and not after_sum.isdisjoint(operands)
        )
        factors = [it for it in bare_factors(formula.value) if not isinstance(it, ir.Const)]
        is_product = isinstance(formula, Reduce) and formula.op == "+" and len(factors) > 1
        if is_product and is_weighed:
            yield tensor
        elif is_weighed:
            after_power.add(tensor)
        if is_product or not after_sum.isdisjoint(operands):
            after_sum.add(tensor)


def _maps_after(tensor: Tensor, readers: dict[Tensor, list[Tensor]]) -> Iterator[Tensor]:
    """The tensor, and the chain of maps of its size that are all that reads it."""
    yield tensor
    match readers[tensor]:
        case [reader] if isinstance(reader.formula, Map) and reader.size == tensor.size:
            yield from _maps_after(reader, readers)
