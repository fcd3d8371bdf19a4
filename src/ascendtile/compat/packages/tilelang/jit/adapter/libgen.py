from ascendtile.compat.adapter import LibraryGenerator

__all__ = ["LibraryGenerator"]
