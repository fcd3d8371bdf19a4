"""One record per tile op, in a module for each family."""

import importlib
import pkgutil

from .record import OPS, Op, Role, applying, is_call, op_of

# Importing a family registers its ops.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)
