from ascendtile.runtime.bench import do_bench

__all__ = ["do_bench"]
