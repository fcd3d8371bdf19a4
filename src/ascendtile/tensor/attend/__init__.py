"""The Attend family: a product, a map, a softmax and a second product, in one launch."""

from .choosing import Limits
from .definition import attended, dot_products
from .family import attend, prim_func_of

__all__ = ["Limits", "attend", "attended", "dot_products", "prim_func_of"]
