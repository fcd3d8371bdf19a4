"""The values that emulated kernels compute: tiles as they were at some line, and stores to an element."""

import math
import numbers
import os
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.wording import did_you_mean, first_few
from ascendtile.emulator.probes import MAX_KEYS, Probe, ProbeKind, Sample, Samples
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Core, Memory
from ascendtile.hardware.dtypes import BF16, E4M3, E5M2, find_tensor_dtype
from ascendtile.settings import overriding

from . import arrays
from .arrays import Array

DEFAULT_LIMIT = 64 << 20


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    """A tile, or an element of a tensor, as it was just after a line had run."""

    name: str
    span: Span | None
    launch: int
    """Which of the block's launches took it, from 0."""
    block: int
    iteration: tuple[int, ...]
    """The count of each loop around the line, outermost first. In Ascend C, the count of the line's calls."""
    core: Core
    sub_block: int | None
    """Which of its block's cores of that kind; None if `threads=2` shares the work between them."""
    value: Any

    def __str__(self) -> str:
        core = f"{self.core} core {self.sub_block}" if self.core is Core.VECTOR else f"the {self.core} core"
        place = f"block {self.block}" if self.sub_block is None else f"{core} of block {self.block}"
        when = f", iteration {', '.join(map(str, self.iteration))}" if self.iteration else ""
        gap = "\n" if np.ndim(self.value) else " "
        return f"{self.span}: {self.name} on {place}{when}:{gap}{self.value!s}"


class TileQuery(NamedTuple):
    name: str | None
    line: int | None
    file: str

    def is_at(self, span: Span) -> bool:
        return self.line in (None, span.line) and f"/{span.file}".endswith(
            f"/{self.file}" if self.file else ""
        )


class Tap(NamedTuple):
    """A dump that a compiler has put into a kernel, to answer a query."""

    label: int
    name: str
    span: Span
    shape: tuple[int, ...]
    is_shared: bool
    """Whether the two vector cores run as one, and so have either half of the tile or the same whole."""
    stored_shape: Callable[[Memory], tuple[int, ...]]


class Taps(NamedTuple):
    found: Mapping[TileQuery, Sequence[Tap]]
    tiles: Sequence[str]
    """The names of all the kernel's tiles."""


class _Request(ABC):
    """One `with` block."""

    def __init__(self, keys: tuple[int, ...], limit: int) -> None:
        self.snapshots: list[Snapshot] = []
        self.keys, self.limit = keys, limit
        self.launches = self.used = 0
        self.is_answered = False

    @abstractmethod
    def probes(self, tensors: Mapping[str, Array], taps: Taps | None) -> list[Probe]:
        """The probes for the next launch. `taps` is None for hand-written Ascend C."""

    @abstractmethod
    def read(self, samples: list[Sample]) -> list[Snapshot]:
        """Each sample's `probe` is a position in the latest `probes`."""

    @abstractmethod
    def failure(self) -> Error:
        """Why no launch had what was asked for."""

    def snapshot(self, name: str, sample: Sample, value: Any) -> Snapshot:
        taker, (block, *iteration) = sample.taker, sample.keys
        return Snapshot(
            name, taker.span, self.launches, block, tuple(iteration), taker.core, taker.sub_block, value
        )


