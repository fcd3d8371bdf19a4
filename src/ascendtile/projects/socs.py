"""From the names in `AddConfig` to the chip that is emulated."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ascendtile.diagnostics import Diagnostic, Error, Kind, Span, warn
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import DAV_3510, Chip, Memory, find_chip
from ascendtile.hardware.costs import KIB
from ascendtile.hardware.names import SOCS, StandIn, find_soc, soc_of


class ChipChoice(NamedTuple):
    soc: str
    """The `AddConfig` whose definitions apply."""
    chip: Chip
    reported: Chip
    """What the host side is told."""


def asked_soc(asked: str | Chip | None) -> str | None:
    asked = asked or os.environ.get("ASCENDTILE_CHIP")
    return soc_of(asked.name if isinstance(asked, Chip) else asked) if asked else None


def is_950(soc: str) -> bool:
    """Whether the SoC takes the sources that repositories keep apart, in `arch35` and in `_apt` files."""
    family = find_soc(soc)
    return bool(family and family.chip and family.chip.arch is DAV_3510)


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
    if family and family.stand_in and not family.chip and not isinstance(asked, Chip):
        chip, reported = family.stand_in.chip, _reported_by_stand_in(op_type, family.stand_in, span)
    else:
        chip = reported = asked if isinstance(asked, Chip) else find_chip(asked or soc)
    if soc not in socs:
        cause = f'{op_type} has no AddConfig("{soc}"), so it runs on {chip.name} as defined for {socs[0]}'
        warn(Diagnostic(Kind.CONFIG, cause, span))
    return ChipChoice(soc if soc in socs else socs[0], chip, reported)


def _reported_by_stand_in(op_type: str, stand_in: StandIn, span: Span | None) -> Chip:
    """The chip for which `PlatformAscendC` reports the sizes of a SoC that is not modelled."""
    chip, l1 = stand_in.chip, stand_in.chip.capacity(Memory.L1)
    cause = (
        f"{chip.name} is not modelled, so {op_type} runs on the A2 model with that chip's sizes: "
        f"{count(chip.vector_cores, 'vector core')}, {stand_in.reported_ub // KIB} KiB of UB "
        f"and {l1 // KIB} KiB of L1"
    )
    warn(Diagnostic(Kind.CONFIG, cause, span))
    reserved = chip.arch.reserved_bytes
    sizes = {Memory.UB: stand_in.reported_ub + reserved, Memory.L1: l1 + reserved}
    return replace(chip, memory_bytes=tuple((dict(chip.memory_bytes) | sizes).items()))
