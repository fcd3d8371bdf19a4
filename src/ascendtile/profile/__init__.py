"""Predicted times of launches, and the reports and timelines that show them."""

from .advice import Advice
from .counts import Counts
from .figures import Buffer, CoreTimes, Instructions, Roofline, Tensor, Traffic
from .path import PathLine
from .profile import Profile

__all__ = [
    "Advice",
    "Buffer",
    "CoreTimes",
    "Counts",
    "Instructions",
    "PathLine",
    "Profile",
    "Roofline",
    "Tensor",
    "Traffic",
]
