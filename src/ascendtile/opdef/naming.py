"""The names of a tensor's axes, for a format that needs them when the tensor has fewer than four, or none."""

from collections.abc import Sequence

from ascendtile.diagnostics import Error

from . import dims
from .layouts import NAMED_FORMATS, why_not_stored, with_all_axes
from .ports import Argument, flatten
from .specs import TensorSpec


def named_format(arguments: Sequence[Argument]) -> str | None:
    """GE gives the first named format among a node's tensors to those that are ND."""
    return next((it.format for it in flatten(arguments) if it.format in NAMED_FORMATS), None)


def named_for(format: str, spec: TensorSpec, named: str | None, reshape_type: str | None) -> TensorSpec:
    """The tensor as FE sees it before it is stored in `format`. An ND one takes the `named` format."""
    if why_not_stored(spec.shape, spec.format, format) is None:
        return spec
    origin = named if named and spec.format == "ND" and spec.rank <= 4 else spec.format
    shape = with_all_axes(spec.shape, origin, reshape_type) if origin != format else None
    return TensorSpec(shape or spec.shape, spec.dtype, origin, name=spec.name, value=spec.value)


def broadcasts_to(shape: dims.Shape, whole: dims.Shape) -> bool:
    try:
        return dims.same_shape(dims.broadcast_shape(shape, whole), whole)
    except Error:
        return False
