"""The one parser of the names of chips and of their families, which CANN calls SoCs.

Case does not matter, and `Ascend` may be left out: `Ascend910B3` and `910b3` name a chip, and `Ascend910B`
and `A2` name its SoC.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from ascendtile.diagnostics import Error, Kind

from .chips import CHIPS, DEFAULT_CHIP, Chip
from .costs import KIB
from .units import Memory


@dataclass(frozen=True, slots=True)
class Soc:
    name: str
    """As `AddConfig` and the folders of information files spell it."""
    pattern: str
    """Matches the SoC's other names and the names of its chips, in lower case and after `ascend`."""
    platform: str | None
    """What upstream TileLang calls a device of this SoC."""
    chip: Chip
    """The chip that stands for the SoC. If the SoC is not modelled, this is an A2 with the SoC's sizes."""
    reported_ub: int | None = None
    """If the SoC is not modelled, the bytes of UB that CANN reports to host code."""

    @property
    def is_modelled(self) -> bool:
        return self.chip in CHIPS


def _stand_in(name: str, cores: tuple[int, int], l1: int, l0c: int) -> Chip:
    sizes = {Memory.UB: 256 * KIB, Memory.L1: l1 * KIB, Memory.L0C: l0c * KIB}
    memories = tuple((dict(DEFAULT_CHIP.memory_bytes) | sizes).items())
    return replace(DEFAULT_CHIP, name=name, cube_cores=cores[0], vector_cores=cores[1], memory_bytes=memories)


_310B = _stand_in("ascend310b", cores=(1, 1), l1=1024, l0c=128)
_310P = _stand_in("ascend310p", cores=(8, 8), l1=1024, l0c=256)
_910 = _stand_in("ascend910", cores=(32, 32), l1=1024, l0c=256)
_950 = _stand_in("ascend950", cores=(32, 64), l1=512, l0c=256)

FIRST_GENERATION = Soc("ascend910", r"910(a|pro[ab]|premiuma)|dav-(1001|c100)", "A2", _910, 256 * KIB)

# An operator that serves several SoCs runs on the first of them in this order.
SOCS = (
    Soc("ascend910b", r"910b\d.*|a2", "A2", DEFAULT_CHIP),
    Soc("ascend910_93", r"910_93\d+|910c|a3", "A3", next(chip for chip in CHIPS if chip.platform == "A3")),
    Soc("ascend310b", r"310b\d.*", None, _310B, 248 * KIB),
    Soc("ascend310p", r"310p\d.*", None, _310P, 256 * KIB),
    FIRST_GENERATION,
    Soc("ascend950", r"950.+|910_95\d*", "A5", _950, 248 * KIB),
)

SOC_NAME = r"(?:ascend|kirin|hi)\d\w*"
"""The form of any SoC's name, including those that are not in `SOCS`."""


def _short(name: str) -> str:
    return str(name).strip().lower().removeprefix("ascend")


def _full(name: str) -> str:
    return f"ascend{_short(name)}" if _short(name)[:1].isdigit() else name.strip().lower()


def find_soc(name: str) -> Soc | None:
    """The SoC that has this name, or that has a chip of this name."""
    matches = (soc for soc in SOCS if _full(name) == soc.name or re.fullmatch(soc.pattern, _short(name)))
    return next(matches, None)


def soc_of(name: str) -> str:
    """The name of a chip's SoC, such as `ascend310b` for `Ascend310B4`. The SoC need not be in `SOCS`."""
    soc = find_soc(name)
    return soc.name if soc else re.sub(r"(?<=\d[a-z])\d[\w-]*$", "", _full(name))


def match_soc(name: str, known: Collection[str | None]) -> str | None:
    """The name in `known` that serves a chip: the chip's own name, or else its SoC's."""
    return next((found for found in (_full(name), soc_of(name)) if found in known), None)


def spellings(chip: Chip) -> list[str]:
    """The names, in lower case, that a chip answers to. The chips of one SoC all answer to its names."""
    names = [_short(chip.name), chip.platform.lower()]
    soc = _short(soc_of(chip.name))
    if all(soc != _short(other.name) for other in CHIPS):
        names.append(soc)
    return names + [f"ascend{name}" for name in names]


_BY_SPELLING = {name: chip for chip in reversed(CHIPS) for name in spellings(chip)}


def find_chip(name: str) -> Chip:
    """The modelled chip with this name, or the first chip of the SoC with this name."""
    if chip := _BY_SPELLING.get(str(name).strip().lower()):
        return chip
    soc = find_soc(str(name))
    reason = f": no {soc.name} chip is modelled" if soc and not soc.is_modelled else ""
    known = ", ".join(chip.name for chip in CHIPS)
    raise Error(Kind.CONFIG, f"unknown chip {name!r}{reason}", remedy=f"use one of {known}, A2 or A3")
