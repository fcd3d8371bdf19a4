from ascendtile.language import *  # noqa: F403
from ascendtile.language import __all__ as __all__
from ascendtile.language import __getattr__ as __getattr__
