"""A random kernel while it is being written: its lines, its buffers, and the names that are in reach."""

import math
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass

from .tiles import dtype_of

FLOATS = ("float32", "float16", "bfloat16")
VECTOR_DTYPES = ("float32", "float16", "int32", "int16")
SLOTS = 3
"""How many tiles each core has in an output, so that a loop's trips need not overwrite each other."""


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple
    dtype: str
    memory: str = "ub"


@dataclass(frozen=True)
class Name:
    text: str
    dtype: str = "int32"
    is_uniform: bool = True
    """It is the same on all of a block's cores."""
    most: float = math.inf
    """If it is finite, the value lies from 0 to this."""
    is_mutable: bool = False


def listed(items):
    return ", ".join(map(str, items))


class Draft:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.threads = self.pick(None, None, None, 1, 2, 2)
        self.has_cube = self.chance(0.35)
        self.by_hand = not self.has_cube and self.chance(0.1)
        """A barrier follows each statement, and so the compiler adds no sync between them."""
        self.rows = (
            self.pick(2, 8, 8, 16, 16, 10, 32) if self.has_cube else self.pick(1, 2, 3, 4, 4, 6, 8, 17)
        )
        self.cols = self.pick(8, 16, 16, 32, 32, 64, 128, 1, 3, 7, 17, 24, 40, 65, 100)
        self.is_regular = self.chance(0.4)
        """Whole, aligned tiles are cheap to compile, which leaves time for more loops and more traffic."""
        if self.is_regular:
            self.rows, self.cols = (
                self.pick(16, 16, 8) if self.has_cube else self.pick(2, 4),
                self.pick(16, 32),
            )
        self.is_scoped = self.has_cube and self.chance(0.15)
        self.dtypes = [self.pick("float32", *VECTOR_DTYPES) for _ in range(self.pick(1, 1, 2))]
        self.dtypes += [self.pick("bfloat16", "int8", "uint8", "int64")] * self.chance(0.15)
        self.blocks = self.pick(1, 2, 2, 3) if self.chance(0.87) else self.pick(25, 26, 49)
        self.is_symbolic = self.chance(0.25)
        self.cores = 1 if self.threads else 2
        self.values = {"n": self.blocks, "m": self.cols * SLOTS - self.pick(0, 1)} if self.is_symbolic else {}
        self.params, self.buffers, self.lines = {}, [], []
        self.filled = []
        """The buffers that are likely to have been written, the latest last."""
        self.names = [Name("cid", most=math.inf if self.is_symbolic else self.blocks - 1)]
        self.names += [] if self.threads else [Name("vid", is_uniform=False, most=1)]
        self.counters = []
        self.me = "cid" if self.threads else "(cid * 2 + vid)"
        self.is_uniform = True
        """Whether all of a block's cores get here together."""
        self.depth, self._serial = 0, 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def recent(self, items):
        return items[-1] if self.chance(0.5) else self.pick(*items)

    def fresh(self, prefix):
        self._serial += 1
        return f"{prefix}{self._serial}"

    def write(self, text, is_work=True):
        if self.is_scoped and text.startswith("T."):
            on_cube = re.match(r"T\.(gemm_v0|mma|copy\(c\d|copy\([Aw].*, c\d+\)$)", text)
            text = f'with T.Scope("{"C" if on_cube else "V"}"): {text}'
        self.lines.append("    " * self.depth + text)
        if self.by_hand and is_work:
            self.write("T.barrier_all()", False)

    @contextmanager
    def block(self, head, is_uniform=True):
        self.write(f"{head}:", False)
        names, counters, filled, was_uniform = (
            [*self.names],
            [*self.counters],
            [*self.filled],
            self.is_uniform,
        )
        self.depth, self.is_uniform = self.depth + 1, was_uniform and is_uniform
        yield
        self.depth, self.is_uniform, self.names, self.counters = self.depth - 1, was_uniform, names, counters
        self.filled = [buffer for buffer in self.filled if buffer in filled or self.chance(0.3)]

    @contextmanager
    def loop(self, trips, most=None, is_uniform=True):
        """Yields the counter, which is below `most` if `trips` is no constant."""
        name, stages = self.fresh("k"), self.pick(0, 1, 2, 2, 3, 4)
        kind = self.pick(
            f"range({trips})", f"T.serial({trips})", f"T.Pipelined({trips}, num_stages={stages})"
        )
        with self.block(f"for {name} in {kind}", is_uniform):
            self.names.append(Name(name, is_uniform=self.is_uniform, most=(most or trips) - 1))
            self.counters.append(self.names[-1])
            yield name

    def allocate(self, shape, dtype, memory="ub"):
        self.buffers.append(Buffer(self.fresh("x" if memory == "ub" else "c"), tuple(shape), dtype, memory))
        return self.buffers[-1]

    def fill(self, buffer):
        self.filled = [*(other for other in self.filled if other != buffer), buffer]

    def tensor(self, prefix, shape, dtype, reuse=0.0):
        kind = f'T.Tensor(({listed(shape)},), "{dtype}")'
        known = [name for name, other in self.params.items() if other == kind and name.startswith(prefix)]
        name = self.pick(*known) if known and self.chance(reuse) else self.fresh(prefix)
        self.params[name] = kind
        return name

    def scalar_parameter(self, dtype, value):
        name = self.fresh("s")
        self.params[name], self.values[name] = f"T.{dtype}", value
        return name

    def per_block(self, count, less=0):
        """A size of `count` for each block."""
        return f"n * {count} - {less}" if self.is_symbolic else self.blocks * count - less

    def width(self, cols, less):
        """That of a tensor with room for each slot of a tile."""
        is_symbolic = self.is_symbolic and cols == self.cols and less is not None and self.chance(0.5)
        return "m" if is_symbolic else cols * SLOTS - (less or 0)

    def mailbox(self, dtype):
        """A tensor for scalar accesses. Each core has a row of whole cache lines, as the chip needs."""
        return self.tensor("O", (self.per_block(self.cores), 64), dtype, 0.8)

    def source(self):
        symbolic = ['n, m = T.symbolic("n"), T.symbolic("m")'] * self.is_symbolic
        params = {"A0": 'T.Tensor((n, m), "int32")'} if self.is_symbolic else {}
        blocks = "n" if self.is_symbolic else self.blocks
        grid = f"{blocks}, threads={self.threads}) as cid" if self.threads else f"{blocks}) as (cid, vid)"
        buffers = [f'{b.name} = T.alloc_{b.memory}({b.shape}, "{b.dtype}")' for b in self.buffers]
        return "\n".join(
            [
                "import ascendtile.language as T",
                f"VALUES = {self.values}",
                *symbolic,
                "@T.prim_func",
                f"def kernel({listed(f'{name}: {kind}' for name, kind in (params | self.params).items())}):",
                f"    with T.Kernel({grid}:",
                *(f"        {line}" for line in (*buffers, *self.lines)),
                "",
            ]
        )

    def bytes_in_ub(self):
        sizes = (math.prod(b.shape) * dtype_of(b.dtype).itemsize for b in self.buffers if b.memory == "ub")
        return sum(-(-size // 32) * 32 for size in sizes)
