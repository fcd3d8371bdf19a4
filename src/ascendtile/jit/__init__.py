"""TileLang kernels as functions: lowering, building, binding arguments and launching."""

from .decorator import jit
from .kernel import JITKernel, compile
from .lowering import Artifact, lower, observing
