"""Runs the whole grid on one AI Core, if the kernel stores rows that may be shorter than a block.

The scalar unit makes such stores, and writes back whole lines of its cache. Two cores would overwrite each
other's elements. Where that depends on symbolic sizes, each launch decides.
"""

from dataclasses import replace
from functools import reduce
from itertools import permutations

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.passes.context import Context


def share_one_core(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.short_stores or not kernel.body or ir.proves(kernel.blocks <= 1):
        return kernel
    (scope,) = kernel.body
    assert isinstance(scope, ir.Scope)
    spans, conditions = zip(*context.short_stores, strict=True)
    is_safe = ir.simplify(reduce(ir.both, dict.fromkeys(conditions)))
    if is_safe is True:
        return kernel
    when = "as" if is_safe is False else "for the sizes at which"
    text = f"one core runs all the blocks, {when} this may store fewer than 32 bytes in a row"
    context.remark("share_one_core", spans[0], text)
    cores, turns = (ir.simplify(ir.select(is_safe, *it)) for it in permutations((kernel.blocks, 1)))
    core, turn = ir.counter("core", cores), ir.counter("turn", turns)
    body = ir.Let(ir.cast(core + turn, kernel.cid.dtype), kernel.cid, span=kernel.span), *scope.body
    on_chip = tuple(it for it in ir.buffers_in(scope) if it.memory is not Memory.GM)
    loop = ir.For(turns, turn, body, private=on_chip, span=kernel.span)
    return replace(kernel, blocks=cores, cid=core, body=(replace(scope, body=(loop,)),))
