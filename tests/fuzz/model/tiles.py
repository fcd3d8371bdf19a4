"""The model's memory: NumPy arrays that know which of their elements hold a value, and whose they are."""

import ml_dtypes
import numpy as np

NOBODY, CUBE = -1, 2

# What is known of a byte. A rough one is of a value whose last bits are open. A float zero has no one sign,
# so only a float of its size can read it: its mark is `_ZERO` plus that size.
_EMPTY, _KNOWN, _ROUGH, _ZERO = range(4)


class Undefined(Exception):
    """The language gives the kernel no one meaning."""


def require(condition, cause):
    if not condition:
        raise Undefined(cause)


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_float(dtype):
    return dtype.kind not in "iub"


def converted(values, dtype, rounding=np.rint):
    values = np.asarray(values)
    if values.dtype == dtype:
        return values
    wide = values.astype(np.float64)
    if not is_float(dtype):
        wide, limits = rounding(wide), np.iinfo(dtype)
        require(((wide >= limits.min) & (wide <= limits.max)).all(), "a value is out of its dtype's range")
    return wide.astype(dtype)


def _require_finite(values):
    require(np.isfinite(np.asarray(values, np.float64)).all(), "a value is not finite")


class Buffer:
    def __init__(self, values, memory, is_filled=False, machine=None):
        """With `machine`, several cores can write it, and each element belongs to one of them."""
        self.values, self.memory, self.machine = values, memory, machine
        self.marks = np.full(values.shape, self._mark(_KNOWN if is_filled else _EMPTY))
        self.padding = np.zeros(values.shape, bool)
        """The elements that come only from past a tensor's edge, with no `pad_value`."""
        self.is_used = False
        self.strays = None
        """For a tensor whose every index is meant to be in range, how often one was not."""
        self.is_missed = False
        """Whether a tile lay wholly outside it."""
        self.owners = np.full(values.shape, NOBODY) if machine else None

    def _mark(self, mark):
        """For every byte of an element."""
        size = self.values.itemsize
        return np.dtype(f"u{size}").type(int.from_bytes(bytes([mark]) * size, "little"))

    def move_into(self, other, address):
        """From here on, it is a name for some of the other's bytes."""

        def within(mine, theirs):
            part = theirs.reshape(-1).view(np.uint8)[address : address + mine.nbytes]
            return part.view(mine.dtype).reshape(mine.shape)

        self.values, self.marks = within(self.values, other.values), within(self.marks, other.marks)

    def read(self, key, may_be_rough=False):
        marks, values = self.marks[key], self.values[key].copy()
        is_known = marks == self._mark(_KNOWN)
        if is_float(values.dtype):
            is_known |= marks == self._mark(_ZERO + values.itemsize)
        require(np.all(is_known | may_be_rough & self.is_rough(key)), "it reads what nothing has written")
        _require_finite(values)
        self._claim(key)
        return values

    def write(self, key, values, is_rough=False):
        _require_finite(values)
        self._claim(key)
        self.padding[key] = False
        self.values[key], self.marks[key] = values, self._mark(_ROUGH if is_rough else _KNOWN)
        if is_float(self.values.dtype) and not is_rough:
            zero = self._mark(_ZERO + self.values.itemsize)
            self.marks[key] = np.where(self.values[key] == 0, zero, self.marks[key])

    def is_rough(self, key):
        return self.marks[key] == self._mark(_ROUGH)

    def _claim(self, key):
        """A block's cube core is ordered with its vector cores, but no other two cores are."""
        if self.machine:
            cid, core = self.machine.cid, self.machine.core
            owners = np.asarray(self.owners[key])
            blocks, cores = np.divmod(owners[owners != NOBODY], 3)
            is_ordered = core == CUBE or ((cores == core) | (cores == CUBE)).all()
            require((blocks == cid).all() and is_ordered, "two cores race")
            self.owners[key] = cid * 3 + core


