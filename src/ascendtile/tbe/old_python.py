"""TBE's files were written for Python 3.7 and its NumPy, and use names that those have since dropped."""

import collections.abc
import fractions
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

_CONTAINERS = (
    "Callable Hashable Iterable Iterator Mapping MutableMapping MutableSequence MutableSet Sequence Set Sized"
)
_DROPPED: dict[ModuleType, dict[str, Any]] = {
    collections: {name: getattr(collections.abc, name) for name in _CONTAINERS.split()},
    fractions: {"gcd": math.gcd},
    time: {"clock": time.process_time},
    np: {it.__name__: it for it in (bool, int, float, complex, str, object)}
    | {"float_": np.float64, "product": np.prod, "Inf": np.inf, "NINF": -np.inf, "NaN": np.nan},
}


@contextmanager
def dropped_names() -> Iterator[None]:
    """In the block, the modules have those names again."""
    added = [(module, name) for module, names in _DROPPED.items() for name in names.keys() - vars(module)]
    for module, name in added:
        setattr(module, name, _DROPPED[module][name])
    try:
        yield
    finally:
        for module, name in added:
            delattr(module, name)
