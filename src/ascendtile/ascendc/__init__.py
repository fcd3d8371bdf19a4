"""Hand-written Ascend C kernels, called from Python."""

from .kernel import AscendCKernel, compile_ascendc
