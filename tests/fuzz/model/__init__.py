"""What a kernel means: Python runs its text, with a `T` in NumPy that shares nothing with the compiler.

All results are exact. A sum whose order could matter has no meaning here, and nor has an inexact function
until it is rounded to 16 bits. So no comparison needs a tolerance.
"""

from .machine import Meaning, Meaningless, meaning_of
from .tiles import dtype_of

__all__ = ["Meaning", "Meaningless", "dtype_of", "meaning_of"]
