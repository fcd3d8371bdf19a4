"""`ascendtile run`."""

import sys
from pathlib import Path

import click

from .options import SCRIPT_SETTINGS, emulator_options, script_arguments
from .scripts import run_script


@click.command(context_settings=SCRIPT_SETTINGS)
@emulator_options
@script_arguments
def run(script: Path, args: tuple[str, ...]) -> None:
    """Run a Python SCRIPT with ascendtile as its `tilelang`."""
    sys.exit(run_script(script, args))
