"""What a repository's CMake files and its table of operators say about one operator's build."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_text

from ..cmake import Command, is_doubtful, read_member_commands
from ..flags import Flag, read_flags, undecided
from .tree import Tree

_TABLE = "scripts/kernel/binary_config/ascendc_config.json"
# The released kernels are built with this switch, and some operators give their options only under it.
_FOR_KERNELS = {"BUILD_OPS_RTY_KERNEL": "ON"}
_MODE_MACROS = {"high_performance": "HIGH_PERFORMANCE=1", "high_precision": "HIGH_PRECISION=1"}


def member_commands(tree: Tree, member: Path, soc: str, for_kernels: bool = False) -> list[Command]:
    folders = (member, member / "op_host", member / "op_kernel")
    return read_member_commands(tree.root, folders, soc, _FOR_KERNELS if for_kernels else {})


def dependencies(tree: Tree, soc: str) -> list[Path]:
    """The operator's folder, and those that it depends on, directly or not."""
    found = [tree.operator]
    for member in found:
        for command in member_commands(tree, member, soc):
            is_variable = command.name == "set" and command.words[0].endswith("_depends")
            names = command.words[1:] if is_variable else command.after("DEPENDENCIES")
            found += [it for it in dict.fromkeys(map(tree.member, names)) if it and it not in found]
    return found


def tiling_folder(commands: Sequence[Command], soc: str) -> str | None:
    """The folder under `op_host` that has this SoC's tiling."""
    pairs = (zip(it.after("COMPUTE_UNIT"), it.after("TILING_DIR"), strict=False) for it in commands)
    return next((folder for each in pairs for unit, folder in each if unit == soc), None)


def kernel_command(commands: Sequence[Command], soc: str) -> Command | None:
    """The `add_kernel_sources` for this SoC. One that names it comes before one for all."""
    given = [command for command in commands if command.name == "add_kernel_sources"]
    fitting = [command for command in given if soc in command.after("COMPUTE_UNITS")]
    fitting += [command for command in given if not command.after("COMPUTE_UNITS")]
    for command in given:
        if (command.doubt and command in fitting) or is_doubtful("".join(command.words)):
            raise undecided(command, "how this kernel is built")
    return next(iter(fitting), None)


def repository_flags(tree: Tree, command: Command | None, op_type: str, soc: str) -> Iterator[Flag]:
    """The flags that the repository's scripts give a kernel. Its own command overrides the table."""
    row = _row(tree.root / _TABLE, op_type, soc)
    source = command or Command("table", tree.root, (), Span(str(tree.root / _TABLE), 1), None)
    mode = "".join(source.after("IMPL_MODE")) or _for_soc(row.get("impl_mode"), soc) or "high_performance"
    macros = filter(None, [_MODE_MACROS.get(str(mode).split(",")[0])])
    options = source.after("OPTIONS") or _for_soc(row.get("compile_options"), soc) or []
    said_off = "".join(source.after("AUTO_SYNC")).lower() == "false"
    is_off = said_off or _for_soc(row.get("auto_sync"), soc) is False
    sync = f"--cce-auto-sync={'off' if is_off else 'on'}"
    return read_flags(source, [*(f"-D{macro}" for macro in macros), sync, *map(str, options)])


def _for_soc(value: Any, soc: str) -> Any:
    return value.get(soc) if isinstance(value, dict) else value


def _row(table: Path, op_type: str, soc: str) -> dict[str, Any]:
    if not table.is_file():
        return {}
    try:
        rows = (row for row in json.loads(read_text(table).text) if row.get("name") == op_type)
        return next((row for row in rows if soc in row.get("compute_units", [soc])), {})
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        span = Span(str(table), getattr(error, "lineno", 1))
        raise Error(Kind.SYNTAX, f"cannot read this table of operators: {error}", span) from None
