"""Dynamic shapes. TBE builds a kernel for each class of shapes, but one formula serves them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.settings import overriding

from ..refusals import lacking, refuse
from ..tvm.expr import from_ir
from ..tvm.intrinsics import set_by_tiling
from ..tvm.intrinsics import var as var
from .operands import axis_in

Description = dict[str, Any]
"""A tensor, as TBE gives it to a file."""

VALUE_AT_RUN_TIME = "value_at_run_time"
"""Our key in a description, for a constant whose data TBE would give only to the tiling function."""

_is_in_compute: ContextVar[bool] = ContextVar("in_compute", default=False)


class UnknownSize(int):
    """The -1 that TBE writes for a dynamic size. It remembers which of the graph's sizes it is."""

    size: ir.Expr

    @staticmethod
    def of(size: ir.Expr) -> UnknownSize:
        made = UnknownSize(-1)
        made.size = size
        return made

    def __deepcopy__(self, memo: Any) -> UnknownSize:
        return self


def compute(operator: Any = None) -> AbstractContextManager[None]:
    return overriding(_is_in_compute, True)


def in_compute() -> bool:
    return _is_in_compute.get()


def _sizes(shape: Iterable[Any]) -> list[Any]:
    """A -1 of the file's own making is refused only if a tensor is given it."""
    return [from_ir(it.size) if isinstance(it, UnknownSize) else it for it in shape]


def variable_shape(inputs: Sequence[Any], op_mode: str = "elewise") -> Any:
    """The shape of each tensor, with a variable for each -1. What is no tensor stays as it is."""
    listed = inputs[0] if op_mode == "concat" else inputs
    shapes = [_sizes(it["shape"]) if isinstance(it, Mapping) else it for it in listed]
    if op_mode == "slice":
        return shapes[0], *map(_sizes, shapes[1:])
    return shapes[0] if op_mode in ("transpose", "sort") and len(shapes) == 1 else shapes


def _reshaped(tensor: Mapping[str, Any], shape: Sequence[Any]) -> Description:
    ranges = [(1, None) if isinstance(it, int) and it < 0 else (it, it) for it in shape]
    return {**tensor, "shape": list(shape), "range": ranges}


def _in_one_rank(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    rank = max(len(it["shape"]) for it in ins if isinstance(it, Mapping))
    return [
        _reshaped(it, [*[1] * (rank - len(it["shape"])), *it["shape"]]) if isinstance(it, Mapping) else it
        for it in ins
    ]


def _elementwise(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    """The tensors need only have as many elements."""
    shapes = [tuple(it["shape"]) for it in ins]
    if len(set(shapes)) == 1 or any(isinstance(size, UnknownSize) for it in shapes for size in it):
        return _in_one_rank(ins, options)
    return [_reshaped(it, [math.prod(it["shape"])]) for it in ins]


def _value_of(tensor: Mapping[str, Any]) -> Any:
    return tensor.get("const_value", tensor.get(VALUE_AT_RUN_TIME))


def _axes(given: Any, rank: int, options: Mapping[str, Any]) -> list[int]:
    if options.get("reduce_axes_type") == "all":
        return list(range(rank))
    if given is None:
        refuse(Kind.UNSUPPORTED, "the axes are not known when the kernel is built", "give them as a constant")
    return sorted({axis_in(it, rank) for it in (given if isinstance(given, Iterable) else [given])})


def _reduction(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    rank = max(len(it["shape"]) for it in ins if it.get("rel_pos_to_reduce") != "axis")
    return [
        {**it, "value": _axes(it.get("value", _value_of(it)), rank, options)}
        if it.get("rel_pos_to_reduce") == "axis"
        else _reshaped(it, it["shape"])
        for it in ins
    ]


def _norm(ins: Sequence[Any], options: Any) -> list[Any]:
    tensors = _in_one_rank(ins[:-1], options)
    if "disable_fuse_axes" in options:
        # TBE leaves the axes of each class here.
        options["disable_fuse_axes"] = [options["disable_fuse_axes"]]
    axes = {key: value for key, value in options.items() if key != "reduce_axes_type"}
    return [*tensors, _axes(ins[-1], len(tensors[0]["shape"]), axes)]


def _slice(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    x, *bounds = ins
    begin, end = (_value_of(it) if isinstance(it, Mapping) else it for it in bounds)
    if begin is None or end is None:
        raise set_by_tiling("the slice's bounds")
    if options.get("end_mode", "size") == "size":
        rows = zip(x["shape"], begin, end, strict=True)
        end = [size if length == -1 else first + length for size, first, length in rows]
    return [x, list(begin), list(end)]


def _split(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    x, axis, *given = ins
    (length,), parts = _sizes([x["shape"][axis]]), options.get("num_split", 1)
    sizes = list(given[0]) if given else [length // parts] * parts
    return [x, axis, [length - sum(sizes) - 1 if isinstance(it, int) and it == -1 else it for it in sizes]]


def _sort(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    x, axis, *count = ins
    if count or axis not in (-1, len(x["shape"]) - 1):
        raise lacking('classify(..., "sort") for a top k, or for another axis than the last')
    return [x]


def _as_given(ins: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    if "unknown" in [it for it in ins if isinstance(it, str)]:
        raise set_by_tiling("the axis")
    return list(ins)


_CLASSIFIERS: dict[str, Callable[[Sequence[Any], Any], list[Any]]] = {
    "elewise": _elementwise,
    "broadcast": _in_one_rank,
    "reduce": _reduction,
    "norm": _norm,
    "tuple_reduce": _norm,
    "concat": lambda ins, options: [list(ins[0]), options["axis"]],
    "transpose": lambda ins, options: [ins[0], list(options["axes"])],
    "slice": _slice,
    "split": _split,
    "sort": _sort,
    **dict.fromkeys(("gather", "gather_nd", "scatter", "scatter_nd"), _as_given),
}


def classify(ins: Sequence[Any], mode: str, extra_params: Any = None) -> list[list[Any]]:
    if mode not in _CLASSIFIERS:
        raise lacking(f'classify(..., "{mode}")')
    return [_CLASSIFIERS[mode](ins, extra_params if extra_params is not None else {})]


var_attr = var
