from ascendtile.compat.upstream import clear_cache, disable_cache, enable_cache

__all__ = ["clear_cache", "disable_cache", "enable_cache"]
