"""The operator information library: what each implementation accepts, as `.ini` and JSON files state it."""

from .entry import Column, Entry, Form
from .prototype import Attribute, Port, Presence, Prototype

__all__ = ["Attribute", "Column", "Entry", "Form", "Port", "Presence", "Prototype"]
