"""The cycles that a kernel's vector instructions lose to bank conflicts, at given addresses.

In one cycle, a group of banks serves one read and one write, and a bank only one of the two.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Chip, Pipe
from ascendtile.hardware.costs import SPECIAL_INSTRUCTIONS
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, LANES, REPEAT_BYTES

_FULL_RATE = """
    Abs Not Reciprocal Relu Rsqrt Add And FusedMulAdd Max Min Mul Or Sub Adds Axpy LeakyRelu Maxs Mins Muls
    ShiftLeft ShiftRight Cast Compare CompareScalar Select Copy DataCopy
"""
_BITS = {"Compare": 0, "CompareScalar": 0, "Select": 1}
"""The place of an operand that has only a bit for each element."""
_FEWEST_REPEATS = 4
"""A shorter instruction takes its latency, with conflicts or without."""
_MAX_ITERATIONS = 64
"""A loop that is longer, or of unknown length, counts as this many iterations."""
_MAX_INSTRUCTIONS = 96


class _Walk(NamedTuple):
    """The blocks that each repeat takes of an operand."""

    blocks: int
    block_stride: int
    repeat_stride: int
    mode: ir.Mode


class _Operand(NamedTuple):
    buffer: ir.Buffer
    start: int
    end: int
    """The bytes of the buffer that it may cover."""


class _Instruction(NamedTuple):
    operands: tuple[_Operand, ...]
    walks: tuple[_Walk, ...]


class Conflicts:
    def __init__(self, body: ir.Block, chip: Chip) -> None:
        self._groups, self._bank_bytes = chip.arch.bank_period // BLOCK_BYTES, chip.arch.bank_span
        found, by_buffer = Counter[_Instruction](), Counter[ir.Buffer]()
        for instruction, cycles in _weighed(body, 1, _repeat_cycles(chip)):
            found[instruction] += cycles
        self.instructions = found.most_common(_MAX_INSTRUCTIONS)
        """Those that take longest, each with its cycles. Calls on the same operands count as one."""
        for instruction, cycles in self.instructions:
            by_buffer.update({it.buffer: cycles for it in instruction.operands})
        self.buffers = [buffer for buffer, _ in by_buffer.most_common()]
        """Their operands, the busiest first."""
        self._using = {
            buffer: [it for it in self.instructions if any(buffer is each.buffer for each in it[0].operands)]
            for buffer in self.buffers
        }

    def cycles(
        self, addresses: Mapping[ir.Buffer, int], using: ir.Buffer | None = None, most: float = math.inf
    ) -> float:
        """The loss of all instructions, or of those `using` a buffer whose operands are all placed.

        Counting stops at `most`.
        """
        total = 0.0
        for (operands, walks), cycles in self.instructions if using is None else self._using[using]:
            if using is None or all(it.buffer in addresses for it in operands):
                places = tuple([((at := addresses[it]) + start, at + end) for it, start, end in operands])
                total += cycles * _loss(places, walks, self._groups, self._bank_bytes)
                if total >= most:
                    break
        return total


@lru_cache(maxsize=4096)
def _loss(
    places: tuple[tuple[int, int], ...], walks: tuple[_Walk, ...], groups: int, bank_bytes: int
) -> float:
    """As a share of the instruction's own time."""
    always, in_one_bank = _losses(tuple(start // BLOCK_BYTES % groups for start, _ in places), walks, groups)
    shares = (_share_in_one_bank(places[0], it, bank_bytes) for it in places)
    return always + max(loss * share for loss, share in zip(in_one_bank, shares, strict=True))


@cache
def _losses(firsts: tuple[int, ...], walks: tuple[_Walk, ...], groups: int) -> tuple[float, list[float]]:
    """The loss in any banks, and what each operand adds if it is in the same banks as the result."""

    def touched(at: int, repeat: int) -> list[int]:
        blocks, block_stride, repeat_stride, _ = walks[at]
        return [(firsts[at] + repeat * repeat_stride + it * block_stride) % groups for it in range(blocks)]

    sources = [at for at, walk in enumerate(walks) if walk.mode is not ir.Mode.WRITE]
    always, in_one_bank = 0.0, [0.0] * len(walks)
    for repeat in range(groups):
        written, read = touched(0, repeat - 1), [it for at in sources for it in touched(at, repeat)]
        ways = max([*Counter(written).values(), *Counter(read).values()])
        always += (ways - 1) / groups
        for at in sources:
            in_one_bank[at] += (ways == 1 and not set(written).isdisjoint(touched(at, repeat))) / groups
    return always, in_one_bank


def _share_in_one_bank(a: tuple[int, int], b: tuple[int, int], bank_bytes: int) -> float:
    """How often an element of one range of bytes is in the same banks as an element of the other."""
    if a == b:
        return 1

    def share(start: int, end: int, bank: int) -> float:
        return max(min(end, bank + bank_bytes) - max(start, bank), 0) / (end - start)

    return sum(share(*a, it) * share(*b, it) for it in range(a[0] - a[0] % bank_bytes, a[1], bank_bytes))


def _repeat_cycles(chip: Chip) -> dict[str, int]:
    """For each instruction that streams its operands. A slower one has time to spare."""
    special = math.ceil(LANES / chip.costs.special_per_cycle)
    return dict.fromkeys(_FULL_RATE.split(), 1) | dict.fromkeys(SPECIAL_INSTRUCTIONS, special)


def _weighed(block: ir.Block, runs: int, cycles: Mapping[str, int]) -> Iterator[tuple[_Instruction, int]]:
    for stmt in block:
        if isinstance(stmt, ir.Instr) and stmt.pipe is Pipe.V and stmt.name in cycles:
            refs = [it for it in stmt.args if isinstance(it, ir.Ref)]
            repeats, walks = _walks(stmt, refs)
            if repeats >= _FEWEST_REPEATS:
                yield _instruction(stmt.name, refs, walks), runs * repeats * cycles[stmt.name]
        iterations = _at_most(stmt.extent, _MAX_ITERATIONS) if isinstance(stmt, ir.For) else 1
        for inner in ir.blocks_of(stmt) if iterations else ():
            yield from _weighed(inner, runs * iterations, cycles)


def _at_most(value: ir.Int, limit: int) -> int:
    return int(max(min(ir.bounds(value)[1], limit), 0))


def _walks(instr: ir.Instr, refs: list[ir.Ref]) -> tuple[int, list[_Walk]]:
    """The most repeats that a call makes, and a walk for each of its operands."""
    widest, params = max(it.buffer.dtype.bits for it in refs), instr.args[-1]
    counts = [max(BLOCKS_PER_REPEAT * it.buffer.dtype.bits // widest, 1) for it in refs]
    if not isinstance(params, ir.Struct):
        size = max(_at_most(it.size, it.buffer.size) * it.buffer.dtype.bits // 8 for it in refs)
        return size // REPEAT_BYTES, [_Walk(n, 1, n, it.mode) for n, it in zip(counts, refs, strict=True)]
    values: list[Any] = list(params.values)
    by_block, by_repeat = values[: len(values) // 2], values[len(values) // 2 :]
    if len(by_block) < len(refs):  # Select's bits have no strides.
        by_block.insert(1, 0)
        by_repeat.insert(1, 0)
    walks = [
        _Walk(count if step != 0 else 1, _known(step, 1), _known(stride, count), ref.mode)
        for ref, count, step, stride in zip(refs, counts, by_block, by_repeat, strict=True)
    ]
    return _at_most(instr.args[-2], refs[0].buffer.bytes // BLOCK_BYTES), walks


def _known(stride: Any, otherwise: int) -> int:
    return value if isinstance(value := ir.plain(stride), int) else otherwise


def _instruction(name: str, refs: list[ir.Ref], walks: list[_Walk]) -> _Instruction:
    """The result comes first. A source that is named twice is read once."""
    (result, walk), *sources = zip(map(_operand, refs), walks, strict=True)
    if (bits := _BITS.get(name)) == 0:
        walk = walk._replace(blocks=0)
    sources = [it for at, it in enumerate(sources, 1) if at != bits]
    if walk.mode is ir.Mode.UPDATE:
        sources.append((result, walk._replace(mode=ir.Mode.READ)))
    operands, walks_of = zip(
        (result, walk._replace(mode=ir.Mode.WRITE)), *dict.fromkeys(sources), strict=True
    )
    return _Instruction(operands, walks_of)


def _operand(ref: ir.Ref) -> _Operand:
    root, bits = ref.buffer.root, ref.buffer.dtype.bits
    size, (first, last) = root.bytes * 8 // bits, ir.bounds(ref.offset)
    start = int(min(max(first, 0), size - 1))
    end = int(min(last + _at_most(ref.size, size), size))
    return _Operand(root, start * bits // 8, max(end * bits // 8, start * bits // 8 + 1))
