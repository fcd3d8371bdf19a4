from ascendtile.device.bench import do_bench
from ascendtile.jit.profiler import Profiler

__all__ = ["Profiler", "do_bench"]
