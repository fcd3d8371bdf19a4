"""Recognises the exponentials of a softmax, whose padding must have no weight."""

from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import copies, elementwise, functions, is_call
from ascendtile.ops.reductions import reduce_max, reduce_sum, resolved_op

from .flows import reduced_axis
from .origins import Origin, Origins, any_uneven

EXPONENTIALS = (elementwise.exp, functions.exp2, functions.exp10)
_KEEP_A_SUM = (copies.copy, elementwise.tile_cast, elementwise.add, elementwise.mul, elementwise.axpy)


class Softmaxes:
    """Follows row maxima, weights and their sums in the order of the text."""

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self._peaked: set[tuple[ir.Buffer, int]] = set()
        """The axes of tensors along which a maximum has been taken."""
        self._shifted: set[ir.Buffer | ir.Var] = set()
        """The buffers and variables that have been computed from such a maximum."""
        self._weights: dict[ir.Buffer, set[Origin]] = {}
        self._sums: dict[ir.Buffer, set[Origin]] = {}

    def padded_axes(self, tile: ir.Region) -> dict[int, set[Origin]]:
        """The axes along which `exp` of this tile gives the weights of a softmax."""
        found = {
            axis: {it for it in self.origins.of(tile, axis) if (it.tensor, it.axis) in self._peaked}
            for axis in tile.long_axes
        }
        return {axis: origins for axis, origins in found.items() if origins and tile.buffer in self._shifted}

    def corrects_a_sum(self, stmt: ir.Stmt) -> Any:
        """The condition on which the statement takes something from a sum whose padding had no weight."""
        nodes = ir.walk(stmt, skip_blocks=True)
        minuends = [it.left for it in nodes if isinstance(it, ir.Binary) and it.op == "-"]
        if is_call(stmt, elementwise.sub):
            minuends.append(stmt["src0"])
        elif is_call(stmt, elementwise.axpy) and _is_negated(ir.as_expr(stmt["scalar_value"])):
            minuends.append(stmt["dst"])
        buffers = (it.buffer for it in minuends if isinstance(it, ir.Load | ir.Region))
        return any_uneven(origin for buffer in buffers for origin in self._sums.get(buffer, ()))

    def observe(self, stmt: ir.Stmt) -> None:
        accesses = [(r.buffer, mode) for r, mode in ir.own_accesses(stmt) if r.memory is not Memory.GM]
        read = {buffer for buffer, mode in accesses if mode is not ir.Mode.WRITE}
        is_shifted = bool(self._shifted & (read | ir.variables(stmt)))
        if isinstance(stmt, ir.Let | ir.Assign) and is_shifted:
            self._shifted.add(stmt.var)
        op = resolved_op(stmt) if isinstance(stmt, ir.Call) else None
        if isinstance(stmt, ir.Call) and op is reduce_max:
            origins = self.origins.of(stmt["buffer"], reduced_axis(stmt))
            self._peaked |= {(origin.tensor, origin.axis) for origin in origins}
            is_shifted |= bool(origins)
        padded = self.padded_axes(stmt.args[1]) if is_call(stmt, *EXPONENTIALS) else {}
        weights = set().union(*padded.values())
        summed = self._weights if op is reduce_sum else self._sums if op in _KEEP_A_SUM else {}
        sums = set().union(*(summed.get(buffer, ()) for buffer in read))
        for buffer in (buffer for buffer, mode in accesses if mode is not ir.Mode.READ):
            self._weights[buffer], self._sums[buffer] = weights, sums
            if is_shifted:
                self._shifted.add(buffer)


def _is_negated(factor: ir.Expr) -> bool:
    return (
        factor.value < 0
        if isinstance(factor, ir.Const)
        else isinstance(factor, ir.Unary) and factor.op == "-"
    )
