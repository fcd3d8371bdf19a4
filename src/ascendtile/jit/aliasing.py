"""Finds the arguments of a call that share memory."""

from collections.abc import Collection, Mapping

from ascendtile import ir
from ascendtile.device.arrays import Array, overlapping
from ascendtile.passes import Alias


def aliases_of(tensors: Mapping[ir.Buffer, Array], written: Collection[ir.Buffer]) -> tuple[Alias, ...]:
    """The aliases that affect the result. Tensors that are only read may overlap freely."""
    found: list[Alias] = []
    for group in overlapping(tensors):
        if len(group) == 1 or not any(param in written for param in group):
            continue
        firsts: dict[object, ir.Buffer] = {}
        for param in group:
            same = firsts.setdefault((tensors[param].address, param.shape, param.dtype), param)
            if same is not param:
                found.append(Alias(param, same, is_same=True))
            elif param is not group[0]:
                found.append(Alias(param, group[0], is_same=False))
    return tuple(found)
