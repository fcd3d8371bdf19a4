"""From the names in `AddConfig` to the chip that is emulated."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ascendtile.diagnostics import Diagnostic, Error, Kind, Span, warn
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import Chip, Memory, find_chip
from ascendtile.hardware.costs import KIB
from ascendtile.hardware.names import SOCS, Soc, find_soc, soc_of


class ChipChoice(NamedTuple):
    soc: str
    """The `AddConfig` whose definitions apply."""
    chip: Chip
    reported: Chip
    """What the host side is told."""


def asked_soc(asked: str | Chip | None) -> str | None:
    asked = asked or os.environ.get("ASCENDTILE_CHIP")
    return soc_of(asked.name if isinstance(asked, Chip) else asked) if asked else None


def choose_target(
    op_type: str, socs: Sequence[str], asked: str | Chip | None, span: Span | None
) -> ChipChoice:
    """The chip that was asked for, here or in `ASCENDTILE_CHIP`; else the best of the operator's own."""
    asked = asked or os.environ.get("ASCENDTILE_CHIP")
    soc = asked_soc(asked) or next((known.name for known in SOCS if known.name in socs), "")
    if not soc:
        cause = f"{op_type} is for {', '.join(socs)}, whose memory sizes are not known"
        raise Error(Kind.UNSUPPORTED, cause, span, remedy="name a chip, or set ASCENDTILE_CHIP")
    family = find_soc(soc)
    if family and not family.is_modelled and not isinstance(asked, Chip):
        chip, reported = family.chip, _reported_by_stand_in(op_type, family, span)
    else:
        chip = reported = asked if isinstance(asked, Chip) else find_chip(asked or soc)
    if soc not in socs:
        cause = f'{op_type} has no AddConfig("{soc}"), so it runs on {chip.name} as defined for {socs[0]}'
        warn(Diagnostic(Kind.CONFIG, cause, span))
    return ChipChoice(soc if soc in socs else socs[0], chip, reported)


def _reported_by_stand_in(op_type: str, soc: Soc, span: Span | None) -> Chip:
    """The chip for which `PlatformAscendC` reports the sizes of a SoC that is not modelled."""
    assert soc.reported_ub
    l1 = soc.chip.capacity(Memory.L1)
    cause = (
        f"{soc.name} is not modelled, so {op_type} runs on the A2 model with that chip's sizes: "
        f"{count(soc.chip.vector_cores, 'vector core')}, {soc.reported_ub // KIB} KiB of UB "
        f"and {l1 // KIB} KiB of L1"
    )
    warn(Diagnostic(Kind.CONFIG, cause, span))
    reserved = soc.chip.arch.reserved_bytes
    sizes = {Memory.UB: soc.reported_ub + reserved, Memory.L1: l1 + reserved}
    return replace(soc.chip, memory_bytes=tuple((dict(soc.chip.memory_bytes) | sizes).items()))
