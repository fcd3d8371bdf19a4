"""For each architecture, a folder with its instructions, the lowering of each op, and its list of passes."""

from ascendtile.hardware import DAV_2201

from . import dav2201

TARGETS = {DAV_2201: dav2201.TARGET}
