"""`ascendtile op new`."""

import os
from pathlib import Path

import click

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.writing import write_files
from ascendtile.library.libraries import DEFAULT_SOC
from ascendtile.opdef.info.naming import IDENTIFIER, default_name
from ascendtile.opdef.msopgen import read_msopgen
from ascendtile.opdef.scaffolding import plain_entry, scaffold


@click.command()
@click.argument("source", metavar="NAME|FILE.json")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The library's folder, new or existing."
)
@click.option("--soc", default=DEFAULT_SOC, show_default=True, help="The SoC of the information file.")
def new(source: str, output: Path | None, soc: str) -> None:
    """Create a working operator with its .ini and its test, from a name or an msopgen JSON file."""
    if not (IDENTIFIER.match(soc) and soc.lower().startswith("ascend")):
        raise click.UsageError("--soc takes a name such as ascend910b")
    entries = read_msopgen(Path(source)) if source.lower().endswith(".json") else [plain_entry(source)]
    folder = output or Path(default_name(entries[0].op_type))
    files = {folder / path: text.encode() for path, text in scaffold(entries, soc.lower()).items()}
    if existing := [str(path) for path in files if os.path.lexists(path)]:
        raise Error(Kind.ARGUMENT, f"{existing[0]} exists already", remedy="name another folder with -o")
    write_files(files)
    click.echo("\n".join([*map(str, files), f"test it with: pytest {folder / 'tests'}"]))
