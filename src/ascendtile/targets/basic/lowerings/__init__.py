"""The lowering of each op, in a module for each family.

A lowering takes an `Emitter`, and then the parameters of its op. It takes scratch with `b.scratch`, which the
memory planner places. It adds no sync, since `insert_sync` orders its instructions.
"""

import importlib
import pkgutil

from .registry import LOWERINGS

# Importing a family registers its lowerings.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)
