"""A model as one graph, or as several where planning needs a value that its own nodes compute.

A stage ends before the node that needs such a value. Its outputs are that value and all that later nodes
read, and they are the inputs of the next stage, which is therefore planned when the value is known.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import printable

from ...blaming import blamed
from ...graph import Graph
from ...nodes import Tensor, Value
from ...specialising import Declared, Draft, Specialiser
from .arrays import is_symbolic, map_tensors, sizes_array, type_of
from .asking import Computed
from .building import Builder
from .emitting import Site
from .walking import Opsets, Scope, Walk, all_nodes, look_up


class Model(NamedTuple):
    nodes: Sequence[Any]
    outputs: Sequence[str]
    opsets: Opsets
    weight_bytes: int


@dataclass(frozen=True, slots=True)
class Stage:
    model: Model
    first: int
    """The number of its first node."""
    held: Mapping[str, Any]
    """The operands that it starts with. A string stands for the input of that name."""

    def translate(self, draft: Draft) -> None:
        scope: dict[str, Any] = {}
        b = Builder(draft.graph, scope, self.model.weight_bytes)
        for name, operand in self.held.items():
            scope[name] = b.remember(map_tensors(lambda it: _operand(draft, it), operand), name)
        b.origins |= {it.value.tensor: frozenset([name]) for name, it in draft.graph.inputs.items()}
        walk = Walk(b, self.model.opsets)
        for at in range(self.first, len(self.model.nodes)):
            try:
                walk.add(self.model.nodes[at], scope, (at,))
            except Computed as computed:
                return self._end_before(at, b, scope, computed)
        for name in self.model.outputs:
            with blamed(f"output `{printable(name)}`", None), b.at(Site(name, name, (), 0, ())):
                if (operand := look_up(scope, name)) is None:
                    raise Error(Kind.UNSUPPORTED, "it is an empty optional, and only tensors are delivered")
                value = b.value(operand)
            draft.graph.output(value, name)

    def _end_before(self, at: int, b: Builder, scope: Scope, computed: Computed) -> None:
        later = list(all_nodes(self.model.nodes[at:]))
        needed = {*self.model.outputs, *(name for node in later for name in node.input)}
        needed |= {it.name for node in later for attribute in node.attribute for it in attribute.g.output}
        # The same node may ask again, and then its earlier answers must still be there.
        live = {name: it for name, it in scope.items() if name in needed or name in b.answered}
        passing = _Passing(b)
        held = {name: map_tensors(passing, it) for name, it in {**live, computed.key: computed.value}.items()}
        rest, graph = Stage(self.model, at, held), b.graph
        graph.sequel = Specialiser(graph.name, graph.library, passing.inputs(), rest.translate).graph_for()


def _operand(draft: Draft, held: Any) -> Any:
    if not isinstance(held, str):
        return sizes_array(draft.resolved(held), type_of(held)) if is_symbolic(held) else held
    value = draft.graph.inputs[held].value
    known = draft.values.get(held, value)
    return sizes_array(known, value.dtype) if is_symbolic(known) else known


class _Passing:
    """Makes each value an output of one stage. Arrays stay as they are."""

    def __init__(self, b: Builder) -> None:
        self._b, self._names, self._sizes = b, dict[Tensor, str](), list[Any]()

    def __call__(self, operand: Any) -> Any:
        if not isinstance(operand, Value):
            self._sizes += operand.flat if is_symbolic(operand) else ()
            return operand
        if operand.tensor not in self._names:
            self._names[operand.tensor] = operand.tensor.name
            self._b.graph.output(self._b.value(operand))
            self._sizes += operand.shape
        return self._names[operand.tensor]

    def inputs(self) -> dict[str, Declared]:
        """Those of the next stage. An empty tensor passes each symbol that no other has as an axis."""
        graph: Graph = self._b.graph
        axes = {size for it in graph.outputs.values() for size in it.value.shape}
        for symbol in dict.fromkeys(ir.find(tuple(self._sizes), ir.Var)):
            if symbol not in axes:
                with self._b.at(Site(symbol.name, symbol.name, (), 0, ())):
                    graph.output(self._b.op("BroadcastTo", np.zeros((), "int32"), shape=(symbol, 0)))
        return {name: Declared(it.value.shape, it.value.dtype) for name, it in graph.outputs.items()}
