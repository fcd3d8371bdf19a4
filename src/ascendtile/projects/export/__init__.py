"""Writes a Python operator out as a CANN source project."""

from .project import export_operator
