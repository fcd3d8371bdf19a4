from ascendtile.jit import PassContext
from ascendtile.passes import PassConfigKey

__all__ = ["PassConfigKey", "PassContext"]
