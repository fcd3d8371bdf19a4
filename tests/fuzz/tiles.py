"""The model's memory: NumPy arrays that know which of their elements hold a value, and whose they are."""

import ml_dtypes
import numpy as np

NOBODY, CUBE = -1, 2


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


class Buffer:
    def __init__(self, values, memory, is_filled=False, machine=None):
        """With `machine`, it is a tensor that cores write, and each element belongs to one of them."""
        self.values, self.memory, self.machine = values, memory, machine
        self.filled = np.full(values.shape, is_filled)
        self.owners = np.full(values.shape, NOBODY) if machine else None

    def read(self, key):
        require(self.filled[key].all(), "it reads what nothing has written")
        self._claim(key)
        return self.values[key].copy()

    def write(self, key, values):
        require(np.isfinite(np.asarray(values, np.float64)).all(), "a value is not finite")
        self._claim(key)
        self.values[key], self.filled[key] = values, True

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
            return self.buffer.read(self._elements(key))
        bounds = [_bounds(item, size) for item, size in zip(key, self.extents, strict=True)]
        require(all(0 <= start <= stop for start, stop in bounds), "a slice runs backwards")
        return Tile(self.buffer, tuple(a for a, _ in bounds), tuple(b - a for a, b in bounds))

    def __setitem__(self, key, value):
        key = self._elements(key if isinstance(key, tuple) else (key,))
        places = np.ravel_multi_index(np.broadcast_arrays(*key), self.extents)
        require(np.unique(places).size == np.size(places), "two trips of a T.Parallel store to one element")
        self.buffer.write(key, converted(value, self.dtype, np.trunc))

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
        whole = len(sizes) - 2 if self.memory == "GM" else len(sizes)
        require(all(counts[axis] == self.extents[axis] for axis in range(whole)), "a tile is out of range")
        outer = tuple(slice(at, at + count) for at, count in zip(self.starts, counts, strict=True))
        return outer, tuple(map(slice, counts))

    def read(self, pad=0):
        outer, inner = self._inside()
        values = np.full(self.extents, pad, self.dtype)
        values[inner] = self.buffer.read(outer)
        return values.reshape(self.shape)

    def write(self, values):
        require(np.shape(values) == self.shape, "the shapes differ")
        outer, inner = self._inside()
        self.buffer.write(outer, converted(values, self.dtype).reshape(self.extents)[inner])


def _bounds(item, size):
    if not isinstance(item, slice):
        return int(item), int(item) + 1
    return int(item.start or 0), int(size if item.stop is None else item.stop)
