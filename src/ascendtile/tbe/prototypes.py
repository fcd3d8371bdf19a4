"""Runs the functions in a project's `op_proto`, which verify a node and infer its outputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import read_code
from ascendtile.lazy import cached_property
from ascendtile.opdef.info import Prototype
from ascendtile.opdef.ports import Argument, map_ports
from ascendtile.opdef.specs import TensorSpec
from ascendtile.projects.codes import UNDEFINED, dtype_at, format_at

from .programs import Crash, Program, Role, find_program

_ROLE = Role("prototype", "(?:COMMON_)?INFER_FUNC_REG", "inferring.h", "utilities.h")
_STAGES = ("prototype", "verifier", "inference")


class Inferred(NamedTuple):
    outputs: list[TensorSpec | None]
    """For each tensor. It is None if the function did not set it, and its dtype may be `UNDEFINED`."""
    attributes: dict[str, Any]
    """With the prototype's defaults, and with what the function has set, which the kernel is given too."""


class CompiledPrototype:
    def __init__(self, program: Program) -> None:
        self.program, self.span = program, program.span

    @cached_property
    def defaulted(self) -> frozenset[str]:
        """The attributes to which `REG_OP` gives a default."""
        op_type = re.escape(self.program.prototype.op_type)
        block = re.compile(rf"REG_OP\s*\(\s*{op_type}\s*\).*?OP_END_FACTORY_REG", re.DOTALL)
        files = (Path(self.span.file), *sorted(self.program.folder.rglob("*.h")))
        found = next(filter(None, (block.search(read_code(it)) for it in files)), None)
        return frozenset(re.findall(r"\.\s*ATTR\s*\(\s*(\w+)", found[0] if found else ""))

    def run(
        self,
        inputs: Sequence[Argument],
        outputs: Sequence[Argument],
        attributes: Mapping[str, Any],
        must_accept: bool = True,
    ) -> Inferred:
        """The function sees each tensor in its origin's shape and format. Of the outputs, only the format.

        Once a node is accepted, the function may fail for want of a constant's data or of a size.
        """
        origins = map_ports(lambda it: replace(it.like(), value=it.value), inputs)
        blank = map_ports(lambda it: TensorSpec((), UNDEFINED, it.origin_format), outputs)
        given = self.program.coded(attributes)
        try:
            (stage, described, values), said = self.program.ask(origins, blank, given)
        except Crash:
            if must_accept:
                raise
            return Inferred([], dict(attributes))
        if must_accept and stage < len(_STAGES):
            raise Error(Kind.SHAPE, f"its {_STAGES[stage]} refuses these tensors{said}", self.span)
        specs = [it and TensorSpec(tuple(it[0]), dtype_at(it[2]), format_at(it[1])) for it in described]
        changed = {name: _decoded(it) for name, it in values if _decoded(it) != given.get(name)}
        return Inferred(specs, {**attributes, **changed})


def find_prototype(prototype: Prototype, folders: Sequence[Path]) -> CompiledPrototype | None:
    program = find_program(_ROLE, prototype, folders)
    return CompiledPrototype(program) if program else None


def _decoded(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("latin-1").decode(errors="replace")
    return tuple(map(_decoded, value)) if isinstance(value, list) else value
