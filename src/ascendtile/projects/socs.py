"""From the names in `AddConfig` to the chip that is emulated."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ascendtile.diagnostics import Diagnostic, Error, Kind, Span, warn
from ascendtile.hardware import DEFAULT_CHIP, Chip, Memory, find_chip

KIB = 1024
_MODELLED = {"ascend910b": "Ascend910B1", "ascend910_93": "Ascend910_93"}
# `PlatformAscendC` takes these off an A2's memories before it reports them.
_KEPT_BY_CANN = 256


class _Sizes(NamedTuple):
    """Cores, and memories in KiB."""

    cube_cores: int
    vector_cores: int
    ub: int
    reported_ub: int
    l1: int
    l0c: int


_UNMODELLED = {
    "ascend310b": _Sizes(1, 1, 256, 248, 1024, 128),
    "ascend310p": _Sizes(8, 8, 256, 256, 1024, 256),
    "ascend910": _Sizes(32, 32, 256, 256, 1024, 256),
    "ascend950": _Sizes(32, 64, 256, 248, 512, 256),
}


class Target(NamedTuple):
    soc: str
    """The `AddConfig` whose definitions apply."""
    chip: Chip
    reported: Chip
    """What the host side is told."""


def soc_of(name: str) -> str:
    """`AddConfig`'s name for the family of a chip such as `Ascend310B4`."""
    family = "ascend" + name.strip().lower().removeprefix("ascend")
    family = re.sub(r"(?<=\d[bp])\d[\w-]*$|(?<=910_93)\d+$|(?<=910)(?:a|pro[ab]|premiuma)$", "", family)
    return {"ascenda2": "ascend910b", "ascenda3": "ascend910_93", "ascend910_95": "ascend950"}.get(
        family, family
    )


def choose_target(op_type: str, socs: Sequence[str], asked: str | Chip | None, span: Span | None) -> Target:
    """The chip that was asked for, here or in `ASCENDTILE_CHIP`; else the best of the operator's own."""
    asked = asked or os.environ.get("ASCENDTILE_CHIP")
    if asked:
        soc = soc_of(asked.name if isinstance(asked, Chip) else asked)
    else:
        soc = next((known for known in (*_MODELLED, *_UNMODELLED) if known in socs), "")
    if not soc:
        cause = f"{op_type} is for {', '.join(socs)}, whose memory sizes are not known"
        raise Error(Kind.UNSUPPORTED, cause, span, remedy="name a chip, or set ASCENDTILE_CHIP")
    if soc in _UNMODELLED and not isinstance(asked, Chip):
        chip, reported = _stand_in(op_type, soc, span)
    else:
        chip = reported = asked if isinstance(asked, Chip) else _modelled(asked or soc)
    if soc not in socs:
        cause = f'{op_type} has no AddConfig("{soc}"), so it runs on {chip.name} as defined for {socs[0]}'
        warn(Diagnostic(Kind.CONFIG, cause, span))
    return Target(soc if soc in socs else socs[0], chip, reported)


def _modelled(name: str) -> Chip:
    return find_chip(_MODELLED.get(name.strip().lower(), name))


def _stand_in(op_type: str, soc: str, span: Span | None) -> tuple[Chip, Chip]:
    sizes = _UNMODELLED[soc]

    def chip(ub: int, l1: int) -> Chip:
        memories = dict(DEFAULT_CHIP.memory_bytes) | {
            Memory.UB: ub,
            Memory.L1: l1,
            Memory.L0C: sizes.l0c * KIB,
        }
        return replace(
            DEFAULT_CHIP,
            name=soc,
            cube_cores=sizes.cube_cores,
            vector_cores=sizes.vector_cores,
            memory_bytes=tuple(memories.items()),
        )

    cores = f"{sizes.vector_cores} vector core{'s' * (sizes.vector_cores > 1)}"
    cause = (
        f"{soc} is not modelled, so {op_type} runs on the A2 model with that chip's sizes: "
        f"{cores}, {sizes.reported_ub} KiB of UB and {sizes.l1} KiB of L1"
    )
    warn(Diagnostic(Kind.CONFIG, cause, span))
    l1 = sizes.l1 * KIB
    return chip(sizes.ub * KIB, l1), chip(sizes.reported_ub * KIB + _KEPT_BY_CANN, l1 + _KEPT_BY_CANN)
