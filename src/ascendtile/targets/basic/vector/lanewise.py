"""Elementwise work that is left whole, for a chip whose vector functions can fuse it with its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import F16, I32
from ascendtile.ir.fields import ATTRIBUTE
from ascendtile.passes.emitter import Emitter

from .overlap import may_overlap
from .views import RowValues, Source, View

BITWISE = frozenset({"And", "Or", "Not"})
_OF_ONE_DTYPE = BITWISE.union(
    {"Abs", "Exp", "Ln", "Reciprocal", "Relu", "Sqrt"},
    {"Add", "Div", "Max", "Min", "Mul", "Sub", "FusedMulAdd", "MulAddDst"},
    {"Adds", "Axpy", "LeakyRelu", "Maxs", "Mins", "Muls", "ShiftLeft", "ShiftRight", "Duplicate"},
)


@dataclass(frozen=True, slots=True, eq=False)
class Lanewise(ir.Instr):
    """One instruction on aligned views of one shape, of any size. A source coincides with `dst` or is apart.

    Its `args` are those of the call's form that takes a count, but for the count. A "Where" has no such call.
    It takes two choices and two sides, of which the last may be a scalar, and then their comparison.
    """

    dst: View = field(kw_only=True, metadata=ATTRIBUTE)
    sources: tuple[Source, ...] = field(kw_only=True, metadata=ATTRIBUTE)

    @property
    def extra(self) -> tuple[Any, ...]:
        return self.args[1 + len(self.sources) :]

    @property
    def mode(self) -> ir.Mode:
        mode: ir.Mode = self.args[0].mode
        return mode


def has_register_form(name: str, result: DType, sources: Sequence[DType]) -> bool:
    """64-bit elements stay with the calls on tensors, and so does the one Cast that takes a scale."""
    if any(not 8 <= dtype.bits <= 32 for dtype in (result, *sources)):
        return False
    if name == "Cast":
        return (sources[0], result) != (I32, F16)
    return name == "Where" or (name in _OF_ONE_DTYPE and all(dtype is result for dtype in sources))


def leave_whole(
    b: Emitter, name: str, dst: View, sources: Sequence[Source], extra: Sequence[Any], mode: ir.Mode
) -> bool:
    """Adds the work as one statement, if registers can do it. The operands must have passed `aligned`."""
    if not (b.uses_registers and has_register_form(name, dst.dtype, [it.dtype for it in sources])):
        return False
    if name in BITWISE and dst.buffer.root.dtype.bits == 32 and all(map(_holds_words, (dst, *sources))):
        # As words, its elements are those of the work around it.
        dst, sources = dst.viewed_as(I32), [it.viewed_as(I32) for it in sources]
    if not all(_suits(it, dst) for it in sources):
        return False
    refs = (dst.ref(mode), *(view_behind(it).ref() for it in sources))
    b.add(Lanewise(name, (*refs, *b.read_now(tuple(extra))), Pipe.V, dst=dst, sources=tuple(sources)))
    return True


def view_behind(source: Source) -> View:
    return source.blocks if isinstance(source, RowValues) else source


def _holds_words(source: Source) -> bool:
    view = view_behind(source)
    return all(
        ir.is_multiple(it * view.dtype.bytes, I32.bytes) for it in (view.offset, view.cols, view.pitch)
    )


def _suits(source: Source, dst: View) -> bool:
    view = view_behind(source)
    if view is source:
        return view.dtype.bits == dst.dtype.bits or not may_overlap(view, dst)
    # A narrow element may get a wider lane, and then sees only some of a block's elements.
    is_uniform = view.dtype.bits >= min(view.buffer.root.dtype.bits, 32)
    return is_uniform and not may_overlap(view, dst)
