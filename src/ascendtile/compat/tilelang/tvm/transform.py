from ascendtile.runtime.jit import PassContext

__all__ = ["PassContext"]
