"""The program that a `Tik` builds as its calls are made: its statements, its scopes and its tensors."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir, passes
from ascendtile.diagnostics import Error, Kind, Note, Span, located
from ascendtile.diagnostics.source import caller
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.hardware import DType, Memory
from ascendtile.hardware.dtypes import BOOL, I32, I64, U8
from ascendtile.passes.emitter import Emitter
from ascendtile.targets import target_for

from .. import platform
from ..refusals import Refusal
from .places import Place, flat_buffer


class Reach(IntEnum):
    """Whether a scope runs."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


@dataclass(slots=True)
class Scope:
    reach: Reach = Reach.ALWAYS
    declared: list[ir.Var | ir.Buffer] = field(default_factory=list)
    stages: int = 1
    """How many copies of each of its tensors `thread_num` asks for."""


class Loop(NamedTuple):
    """An open `for_range`."""

    is_over_blocks: bool
    is_skipping: ir.Var
    """`tik_continue` sets it."""


class Program(Emitter):
    def __init__(self) -> None:
        span, chip = caller() or Span("tik", 0), platform.current().chip
        self.block_index = ir.Var("block_index", I32, 0, MAX_BLOCKS - 1)
        self.block_count = ir.Var("block_count", I32, 1, MAX_BLOCKS)
        self.core_index = ir.Var("core_index", I32, 0, MAX_BLOCKS - 1)
        """It differs from the block's index if each core has several blocks. The build sets all three."""
        self.outline = ir.Kernel("", (), (), 1, self.core_index, ir.Var("vid", I32, 0, 0), (), span, 1)
        super().__init__(passes.resolve_options(self.outline, chip, {}), target_for(chip).instructions)
        self.span, self.call_name = span, ""
        self.blocks = 1
        self.scopes = [Scope()]
        self._ended: dict[ir.Var | ir.Buffer, Span | None] = {}
        """What has gone out of scope, with the line that opened that scope."""
        self.input_scalars: set[ir.Var] = set()
        self.loops: list[Loop] = []
        self.last_branch: Any = None
        """The latest `if_scope` or `elif_scope` to have ended, for an `else_scope` to continue."""
        self.has_returned = ir.unknown("has_returned", BOOL, mutable=True)
        self.shapes: dict[ir.Buffer, tuple[Any, ...]] = {}
        """Of the tensors in GM, as they were declared."""
        self.workspaces: list[ir.Buffer] = []
        self.declared_workspaces: list[ir.Buffer] = []
        """Those of them that have `is_workspace`."""
        self.initial_values: dict[ir.Buffer, np.ndarray] = {}
        """For a tensor in GM, all its elements or the one that they all have."""
        self.stagings: dict[object, ir.Buffer] = {}
        """GM through which the cube core and the vector core pass data. The sizes are those for one core."""
        self.registers: set[ir.Var] = set()
        """The variables that only the vector core can know."""
        self.unsized: dict[ir.Buffer, ir.Var] = {}
        """The tensors whose size only a launch gives, each with the most elements that it can be given."""
        self.peak_bytes = dict.fromkeys(Memory, 0)
        self.atomic_mode = ir.unknown("atomic_mode", I32, mutable=True)
        self.atomic_dtypes: dict[int, DType] = {}
        """The modes that may be set."""
        self.compare_mask = Place(flat_buffer("cmpmask", 32, U8, Memory.UB, span))
        """What TIK keeps in the compare register, which on this chip other instructions overwrite."""

    @property
    def reach(self) -> Reach:
        return self.scopes[-1].reach

    def calling(self, name: str) -> AbstractContextManager[None]:
        """The next statements, and the errors of the block, belong to the user's current line."""
        self.span, self.call_name = caller() or self.span, name
        return located(self.span)

    def error(self, kind: Kind, cause: str, remedy: str = "") -> Error:
        return Refusal(kind, f"{self.call_name}: {cause}", self.span, remedy=remedy)

    @contextmanager
    def scope(self, reach: Reach = Reach.ALWAYS, stages: int = 1) -> Iterator[Scope]:
        """Its tensors and scalars end with it. To the loops around it, its tensors are scratch."""
        outer, span = self.scopes[-1], self.span
        scope = Scope(min(reach, outer.reach), stages=max(stages, outer.stages))
        self.scopes.append(scope)
        try:
            yield scope
        finally:
            self.scopes.pop()
            self._ended |= dict.fromkeys(scope.declared, span)
            self._scratch += (it for it in scope.declared if isinstance(it, ir.Buffer))
            self.span = span

    def declare(self, item: ir.Var | ir.Buffer) -> None:
        self.scopes[-1].declared.append(item)
        if isinstance(item, ir.Buffer):
            self.peak_bytes[item.memory] = max(self.peak_bytes[item.memory], self.held_bytes(item.memory))

    def held_bytes(self, memory: Memory) -> int:
        """What the tensors of fixed size in the open scopes take."""
        return sum(
            it.bytes * scope.stages
            for scope in self.scopes
            for it in scope.declared
            if isinstance(it, ir.Buffer) and it.memory is memory and it not in self.unsized
        )

    def check_alive(self, item: ir.Var | ir.Buffer) -> None:
        if item in self._ended:
            cause = f"{self.call_name}: {item.name} is used outside the scope in which it was defined"
            notes = [Note(self._ended[item], "it ends with this scope")]
            raise Error(Kind.NAME, cause, self.span, notes, "define it before that scope")

    def read(self, value: Any) -> Any:
        """An expression of the user's, made ready for the next statement."""
        if not isinstance(value, ir.Expr):
            return value
        for node in ir.walk(value):
            if isinstance(node, ir.Var | ir.Load):
                self.check_alive(node if isinstance(node, ir.Var) else node.buffer.root)
        return ir.simplify(self.read_now(value))

    def variable(self, name: str, dtype: DType, value: Any = 0) -> ir.Var:
        var = ir.unknown(name, dtype, mutable=True)
        self.add(ir.Let(ir.cast(value, dtype), var))
        return var

    def register(self, name: str, dtype: DType) -> ir.Var:
        """A variable for the vector core to set. What is made from it is passed on to the cube core."""
        self.registers.add(var := self.variable(name, dtype))
        return var

    def assign(self, var: ir.Var, value: Any) -> None:
        self.add(ir.Assign(var, ir.cast(value, var.dtype)))

    def put(self, place: Place, value: Any) -> None:
        self.store(place.buffer, (place.offset,), value)

    def check(self, condition: ir.Cond, kind: Kind, cause: str, *values: ir.Int) -> None:
        """Refuse the call if this is false whenever it runs, and otherwise check it then."""
        if (condition := ir.simplify(condition)) is True:
            return
        if condition is False and self.reach is Reach.ALWAYS:
            raise self.error(kind, cause.format(*map(ir.show, values)))
        self.add(ir.Assert(ir.as_expr(condition), f"{self.call_name}: {cause}", values))

    def temporary(self, name: str, size: int, dtype: DType, memory: Memory = Memory.UB) -> Place:
        """Scratch that lasts to the end of the call, or of the iteration of the innermost open loop."""
        buffer = replace(flat_buffer(name, size, dtype, memory, self.span), scratch=True)
        self._scratch.append(buffer)
        return Place(buffer)

    def staging(self, owner: object, name: str, size: int, dtype: DType) -> Place:
        """This core's `size` bytes of the GM that is kept for `owner`."""
        if owner not in self.stagings:
            self.stagings[owner] = flat_buffer(name, size, U8, Memory.GM, self.span)
        return Place(self.stagings[owner], self.core_index * size).viewed_as(dtype)

    @contextmanager
    def parallel(self, *extents: ir.Int) -> Iterator[tuple[ir.Var, ...]]:
        """The stores of the block are made for every index, and the compiler chooses the instructions."""
        counters = tuple(ir.counter(f"i{axis}", extent) for axis, extent in enumerate(extents))
        with self.collect() as body:
            yield counters
        self.add(ir.Parallel(extents, counters, tuple(body)))

    @contextmanager
    def disjoint(self) -> Iterator[None]:
        """Nothing in the block touches a byte that another part writes, so it needs no sync inside."""
        with self.collect() as body:
            yield
        if body:
            self.add(ir.Bundle(None, tuple(body), is_unordered=True))


def as_index(value: Any) -> Any:
    """An integer in one of the two types that the compiler reasons about."""
    if not isinstance(value, ir.Expr) or ir.is_index(value.dtype):
        return ir.plain(value)
    return ir.plain(ir.cast(value, I32 if value.dtype.bits < 32 else I64))
