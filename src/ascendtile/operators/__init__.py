"""Operators: their declarations, the information library, and the engine that runs a graph of them.

Only the names that are listed here are public; the modules below are not.
"""

from .declaration import DTypeName, Operator, broadcast, each, like_first, operator
from .engine.graph import Graph
from .engine.importing import load_onnx
from .engine.nodes import Value
from .engine.planning import plan
from .engine.plans import Plan
from .engine.profiles import PlanProfile, StepProfile
from .export import export_operator
from .findings import Refusal
from .info import Entry, read_entries, to_ini, to_json
from .library import Library
from .projects import Stored
from .specs import Launch, TensorSpec

__all__ = [
    "DTypeName",
    "Entry",
    "Graph",
    "Launch",
    "Library",
    "Operator",
    "Plan",
    "PlanProfile",
    "Refusal",
    "StepProfile",
    "Stored",
    "TensorSpec",
    "Value",
    "broadcast",
    "each",
    "export_operator",
    "like_first",
    "load_onnx",
    "operator",
    "plan",
    "read_entries",
    "to_ini",
    "to_json",
]
