"""When an `op.pattern` lets an operator work on a heavy format as it is stored."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import dims
from .specs import TensorSpec


def split_axes(spec: TensorSpec) -> list[int]:
    """The axes of its origin that a heavy format splits or merges."""
    if spec.format == "NC1HWC0":
        return [spec.origin_format.index("C")]
    return list(range(spec.rank))[-2 if spec.format == "FRACTAL_NZ" else 0 :]


def is_scalar_operand(pattern: str | None, spec: TensorSpec, outputs: Sequence[TensorSpec]) -> bool:
    """Whether an operand is one broadcast element, which has no layout and so is never converted."""
    is_scalar = all(map(dims.is_one, spec.shape)) and not all(
        map(dims.is_one, outputs[0].shape if outputs else ())
    )
    return is_scalar and (pattern or "").startswith("broadcast")


def why_pattern_forbids(
    pattern: str | None,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
    attributes: Mapping[str, Any],
) -> str | None:
    heavy = [spec for spec in inputs if spec.is_heavy]
    if not (pattern and heavy and outputs):
        return None
    format, result = heavy[0].format, outputs[0]
    if pattern.startswith("broadcast"):
        for spec in heavy:
            if format == "FRACTAL_NZ" and spec.rank < min(result.rank, 2):
                return "a vector cannot be broadcast in FRACTAL_NZ"
            sizes = result.origin_shape[result.rank - spec.rank :]
            if not all(dims.same(spec.origin_shape[axis], sizes[axis]) for axis in split_axes(spec)):
                return f"an axis that {format} splits is broadcast"
    elif pattern == "reduce":
        spec, axes = heavy[0], attributes.get("axes", attributes.get("axis"))
        reduced = {
            axis % spec.rank for axis in ([axes] if isinstance(axes, int) else axes or range(spec.rank))
        }
        if reduced.intersection(split_axes(spec)):
            return f"an axis that {format} splits is reduced"
    return None
