"""Turns a formula into instructions, which take a tile a piece at a time through a few temporaries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES
from ascendtile.passes.emitter import Emitter

from .lanewise import BITWISE, has_register_form
from .operands import flattened, is_tile
from .overlap import clashes, may_overlap
from .rearranging.routes import copy_strided
from .repeats import copied, elementwise, fill_view, move
from .schedule import Placed, Schedule
from .terms import SIGNED, Step, Term, step
from .views import RowValues, Source, View, line, scratch_like


def compute(
    b: Emitter, dst: View, sources: Sequence[Any], formula: Callable[..., Term], room: int = 2
) -> None:
    """`dst = formula(*sources)`. A source is a view, `RowValues` or a scalar.

    The temporaries take up to `room` times `Options.scratch_bytes`.
    """
    dst, *sources = flattened([dst, *sources])
    tiles: dict[Step, Source] = {}
    result = formula(*(_term(it, tiles) if is_tile(it) else Term.of(it) for it in sources))
    if isinstance(result.source, ir.Expr):
        fill_view(b, dst, result.scalar)
    elif result.source in tiles:
        move(b, dst, tiles[result.source].viewed_as(dst.dtype))
    else:
        _run(b, dst, result.source, tiles, room)


def _term(tile: Source, tiles: dict[Step, Source]) -> Term:
    """Names a tile in `tiles`. Row values are spread over a tile first, since a Cast cannot take them."""
    source = Step("source", (), tile.dtype, tile.dtype)
    tiles[source] = tile
    if isinstance(tile, View):
        return Term.of(source)
    unit = SIGNED[min(tile.dtype.bits, 32)]
    return step("Adds", (Term.of(source),), tile.dtype, unit, ir.const(0, unit))


def _run(b: Emitter, dst: View, result: Step, tiles: Mapping[Step, Source], room: int) -> None:
    views = {name: tile for name, tile in tiles.items() if isinstance(tile, View)}
    views = {name: copied(b, view) if clashes(view, dst) else view for name, view in views.items()}
    under_dst = [name for name, view in views.items() if dst.is_aligned and may_overlap(view, dst)]
    # The formulas' bounds hold where a product is rounded before its sum. On registers a fused one is not.
    schedule = Schedule(result, tiles, under_dst, fuses=not b.chip.arch.has_vector_functions)
    staged = [view for view in (dst, *views.values()) if not view.is_aligned]
    bytes_each = sum(it.dtype.bytes for it in staged) + sum(it.dtype.bytes for it in schedule.temporaries)
    if b.uses_registers and not staged and all(map(_stays_in_registers, schedule.steps)) and b.has_room():
        bytes_each = 0
    scalars = dict.fromkeys(
        it for placed in schedule.steps for it in placed.sources if isinstance(it, ir.Expr)
    )
    blocks = {scalar: _block_of(b, scalar) for scalar in scalars}
    with pieces(b, dst, [*{**tiles, **views}.values()], bytes_each, room) as (target, *parts):
        places = {result: target, **dict(zip(tiles, parts, strict=True))}
        places |= {name: scratch_like(b, target, name.dtype) for name in schedule.temporaries}
        for placed in schedule.steps:
            _issue(b, placed, places, blocks)


def _stays_in_registers(placed: Placed) -> bool:
    """Whether a step is sure to be fused with the others, so that its temporary will take no memory."""
    step = placed.step
    has_own_width = step.writes.bits == step.dtype.bits or (
        step.instruction in BITWISE and step.dtype.bits == 32
    )
    return has_own_width and not step.lanes and has_register_form(step.instruction, step.writes, [step.reads])


def _block_of(b: Emitter, scalar: ir.Expr) -> View:
    block = line(b, scalar.dtype.count_in(BLOCK_BYTES), scalar.dtype, "splat")
    fill_view(b, block, scalar)
    return block


@contextmanager
def pieces(
    b: Emitter, dst: View, sources: Sequence[Source], bytes_each: int, room: int
) -> Iterator[list[Any]]:
    """Yields a piece of `dst` and of each source, all aligned, where an element needs so much scratch."""
    pitch = ir.round_up(dst.max_cols, dst.per_block)
    size = b.piece_size(dst.max_rows * pitch, bytes_each, room)
    band = ir.ceil_div(dst.max_rows, ir.ceil_div(dst.max_rows, max(size // pitch, 1)))
    with b.chunks(dst.rows, band, "band") as (row, rows), b.chunks(dst.cols, size, "piece") as (col, cols):

        def piece(source: Source) -> Source:
            if isinstance(source, RowValues):
                return RowValues(source.blocks.part(row, rows))
            part = source.part(row, rows, col, cols)
            return part if part.is_aligned else copied(b, part)

        target = dst.part(row, rows, col, cols)
        result = target if target.is_aligned else scratch_like(b, target)
        yield [result, *map(piece, sources)]
        move(b, target, result)


def _issue(b: Emitter, placed: Placed, places: Mapping[Step, Any], blocks: Mapping[ir.Expr, View]) -> None:
    step = placed.step
    named = [placed.target, *placed.sources]
    target, *operands = flattened([places[it] if isinstance(it, Step) else it for it in named])
    operands = [
        it if is_tile(it) else RowValues(blocks[it].repeated(target.rows, blocks[it].cols)) for it in operands
    ]
    target, sources = target.viewed_as(step.writes), [it.viewed_as(step.reads) for it in operands]
    if step.instruction == "GatherMask":
        place, parts = step.extra
        copy_strided(b, target, sources[0].part(col=place), parts)
    else:
        elementwise(b, step.instruction, target, sources, *step.extra, mode=placed.mode)
