"""Starts only one kind of core for a kernel that uses only one. A mixed launch takes microseconds longer."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Core

from ..context import Context
from ..options import PassConfigKey
from ..printing import is_print

_REMEDY = "leave the grid and the sync to the compiler, and remove the prints"


def launch_alone(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    cores = {scope.core for scope in ir.find(kernel.body, ir.Scope)}
    if not context.wants(PassConfigKey.LAUNCH_ALONE) or len(cores) > 1:
        return kernel
    alone = replace(kernel, only_core=next(iter(cores), Core.VECTOR))
    if obstacle := _obstacle(alone, context):
        context.hold_back(PassConfigKey.LAUNCH_ALONE, kernel.span, obstacle, _REMEDY)
        return kernel
    context.remark("launch_alone", kernel.span, f"only the {alone.only_core} cores are started")
    return alone


def _obstacle(kernel: ir.Kernel, context: Context) -> str | None:
    for stmt in ir.statements(kernel.body):
        if isinstance(stmt, ir.SyncAll | ir.SetCross | ir.WaitCross | ir.Forever):
            return "its cores may be waiting for each other"
        if is_print(stmt) and kernel.only_core is Core.VECTOR:
            return "its prints name the vector cores of a block"
    if kernel.cores_apart > 1 and not ir.proves(kernel.blocks <= context.options.chip.cube_cores):
        return "its grid may be larger than the chip"
    return None
