"""Sliding windows: convolutions on the cube, and stencils on the vector cores."""

from .claiming import convolve, joined
from .kinds import Packing
from .layouts import joined_axes
from .rewriting import prepared

__all__ = ["Packing", "convolve", "joined", "joined_axes", "prepared"]
