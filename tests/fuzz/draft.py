"""A random kernel while it is being written: its lines, its buffers, and the names that are in reach."""

import math
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from . import hand_sync
from .model import dtype_of

FLOATS = ("float32", "float16", "bfloat16")
VECTOR_DTYPES = ("float32", "float16", "int32", "int16")
TILES_PER_CORE = 3
"""How many tiles each core has in an output, so that a loop's iterations need not overwrite each other."""


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple
    dtype: str
    memory: str = "ub"

    @property
    def bytes(self):
        return math.prod(self.shape) * dtype_of(self.dtype).itemsize


@dataclass(frozen=True)
class Name:
    text: str
    dtype: str = "int32"
    is_uniform: bool = True
    """It is the same on all of a block's cores."""
    most: float = math.inf
    """If it is finite, the value lies from 0 to this."""
    is_mutable: bool = False


class Line(NamedTuple):
    depth: int
    text: str
    core: str = "V"


def _core_of(text):
    return "C" if re.match(r"T\.(gemm_v0|mma|copy\(c\d|copy\([Aw].*, c\d)", text) else "V"


def alike(buffers, shape, dtype, memory):
    return [b for b in buffers if (b.shape, b.dtype, b.memory) == (shape, dtype, memory)]


def listed(items):
    return ", ".join(map(str, items))


