"""The one record of a tile op, from which its `T.` function, checks, effects and documentation derive.

An op is declared by a signature and a docstring. Each parameter's annotation gives its role. Each target in
`targets` registers its own lowering against the record.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Any, TypeAlias, TypeGuard, Union, get_args, get_origin, get_type_hints

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, DType, Memory, Pipe
from ascendtile.hardware.arch import ARCHS
from ascendtile.hardware.products import TITLES, product_of
from ascendtile.ir import Broadcast, Call, Expr, Mode, Region
from ascendtile.lazy import cached_property


class Role(Enum):
    IN = "a tile that is read"
    OUT = "a tile that is replaced"
    IN_OUT = "a tile that is updated, or written in part"
    IN_OR_SCALAR = "a tile or a scalar"
    IN_OR_NUMBER = "a tile or a scalar, where an element may still stand for a tile"
    SCALAR = "a scalar"
    OPTION = "a compile-time value"
    ANY = "anything"
    ARENA = "a tile that upstream takes for scratch, and that the IR leaves out"


In: TypeAlias = Annotated[Region, Role.IN]
Out: TypeAlias = Annotated[Region, Role.OUT]
InOut: TypeAlias = Annotated[Region, Role.IN_OUT]
MaybeIn: TypeAlias = Annotated[Region | None, Role.IN]
MaybeInOut: TypeAlias = Annotated[Region | None, Role.IN_OUT]
InOrScalar: TypeAlias = Annotated[Region | Broadcast | Expr | float, Role.IN_OR_SCALAR]
InOrNumber: TypeAlias = Annotated[Region | Broadcast | Expr | float, Role.IN_OR_NUMBER]
Scalar: TypeAlias = Annotated[Expr | float, Role.SCALAR]
MaybeScalar: TypeAlias = Annotated[Expr | float | None, Role.SCALAR]
Count: TypeAlias = Annotated[Expr | int, Role.SCALAR]
MaybeCount: TypeAlias = Annotated[Expr | int | None, Role.SCALAR]
Anything: TypeAlias = Annotated[Any, Role.ANY]
Arena: TypeAlias = Annotated[Region | None, Role.ARENA]

_MODES = {Role.OUT: Mode.WRITE, Role.IN_OUT: Mode.UPDATE}


class Rows(Enum):
    """How an op treats the first axis, which `threads=2` shares between the two vector cores."""

    INDEPENDENT = "each row of the result comes from the same row of each operand"
    COUPLED = "the op needs whole operands"


class Extreme(Enum):
    GREATEST = "greatest"
    LEAST = "least"


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    """The name that follows `T.`."""
    declaration: Callable[..., None]
    """A function that has the op's signature. It is never called."""
    summary: str
    pipe: Pipe | Callable[[Call, Arch], Pipe] | None
    """The pipe on which hand-written flags expect the op, however many its instructions use."""
    dtypes: tuple[DType, ...] = ()
    """The dtypes that the first tile may have. If there are none, the op makes its own check."""
    memory: Memory | None = Memory.UB
    """The memory of every tile. If it is None, the op makes its own check."""
    operand_memories: Mapping[str, Memory] = field(default_factory=dict)
    """The memory of each parameter, for an op whose tiles lie in different ones."""
    prepare: Callable[[Call], Call] | None = None
    """Checks and completes the arguments, at the user's call."""
    effects: Callable[[Call], Mapping[str, Mode]] | None = None
    """Gives the modes of the tiles whose use depends on the arguments."""
    rows: Rows | Callable[[Call], tuple[str, ...] | None] = Rows.COUPLED
    """A function names the operands whose rows go together, if any do; the others are needed whole."""
    reference: Callable[..., Any] | None = None
    """For an op that works element by element: its result in NumPy, from the tiles and scalars that it reads.

    The tests compare the op with it, in each of `dtypes`.
    """
    operator: str | None = None
    """The operator of `ir.Unary` or `ir.Binary` that it applies to each element, for `T.Parallel` to use."""
    is_transfer: bool = False
    """Whether it moves `src` to `dst`, and is clipped at the edge of a GM tensor."""
    has_side_effects: bool = False
    """Whether it does something that its tiles do not show, such as printing."""
    broadcasts: bool = False
    """Whether an operand that may be a scalar may also be a `Broadcast` vector."""
    keeps_zeros: bool | Callable[[Call], bool] = False
    """Whether the result is zero wherever the operands are zero."""
    takes_stored_dtypes: bool = False
    """Whether a tile may be of int4, whose elements have no address of their own."""
    chooses: Extreme | None = None
    """The value that it picks or sorts first, if it compares elements."""
    needs_zero_padding: Callable[[Call], bool] = lambda call: False
    """Whether a tail's padding is to be zero along the axis that it works on, whatever it has become."""
    uses_reserved_space: Callable[[Call], bool] = lambda call: False
    """Whether it overwrites the part of UB that CANN keeps for its Select."""
    public: bool = True
    """Whether users can call it, or only passes."""

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.Signature(list(inspect.signature(self.declaration).parameters.values()))

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        return tuple(self.signature.parameters)

    @cached_property
    def roles(self) -> dict[str, Role]:
        hints = get_type_hints(self.declaration, include_extras=True)
        return {name: _role(hints[name]) for name in self.param_names}

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.declaration)

    @property
    def takes_arena(self) -> bool:
        """Whether a call may add the keyword `tmp`, as every op in UB may."""
        return self.memory is Memory.UB and "tmp" not in self.param_names

    def __call__(self, *args: Any, **kwargs: Any) -> Call:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            remedy = f"call it as T.{self.name}({', '.join(self.param_names)})"
            raise Error(Kind.ARGUMENT, f"T.{self.name}: {error}", remedy=remedy) from None
        bound.apply_defaults()
        return Call(self, tuple(bound.arguments.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)

    def modes(self, call: Call) -> Mapping[str, Mode]:
        declared = {name: _MODES.get(role, Mode.READ) for name, role in self.roles.items()}
        return {**declared, **self.effects(call)} if self.effects else declared

    def pipe_of(self, call: Call, arch: Arch) -> Pipe | None:
        return self.pipe(call, arch) if callable(self.pipe) else self.pipe

    def keeps_zeros_in(self, call: Call) -> bool:
        return self.keeps_zeros(call) if callable(self.keeps_zeros) else self.keeps_zeros

    def row_operands(self, call: Call) -> tuple[str, ...]:
        if callable(self.rows):
            return self.rows(call) or ()
        return self.param_names if self.rows is Rows.INDEPENDENT else ()

    def check_memories(self, **tiles: Region) -> None:
        """Refuses a tile that is not where `operand_memories` has its parameter."""
        for name, tile in tiles.items():
            if tile.memory is not (memory := self.operand_memories[name]):
                cause = f"T.{self.name} takes {name} in {memory}, but {tile.name} is in {tile.memory}"
                raise Error(Kind.TYPE, cause)

    def check(self, call: Call, arch: Arch) -> None:
        regions = [region for region, _ in call.regions()]
        for region in regions:
            if region.dtype not in arch.dtypes:
                able = dict.fromkeys(TITLES[product_of(it)] for it in ARCHS if region.dtype in it.dtypes)
                cause = f"{region.name} is {region.dtype}, which {arch.name} does not have"
                raise Error(Kind.TYPE, cause, remedy=f"these have it: {', '.join(able)}")
            if self.memory and region.memory is not self.memory:
                cause = f"T.{self.name} works in {self.memory}, but {region.name} is in {region.memory}"
                raise Error(Kind.TYPE, cause, remedy=f"copy it to {self.memory} first")
        if self.dtypes and regions[0].dtype not in self.dtypes:
            cause = f"T.{self.name} does not take {regions[0].dtype}, the dtype of {regions[0].name}"
            raise Error(Kind.TYPE, cause, remedy=f"cast it to one of {', '.join(map(str, self.dtypes))}")


def _role(hint: Any) -> Role:
    # Python 3.10 wraps the hint of a parameter whose default is None in Optional.
    hint = get_args(hint)[0] if get_origin(hint) is Union else hint
    role: Role = get_args(hint)[1] if get_origin(hint) is Annotated else Role.OPTION
    return role


OPS: dict[str, Op] = {}


def _registered(name: str) -> Op:
    return OPS[name]


def op(name: str, pipe: Any = Pipe.V, summary: str = "", **fields: Any) -> Callable[[Any], Op]:
    """Turns the decorated signature into a record. The docstring is the default `summary`."""

    def register(declaration: Callable[..., None]) -> Op:
        OPS[name] = Op(name, declaration, summary or inspect.getdoc(declaration) or "", pipe, **fields)
        return OPS[name]

    return register


def applying(operator: str, arity: int) -> Op | None:
    """The op that applies a scalar operator of so many operands to each element, if there is one."""
    found = (op for op in OPS.values() if op.operator == operator and len(op.param_names) == arity + 1)
    return next(found, None)


def is_call(stmt: object, *ops: Op) -> TypeGuard[Call]:
    """Whether a statement is a call of one of these ops."""
    return isinstance(stmt, Call) and stmt.op in ops


def op_of(call: Call) -> Op:
    assert isinstance(call.op, Op)
    return call.op
