"""Sliding windows: convolutions on the cube, and stencils on the vector cores."""

from .claiming import convolve, joined
from .rewriting import prepared

__all__ = ["convolve", "joined", "prepared"]
