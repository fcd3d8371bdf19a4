"""Recognises the exponentials of a softmax, whose padding must have no weight."""

from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops.lowering.views import long_axes

from .flows import name_of, reduced_axis
from .origins import Origin, Origins, any_uneven

_KEEP_A_SUM = ("copy", "tile.cast", "tile.add", "tile.mul")


class Softmaxes:
    """Follows row maxima, weights and their sums in the order of the text."""

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self._peaked: set[tuple[ir.Buffer, int]] = set()
        """The axes of tensors along which a maximum has been taken."""
        self._shifted: set[ir.Buffer | ir.Var] = set()
        """What has been computed from such a maximum."""
        self._weights: dict[ir.Buffer, set[Origin]] = {}
        self._sums: dict[ir.Buffer, set[Origin]] = {}

    def padded_axes(self, tile: ir.Region) -> dict[int, set[Origin]]:
        """Those along which `exp` of this tile is a softmax's."""
        found = {
            axis: {it for it in self.origins.of(tile, axis) if (it.tensor, it.axis) in self._peaked}
            for axis in long_axes(tile)
        }
        return {axis: origins for axis, origins in found.items() if origins and tile.buffer in self._shifted}

    def corrects_a_sum(self, stmt: ir.Stmt) -> Any:
        """The condition on which the statement takes something from a sum whose padding had no weight."""
        nodes = ir.walk(stmt, skip_blocks=True)
        minuends = [it.left for it in nodes if isinstance(it, ir.Binary) and it.op == "-"]
        if isinstance(stmt, ir.Call) and stmt.op.name == "tile.sub":
            minuends.append(stmt["src0"])
        buffers = (it.buffer for it in minuends if isinstance(it, ir.Load | ir.Region))
        return any_uneven(origin for buffer in buffers for origin in self._sums.get(buffer, ()))

    def observe(self, stmt: ir.Stmt) -> None:
        accesses = [(r.buffer, mode) for r, mode in ir.own_accesses(stmt) if r.memory is not Memory.GM]
        read = {buffer for buffer, mode in accesses if mode is not ir.Mode.WRITE}
        is_shifted = bool(self._shifted & (read | ir.variables(stmt)))
        if isinstance(stmt, ir.Let | ir.Assign) and is_shifted:
            self._shifted.add(stmt.var)
        name = name_of(stmt) if isinstance(stmt, ir.Call) else ""
        if isinstance(stmt, ir.Call) and name == "reduce_max":
            origins = self.origins.of(stmt["buffer"], reduced_axis(stmt))
            self._peaked |= {(origin.tensor, origin.axis) for origin in origins}
            is_shifted |= bool(origins)
        is_exp = isinstance(stmt, ir.Call) and name == "tile.exp"
        weights = set().union(*self.padded_axes(stmt["src0"]).values()) if is_exp else set()  # type: ignore[index]
        summed = self._weights if name == "reduce_sum" else self._sums if name in _KEEP_A_SUM else {}
        sums = set().union(*(summed.get(buffer, ()) for buffer in read))
        for buffer in (buffer for buffer, mode in accesses if mode is not ir.Mode.READ):
            self._weights[buffer], self._sums[buffer] = weights, sums
            if is_shifted:
                self._shifted.add(buffer)
