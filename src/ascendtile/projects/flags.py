"""The compiler flags that a project's CMake files give each side. A flag that may matter is never dropped."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Note, Span
from ascendtile.hardware.names import soc_of

from .cmake import MAYBE, Command, is_doubtful, plain

_FOR_OPERATORS = ("add_ops_compile_options", "npu_op_kernel_options")
_FOR_KERNELS = re.compile(r"ascendc_(?:compile_(?:definitions|options)|include_directories)")
_FOR_HOST = re.compile(r"(?:add|target)_(?:compile_)?(?:definitions|options)|(?:target_)?include_directories")
# The arguments of these commands may look like flags, but are no flags of this build.
_WITHOUT_FLAGS = re.compile(
    r"set|unset|option|list|string|message|execute_process|add_custom_\w+|add_test|install|separate_arguments"
    r"|cmake_parse_arguments|externalproject_add|try_\w+|check_\w+"
)
_FLAG_VARIABLES = ("CMAKE_CXX_FLAGS", "CMAKE_CXX_FLAGS_RELEASE")
_SCOPE_WORDS = ("PRIVATE", "PUBLIC", "INTERFACE", "BEFORE", "AFTER", "SYSTEM")
_FLAG = re.compile(r"(-D|-U|-I|-include|-isystem|--cce-auto-sync=?)(.*)", re.DOTALL)
_IN_WORD = re.compile(r"(?<![\w-])-[DU]\s*(\w+)")
# These choose a variant of the C and C++ libraries, and the host side links with ours.
_LIBRARY_MACRO = re.compile(r"_GLIBCXX_|_FORTIFY_SOURCE")
_REMEDY = "give it outside any condition, with a value that the CMake files or CMakePresets.json set"


class Flag(NamedTuple):
    option: str
    """`-D`, `-U`, `-I`, `-include` or `--cce-auto-sync`; empty if it could be any."""
    value: str
    command: Command
    is_sure: bool

    @property
    def macros(self) -> list[str]:
        """The macros that the flag may define or undefine. In a generator expression, any word may be one."""
        if self.option not in ("-D", "-U"):
            return []
        return re.findall(r"\w+", self.value) if "$<" in self.value else [re.split(r"[=(]", self.value)[0]]


def applies(command: Command, op_type: str, named: Sequence[str], soc: str) -> bool | None:
    """Whether a command for the `named` operator bears on this one; None if that is not known."""
    units = command.after("COMPUTE_UNIT")
    answers = (
        _among(named, lambda name: name == op_type or name.upper() == "ALL"),
        _among(units, lambda unit: soc_of(unit) == soc) if units else True,
    )
    return False if False in answers else None if None in answers or command.doubt else True


def _among(words: Sequence[str], is_it: Callable[[str], bool]) -> bool | None:
    return any(map(is_it, words)) or (None if any(map(is_doubtful, words)) else False)


def kernel_flags(commands: Sequence[Command], op_type: str, soc: str) -> Iterator[Flag]:
    """As in CANN, an operator's own options come after those for all."""
    for command in sorted(commands, key=lambda each: op_type in _named(each)):
        if command.name in _FOR_OPERATORS:
            if (holds := applies(command, op_type, _named(command), soc)) is not False:
                yield from read_flags(command, command.after("OPTIONS") or _hidden(command), bool(holds))
        elif _FOR_KERNELS.fullmatch(command.name):
            yield from _of_target(command, command.words[1:])


def _named(command: Command) -> list[str]:
    """The operator that options are for."""
    return command.after("OP_NAME") or command.after()[-1:]


def _hidden(command: Command) -> list[str]:
    """The words that may hold a keyword and its options."""
    return [word for word in command.after()[1:] if is_doubtful(word)]


def host_flags(commands: Sequence[Command]) -> Iterator[Flag]:
    programs = {command.words[0] for command in commands if command.name == "add_executable"}
    variables: dict[tuple[Path, str, Span | None], Command] = {}
    for command in commands:
        name, words = command.name, command.words
        is_for_target = name.startswith("target_")
        if _FOR_HOST.fullmatch(name) and not (is_for_target and words[0] in programs):
            flags = _of_target(command, words[1:] if is_for_target else words)
            yield from (flag for flag in flags if not _LIBRARY_MACRO.match(flag.value))
        elif name == "remove_definitions":
            yield from read_flags(command, [word.replace("-D", "-U", 1).partition("=")[0] for word in words])
        elif name in ("set", "string") and (named := [it for it in words[:2] if it in _FLAG_VARIABLES]):
            variables[command.folder, named[0], command.span if name == "string" else None] = command
    for command in variables.values():
        flags = read_flags(command, [f"SHELL:{word}" for word in command.words])
        yield from (flag for flag in flags if flag.option and not _LIBRARY_MACRO.match(flag.value))


