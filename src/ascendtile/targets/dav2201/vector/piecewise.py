"""Computing a function in many instructions, a piece of a tile at a time, so that its scratch stays small."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascendtile.hardware import DType
from ascendtile.ir import Constant, Mode, Region, cast
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from .operands import operands
from .repeats import RowValues, elementwise
from .staging import PIECE_BYTES, pieces
from .views import View, scratch_like

NEAREST, DOWN = constant("RoundMode::CAST_RINT"), constant("RoundMode::CAST_FLOOR")


class Piece:
    """Arithmetic on one piece of a tile. `dst` may be a source too, so it is written last."""

    def __init__(self, b: Emitter, dst: View, sources: list[View]) -> None:
        self.b, self.dst, self.sources = b, dst, sources

    def new(self) -> View:
        return scratch_like(self.b, self.dst)

    def several(self, count: int, dtype: DType | None = None) -> list[View]:
        return [scratch_like(self.b, self.dst, dtype) for _ in range(count)]

    def __call__(self, instruction: str, dst: View, *arguments: Any) -> View:
        tiles = [value for value in arguments if isinstance(value, View | RowValues)]
        extra = [v if isinstance(v, Constant) else cast(v, dst.dtype) for v in arguments[len(tiles) :]]
        mode = Mode.UPDATE if instruction == "Axpy" else Mode.WRITE
        elementwise(self.b, instruction, dst, tiles, *extra, mode=mode)
        return dst

    def clamp(self, dst: View, src: View, limit: float) -> View:
        return self("Mins", dst, self("Maxs", dst, src, -limit), limit)


@contextmanager
def piecewise(b: Emitter, dtype: DType, temporaries: int, dst: Region, *sources: Region) -> Iterator[Piece]:
    size = PIECE_BYTES // dtype.bytes // (1 if temporaries <= 1 else 2)
    with (
        operands(b, dst, *sources) as (target, *views),
        pieces(b, target, views, dtype, size) as (out, *inputs),
    ):
        yield Piece(b, out, inputs)
