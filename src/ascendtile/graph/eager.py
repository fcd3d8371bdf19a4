"""Calling one operator on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascendtile.device.arrays import is_torch_tensor
from ascendtile.library.libraries import Library
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.ports import flatten, map_ports

from .graph import Graph
from .memory import as_array, as_dense
from .planning import plan
from .running import run_plan


def call_operator(operator: Operator, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    """Arrays of rank 4 count as NCHW, so that operators which need named axes can be called."""
    graph = Graph(operator.op_type, Library(operator).without_fallback(operator.op_type))
    feeds: dict[str, Any] = {}
    folded: list[Any] = []

    def value_for(data: Any, is_read: bool) -> Any:
        if isinstance(data, int | float):
            return data
        name, array = f"input{len(feeds)}", as_dense(data)
        format = "NCHW" if array.ndim == 4 else "ND"
        if is_read:
            folded.append(data)
            return graph.constant(as_array(array), format)
        feeds[name] = data if is_torch_tensor(data) else array
        return graph.input(name, array.shape, array.dtype, format)

    values = []
    for index, item in enumerate(inputs):
        is_read = f"input{index}" in operator.entry.value_groups
        is_several = isinstance(item, list | tuple)
        found = [value_for(data, is_read) for data in (item if is_several else flatten([item]))]
        values.append(found if is_several else found[0] if found else None)
    outputs = graph.add_node(operator.op_type, values, attributes)
    for value in flatten(outputs):
        graph.output(value)
    arrays = iter(run_plan(plan(graph), feeds, folded).values())
    results = map_ports(lambda value: next(arrays), outputs)
    return results[0] if len(results) == 1 else results
