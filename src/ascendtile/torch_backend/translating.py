"""From a graph of torch's core operators, and one call's sizes, to a program of formulas."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.hardware import DType, find_dtype
from ascendtile.tensor import Program, Tensor, compute, placeholder
from ascendtile.tensor.formulas import written_at

from . import elementwise, reductions, views
from .rules import RULES, Result

# Each of these fills the table when it is imported.
_FAMILIES = elementwise, reductions, views
_TORCH = str(Path(torch.__file__).parent)
_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)


def span_of(node: torch.fx.Node) -> Span | None:
    """The user's innermost line."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    return next(
        (Span(file, int(line)) for file, line in reversed(frames) if not file.startswith(_TORCH)), None
    )


def _name_of(node: torch.fx.Node) -> str | None:
    """None for Python's own work on sizes and tuples."""
    return node.target.overloadpacket.__name__ if isinstance(node.target, torch._ops.OpOverload) else None


def check_operators(graph: torch.fx.Graph) -> None:
    for node in graph.nodes:
        if isinstance(node.target, torch._ops.OperatorBase) and not _is_known(node):
            raise Error(Kind.UNSUPPORTED, f"the operator {node.target} cannot be compiled", span_of(node))


def _is_known(node: torch.fx.Node) -> bool:
    name = _name_of(node) or ""
    return node.target.namespace in ("aten", "prims") and (name in RULES or name.startswith("sym_"))


def _computed_in(dtype: torch.dtype) -> DType:
    """The chip has no float64, so such values within a graph are computed in float32."""
    return find_dtype(torch.float32 if dtype is torch.float64 else dtype)


def _check_stored(tensor: Any, role: str, span: Span | None) -> None:
    if torch.is_tensor(tensor) and tensor.dtype is torch.float64:
        cause = f"{role} is float64, which the chip lacks"
        raise Error(Kind.TYPE, cause, span, remedy="convert it with .float()")


def storage_of(tensor: torch.Tensor) -> torch.Tensor:
    """The elements from a view's first to its last, without a copy."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.detach().as_strided((length,), (1,))


class Translation:
    """Call it with arguments of the sizes, strides and dtypes that it was made for."""

    def __init__(self, module: torch.fx.GraphModule, arguments: Sequence[Any]) -> None:
        # Each node has two values: a tensor without data, from which torch gives the sizes, and a formula.
        self._shapes: dict[torch.fx.Node, Any] = {}
        self._formulas: dict[torch.fx.Node, Any] = {}
        self._inputs: list[Tensor] = []
        self._constants: list[torch.Tensor] = []
        nodes = module.graph.find_nodes
        for node, argument in zip(nodes(op="placeholder"), arguments, strict=True):
            self._take(node, argument)
        for node in nodes(op="get_attr", sort=True):
            self._constants.append(getattr(module, node.target))
            self._take(node, self._constants[-1])
        for node in module.graph.nodes:
            if node.op == "call_function":
                self._translate(node)
        returned = nodes(op="output")[0].args[0]
        for node in nodes(op="output")[0].all_input_nodes:
            _check_stored(self._shapes[node], "a result", span_of(node))
        self._results = torch.fx.map_arg(returned, self._shapes.__getitem__)
        stored = [self._in_memory_order(it) for it in returned if isinstance(self._formulas.get(it), Tensor)]
        self.program = Program(self._inputs, stored)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        tensors = [storage_of(it) for it in (*arguments, *self._constants) if torch.is_tensor(it)]
        made = iter(self.program(*tensors))
        return [_viewed_as(next(made), it) if torch.is_tensor(it) else it for it in self._results]

    def _take(self, node: torch.fx.Node, argument: Any) -> None:
        if not torch.is_tensor(argument):
            self._shapes[node] = self._formulas[node] = argument
            return
        strides, span = argument.stride(), next(filter(None, map(span_of, node.users)), None)
        _check_stored(argument, "an input", span)
        self._shapes[node] = torch.empty_strided(argument.shape, strides, dtype=argument.dtype, device="meta")
        with written_at(span), located(span):
            flat = placeholder(node.name, storage_of(argument).shape, argument.dtype)
            self._formulas[node] = compute(
                argument.shape,
                lambda *at: flat[sum(it * by for it, by in zip(at, strides, strict=True))],
                name=node.name,
            )
        self._inputs.append(flat)

    def _translate(self, node: torch.fx.Node) -> None:
        args, options = torch.fx.map_arg((node.args, node.kwargs), self._shapes.__getitem__)
        on_no_device = {"device": "meta"} if "device" in options else {}
        shape = self._shapes[node] = node.target(*args, **{**options, **on_no_device})
        args, options = torch.fx.map_arg((node.args, node.kwargs), self._formulas.__getitem__)
        name, first = _name_of(node), next(iter(pytree.tree_leaves(shape)), None)
        if name is None:
            self._formulas[node] = node.target(*args, **options)
        elif first is None or not torch.is_tensor(first):
            self._formulas[node] = shape
        else:
            with written_at(span_of(node)), located(span_of(node)):
                result = Result(name.strip("_"), tuple(first.shape), _computed_in(first.dtype))
                is_empty = torch.is_tensor(shape) and not shape.numel()
                made = result.compute(lambda *_: 0) if is_empty else RULES[name](result, *args, **options)
            self._formulas[node] = made

    def _in_memory_order(self, node: torch.fx.Node) -> Tensor:
        """Code that comes after the graph relies on the strides that torch would give."""
        tensor: Tensor = self._formulas[node]
        order = _memory_order(self._shapes[node])
        if order == sorted(order):
            return tensor
        with written_at(tensor.span):
            shape = tuple(tensor.shape[axis] for axis in order)
            return views.permute(Result(tensor.name, shape, tensor.dtype), tensor, order)


def _memory_order(tensor: torch.Tensor) -> list[int]:
    return sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))


def _viewed_as(stored: Any, wanted: torch.Tensor) -> torch.Tensor:
    order = _memory_order(wanted)
    tensor = torch.as_tensor(stored)
    return tensor if order == sorted(order) else tensor.permute([order.index(it) for it in range(len(order))])
