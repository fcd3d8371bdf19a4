"""TileLang-Ascend's module paths. Everything here is ascendtile's, under upstream's name."""

from ascendtile import __version__
from ascendtile.compat.upstream import prepare_for_scripts
from ascendtile.jit import JITKernel
from ascendtile.language.values import DataType
from ascendtile.passes import PassConfigKey

from . import autotuner, cache, carver, engine, intrinsics, language, math, profiler, transform, tvm, utils
from .autotuner import autotune
from .cache import disable_cache, enable_cache
from .engine import lower

# As upstream, the function hides the package of the same name.
from .jit import compile, jit
from .math import cdiv, next_power_of_2
from .profiler import Profiler
from .utils.tensor import TensorSupplyType

prepare_for_scripts(tvm)

__all__ = [
    "DataType",
    "JITKernel",
    "PassConfigKey",
    "Profiler",
    "TensorSupplyType",
    "__version__",
    "autotune",
    "autotuner",
    "cache",
    "carver",
    "cdiv",
    "compile",
    "disable_cache",
    "enable_cache",
    "engine",
    "intrinsics",
    "jit",
    "language",
    "lower",
    "math",
    "next_power_of_2",
    "profiler",
    "transform",
    "tvm",
    "utils",
]
