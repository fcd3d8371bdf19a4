"""Chooses each node's combination: dtypes in graph order, then formats outwards from heavy operators."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error
from ascendtile.diagnostics.wording import printable
from ascendtile.opdef.findings import Findings
from ascendtile.opdef.layouts import HEAVY_FORMATS
from ascendtile.opdef.ports import flatten
from ascendtile.opdef.specs import TensorSpec

from .graph import Graph
from .nodes import Node, Tensor
from .precision import FLOATS, Precision
from .support import Candidate, Support, find_support


@dataclass(slots=True)
class Choice:
    support: Support
    candidate: Candidate
    format_from: str = ""
    """The name of the node, input or output whose heavy format propagated to this node."""


def frozen(value: Any) -> Any:
    """A key that is equal for equal attributes or constants."""
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    if isinstance(value, dict):
        return frozen(sorted(value.items()))
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else (type(value), value)


def choose(graph: Graph, mode: Precision) -> dict[Node, Choice]:
    """Choose a combination for each node. All unsupported nodes are reported in one error."""
    findings, choices = Findings(), dict[Node, Choice]()
    supports: dict[Hashable, Support] = {}
    produced: dict[Tensor, str] = {}
    for node in graph.nodes:
        inputs = flatten(node.inputs)
        computed = (
            produced.get(value.tensor, value.dtype) for value in inputs if not value.tensor.is_constant
        )
        arriving = next((dtype for dtype in computed if dtype in FLOATS), "")
        key = (*_signature(node, graph), arriving)
        try:
            support = supports.get(key) or find_support(node, graph.library, mode, arriving)
        except Error as error:
            findings.add(error)
            continue
        supports[key] = support
        choices[node] = Choice(support, _nearest_to_origin(node, support))
        for value, spec in zip(flatten(node.outputs), flatten(choices[node].candidate.outputs), strict=True):
            produced[value.tensor] = spec.dtype
    findings.raise_errors()
    _propagate_heavy_formats(graph, choices)
    return choices


def _signature(node: Node, graph: Graph) -> tuple[Hashable, ...]:
    """Everything that a node's support depends on, so that identical nodes are matched only once."""
    inputs = flatten(node.inputs)
    reads_values = any(each.entry.value_groups for each in graph.library.implementations(node.op_type))
    reads_settings = graph.library.has_users(node.op_type)
    constants = tuple(
        frozen(it.spec.value)
        if reads_values or (reads_settings and it.spec.is_setting)
        else it.tensor.is_constant
        for it in inputs
    )
    outputs = tuple(value.spec for value in flatten(node.outputs))
    return node.op_type, node.views, outputs, frozen(dict(node.attributes)), constants, node.keeps_float32


def _is_anchor(support: Support) -> bool:
    """Whether a node must take a heavy format, which then propagates to its neighbours."""
    return support.implementation.prefers_heavy_formats and any(map(_has_heavy_format, support.candidates))


def _has_heavy_format(candidate: Candidate) -> bool:
    return any(spec.is_heavy for spec in candidate.specs)


def _nearest_to_origin(node: Node, support: Support) -> Candidate:
    """For each tensor in turn, keep the combinations that leave its format unchanged, if there are any."""
    left = [each for each in support.candidates if _has_heavy_format(each) or not _is_anchor(support)]
    values, inputs = node.values, len(flatten(node.inputs))
    for place in sorted(range(len(values)), key=lambda at: (at >= inputs, values[at].tensor.is_constant)):
        if len(left) > 1:
            left = [each for each in left if each.specs[place].format == values[place].spec.format] or left
    return left[0]


def _propagate_heavy_formats(graph: Graph, choices: dict[Node, Choice]) -> None:
    """Propagate breadth first, to producers and consumers. Each node and tensor is visited once."""
    users: dict[Tensor, list[tuple[Node, int]]] = defaultdict(list)
    for node in graph.nodes:
        for place, value in enumerate(node.values):
            users[value.tensor].append((node, place))
    settled = {node for node, choice in choices.items() if _is_anchor(choice.support)}
    pending = deque(_sources(graph, choices, settled))
    while pending:
        tensor, format, source = pending.popleft()
        for node, place in users.pop(tensor, ()):
            if node in settled:
                continue
            choice = choices[node]
            able = [each for each in choice.support.candidates if each.specs[place].format == format]
            if able:
                choice.candidate = max(able, key=lambda each: _score(each.specs, format))
                choice.format_from = source
                settled.add(node)
                pending.extend(_heavy_tensors(node, choice.candidate, source))


def _sources(
    graph: Graph, choices: dict[Node, Choice], anchors: set[Node]
) -> Iterator[tuple[Tensor, str, str]]:
    for node in graph.nodes:
        if node in anchors:
            yield from _heavy_tensors(node, choices[node].candidate, printable(node.name))
    for name, terminal in (*graph.inputs.items(), *graph.outputs.items()):
        if terminal.format in HEAVY_FORMATS:
            yield terminal.value.tensor, terminal.format, printable(name)


def _heavy_tensors(node: Node, candidate: Candidate, source: str) -> Iterator[tuple[Tensor, str, str]]:
    for value, spec in zip(node.values, candidate.specs, strict=True):
        if spec.is_heavy:
            yield value.tensor, spec.format, source


def _score(specs: Sequence[TensorSpec], format: str) -> int:
    """FE's score for a combination, given the format that is propagating."""

    def weight(spec: TensorSpec) -> int:
        if spec.format == format:
            return 2000
        if spec.is_heavy:
            return 200
        return 100 if spec.format == spec.origin_format else 1

    return sum(map(weight, specs))
