"""`ascendtile op`."""

import click


@click.group()
def op() -> None:
    """Create, run and export operators."""
