"""The Contract family: sums over a product of two operands, on the cube."""

from .claiming import contract, joined, to_store, warn_of_slow_products
from .restating import restatements

__all__ = ["contract", "joined", "restatements", "to_store", "warn_of_slow_products"]
