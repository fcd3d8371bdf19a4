"""The type that an operator is exported under."""

from functools import cache
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import printable
from ascendtile.opdef.info.naming import IDENTIFIER
from ascendtile.toolchain.sources.tiling import folded


def exported_type(op_type: str, asked: str | None = None) -> str:
    """An installed package outranks CANN's own operator of the same name, even for torch's calls."""
    if asked is not None:
        if not IDENTIFIER.match(asked):
            raise Error(Kind.NAME, f"the name `{printable(asked)}` must be letters, digits and underscores")
        return asked
    while folded(op_type) in _canns_types():
        op_type += "Custom"
    return op_type


@cache
def _canns_types() -> frozenset[str]:
    lines = Path(__file__).with_name("cann_operators.txt").read_text().splitlines()
    return frozenset(folded(name) for line in lines if not line.startswith("#") for name in line.split())
