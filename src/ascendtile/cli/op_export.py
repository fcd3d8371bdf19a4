"""`ascendtile op export`."""

from collections.abc import Sequence
from pathlib import Path

import click

from ascendtile.operators import Library, export_operator
from ascendtile.projects.export.naming import exported_type

from .op_options import attribute_option, attribute_values, one_operator, shapes_option, soc_option
from .options import force_option


@click.command()
@click.argument("source")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The project's folder.",
)
@click.option("--op", "op_type", metavar="TYPE", help="The operator, if SOURCE has several.")
@click.option("--name", metavar="TYPE", help="The type to export it under, even if CANN has one so named.")
@click.option("--chip", metavar="NAME", help="The chip to compile for, such as Ascend310P3.")
@soc_option
@shapes_option
@attribute_option
@force_option("files that exist")
def export(
    source: str,
    output: Path,
    op_type: str | None,
    name: str | None,
    chip: str | None,
    soc: str | None,
    shapes: Sequence[str],
    attributes: Sequence[tuple[str, str]],
    force: bool,
) -> None:
    """Write a CANN source project for a Python operator, or for one of a TBE project.

    SOURCE is a Python file, a library, a TBE project, or the type of a built-in operator. Repeat --shapes
    and --attr to serve more calls. Without --shapes, all inputs have one shape, of rank 1 to 4.
    """
    is_builtin = source.isidentifier() and not Path(source).exists()
    operator = (
        Library().find(source) if is_builtin else one_operator(Library(source, soc), Path(source), op_type)
    )
    values = attribute_values(operator.prototype, attributes)
    for file in export_operator(operator, output, shapes, values, force, name, chip):
        click.echo(file)
    if name is None and (taken := exported_type(operator.op_type)) != operator.op_type:
        click.echo(f"note: CANN has its own {operator.op_type}, so this one is {taken}; see --name", err=True)
