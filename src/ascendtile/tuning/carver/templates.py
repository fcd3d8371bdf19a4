"""One template for each kind of computation. Each lists the tilings that fit the chip."""

import itertools
import math
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TypeVar

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, find_dtype

from . import estimates
from .arch import Ascend
from .estimates import ceil_div, tile_sizes

_ACCUMULATOR_BYTES = 4
"""L0C holds float32 or int32, whatever `accum_dtype` says."""
_UB_TILES = 6
"""Two operands and a result, each double-buffered so that copies overlap the arithmetic."""
_LONGEST_SIDE = 1024

_Self = TypeVar("_Self", bound="Template")


@dataclass(frozen=True, slots=True)
class Hint:
    block: list[int]
    """The tile of the output."""
    rstep: list[int]
    """The step along each axis that is reduced."""
    cycles: float
    """A rough estimate, good only for comparing hints."""


@dataclass
class Template:
    arch: Ascend = field(default_factory=Ascend, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        sizes = [(it.name, getattr(self, it.name)) for it in fields(self) if it.type is int]
        for name, size in [*sizes, *(("each size in shape", it) for it in getattr(self, "shape", ()))]:
            if not (isinstance(size, numbers.Integral) and int(size) > 0):
                raise Error(Kind.ARGUMENT, f"{name} must be a positive integer, not {size!r}")

    def with_arch(self: _Self, arch: Ascend) -> _Self:
        self.arch = arch
        return self

    def recommend_hints(self, topk: int = 10) -> list[Hint]:
        """Up to `topk` tilings, the most promising first."""
        return sorted(self._hints(), key=lambda hint: hint.cycles)[: max(topk, 0)]

    def _hints(self) -> Iterator[Hint]:
        raise NotImplementedError


@dataclass
class MatmulTemplate(Template):
    """Hints have `block=[rows, columns]` and `rstep=[depth]`. Both operands fit in L1 twice."""

    M: int
    N: int
    K: int
    trans_A: bool = False
    trans_B: bool = True
    in_dtype: str = "float16"
    out_dtype: str = "float16"
    accum_dtype: str = "float32"
    with_bias: bool = False

    def _hints(self) -> Iterator[Hint]:
        item = find_dtype(self.in_dtype).bytes
        unit = max(FRACTAL_ROWS, BLOCK_BYTES // item)
        sides = (tile_sizes(size, unit, _LONGEST_SIDE) for size in (self.M, self.N, self.K))
        for m, n, k in itertools.product(*sides):
            if m * n * _ACCUMULATOR_BYTES <= self.arch.l0c_cap and 2 * (m + n) * k * item <= self.arch.l1_cap:
                yield Hint([m, n], [k], self._cycles(m, n, k, item))

    def _cycles(self, m: int, n: int, k: int, item: int) -> float:
        chip, blocks = self.arch.chip, ceil_div(self.M, m) * ceil_div(self.N, n)
        tiles = (k, m) if self.trans_A else (m, k), (n, k) if self.trans_B else (k, n)
        cores = min(blocks, chip.cube_cores)
        load = sum(estimates.copy_cycles(chip, rows, cols * item, cores) for rows, cols in tiles)
        product = estimates.product_cycles(chip, m, n, k, item)
        # With double buffering, a load can start only one iteration ahead of its use.
        step = max(load, product, (load + product + estimates.latency_cycles(chip)) / 2)
        block = ceil_div(self.K, k) * step + estimates.fixpipe_cycles(chip, m, n)
        return load + ceil_div(blocks, chip.cube_cores) * block


@dataclass
class ElementwiseTemplate(Template):
    """Hints have a `block` with a size for each axis: the tile of one vector core."""

    shape: Sequence[int]
    dtype: str = "float16"

    def _hints(self) -> Iterator[Hint]:
        return _vector_hints(self.arch, "S" * len(self.shape), self.shape, self.dtype)


@dataclass
class GeneralReductionTemplate(Template):
    """`structure` has an S for each axis that is kept and an R for each that is reduced, as in "SSR"."""

    structure: str | Sequence[str]
    shape: Sequence[int]
    dtype: str = "float16"

    def _hints(self) -> Iterator[Hint]:
        return _vector_hints(self.arch, "".join(self.structure).upper(), self.shape, self.dtype)


@dataclass
class GEMVTemplate(Template):
    """A product with one row, on the vector cores. Hints have `block=[columns]` and `rstep=[depth]`."""

    N: int
    K: int
    trans_B: bool = True
    in_dtype: str = "float16"
    out_dtype: str = "float16"
    accum_dtype: str = "float32"
    with_bias: bool = False

    def _hints(self) -> Iterator[Hint]:
        structure, shape = ("SR", (self.N, self.K)) if self.trans_B else ("RS", (self.K, self.N))
        return _vector_hints(self.arch, structure, shape, self.in_dtype)


def _vector_hints(arch: Ascend, structure: str, shape: Sequence[int], dtype: str) -> Iterator[Hint]:
    """Tiles cover the last two axes, and one element of each other."""
    if not shape or len(structure) != len(shape) or set(structure) - {"S", "R"}:
        raise Error(Kind.ARGUMENT, f"{structure!r} is not an S or an R for each axis of {tuple(shape)}")
    item = find_dtype(dtype).bytes
    # Sums are kept in float32.
    most = arch.ub_cap // (_UB_TILES * (_ACCUMULATOR_BYTES if "R" in structure else item))
    for cols in tile_sizes(shape[-1], BLOCK_BYTES // item, most):
        for rows in tile_sizes(shape[-2], 1, most // cols) if len(shape) > 1 else [1]:
            tile = [*[1] * len(shape), rows, cols][-len(shape) :]
            axes = list(zip(structure, shape, tile, strict=True))
            block, rstep = ([step for role, _, step in axes if role == kind] for kind in "SR")
            blocks, steps = (
                math.prod(ceil_div(size, step) for role, size, step in axes if role == kind) for kind in "SR"
            )
            yield Hint(block, rstep, estimates.stream_cycles(arch.chip, blocks, steps, rows, cols * item))


@dataclass
class FlashAttentionTemplate(Template):
    """Hints have `block=[queries, keys]` and `rstep=[head_dim]`. Two vector cores share the queries."""

    batch_size: int = 1
    num_heads: int = 1
    head_dim: int = 1
    seq_length: int = 1
    seq_kv_length: int = 1
    is_causal: bool = False
    in_dtype: str = "float16"
    out_dtype: str = "float16"
    accum_dtype: str = "float32"

    def _hints(self) -> Iterator[Hint]:
        item, depth, arch = find_dtype(self.in_dtype).bytes, self.head_dim, self.arch
        sides = (
            tile_sizes(size, FRACTAL_ROWS, _LONGEST_SIDE) for size in (self.seq_length, self.seq_kv_length)
        )
        for m, n in itertools.product(*sides):
            accumulators = m * (n + depth) * _ACCUMULATOR_BYTES
            operands = (m * depth + 2 * (2 * n * depth + m * n)) * item
            # For half of the rows: scores and outputs twice in float32, and once in the inputs' dtype.
            vectors = m // 2 * (n + depth) * (2 * _ACCUMULATOR_BYTES + item)
            if accumulators <= arch.l0c_cap and operands <= arch.l1_cap and vectors <= arch.ub_cap:
                yield Hint([m, n], [depth], self._cycles(m, n, item))

    def _cycles(self, m: int, n: int, item: int) -> float:
        chip, depth = self.arch.chip, self.head_dim
        blocks = self.batch_size * self.num_heads * ceil_div(self.seq_length, m)
        keys = (self.seq_kv_length + m) // 2 if self.is_causal else self.seq_kv_length
        load = 2 * estimates.copy_cycles(chip, n, depth * item, min(blocks, chip.cube_cores))
        cube = estimates.product_cycles(chip, m, n, depth, item) * 2 + estimates.fixpipe_cycles(
            chip, m, n + depth
        )
        # Each step hands a tile from one kind of core to the other three times, through GM.
        step = max(load, cube) + 3 * estimates.latency_cycles(chip)
        return ceil_div(blocks, chip.cube_cores) * ceil_div(keys, n) * step
