"""Reads the statements of a kernel or a macro. Python evaluates the expressions, which build the IR."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span, located, shallow
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import find_dtype
from ascendtile.hardware.dtypes import BOOL

from . import limits, loops
from .blocks import Branch
from .context import builder
from .expressions import ASSIGN, compile_expression
from .names import BoundBy, Names, read_too_early
from .objects import Objects, Purpose
from .operators import OPERATORS, known
from .places import Reach
from .snapshots import DISPLAYS, contents_now, item_now, number_now, tile_now
from .tiles import Tile, Variable
from .values import Handle, Scalar, scalar, wrap


class _Return(Exception):
    pass


class Parser:
    def __init__(self, file: str, names: Names) -> None:
        self.file = file
        self.names = names
        names.values[ASSIGN] = self._assign_inline
        self.kernel = builder()
        self._objects = Objects(self.kernel)
        self._depth = 0
        """How many blocks are open that a `return` could not leave."""
        self._branches = 0
        """How many of the open blocks run only under a run-time condition."""
        self._loops: list[ast.For | ast.While] = []

    def run(self, body: Sequence[ast.stmt]) -> Any:
        """Read a function's body, and give what it returns."""
        try:
            self._statements(body)
        except _Return as stop:
            return stop.args[0]
        return None

    def _statements(self, body: Sequence[ast.stmt]) -> None:
        outer = self.kernel.span
        for node in body:
            self.kernel.span = span = Span(self.file, node.lineno)
            with located(span), python_errors():
                self.kernel.steps += 1
                limits.check_steps(self.kernel.steps)
                self.names.begin_statement()
                read = getattr(self, f"_read_{type(node).__name__}", None)
                if read is None:
                    word = ast.unparse(node).split()[0].rstrip(":")
                    raise Error(Kind.SYNTAX, f"a kernel cannot have a `{word}` statement")
                read(node)
        self.kernel.span = outer

    @contextmanager
    def _block(self, is_branch: bool = False, repeats: bool = False, is_sure: bool = False) -> Iterator[None]:
        self._depth, self._branches = self._depth + 1, self._branches + is_branch
        with self.names.block(repeats, is_sure):
            yield
        self._depth, self._branches = self._depth - 1, self._branches - is_branch

    @contextmanager
    def _loop_body(self, node: ast.For | ast.While, repeats: bool, is_sure: bool) -> Iterator[None]:
        self._loops.append(node)
        with self._block(repeats=repeats, is_sure=is_sure):
            yield
        self._loops.pop()

    def _value(self, node: ast.expr, use: Purpose = Purpose.VALUE) -> Any:
        code = compile_expression(node, self.file)
        reach = Reach(code, self.names)
        self.names.read(reach.names)
        try:
            with self._objects.watching(reach.places, use):
                return eval(code, self.names.values)
        except NameError as error:
            for target in (it for loop in self._loops for it in _targets(loop) if it.id == error.name):
                raise read_too_early(target.id, Span(self.file, target.lineno), self.kernel.span) from None
            raise

    def _store(self, holder: Any, key: Any, value: Any) -> None:
        if isinstance(holder, Handle):
            holder[key] = value  # type: ignore[index]
        else:
            holder[key] = item_now(value)
            self._objects.store(holder, key)

    def _assign(self, target: ast.expr, value: Any, origin: BoundBy = BoundBy.ASSIGNMENT) -> None:
        if isinstance(target, ast.Subscript):
            use = Purpose.TARGET if isinstance(target.value, ast.Name) else Purpose.VALUE
            self._store(self._value(target.value, use), self._value(target.slice), value)
        elif isinstance(target, ast.Tuple | ast.List):
            # Each value is taken before any is assigned, so that `a, b = b, a` swaps.
            pairs = [(part, self._snapshot(part, item)) for part, item in _paired(target.elts, value)]
            for part, item in pairs:
                self._assign(part, item)
        elif isinstance(held := self.names.values.get(_name(target)), Variable) and not self._is_new(value):
            held.assign(value)
        else:
            self.names.bind(_name(target), self._snapshot(target, value), origin)

    def _assign_inline(self, name: str, value: Any) -> Any:
        """`name := value`, which means what the statement does."""
        if self.kernel.skippable:
            cause = "`:=` cannot be under a run-time `and`, `or` or `if ... else`"
            raise Error(Kind.UNSUPPORTED, cause, remedy="assign it under an `if` statement")
        self._assign(ast.Name(name), value)
        return self.names.values[name]

    def _is_new(self, value: Any) -> bool:
        """Whether `value` is a variable that has no name yet, or no number at all."""
        if isinstance(value, Variable):
            return not any(held is value for held in self.names.values.values())
        return not isinstance(value, Scalar | int | float)

    def _snapshot(self, target: ast.expr, value: Any) -> Any:
        """The value that a run-time expression has now, under the target's name."""
        if isinstance(value, Tile):
            return tile_now(value)
        if not isinstance(value, Scalar) or self._is_new(value):
            return value
        return number_now(target.id if isinstance(target, ast.Name) else "value", value)

    def _read_Assign(self, node: ast.Assign) -> None:
        value = self._value_for(node.targets[0], node.value)
        for target in node.targets:
            self._assign(target, value)

    def _value_for(self, target: ast.expr, node: ast.expr) -> Any:
        """Evaluates `node`. A buffer or a variable that it allocates takes the target's name."""
        if (
            isinstance(target, ast.Tuple)
            and isinstance(node, ast.Tuple)
            and len(target.elts) == len(node.elts)
            and not any(isinstance(part, ast.Starred) for part in node.elts)
        ):
            return tuple(map(self._value_for, target.elts, node.elts))
        is_spread = isinstance(target, ast.Tuple) and isinstance(node, ast.GeneratorExp | ast.ListComp)
        targets = target.elts if isinstance(target, ast.Tuple) and is_spread else [target]
        self.kernel.hint, *self.kernel.hints = [
            it.id if isinstance(it, ast.Name) else "tile" for it in targets
        ] or ["tile"]
        value = self._value(node)
        return contents_now(node, value) if isinstance(node, DISPLAYS) else value

    def _read_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            value = self._value_for(node.target, node.value)
            if not self._is_new(value):
                value = wrap(ir.cast(scalar(value), find_dtype(self._value(node.annotation))))
            self._assign(node.target, value)

    def _read_AugAssign(self, node: ast.AugAssign) -> None:
        target, update = node.target, OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            holder, key = self._value(target.value), self._value(target.slice)
            self._store(holder, key, update(holder[key], self._value(node.value)))
        else:
            before = self._value(ast.copy_location(ast.Name(_name(target), ast.Load()), node))
            self._assign(target, update(before, self._value(node.value)), BoundBy.UPDATE)

    def _read_Expr(self, node: ast.Expr) -> None:
        self._value(node.value, Purpose.EFFECT)

    def _read_Pass(self, node: ast.Pass) -> None:
        pass

    def _read_Break(self, node: ast.Break) -> None:
        loops.loop_break()

    def _read_Return(self, node: ast.Return) -> None:
        if self._depth:
            remedy = "put the rest under an `if`"
            raise Error(Kind.SYNTAX, "`return` cannot leave a run-time branch, loop or scope", remedy=remedy)
        raise _Return(node.value and self._value(node.value))

    def _read_Assert(self, node: ast.Assert) -> None:
        test = self._value(node.test)
        condition = ir.cast(test.expr, BOOL) if isinstance(test, Scalar) else bool(test)
        if condition is not True:
            message = str(self._value(node.msg)) if node.msg else f"`{ast.unparse(node.test)}` does not hold"
            self.kernel.require(condition, Kind.ASSERTION, message)

    def _read_Raise(self, node: ast.Raise) -> None:
        cause = f"the kernel raises {self._value(node.exc)!r}" if node.exc else "the kernel raises"
        if not self._branches:
            raise Error(Kind.ASSERTION, cause)
        self.kernel.add(ir.Assert(ir.const(False, BOOL), cause))

    def _read_FunctionDef(self, node: ast.FunctionDef | ast.Import | ast.ImportFrom) -> None:
        defined: dict[str, Any] = {}
        exec(compile(ast.Module([node], []), self.file, "exec"), self.names.values, defined)
        for name, value in defined.items():
            self.names.bind(name, value)

    _read_Import = _read_ImportFrom = _read_FunctionDef

    def _read_If(self, node: ast.If) -> None:
        test = self._value(node.test)
        if not isinstance(test, Scalar):
            self._statements(node.body if test else node.orelse)
            return
        decided, choice = known(test), Branch(ir.cast(test.expr, BOOL))
        is_open = isinstance(decided, Scalar)
        for body, taken in (node.body, True), (node.orelse, False):
            if body and (is_open or bool(decided) == taken):
                with self.kernel.side(choice, taken), self._block(is_branch=True, is_sure=not is_open):
                    self._statements(body)

    def _read_For(self, node: ast.For) -> None:
        _refuse_else(node)
        loop = self._value(node.iter)
        if isinstance(loop, range):
            loop = loops.serial(loop.start, loop.stop, loop.step)
        if isinstance(loop, loops.Loop):
            self._loop(node, loop)
        else:
            self._unroll(node, loop)

    def _loop(self, node: ast.For, loop: loops.Loop) -> None:
        targets = node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
        if len(targets) != loop.axes or not all(isinstance(target, ast.Name) for target in targets):
            raise Error(Kind.SYNTAX, f"this loop needs {count(loop.axes, 'name')} to count with")
        names = [ast.unparse(target) for target in targets]
        if not loop.is_empty:
            with loop.open(names) as counters, self._loop_body(node, loop.repeats, loop.trip_count == 1):
                for name, counter in zip(names, counters, strict=True):
                    self.names.bind(name, counter, BoundBy.COUNTER)
                self._statements(node.body)

    def _unroll(self, node: ast.For, items: Iterable[Any]) -> None:
        self.kernel.loops.append(False)
        for item in limits.unrolled(items):
            self._assign(node.target, item)
            self._statements(node.body)
        self.kernel.loops.pop()

    def _read_While(self, node: ast.While) -> None:
        _refuse_else(node)
        self.kernel.loops.append(True)
        with self.kernel.collect() as body, self._loop_body(node, repeats=True, is_sure=False):
            with self.kernel.when(ir.negation(scalar(self._value(node.test)))):
                loops.loop_break()
            self._statements(node.body)
        self.kernel.loops.pop()
        if next(ir.find(tuple(body), ir.Break), None) is None:
            remedy = "test a T.alloc_var or an element that the loop changes"
            raise Error(Kind.SYNTAX, "this loop never ends", remedy=remedy)
        self.kernel.add(ir.Forever(tuple(body)))

    def _read_With(self, node: ast.With) -> None:
        with ExitStack() as blocks:
            entered = [blocks.enter_context(self._value(item.context_expr)) for item in node.items]
            with self._block(is_sure=True):
                for item, value in zip(node.items, entered, strict=True):
                    if item.optional_vars:
                        self._bind_as_is(item.optional_vars, value)
                self._statements(node.body)

    def _bind_as_is(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for part, item in _paired(target.elts, value):
                self._bind_as_is(part, item)
        else:
            self.names.bind(_name(target), value, BoundBy.WITH)


def _name(target: ast.expr) -> str:
    if not isinstance(target, ast.Name):
        raise Error(Kind.SYNTAX, f"cannot assign to `{ast.unparse(target)}` in a kernel")
    return target.id


def _targets(loop: ast.For | ast.While) -> Iterator[ast.Name]:
    return (it for it in ast.walk(loop) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store))


def _refuse_else(loop: ast.For | ast.While) -> None:
    if loop.orelse:
        raise Error(Kind.SYNTAX, "a loop in a kernel cannot have an `else`")


def _paired(targets: Sequence[ast.expr], value: Any) -> list[tuple[ast.expr, Any]]:
    values = [value] if isinstance(value, Scalar) else list(value)
    for at, target in enumerate(targets):
        if isinstance(target, ast.Starred) and (spare := len(values) - len(targets) + 1) >= 0:
            values = [*values[:at], list(values[at : at + spare]), *values[at + spare :]]
    if len(values) != len(targets):
        raise Error(Kind.SYNTAX, f"{len(targets)} names are given for {len(values)} values")
    return list(zip((it.value if isinstance(it, ast.Starred) else it for it in targets), values, strict=True))


@contextmanager
def python_errors() -> Iterator[None]:
    """Report what Python itself objects to as a fault in the kernel."""
    try:
        with shallow():
            yield
    except (Error, _Return, Warning, RecursionError):  # Only a caller has the stack to report one.
        raise
    except NameError as error:
        raise Error(Kind.NAME, str(error)) from None
    except Exception as error:
        raise Error(Kind.TYPE, f"{type(error).__name__}: {error}") from error
