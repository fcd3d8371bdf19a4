"""Options and arguments that several commands take."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ascendtile.emulator.checks import MAX_PAD, MAX_SEED

Decorator = Callable[[Any], Any]

SCRIPT_SETTINGS = {"allow_interspersed_args": False}
"""A command's `context_settings`, so that every argument after SCRIPT goes to the script."""


def environment_option(name: str, variable: str, **details: Any) -> Decorator:
    """An option that only sets a variable, so that it also reaches the processes that a script starts."""

    def export(_context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            os.environ[variable] = str(value)

    return click.option(name, callback=export, expose_value=False, default=None, **details)


def together(*options: Decorator) -> Decorator:
    """One decorator for these options, which the help lists in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def json_option(what: str) -> Decorator:
    return click.option(
        "--json", "as_json", is_flag=True, help=f"Print {what} as JSON; all else goes to stderr."
    )


def force_option(what: str) -> Decorator:
    return click.option("--force", is_flag=True, help=f"Replace {what}.")


chip_option = click.option("--chip", metavar="NAME", help="The chip to predict for, such as Ascend910B3.")
defaults_option = environment_option(
    "--upstream-defaults",
    "ASCENDTILE_DEFAULTS",
    flag_value="upstream",
    help="Leave omitted pass switches off, as upstream TileLang-Ascend does.",
)
pad_option = environment_option(
    "--pad",
    "ASCENDTILE_PAD",
    type=click.IntRange(0, MAX_PAD),
    metavar="BYTES",
    help="Let kernels reach this far past the end of a tensor, with a warning.",
)
script_arguments = together(
    defaults_option,
    click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.argument("args", nargs=-1, type=click.UNPROCESSED),
)
emulator_options = together(
    pad_option,
    environment_option(
        "--numerics",
        "ASCENDTILE_NUMERICS",
        flag_value="1",
        help="Find the lines that make the NaNs and overflows in a kernel's outputs.",
    ),
    environment_option(
        "--schedule",
        "ASCENDTILE_SCHEDULE",
        type=click.Choice(["ordered", "random"]),
        help="Run instructions in program order, or in another order that the chip might choose.",
    ),
    environment_option(
        "--seed",
        "ASCENDTILE_SEED",
        type=click.IntRange(0, MAX_SEED),
        metavar="N",
        help="Which random schedule to follow.",
    ),
    environment_option(
        "--cce-auto-sync",
        "ASCENDTILE_CCE_AUTO_SYNC",
        type=click.Choice(["on", "off"]),
        help="Whether to count on the sync that BiSheng adds by itself. On by default.",
    ),
)
