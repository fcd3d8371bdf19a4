"""A plan as a Graphviz diagram: the graph before and after planning, side by side."""

import subprocess
import textwrap
from collections.abc import Iterator, Sequence

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count, printable

from .listing import Row, rows_after, rows_before, summary
from .steps import PlannedGraph

MAX_BOXES = 3000
MAX_LAYOUT_SECONDS = 120
_LINE_WIDTH = 40
_WRITE_DOT = "write the diagram as DOT, with --picture FILE.dot or to_dot()"

_HEAD = """\
digraph plan {
  graph [fontname=monospace, fontsize=11, ranksep=0.3, nodesep=0.25, nslimit=4];
  label="yellow: inserted by the engine; violet: a tensor in a heavy format";
  node [fontname=monospace, fontsize=10, shape=box, style="rounded,filled", color="#475569"];
  edge [color="#94a3b8", arrowsize=0.6];"""
_FILLS = {
    "input": "#dcfce7",
    "output": "#dcfce7",
    "constant": "#f3f4f6",
    "node": "#e8eefc",
    "inserted": "#fef3c7",
}
_HEAVY_EDGE = ' [color="#7c3aed", penwidth=2.5]'

# In a label, Graphviz acts on backslashes and on HTML entities.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def plan_dot(plan: PlannedGraph) -> str:
    before = _cluster("before", f"Before: {count(len(plan.graph.nodes), 'node')}", rows_before(plan.graph))
    after = _cluster("after", f"After: {summary(plan)}", rows_after(plan))
    return "\n".join([_HEAD, *before, *after, "}\n"])


def plan_svg(plan: PlannedGraph) -> str:
    if max(len(rows_before(plan.graph)), len(rows_after(plan))) > MAX_BOXES:
        cause = f"the graph is too large to draw: the limit is {MAX_BOXES} boxes"
        raise Error(Kind.UNSUPPORTED, cause, remedy=_WRITE_DOT)
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"],
            input=plan_dot(plan).encode(),
            capture_output=True,
            timeout=MAX_LAYOUT_SECONDS,
            check=False,
        )
    except OSError as error:
        cause = f"drawing an SVG needs Graphviz's `dot`, which cannot be run: {error.strerror}"
        raise Error(Kind.TOOLCHAIN, cause, remedy=f"install the package graphviz, or {_WRITE_DOT}") from None
    except subprocess.TimeoutExpired:
        cause = f"the graph is too large to draw: `dot` takes more than {MAX_LAYOUT_SECONDS} seconds"
        raise Error(Kind.UNSUPPORTED, cause, remedy=_WRITE_DOT) from None
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace").strip(), 300)
        raise Error(Kind.TOOLCHAIN, f"`dot` fails with status {done.returncode}: {said}", remedy=_WRITE_DOT)
    return done.stdout.decode()


def _cluster(side: str, heading: str, rows: Sequence[Row]) -> Iterator[str]:
    """Boxes are named by number, so that users' names appear only in labels."""
    writers = {
        tensor: (at, spec)
        for at, row in enumerate(rows)
        for tensor, spec in zip(row.writes, row.specs, strict=False)
    }
    yield f"  subgraph cluster_{side} {{"
    yield f"    label={_label([heading])}; fontsize=14; peripheries=0;"
    for at, row in enumerate(rows):
        yield f'    {side}{at} [label={_label(_lines(row))}, fillcolor="{_FILLS[row.kind]}"];'
        for source, spec in (writers[tensor] for tensor in dict.fromkeys(row.reads)):
            yield f"    {side}{source} -> {side}{at}{_HEAVY_EDGE if spec.is_heavy else ''};"
    yield "  }"


def _lines(row: Row) -> list[str]:
    title = f"{printable(row.op_type, _LINE_WIDTH) or row.kind}  {printable(row.name, _LINE_WIDTH)}"
    remarks = (line for remark in row.remarks for line in textwrap.wrap(printable(remark, 400), _LINE_WIDTH))
    return [title, printable(row.result, 2 * _LINE_WIDTH), *remarks]


def _label(lines: Sequence[str]) -> str:
    """A DOT string that shows these lines as they are, aligned on the left."""
    return '"' + "".join(line.translate(_ESCAPES) + r"\l" for line in lines) + '"'
