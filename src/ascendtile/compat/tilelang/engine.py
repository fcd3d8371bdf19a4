from ascendtile.runtime.jit import lower

__all__ = ["lower"]
