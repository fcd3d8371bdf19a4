"""Makes one program of the cube core's work and the work of each vector core.

    C: store(w); set ready          store(w)
    V: wait ready; load(w[vid])  ->  load(w[0]); load(w[1])

The work keeps the order of the text if every wait then comes after its set. Otherwise the cores take turns.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.hardware import Core
from ascendtile.passes.context import Context
from ascendtile.passes.split_cores import split_cores

from .flags import is_in_order
from .phases import in_phases, with_phases_in_turn
from .threads import threads_of
from .turns import taking_turns
from .weaving import Weaver


def join_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    split_cores(kernel, context)  # For its refusals, so that a kernel means the same on every chip.
    context.arch = context.options.chip.arch
    kernel = kernel.with_body(in_phases(ir.map_statements(kernel.body, _with_dependences)))
    weaver = Weaver(kernel)
    if is_in_order(kernel.body) and weaver.is_uniform():
        body = weaver.woven()
    else:
        context.remark(
            "join_cores", kernel.span, "the cube's work and the vector work take turns at run time"
        )
        body = taking_turns(kernel, threads_of(kernel))
    kernel = with_phases_in_turn(kernel.with_body(without_dead_code(body)), context)
    scopes = (ir.Scope(Core.AI, kernel.body, span=kernel.span),) if kernel.body else ()
    return replace(kernel, body=scopes, only_core=Core.AI)


def _with_dependences(stmt: ir.Stmt) -> ir.Stmt:
    """The user's flags may hand a tensor from one iteration to the next."""
    if isinstance(stmt, ir.For) and any(not it.is_automatic for it in ir.find(stmt, ir.SetCross)):
        return replace(stmt, independent=False)
    return stmt
