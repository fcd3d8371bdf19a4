"""Operators: their declarations, the information library, and the engine that runs a graph of them.

This module only re-exports the public names of `tensor`, `opdef`, `projects`, `library` and `graph`.
"""

from ascendtile.graph.graph import Graph
from ascendtile.graph.importers.onnx import load_onnx
from ascendtile.graph.nodes import Value
from ascendtile.graph.planning import plan
from ascendtile.graph.plans import Plan
from ascendtile.graph.profiles import PlanProfile, StepProfile
from ascendtile.library.libraries import Library
from ascendtile.opdef.declaration import DTypeName, Operator, broadcast, each, like_first, operator
from ascendtile.opdef.findings import Refusal
from ascendtile.opdef.info import Entry, read_entries, to_ini, to_json
from ascendtile.opdef.specs import Launch, TensorSpec
from ascendtile.projects import Stored
from ascendtile.projects.export import export_operator
from ascendtile.tensor.handles import Tensor, compute, reduce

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
    "Tensor",
    "TensorSpec",
    "Value",
    "broadcast",
    "compute",
    "each",
    "export_operator",
    "like_first",
    "load_onnx",
    "operator",
    "plan",
    "read_entries",
    "reduce",
    "to_ini",
    "to_json",
]
