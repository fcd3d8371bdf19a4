"""The Contract family: sums over a product of two operands, on the cube."""

from .claiming import contract, joined

__all__ = ["contract", "joined"]
