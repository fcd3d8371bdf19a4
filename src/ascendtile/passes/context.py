"""What the passes of one compilation share."""

from dataclasses import dataclass, field

from ascendtile.diagnostics import Span
from ascendtile.hardware import Arch

from .options import Options, PassConfigKey


@dataclass(frozen=True, slots=True)
class Remark:
    """What an optimisation did, or why it held back."""

    source: str
    span: Span | None
    text: str


@dataclass(slots=True)
class Context:
    options: Options
    remarks: list[Remark] = field(default_factory=list)

    @property
    def arch(self) -> Arch:
        return self.options.chip.arch

    def wants(self, optimisation: PassConfigKey) -> bool:
        return optimisation in self.options.optimisations

    def remark(self, source: str, span: Span | None, text: str) -> None:
        self.remarks.append(Remark(source, span, text))
