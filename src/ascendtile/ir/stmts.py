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
from .exprs import Expr, Int, Var
from .fields import ATTRIBUTE, BLOCK, INDEX, INTEGER, Node
from .functions import Static, VectorFunction

Block: TypeAlias = "tuple[Stmt, ...]"


@dataclass(frozen=True, slots=True, eq=False)
class Stmt(Node):
    span: Span | None = field(default=None, kw_only=True, metadata=ATTRIBUTE)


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
    indices: tuple[Int, ...] = field(metadata=INDEX)
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class For(Stmt):
    """Counts from 0. Nothing in the body changes `extent`."""

    extent: Int = field(metadata=INTEGER)
    var: Var
    body: Block = field(metadata=BLOCK)
    stages: int = 1
    """The user's `num_stages`: how many iterations should be in flight at once."""
    private: tuple[Buffer, ...] = ()
    """The buffers that are dead at the start and at the end of each iteration."""
    rotated: tuple[Buffer, ...] = ()
    """The buffers of which each iteration uses the next stage."""
    spliced: tuple[Buffer, ...] = ()
    """The matrices in L1 of which each iteration fills other rows. Their addresses interleave."""
    filled: tuple[Buffer, ...] = ()
    """The buffers that it writes anew, in parts that only data tell. No two of its loads write one byte."""
    independent: bool = False
    """The kernel's parameters have no loop-carried dependence in this loop."""
    workspace_stages: int = 1
    """So many consecutive iterations use different parts of each tensor that the cores exchange.

    One core may therefore run up to `workspace_stages - 1` iterations ahead of the other.
    """
    is_automatic: bool = False
    """The compiler synchronises this loop, between two full barriers, and the user the code around it."""
    is_ordered: bool = False
    """It comes from a `T.Parallel`, whose indices from data may repeat."""


@dataclass(frozen=True, slots=True, eq=False)
class Parallel(Stmt):
    """Each statement of the body covers the whole range before the next begins."""

    extents: tuple[Int, ...] = field(metadata=INTEGER)
    vars: tuple[Var, ...]
    body: Block = field(metadata=BLOCK)


@dataclass(frozen=True, slots=True, eq=False)
class If(Stmt):
    condition: Expr
    body: Block = field(metadata=BLOCK)
    otherwise: Block = field(default=(), metadata=BLOCK)
    is_rare: bool = False
    """The body is expected to be skipped, so the sync that only it needs should be inside it."""


@dataclass(frozen=True, slots=True, eq=False)
class Forever(Stmt):
    """Repeats until a `Break`."""

    body: Block = field(metadata=BLOCK)


@dataclass(frozen=True, slots=True, eq=False)
class Break(Stmt):
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Scope(Stmt):
    """Runs on one kind of core."""

    core: Core
    body: Block = field(metadata=BLOCK)


@dataclass(frozen=True, slots=True, eq=False)
class Assert(Stmt):
    condition: Expr
    message: str
    values: tuple[Int, ...] = ()
    """The values that take the place of each `{}` in the message."""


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

    op: Operation = field(metadata=ATTRIBUTE)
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

    type: str = field(metadata=ATTRIBUTE)
    names: tuple[str, ...] = field(metadata=ATTRIBUTE)
    values: tuple[Any, ...]
    by_field: bool = False


@dataclass(frozen=True, slots=True)
class Local(Node):
    """A variable declared for one call, which takes it by reference: an array if `value` is a tuple."""

    type: str = field(metadata=ATTRIBUTE)
    name: str = field(metadata=ATTRIBUTE)
    value: Any


@dataclass(frozen=True, slots=True)
class AddressOf(Node):
    """Where a tensor begins, as a number."""

    tensor: Ref


@dataclass(frozen=True, slots=True)
class Constant(Node):
    """A name in the Ascend C API, as C++ spells it."""

    name: str = field(metadata=ATTRIBUTE)


@dataclass(frozen=True, slots=True, eq=False)
class Instr(Stmt):
    """One Ascend C call. An argument is a scalar, `Ref`, `Struct`, `Local`, `Constant`, string or tuple."""

    name: str = field(metadata=ATTRIBUTE)
    args: tuple[Any, ...]
    pipe: Pipe = field(metadata=ATTRIBUTE)
    in_order: bool = False
    """Needs no barrier after another such instruction on its pipe."""
    has_unit_flags: bool = False
    """On L0C, it needs no flag to or from another such instruction on another pipe."""
    implicit: tuple[Ref, ...] = ()
    """What the call touches without being passed it."""
    template: tuple[str | Static, ...] = field(default=(), metadata=ATTRIBUTE)
    """The call's template arguments, as C++ spells them."""
    function: VectorFunction | None = field(default=None, metadata=ATTRIBUTE)
    """The function that it starts, with its arguments."""

    @property
    def callee(self) -> str:
        if self.function:
            return f"{self.name}<{' '.join(call.name for call in self.function.calls)}>"
        return f"{self.name}<{', '.join(map(str, self.template))}>" if self.template else self.name


