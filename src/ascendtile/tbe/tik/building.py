"""`BuildCCE`: from the statements of a program to a kernel, with its parameters and its grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, warn
from ascendtile.hardware import BLOCK_BYTES, Core, Memory, Pipe
from ascendtile.hardware.dtypes import I32
from ascendtile.language import PrimFunc
from ascendtile.targets.basic.instructions import constant

from .. import platform
from ..builds import KernelBuild, Parameter
from . import arguments
from .constants import write_in_gm
from .control import skipping
from .cores import split, uses_cube
from .places import flat_buffer
from .program import Program
from .values import InputScalar

_SPARE_BYTES = 4096
"""What the tensors of unknown size leave for the scratch of instructions."""


def build(p: Program, name: str, inputs: Any, outputs: Any, flowtable: Any, config: Any) -> KernelBuild:
    """The settings in `config` are hints to CANN's own compiler, and none changes what a kernel computes."""
    if len(p.scopes) > 1:
        raise p.error(Kind.SYNTAX, "it must be outside every for_range, if_scope and new_stmt_scope")
    if not isinstance(name, str) or not isinstance(config or {}, Mapping):
        raise p.error(Kind.TYPE, "kernel_name must be a string, and config a dict")
    groups = {"inputs": inputs, "outputs": outputs, "flowtable": flowtable}
    given = {group: _listed(p, group, items) for group, items in groups.items()}
    params = [param for items in given.values() for param in items]
    if repeated := next((it for at, it in enumerate(params) if it in params[:at]), None):
        raise p.error(Kind.ARGUMENT, f"{repeated.name} is listed twice")
    # Only a tiling function knows how large these must be.
    unsized = [it for it in p.workspaces if has_any_size(it) and it not in params]
    given["flowtable"], params = given["flowtable"] + unsized, params + unsized
    block_dim = ir.Var("block_dim", I32) if given["flowtable"] else None
    kernel = replace(
        p.outline,
        name=name,
        params=(*params, *([] if block_dim is None else [block_dim])),
        symbols=tuple(it.shape[0] for it in params if has_any_size(it)),
        results=tuple(given["outputs"]),
        is_low_level=True,
        span=p.span or p.outline.span,
    )
    func = PrimFunc(_finished(p, kernel, block_dim))
    for warning in dict.fromkeys(p.warnings):
        warn(warning)
    described: Any = {group: tuple(_described(p, it) for it in items) for group, items in given.items()}
    return KernelBuild(name=name, func=func, **described)


def has_any_size(param: ir.Buffer | ir.Var) -> TypeGuard[ir.Buffer]:
    return isinstance(param, ir.Buffer) and isinstance(size := param.shape[0], ir.Var) and size.dtype is I32


def _listed(p: Program, group: str, given: Any) -> list[Any]:
    """The parameters that a list of tensors and InputScalars stands for. One alone needs no list."""
    items = [it for it in (given if isinstance(given, list | tuple) else [given]) if it is not None]
    return [
        it.var
        if isinstance(it, InputScalar) and group != "outputs"
        else arguments.tensor(p, f"each of {group}", it, Memory.GM).place.buffer.root
        for it in items
    ]


def _described(p: Program, param: ir.Buffer | ir.Var) -> Parameter:
    """A size that only a launch gives is -1."""
    sizes = () if isinstance(param, ir.Var) else (-1,) if has_any_size(param) else p.shapes[param]
    shape = tuple(it if isinstance(it, int) else -1 for it in sizes)
    workspace = next((at for at, it in enumerate(p.declared_workspaces) if it is param), None)
    return Parameter(param.name, shape, param.dtype.name, workspace)


