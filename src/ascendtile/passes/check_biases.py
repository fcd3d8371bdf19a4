"""Refuses a bias that no product starts from, since the cube cannot add one to a running sum."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import BOOL
from ascendtile.ops import is_call, matmul

from .context import Context


def check_biases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    products = (stmt for stmt in ir.statements(kernel.body) if is_call(stmt, matmul.mma, matmul.gemm_v0))
    biased = [call for call in products if call["bias"] is not None]
    used = {call["bias"].buffer for call in biased if ir.simplify(ir.cast(call["init"], BOOL)) is not False}
    for call in biased:
        if call["bias"].buffer not in used:
            cause = f"{call['bias'].name} is never added, since a bias applies only where `init` holds"
            raise Error(Kind.ARGUMENT, cause, call.span, remedy="give the bias to the first product")
    return kernel
