from ascendtile.jit.library import LibraryGenerator

__all__ = ["LibraryGenerator"]
