"""Reducing the rows or columns of a view, of any shape and alignment."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ascendtile.hardware import BLOCK_BYTES, DType, Pipe
from ascendtile.hardware.dtypes import F16, F32, I32, I64, U32
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, REPEAT_BYTES
from ascendtile.ir import Mode, Region, both, ceil_div, identity, is_multiple, proves, round_up, simplify
from ascendtile.ops.checks import require_room
from ascendtile.ops.dtypes import lanes_of
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter
from ascendtile.passes.pad_rows import NARROW_ROW

from ..instructions import MAX_REPEATS, constant, struct
from .double_words import DoubleWords
from .evaluation import compute
from .integer_maths import apply
from .overlap import may_overlap
from .rearranging.routes import copy_strided
from .repeats import MAX_REPEAT_STRIDE, elementwise, fill_view, move, row_values
from .staging import PIECE_BYTES, packed, readable, unpack
from .terms import OPERATORS, Term
from .views import Source, View, flat, leading, line, matrix, max_size, scratch_like

_MANY_ROWS = 64
_MOST_THINNED = 2 * PIECE_BYTES
"""The elements whose blocks are reduced at a time. Their results take an eighth as much room."""
_THINNED_COLUMNS = range(256, _MOST_THINNED + 1)
_MAGNITUDES = 4096
"""The magnitudes of whole rows are taken about this many at a time."""


@dataclass(frozen=True, slots=True)
class Reduction:
    name: str
    """The end of the instructions' names, as in WholeReduceSum. It is empty if there are none."""
    combine: str
    of_magnitudes: bool = False

    @property
    def is_sum(self) -> bool:
        return self.name == "Sum"

    def identity(self, dtype: DType) -> float:
        return 0.0 if self.of_magnitudes else identity(OPERATORS[self.combine], dtype).value


SUM = Reduction("Sum", "Add")
PRODUCT = Reduction("", "Mul")
MAX = Reduction("Max", "Max")
MIN = Reduction("Min", "Min")
ABSSUM = Reduction("Sum", "Add", of_magnitudes=True)
ABSMAX = Reduction("Max", "Max", of_magnitudes=True)


def reduce_into(
    b: Emitter, how: Reduction, out: Region, src: View, each_row: bool, clear: bool = True
) -> None:
    """One result for each row of `src`, or each column, in the leading elements of `out`."""
    count = src.rows if each_row else src.cols
    require_room(b, out, count)
    out = leading(out, count)
    dtype = _work_type(how, src, out)
    reducer = reduce_rows if each_row else _reduce_columns
    if dtype is I64:
        unpack(b, out, _reduced_by_words(b, how, src, each_row, None if clear else packed(b, out)))
        return
    target = _direct_target(out, each_row) if clear and out.dtype is dtype else None
    # CANN asserts that WholeReduceMax and WholeReduceMin start on a pair, even where they give no index.
    if target and not may_overlap(target, src) and (how.is_sum or is_multiple(target.offset, 2)):
        reducer(b, how, target, src)
        return
    result = line(b, max_size(out), dtype, "reduced").part(cols=count)
    reducer(b, how, result.reshaped(count, 1) if each_row else result, src)
    if not clear:
        old = readable(b, packed(b, out), dtype)
        if is_contiguous(out) and old == flat(out):
            elementwise(b, how.combine, old, [old, result])
            return
        elementwise(b, how.combine, result, [result, old])
    unpack(b, out, result)


def _reduced_by_words(b: Emitter, how: Reduction, src: View, each_row: bool, old: View | None) -> View:
    """The results for int64, from reductions of int32. A sum of the halves of words cannot overflow in UB."""
    count, most = (src.rows, src.max_rows) if each_row else (src.cols, src.max_cols)

    def reduced(formula: Callable[..., Term], *sources: Source) -> tuple[View, View]:
        words, found = scratch_like(b, src, I32), line(b, most, I32, "reduced").part(cols=count)
        compute(b, words, sources, formula)
        (reduce_rows if each_row else _reduce_columns)(
            b, how, found.reshaped(count, 1) if each_row else found, words
        )
        return words, found

    highs, high = reduced(lambda x: x.part(I32, 1), src)
    result = line(b, most, I64, "reduced").part(cols=count)
    if how.is_sum:
        lows = [reduced(lambda x, by=by: (x.part(U32) >> by & 0xFFFF).signed(), src)[1] for by in (0, 16)]
        compute(b, result, [high, *lows], _sum_of_parts)
    else:
        best = row_values(b, high) if each_row else high.repeated(src.rows, src.cols)
        low = reduced(partial(_low_word_if_best, how.identity(I32)), src, highs, best)[1]
        compute(
            b, result, [high, low], lambda high, low: DoubleWords((low + 2**31).unsigned(), high).joined()
        )
    if old is not None:
        compute(b, result, [result, old], partial(apply, OPERATORS[how.combine]))
    return result


