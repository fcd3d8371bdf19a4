"""The tensor layer: formulas, which are fused and scheduled into tile IR."""

from .formulas import Tensor, compute, placeholder, reduce
from .programs import Program
from .sizes import Symbol, Undecided
from .steps import autotuning

__all__ = ["Program", "Symbol", "Tensor", "Undecided", "autotuning", "compute", "placeholder", "reduce"]
