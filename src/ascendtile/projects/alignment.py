"""Gives a kernel tensors at addresses that a device would give them, as some kernels compute with those."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascendtile.device import arrays
from ascendtile.device.arrays import Array

from . import codes

_ALIGNMENT = 512


@contextmanager
def aligned(memory: Sequence[Sequence[Any]]) -> Iterator[list[list[Any]]]:
    """The same tensors, or aligned copies of them. What the block writes to a copy is copied back."""
    views = [[arrays.view(value, "a tensor") for value in group] for group in memory]
    every = [view for group in views for view in group]
    moved = [view for view in every if _can_move(view, every)]
    # Arguments that are the same memory stay so.
    copies = {view.address: _aligned_copy(view) for view in moved}
    try:
        yield [
            [
                _typed(copies[view.address], view) if view.bytes and view.address in copies else view.owner
                for view in group
            ]
            for group in views
        ]
    finally:
        for view in moved:
            # torch calls a tensor writable even if it lies in read-only pages.
            if not np.array_equal(_bytes_of(view), copies[view.address]):
                np.copyto(_bytes_of(view), copies[view.address])


def _can_move(view: Array, others: Sequence[Array]) -> bool:
    """A tensor that shares only some of its bytes with another stays where it is."""
    if view.device != "cpu" or not view.bytes or view.address % _ALIGNMENT == 0:
        return False
    if view.dtype == "complex32":  # NumPy has no such dtype for the copy.
        return False
    sharing = (it for it in others if -view.bytes < view.address - it.address < it.bytes)
    return all((it.address, it.bytes) == (view.address, view.bytes) for it in sharing)


def _aligned_copy(view: Array) -> np.ndarray:
    room = np.empty(view.bytes + _ALIGNMENT, np.uint8)
    copy = room[-room.ctypes.data % _ALIGNMENT :][: view.bytes]
    copy[:] = _bytes_of(view)
    return copy


def _bytes_of(view: Array) -> np.ndarray:
    return np.ctypeslib.as_array((ctypes.c_uint8 * view.bytes).from_address(view.address))


def _typed(copy: np.ndarray, view: Array) -> np.ndarray:
    typed = copy.view(codes.host_dtype(view.dtype)).reshape(view.shape)
    typed.flags.writeable = view.writable
    return typed
