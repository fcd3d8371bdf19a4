"""`ascendtile op`."""

import click

from .op_export import export
from .op_new import new
from .op_run import run

op = click.Group("op", [export, new, run], help="Create, run and export operators.")
