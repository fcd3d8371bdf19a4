"""Reductions: of pairs, blocks and repeats in one instruction, and of all the repeats in several."""

from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import I32, U16, U32
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.targets.basic.instructions import MAX_REPEATS, constant

from . import arguments
from .arguments import FLOATS, MAX_12_BITS, MAX_16_BITS
from .calls import call, declare
from .places import Place
from .program import Program, as_index
from .repeats import Mask, Strided, lanes_of, leading, mask_of


class Row(NamedTuple):
    instruction: str
    group: str
    """The lanes that make one result: a pair, a block or a repeat."""
    order: str = ""
    """For an extreme of a repeat, which of its value and its index are written."""

    def results(self, lanes: int) -> int:
        """The elements that one repeat gives, which are also the unit of the destination's stride."""
        whole = 2 if self.order in ("VALUE_INDEX", "INDEX_VALUE") else 1
        return {"pair": lanes // 2, "block": BLOCKS_PER_REPEAT, "repeat": whole}[self.group]


_SUM = Row("WholeReduceSum", "repeat")
_EXTREMES = {"max": "WholeReduceMax", "min": "WholeReduceMin"}
_GROUPS = {
    "vcadd": _SUM,
    "vcpadd": Row("PairReduceSum", "pair"),
    "vcgadd": Row("BlockReduceSum", "block"),
    "vcgmax": Row("BlockReduceMax", "block"),
    "vcgmin": Row("BlockReduceMin", "block"),
}


def _reduce(
    p: Program, row: Row, target: Place, source: Strided, mask: Mask, times: Any, step: Any = 1
) -> None:
    if times == 0:
        return
    results = row.results(lanes_of(target))
    last = results if row.group == "repeat" else ir.ceil_div(mask.lanes * results, lanes_of(target))
    dst = arguments.reach(p, target, (times - 1) * step * results + last, ir.Mode.UPDATE)
    counts = (mask.argument, times) if row.group == "repeat" else (times, mask.argument)
    order = [constant(f"ReduceOrder::ORDER_{row.order}")] if row.order else []
    p.instr(
        Pipe.V,
        row.instruction,
        dst,
        source.ref(p, mask, times),
        *counts,
        step,
        source.block,
        source.repeat,
        *order,
    )


def _operands(p: Program, row: Row, dst: Any, src: Any, block: Any, repeat: Any) -> tuple[Place, Strided]:
    start = arguments.source(p, "src", src)
    alignment = min(row.results(lanes_of(start)) * start.dtype.bytes, BLOCK_BYTES)
    block = arguments.number(p, "src_blk_stride", block, 0, MAX_16_BITS)
    repeat = arguments.number(p, "src_rep_stride", repeat, 0, MAX_16_BITS)
    return arguments.like(p, "dst", dst, start, alignment), Strided(start, block, repeat)


def _groups(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_blk_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
) -> None:
    arguments.require_defaults(p, stride_unit=stride_unit)
    target, source = _operands(p, row, dst, src, src_blk_stride, src_rep_stride)
    step = arguments.number(p, "dst_rep_stride", dst_rep_stride, 0, MAX_16_BITS)
    _reduce(
        p, row, target, source, mask_of(p, mask, lanes_of(target)), arguments.repeats(p, repeat_times), step
    )


def _extremes(
    instruction: str,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_blk_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
    index_low: bool = False,
    max_cnt_index: Any = None,
    min_cnt_index: Any = None,
) -> None:
    arguments.require_defaults(p, max_cnt_index=max_cnt_index, min_cnt_index=min_cnt_index)
    row = Row(instruction, "repeat", "INDEX_VALUE" if index_low else "VALUE_INDEX")
    _groups(row, p, mask, dst, src, repeat_times, dst_rep_stride, src_blk_stride, src_rep_stride, stride_unit)


@call(dtypes=FLOATS)
def vec_cpadd(
    p: Program, mask: Any, dst: Any, src: Any, repeat_times: Any, dst_rep_stride: Any, src_rep_stride: Any
) -> None:
    _groups(_GROUPS["vcpadd"], p, mask, dst, src, repeat_times, dst_rep_stride, 1, src_rep_stride)


class _Tree:
    """Reduces each repeat into the work tensor, and each repeat of that into at most one more."""

    def __init__(
        self, p: Program, row: Row, mask: Any, source: Strided, work_tensor: Any, repeat_times: Any
    ) -> None:
        self.p, self.row, self.source, self.lanes = p, row, source, lanes_of(source.place)
        self.mask = mask_of(p, mask, self.lanes)
        self.times = arguments.number(p, "repeat_times", repeat_times, 1, MAX_12_BITS)
        self.work = self.top = arguments.like(p, "work_tensor", work_tensor, source.place)
        self.top_count = self.times

    def grow(self) -> None:
        """Afterwards `top` holds `top_count` partial results, which one repeat can take."""
        p, lanes = self.p, self.lanes
        with p.chunks(self.times, MAX_REPEATS) as (first, times):
            _reduce(p, self.row, self.work.after(first), self.source.at_repeat(first), self.mask, times)
        if ir.proves(self.times <= lanes):
            return
        self.top = p.temporary("partial_results", lanes, self.work.dtype)
        self.top_count = ir.ceil_div(self.times, lanes)
        whole, rest = ir.simplify(self.times // lanes), ir.simplify(self.times % lanes)
        _reduce(p, self.row, self.top, Strided(self.work), leading(lanes), whole)
        if rest != 0:
            with p.when(rest > 0):
                _reduce(
                    p, self.row, self.top.after(whole), Strided(self.work).at_repeat(whole), leading(rest), 1
                )

    def value(self, target: Place) -> None:
        if self.times == 1:
            _reduce(self.p, self.row, target, self.source, self.mask, 1)
            return
        self.grow()
        _reduce(self.p, self.row, target, Strided(self.top), leading(self.top_count), 1)

    def value_and_index(self, target: Place) -> None:
        """The index counts elements from the source's start, gaps included. It is traced down the levels."""
        p, best = self.p, 0
        if self.times != 1:
            self.grow()
            cell = p.temporary("extreme", 2, target.dtype)
            best = self._position(cell, Strided(self.top), leading(self.top_count))
            if self.top is not self.work:
                count = ir.minimum(self.times - best * self.lanes, self.lanes)
                best = best * self.lanes + self._position(
                    cell, Strided(self.work).at_repeat(best), leading(count)
                )
        lane = self._position(target, self.source.at_repeat(best), self.mask)
        p.put(_index_beside(target), best * self.source.repeat * target.per_block + lane)

    def _position(self, cell: Place, source: Strided, mask: Mask) -> Any:
        _reduce(self.p, self.row._replace(order="VALUE_INDEX"), cell, source, mask, 1)
        return as_index(self.p.let("position", ir.cast(_index_beside(cell).load(), I32)))


def _index_beside(value: Place) -> Place:
    return value.viewed_as(U16 if value.dtype.bytes == 2 else U32).after(1)


@call(dtypes=FLOATS)
def vec_reduce_add(
    p: Program, mask: Any, dst: Any, src: Any, work_tensor: Any, repeat_times: Any, src_rep_stride: Any
) -> None:
    target, source = _operands(p, _SUM, dst, src, 1, src_rep_stride)
    _Tree(p, _SUM, mask, source, work_tensor, repeat_times).value(target)


def _whole_extreme(
    instruction: str,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    work_tensor: Any,
    repeat_times: Any,
    src_rep_stride: Any,
    cal_index: bool = False,
) -> None:
    row = Row(instruction, "repeat", "ONLY_VALUE")
    target, source = _operands(
        p, row._replace(order="VALUE_INDEX") if cal_index else row, dst, src, 1, src_rep_stride
    )
    tree = _Tree(p, row, mask, source, work_tensor, repeat_times)
    (tree.value_and_index if cal_index else tree.value)(target)


for _name, _row in _GROUPS.items():
    declare(_name, _groups, _row, dtypes=FLOATS)
for _name, _instruction in _EXTREMES.items():
    declare(f"vc{_name}", _extremes, _instruction, dtypes=FLOATS)
    declare(f"vec_reduce_{_name}", _whole_extreme, _instruction, dtypes=FLOATS)
