from ascendtile.tuning.carver import *  # noqa: F403
from ascendtile.tuning.carver import __all__ as __all__

from . import arch as arch
from . import template as template
