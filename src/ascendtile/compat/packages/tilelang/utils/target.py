from ascendtile.compat.upstream import determine_platform

__all__ = ["determine_platform"]
