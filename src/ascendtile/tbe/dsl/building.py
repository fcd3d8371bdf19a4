"""`auto_schedule` and `build`."""

from collections.abc import Mapping
from typing import Any

from ascendtile.diagnostics import Kind

from ..refusals import refuse
from ..tvm import scheduling
from ..tvm.tensor import inners_of


def auto_schedule(outs: Any, option: Any = None) -> scheduling.Schedule:
    inners_of(outs if isinstance(outs, list | tuple) else [outs])
    return scheduling.Schedule()


def build(sch: Any, config_map: Mapping[str, Any] | None = None) -> None:
    """After `classify`, the list holds a list of tensors for each class, and we give only one class."""
    tensors = (config_map or {}).get("tensor_list")
    if not tensors:
        refuse(Kind.ARGUMENT, "`build` needs a `tensor_list`, with the inputs and then the outputs")
    listed = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    name = (config_map or {}).get("name", "cce_op")
    scheduling.build(sch, [it for it in listed if it is not None], name=name)


def add_build_arg(*arguments: Any, **keywords: Any) -> None:
    """It tunes TBE's compiler."""


add_exclude_bound_var = add_build_arg
