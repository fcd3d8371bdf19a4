"""Probes, which ask a launch for values as it computes them, and the samples that they take."""

from enum import IntEnum
from typing import NamedTuple

from ascendtile.hardware import Memory

from .findings import Access

MAX_KEYS = 8
"""As many as the axes of a `ShapeInfo`, in which a dump passes them."""
SAMPLE_OVERHEAD = 512
"""What a sample counts against a limit, besides its bytes."""


class ProbeKind(IntEnum):
    LINE = 0
    """The tensor that each call on a line of C++ writes. The keys are the block and the call's number."""
    DUMP = 1
    """What each `DumpTensor` with some label would print. The keys are given in place of its shape."""
    ELEMENT = 2
    """Bytes of GM, after each store to them. The key is the block."""


class Probe(NamedTuple):
    kind: ProbeKind
    target: int
    """The line, the label or the address."""
    file: str = ""
    bytes: int = 0
    keys: tuple[int, ...] = ()
    """Only the samples whose keys begin with these are taken. A key of -1 stands for any."""
    group: int = 0
    """The position of the first of the probes that share one limit."""
    limit: int = 0
    """The samples that do not fit in so many bytes are dropped."""


class Sample(NamedTuple):
    probe: int
    taker: Access
    memory: Memory
    dtype: str
    keys: tuple[int, ...]
    data: bytes


class Samples(NamedTuple):
    taken: tuple[Sample, ...] = ()
    used: tuple[int, ...] = ()
    """For each group, the bytes that all its samples need."""
