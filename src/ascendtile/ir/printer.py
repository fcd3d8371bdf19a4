"""IR as text, in a Python-like form."""

from collections.abc import Iterator
from typing import Any

from . import stmts
from .accesses import buffers_in
from .buffers import Broadcast, Buffer, Load, Ref, Region
from .exprs import Binary, Cast, Const, Select, Unary, Var
from .nodes import blocks_of

_LEVELS = ("or", "and", "< <= > >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}


def show(value: Any, outer: int = 0) -> str:
    """An operand as text, in brackets if it binds less tightly than `outer`."""
    match value:
        case Const():
            return repr(value.value)
        case Var() | Buffer() | stmts.Constant():
            return value.name
        case Binary(op, left, right) if op in _PRECEDENCE:
            level = _PRECEDENCE[op]
            text = f"{show(left, level)} {op} {show(right, level + 1)}"
            return f"({text})" if level < outer else text
        case Binary(op, left, right):
            return f"{op}({_list((left, right))})"
        case Unary(op, operand):
            return f"{op}({show(operand)})"
        case Cast(operand, dtype):
            return f"{dtype}({show(operand)})"
        case Select(condition, then, otherwise):
            return f"({show(then)} if {show(condition)} else {show(otherwise)})"
        case Load(buffer, indices):
            return f"{buffer.name}[{_list(indices)}]"
    return _show_operand(value)


def _show_operand(value: Any) -> str:
    match value:
        case Region(buffer) if value.is_whole:
            return buffer.name
        case Region(buffer, starts, extents):
            return f"{buffer.name}[{', '.join(map(_range, starts, extents))}]"
        case Broadcast(region, per_row):
            return f"{'per_row' if per_row else 'every_row'}({show(region)})"
        case Ref(buffer, offset, size):
            return f"{buffer.name}[{_range(offset, size)}]"
        case stmts.Local(_, _, value):
            return show(value)
        case stmts.AddressOf(tensor):
            return f"&{show(tensor)}"
        case stmts.Struct(_, names, values):
            return "{" + ", ".join(f"{n}={show(v)}" for n, v in zip(names, values, strict=True)) + "}"
        case tuple():
            return f"[{_list(value)}]"
    return repr(value)


def _range(start: Any, extent: Any) -> str:
    return show(start) if extent == 1 else f"{show(start)} :+ {show(extent)}"


def _list(values: Any) -> str:
    return ", ".join(map(show, values))


def _headline(stmt: stmts.Stmt) -> str:
    match stmt:
        case stmts.Let(value, var):
            return f"{'var ' if var.mutable else ''}{var.name}: {var.dtype} = {show(value)}"
        case stmts.Assign(var, value):
            return f"{var.name} = {show(value)}"
        case stmts.Store(buffer, indices, value):
            return f"{buffer.name}[{_list(indices)}] = {show(value)}"
        case stmts.For(extent, var, _, stages):
            return f"for {var.name} in range({show(extent)}{f', stages={stages}' if stages > 1 else ''}):"
        case stmts.Parallel(extents, names):
            return f"for {_list(names)} in parallel({_list(extents)}):"
        case stmts.If(condition):
            return f"if {show(condition)}:"
        case stmts.Forever():
            return "while True:"
        case stmts.Break():
            return "break"
        case stmts.Scope(core):
            return f"on {core}:"
        case stmts.Assert(condition, message):
            return f"assert {show(condition)}, {message!r}"
        case stmts.Call(op, args):
            return f"{op.name}({_list(args)})"
        case stmts.Instr(_, args, pipe):
            return f"{pipe}: {stmt.callee}({_list(args)})"
    return _sync_headline(stmt)


def _sync_headline(stmt: stmts.Stmt) -> str:
    match stmt:
        case stmts.Flag(wait, source, target, flag_id):
            return f"{'wait' if wait else 'set'} {source} -> {target}, {show(flag_id)}"
        case stmts.Fence(source, target):
            return f"fence {source} -> {target}"
        case stmts.Barrier(pipe):
            return f"barrier {pipe or 'ALL'}"
        case stmts.SetCross(pipe, flag_id, mode):
            return f"set cross flag {show(flag_id)} after {pipe}, mode {mode}"
        case stmts.WaitCross(flag_id):
            return f"wait cross flag {show(flag_id)}"
        case stmts.Bundle(is_unordered=True):
            return "in any order:"
        case stmts.Bundle(pipe):
            return f"as if on {pipe}:" if pipe else "self-ordered:"
    assert isinstance(stmt, stmts.SyncAll)
    return "sync all cores"


def _lines(block: stmts.Block, indent: str) -> Iterator[str]:
    if not block:
        yield f"{indent}pass"
    for stmt in block:
        yield indent + _headline(stmt)
        for index, inner in enumerate(blocks_of(stmt)):
            if index and inner:
                yield f"{indent}else:"
            if inner or not index:
                yield from _lines(inner, indent + "    ")


def _declaration(item: Buffer | Var) -> str:
    if isinstance(item, Var):
        return f"{item.name}: {item.dtype}"
    text = f"{item.name}: {item.memory} {item.dtype}[{_list(item.shape)}]"
    if item.address is not None:
        return f"{text} @ {item.address}"
    return f"{text} over {item.root.name}" if item.base else text


def show_kernel(kernel: stmts.Kernel) -> str:
    params = kernel.arguments
    lines = [f"kernel {kernel.name}(", *(f"    {_declaration(param)}," for param in params)]
    lines.append(f") on {show(kernel.blocks)} blocks as ({kernel.cid.name}, {kernel.vid.name}):")
    lines += [f"    {_declaration(buffer)}" for buffer in buffers_in(kernel.body) if buffer not in params]
    return "\n".join([*lines, *_lines(kernel.body, "    ")]) + "\n"
