"""Runs a kernel's blocks in turn, and the cores of each in the order of the text."""

import itertools
import traceback
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from . import ops, scans
from .parallel import run_parallel
from .steps import in_steps
from .tiles import CUBE, Buffer, Tile, Undefined, dtype_of, require

_FILE = "<model>"
_MAX_STEPS = 6000
_MISTAKES = Undefined, ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError
# The model keeps the order of the text, which is all that these can ask for.
_SYNC = "barrier_all", "pipe_barrier", "set_flag", "wait_flag", "set_cross_flag", "wait_cross_flag"


@dataclass
class Meaning:
    arguments: dict
    """Those of the call, by name. It has no workspaces."""
    results: dict
    """What each tensor among them holds afterwards."""
    strays: bool
    """Whether an index from data was out of range, which must draw a finding and move nothing."""
    missed: tuple = ()
    """The tensors that a tile missed altogether, which is a finding if the tile's start came from data."""


class Meaningless(Exception):
    def __init__(self, cause, line):
        super().__init__(f"line {line}: {cause}")
        self.line = line


def meaning_of(source):
    """Tensors named `A...` are only read, and those named `workspace...` start empty."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _Machine().run(source)
    except _MISTAKES as error:
        lines = [
            n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE
        ]
        raise Meaningless(repr(error), lines[-1] if lines else None) from error


def _resolved(a, b):
    a = a[0].point(a[1], b.extents) if isinstance(a, tuple) else a
    return a, b[0].point(b[1], a.extents) if isinstance(b, tuple) else b


class _Machine:
    """It is also the kernel's `T`."""

    serial, int32, float32 = range, "int32", "float32"

    def __init__(self):
        self.names = {"T": self}
        self.blocks, self.threads, self.steps = 1, None, 0
        self.cid = self.core = 0
        self.cube_buffers, self.parallel_loops = {}, []
        self.tile = SimpleNamespace(
            **ops.TILE_OPS | scans.TILE_OPS, atomic_add=partial(self._transfer, ops.atomic_add)
        )
        self.copy = partial(self._transfer, ops.copy)
        vars(self).update(ops.FUNCTIONS | scans.FUNCTIONS | dict.fromkeys(_SYNC, lambda *arguments: None))
        vars(self).update({f"alloc_{m}": partial(self._on_cube, m) for m in ("L1", "L0A", "L0B", "L0C")})

    def run(self, source):
        tree, self.parallel_loops = in_steps(source)
        exec(compile(tree, _FILE, "exec"), self.names)
        kernel, arguments, held = self.names["kernel"], {}, {}
        for name, kind in kernel.__annotations__.items():
            is_scalar = isinstance(kind, str)
            held[name] = (
                self.cast(self.names["VALUES"][name], kind) if is_scalar else self._tensor(name, *kind)
            )
            if not name.startswith("workspace"):
                arguments[name] = held[name] if is_scalar else held[name].buffer.values.copy()
        while self.cid < self.blocks:
            self._run_block(partial(kernel, **held))
            self.cid += 1
        tensors = {name: held[name].buffer for name in arguments if isinstance(held[name], Tile)}
        results = {name: tensor.values for name, tensor in tensors.items()}
        missed = tuple(name for name, tensor in tensors.items() if tensor.is_missed)
        return Meaning(arguments, results, any(tensor.strays for tensor in tensors.values()), missed)

    def _tensor(self, name, shape, dtype):
        # By name, so that a tensor keeps its values while its case shrinks.
        rng = np.random.default_rng(list(name.encode()))
        values = rng.integers(0 if dtype.startswith("u") else -4, 5, shape).astype(dtype_of(dtype))
        buffer = Buffer(values, "GM", not name.startswith("workspace"), None if name[0] == "A" else self)
        buffer.strays = 0 if "Picked" in name else None
        return Tile(buffer)

    def _run_block(self, start):
        self.cube_buffers, cores = {}, [start(), start()]
        while True:
            work = self._advance(cores[0], 0)
            if not self.threads:
                require(bool(self._advance(cores[1], 1)) == bool(work), "the cube's work depends on `vid`")
            if not work:
                return
            self.core = CUBE
            try:
                work()
            except Undefined as error:
                cores[0].throw(error)

    def _advance(self, steps, core):
        """Run a vector core up to the cube's next piece of work, and give that."""
        self.core = core
        for work in steps:
            self.steps += 1
            require(self.steps <= _MAX_STEPS, "it runs for too long, by the fault of no one line")
            if work:
                return work
        return None

    def _transfer(self, function, a, b, **options):
        work = partial(function, *(tiles := self._own_halves(*_resolved(a, b))), **options)
        return work() if any(tile.memory == "UB" for tile in tiles) else work

    def _own_halves(self, a, b):
        def own(tile, other):
            is_shared = tile.memory in ("L0C", "L1") and other.memory == "UB" and not self.threads
            return (
                tile.half(self.core)
                if is_shared and np.prod(tile.extents) == 2 * np.prod(other.extents)
                else tile
            )

        return own(a, b), own(b, a)

    def gemm_v0(self, *operands, **options):
        return partial(ops.product, *operands, **options)

    mma = gemm_v0

    def Kernel(self, blocks, threads=None):
        require(blocks > 0, "the grid is empty")
        self.blocks, self.threads, self.cube_buffers[self.core] = blocks, threads, itertools.count()
        return nullcontext(self.cid if threads else (self.cid, self.core))

    def _on_cube(self, memory, shape, dtype):
        """Both vector cores' runs get the one buffer."""
        key = "buffer", next(self.cube_buffers[self.core])
        buffer = Buffer(np.zeros(shape, dtype_of(dtype)), memory, machine=self if memory == "L1" else None)
        return self.cube_buffers.setdefault(key, Tile(buffer))

    def alloc_ub(self, shape, dtype):
        return Tile(Buffer(np.zeros(shape, dtype_of(dtype)), "UB"))

    def annotate_address(self, addresses):
        """The model has no layout for the cube's memories, so buffers there must not overlap."""
        pinned = {tile.buffer: address for tile, address in addresses.items() if tile.memory == "UB"}
        end = max((address + buffer.values.nbytes for buffer, address in pinned.items()), default=0)
        memory = Buffer(np.zeros(end, np.uint8), "UB")
        for buffer, address in pinned.items():
            buffer.move_into(memory, address)

    def reinterpretcast(self, dst, src, dtype):
        require(dst.dtype == dtype_of(dtype), "the view has another dtype than its buffer")
        dst.buffer.move_into(src.buffer, 0)

    def alloc_var(self, dtype, init=0):
        return self.cast(init, dtype)

    def symbolic(self, name):
        return self.names["VALUES"][name]

    def prim_func(self, function):
        return function

    def Tensor(self, shape, dtype):
        return shape, dtype

    def Scope(self, name):
        return nullcontext()

    def Pipelined(self, *bounds, num_stages):
        return range(*bounds)

    def run_parallel(self, at, names, updated):
        return run_parallel(self.parallel_loops[at], self.names | names, updated)

    def Persistent(self, domain, wave_size, index):
        require(domain[-1] <= 8, "the order of bands is not modelled")
        return list(np.ndindex(*domain))[index::wave_size]
