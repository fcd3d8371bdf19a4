from ascendtile.tuning.carver import *  # noqa: F403
from ascendtile.tuning.carver import __all__ as __all__
