"""The Contract family: sums over a product of two operands, on the cube."""

from .claiming import contract, joined, to_store
from .restating import restatements

__all__ = ["contract", "joined", "restatements", "to_store"]
