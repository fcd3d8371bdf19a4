from ascendtile.jit import lower

__all__ = ["lower"]
