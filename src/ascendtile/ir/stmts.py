"""Statements and kernels.

Tile IR has `Call` and `Parallel`; instruction IR has `Instr` in their place. They share the rest.
Statements compare by identity, so a pass may key on them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

from ascendtile.diagnostics import Span
from ascendtile.hardware import Core, Pipe

from .buffers import Broadcast, Buffer, Mode, Ref, Region
from .exprs import Expr, Int, Node, Var

Block: TypeAlias = "tuple[Stmt, ...]"


@dataclass(frozen=True, slots=True, eq=False)
class Stmt(Node):
    span: Span | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class Let(Stmt):
    """Declares `var` for the rest of the block."""

    value: Expr
    var: Var


@dataclass(frozen=True, slots=True, eq=False)
class Assign(Stmt):
    var: Var
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Store(Stmt):
    buffer: Buffer
    indices: tuple[Int, ...]
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class For(Stmt):
    """Counts from 0. Nothing in the body changes `extent`."""

    extent: Int
    var: Var
    body: Block
    stages: int = 1
    """How many trips the user wants in flight."""
    private: tuple[Buffer, ...] = ()
    """Buffers that carry nothing into a trip or out of it."""
    independent: bool = False
    """No trip touches what another writes in the caller's tensors."""
    lead: int = 0
    """How many trips a core may run ahead of the other's answers."""


@dataclass(frozen=True, slots=True, eq=False)
class Parallel(Stmt):
    """Each statement of the body covers the whole range before the next begins."""

    extents: tuple[Int, ...]
    vars: tuple[Var, ...]
    body: Block


@dataclass(frozen=True, slots=True, eq=False)
class If(Stmt):
    condition: Expr
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True, slots=True, eq=False)
class Forever(Stmt):
    """Repeats until a `Break`."""

    body: Block


@dataclass(frozen=True, slots=True, eq=False)
class Break(Stmt):
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Scope(Stmt):
    """Runs on one kind of core."""

    core: Core
    body: Block


@dataclass(frozen=True, slots=True, eq=False)
class Assert(Stmt):
    condition: Expr
    message: str
    values: tuple[Int, ...] = ()
    """They take the place of each `{}` in the message."""


class Operation(Protocol):
    """What the IR needs to know of a tile op."""

    @property
    def name(self) -> str: ...

    @property
    def param_names(self) -> tuple[str, ...]: ...

    def modes(self, call: Call) -> Mapping[str, Mode]: ...


@dataclass(frozen=True, slots=True, eq=False)
class Call(Stmt):
    """A tile op, with an argument for each of its parameters."""

    op: Operation
    args: tuple[Any, ...]

    def __getitem__(self, name: str) -> Any:
        return self.args[self.op.param_names.index(name)]

    def with_args(self, **changed: Any) -> Call:
        pairs = zip(self.op.param_names, self.args, strict=True)
        return replace(self, args=tuple(changed.get(name, value) for name, value in pairs))

    def regions(self) -> Iterator[tuple[Region, Mode]]:
        modes = self.op.modes(self)
        for name, argument in zip(self.op.param_names, self.args, strict=True):
            for value in argument if isinstance(argument, tuple) else (argument,):
                if isinstance(value, Region | Broadcast):
                    yield value.region if isinstance(value, Broadcast) else value, modes.get(name, Mode.READ)


@dataclass(frozen=True, slots=True)
class Struct(Node):
    """A parameter struct, built by its constructor or else field by field."""

    type: str
    names: tuple[str, ...]
    values: tuple[Any, ...]
    by_field: bool = False


@dataclass(frozen=True, slots=True)
class Local(Node):
    """A variable declared for one call, which takes it by reference: an array if `value` is a tuple."""

    type: str
    name: str
    value: Any


@dataclass(frozen=True, slots=True)
class AddressOf(Node):
    """Where a tensor begins, as a number."""

    tensor: Ref


@dataclass(frozen=True, slots=True)
class Constant(Node):
    """A name in the Ascend C API, as C++ spells it."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Instr(Stmt):
    """One Ascend C call. An argument is a scalar, `Ref`, `Struct`, `Local`, `Constant`, string or tuple."""

    name: str
    args: tuple[Any, ...]
    pipe: Pipe
    in_order: bool = False
    """Needs no barrier after another such instruction on its pipe."""
    implicit: tuple[Ref, ...] = ()
    """What the call touches without being passed it."""


@dataclass(frozen=True, slots=True, eq=False)
class Flag(Stmt):
    wait: bool
    source: Pipe
    target: Pipe
    id: Int


@dataclass(frozen=True, slots=True, eq=False)
class Barrier(Stmt):
    """Drains one pipe, or all."""

    pipe: Pipe | None


@dataclass(frozen=True, slots=True, eq=False)
class SetCross(Stmt):
    pipe: Pipe
    id: Int
    mode: int = 2
    is_exact: bool = False
    """The compiler chose `pipe`, so no other pipe has work that the flag must follow."""
    is_ack: bool = False
    """It hands over no data, but frees a slot for a later trip."""


@dataclass(frozen=True, slots=True, eq=False)
class WaitCross(Stmt):
    id: Int
    behind: int = 0
    """How many trips ago the flag was set, where the compiler knows."""


@dataclass(frozen=True, slots=True, eq=False)
class SyncAll(Stmt):
    """Drains every core of the launch, and holds it until all have arrived."""


@dataclass(frozen=True, slots=True, eq=False)
class Fence(Stmt):
    """A set and its wait, on an id that is yet to be chosen."""

    source: Pipe
    target: Pipe


@dataclass(frozen=True, slots=True, eq=False)
class Bundle(Stmt):
    """Work that the compiler orders itself, and that from outside seems to run on `pipe` alone.

    With no `pipe`, the body has its own fences towards the outside.
    """

    pipe: Pipe | None
    body: Block


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    name: str
    params: tuple[Buffer | Var, ...]
    symbols: tuple[Var, ...]
    """The sizes that the caller's tensors give."""
    blocks: Int
    cid: Var
    vid: Var
    body: Block
    span: Span
    threads: int | None = None
    """Set if the kernel never sees `vid`: with 2, the compiler shares the rows between the vector cores."""
    workspaces: tuple[Buffer, ...] = ()
    """GM that the compiler added. It is passed after `params`."""
    uncached: tuple[Buffer, ...] = ()
    """The tensors that are read past L2."""

    @property
    def arguments(self) -> tuple[Buffer | Var, ...]:
        """All that a launch passes, in order."""
        return (*self.params, *self.workspaces, *self.symbols)

    @property
    def vector_cores(self) -> int:
        return self.threads or 2

    def with_body(self, body: Block) -> Kernel:
        return replace(self, body=body)
