"""One record per tile op, in a module for each family."""

import importlib
import pkgutil

from .emitter import Emitter
from .record import OPS, Op, Role, op_of

__all__ = ["OPS", "Emitter", "Op", "Role", "op_of"]

# Importing a family registers its ops.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)
