"""Warns of a `T.Pipelined` loop that loads a buffer which `multi_buffer` cannot give stages.

It runs on tile IR, where a load is still one statement.
"""

from collections.abc import Iterator

from ascendtile import ir
from ascendtile.ops import copies, is_call

from ..context import Context
from .stages import is_pipelined


def check_stages(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    for loop in ir.find(kernel.body, ir.For):
        if (
            is_pipelined(loop)
            and (context.options.auto_sync or loop.is_automatic)
            and loop.workspace_stages == 1
        ):
            for buffer in _reloaded(loop):
                _check(loop, buffer, context)
    return kernel


def _reloaded(loop: ir.For) -> Iterator[ir.Buffer]:
    """The buffers that each iteration reads, and loads at one place, so that a load waits for a read."""
    local = ir.declared_in((loop,))
    read = {region.buffer.root for region, mode in ir.accesses(loop.body) if mode is not ir.Mode.WRITE}
    for stmt in loop.body:
        if is_call(stmt, copies.copy) and copies.is_load(stmt) and stmt["dst"].buffer.root in read:
            starts = tuple(map(ir.expand, stmt["dst"].starts))
            if ir.is_pure(starts) and local.isdisjoint(ir.variables(starts)):
                yield stmt["dst"].buffer.root


def _check(loop: ir.For, buffer: ir.Buffer, context: Context) -> None:
    if buffer.address is not None:
        cause, remedy = "it has a fixed address", "leave it out of T.annotate_address"
    elif buffer not in loop.private:
        cause = "what an iteration leaves in it may be read later"
        remedy = (
            "load all of it that the iteration reads, and give any use after the loop a buffer of its own"
        )
    else:
        return
    context.warn_slow(loop.span, f"this loop does not load {buffer.name} ahead, as {cause}", remedy)