def stray_flags(commands: Sequence[Command]) -> Iterator[Flag]:
    """The macros of commands that are not followed, such as a source file's properties."""
    for command in commands:
        name, words = command.name, command.words
        patterns = (_FOR_HOST, _FOR_KERNELS, _WITHOUT_FLAGS)
        if name in (*_FOR_OPERATORS, "remove_definitions") or any(each.fullmatch(name) for each in patterns):
            continue
        macros = _IN_WORD.findall(" ".join(words))
        if "COMPILE_DEFINITIONS" in words:
            macros += words[words.index("COMPILE_DEFINITIONS") + 1 :]
        yield from (Flag("-D", plain(macro), command, is_sure=False) for macro in macros)


def _of_target(command: Command, words: Sequence[str]) -> Iterator[Flag]:
    words = [word for word in words if word not in _SCOPE_WORDS]
    if command.name.endswith("include_directories"):
        return read_flags(command, [f"-I{word}" for word in words])
    if command.name.endswith("compile_definitions"):
        return read_flags(command, [f"-D{word.removeprefix('-D')}" for word in words])
    flags = read_flags(command, words)
    # Computed options for the host's compiler are taken to be about warnings and code generation.
    return (flag for flag in flags if flag.option or not command.name.endswith("options"))


def read_flags(command: Command, words: Sequence[str], is_sure: bool = True) -> Iterator[Flag]:
    pieces = iter([piece for word in words for piece in _split(word)])
    for word in pieces:
        is_certain = is_sure and not command.doubt and not is_doubtful(word)
        if found := _FLAG.fullmatch(plain(word)):
            option = {"-isystem": "-I"}.get(found[1], found[1].rstrip("="))
            value = found[2] or ("on" if option == "--cce-auto-sync" else next(pieces, ""))
            is_certain = is_certain and not is_doubtful(value)
            yield Flag(option, str(command.folder / value) if option == "-I" else value, command, is_certain)
        elif "$<" in word:
            yield from (Flag("-D", macro, command, is_sure=False) for macro in _IN_WORD.findall(word))
        elif is_doubtful(plain(word)[:1]):
            yield Flag("", "", command, is_sure=False)


def _split(word: str) -> list[str]:
    """Split a string of several flags, which reach the compiler as separate arguments."""
    if word.startswith("SHELL:") or re.search(r"\s-[-DUI]|\A-[DUI]\s", word):
        mark = word[len(word.rstrip(MAYBE)) :]
        with suppress(ValueError):
            return [piece + mark for piece in shlex.split(word.removeprefix("SHELL:"))]
    return [word]


def settle(flags: Sequence[Flag], names: Collection[str]) -> list[Flag]:
    """The flags that are sure. Raises for any other that may bear on sources which use these `names`."""
    sure = [flag for flag in flags if flag.is_sure]
    headers = {file.name for flag in sure if flag.option == "-I" for file in Path(flag.value).glob("*.h*")}
    for flag in flags:
        if flag.is_sure:
            continue
        if flag.option == "-I":
            # A missing header is an error anyway. The folder matters only if it could hide another header.
            matters = any(Path(plain(flag.value), name).is_file() for name in headers)
        else:
            matters = not flag.macros or any(name in names or is_doubtful(name) for name in flag.macros)
        if matters:
            is_named = flag.option and not is_doubtful(flag.value)
            what = f"`{flag.option}{flag.value}`" if is_named else "these flags"
            raise undecided(flag.command, f"what becomes of {what}")
    return sure


def undecided(command: Command, what: str) -> Error:
    notes = [Note(command.doubt, "it depends on this")] if command.doubt else []
    return Error(Kind.UNSUPPORTED, f"only a real CMake build can tell {what}", command.span, notes, _REMEDY)
