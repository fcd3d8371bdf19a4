"""`ascendtile opinfo`."""

import sys
from pathlib import Path

import click

from ascendtile.diagnostics import Error
from ascendtile.diagnostics.wording import count
from ascendtile.diagnostics.writing import check_outputs, write_files
from ascendtile.library.auditing import Audit
from ascendtile.library.libraries import declared_under
from ascendtile.opdef.findings import Findings
from ascendtile.opdef.info import to_ini, to_json
from ascendtile.opdef.info.reading import info_files, merged, read_file
from ascendtile.opdef.info.replacing import refuse_loss

from .options import force_option

_PATH = click.Path(path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_WRITERS = {".ini": to_ini, ".json": to_json}
_UNLESS_FORCED = "name another output, or pass --force"

_soc = click.option("--soc", metavar="SOC", help="In a tree, take the files of this SoC, such as ascend910b.")


@click.group()
def opinfo() -> None:
    """Check and convert operator information files."""


@opinfo.command()
@click.argument("paths", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@_soc
@click.option("--impl", multiple=True, type=_FOLDER, help="Where the implementations are.")
@click.option("--proto", multiple=True, type=_FOLDER, help="Where the REG_OP or OpDef sources are.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(
    paths: tuple[Path, ...], soc: str | None, impl: tuple[Path, ...], proto: tuple[Path, ...], strict: bool
) -> None:
    """Report every fault in .ini or JSON files, or in a tree of them."""
    audit = Audit(impl, proto)
    for path in paths:
        try:
            audit.check(path, soc)
        except Error as error:
            audit.findings.add(error)
    errors, warnings = audit.findings.errors, audit.findings.warnings
    if errors or warnings:
        click.echo(audit.findings.render(most=None), err=True)
    read = f"{count(audit.entries, 'operator')} in {count(audit.files, 'file')}"
    click.echo(f"{read}: {count(len(errors), 'error')}, {count(len(warnings), 'warning')}")
    if audit.unlocated:
        click.echo(f"not checked: {count(audit.unlocated, 'implementation')} outside a project; see --impl")
    sys.exit(1 if errors or (strict and warnings) else 0)


@opinfo.command()
@click.argument("paths", nargs=-1, required=True, type=_PATH, metavar="FILE...")
@click.option("-o", "--output", required=True, type=_PATH, help="The .ini or .json file to write.")
@_soc
@force_option("the output even if it is an input, or holds other operators, keys or comments")
def convert(paths: tuple[Path, ...], output: Path, soc: str | None, force: bool) -> None:
    """Convert between .ini and CANN's JSON, or generate either from a Python file's declarations."""
    if output.suffix.lower() not in _WRITERS:
        raise click.UsageError("the output's name must end in .ini or .json")
    files = [file for path in paths for file in info_files(path, soc)]
    check_outputs([output], () if force else files, _UNLESS_FORCED)
    findings, entries = Findings(converting=True), []
    for file in files:
        entries += (
            [op.entry for op in declared_under(file)] if file.suffix == ".py" else read_file(file, findings)
        )
    entries = merged(entries, findings)
    if findings.errors or findings.warnings:
        click.echo(findings.render(), err=True)
    if findings.errors:
        sys.exit(1)
    if not force:
        refuse_loss(output, entries, _UNLESS_FORCED)
    write_files({output: _WRITERS[output.suffix.lower()](entries).encode()})
