"""The Attend family: a product, a map, a softmax and a second product, in one launch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ascendtile import ir, settings
from ascendtile.hardware import Chip

from ..formulas import Map, Reduce, Tensor, ancestry
from ..fusing import MustStore
from ..launches import IsStored, KernelWriter, Launch, Scheduled
from .attention import Attention, attention_of
from .choosing import Limits, ranked
from .kernel import kernel_of
from .tiling import Tiling

# A tiling's use of UB is only estimated, so narrower bands stand by.
_TILINGS_TRIED = 3


@dataclass(frozen=True, slots=True)
class AttentionKernels:
    attention: Attention

    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        attention = self.attention
        for tiling in tilings(attention, chip, Limits()):
            yield Scheduled(
                kernel_of(tiling, KernelWriter(attention.reads, [attention.result], tiling.blocks))
            )


def tilings(attention: Attention, chip: Chip, limits: Limits) -> Iterator[Tiling]:
    """Best first."""
    found = ranked(attention, chip, limits)
    for tiling in (*found[:1], *sorted(found, key=lambda it: (it.chunk, it.rows))[:_TILINGS_TRIED]):
        yield tiling
        yield from (replace(tiling, band=tiling.band // by) for by in (2, 4) if tiling.band >= by)


def attend(result: Tensor, is_stored: IsStored) -> Launch | None:
    """Attention that the result only needs is stored, before another family takes its second product."""
    open_ = [it for it in ancestry([result], is_stored) if it is result or not is_stored(it)]
    readers: dict[Tensor, list[Tensor]] = defaultdict(list)
    for tensor in open_:
        for operand in tensor.operands:
            readers[operand].append(tensor)
    for product in reversed(list(_second_products(open_))):
        for end in reversed(list(_maps_after(product, readers))):
            attention = attention_of(end, is_stored)
            if attention and ranked(attention, settings.chip(), Limits()):
                if end is not result:
                    raise MustStore(end)
                return Launch(attention.reads, (result,), attention.inlined, AttentionKernels(attention))
    return None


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
        is_product = isinstance(formula, Reduce) and formula.op == "+" and len(operands) > 1
        if is_product and is_weighed:
            yield tensor
        elif is_weighed:
            after_power.add(tensor)
        if isinstance(formula, Reduce) or not after_sum.isdisjoint(operands):
            after_sum.add(tensor)


def _maps_after(tensor: Tensor, readers: dict[Tensor, list[Tensor]]) -> Iterator[Tensor]:
    """The tensor, and the chain of maps of its size that are all that reads it."""
    yield tensor
    match readers[tensor]:
        case [reader] if isinstance(reader.formula, Map) and reader.size == tensor.size:
            yield from _maps_after(reader, readers)
