"""Lays out the biases and the images in L1 as the instructions that read them expect.

A bias is read as one run of bytes, and an image as planes that follow each other without padding.
"""

from collections.abc import Iterator
from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import BLOCK_BYTES, Memory
from ascendtile.ops import convolution, copies, matmul

from .context import Context

_USES = {ir.Storage.FRACTALS: "a matrix", ir.Storage.PLANES: "an image", ir.Storage.ROWS: "a bias"}


def choose_storage(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    chosen: dict[ir.Buffer, tuple[ir.Storage, ir.Call]] = {}
    for call in ir.find(kernel.body, ir.Call):
        for buffer, storage in _reads_of_l1(call):
            _check_view(buffer, call)
            first, other = chosen.setdefault(buffer, (storage, call))
            if first is not storage:
                cause = f"{buffer.name} is read as {_USES[storage]}, which needs another layout in L1"
                notes = [Note(other.span, f"it is read as {_USES[first]} here")]
                raise Error(Kind.UNSUPPORTED, cause, call.span, notes, "give each use a buffer of its own")
    # The bias table is loaded in whole units, so a window at the end of a row may be read past the buffer.
    changed = {
        buffer: replace(buffer, storage=storage, spare=2 * BLOCK_BYTES if storage is ir.Storage.ROWS else 0)
        for buffer, (storage, _) in chosen.items()
        if storage is not buffer.storage
    }
    return kernel.with_body(ir.Rewriter(buffers=changed)(kernel.body)) if changed else kernel


def _check_view(buffer: ir.Buffer, call: ir.Call) -> None:
    if buffer.base and buffer.stored_shape[:-1] != buffer.base.stored_shape[:-1]:
        cause = f"{buffer.name} views {buffer.base.name} with other rows, but L1 holds it as fractals"
        raise Error(Kind.UNSUPPORTED, cause, call.span, remedy="load a buffer of this shape")


def _reads_of_l1(call: ir.Call) -> Iterator[tuple[ir.Buffer, ir.Storage]]:
    if call.op not in (copies.copy, convolution.im2col, matmul.mma, matmul.gemm_v0):
        return
    for name in call.op.param_names:
        if name != "dst" and isinstance(region := call[name], ir.Region) and region.memory is Memory.L1:
            yield region.buffer, _storage(call, name)


def _storage(call: ir.Call, name: str) -> ir.Storage:
    buffer = call[name].buffer
    if name == "bias" or (call.op is copies.copy and call["dst"].memory is Memory.BT):
        return ir.Storage.ROWS
    if call.op is not convolution.im2col:
        return ir.Storage.FRACTALS
    is_padded = (
        buffer.shape[-2] % buffer.square_side or buffer.shape[-1] == buffer.fractal_cols < buffer.square_side
    )
    return ir.Storage.PLANES if is_padded else ir.Storage.FRACTALS
