"""`ascendtile op`."""

import click

from .op_export import export
from .op_new import new
from .op_run import run
from .op_test import test

op = click.Group("op", [export, new, run, test], help="Create, run, test and export operators.")
