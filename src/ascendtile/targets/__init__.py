"""For each architecture, a folder with its instructions, the lowering of each op, and its list of passes."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DAV_2201, DAV_3510, Chip
from ascendtile.passes import Target

from . import basic, dav3510, unified

TARGETS = {DAV_2201: basic.TARGET, DAV_3510: dav3510.TARGET, **unified.TARGETS}


def target_for(chip: Chip) -> Target:
    if chip.arch not in TARGETS:
        cause = f"the compiler cannot make kernels for {chip.name}, which runs only hand-written Ascend C"
        raise Error(Kind.UNSUPPORTED, cause)
    return TARGETS[chip.arch]
