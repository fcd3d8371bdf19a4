"""The builder with which a lowering writes its instructions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, InternalError, Kind, Span
from ascendtile.hardware import Core, DType, Memory, Pipe
from ascendtile.hardware.support import supports, those_with

from .forms import form_of
from .options import SCRATCH_BYTES, Options, PassConfigKey

_LEAST_PIECE = 128
"""In pieces of so few elements, an op spends nearly all its time in starting instructions."""
_PIECE_UNIT, _GREATEST_PIECE = 256, 255 * 64
"""Pieces start in the same group of banks, and one call's repeats can cover a piece."""

Substitute = Callable[["Emitter", ir.Instr], bool]
"""Writes other instructions in place of one, or else returns false."""


class _ReadsFirst(ir.Rewriter):
    def __init__(self, builder: ir.Builder) -> None:
        super().__init__()
        self.builder = builder

    def enter(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.Expr):
            return None
        return ir.cast(self.builder.let("value", node), node.dtype) if ir.reads_memory(node) else node


class Emitter(ir.Builder):
    def __init__(
        self,
        options: Options,
        instructions: Mapping[Pipe, Collection[str]],
        substitutes: Mapping[str, Substitute] | None = None,
    ) -> None:
        super().__init__()
        self.chip = options.chip
        self.auto_sync = options.auto_sync
        is_wanted = PassConfigKey.VECTOR_FUNCTIONS in options.optimisations
        self.uses_registers = is_wanted and self.chip.arch.has_vector_functions
        """Whether a later pass fuses elementwise work into vector functions."""
        self.can_shrink_scratch = self.took_spare_room = False
        self.spare_bytes: Callable[[], int] = lambda: 0
        """What UB has free during the op at hand."""
        self._scratch_bytes = options.scratch_bytes
        self.core = Core.VECTOR
        self.is_repeated = False
        """Whether the op at hand is in a loop of the kernel's, out of which its tables can be hoisted."""
        self.written: Collection[ir.Buffer] = ()
        """The tensors and buffers that the kernel writes."""
        self.symbols: Collection[ir.Var] = ()
        self.short_stores: list[tuple[Span | None, ir.Cond]] = []
        """The copies that may store less than the chip can move, each with sizes for which it does not."""
        self._instructions, self._substitutes = instructions, substitutes
        self._ordered_steps = 0
        self._scratch: list[ir.Buffer] = []
        self.warnings: list[Diagnostic] = []

    def warn_slow(self, cause: str, remedy: str) -> None:
        """Tell the user that the op at hand falls back on something far slower, and what to write instead."""
        self.warnings.append(Diagnostic(Kind.SLOW, cause, self.span, remedy=remedy))

    def instr(self, pipe: Pipe, name: str, *args: Any, **fields: Any) -> None:
        """A call of `AscendC::<name>`. Scalars that it reads from memory are read first, on their own."""
        if name not in self._instructions.get(pipe, ()):
            raise InternalError(f"{self.chip.arch.name} has no instruction {name} on {pipe}", self.span)
        instr = ir.Instr(name, self.read_now(args), pipe, **fields)
        if self._substitutes is None:
            self.add(instr)
        elif not self._substitute(instr):
            self._require_support(instr)
            self.add(instr)

    @contextmanager
    def when(self, condition: ir.Cond, is_rare: bool = False) -> Iterator[None]:
        """A branch that is never taken is dropped, so the chip need not have its instructions."""
        substitutes = self._substitutes
        if substitutes is not None and ir.simplify(condition) is False:
            self._substitutes = None
        try:
            with super().when(condition, is_rare):
                yield
        finally:
            self._substitutes = substitutes

    def has(self, instr: ir.Instr) -> bool:
        """Whether the chip has an instruction in this form, and for these dtypes."""
        call, dtypes = form_of(instr)
        return supports(self.chip.arch, call, *dtypes)

    def _substitute(self, instr: ir.Instr) -> bool:
        substitute = (self._substitutes or {}).get(instr.name)
        with self.collect() as body:
            is_done = substitute is not None and substitute(self, instr)
        if sum(isinstance(it, ir.Instr | ir.Store) for it in ir.statements(tuple(body))) > 1:
            self.keep_order()
        self.add(*body)
        return is_done

    def _require_support(self, instr: ir.Instr) -> None:
        if not self.has(instr):
            call, dtypes = form_of(instr)
            taken = f" for {', '.join(map(str, dtypes))}" if supports(self.chip.arch, call) else ""
            cause = f"this needs {call}{taken}, which {self.chip.name} does not have"
            raise Error(Kind.UNSUPPORTED, cause, self.span, remedy=f"use {those_with(call, *dtypes)}")

    def keep_order(self) -> None:
        """What stands for one instruction here is several steps, so no `unordered` around them holds."""
        self._ordered_steps += 1

    def read_now(self, value: Any) -> Any:
        """`value`, with each outermost expression that reads memory given a name."""
        return _ReadsFirst(self)(value) if ir.reads_memory(value) else value

    def scratch(
        self,
        shape: int | tuple[int, ...],
        dtype: DType,
        memory: Memory = Memory.UB,
        name: str = "scratch",
        address: int | None = None,
    ) -> ir.Buffer:
        """A buffer that lasts to the end of the op, or of the iteration of the innermost open loop."""
        extents = shape if isinstance(shape, tuple) else (shape,)
        buffer = ir.Buffer(name, extents, dtype, memory, self.span, scratch=True, address=address)
        self._scratch.append(buffer)
        return buffer

    def piece_size(self, total: int, bytes_each: int, room: int = 1) -> int:
        """How many of `total` elements to take at a time, if each needs so much scratch.

        The scratch takes up to `room` times `Options.scratch_bytes`, or else what UB has to spare.
        """
        if not bytes_each:
            return total
        size = max(1 << (room * self._scratch_bytes // bytes_each).bit_length() >> 1, _LEAST_PIECE)
        self.can_shrink_scratch |= min(size, total) > _LEAST_PIECE
        if size == _LEAST_PIECE < total // 4 and self._scratch_bytes < SCRATCH_BYTES:
            cause = f"UB is so full that this op takes only {size} elements at a time"
            self.warn_slow(cause, f"leave {SCRATCH_BYTES // 1024} KB of UB free for its temporaries")
        if size >= total:
            return size
        most = min(self.spare_bytes() // bytes_each, _GREATEST_PIECE) // _PIECE_UNIT * _PIECE_UNIT
        if most <= size or (count := ir.ceil_div(total, most)) == ir.ceil_div(total, size):
            return size
        self.took_spare_room = True
        # Pieces of one length need no code for a shorter one.
        is_even = total % (count * _LEAST_PIECE) == 0
        return total // count if is_even else int(ir.round_up(ir.ceil_div(total, count), _PIECE_UNIT))

    def has_room(self) -> bool:
        """Whether an op may take more scratch than it needs, to be faster. After an overflow, it may not."""
        is_roomy = self._scratch_bytes == SCRATCH_BYTES
        self.can_shrink_scratch |= is_roomy
        return is_roomy

    @contextmanager
    def new_scratch(self) -> Iterator[list[ir.Buffer]]:
        """Yields a list that afterwards holds the scratch that was made inside."""
        first = len(self._scratch)
        made: list[ir.Buffer] = []
        yield made
        made += self._scratch[first:]

    @contextmanager
    def loop(self, extent: ir.Int, name: str = "i", **facts: Any) -> Iterator[Any]:
        with self.new_scratch() as made, super().loop(extent, name, **facts) as index:
            yield index
        last = self.current[-1] if self.current else None
        if isinstance(last, ir.For) and last.var is index:
            self.current[-1] = replace(last, private=tuple(made))

    @contextmanager
    def unordered(self, pipe: Pipe = Pipe.V) -> Iterator[None]:
        """The instructions that are added inside need no barriers between them, if all are on this pipe."""
        ordered_steps = self._ordered_steps
        with self.collect() as body:
            yield
        inside = list(ir.statements(tuple(body)))
        steps = sum(isinstance(stmt, ir.Instr | ir.For) for stmt in inside)
        pipes = {it.pipe for it in inside if isinstance(it, ir.Instr)}
        has_stores = any(isinstance(it, ir.Store) for it in inside)
        is_mixed = (pipe is not Pipe.V and pipes - {pipe}) or (has_stores and pipes)
        is_ordered = steps < 2 or self._ordered_steps > ordered_steps
        if is_ordered or is_mixed or any(isinstance(node, ir.Load) for node in ir.walk(tuple(body))):
            self.add(*body)
            return
        flat = ir.map_statements(tuple(body), lambda it: it.body if isinstance(it, ir.Bundle) else it)
        self.add(ir.Bundle(pipe, flat, is_unordered=True))

    @contextmanager
    def chunks(self, total: ir.Int, size: int, name: str = "chunk") -> Iterator[tuple[Any, Any]]:
        """Yields the start and length of each piece of at most `size`."""
        total = ir.simplify(total)
        if ir.simplify(total <= size) is True:
            yield 0, total
            return
        with self.loop(ir.ceil_div(total, size), name) as index:
            yield index * size, self.let("length", ir.minimum(total - index * size, size))
