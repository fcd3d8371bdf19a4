"""Marks each object with the chip that it was built for, so that a program is linked for the same."""

from collections.abc import Sequence

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, find_chip

from .release_stamps import linked_files, stamps_in, with_stamp

_PREFIX = "ascendtile chip"


def stamped_for(chip: Chip, text: str) -> str:
    return with_stamp(text, f"{_PREFIX} {chip.name}")


def settle_chip(asked: Chip | None, linker: Sequence[str]) -> Chip | None:
    """The chip that was asked for, or else that of the linked objects. All must share an architecture."""
    chip, reason = asked, "this command is"
    for file in linked_files(linker):
        for built_for in map(find_chip, sorted(stamps_in(file, _PREFIX))):
            if chip is None:
                chip, reason = built_for, f"{file} is"
            if built_for.arch is not chip.arch:
                cause = f"{file} was built for {built_for.arch.name}, and {reason} for {chip.arch.name}"
                raise Error(Kind.TOOLCHAIN, cause, remedy="build all of a program with the same --npu-arch")
    return chip
