"""Ready kernels.

Each function takes torch tensors or NumPy arrays and returns the same kind. Its module also has the kernel's
factory, for those who want to choose the tiles or read the Ascend C.
"""

from .attention import flash_attention, paged_attention
from .elementwise import elementwise
from .indexer import lightning_indexer
from .matmul import matmul
from .rows import layer_norm, rms_norm, softmax
from .sparse_attention import sparse_flash_attention

__all__ = [
    "elementwise",
    "flash_attention",
    "layer_norm",
    "lightning_indexer",
    "matmul",
    "paged_attention",
    "rms_norm",
    "softmax",
    "sparse_flash_attention",
]
