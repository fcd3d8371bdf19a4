"""Makes each buffer in L0A as tall as the products that read it.

    a = alloc_L0A((64, 32)); mma(a, b, c), where c has 16 rows     ->     a = alloc_L0A((16, 32))

L0A holds columns of fractals. A load spaces them by the buffer's rows, and a product by its own.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import FRACTAL_ROWS, Memory
from ascendtile.ops import matmul
from ascendtile.passes.context import Context


def fit_left_operands(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    products: dict[ir.Buffer, dict[int, ir.Call]] = defaultdict(dict)
    for call in ir.find(kernel.body, ir.Call):
        if call.op is matmul.mma and call["A"].memory is Memory.L0A:
            products[call["A"].buffer].setdefault(_height(call["C"].buffer), call)
    shorter = {}
    for buffer, by_height in products.items():
        _require_one_height(buffer, *by_height.values())
        if (height := min(by_height)) < _height(buffer):
            shorter[buffer] = replace(buffer, shape=(*buffer.shape[:-2], height, buffer.shape[-1]))
    return kernel.with_body(_Shortener(buffers=shorter)(kernel.body)) if shorter else kernel


def _height(buffer: ir.Buffer) -> int:
    return int(ir.round_up((1, *buffer.shape)[-2], FRACTAL_ROWS))


def _require_one_height(buffer: ir.Buffer, first: ir.Call, *others: ir.Call) -> None:
    for other in others:
        cause = f"on this chip, all the products of {buffer.name} in L0A must have as many rows"
        notes = [Note(first.span, f"this one has {_height(first['C'].buffer)}")]
        raise Error(Kind.UNSUPPORTED, cause, other.span, notes, "give each product a left operand of its own")


class _Shortener(ir.Rewriter):
    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Region) and node.buffer in self.buffers.values():
            rows = ir.simplify(ir.minimum(node.extents[-2], node.buffer.shape[-2]))
            return node.with_axis(-2, node.starts[-2], rows)
        return node