def _sum_of_parts(high: Term, low: Term, middle: Term) -> Term:
    middle += low >> 16
    return DoubleWords((middle << 16 | low & 0xFFFF).unsigned(), high + (middle >> 16)).joined()


def _low_word_if_best(loser: float, x: Term, high: Term, best: Term) -> Term:
    """With its top bit flipped, so that it has the order of a signed word."""
    apart = high - best
    is_worse = (apart | -apart).sign()
    return ((x.part(I32) + 2**31) & ~is_worse) | (is_worse & loser)


def _work_type(how: Reduction, src: View, out: Region) -> DType:
    """A float16 sum would round at every step, and its partial sums would saturate."""
    if src.dtype.is_integer:
        return src.dtype
    return F16 if (src.dtype, out.dtype) == (F16, F16) and not how.is_sum else F32


def _direct_target(out: Region, each_row: bool) -> View | None:
    """The results of rows can go to any evenly spaced elements. Those of columns need an aligned row."""
    if not each_row:
        return flat(out) if is_contiguous(out) and flat(out).is_aligned else None
    if is_contiguous(out):
        return flat(out).reshaped(simplify(out.size), 1)
    return matrix(out) if out.extents[-1] == 1 and len(out.long_axes) == 1 else None


def reduce_rows(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    """`dst` is a column. Each row is folded to one repeat, which one instruction then reduces."""
    lanes = lanes_of(dst.dtype)
    is_native, has_instructions = _is_native(how, src, dst.dtype), dst.dtype.is_float and bool(how.name)
    if how.of_magnitudes and src.max_cols <= _MAGNITUDES:
        band = 1 << (_MAGNITUDES // round_up(src.max_cols, src.per_block)).bit_length() - 1
        with b.chunks(src.rows, band, "band") as (row, rows):
            sizes = _terms(b, how, src.part(row, rows), dst.dtype)
            reduce_rows(b, replace(how, of_magnitudes=False), dst.part(row, rows), sizes)
        return
    if _suits_turning(b, dst, src):
        _reduce_turned(b, how, dst, src)
        return
    if is_native and has_instructions and src.max_cols <= lanes and proves(src.cols > 0):
        _reduce_repeats(b, how, dst, src)
        return
    if is_native and has_instructions and _suits_thinning(b, src):
        band = 1 << (_MOST_THINNED // round_up(src.max_cols, lanes)).bit_length() - 1
        with b.chunks(src.rows, band, "band") as (row, rows):
            reduce_rows(b, how, dst.part(row, rows), _thinned(b, how, src.part(row, rows)))
        return
    with b.chunks(src.rows, PIECE_BYTES // REPEAT_BYTES, "band") as (row, rows):
        band = src.part(row, rows)
        width = min(lanes, round_up(src.max_cols, dst.per_block))
        folded = View(b.scratch((band.max_rows, width), dst.dtype, name="folded"), 0, rows, width, width)
        if is_native and proves(src.cols >= 2 * lanes):
            elementwise(b, how.combine, folded, [band.part(cols=lanes), band.part(col=lanes, cols=lanes)])
            band = band.part(col=2 * lanes)
        else:
            fill_view(b, folded, how.identity(folded.dtype))
        if is_native:
            _fold_strips(b, how, folded, band)
        else:
            step = max(PIECE_BYTES // REPEAT_BYTES // band.max_rows, 1) * lanes
            with b.chunks(band.cols, step, "piece") as (col, cols):
                _fold_strips(b, how, folded, _terms(b, how, band.part(col=col, cols=cols), dst.dtype))
        (_reduce_repeats if has_instructions else _reduce_halves)(b, how, dst.part(row, rows), folded)


def _suits_thinning(b: Emitter, src: View) -> bool:
    """Folding takes a barrier for each strip, and its two operands often lie in the same banks."""
    return src.dtype is F32 and src.max_cols in _THINNED_COLUMNS and b.has_room()


def _thinned(b: Emitter, how: Reduction, src: View) -> View:
    """Each block of float32 reduced to one element, by calls that need no barriers between them."""
    name, lanes, per_block = f"BlockReduce{how.name}", lanes_of(F32), src.per_block
    pitch = ceil_div(src.max_cols, lanes) * BLOCKS_PER_REPEAT
    cols = b.let("blocks", ceil_div(src.cols, per_block))
    thin = View(b.scratch((src.max_rows, pitch), F32, name="thinned"), 0, src.rows, cols, pitch)

    def issue(target: View, source: View) -> None:
        """A repeat for each row of the source."""
        with (
            b.chunks(source.rows, MAX_REPEATS, "band") as (row, rows),
            b.when(both(rows > 0, source.cols > 0)),
        ):
            refs = target.part(row, rows).ref(Mode.UPDATE), source.part(row, rows).ref()
            b.instr(Pipe.V, name, *refs, rows, source.cols, target.block_pitch, 1, source.block_pitch)

    def along(target: View, source: View) -> None:
        whole, rest = simplify(source.cols // lanes), simplify(source.cols % lanes)
        issue(target.reshaped(whole, BLOCKS_PER_REPEAT), source.reshaped(whole, lanes))
        last = target.part(col=whole * BLOCKS_PER_REPEAT).reshaped(1, BLOCKS_PER_REPEAT)
        issue(last, source.part(col=whole * lanes).reshaped(1, lanes).part(cols=rest))

    if not isinstance(cols, int) and is_multiple(src.cols, lanes) and pitch <= 2 * lanes:
        # Rows of a fixed length then take fewer steps to reduce.
        thin = thin.part(cols=pitch)
        fill_view(b, thin, how.identity(thin.dtype))
    with b.unordered():
        if src.is_dense and src.cols == pitch * per_block:
            along(thin.flat(), src.flat())
        elif src.max_rows * BLOCKS_PER_REPEAT < pitch or not proves(src.block_pitch <= MAX_REPEAT_STRIDE):
            with b.loop(src.rows, "row") as row:
                along(thin.part(row, 1), src.part(row, 1))
        else:
            with b.chunks(src.cols, lanes, "strip") as (col, count):
                issue(thin.part(col=col // per_block, cols=BLOCKS_PER_REPEAT), src.part(col=col, cols=count))
    return thin


def _reduce_halves(b: Emitter, how: Reduction, dst: View, folded: View) -> None:
    """WholeReduce has no integers and no product, so those rows are folded in place down to one block."""
    while folded.cols > folded.per_block:
        half = round_up(folded.cols // 2, folded.per_block)
        lower = folded.part(cols=folded.cols - half)
        elementwise(b, how.combine, lower, [lower, folded.part(col=half)])
        folded = folded.part(cols=half)
    _reduce_turned(b, how, dst, folded)


def _suits_turning(b: Emitter, dst: View, src: View) -> bool:
    is_short = isinstance(src.cols, int) and 1 < src.cols <= NARROW_ROW and src.max_rows >= _MANY_ROWS
    return is_short and not (src.is_aligned and _suits_blocks(dst, src)) and b.has_room()


def _reduce_turned(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    """Many short rows are transposed, and their columns combined in pairs, as WholeReduce would pair them."""
    band = 1 << (2 * PIECE_BYTES // dst.dtype.bytes // src.cols).bit_length() - 1
    with b.chunks(src.rows, band, "band") as (row, rows), b.when(rows > 0):
        rows = band if is_multiple(src.rows, band) else rows
        part, pitch = src.part(row, rows), round_up(min(band, src.max_rows), BLOCK_BYTES)
        terms = View(b.scratch((src.cols, pitch), src.dtype, name="turned"), 0, src.cols, rows, pitch)
        copy_strided(b, terms, View(part.buffer, part.offset, src.cols, rows, 1), src.pitch)
        terms = readable(b, terms, dst.dtype)
        while terms.rows > 1:
            odd = replace(terms.part(1), rows=terms.rows // 2, pitch=2 * terms.pitch)
            terms = replace(terms, rows=ceil_div(terms.rows, 2), pitch=odd.pitch)
            even = terms.part(0, odd.rows)
            elementwise(b, how.combine, even, [even, odd])
        copy_strided(b, dst.part(row, rows), terms.reshaped(rows, 1))


def _is_native(how: Reduction, src: View, dtype: DType) -> bool:
    """Whether the instructions can take the elements where they lie."""
    return src.is_aligned and src.dtype is dtype and not how.of_magnitudes


def _terms(b: Emitter, how: Reduction, src: View, dtype: DType) -> View:
    """What is combined, aligned and in `dtype`."""
    terms = readable(b, src, dtype)
    if not how.of_magnitudes:
        return terms
    sizes = scratch_like(b, src) if terms is src else terms
    elementwise(b, "Abs", sizes, [terms])
    return sizes


def _fold_strips(b: Emitter, how: Reduction, folded: View, src: View) -> None:
    """Combine each repeat's width of `src` into `folded`, with one call for each strip or each row."""
    lanes = lanes_of(src.dtype)
    strips, most = simplify(src.cols // lanes), src.max_cols // lanes
    if most > src.max_rows or (most and not proves(src.block_pitch <= MAX_REPEAT_STRIDE)):
        with b.loop(src.rows, "row") as row:
            _accumulate(b, how, folded.part(row, 1), src.part(row, 1).reshaped(strips, lanes))
    elif most:
        with b.loop(strips, "strip") as strip:
            elementwise(b, how.combine, folded, [src.part(col=strip * lanes, cols=lanes), folded])
    rest = b.let("rest", src.cols % lanes)
    with b.when(rest > 0):
        target = folded.part(cols=rest)
        elementwise(b, how.combine, target, [src.part(col=strips * lanes, cols=rest), target])


def _accumulate(b: Emitter, how: Reduction, total: View, src: View) -> None:
    """Combine rows of at most one repeat into `total`. The chip lets only the second source feed back."""
    blocks = {"dstBlkStride": 1, "src0BlkStride": 1, "src1BlkStride": 1}
    stride = src.block_pitch
    params = struct("BinaryRepeatParams", **blocks, dstRepStride=0, src0RepStride=stride, src1RepStride=0)
    with b.chunks(src.rows, MAX_REPEATS, "part") as (row, rows), b.when(rows > 0):
        source = src.part(row, rows).ref()
        b.instr(Pipe.V, how.combine, total.ref(Mode.UPDATE), source, total.ref(), src.cols, rows, params)


def _reduce_repeats(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    # Whole groups of sixteen keep the results of each call on a block.
    with b.chunks(src.rows, MAX_REPEATS // 16 * 16, "band") as (row, rows), b.when(rows > 0):
        target, source = dst.part(row, rows), src.part(row, rows)
        if _suits_blocks(target, source):
            _reduce_blocks(b, how, target.flat(), source)
            return
        order = () if how.is_sum else (constant("ReduceOrder::ORDER_ONLY_VALUE"),)
        strides = (target.pitch, 1, source.block_pitch)
        refs = (target.ref(Mode.WRITE), source.ref())
        b.instr(Pipe.V, f"WholeReduce{how.name}", *refs, source.cols, rows, *strides, *order)


def _suits_blocks(dst: View, src: View) -> bool:
    """For float32, a repeat of BlockReduce takes one cycle and one of WholeReduce seven."""
    is_whole = src.cols == lanes_of(F32) or (src.cols == src.per_block and src.is_dense)
    in_groups = is_multiple(src.rows, BLOCKS_PER_REPEAT) and dst.is_dense and dst.flat().is_aligned
    return src.dtype is F32 and is_whole and in_groups


def _reduce_blocks(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    name, lanes = f"BlockReduce{how.name}", lanes_of(src.dtype)
    if src.cols == lanes:
        blocks = line(b, src.max_rows * BLOCKS_PER_REPEAT, src.dtype, "partial")
        blocks = blocks.reshaped(src.rows, BLOCKS_PER_REPEAT)
        b.instr(Pipe.V, name, blocks.ref(Mode.WRITE), src.ref(), src.rows, lanes, 1, 1, src.block_pitch)
        src = blocks
    repeats = simplify(src.rows // BLOCKS_PER_REPEAT)
    b.instr(Pipe.V, name, dst.ref(Mode.WRITE), src.ref(), repeats, lanes, 1, 1, BLOCKS_PER_REPEAT)


def _reduce_columns(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    """`dst` is an aligned row."""
    if _is_native(how, src, dst.dtype):
        if proves(src.rows > 0):
            move(b, dst, src.part(0, 1))
            src = src.part(1)
        else:
            fill_view(b, dst, how.identity(dst.dtype))
        _fold_rows(b, how, dst, src)
        return
    fill_view(b, dst, how.identity(dst.dtype))
    size = PIECE_BYTES // dst.dtype.bytes
    band = max(size // round_up(src.max_cols, dst.per_block), 1)
    with b.chunks(src.rows, band, "band") as (row, rows), b.chunks(src.cols, size, "piece") as (col, cols):
        piece = _terms(b, how, src.part(row, rows, col, cols), dst.dtype)
        _fold_rows(b, how, dst.part(col=col, cols=cols), piece)


def _fold_rows(b: Emitter, how: Reduction, total: View, src: View) -> None:
    lanes = lanes_of(src.dtype)
    if proves(src.block_pitch <= MAX_REPEAT_STRIDE) and ceil_div(src.max_cols, lanes) < src.max_rows:
        with b.chunks(src.cols, lanes, "strip") as (col, cols), b.when(cols > 0):
            _accumulate(b, how, total.part(col=col, cols=cols), src.part(col=col, cols=cols))
        return
    with b.loop(src.rows, "row") as row:
        elementwise(b, how.combine, total, [src.part(row, 1), total])
