"""Which constants' data a TBE operator is given.

Under CANN, the tiling function of a dynamic operator reads its axes or bounds when it runs. Here the formula
is written for them, so `classify` is given them, whereas the file sees only those that its entry marks.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ascendtile.opdef.info import Entry
from ascendtile.opdef.ports import Argument, map_ports
from ascendtile.opdef.specs import TensorSpec


def shows_value(entry: Entry, group: str, spec: TensorSpec) -> bool:
    return group in entry.value_groups or (spec.is_setting and bool(entry.flag("dynamicShapeSupport")))


def with_marked_values(entry: Entry, tensors: Sequence[Argument]) -> list[Argument]:
    """The tensors with only the data that `valueDepend` asks for."""
    return [
        it if group in entry.value_groups else map_ports(partial(replace, value=None), [it])[0]
        for group, it in zip(entry.prototype.groups(), tensors, strict=True)
    ]
