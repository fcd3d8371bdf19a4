"""Facts about the chips: architectures, memories, pipes, element types, and what their work costs."""

from .arch import ARCHS, DAV_2002, DAV_2201, DAV_3002, DAV_3510, Arch
from .chips import CHIPS, DEFAULT_CHIP, Chip
from .costs import Costs
from .dtypes import DType, find_dtype
from .names import find_chip
from .units import BLOCK_BYTES, FRACTAL_ROWS, SEPARATE_CORES, Core, Memory, Pipe
