"""Fuses runs of elementwise work into vector functions, whose temporaries stay in registers.

    Sub(t, x, m); Exp(t, t); Cast(y, t)    ->    for each register of x: load x, m; Sub; Exp; Cast; store y

It takes what the lowerings have left as `Lanewise` statements. So a `T.Parallel`, a formula and a chain of
tile ops are all fused by the same rules, and whatever else they need stays a call on tensors.
"""

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.passes.context import Context

from ...basic.vector.lanewise import Lanewise
from ...basic.vector.views import View
from .runs import Run, grouped, scalars_of
from .translation import Translation


def make_vector_functions(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not any(ir.find(kernel.body, Lanewise)):
        return kernel
    scalars = scalars_of(kernel.body)
    body = grouped(kernel.body, scalars)
    translations = {run: Translation(run, scalars) for run in ir.find(body, Run)}
    needed = _read_from_memory(body, translations)
    edits = ir.Edits()
    for run, translation in translations.items():
        b, stored = ir.Builder(run.span), [it for it in ir.written_buffers(run.body) if it in needed]
        with b.when(bool(stored) and ir.both(run.rows > 0, run.cols > 0)):
            b.add(_as_call(run) or translation.instruction(stored))
        if stored and len(run.body) > 1:
            context.remark("vector_functions", run.span, f"{len(run.body)} steps are fused on registers")
        edits.replaced[run] = b.finish()
    return kernel.with_body(edits.apply(body))


def _read_from_memory(body: ir.Block, translations: dict[Run, Translation]) -> set[ir.Buffer]:
    """The buffers that are worth storing. Another buffer may lie over one that is pinned."""
    found = {buffer for it in translations.values() for buffer in it.loaded}
    for stmt in ir.statements(body):
        if not isinstance(stmt, Lanewise):
            found.update(ir.buffers_in(stmt, skip_blocks=True))
    return found | {buffer for buffer in ir.buffers_in(body) if buffer.address is not None}


def _as_call(run: Run) -> ir.Instr | None:
    """A single step along one row is what a call on tensors does."""
    step, *others = run.steps
    if (
        others
        or run.rows != 1
        or step.name == "Where"
        or not all(isinstance(it, View) for it in step.sources)
    ):
        return None
    return ir.Instr(step.name, (*step.args, run.cols), Pipe.V)
