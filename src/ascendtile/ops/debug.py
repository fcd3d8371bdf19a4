"""Printing from a kernel."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import U32

from .record import Anything, Count, In, MaybeCount, op


@op("printf", Pipe.S, memory=None, has_side_effects=True)
def printf(format_str: str, *args: Anything) -> None:
    """Print with C's `%d`, `%i`, `%u`, `%x`, `%f`, `%s` and `%p`. A buffer prints as its address.

    The chip has no width, precision or other conversion, and no control character but newline. A constant is
    formatted as C would. Any other value prints in the nearest plain form, with a warning.
    """


ELSEWHERE = ir.Constant("elsewhere")
"""An argument of `printf` that only the other vector core holds. It prints as `?`."""


def _is_integer(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, ir.Expr) and value.dtype.is_integer)


def _check_dump(call: ir.Call) -> ir.Call:
    desc, shape = call["desc"], call["shape_info"]
    if not (isinstance(desc, str) or _is_integer(desc)):
        raise Error(Kind.ARGUMENT, "the label of T.dump_tensor must be a string or an integer")
    if isinstance(desc, int) and not 0 <= desc <= U32.limits[1]:
        raise Error(Kind.ARGUMENT, f"the label {desc} is not a uint32")
    if not (isinstance(shape, tuple) and all(map(_is_integer, shape))):
        raise Error(Kind.ARGUMENT, "`shape_info` of T.dump_tensor must be a list of integers")
    return call


@op("dump_tensor", None, memory=None, has_side_effects=True, prepare=_check_dump)
def dump_tensor(
    tensor: In, desc: Anything = 0, dump_size: MaybeCount = None, shape_info: Anything = ()
) -> None:
    """Print `dump_size` elements of a tensor in GM, UB, L1 or L0C as they are stored, by default to its end.

    The label `desc` is a string or an integer. A line before the dump gives it, with the dump's line, core
    and block. Under `threads=2`, each vector core prints the rows that it holds.
    """


@op("dump", None, memory=None, has_side_effects=True, public=False)
def dump(
    tensor: In,
    desc: Anything,
    size: MaybeCount,
    shape: Anything,
    block: Count,
    skip: Count = 0,
    first: Count = 0,
) -> None:
    """A `dump_tensor` that knows the user's block, and begins `skip` elements after the start of `tensor`.

    The tensor that the user wrote has `first` more elements before the buffer that this core holds.
    """


@op("probe", None, memory=None, has_side_effects=True, public=False)
def probe(tensor: In, label: int, keys: Anything) -> None:
    """Hand all that this core holds of a tile to the emulator's probe for `label`, under these integers."""