class _Capture(_Request):
    def __init__(
        self, query: TileQuery, shape: tuple[int, ...] | None, keys: tuple[int, ...], limit: int
    ) -> None:
        super().__init__(keys, limit)
        self.query, self.shape = query, shape
        self._taps: Sequence[Tap] = ()
        self._tiles: dict[str, None] = {}
        self._saw_handwritten = False

    def probes(self, tensors: Mapping[str, Array], taps: Taps | None) -> list[Probe]:
        self._taps = taps.found.get(self.query, ()) if taps else ()
        self._tiles |= dict.fromkeys(taps.tiles if taps else ())
        self._saw_handwritten |= taps is None
        self.is_answered |= bool(self._taps)
        if taps or self.query.name or not self.query.line:
            return [Probe(ProbeKind.DUMP, tap.label) for tap in self._taps]
        self.is_answered |= any(key >= 0 for key in self.keys)
        return [Probe(ProbeKind.LINE, self.query.line, self.query.file)]

    def read(self, samples: list[Sample]) -> list[Snapshot]:
        self.is_answered |= bool(samples)
        found = self._read_taps(samples) if self._taps else list(map(self._read_call, samples))
        return sorted(
            found, key=lambda it: (it.span.line if it.span else 0, it.block, it.iteration, it.sub_block or 0)
        )

    def _read_call(self, sample: Sample) -> Snapshot:
        value = _values(sample)
        if self.shape is not None:
            is_fractal = sample.memory in (Memory.L1, Memory.L0C)
            if (is_fractal and len(self.shape) != 2) or sample.memory in (Memory.L0A, Memory.L0B):
                cause = f"the tensor in {sample.memory} cannot be given the shape {self.shape}"
                raise Error(Kind.ARGUMENT, cause, sample.taker.span, remedy="only a matrix in L1 or L0C can")
            stored = self.shape
            if is_fractal:
                sides = FRACTAL_ROWS, _fractal_cols(sample.memory, value)
                stored = tuple(-(-extent // side) * side for extent, side in zip(stored, sides, strict=True))
            if math.prod(stored) > value.size:
                cause = f"the shape {self.shape} needs {math.prod(stored)} elements, not {value.size}"
                raise Error(Kind.SHAPE, cause, sample.taker.span)
            value = _in_rows(value, sample.memory, stored, self.shape)
        return self.snapshot(sample.taker.instruction, sample, value)

    def _read_taps(self, samples: list[Sample]) -> list[Snapshot]:
        visits: dict[Any, list[Sample]] = defaultdict(list)
        counts = Counter[Any]()
        for sample in samples:
            # A `while` loop has no counter, so one core may come to a tap several times with the same keys.
            place, core = (sample.probe, sample.keys), sample.taker.sub_block
            counts[place, core] += 1
            visits[place, counts[place, core], self._taps[sample.probe].is_shared or (core,)].append(sample)
        return [self._join(self._taps[parts[0].probe], parts) for parts in visits.values()]

    def _join(self, tap: Tap, parts: list[Sample]) -> Snapshot:
        first, value = parts[0], _values(parts[0])
        if value.size >= math.prod(tap.shape):
            value = _in_rows(value, first.memory, tap.stored_shape(first.memory), tap.shape)
        else:
            halves = np.ma.masked_all((2, value.size), value.dtype)  # type: ignore[no-untyped-call]
            for part in parts:
                halves[part.taker.sub_block] = _values(part)
            value = (halves.data if len(parts) == 2 else halves).reshape(tap.shape)
        found = replace(self.snapshot(tap.name, first, value), span=tap.span)
        return replace(found, sub_block=None) if tap.is_shared and found.core is Core.VECTOR else found

    def failure(self) -> Error:
        name, line, _ = self.query
        if name and not self._tiles and self._saw_handwritten:
            cause = (
                f"{name!r} cannot be looked up, since the tensors of Ascend C have no names once it is built"
            )
            return Error(
                Kind.ARGUMENT, cause, remedy="leave the name out, and pass the `line` that writes it"
            )
        if name and name not in self._tiles:
            remedy = did_you_mean(name, self._tiles) or f"the tiles are {first_few(list(self._tiles), 20)}"
            return Error(Kind.ARGUMENT, f"no kernel that ran has an on-chip tile {name!r}", remedy=remedy)
        if name:
            cause = f"no statement of the kernel that has {name} " + (
                f"is on line {line}" if line else "writes it"
            )
            return Error(Kind.ARGUMENT, cause, remedy="pass the line on which a statement begins")
        return Error(Kind.ARGUMENT, f"nothing on line {line} of a kernel that ran wrote a tile")


class _Watch(_Request):
    def __init__(self, name: str, index: tuple[int, ...], limit: int) -> None:
        super().__init__((), limit)
        self.name, self.index = name, index
        self._dtype = ""
        self._tensors: dict[str, None] = {}

    def probes(self, tensors: Mapping[str, Array], taps: Taps | None) -> list[Probe]:
        self._tensors |= dict.fromkeys(tensors)
        if (array := tensors.get(self.name)) is None:
            return []
        pairs = list(zip(self.index, array.shape, strict=False))
        if len(self.index) != len(array.shape) or not all(-size <= at < size for at, size in pairs):
            raise Error(
                Kind.ARGUMENT, f"{self.name} has the shape {array.shape}, so it has no element {self.index}"
            )
        self.is_answered, self._dtype = True, array.dtype
        size = array.bytes // math.prod(array.shape)
        offset = sum(
            at % extent * math.prod(array.shape[axis + 1 :]) for axis, (at, extent) in enumerate(pairs)
        )
        return [Probe(ProbeKind.ELEMENT, array.address + offset * size, bytes=size)]

    def read(self, samples: list[Sample]) -> list[Snapshot]:
        name = f"{self.name}[{', '.join(map(str, self.index))}]"
        return [self.snapshot(name, it, _values(it._replace(dtype=self._dtype))[0]) for it in samples]

    def failure(self) -> Error:
        remedy = (
            did_you_mean(self.name, self._tensors) or f"the tensors are {first_few(list(self._tensors), 20)}"
        )
        return Error(Kind.ARGUMENT, f"no kernel that ran has a tensor {self.name!r}", remedy=remedy)


def _values(sample: Sample) -> Any:
    """Elements that NumPy has no dtype for are given as their bytes."""
    name = "uint8" if sample.dtype in ("int4", "this type") else sample.dtype
    name = E4M3.name if name == "float8_e4m3" else name
    is_added = name in (BF16.name, E4M3.name, E5M2.name)
    dtype = arrays.numpy_dtype(find_tensor_dtype(name)) if is_added else np.dtype(name)
    return np.frombuffer(sample.data, dtype, len(sample.data) // dtype.itemsize).copy()


def _fractal_cols(memory: Memory, values: Any) -> int:
    return FRACTAL_ROWS if memory is Memory.L0C else int(BLOCK_BYTES // values.itemsize)


def _in_rows(values: Any, memory: Memory, stored: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    """A tile's elements in its own shape. L1 and L0C keep each matrix as columns of fractals."""
    values = values[: math.prod(stored)]
    if memory not in (Memory.L1, Memory.L0C):
        return values.reshape(shape)
    rows, cols = (1, *shape)[-2:]
    width = _fractal_cols(memory, values)
    matrices = (
        values.reshape(-1, stored[-1] // width, stored[-2], width).swapaxes(1, 2).reshape(-1, *stored[-2:])
    )
    return matrices[:, :rows, :cols].reshape(shape)


_requests: ContextVar[tuple[_Request, ...]] = ContextVar("snapshot requests", default=())


def capturing(
    name: str | None = None,
    *,
    line: int | None = None,
    file: str | os.PathLike[str] = "",
    block: int | None = None,
    iteration: int | Sequence[int | None] | None = None,
    shape: Sequence[int] | None = None,
    limit: int = DEFAULT_LIMIT,
) -> AbstractContextManager[list[Snapshot]]:
    """List the values that a tile takes in the kernels that this thread emulates in the block.

    Args:
        name: A tile of a TileLang kernel. Without it, the tile that `line` writes.
        line: Take the tile after this line. Without it, after each line that writes the tile.
        file: The file of `line`, or the end of its path, if the number alone is not enough.
        block: Only this block's values.
        iteration: Only these counts of the loops around the line, outermost first. None stands for any.
        shape: The shape of a tensor of Ascend C, which is otherwise given as it is stored.
        limit: The most bytes to keep. A launch that would take more raises an error.
    """
    if not isinstance(name, str | None) or not (name or line):
        raise Error(Kind.ARGUMENT, "capturing needs a tile's name as a string, or a `line`")
    counts = () if iteration is None else iteration if isinstance(iteration, Sequence) else (iteration,)
    if len(counts) >= MAX_KEYS:
        raise Error(Kind.ARGUMENT, f"iteration has more than {MAX_KEYS - 1} counts")
    keys = [("block", block), *(("iteration", count) for count in counts)]
    query = TileQuery(name, None if line is None else _whole("line", line, 1), os.fspath(file))
    extents = None if shape is None else tuple(_whole("an extent of shape", extent, 1) for extent in shape)
    wanted = tuple(-1 if value is None else _whole(what, value) for what, value in keys)
    return _asking(_Capture(query, extents, wanted, _whole("limit", limit)))


def watching(
    name: str, index: int | Sequence[int], *, limit: int = DEFAULT_LIMIT
) -> AbstractContextManager[list[Snapshot]]:
    """List each store to one element of the kernels' parameter `name`, in the order in which they ran."""
    indices = tuple(index) if isinstance(index, Sequence) else (index,)
    if not isinstance(name, str) or not all(isinstance(at, numbers.Integral) for at in indices):
        raise Error(Kind.ARGUMENT, "watching needs a parameter's name, and an integer for each of its axes")
    return _asking(_Watch(name, tuple(map(int, indices)), _whole("limit", limit)))


def _whole(what: str, value: Any, least: int = 0) -> int:
    if not (isinstance(value, numbers.Integral) and least <= int(value) < 1 << 63):
        raise Error(Kind.ARGUMENT, f"{what} must be an integer of at least {least}, not {value!r}")
    return int(value)


@contextmanager
def _asking(request: _Request) -> Iterator[list[Snapshot]]:
    with overriding(_requests, (*_requests.get(), request)):
        yield request.snapshots
    if not request.launches:
        remedy = "call the kernel inside the block; on a machine with an NPU, set ASCENDTILE_DEVICE=emulator"
        raise Error(Kind.ARGUMENT, "no kernel ran on the emulator in this block", remedy=remedy)
    if not request.is_answered:
        raise request.failure()


def watches_stores() -> bool:
    return any(isinstance(it, _Watch) for it in _requests.get())


def tile_queries() -> tuple[TileQuery, ...]:
    return tuple(dict.fromkeys(it.query for it in _requests.get() if isinstance(it, _Capture)))


class Probing:
    """What the open blocks ask of one launch."""

    def __init__(self, tensors: Mapping[str, Array], taps: Taps | None) -> None:
        self.probes: list[Probe] = []
        self._groups: list[tuple[_Request, range]] = []
        for request in _requests.get():
            first, left = len(self.probes), max(request.limit - request.used, 0)
            asked = request.probes(tensors, taps)
            self.probes += (it._replace(keys=request.keys, group=first, limit=left) for it in asked)
            self._groups.append((request, range(first, len(self.probes))))

    def deliver(self, samples: Samples) -> None:
        for request, group in self._groups:
            own = [it._replace(probe=it.probe - group.start) for it in samples.taken if it.probe in group]
            request.used += samples.used[group.start] if group and samples.used else 0
            if request.used > request.limit:
                cause = f"these snapshots need {request.used:,} bytes, and their limit is {request.limit:,}"
                raise Error(
                    Kind.OVERFLOW, cause, remedy="choose a line, a block or an iteration, or raise `limit`"
                )
            request.snapshots += request.read(own)
            request.launches += 1
