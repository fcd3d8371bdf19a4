"""Predicted times of launches, and the reports and pictures that show them."""

from .advice import Advice
from .figures import CoreTimes, Instructions, Roofline, Tensor, Traffic
from .path import PathLine
from .profile import Profile
from .records import read_record, resolve_record

__all__ = [
    "Advice",
    "CoreTimes",
    "Instructions",
    "PathLine",
    "Profile",
    "Roofline",
    "Tensor",
    "Traffic",
    "read_record",
    "resolve_record",
]
