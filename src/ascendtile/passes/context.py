"""What the passes of one compilation share."""

from dataclasses import dataclass, field

from ascendtile import ir
from ascendtile.diagnostics import Span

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
    addresses: dict[ir.Buffer, int] = field(default_factory=dict)
    """The memory plan: the byte address of each on-chip buffer."""

    def wants(self, optimisation: PassConfigKey) -> bool:
        return optimisation in self.options.optimisations

    def remark(self, source: str, span: Span | None, text: str) -> None:
        self.remarks.append(Remark(source, span, text))
