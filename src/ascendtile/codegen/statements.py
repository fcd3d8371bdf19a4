"""The statements of one core's program as C++."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import InternalError, Span

from .expressions import IN_COMPARISON, Expressions, held_as, tensor_key
from .names import Namer, comment, string_literal
from .writer import Writer

_MAX_COMMENT = 100


def quote(out: Writer, span: Span | None) -> None:
    if span and (text := span.text):
        out.write(comment(text[:_MAX_COMMENT]))


def callee(name: str, template: Sequence[str | ir.Static], names: Namer, setup: list[str]) -> str:
    """A call's name with its template arguments. Their declarations are added to `setup`."""

    def declared(value: ir.Static) -> str:
        constant = names.declare(object(), "config")
        setup.append(f"static constexpr {value.type} {constant} = {value};")
        return "&" * value.by_address + constant

    texts = [it if isinstance(it, str) else declared(it) for it in template]
    return f"{name}<{', '.join(texts)}>" if texts else name


class Statements:
    def __init__(self, out: Writer, names: Namer, helpers: set[str]) -> None:
        self.out, self.names = out, names
        self.value = Expressions(names, helpers)
        self.tensors: dict[int, list[ir.Buffer]] = {}
        """For each line, by its number, the buffers that it names."""
        self._quoted: Span | None = None

    def block(self, block: ir.Block) -> None:
        outer = self.names
        self.names = self.value.names = outer.scope()
        for stmt in block:
            self.out.span = stmt.span
            self._quote(stmt)
            first = len(self.out.lines)
            self._statement(stmt)
            if not ir.blocks_of(stmt):
                self.tensors.update(dict.fromkeys(range(first, len(self.out.lines)), ir.buffers_in(stmt)))
        self.names = self.value.names = outer

    def _quote(self, stmt: ir.Stmt) -> None:
        """Writes the line of Python as a comment before the instructions of each op."""
        if isinstance(stmt, ir.Instr | ir.Store) and stmt.span and stmt.span != self._quoted:
            self._quoted = stmt.span
            quote(self.out, stmt.span)

    def _statement(self, stmt: ir.Stmt) -> None:
        write, value = self.out.write, self.value
        match stmt:
            case ir.Let(initial, var):
                text = value(initial)
                qualifier = "" if var.mutable else "const "
                write(f"{qualifier}{held_as(var).cpp} {self.names.declare(var, var.name)} = {text};")
            case ir.Assign(var, new):
                write(f"{self.names[var]} = {value(new)};")
            case ir.Store(buffer, (offset,), new):
                write(f"{self.names[tensor_key(buffer)]}.SetValue({value(offset)}, {value(new)});")
            case ir.For():
                self._loop(stmt)
            case ir.Forever(body):
                self._nested("while (true)", body)
            case ir.If(condition, body, otherwise):
                self._nested(f"if ({value(condition)})", body)
                if otherwise:
                    self._nested("else", otherwise)
            case ir.Break():
                write("break;")
            case ir.Assert(condition, message, values):
                text = string_literal(message.replace("%", "%%").replace("{}", "%ld", len(values)))
                shown = [f"int64_t({value(number)})" for number in values]
                write(f"ascendc_assert({', '.join([value(condition), text, *shown])});")
            case ir.Instr(function=ir.VectorFunction() as function):
                pairs = zip(function.parameters, stmt.args, strict=True)
                write(f"{stmt.name}<{self.names[function]}>({', '.join(starmap(self._passed, pairs))});")
            case ir.Instr():
                self._instruction(stmt)
            case _:
                write(f"AscendC::{self._sync(stmt)};")

    def _nested(self, head: str, body: ir.Block) -> None:
        with self.out.braces(head):
            self.block(body)

    def _loop(self, loop: ir.For) -> None:
        outer, extent = self.names, self.value(loop.extent, IN_COMPARISON)
        self.names = outer.scope()
        name = self.names.declare(loop.var, loop.var.name)
        self._nested(f"for ({held_as(loop.var).cpp} {name} = 0; {name} < {extent}; ++{name})", loop.body)
        self.names = self.value.names = outer

    def _sync(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Flag(wait, source, target, flag_id):
                call = "WaitFlag" if wait else "SetFlag"
                return f"{call}<AscendC::HardEvent::{source}_{target}>({self.value(flag_id)})"
            case ir.Barrier(pipe):
                return f"PipeBarrier<PIPE_{pipe or 'ALL'}>()"
            case ir.SetCross(pipe, flag_id, mode):
                return f"CrossCoreSetFlag<{mode}, PIPE_{pipe}>({self.value(flag_id)})"
            case ir.WaitCross(flag_id):
                return f"CrossCoreWaitFlag({self.value(flag_id)})"
            case ir.SyncAll(has_cubes):
                return f"SyncAll<{'false' if has_cubes else 'true'}>()"
        raise InternalError(f"a {type(stmt).__name__} was left for the code generator", stmt.span)

    def _passed(self, parameter: ir.Parameter, arg: Any) -> str:
        """A vector function takes pointers, and scalars of exactly its parameters' types."""
        text, kind = self._argument(arg, []), parameter.dtype.cpp
        if parameter.is_pointer:
            return f"(__ubuf__ {kind}*){text}.GetPhyAddr()"
        return text if held_as(ir.as_expr(arg)) is parameter.dtype else f"{kind}({text})"

    def _instruction(self, instr: ir.Instr) -> None:
        setup: list[str] = []
        # A call deduces its type from a scalar operand, so that operand must have exactly its dtype.
        args = [
            f"{arg.dtype.cpp}({self.value(arg)})"
            if isinstance(arg, ir.Expr) and held_as(arg) is not arg.dtype
            else self._argument(arg, setup)
            for arg in instr.args
        ]
        call = f"AscendC::{callee(instr.name, instr.template, self.names, setup)}({', '.join(args)});"
        if not setup:
            self.out.write(call)
            return
        with self.out.braces(""):
            self.out.write(*setup, call)

    def _argument(self, arg: Any, setup: list[str]) -> str:
        """Lines that must come before the call are added to `setup`."""
        match arg:
            case ir.Ref(buffer, offset):
                name = self.names[tensor_key(buffer)]
                return name if offset == 0 else f"{name}[{self.value(offset)}]"
            case ir.AddressOf(tensor):
                return f"uint64_t({self._argument(tensor, setup)}.GetPhyAddr())"
            case ir.Constant(name):
                return name
            case ir.Struct(kind, _, values, False):
                return f"{kind}({', '.join(self._argument(value, setup) for value in values)})"
            case ir.Struct(kind, fields, values):
                name = f"params{len(setup) or ''}"
                pairs = zip(fields, [self._argument(value, setup) for value in values], strict=True)
                setup += [f"{kind} {name};", *(f"{name}.{field} = {text};" for field, text in pairs)]
                return name
            case ir.Local():
                return self._local(arg, setup)
            case str():
                return string_literal(arg)
        return self.value(arg)

    def _local(self, local: ir.Local, setup: list[str]) -> str:
        def element(value: Any) -> str:
            """Braces allow no narrowing of a run-time value."""
            text = self._argument(value, setup)
            return text if isinstance(value, int | ir.Ref | ir.Const) else f"{local.type}({text})"

        is_array = isinstance(local.value, tuple)
        if is_array and (distances := _distances(local.value)):
            # A loop over a table compiles several times faster than as many subscripts.
            name, first = self.names.declare(object(), local.name), self._argument(local.value[0], setup)
            table, at = self.names.declare(object(), f"{name}_offsets"), self.names.declare(object(), "at")
            setup.append(f"const uint32_t {table}[] = {{{', '.join(map(str, distances))}}};")
            setup.append(f"{local.type} {name}[{len(distances)}];")
            setup.append(
                f"for (int {at} = 0; {at} < {len(distances)}; ++{at}) {name}[{at}] = {first}[{table}[{at}]];"
            )
            return name
        text = f"{{{', '.join(map(element, local.value))}}}" if is_array else element(local.value)
        name = self.names.declare(object(), local.name)
        setup.append(f"{local.type} {name}{'[]' if is_array else ''} = {text};")
        return name


def _distances(values: Sequence[Any]) -> list[int] | None:
    """For places in one tensor, how far each lies after the first, if that is known."""
    if not all(isinstance(it, ir.Ref) and it.buffer == values[0].buffer for it in values):
        return None
    apart = [ir.linear(it.offset).plus(ir.linear(values[0].offset), -1) for it in values]
    return None if any(it.terms or it.constant < 0 for it in apart) else [it.constant for it in apart]
