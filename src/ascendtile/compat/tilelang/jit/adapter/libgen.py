from ascendtile.runtime.jit.library import LibraryGenerator

__all__ = ["LibraryGenerator"]
