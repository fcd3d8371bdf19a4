from ascendtile.compat.upstream import PassContext
from ascendtile.passes import PassConfigKey

__all__ = ["PassConfigKey", "PassContext"]