class Draft:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.threads = self.pick(None, None, None, 1, 2, 2)
        self.has_cube = self.chance(0.35)
        self.cores = 1 if self.threads else 2
        self.me = "cid" if self.threads else "(cid * 2 + vid)"
        self._choose_sizes()
        self._choose_sync()
        self.dtypes = [self.pick("float32", *VECTOR_DTYPES) for _ in range(self.pick(1, 1, 2))]
        self.dtypes += [self.pick("bfloat16", "int8", "uint8", "int64")] * self.chance(0.15)
        self.params, self.buffers, self.lines = {}, [], []
        self.filled = []
        """The buffers that are likely to have been written, the latest last."""
        self.reserved = set()
        """The buffers that are not to be taken for another use."""
        self.addresses, self.views = {}, {}
        self.names = [Name("cid", most=math.inf if self.is_symbolic else self.blocks - 1)]
        self.names += [] if self.threads else [Name("vid", is_uniform=False, most=1)]
        self.counters = []
        self.is_uniform = True
        """Whether all of a block's cores get here together."""
        self.is_apart = False
        """Whether these lines will be dealt out to a loop of each kind of core."""
        self.depth, self._serial = 0, 0

    def _choose_sizes(self):
        self.is_regular = self.chance(0.4)
        """Whole, aligned tiles are cheap to compile, which leaves time for more loops and more traffic."""
        if self.is_regular:
            heights, widths = (16, 16, 8) if self.has_cube else (2, 4), (16, 32)
        else:
            heights = (2, 8, 8, 16, 16, 10, 32) if self.has_cube else (1, 2, 3, 4, 4, 6, 8, 17)
            widths = 8, 16, 16, 32, 32, 64, 128, 1, 3, 7, 17, 24, 40, 65, 100
        self.rows, self.cols = self.pick(*heights), self.pick(*widths)
        self.blocks = self.pick(1, 2, 2, 3) if self.chance(0.87) else self.pick(25, 26, 49)
        self.is_symbolic = self.chance(0.25)
        self.values = (
            {"n": self.blocks, "m": self.cols * TILES_PER_CORE - self.pick(0, 1)} if self.is_symbolic else {}
        )

    def _choose_sync(self):
        self.is_scoped = self.has_cube and self.chance(0.15)
        styles = [hand_sync.barriers]
        styles += [] if self.has_cube else [hand_sync.flags_to_scalar, *[hand_sync.flags_between_pipes] * 2]
        self.hand_sync = self.pick(*styles) if self.chance(0.2) else None
        self.has_auto_sync = not self.hand_sync or self.chance(0.3)
        # With `threads`, the cores would also share outputs, which no flag here orders.
        self.has_cross_flags = self.has_cube and not self.threads and self.chance(0.25)
        self.switches = {"tl.ascend_auto_sync": True} if self.hand_sync and self.has_auto_sync else {}
        if self.has_cross_flags and self.chance(0.5):
            self.switches["tl.ascend_auto_cross_core_sync"] = True
        if (self.hand_sync or self.has_cross_flags) and self.chance(0.5):
            self.switches["ascendtile.optimise"] = True

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def recent(self, items):
        return items[-1] if self.chance(0.5) else self.pick(*items)

    def fresh(self, prefix):
        self._serial += 1
        return f"{prefix}{self._serial}"

    def write(self, text):
        """A statement, with any sync that it needs."""
        before, after = self._sync_around(text)
        core = _core_of(text)
        self.lines += [Line(self.depth, line, core) for line in before]
        self.write_bare(text, core if self.is_scoped and text.startswith("T.") else None)
        self.lines += [Line(self.depth, line, core) for line in after]

    def write_bare(self, text, scope=None):
        core = scope or _core_of(text)
        text = f'with T.Scope("{scope}"): {text}' if scope and not self.is_apart else text
        self.lines += [Line(self.depth, line, core) for line in text.splitlines()]

    def _sync_around(self, text):
        # Beside the compiler's sync, any part of ours will do.
        if not self.hand_sync or (self.has_auto_sync and self.chance(0.5)):
            return [], []
        return self.hand_sync(text, self.pick(0, 0, 1, 5, "cid % 2"))

    @contextmanager
    def block(self, head, is_uniform=True):
        if head != "else":
            self.lines += [Line(self.depth, line) for line in self._sync_around(head)[0]]
        self.write_bare(f"{head}:")
        names, counters, filled = [*self.names], [*self.counters], [*self.filled]
        was_uniform = self.is_uniform
        self.depth, self.is_uniform = self.depth + 1, was_uniform and is_uniform
        yield
        if self.lines[-1].depth < self.depth:
            self.write_bare("pass")
        self.depth, self.is_uniform, self.names, self.counters = self.depth - 1, was_uniform, names, counters
        self.filled = [buffer for buffer in self.filled if buffer in filled or self.chance(0.3)]

    @contextmanager
    def loop(self, trip_count, most=None, is_uniform=True, prefix="k"):
        """Yields the counter, which is below `most` if `trip_count` is no constant."""
        name, stages = self.fresh(prefix), self.pick(0, 1, 2, 2, 3, 4)
        kind = self.pick(
            f"range({trip_count})",
            f"T.serial({trip_count})",
            f"T.Pipelined({trip_count}, num_stages={stages})",
        )
        with self.block(f"for {name} in {kind}", is_uniform):
            self.count_with(name, (most or trip_count) - 1)
            yield name

    def count_with(self, name, most=math.inf):
        self.names.append(Name(name, is_uniform=self.is_uniform, most=most))
        self.counters.append(self.names[-1])

    @contextmanager
    def loops_apart(self, trip_count, most):
        """As `loop`, but it becomes two: one with the cube's statements, and one with the rest."""
        start, first_buffer, self.is_apart = len(self.lines), len(self.buffers), True
        with self.loop(trip_count, most, prefix="both") as name:
            yield name
        (head, *body), self.is_apart = self.lines[start:], False
        del self.lines[start:]
        for core in self.pick("CV", "VC"):
            self.lines.append(Line(self.depth, f'with T.Scope("{core}"):'))
            loop = [head, *(line for line in body if line.core == core)]
            self.lines += [line._replace(depth=line.depth + 1) for line in loop]
        # Another use of what passes between the loops would leave open which copy feeds it.
        for buffer in self.buffers[first_buffer:]:
            self.retire(buffer)

    def allocate(self, shape, dtype, memory="ub"):
        self.buffers.append(Buffer(self.fresh("x" if memory == "ub" else "c"), tuple(shape), dtype, memory))
        return self.buffers[-1]

    def fill(self, buffer):
        self.filled = [*(other for other in self.filled if other != buffer), buffer]

    def retire(self, buffer):
        self.filled = [other for other in self.filled if other != buffer]
        self.reserved.add(buffer)

    @property
    def unreserved(self):
        return [buffer for buffer in self.buffers if buffer not in self.reserved]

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
        """The width of a tensor that has room for `TILES_PER_CORE` tiles side by side."""
        is_symbolic = self.is_symbolic and cols == self.cols and less is not None and self.chance(0.5)
        return "m" if is_symbolic else cols * TILES_PER_CORE - (less or 0)

    def mailbox(self, dtype):
        """A tensor for scalar accesses. Each core has a row of whole cache lines, as the chip needs."""
        return self.tensor("O", (self.per_block(self.cores), 64), dtype, 0.8)

    def source(self):
        symbolic = ['n, m = T.symbolic("n"), T.symbolic("m")'] * self.is_symbolic
        params = {"A0": 'T.Tensor((n, m), "int32")'} if self.is_symbolic else {}
        blocks = "n" if self.is_symbolic else self.blocks
        grid = f"{blocks}, threads={self.threads}) as cid" if self.threads else f"{blocks}) as (cid, vid)"
        return "\n".join(
            [
                "import ascendtile.language as T",
                f"VALUES = {self.values}",
                *[f"SWITCHES = {self.switches}"] * bool(self.switches),
                *symbolic,
                "@T.prim_func",
                f"def kernel({listed(f'{name}: {kind}' for name, kind in (params | self.params).items())}):",
                f"    with T.Kernel({grid}:",
                *(f"        {line}" for line in self._declarations()),
                *("    " * (line.depth + 2) + line.text for line in self.lines),
                "",
            ]
        )

    def _declarations(self):
        for buffer in self.buffers:
            yield f'{buffer.name} = T.alloc_{buffer.memory}({buffer.shape}, "{buffer.dtype}")'
        if self.addresses:
            yield f"T.annotate_address({{{listed(f'{b.name}: {at}' for b, at in self.addresses.items())}}})"
        for view, buffer in self.views.items():
            yield f'T.reinterpretcast({view.name}, {buffer.name}, "{view.dtype}")'
