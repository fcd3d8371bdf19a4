"""`ascendtile op`."""

import click

from .op_export import export
from .op_new import new
from .op_run import run


@click.group()
def op() -> None:
    """Create, run and export operators."""


op.add_command(export)
op.add_command(new)
op.add_command(run)
