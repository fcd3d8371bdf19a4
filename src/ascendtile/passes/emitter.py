"""The builder with which a lowering writes its instructions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ascendtile.diagnostics import InternalError
from ascendtile.hardware import Chip, DType, Memory, Pipe
from ascendtile.ir import (
    Buffer,
    Builder,
    Expr,
    For,
    Instr,
    Int,
    Node,
    Rewriter,
    cast,
    ceil_div,
    minimum,
    reads_memory,
    simplify,
)


class _ReadsFirst(Rewriter):
    def __init__(self, builder: Builder) -> None:
        super().__init__()
        self.builder = builder

    def enter(self, node: Node) -> Any:
        if not isinstance(node, Expr):
            return None
        return cast(self.builder.let("value", node), node.dtype) if reads_memory(node) else node


class Emitter(Builder):
    def __init__(self, chip: Chip, auto_sync: bool, instructions: Mapping[Pipe, Collection[str]]) -> None:
        super().__init__()
        self.chip = chip
        self.auto_sync = auto_sync
        self._instructions = instructions
        self._scratch: list[Buffer] = []

    def instr(self, pipe: Pipe, name: str, *args: Any, **fields: Any) -> None:
        """A call of `AscendC::<name>`. Scalars that it reads from memory are read first, on their own."""
        if name not in self._instructions.get(pipe, ()):
            raise InternalError(f"{self.chip.arch.name} has no instruction {name} on {pipe}", self.span)
        self.add(Instr(name, self.read_now(args), pipe, **fields))

    def read_now(self, value: Any) -> Any:
        """`value`, with each outermost expression that reads memory given a name."""
        return _ReadsFirst(self)(value) if reads_memory(value) else value

    def scratch(
        self,
        shape: int | tuple[int, ...],
        dtype: DType,
        memory: Memory = Memory.UB,
        name: str = "scratch",
        address: int | None = None,
    ) -> Buffer:
        """A buffer that lasts to the end of the op, or of the iteration of the innermost open loop."""
        extents = shape if isinstance(shape, tuple) else (shape,)
        buffer = Buffer(name, extents, dtype, memory, self.span, scratch=True, address=address)
        self._scratch.append(buffer)
        return buffer

    @contextmanager
    def new_scratch(self) -> Iterator[list[Buffer]]:
        """Yields a list that afterwards holds the scratch that was made inside."""
        first = len(self._scratch)
        made: list[Buffer] = []
        yield made
        made += self._scratch[first:]

    @contextmanager
    def loop(self, extent: Int, name: str = "i") -> Iterator[Any]:
        with self.new_scratch() as made, super().loop(extent, name) as index:
            yield index
        last = self.current[-1] if self.current else None
        if isinstance(last, For) and last.var is index:
            self.current[-1] = For(last.extent, last.var, last.body, private=tuple(made), span=last.span)

    @contextmanager
    def chunks(self, total: Int, size: int, name: str = "chunk") -> Iterator[tuple[Any, Any]]:
        """Yields the start and length of each piece of at most `size`."""
        total = simplify(total)
        if simplify(total <= size) is True:
            yield 0, total
            return
        with self.loop(ceil_div(total, size), name) as index:
            yield index * size, self.let("length", minimum(total - index * size, size))
