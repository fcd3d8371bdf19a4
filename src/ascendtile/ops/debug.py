"""Printing from a kernel."""

from ascendtile.hardware import Pipe

from .record import Anything, Count, In, op


@op("printf", Pipe.S, memory=None, has_side_effects=True)
def printf(format_str: str, *args: Anything) -> None:
    """Print with C's `%d`, `%i`, `%u`, `%x`, `%f`, `%s` and `%p`. A buffer prints as its address.

    The chip has no width, precision or other conversion, and no control character but newline. A constant is
    formatted as C would. Any other value prints in the nearest plain form, with a warning.
    """


@op("dump_tensor", None, memory=None, has_side_effects=True)
def dump_tensor(tensor: In, desc: Count, dump_size: Count, shape_info: Anything = ()) -> None:
    """Print the first `dump_size` elements of a tensor in GM, UB, L1 or L0C, under the label `desc`."""
