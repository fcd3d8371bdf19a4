"""A bounded cache, for values that their keys alone cannot make, as `functools.lru_cache` would need."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Keeps the values that were used last. Threads that race for one key may each make its value."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: dict[Hashable, V] = {}

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        known = self._values.pop(key, None)
        value = self._values[key] = make() if known is None else known
        for oldest in list(self._values)[: -self._most]:
            self._values.pop(oldest, None)
        return value
