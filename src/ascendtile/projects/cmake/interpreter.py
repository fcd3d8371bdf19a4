"""Runs a project's CMake statements, and lists the commands that they reach."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span

from .assignments import assignments, parsed_arguments
from .conditions import truth
from .presets import first_variables
from .syntax import Argument, Statement, parse
from .words import MAYBE, UNKNOWN, either, expand, generate, is_doubtful, items, look_up, plain

_MOST_STEPS, _LONGEST_VALUE = 100_000, 1 << 16
# An msopgen project defines these commands itself, but they mean the same as in CANN's package.
_CANNS = re.compile(r"add_ops_\w+|add_\w+_target|add_kernels?_compile|npu_op_\w+|opbuild")
_OTHER_FOLDERS = re.compile(r"framework|tests?|testcases|examples?")
_KEYWORD = re.compile(
    r"OP_TYPE|OP_NAME|KERNEL_(?:DIR|FILE|SRC)|COMPUTE_UNITS?|OPTIONS|AUTO_SYNC|IMPL_MODE|SIMPLIFIED_KEY"
    r"|OPTYPE|ACLNNTYPE|DEPENDENCIES|TILING_DIR|DISABLE_IN_OPP|HOSTCPU|HOSTNAME|MODE|DIR"
)


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    folder: Path
    words: tuple[str, ...]
    span: Span
    doubt: Span | None
    """The condition that the command depends on, if only a real build could evaluate it."""

    def after(self, keyword: str = "") -> list[str]:
        """The words between a keyword and the next; by default, those before the first."""
        current, found = "", []
        for word in self.words:
            if _KEYWORD.fullmatch(word):
                current = word
            elif current == keyword:
                found.append(word)
        return found


class _Scope(NamedTuple):
    folder: Path
    variables: ChainMap[str, str]
    parent: "_Scope | None" = None
    doubt: Span | None = None

    def inner(self, **variables: str) -> "_Scope":
        own, *cache = self.variables.maps
        return _Scope(self.folder, ChainMap({**own, **variables}, *cache), self, self.doubt)

    def doubting(self, span: Span | None) -> "_Scope":
        return self._replace(doubt=self.doubt or span)


class _Jump(NamedTuple):
    """A `break`, `continue` or `return` that was reached, or may have been."""

    name: str
    doubt: Span | None


def read_commands(root: Path, folders: Iterable[Path], soc: str | None) -> list[Command]:
    """`folders` are read even if the root's file does not add them."""
    interpreter = _Interpreter()
    top = _Scope(root, ChainMap({}, first_variables(root, soc)))
    interpreter.enter(root, top)
    for folder in folders:
        interpreter.enter(folder, top.inner())
    return interpreter.commands


def read_member_commands(
    root: Path, folders: Iterable[Path], soc: str, variables: Mapping[str, str]
) -> list[Command]:
    """The commands of some folders of a repository, whose own file counts only for its plain settings."""
    interpreter = _Interpreter()
    top = _Scope(root, ChainMap({}, first_variables(root, soc) | dict(variables)))
    top.variables["CMAKE_CURRENT_SOURCE_DIR"] = str(root)
    if (file := root / "CMakeLists.txt").is_file():
        interpreter.run([it for it in parse(file) if it.name in ("option", "set")], top)
    interpreter.commands.clear()
    for folder in folders:
        interpreter.enter(folder, top.inner())
    return interpreter.commands


