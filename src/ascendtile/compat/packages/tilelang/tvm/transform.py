from ascendtile.compat.upstream import PassContext

__all__ = ["PassContext"]
