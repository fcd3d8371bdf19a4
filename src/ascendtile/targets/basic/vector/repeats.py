"""Issuing one elementwise vector instruction over views of any shape and alignment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import FLOAT8, I16, I32, U8, U16
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ir import (
    Const,
    Constant,
    Mode,
    Ref,
    Value,
    binary,
    cast,
    ceil_div,
    is_multiple,
    minimum,
    proves,
    round_up,
    simplify,
)
from ascendtile.ops.dtypes import lanes_of, words_of
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, lane_bits, struct
from .lanewise import leave_whole
from .overlap import is_shifted, may_overlap
from .rearranging.blocks import spread
from .rearranging.nests import period
from .rearranging.routes import SCALAR_ELEMENTS, copy_strided
from .rearranging.transposes import LIST
from .views import RowValues, Source, View, line, scratch_like

MAX_REPEAT_STRIDE = 255
_REPEATS_OF_A_CALL = 64
"""Calls of fewer repeats keep the scalar unit about as busy as the vector unit, and fill its queue."""
_HIGH_WORDS = 0xAA
"""The 32-bit lanes of a block that hold the high words of 64-bit elements."""
STAGING_BYTES = 4096
"""Unaligned data passes through about this much scratch at a time."""


def elementwise(
    b: Emitter, name: str, dst: View, sources: Sequence[Source], *extra: Any, mode: Mode = Mode.WRITE
) -> None:
    """`name(dst, *sources, *extra, ...)`, in as few calls as the views allow."""
    operands = [dst, *sources]
    dense = [view for view in operands if isinstance(view, View) and view.is_dense]
    if len(dense) == len(operands):
        operands = [view.flat() for view in dense]
    elif not b.uses_registers and _pays_to_run_over_padding(operands):
        operands = [view.part(cols=view.pitch).flat() for view in operands if isinstance(view, View)]
    with aligned(b, operands, mode) as (target, *inputs):
        if not leave_whole(b, name, target, inputs, extra, mode):
            with b.unordered():
                _issue(b, name, target, inputs, extra, mode)


def _pays_to_run_over_padding(operands: Sequence[Source]) -> bool:
    """Whether all are whole rows that are padded alike, and one run through them saves repeats or calls."""
    views = [view for view in operands if isinstance(view, View) and view.padding]
    if len(views) < len(operands) or any(view.pitch != views[0].cols + view.padding for view in views):
        return False
    lanes = min(lanes_of(view.dtype) for view in views)
    is_alike = all(view.pitch == views[0].pitch for view in views)
    repeats = ceil_div(views[0].max_cols, lanes)
    is_slow_to_issue = views[0].max_rows > 1 and max(repeats, views[0].max_rows) < _REPEATS_OF_A_CALL
    return is_alike and (4 * repeats * lanes > 5 * views[0].pitch or is_slow_to_issue)


@contextmanager
def aligned(b: Emitter, operands: Sequence[Source], mode: Mode = Mode.WRITE) -> Iterator[list[Any]]:
    """Yields the operands, destination first, with scratch in place of any that the unit cannot take."""
    dst = operands[0]
    assert isinstance(dst, View)
    awkward = [view for view in operands if isinstance(view, View) and _needs_staging(view, dst)]
    if not awkward:
        yield list(operands)
        return
    row_bytes = round_up(dst.max_cols * max(view.dtype.bytes for view in awkward), BLOCK_BYTES)
    # Shifted operands must be read whole before any of the result lands on them.
    shifted = any(is_shifted(view, dst) for view in awkward)
    batch = dst.max_rows if shifted else band_rows(b, dst, row_bytes)
    with b.chunks(dst.rows, batch, "band") as (row, rows):
        parts = [_band(view, row, rows) for view in operands]
        staged = [scratch_like(b, p) if v in awkward else p for v, p in zip(operands, parts, strict=True)]
        for index, (part, stand_in) in enumerate(zip(parts, staged, strict=True)):
            if part is not stand_in and (index or mode is not Mode.WRITE):
                move(b, stand_in, part)
        yield staged
        if staged[0] is not parts[0]:
            move(b, parts[0], staged[0])


def band_rows(b: Emitter, view: View, row_bytes: int) -> int:
    """How many unaligned rows to stage at a time. Sixteen groups that start alike can go by transposes."""
    few = max(STAGING_BYTES // row_bytes, 1)
    if view.max_rows <= few or not isinstance(view.pitch, int):
        return few
    batch = LIST * period(view.per_block, view.pitch)
    if batch > view.max_rows or batch * row_bytes > 4 * STAGING_BYTES or not b.has_room():
        return few
    return max(2 * few // batch, 1) * batch


def _band(source: Source, row: Any, rows: Any) -> Any:
    if isinstance(source, RowValues):
        return RowValues(source.blocks.part(row, rows))
    return source.part(row, rows)


def _needs_staging(view: View, dst: View) -> bool:
    return not view.is_aligned or is_shifted(view, dst)


def _issue(
    b: Emitter, name: str, dst: View, sources: Sequence[Source], extra: Sequence[Any], mode: Mode
) -> None:
    views = [dst, *(source for source in sources if isinstance(source, View))]
    lanes = min(lanes_of(view.dtype) for view in views)
    plain = len(views) == len(sources) + 1
    strides_fit = all(proves(view.block_pitch <= MAX_REPEAT_STRIDE) for view in views)
    # Along a row, a broadcast operand may take a second call. Rows of a run-time length may well be shorter.
    calls = dst.max_rows * (1 if plain and isinstance(dst.cols, int) else 2)
    if dst.rows != 1 and strides_fit and ceil_div(dst.max_cols, lanes) < calls:
        _by_columns(b, name, dst, sources, extra, mode, lanes)
        return
    with b.loop(dst.rows, "row") as row:
        target, *inputs = (_band(source, row, 1) for source in (dst, *sources))
        if plain:
            with b.when(target.cols > 0):
                b.instr(Pipe.V, name, target.ref(mode), *(view.ref() for view in inputs), *extra, target.cols)
        else:
            _along_row(b, name, target, inputs, extra, mode, lanes)


def _by_columns(
    b: Emitter, name: str, dst: View, sources: Sequence[Source], extra: Sequence[Any], mode: Mode, lanes: int
) -> None:
    """Issues a call for each strip of columns that is one repeat wide, with a repeat for each row."""
    with (
        b.chunks(dst.rows, MAX_REPEATS, "band") as (row, rows),
        b.chunks(dst.cols, lanes, "strip") as (col, cols),
        b.when(simplify(cols > 0)),
        b.when(simplify(rows > 0)),
    ):
        operands = [
            _strided(view.blocks.part(row, rows), Mode.READ, 0)
            if isinstance(view, RowValues)
            else _strided(view.part(row, rows, col, cols), Mode.READ if index else mode, 1)
            for index, view in enumerate((dst, *sources))
        ]
        _repeat(b, name, operands, extra, cols, rows)


def _along_row(
    b: Emitter, name: str, dst: View, sources: Sequence[Source], extra: Sequence[Any], mode: Mode, lanes: int
) -> None:
    """Issues whole repeats along one row, and then one masked repeat for the rest of the row."""

    def run(col: Any, repeats: Any, width: Any) -> None:
        operands = [
            (view.blocks.ref(), 0, 0)
            if isinstance(view, RowValues)
            else _strided(view.part(col=col).reshaped(repeats, lanes).part(cols=width), index_mode, 1)
            for view, index_mode in zip((dst, *sources), (mode, *[Mode.READ] * len(sources)), strict=True)
        ]
        with b.when(repeats * width > 0):
            _repeat(b, name, operands, extra, width, repeats)

    with b.chunks(dst.cols // lanes, MAX_REPEATS, "part") as (first, repeats):
        run(first * lanes, repeats, lanes)
    run(dst.cols // lanes * lanes, 1, simplify(dst.cols % lanes))


def _strided(view: View, mode: Mode, block_stride: int) -> tuple[Ref, int, Any]:
    return view.ref(mode), block_stride, view.block_pitch


def _repeat(
    b: Emitter,
    name: str,
    operands: Sequence[tuple[Ref, int, Any]],
    extra: Sequence[Any],
    mask: Any,
    times: Any,
) -> None:
    refs = [ref for ref, _, _ in operands]
    b.instr(Pipe.V, name, *refs, *extra, mask, times, *repeat_params([it[1:] for it in operands]))


def repeat_params(operands: Sequence[tuple[int, Any]]) -> tuple[Any, ...]:
    """The last arguments of a call, from the block stride and the repeat stride of each operand."""
    block_strides, repeat_strides = zip(*operands, strict=True)
    names = ("dst", "src") if len(operands) == 2 else ("dst", "src0", "src1")
    strides = {
        **{f"{prefix}BlkStride": stride for prefix, stride in zip(names, block_strides, strict=False)},
        **{f"{prefix}RepStride": stride for prefix, stride in zip(names, repeat_strides, strict=False)},
    }
    if len(operands) == 1:
        return tuple(strides.values())
    return (struct("UnaryRepeatParams" if len(operands) == 2 else "BinaryRepeatParams", **strides),)


def row_values(b: Emitter, values: View, blocks: View | None = None) -> RowValues:
    """Broadcast each element of a one-row view of 16 bits or more over a block of its own."""
    if values.dtype.bits == 64:
        return _row_double_words(b, values)
    per_block, padded = values.per_block, round_up(values.max_cols, BLOCKS_PER_REPEAT)
    # Brcb reads whole groups of eight, from the start of a block.
    values = values if values.is_aligned else copied(b, values)
    blocks = blocks or line(b, padded * per_block, values.dtype, "per_row").reshaped(values.cols, per_block)
    bits = words_of(values.dtype)
    spread(b, blocks.viewed_as(bits).ref(Mode.WRITE), values.viewed_as(bits).ref())
    return RowValues(blocks)


def _row_double_words(b: Emitter, values: View) -> RowValues:
    """Each word gets a block, and then the low word's block takes the odd lanes of the high word's."""
    words = row_values(b, values.viewed_as(I32)).blocks
    pairs = words.reshaped(values.cols, 2 * words.per_block)
    with b.chunks(pairs.rows, MAX_REPEATS, "band") as (row, rows), b.when(rows > 0):
        low, high = (pairs.part(row, rows, col, words.per_block) for col in (0, words.per_block))
        operands = [_strided(low, Mode.UPDATE, 1), _strided(high, Mode.READ, 1)]
        _repeat(b, "Adds", operands, [cast(0, I32)], lane_bits(_HIGH_WORDS), rows)
    return RowValues(pairs.part(cols=words.per_block).viewed_as(values.dtype))


def fill_view(b: Emitter, dst: View, value: Value) -> None:
    scalar = b.read_now(cast(value, dst.dtype))
    dst = dst.flat() if dst.is_dense else dst
    if dst.is_aligned and dst.dtype.bits in (16, 32):
        elementwise(b, "Duplicate", dst, [], scalar)
    elif dst.dtype.bits in (16, 32) and (dst.rows == 1 or is_multiple(dst.pitch, dst.per_block)):
        _fill_from_inside_a_block(b, dst, scalar)
    elif dst.is_aligned and dst.dtype.bits == 8 and is_multiple(dst.cols, 2):
        elementwise(b, "Duplicate", dst.viewed_as(U16), [], binary("*", cast(cast(scalar, U8), U16), 0x101))
    elif dst.is_aligned and dst.dtype.bits == 64 and isinstance(scalar, Const) and scalar.value in (0, -1):
        elementwise(b, "Duplicate", dst.viewed_as(I32), [], cast(scalar, I32))
    elif dst.dtype.bits == 64 and dst.max_rows * dst.max_cols > 1:
        move(b, dst, RowValues(_block_of_double_words(b, scalar).repeated(dst.rows, dst.per_block)))
    elif dst.max_rows * dst.max_cols <= SCALAR_ELEMENTS:
        with b.loop(dst.rows, "row") as row, b.loop(dst.cols, "col") as col:
            dst.store(b, row, col, scalar)
    else:
        block = line(b, dst.per_block, dst.dtype, "splat")
        fill_view(b, block, scalar)
        copy_strided(b, dst, block.repeated(dst.rows, dst.cols), 0)


def _block_of_double_words(b: Emitter, scalar: Any) -> View:
    block = line(b, BLOCK_BYTES // 8, scalar.dtype, "splat")
    words = block.viewed_as(I32)
    b.instr(Pipe.V, "Duplicate", words.ref(Mode.WRITE), cast(scalar, I32), words.cols)
    high = cast(binary(">>", scalar, 32), I32)
    b.instr(Pipe.V, "Duplicate", words.ref(Mode.UPDATE), high, lane_bits(_HIGH_WORDS), 1, 1, 0)
    return block


def _fill_from_inside_a_block(b: Emitter, dst: View, scalar: Value) -> None:
    """A mask picks the lanes up to the first block's end, and from there the rows are aligned."""
    skipped = b.let("skipped", dst.offset % dst.per_block)
    head = b.let("head", minimum(dst.cols, dst.per_block - skipped))
    start = simplify(dst.offset // dst.per_block * dst.per_block)
    blocks = View(dst.buffer, start, dst.rows, dst.per_block, dst.pitch)
    is_strided = dst.rows != 1 and proves(dst.block_pitch <= MAX_REPEAT_STRIDE)
    with b.when(head > 0), b.chunks(dst.rows, MAX_REPEATS if is_strided else 1, "band") as (row, rows):
        lanes = lane_bits(binary("<<", binary("<<", 1, head) - 1, skipped))
        strides = 1, dst.block_pitch if is_strided else 0
        b.instr(Pipe.V, "Duplicate", blocks.part(row, rows).ref(Mode.UPDATE), scalar, lanes, rows, *strides)
    with b.when(dst.cols > head):
        rest = View(dst.buffer, start + dst.per_block, dst.rows, simplify(dst.cols - head), dst.pitch)
        elementwise(b, "Duplicate", rest, [], scalar)


def move(b: Emitter, dst: View, src: Source) -> None:
    """Copy within UB, exactly."""
    if isinstance(src, RowValues):
        _move_bits(b, dst, src)
        return
    if dst.is_dense and src.is_dense:
        dst, src = dst.flat(), src.flat()
    if dst == src:
        return
    if dst.dtype.bits == 64:
        dst, src = dst.viewed_as(I32), src.viewed_as(I32)
    elif dst.dtype in FLOAT8:
        dst, src = dst.viewed_as(U8), src.viewed_as(U8)
    # An unaligned source is gathered, which cannot be done in place.
    if is_shifted(src, dst) or (dst.is_aligned and not src.is_aligned and may_overlap(src, dst)):
        move(b, dst, copied(b, src))
    elif dst.is_narrow or not (
        dst.is_aligned and src.is_aligned and is_multiple(dst.cols * dst.dtype.bytes, 2)
    ):
        copy_strided(b, dst, src)
    elif dst.rows == 1 and is_multiple(dst.cols, dst.per_block) and not b.uses_registers:
        with b.when(dst.cols > 0):
            b.instr(Pipe.V, "DataCopy", dst.ref(Mode.WRITE), src.ref(), dst.cols)
    else:
        _move_bits(b, dst, src)


def copied(b: Emitter, view: View) -> View:
    """A copy in scratch, whose rows are aligned."""
    staged = scratch_like(b, view)
    move(b, staged, view)
    return staged


def _move_bits(b: Emitter, dst: View, src: Source) -> None:
    # Adding an integer zero keeps every bit, as no floating-point instruction would.
    bits = I32 if dst.dtype.bits >= 32 else I16
    elementwise(b, "Adds", dst.viewed_as(bits), [src.viewed_as(bits)], Constant(f"{bits.cpp}(0)"))
