"""Moving the cube's results out of L0C, where they lie as panels of 16 columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, DType, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32, I32, U32, U64
from ascendtile.targets.basic.cube.copies import fixpipe_params, nz_stride
from ascendtile.targets.basic.instructions import constant

from . import arguments
from .arguments import MAX_12_BITS, MAX_16_BITS
from .calls import call
from .copies import Bursts, copy, staged
from .places import Place
from .program import Program
from .tensors import Tensor

_CONVERSIONS = {
    (F32, F32): "",
    (I32, I32): "",
    (F32, F16): "F322F16",
    (F32, BF16): "F322BF16",
    (I32, F16): "DEQF16",
}
_MODES = {"fp322fp16": (F32, F16), "fp322bf16": (F32, BF16), "int322fp16": (I32, F16)}
_MOST_PANELS = MAX_12_BITS // FRACTAL_ROWS
_PIECE_ROWS = 64


class Panels(NamedTuple):
    """Columns of fractals in L0C."""

    start: Place
    count: Any
    rows: Any
    pitch: Any
    """The rows from one panel's start to the next one's."""

    def blocks_each(self, dtype: DType) -> Any:
        return self.rows * (FRACTAL_ROWS * dtype.bytes // BLOCK_BYTES)


def _store(
    p: Program, target: Place, panels: Panels, gap: Any, scale: Any = None, relu: bool = False
) -> None:
    """To GM, with `gap` blocks after each panel."""
    pair = panels.start.dtype, target.dtype
    if pair not in _CONVERSIONS:
        raise p.error(Kind.TYPE, f"{pair[0]} in L0C cannot leave it as {pair[1]}")
    options: dict[str, Any] = {"reluEn": True} if relu else {}
    if _CONVERSIONS[pair]:
        options["quantPre"] = ir.Constant(f"QuantMode_t::{_CONVERSIONS[pair]}")
    if pair == (I32, F16):
        if scale is None or isinstance(scale, Tensor):
            raise p.error(Kind.ARGUMENT, "from int32 to float16, the scale must be a number or a Scalar")
        options["deqScalar"] = ir.cast(
            ir.reinterpret(ir.cast(arguments.scalar(p, scale, F16), F32), U32), U64
        )
    step = panels.blocks_each(target.dtype) + gap
    template = (pair[1].cpp, pair[0].cpp, constant("CFG_NZ").name)
    with p.chunks(panels.count, _MOST_PANELS) as (first, count):
        result = arguments.blocks(p, target.after_blocks(first * step), count * step - gap, ir.Mode.UPDATE)
        size = ((count - 1) * panels.pitch + panels.rows) * FRACTAL_ROWS
        source = arguments.reach(p, panels.start.after(first * panels.pitch * FRACTAL_ROWS), size)
        sizes = {
            "nSize": count * FRACTAL_ROWS,
            "mSize": panels.rows,
            "srcStride": panels.pitch,
            "dstStride": nz_stride(p, step, target.dtype),
        }
        p.instr(
            Pipe.FIX,
            "Fixpipe",
            result,
            source,
            fixpipe_params(p, "NZ", **sizes, **options),
            template=template,
        )


def move_out(
    p: Program, target: Place, panels: Panels, gap: Any, scale: Any = None, relu: bool = False
) -> None:
    """To GM, or by way of GM to UB."""
    if target.memory is Memory.GM:
        _store(p, target, panels, gap, scale, relu)
        return
    between = staged(p, panels.start).viewed_as(target.dtype)
    _store(p, between, panels, 0, scale, relu)
    copy(p, target, between, Bursts(panels.count, panels.blocks_each(target.dtype), 0, gap))


def _scale_of(p: Program, params: Any, sums: Place, target: Place) -> Any:
    """Checks `quantize_params`, and gives its scale if it has one."""
    if params is None:
        return None
    if not isinstance(params, Mapping):
        raise p.error(Kind.ARGUMENT, "quantize_params must be a dict with a mode and a mode_param")
    if arguments.choice(p, "the mode of quantize_params", params.get("mode"), _MODES) != (
        sums.dtype,
        target.dtype,
    ):
        raise p.error(
            Kind.TYPE, f"the mode {params['mode']!r} does not turn {sums.dtype} into {target.dtype}"
        )
    return params.get("mode_param")


@call()
def fixpipe(
    p: Program,
    dst: Any,
    src: Any,
    cburst_num: Any,
    burst_len: Any,
    dst_stride: Any,
    src_stride: Any,
    extend_params: Any = None,
) -> None:
    """A burst is a panel, whose length counts blocks of the source. The source's gap counts fractals."""
    target = arguments.place(p, "dst", dst, Memory.GM, Memory.UB)
    sums = arguments.place(p, "src", src, Memory.L0C)
    rows = (
        arguments.fixed(p, "burst_len", burst_len, 1, MAX_16_BITS)
        * BLOCK_BYTES
        // (FRACTAL_ROWS * src.element.bytes)
    )
    pitch = (
        ir.round_up(rows, FRACTAL_ROWS)
        + arguments.fixed(p, "src_stride", src_stride, 0, MAX_16_BITS) * FRACTAL_ROWS
    )
    panels = Panels(sums, arguments.fixed(p, "cburst_num", cburst_num, 1, MAX_12_BITS), rows, pitch)
    gap, extra = arguments.fixed(p, "dst_stride", dst_stride, 0, MAX_16_BITS), dict(extend_params or {})
    scale = _scale_of(p, extra.pop("quantize_params", None), sums, target)
    relu = bool(extra.pop("relu", False))
    bias, addend = extra.pop("bias", None), extra.pop("element-wise-add", None)
    arguments.require_defaults(p, **extra)
    if bias is None and addend is None and not isinstance(scale, Tensor):
        move_out(p, target, panels, gap, scale, relu)
    else:
        _Epilogue(p, panels, bias, addend, scale, relu).write(target, gap)