@dataclass(frozen=True, slots=True, eq=False)
class Flag(Stmt):
    wait: bool
    source: Pipe = field(metadata=ATTRIBUTE)
    target: Pipe = field(metadata=ATTRIBUTE)
    id: Int = field(metadata=INTEGER)


@dataclass(frozen=True, slots=True, eq=False)
class Barrier(Stmt):
    """Waits until one pipe, or every pipe, has finished its earlier work."""

    pipe: Pipe | None


@dataclass(frozen=True, slots=True, eq=False)
class SetCross(Stmt):
    """Signals other cores once `pipe` has finished its earlier work."""

    pipe: Pipe = field(metadata=ATTRIBUTE)
    id: Int = field(metadata=INTEGER)
    mode: int = 2
    is_automatic: bool = False
    """The compiler added the flag, and it stands for the work of `pipe` alone.

    A flag that the user wrote stands for all of the core's earlier accesses to the tensors that are written.
    """
    is_ack: bool = False
    """The flag acknowledges: a later iteration of the other core waits for it, not the same one."""
    dead: tuple[Buffer, ...] = ()
    """Some of the buffers that are dead at the flag, and at the start of the loop's body that it is in."""


@dataclass(frozen=True, slots=True, eq=False)
class WaitCross(Stmt):
    id: Int = field(metadata=INTEGER)
    distance: int = 0
    """The dependence distance of an automatic flag: how many iterations earlier it was set."""
    dead: tuple[Buffer, ...] = ()
    """As for `SetCross`."""


@dataclass(frozen=True, slots=True, eq=False)
class SyncAll(Stmt):
    """A barrier across the launch: each core finishes its earlier work, and waits for all the others."""

    has_cubes: bool = True
    """False in a launch that starts only vector cores."""


@dataclass(frozen=True, slots=True, eq=False)
class Fence(Stmt):
    """A set and its wait, on an id that is yet to be chosen."""

    source: Pipe
    target: Pipe


@dataclass(frozen=True, slots=True, eq=False)
class Bundle(Stmt):
    """Instructions on several pipes that the code around them may treat as one instruction on `pipe`.

    The compiler synchronises the body even in a kernel whose flags are written by hand, since the user
    cannot see these instructions. With no `pipe`, the body already has its fences to the code around it.
    """

    pipe: Pipe | None
    body: Block = field(metadata=BLOCK)
    is_unordered: bool = False
    """No instruction in the body touches a byte that another writes, although their ranges may interleave."""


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
    is_from_formulas: bool = False
    """Whether a schedule wrote it. Its user then has no tiles or loops to change."""
    workspaces: tuple[Buffer, ...] = ()
    """GM that the compiler added. It is passed after `params`."""
    uncached: tuple[Buffer, ...] = ()
    """The tensors that are read past L2."""
    only_core: Core | None = None
    """Set if the launch starts only this kind of core."""
    is_low_level: bool = False
    """Its author chose its instructions, and each core already has its program, so fewer passes run.

    It moves whole blocks, so it may reach into the padding behind a tensor, and its cores' tails may overlap.
    """
    results: tuple[Buffer, ...] = ()
    """The outputs of a low-level kernel. An overlap that cannot change them is only a warning."""
    addresses: Mapping[Buffer, int] = field(default_factory=dict)
    """The memory plan: the byte address of each on-chip buffer. It is empty until `plan_memory` has run."""

    @property
    def arguments(self) -> tuple[Buffer | Var, ...]:
        """All that a launch passes, in order."""
        return (*self.params, *self.workspaces, *self.symbols)

    @property
    def vector_cores(self) -> int:
        return self.threads or 2

    @property
    def cores_apart(self) -> int:
        """The launch has so many blocks for each of these, as a vector core that starts alone is a block."""
        return self.vector_cores if self.only_core is Core.VECTOR else 1

    @property
    def launched_blocks(self) -> Int:
        return self.blocks * self.cores_apart

    def with_body(self, body: Block) -> Kernel:
        return replace(self, body=body)
