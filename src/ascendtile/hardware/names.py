"""The one parser of the names of chips and of their families, which CANN calls SoCs.

Case does not matter, and `Ascend` may be left out: `Ascend910B3` and `910b3` name a chip, and `Ascend910B`
and `A2` name its SoC.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ascendtile.diagnostics import Error, Kind

from .chips import CHIPS, DEFAULT_CHIP, Chip
from .costs import KIB
from .units import Memory


@dataclass(frozen=True, slots=True)
class StandIn:
    """An A2 with another SoC's sizes. It has no times."""

    chip: Chip
    version: str
    """CANN's name for the chip whose sizes these are."""
    reported_ub: int
    """The bytes of UB that CANN reports to host code."""
    extra_vector_cores: int
    """The vector cores that it has beside its AI Cores, for the entries under `vector_core`."""


@dataclass(frozen=True, slots=True)
class Soc:
    name: str
    """As `AddConfig` and the folders of information files spell it."""
    pattern: str
    """Matches the names of its chips, in lower case and after `ascend`."""
    stand_in: StandIn | None = None
    """If the compiler has no target for the SoC, what it compiles for instead."""
    platform: str | None = None
    """What upstream TileLang calls a device of this SoC."""
    other_names: tuple[str, ...] = ()

    @property
    def chip(self) -> Chip | None:
        """The first of its chips. If the emulator has none, hand-written kernels run on the stand-in too."""
        return next((chip for chip in CHIPS if find_soc(chip.name) is self), None)


def _stand_in(
    version: str, cores: tuple[int, int], kib: tuple[int, int, int, int], extra: int = 0
) -> StandIn:
    """`kib` has the sizes of UB, L1, L0A and L0C, from CANN's `platform_config`."""
    ub, l1, l0, l0c = (size * KIB for size in kib)
    # The library's scratch lies above the UB that is reported, where there is room.
    whole_ub = min(ub + 8 * KIB, 256 * KIB)
    sizes = {Memory.UB: whole_ub, Memory.L1: l1, Memory.L0A: l0, Memory.L0B: l0, Memory.L0C: l0c}
    memories = tuple((dict(DEFAULT_CHIP.memory_bytes) | sizes).items())
    chip = replace(DEFAULT_CHIP, cube_cores=cores[0], vector_cores=cores[1], memory_bytes=memories)
    return StandIn(replace(chip, has_times=False), version, ub, extra)


def _soc(name: str, pattern: str, stand_in: StandIn, **rest: Any) -> Soc:
    """A stand-in goes by its SoC's name."""
    return Soc(name, pattern, replace(stand_in, chip=replace(stand_in.chip, name=name)), **rest)


_V200, _V300, _CAMERA = (256, 1024, 64, 256), (248, 1024, 64, 128), (192, 1024, 32, 128)

FIRST_GENERATION = _soc(
    "ascend910",
    r"910(a|pro[ab]|premiuma)|dav-(1001|c100)",
    _stand_in("Ascend910A", (32, 32), _V200),
    platform="A2",
)

# An operator that serves several SoCs runs on the first of them in this order.
SOCS = (
    Soc("ascend910b", r"910b\d.*", platform="A2", other_names=("a2",)),
    Soc("ascend910_93", r"910_93\d+|910c", platform="A3", other_names=("a3",)),
    _soc("ascend310b", r"310b\d.*", _stand_in("Ascend310B1", (1, 1), _V300, extra=1)),
    _soc("ascend310p", r"310p\d.*", _stand_in("Ascend310P3", (8, 8), _V200, extra=7), other_names=("710",)),
    Soc("ascend950", r"950.+|910_95\d+", platform="A5", other_names=("a5", "910_95")),
    Soc("ascend350", r"350_.+", platform="A5"),
    FIRST_GENERATION,
    _soc("ascend310", r"310", _stand_in("Ascend310", (2, 2), (248, 1024, 64, 256))),
    _soc("ascend610", r"610", _stand_in("Ascend610", (10, 10), _V200, extra=8)),
    _soc("ascend610lite", r"610lite", _stand_in("Ascend610Lite", (4, 4), _V300, extra=4)),
    _soc("bs9sx1a", r"bs9sx1a[a-c]", _stand_in("BS9SX1AA", (10, 10), _V200, extra=8)),
    _soc("bs9sx2a", r"bs9sx2a[ab]", _stand_in("BS9SX2AA", (4, 4), _V300, extra=4)),
    _soc("mc61am21a", r"mc61am21a[ab]", _stand_in("MC61AM21AA", (4, 4), _V300, extra=4)),
    _soc("as31xm1", r"as31xm1x", _stand_in("AS31XM1X", (1, 1), _V300, extra=1)),
    _soc("hi3796cv300es", r"hi3796cv300es", _stand_in("Hi3796CV300ES", (1, 1), (192, 512, 32, 128))),
    _soc("hi3796cv300cs", r"hi3796cv300cs", _stand_in("Hi3796CV300CS", (1, 1), _CAMERA)),
    _soc("sd3403", r"sd3403", _stand_in("SD3403", (1, 1), _CAMERA)),
)

SOC_NAME = "|".join([r"(?:ascend|kirin|hi)\d\w*", *(soc.name for soc in SOCS)])
"""Matches the name of a SoC in `SOCS`, and any name of the usual form."""


def _short(name: str) -> str:
    return str(name).strip().lower().removeprefix("ascend")


def _full(name: str) -> str:
    return f"ascend{_short(name)}" if _short(name)[:1].isdigit() else name.strip().lower()


@cache
def find_soc(name: str) -> Soc | None:
    """The SoC that has this name, or that has a chip of this name."""
    full, short = _full(name), _short(name)
    named = (
        soc
        for soc in SOCS
        if full == soc.name or short in soc.other_names or re.fullmatch(soc.pattern, short)
    )
    return next(named, None)


def soc_of(name: str) -> str:
    """The name of a chip's SoC, such as `ascend310b` for `Ascend310B4`. The SoC need not be in `SOCS`."""
    soc = find_soc(name)
    return soc.name if soc else re.sub(r"(?<=\d[a-z])\d[\w-]*$", "", _full(name))


def match_soc(name: str, known: Collection[str | None]) -> str | None:
    """The name in `known` that serves a chip: the chip's own name, or else its SoC's."""
    return next((found for found in (_full(name), soc_of(name)) if found in known), None)


def spellings(chip: Chip) -> list[str]:
    """The names, in lower case, that a chip answers to. The chips of one SoC all answer to its names."""
    name, soc = _short(chip.name), find_soc(chip.name)
    names = [name, *((_short(soc.name), *soc.other_names) if soc else ())]
    names += re.findall(r"^950[a-z]+", name)
    return list(dict.fromkeys(names + [f"ascend{name}" for name in names]))


@cache
def _by_spelling() -> dict[str, Chip]:
    return {name: chip for chip in reversed(CHIPS) for name in spellings(chip)}


def find_chip(name: str) -> Chip:
    """The modelled chip with this name, or the first chip of the SoC with this name."""
    if chip := _by_spelling().get(str(name).strip().lower()):
        return chip
    soc = find_soc(str(name))
    reason = f": no {soc.name} chip is modelled" if soc and not soc.chip else ""
    if soc and soc.chip:
        known = [chip.name for chip in CHIPS if find_soc(chip.name) is soc]
    else:
        known = [chip.name for each in SOCS if (chip := each.chip)]
    remedy = f"use {', '.join(known)}, or another that docs/ascendc/chips.md lists"
    raise Error(Kind.CONFIG, f"unknown chip {name!r}{reason}", remedy=remedy)
