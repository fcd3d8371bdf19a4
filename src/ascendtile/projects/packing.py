"""NumPy gives each 4-bit element a byte, and the chip packs two into one, the first in the low half."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

DTYPES = ("int4", "float4_e2m1", "float4_e2m1fn", "float4_e1m2")


def is_packed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in DTYPES


@contextmanager
def packed(memory: Sequence[Sequence[Any]], first_output: int) -> Iterator[list[list[Any]]]:
    """The arrays of each input and output as a kernel takes them. The outputs are unpacked afterwards."""
    copies = {id(value): _pack(value) for group in memory for value in group if is_packed(value)}
    yield [[copies.get(id(value), value) for value in group] for group in memory]
    for group in memory[first_output:]:
        for value in filter(is_packed, group):
            pairs = copies[id(value)]
            elements = np.stack([pairs & 15, pairs >> 4], axis=1).reshape(-1)
            value.view(np.uint8)[...] = elements[: value.size].reshape(value.shape)


def _pack(array: np.ndarray) -> np.ndarray:
    halves = np.pad(array.reshape(-1).view(np.uint8) & 15, (0, array.size % 2))
    return np.asarray(halves[::2] | halves[1::2] << 4)
