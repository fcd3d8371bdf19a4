from ascendtile.runtime.bench import do_bench
from ascendtile.runtime.jit.profiler import Profiler

__all__ = ["Profiler", "do_bench"]