class _Epilogue:
    """This chip's Fixpipe adds nothing, so the vector core finishes the panels, some rows at a time."""

    def __init__(self, p: Program, panels: Panels, bias: Any, addend: Any, scale: Any, relu: bool) -> None:
        self.p, self.panels, self.relu, dtype = p, panels, relu, panels.start.dtype
        self.height = ir.round_up(panels.rows, FRACTAL_ROWS)
        self.sums = staged(p, panels.start)
        _store(p, self.sums, panels, 0)
        self.bias = self._from_l1("bias", bias, dtype, panels.count)
        self.addend = self._from_l1("element-wise-add", addend, dtype, panels.count * self.height)
        is_table = isinstance(scale, Tensor)
        self.scales = self._from_l1("mode_param", scale if is_table else None, F16, 1)
        self.scale = None if is_table or scale is None else p.let("scale", arguments.scalar(p, scale, F16))

    def _from_l1(self, name: str, given: Any, dtype: DType, rows: int) -> Place | None:
        """Where the vector core finds so many rows of 16 elements."""
        if given is None:
            return None
        source = arguments.place(self.p, name, given, Memory.L1)
        arguments.require_dtype(self.p, name, source, [dtype])
        between = staged(self.p, source).after(source.offset)
        copy(self.p, between, source, Bursts(1, rows * FRACTAL_ROWS // source.per_block))
        return between

    def _load(self, name: str, source: Place, row: Any, rows: Any) -> Place:
        tile = self.p.temporary(name, int(ir.bounds(rows)[1]) * FRACTAL_ROWS, source.dtype)
        copy(
            self.p,
            tile,
            source.after(row * FRACTAL_ROWS),
            Bursts(1, rows * (FRACTAL_ROWS // source.per_block)),
        )
        return tile

    def write(self, target: Place, gap: int) -> None:
        p, panels, per_row = self.p, self.panels, FRACTAL_ROWS // target.per_block
        with p.loop(panels.count, "panel") as panel, p.chunks(panels.rows, _PIECE_ROWS) as (row, rows):
            result = self._piece(panel, row, rows, target.dtype)
            start = target.after_blocks(panel * (panels.blocks_each(target.dtype) + gap) + row * per_row)
            copy(p, start, result, Bursts(1, rows * per_row))

    def _piece(self, panel: Any, first: Any, rows: Any, dtype: DType) -> Place:
        p = self.p
        sums = self._load("sums", self.sums, panel * self.panels.rows + first, rows)
        bias = self.bias and self._load("bias", self.bias, panel, 1)
        addend = self.addend and self._load("addend", self.addend, panel * self.height + first, rows)
        scales = self.scales and self._load("scales", self.scales, 0, 1)
        result = p.temporary("result", sums.buffer.size, dtype)
        with p.parallel(sums.buffer.size // FRACTAL_ROWS, FRACTAL_ROWS) as (row, col):
            at = row * FRACTAL_ROWS + col
            value = sums.load(at)
            value = value + bias.load(col) if bias else value
            value = value + addend.load(at) if addend else value
            if (scale := scales.load(col) if scales else self.scale) is not None:
                value = ir.cast(value, F32) * ir.cast(scale, F32)
            p.put(result.after(at), ir.maximum(value, 0) if self.relu else value)
        return result
