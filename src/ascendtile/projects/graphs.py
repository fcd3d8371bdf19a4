"""A project's operator as the graph engine sees it."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.language.values import unwrap
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import REFUSED_BY_CHECK, Operator
from ascendtile.opdef.ports import Argument, flatten
from ascendtile.opdef.specs import Prebuilt, TensorSpec

from .nodes import Groups, HostNode, HostTensor, with_source
from .operator import ProjectOperator

# Shapes are inferred for symbols by trying these sizes: multiples of a fractal, and sizes that are not.
_TRIAL_SIZES = ((96, 64), (352, 160), (37, 46))
_MOST_TERMS = 3


def as_operator(project: ProjectOperator) -> Operator:
    definition = project.definition

    def factory(*tensors: Argument, **attributes: Any) -> _Kernel:
        return _Kernel(project, [len(flatten([port])) for port in tensors], attributes)

    check = partial(_check, project) if "support" in definition.functions else None
    return Operator(
        definition.prototype,
        definition.combinations,
        factory,
        partial(_infer, project),
        definition.settings,
        check,
        span=definition.span,
    )


@dataclass(frozen=True, slots=True)
class _Kernel(Prebuilt):
    """The tiling function runs when the sizes are known, and chooses the build."""

    project: ProjectOperator
    counts: Sequence[int]
    """The number of tensors in each port."""
    attributes: Mapping[str, Any]

    def run(self, specs: Sequence[TensorSpec], arrays: Sequence[Any]) -> None:
        definition, ends = self.project.definition, itertools.accumulate(self.counts)
        parts = [slice(end - count, end) for end, count in zip(ends, self.counts, strict=True)]
        memory = [arrays[part] for part in parts]
        node = _node(self.project, [tuple(specs[part]) for part in parts], self.attributes, {}, memory)
        self._confirm_shapes(node)
        fresh = [
            at for at, output in enumerate(definition.outputs) if definition.updated_input(output) is None
        ]
        self.project.launch(self.project.plan(node), memory, fresh)

    def _confirm_shapes(self, node: HostNode) -> None:
        planned = [tensor.origin_shape for group in node.outputs for tensor in group]
        blank = tuple(tuple(HostTensor() for _ in group) for group in node.outputs)
        if (inferred := self.project.planner.infer_shapes(replace(node, outputs=blank))) != planned:
            cause = f"InferShape gives {inferred} for these sizes, but the plan has {planned}"
            raise dims.Undecided(cause)


def _node(
    project: ProjectOperator,
    ports: Sequence[Argument],
    attributes: Mapping[str, Any],
    sizes: Mapping[ir.Var, int],
    memory: Sequence[Sequence[Any]] = (),
) -> HostNode:
    """`ports` are the inputs, and perhaps the outputs after them."""
    definition = project.definition
    groups = []
    for at, (item, port) in enumerate(zip((*definition.inputs, *definition.outputs), ports, strict=False)):
        specs = flatten([port])
        values = memory[at] if memory else [spec.value for spec in specs]
        tensors = (_tensor(spec, sizes) for spec in specs)
        groups.append(
            tuple(
                tensor if value is None else with_source(tensor, item, np.asarray(value).tobytes)
                for tensor, value in zip(tensors, values, strict=True)
            )
        )
    count = len(definition.inputs)
    outputs: Groups = tuple(groups[count:]) or ((),) * len(definition.outputs)
    return HostNode(tuple(groups[:count]), outputs, attributes)


def _tensor(spec: TensorSpec, sizes: Mapping[ir.Var, int]) -> HostTensor:
    shape, origin = (
        tuple(int(ir.evaluate(unwrap(size), dict(sizes))) for size in each)
        for each in (spec.shape, spec.origin_shape)
    )
    return HostTensor(spec.dtype, spec.format, shape, spec.origin_format, origin)


def _trials(ports: Sequence[Argument]) -> list[dict[ir.Var, int]]:
    sizes = tuple(unwrap(size) for spec in flatten(ports) for size in spec.origin_shape)
    symbols = list(dict.fromkeys(ir.find(sizes, ir.Var)))
    trials = [
        {symbol: first + step * at**2 + step * at for at, symbol in enumerate(symbols)}
        for first, step in _TRIAL_SIZES
    ]
    return trials if symbols else [{}]


def _infer(project: ProjectOperator, /, *inputs: Argument, **attributes: Any) -> Any:
    definition, trials = project.definition, _trials(inputs)
    if any(output.shape_is_computed for output in definition.outputs):
        cause = f"a graph needs its shapes in advance, and the kernel of {definition.op_type} computes one"
        raise Error(Kind.UNSUPPORTED, cause, definition.span)
    found = [_infer_at(project, _node(project, inputs, attributes, sizes)) for sizes in trials]
    specs = flatten(inputs)
    known = [unwrap(size) for spec in specs for size in spec.origin_shape]

    def result(tried: Sequence[HostTensor]) -> TensorSpec:
        if len({len(tensor.shape) for tensor in tried}) > 1:
            raise dims.Undecided(f"the rank of the output of {definition.op_type} depends on a symbolic size")
        shape = [
            _explain(values, known, trials)
            for values in zip(*(tensor.shape for tensor in tried), strict=True)
        ]
        dtype = tried[0].dtype
        return specs[0].like(shape, dtype) if specs else TensorSpec(tuple(shape), dtype or "float32")

    ports = [tuple(map(result, zip(*groups, strict=True))) for groups in zip(*found, strict=True)]
    results = [
        port if output.is_list else port[0] for output, port in zip(definition.outputs, ports, strict=True)
    ]
    return results[0] if len(results) == 1 else results


def _infer_at(project: ProjectOperator, node: HostNode) -> Groups:
    """Where the project infers no dtype, a combination that has the inputs' dtypes gives it."""
    outputs = project.infer(node)
    inputs = tuple(tuple(replace(tensor, format="") for tensor in group) for group in node.inputs)
    with suppress(Error):
        return project.planner.choose(HostNode(inputs, outputs, node.attributes))[0].outputs
    return outputs


def _explain(values: Sequence[int], known: Sequence[Any], trials: Sequence[Mapping[ir.Var, int]]) -> Any:
    """An expression of the inputs' sizes that has these values. Each run confirms it."""
    if len(set(values)) == 1:
        return values[0]
    for term in _terms([size for size in known if not isinstance(size, int)]):
        points = [ir.evaluate(term, dict(sizes)) for sizes in trials]
        scale = (values[1] - values[0]) // (points[1] - points[0] or 1)
        offset = values[0] - scale * points[0]
        if all(scale * point + offset == value for point, value in zip(points, values, strict=True)):
            return ir.simplify(term * scale + offset)
    raise dims.Undecided("InferShape's result is no sum or product of the symbolic sizes")


def _terms(sizes: Sequence[Any]) -> Iterator[Any]:
    for count in range(1, _MOST_TERMS + 1):
        for chosen in itertools.combinations(sizes, count):
            yield from (math.prod(chosen), sum(chosen))


def _check(project: ProjectOperator, /, *ports: Argument, **attributes: Any) -> tuple[bool, str]:
    answer = project.planner.ask(
        "support", _node(project, ports, attributes, _trials(ports)[0]), may_fail=True
    )
    try:
        verdict = dict(json.loads(answer["result"]))
    except (ValueError, TypeError):
        verdict = {}
    is_supported = not answer["status"] and str(verdict.get("ret_code", "1")) != "0"
    return is_supported, str(verdict.get("reason") or REFUSED_BY_CHECK)