class Tile:
    """A rectangle of a buffer. In GM it may reach past the tensor's last row or column."""

    def __init__(self, buffer, starts=None, extents=None):
        self.buffer, self.memory, self.dtype = buffer, buffer.memory, buffer.values.dtype
        self.starts = starts or (0,) * buffer.values.ndim
        self.extents = extents or buffer.values.shape

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key,)
        if not any(isinstance(item, slice) for item in key):
            return self.dtype.type(0) if self._strays(key) else self.buffer.read(self._elements(key))
        bounds = [_bounds(item, size) for item, size in zip(key, self.extents, strict=True)]
        if self._strays([start for start, _ in bounds]):
            # It is then as if the tile lay past the last row.
            bounds = [(0, stop - start) for start, stop in bounds]
            bounds[-2] = tuple(self.extents[-2] + end for end in bounds[-2])
        require(all(0 <= start <= stop for start, stop in bounds), "a slice runs backwards")
        return Tile(self.buffer, tuple(a for a, _ in bounds), tuple(b - a for a, b in bounds))

    def __setitem__(self, key, value):
        key = self._elements(key if isinstance(key, tuple) else (key,))
        self.buffer.write(key, converted(value, self.dtype, np.trunc))

    def _strays(self, key):
        if self.buffer.strays is None or all(0 <= at < n for at, n in zip(key, self.extents, strict=True)):
            return False
        self.buffer.strays += 1
        return True

    def _elements(self, key):
        for index, size in zip(key, self.extents, strict=True):
            require(np.asarray(index).dtype.kind == "i", "an index is no integer")
            require(np.all((index >= 0) & (index < size)), "an index is out of range")
        return key

    def point(self, key, extents):
        """The tile that begins at an element, and is as large as the other side of its copy."""
        starts = tuple(map(int, key if isinstance(key, tuple) else (key,)))
        require(min(starts) >= 0 and len(starts) == len(self.extents), "a tile begins outside its buffer")
        return Tile(self.buffer, starts, ((1,) * len(starts) + extents)[-len(starts) :])

    @property
    def shape(self):
        return tuple(extent for extent in self.extents if extent != 1)

    def _inside(self):
        """The part that the buffer has, as a key to the buffer and as one to the tile."""
        sizes = self.buffer.values.shape
        counts = [
            max(min(n, size - at), 0) for at, n, size in zip(self.starts, self.extents, sizes, strict=True)
        ]
        self.buffer.is_missed |= any(at >= size for at, size in zip(self.starts, sizes, strict=True))
        whole = len(sizes) - 2 if self.memory == "GM" else len(sizes)
        require(all(counts[axis] == self.extents[axis] for axis in range(whole)), "a tile is out of range")
        outer = tuple(slice(at, at + count) for at, count in zip(self.starts, counts, strict=True))
        return outer, tuple(map(slice, counts))

    def read(self, pad=0, may_be_rough=False):
        outer, inner = self._inside()
        values = np.full(self.extents, pad, self.dtype)
        values[inner] = self.buffer.read(outer, may_be_rough)
        return values.reshape(self.shape)

    def write(self, values, is_rough=False):
        require(np.shape(values) == self.shape, "the shapes differ")
        outer, inner = self._inside()
        self.buffer.write(outer, converted(values, self.dtype).reshape(self.extents)[inner], is_rough)

    @property
    def padding(self):
        outer, inner = self._inside()
        padding = np.ones(self.extents, bool)
        padding[inner] = self.buffer.padding[outer]
        return padding.reshape(self.shape)

    @padding.setter
    def padding(self, padding):
        self.buffer.padding[self._inside()[0]] = np.reshape(padding, self.extents)

    def half(self, core):
        """A vector core's half of the rows."""
        *stages, top, left = self.starts
        rows = self.extents[-2] // 2
        return Tile(
            self.buffer, (*stages, top + core * rows, left), (*self.extents[:-2], rows, self.extents[-1])
        )

    def _first(self, count):
        """The key of so many elements, in row-major order."""
        self._inside()
        require(count >= 0, "a count is negative")
        places = np.unravel_index(np.arange(count), self.extents)
        return tuple(start + place for start, place in zip(self.starts, places, strict=True))

    def read_first(self, count, may_be_rough=False):
        return self.buffer.read(self._first(count), may_be_rough)

    def write_first(self, values, is_rough=False):
        self.buffer.write(self._first(values.size), converted(values, self.dtype), is_rough)

    @property
    def is_rough(self):
        return self.buffer.is_rough(self._inside()[0]).any()

    def forget(self):
        self.buffer.marks[self._inside()[0]] = _EMPTY


def _bounds(item, size):
    if not isinstance(item, slice):
        return int(item), int(item) + 1
    return int(item.start or 0), int(size if item.stop is None else item.stop)