class _Interpreter:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._defined: dict[str, tuple[Statement, Span | None]] = {}
        self._entered: set[Path] = set()
        self._steps = 0

    def enter(self, folder: Path, scope: _Scope) -> None:
        if folder.resolve() in self._entered:
            return
        self._entered.add(folder.resolve())
        scope = scope._replace(folder=folder)
        scope.variables["CMAKE_CURRENT_SOURCE_DIR"] = str(folder)
        self._include(folder / "CMakeLists.txt", scope)

    def _include(self, file: Path, scope: _Scope) -> None:
        if file.is_file():
            outer = scope.variables.get("CMAKE_CURRENT_LIST_DIR", "")
            scope.variables["CMAKE_CURRENT_LIST_DIR"] = str(file.parent)
            self.run(parse(file), scope)
            scope.variables["CMAKE_CURRENT_LIST_DIR"] = outer

    def run(self, statements: Sequence[Statement], scope: _Scope) -> _Jump | None:
        possible = None
        for statement in statements:
            try:
                jump = self._step(statement, scope)
            except RecursionError:
                raise Error(Kind.UNSUPPORTED, "this command calls itself forever", statement.span) from None
            if jump and jump.doubt == scope.doubt:
                return possible or jump
            if jump:
                possible, scope = possible or jump, scope.doubting(jump.doubt)
        return possible

    def _step(self, statement: Statement, scope: _Scope) -> _Jump | None:
        self._count(statement)
        name, words = statement.name, [word.text for word in expand(statement.arguments, scope.variables)]
        if name == "if":
            return self._branch(statement, scope)
        if name in ("foreach", "while"):
            return self._loop(statement, words, scope)
        if name in ("break", "continue", "return"):
            return _Jump(name, scope.doubt)
        if name in ("function", "macro") and words:
            is_rival = scope.doubt and words[0].lower() in self._defined
            self._defined[words[0].lower()] = statement, scope.doubt if is_rival else None
        elif name in self._defined and not _CANNS.fullmatch(name):
            self._call(name, words, scope)
        elif name in ("include", "add_subdirectory") and words:
            self._open(name, words[0], scope.doubting(statement.span if MAYBE in words[0] else None))
        elif words:
            _assign(name, words, scope, statement.span)
            self._record(statement, words, scope)
        return None

    def _count(self, statement: Statement) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            cause = f"the CMake files run past {_MOST_STEPS:,} commands"
            raise Error(Kind.UNSUPPORTED, cause, statement.span)

    def _record(self, statement: Statement, words: Sequence[str], scope: _Scope) -> None:
        build_type = scope.variables.get("CMAKE_BUILD_TYPE", "")
        # A generator expression may hold a list, which has been split.
        generated = items(generate(";".join(words), build_type))
        self.commands.append(
            Command(statement.name, scope.folder, tuple(generated), statement.span, scope.doubt)
        )

    def _open(self, name: str, word: str, scope: _Scope) -> None:
        path = scope.folder / plain(word)
        if name == "include":
            modules = items(scope.variables.get("CMAKE_MODULE_PATH", ""))
            files = (path, *(Path(folder, f"{plain(word)}.cmake") for folder in modules))
            self._include(next(filter(Path.is_file, files), path), scope)
        elif not _OTHER_FOLDERS.fullmatch(path.name):
            self.enter(path, scope.inner())

    def _branch(self, statement: Statement, scope: _Scope) -> _Jump | None:
        clauses = [replace(statement, body=[])]
        for inner in statement.body:
            if inner.name in ("elseif", "else"):
                clauses.append(replace(inner, body=[]))
            else:
                clauses[-1].body.append(inner)
        jump = None
        for clause in clauses:
            holds = clause.name == "else" or truth(expand(clause.arguments, scope.variables), scope.variables)
            if holds is None:
                scope = scope._replace(doubt=clause.span)
            if holds is not False:
                jump = self.run(clause.body, scope) or jump
            if holds:
                break
        return jump

    def _loop(self, loop: Statement, words: Sequence[str], scope: _Scope) -> _Jump | None:
        possible = None
        for value in _loop_values(loop, words, scope):
            self._count(loop)
            if loop.name == "foreach":
                scope.variables[words[0]] = plain(value)
            iteration = scope._replace(doubt=loop.span) if is_doubtful(value) else scope
            jump = self.run(loop.body, iteration)
            if jump and jump.name != "continue":
                possible = possible or (jump if jump.name == "return" else None)
                if jump.doubt == scope.doubt:
                    break
                scope = scope.doubting(jump.doubt)
        return possible

    def _call(self, name: str, words: Sequence[str], scope: _Scope) -> None:
        definition, doubt = self._defined[name]
        names = [argument.text for argument in definition.arguments[1:]]
        values = dict(zip(names, words, strict=False)) | {f"ARGV{at}": word for at, word in enumerate(words)}
        values |= {"ARGC": str(len(words)), "ARGV": ";".join(words), "ARGN": ";".join(words[len(names) :])}
        if definition.name == "function":
            self.run(definition.body, scope.inner(**values).doubting(doubt))
        else:
            self.run([_substituted(each, values) for each in definition.body], scope.doubting(doubt))


def _substituted(statement: Statement, values: dict[str, str]) -> Statement:
    """A macro's parameters are replaced as text."""
    arguments = [
        Argument(re.sub(r"\$\{(\w+)\}", lambda use: values.get(use[1], use[0]), text), form)
        for text, form in statement.arguments
    ]
    return replace(
        statement, arguments=arguments, body=[_substituted(each, values) for each in statement.body]
    )


def _loop_values(loop: Statement, words: Sequence[str], scope: _Scope) -> Iterable[str]:
    """The loop variable's values. A loop of unknown trip count runs once, with an unknown value."""
    if loop.name == "while":
        while holds := truth(expand(loop.arguments, scope.variables), scope.variables):
            yield ""
        if holds is None:
            yield UNKNOWN
        return
    match words[1:]:
        case ["RANGE", *bounds] if 0 < len(bounds) <= 3 and all(map(str.isdecimal, bounds)):
            first, last, step, *_ = ("0", *bounds, "1") if len(bounds) == 1 else (*bounds, "1")
            yield from map(str, range(int(first), int(last) + 1, int(step) or 1))
        case ["RANGE", *_] | ["IN", "ZIP_LISTS", *_]:
            yield UNKNOWN
        case ["IN", *rest]:
            end = rest.index("ITEMS") if "ITEMS" in rest else len(rest)
            yield from [item for name in rest[1:end] for item in items(look_up(name, scope.variables) or "")]
            yield from rest[end + 1 :]
        case values:
            yield from values


def _assign(name: str, words: Sequence[str], scope: _Scope, span: Span) -> None:
    variables, (variable, *values) = scope.variables, words
    if name == "option" or (name == "set" and "CACHE" in values):
        value = ";".join(values[: values.index("CACHE")]) if name == "set" else ";".join(values[1:]) or "OFF"
        variables = ChainMap(variables.maps[-1])
        assigned = {variable: value} if variable not in variables or values[-1:] == ["FORCE"] else {}
    elif name in ("set", "unset"):
        if values[-1:] == ["PARENT_SCOPE"]:
            variables, values = (scope.parent or scope.inner()).variables, values[:-1]
        if not (scope.doubt or (values and name == "set")):
            variables.maps[-1 if values == ["CACHE"] else 0].pop(variable, None)
            return
        assigned = {variable: ";".join(values)}
    else:
        is_parsing = name == "cmake_parse_arguments"
        assigned = parsed_arguments(words) if is_parsing else assignments(name, words, variables)
    for variable, value in assigned.items():
        if len(value) > _LONGEST_VALUE:
            raise Error(Kind.UNSUPPORTED, f"the value of {variable} is too long", span)
        variables[variable] = either(look_up(variable, variables) or "", value) if scope.doubt else value
