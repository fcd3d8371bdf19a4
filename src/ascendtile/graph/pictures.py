"""A plan as an SVG picture: the graph before and after, side by side."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from statistics import fmean

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count, printable

from .listing import Row, rows_after, rows_before, summary
from .plans import Plan

MAX_BOXES = 3000
_MAX_BENDS = 100_000
_LETTER, _LINE, _PADDING, _GAP, _RISE, _MARGIN, _HEADING, _WRAP = 6.7, 15, 8, 18, 26, 24, 60, 40

_STYLE = """
text { font: 11px monospace; fill: #1f2937 } .title, .heading { font-weight: bold }
.heading { font-size: 14px }
.remark { fill: #7c4a03 } rect { stroke: #475569; fill: #e8eefc } .page { stroke: none; fill: white }
.input, .output { fill: #dcfce7 } .constant { fill: #f3f4f6; stroke: #9ca3af }
.inserted { fill: #fef3c7; stroke: #b45309 } path { fill: none; stroke: #94a3b8; stroke-width: 1.3 }
path.heavy { stroke: #7c3aed; stroke-width: 2.6 }
"""


@dataclass(eq=False)
class _Box:
    """A row, or without one a bend: where an edge passes through a layer."""

    row: Row | None
    layer: int = 0
    above: list["_Box"] = field(default_factory=list)
    below: list["_Box"] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


def plan_svg(plan: Plan) -> str:
    panels = (
        (f"Before: {count(len(plan.graph.nodes), 'node')}", rows_before(plan.graph)),
        (f"After: {summary(plan)}", rows_after(plan)),
    )
    parts, left, height = [], float(_MARGIN), 0.0
    for heading, rows in panels:
        drawing, width, depth = _panel(rows)
        parts.append(f'<text class="heading" x="{left:.0f}" y="{_MARGIN + 4}">{escape(heading)}</text>')
        parts += [f'<g transform="translate({left:.0f} {_HEADING})">', *drawing, "</g>"]
        left, height = left + max(width, len(heading) * 8.5) + 2 * _MARGIN, max(height, depth)
    size = f'width="{left:.0f}" height="{height + _HEADING + 2 * _MARGIN:.0f}"'
    legend = "yellow: inserted by the engine; violet: a tensor in a heavy format"
    parts.append(f'<text x="{_MARGIN}" y="{height + _HEADING + _MARGIN:.0f}">{legend}</text>')
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{_STYLE}</style><rect class="page" {size}/>'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def _panel(rows: Sequence[Row]) -> tuple[list[str], float, float]:
    boxes = _boxes(rows)
    edges = [_with_bends(source, box) for box in boxes for source in _taken(box.above)]
    layers: dict[int, list[_Box]] = defaultdict(list)
    for box in dict.fromkeys([*boxes, *(bend for edge in edges for bend in edge)]):
        layers[box.layer].append(box)
    width, height = _place([layers[layer] for layer in sorted(layers)])
    return [*map(_draw_edge, edges), *map(_draw_box, boxes)], width, height


def _taken(sources: list[_Box]) -> list[_Box]:
    taken, sources[:] = sources[:], []
    return taken


def _boxes(rows: Sequence[Row]) -> list[_Box]:
    boxes = [_sized(row) for row in rows]
    writers = {tensor: box for box, row in zip(boxes, rows, strict=True) for tensor in row.writes}
    for box, row in zip(boxes, rows, strict=True):
        box.above = list(dict.fromkeys(writers[tensor] for tensor in row.reads))
        box.layer = max((source.layer + 1 for source in box.above), default=0)
    # Everything sinks to just above its first reader, which keeps weights beside their operators.
    lowest: dict[_Box, int] = {}
    for box in reversed(boxes):
        box.layer = lowest.get(box, box.layer)
        for source in box.above:
            lowest[source] = min(lowest.get(source, box.layer - 1), box.layer - 1)
    bends = sum(box.layer - source.layer - 1 for box in boxes for source in box.above)
    if len(boxes) > MAX_BOXES or bends > _MAX_BENDS:
        raise Error(Kind.UNSUPPORTED, f"the graph is too large to draw: the limit is {MAX_BOXES} boxes")
    return boxes


def _sized(row: Row) -> _Box:
    title = f"{printable(row.op_type, _WRAP) or row.kind}  {printable(row.name, _WRAP)}"
    lines = [("title", title), ("", printable(row.result, 2 * _WRAP))]
    lines += [
        ("remark", line) for remark in row.remarks for line in textwrap.wrap(printable(remark, 400), _WRAP)
    ]
    # Letters beyond Latin are mostly twice as wide.
    letters = max(len(text) + sum(ord(letter) > 0x2E80 for letter in text) for _, text in lines)
    return _Box(
        row, lines=lines, width=letters * _LETTER + 2 * _PADDING, height=len(lines) * _LINE + _PADDING
    )


def _with_bends(source: _Box, target: _Box) -> list[_Box]:
    chain = [source, *(_Box(None, layer) for layer in range(source.layer + 1, target.layer)), target]
    for upper, lower in pairwise(chain):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain


def _place(layers: Sequence[list[_Box]]) -> tuple[float, float]:
    """Sweep up and down, drawing each box towards its neighbours in the layer just placed."""
    for side in ("below", "above", "below"):
        for layer in layers if side == "above" else reversed(layers):
            _pack(layer, [fmean(other.x for other in getattr(box, side) or [box]) for box in layer])
    boxes, top = [box for layer in layers for box in layer], 0.0
    left = min(box.x - box.width / 2 for box in boxes)
    for layer in layers:
        tallest = max(box.height for box in layer)
        for box in layer:
            box.x, box.y, box.height = box.x - left, top, tallest
        top += tallest + _RISE
    return max(box.x + box.width / 2 for box in boxes), top


def _pack(layer: list[_Box], wishes: list[float]) -> None:
    right = -float("inf")
    for wish, box in sorted(zip(wishes, layer, strict=True), key=lambda pair: pair[0]):
        box.x = max(wish, right + _GAP + box.width / 2)
        right = box.x + box.width / 2
    drift = fmean(box.x for box in layer) - fmean(wishes)
    for box in layer:
        box.x -= drift


def _draw_edge(chain: Sequence[_Box]) -> str:
    moves = [f"M{chain[0].x:.0f} {chain[0].y:.0f}"]
    for upper, lower in pairwise(chain):
        bottom, middle = upper.y + upper.height, (upper.y + upper.height + lower.y) / 2
        curve = f"C{upper.x:.0f} {middle:.0f} {lower.x:.0f} {middle:.0f} {lower.x:.0f} {lower.y:.0f}"
        moves.append(f"V{bottom:.0f}{curve}")
    is_heavy = chain[0].row and chain[0].row.specs[0].is_heavy
    return f'<path class="{"heavy" if is_heavy else "plain"}" d="{"".join(moves)}"/>'


def _draw_box(box: _Box) -> str:
    left, kind = box.x - box.width / 2, box.row.kind if box.row else ""
    size = f'width="{box.width:.0f}" height="{box.height:.0f}"'
    texts = (
        f'<text class="{style}" x="{left + _PADDING:.0f}" y="{box.y + _LINE * at:.0f}">{escape(text)}</text>'
        for at, (style, text) in enumerate(box.lines, 1)
    )
    return f'<rect class="{kind}" x="{left:.0f}" y="{box.y:.0f}" {size} rx="5"/>{"".join(texts)}'
