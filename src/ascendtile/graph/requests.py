"""What to compile for a region. Its symbols are ours, so that a model's names never reach C++."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.diagnostics.wording import node_title
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.ports import Argument, flatten, map_ports, map_sizes
from ascendtile.opdef.specs import OUTPUT_MARK, TensorSpec
from ascendtile.tensor import Symbol

from .choosing import frozen
from .steps import Region, Step, Storage

Sizes = Mapping[ir.Var, int]

# No symbol is 0, since a run with an empty tensor gets kernels of its own.
_symbol = cache(lambda number, typical: Symbol.named(f"n{number}", typical, least=1))


@dataclass(frozen=True, slots=True)
class KernelRequest:
    """One step."""

    operator: Operator
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: Mapping[str, Any]
    subject: str
    node_span: Span | None = None

    @property
    def key(self) -> Hashable:
        values = frozen([spec.value for spec in flatten(self.inputs)])
        return self.operator, self.inputs, self.outputs, frozen(dict(self.attributes)), values

    def with_fixed(self, sizes: Sizes) -> "KernelRequest":
        fix = partial(map_sizes, partial(_with_values, sizes))
        attributes = {name: fix(value) for name, value in self.attributes.items()}
        return replace(self, inputs=fix(self.inputs), outputs=fix(self.outputs), attributes=attributes)


class Slot(NamedTuple):
    """A tensor that enters or leaves a region. Its inputs are numbered first, and then all that it makes."""

    number: int
    spec: TensorSpec
    is_plain: bool
    is_fixed: bool
    literal: bytes | None
    """The one element of a constant, if it is written into the kernels."""


@dataclass(frozen=True, slots=True)
class RegionRequest:
    members: tuple[KernelRequest, ...]
    reads: tuple[tuple[int, ...], ...]
    """The slots that each member reads."""
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    is_plain: bool
    symbols: Mapping[ir.Var, ir.Var]
    """The graph's symbol for each of ours."""

    @property
    def key(self) -> Hashable:
        return tuple(it.key for it in self.members), self.reads, self.inputs, self.outputs, self.is_plain

    def with_fixed(self, sizes: Sizes) -> "RegionRequest":
        """With the values of some of its symbols in their place."""
        inputs, outputs = (
            tuple(it._replace(spec=it.spec.map_sizes(partial(_with_values, sizes))) for it in slots)
            for slots in (self.inputs, self.outputs)
        )
        members = tuple(it.with_fixed(sizes) for it in self.members)
        symbols = {ours: theirs for ours, theirs in self.symbols.items() if ours not in sizes}
        return replace(self, members=members, inputs=inputs, outputs=outputs, symbols=symbols)


def _with_values(sizes: Sizes, size: Any) -> Any:
    return ir.simplify(ir.substitute(size, sizes)) if isinstance(size, ir.Expr) else size


def request_for(region: Region) -> RegionRequest:
    made = [it for step in region.steps for it in flatten(step.outputs)]
    numbers = {storage: at for at, storage in enumerate((*region.inputs, *made))}
    typical = dims.typical_values([it.spec.shape for it in numbers], len(region.steps) > 1)
    renamed: dict[ir.Var, ir.Var] = {}

    def resize(size: Any) -> Any:
        if not isinstance(size, ir.Expr):
            return size
        for symbol in ir.find(size, ir.Var):
            renamed.setdefault(symbol, _symbol(len(renamed), typical.get(symbol, 1)))
        return ir.substitute(size, renamed)

    def slot(storage: Storage) -> Slot:
        # Requests outlive their plan as the keys of a cache, so they must not hold its weights.
        spec = replace(storage.spec, value=None).map_sizes(resize)
        return Slot(numbers[storage], spec, storage.is_plain, storage.is_fixed, _literal(storage, region))

    members = tuple(_member(step, partial(map_sizes, resize)) for step in region.steps)
    reads = tuple(tuple(numbers[use.storage] for use in flatten(step.inputs)) for step in region.steps)
    inputs, outputs = tuple(map(slot, region.inputs)), tuple(map(slot, region.outputs))
    symbols = {ours: theirs for theirs, ours in renamed.items()}
    return RegionRequest(members, reads, inputs, outputs, region.is_plain, symbols)


def _literal(storage: Storage, region: Region) -> bytes | None:
    """A lone step takes even a number from memory, so that one kernel serves a call with any other."""
    is_number = storage.is_constant and storage.producer is None and storage.spec.size == 1
    return storage.data.tobytes() if is_number and len(region.steps) > 1 else None


def _member(step: Step, resized: Callable[[Any], Any]) -> KernelRequest:
    entry, shows, split = step.implementation.entry, step.implementation.shows_value, len(step.inputs)
    held = map_ports(lambda it: it.spec, (*step.inputs, *step.outputs))
    named = (
        _named(argument, port.name + (OUTPUT_MARK if "output" in group else ""), partial(shows, group))
        for (group, port), argument in zip(entry.prototype.groups().items(), held, strict=True)
    )
    tensors, subject = resized(tuple(named)), node_title(step.name, step.op_type)
    attributes = {name: resized(value) for name, value in step.attributes.items()}
    operator = step.implementation.operator
    return KernelRequest(operator, tensors[:split], tensors[split:], attributes, subject, step.span)


def _named(argument: Argument, name: str, keeps_value: Callable[[TensorSpec], bool]) -> Argument:
    if isinstance(argument, tuple):
        return tuple(flatten(_named(spec, f"{name}[{at}]", keeps_value) for at, spec in enumerate(argument)))
    return argument and replace(argument, name=name, value=argument.value if keeps_value(argument) else None)
