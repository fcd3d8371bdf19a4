from ascendtile.tuning.carver import Ascend

__all__ = ["Ascend"]
