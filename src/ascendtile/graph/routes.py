"""The conversions that take a tensor from one dtype and format to another."""

from typing import NamedTuple

import numpy as np

from ascendtile.hardware import find_dtype
from ascendtile.opdef import dims
from ascendtile.opdef.layouts import NAMED_FORMATS, c0_of
from ascendtile.opdef.specs import TensorSpec


class Hop(NamedTuple):
    op_type: str
    source: TensorSpec
    target: TensorSpec

    @property
    def attributes(self) -> dict[str, object]:
        if self.op_type == "Cast":
            return {"dst_type": self.target.dtype}
        if self.op_type == "Transpose":
            return {"perm": tuple(map(self.source.format.index, self.target.format))}
        return {"src_format": self.source.format, "dst_format": self.target.format}


def route(held: TensorSpec, label: TensorSpec, wanted: TensorSpec) -> list[Hop]:
    """The conversions from `held` to `wanted`. `label` is the tensor with the consumer's axis names."""
    if _names_same_axes(held, label) and _names_same_axes(label, wanted):
        legs = [(held, wanted)]
    else:
        # The axes are renamed, which is possible only while the tensor is in its origin's order.
        plain = held.stored_as(held.dtype, "ND")
        renamed = (label if _names_same_axes(label, wanted) else wanted).stored_as(held.dtype, "ND")
        legs = [(held, plain), (renamed, wanted)]
    hops = [hop for source, target in legs for hop in _format_hops(source, target)]
    return hops if held.dtype == wanted.dtype else _with_cast(hops, held, wanted)


def _names_same_axes(a: TensorSpec, b: TensorSpec) -> bool:
    if a.origin_format == b.origin_format:
        return dims.same_shape(a.origin_shape, b.origin_shape)
    return all(spec.rank == 4 and spec.origin_format in NAMED_FORMATS for spec in (a, b))


def _order(spec: TensorSpec) -> str | None:
    """The plain format that a tensor is in, or that its heavy format is made from; None if any will do."""
    if spec.format == "FRACTAL_NZ" or spec.origin_format == "ND":
        return spec.origin_format
    return None if spec.is_heavy else spec.format


def _format_hops(source: TensorSpec, target: TensorSpec) -> list[Hop]:
    """The conversions of format, which all work in the source's dtype."""
    dtype, keeps_c0 = source.dtype, c0_of(source.dtype) == c0_of(target.dtype)
    if (
        source.format == target.format
        and _order(source) == _order(target)
        and (keeps_c0 or not source.is_heavy)
    ):
        return []
    first = _order(source) or _order(target) or source.origin_format
    last = _order(target) or first
    hops = []
    if source.is_heavy:
        hops.append(Hop("TransData", source, source.stored_as(dtype, first)))
    if first != last:
        hops.append(Hop("Transpose", source.stored_as(dtype, first), target.stored_as(dtype, last)))
    if target.is_heavy:
        hops.append(Hop("TransData", target.stored_as(dtype, last), target.stored_as(dtype, target.format)))
    return hops


def _with_cast(hops: list[Hop], held: TensorSpec, wanted: TensorSpec) -> list[Hop]:
    """Insert the Cast: first if it narrows, last if it widens, and in a plain format if it changes C0."""
    stops = [hop.source for hop in hops] + [wanted.stored_as(held.dtype, wanted.format)]
    places = [
        at for at, spec in enumerate(stops) if not spec.is_heavy or c0_of(held.dtype) == c0_of(wanted.dtype)
    ]
    place = places[0] if find_dtype(wanted.dtype).bytes <= find_dtype(held.dtype).bytes else places[-1]

    def retyped(spec: TensorSpec) -> TensorSpec:
        return spec.stored_as(wanted.dtype, spec.format)

    after = [Hop(hop.op_type, retyped(hop.source), retyped(hop.target)) for hop in hops[place:]]
    return [*hops[:place], Hop("Cast", stops[place], retyped(stops[place])), *after]


def is_exact_cast(source: str, target: str) -> bool:
    return (source, target) == ("bfloat16", "float32") or (
        "bfloat16" not in (source, target) and bool(np.can_cast(source, target, "safe"))
    )
