from ascendtile import Error as TVMError
from ascendtile.language.values import DataType

from . import tir, transform

__all__ = ["DataType", "TVMError", "tir", "transform"]
