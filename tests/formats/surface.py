"""Lists the public surface. `python tests/formats/surface.py` writes `surface.txt` again.

`T` is left out, since `docs/tilelang/language.md` lists it.
"""

import dataclasses
import importlib
import inspect
from pathlib import Path

import click

from ascendtile.cli.main import main

LISTING = Path(__file__).with_name("surface.txt")
MODULES = (
    "ascendtile",
    "ascendtile.kernels",
    "ascendtile.operators",
    "ascendtile.profile",
    "tilelang",
    "tilelang.autotuner",
    "tilelang.cache",
    "tilelang.carver",
    "tilelang.profiler",
)


def _parameters(function):
    """Their names, order and kinds, and `=` if one may be left out."""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "")


def _is_called(value):
    """A function, or a class that users make; the dataclasses are results."""
    is_made = inspect.isclass(value) and inspect.isfunction(vars(value).get("__init__"))
    return inspect.isroutine(value) or (is_made and not dataclasses.is_dataclass(value))


def _commands(path, command):
    yield " ".join([path, *(name for parameter in command.params for name in parameter.opts)])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(f"{path} {name}", command.get_command(context, name))


def surface():
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield f"{module.__name__}.{name}{_parameters(value) if _is_called(value) else ''}"
    yield from _commands("$ ascendtile", main)


if __name__ == "__main__":
    LISTING.write_text("".join(f"{line}\n" for line in surface()))
