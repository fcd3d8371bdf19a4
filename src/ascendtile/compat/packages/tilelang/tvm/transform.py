from ascendtile.jit import PassContext

__all__ = ["PassContext"]
