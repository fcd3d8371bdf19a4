from ascendtile.passes import PassConfigKey
from ascendtile.runtime.jit import PassContext

__all__ = ["PassConfigKey", "PassContext"]
