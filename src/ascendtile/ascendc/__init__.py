"""Ascend C as text: what must change in a source before an ordinary C++ compiler takes it."""

from .launches import rewrite_launches

__all__ = ["rewrite_launches"]
