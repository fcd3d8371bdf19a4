from . import ascend
from .ascend import Ascend

__all__ = ["Ascend", "ascend"]