def _finished(p: Program, kernel: ir.Kernel, block_dim: ir.Var | None) -> ir.Kernel:
    state = [ir.Let(ir.const(0, var.dtype), var, span=kernel.span) for var in (p.atomic_mode, p.has_returned)]
    body = (*state, *skipping(p.finish(), p.has_returned))
    # A tiling function may launch fewer blocks than the program has. At a barrier, all are needed.
    if block_dim is not None and next(ir.find(body, ir.SyncAll), None) is None:
        body = (ir.If(ir.as_expr(p.block_index < block_dim), body, span=kernel.span),)
    used = {*ir.buffers_in(body), *kernel.params}
    _check_listed(p, kernel, body)
    # An input keeps its data, even if it has `is_atomic_add`.
    kept = {*kernel.params} - {*kernel.results, *p.workspaces}
    filled = {tensor: values for tensor, values in p.initial_values.items() if tensor in used - kept}
    cores = _launched(p, body, must_fit=bool(filled))
    with p.collect() as prologue:
        for tensor, values in filled.items():
            write_in_gm(p, tensor, values, cores)
        p.add(*[ir.SyncAll()] * (bool(filled) and cores > 1))
    body = split(p, (*prologue, *_in_turns(p, body, cores)))
    body = tuple(map(_saturating, ir.find(body, ir.Scope))) if platform.current().saturates else body
    cid = ir.Var("block_index", I32, 0, cores - 1)
    stagings = {it: replace(it, shape=(it.size * cores,)) for it in p.stagings.values()}
    sized = _sized(p)
    rooms = {p.unsized[old]: new.size for old, new in sized.items()}
    body = ir.Rewriter({p.core_index: cid, p.block_count: p.blocks, **rooms}, stagings | sized)(body)
    workspaces = [it for it in p.workspaces if it in used and it not in kernel.params]
    kinds = [scope.core for scope in ir.find(body, ir.Scope)] or [Core.VECTOR]
    only_core = kinds[0] if len(kinds) == 1 else None
    return replace(
        kernel,
        blocks=cores,
        cid=cid,
        body=body,
        workspaces=(*workspaces, *stagings.values()),
        only_core=only_core,
    )


def _saturating(scope: ir.Scope) -> ir.Scope:
    """This chip has a mode in which float16 behaves as on the older ones."""
    mode = (constant("SaturationMode::FLOAT").name,)
    on, off = (
        ir.Instr("SetSaturationFlag", (it,), Pipe.S, template=mode, span=scope.span) for it in (True, False)
    )
    return replace(scope, body=(on, *scope.body, off))


def _check_listed(p: Program, kernel: ir.Kernel, body: ir.Block) -> None:
    known = {*kernel.params, *p.workspaces, *p.stagings.values()}
    for tensor in (it for it in ir.buffers_in(body) if it.memory is Memory.GM and it not in known):
        cause = f"{tensor.name} is in GM, but BuildCCE has it in neither its inputs nor its outputs"
        raise Error(Kind.NAME, cause, tensor.span, remedy="list it there, or give it is_workspace=True")
    for scalar in sorted(p.input_scalars & ir.variables(body) - known, key=lambda it: it.name):
        raise p.error(
            Kind.NAME, f"the InputScalar {scalar.name} is used, but is in neither inputs nor flowtable"
        )


def _launched(p: Program, body: ir.Block, must_fit: bool) -> int:
    """The blocks to launch. If they wait for each other, or have GM of their own, all must fit the chip."""
    chip = platform.current().chip
    has_cube = uses_cube(body)
    cores = chip.cube_cores if has_cube else chip.vector_cores
    if p.blocks > cores and (barrier := next(ir.find(body, ir.SyncAll), None)):
        cause = f"block_barrier waits for {p.blocks} blocks, but only {cores} can run at once"
        raise Error(Kind.DEADLOCK, cause, barrier.span, remedy=f"use a block_num of at most {cores}")
    return min(p.blocks, cores) if must_fit or has_cube else p.blocks


def _in_turns(p: Program, body: ir.Block, cores: int) -> Sequence[ir.Stmt]:
    """The body with the block's index, as a loop if each core has several blocks."""
    if cores == p.blocks:
        return tuple(ir.substitute(body, {p.block_index: p.core_index}))
    turns = ir.ceil_div(p.blocks - p.core_index, cores)
    turn = ir.counter("turn", turns)
    local = tuple(it for it in ir.buffers_in(body) if it.memory is not Memory.GM)
    first = ir.Let(turn * cores + p.core_index, p.block_index, span=p.span)
    return [ir.For(turns, turn, (first, *body), private=local, span=p.span)]


def _sized(p: Program) -> dict[ir.Buffer, ir.Buffer]:
    """The tensors whose size only a launch gives share what the others leave of their memory."""
    sized = {}
    for tensor in p.unsized:
        memory = tensor.memory
        free = platform.current().chip.usable(memory) - p.peak_bytes[memory] - _SPARE_BYTES
        share = max(free // sum(it.memory is memory for it in p.unsized) // BLOCK_BYTES, 1) * BLOCK_BYTES
        sized[tensor] = flat_buffer(
            tensor.name, share // tensor.dtype.bytes, tensor.dtype, memory, tensor.span
        )
    return sized
