"""`ascendtile op`."""

import click

from .op_new import new


@click.group()
def op() -> None:
    """Create, run and export operators."""


op.add_command(new)
