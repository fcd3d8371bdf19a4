"""Gives each load into L0 the size of the product that reads it.

    copy(a1, a); copy(b1, b, real_k=k)     ->     copy(a1, a[:, :k]); copy(b1, b[:k, :])
    mma(a, b, c, k_actual=k)                      mma(a[:, :k], b[:k, :], c)

L0 is dense for the matrix that was loaded, and a product finds its fractals by its own sizes. So the two must
agree on the columns of each operand. A load that is wider than its products is narrowed, if it can be.
"""

from collections import defaultdict
from functools import reduce
from typing import Any, TypeGuard

from ascendtile import ir
from ascendtile.diagnostics import Kind, located
from ascendtile.hardware import FRACTAL_ROWS, Memory
from ascendtile.ops import convolution, copies, is_call, matmul
from ascendtile.ops.cube_checks import check_size

from .context import Context

# For each memory: the axis of the matrix that each argument shortens.
_UNFOLDED = {"valid_m": -2, "valid_k": -1}
_SIZES = {Memory.L0A: {"real_k": -1, **_UNFOLDED}, Memory.L0B: {"real_k": -2, "real_n": -1, **_UNFOLDED}}
_KEYWORDS = {Memory.L0A: ("real_k", "k_actual"), Memory.L0B: ("real_n", "n_actual")}


def fit_operands(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not any(is_call(stmt, matmul.mma) for stmt in ir.statements(kernel.body)):
        return kernel
    body = ir.map_statements(kernel.body, _with_slices)
    loads: dict[ir.Buffer, list[ir.Call]] = defaultdict(list)
    uses: dict[ir.Buffer, list[_Use]] = defaultdict(list)
    for path in ir.paths(body):
        if _is_load(stmt := path[-1]):
            loads[stmt["dst"].buffer].append(stmt)
        elif is_call(stmt, matmul.mma):
            for operand in (stmt["A"], stmt["B"]):
                uses[operand.buffer].append(_Use(body, path, operand))
    edits, written = ir.Edits(), set(ir.written_buffers(body))
    for buffer, own in loads.items():
        fitted = {load: _narrowed(load, uses[buffer], written) for load in own}
        edits.replaced |= {load: (new,) for load, new in fitted.items()}
        for use in uses[buffer]:
            edits.before[use.product] += use.checks([fitted[use.load]] if use.load else own, written)
    return kernel.with_body(edits.apply(body))


def _is_load(stmt: ir.Stmt) -> TypeGuard[ir.Call]:
    return is_call(stmt, copies.copy, convolution.im2col) and stmt["dst"].memory in _SIZES


def _is_fixed(value: Any, written: set[ir.Buffer]) -> bool:
    """Whether this has the same value at a load and at its product."""
    elements = {element.buffer.root for element in ir.find(value, ir.Load)}
    return written.isdisjoint(elements) and not any(var.mutable for var in ir.variables(value))


def _shortened(region: ir.Region, axis: int, size: "ir.Int | None") -> ir.Region:
    if size is None or len(region.extents) < -axis:
        return region
    return region.with_axis(axis, region.starts[axis], size)


def _with_slices(call: ir.Stmt) -> "ir.Stmt | ir.Block":
    if is_call(call, matmul.mma):
        right = _shortened(_shortened(call["B"], -2, call["k_actual"]), -1, call["n_actual"])
        return call.with_args(A=_shortened(call["A"], -1, call["k_actual"]), B=right)
    if not _is_load(call):
        return call
    assert call.span
    dst, b, sizes = call["dst"], ir.Builder(call.span), {}
    for name, axis in _SIZES[dst.memory].items():
        if name in call.op.param_names and (size := call[name]) is not None and len(dst.extents) >= -axis:
            with located(call.span):
                check_size(call, name, dst.extents[axis])
            # A variable may have changed by the time that the product is checked against this load.
            sizes[name] = b.let(name, size) if any(var.mutable for var in ir.variables(size)) else size
            dst = _shortened(dst, axis, sizes[name])
    return *b.finish(), call.with_args(dst=dst, **sizes)


class _Use:
    """An operand of a product."""

    def __init__(self, body: ir.Block, path: ir.Path, operand: ir.Region) -> None:
        self.product, self.operand = path[-1], operand
        self.load: ir.Call | None = None
        """The load that it reads, if the text shows that it is always the same one."""
        self.between: list[ir.Stmt] = []
        """What may run between that load and the product."""
        self._find_load(body, path)

    def _find_load(self, body: ir.Block, path: ir.Path) -> None:
        for depth in reversed(range(len(path))):
            blocks = ir.blocks_of(path[depth - 1]) if depth else (body,)
            block = next(block for block in blocks if path[depth] in block)
            if isinstance(path[depth], ir.For | ir.Forever) and self._passes_a_load(path[depth]):
                return
            for stmt in reversed(block[: block.index(path[depth])]):
                if _is_load(stmt) and self._is_same_matrix(stmt["dst"]):
                    self.load = stmt
                    return
                if self._passes_a_load(stmt):
                    return

    def _passes_a_load(self, stmt: ir.Stmt) -> bool:
        self.between.append(stmt)
        return self.operand.buffer.root in ir.written_buffers(stmt)

    def _is_same_matrix(self, region: ir.Region) -> bool:
        stages = zip(region.starts[:-2], self.operand.starts[:-2], strict=False)
        return region.buffer is self.operand.buffer and all(
            ir.is_pure(a) and ir.same(a, b) for a, b in stages
        )

    def checks(self, loads: list[ir.Call], written: set[ir.Buffer]) -> ir.Block:
        """Refuses, or asserts against, a product whose operand no load has laid out as it expects."""
        b, name = ir.Builder(self.product.span), self.operand.name
        sizes = tuple(load["dst"].extents for load in loads)
        # The sizes of a load that is elsewhere in the text cannot be computed here.
        if _is_fixed(sizes, written) and (self.load or not ir.variables(sizes)):
            on_load, on_product = _KEYWORDS[self.operand.memory]
            message = (
                f"{name} was loaded with another size than this product takes; "
                f"give the load a {on_load}, and the product the same {on_product}"
            )
            b.require(reduce(ir.either, map(self._fits, loads)), Kind.SHAPE, message)
        return b.finish()

    def _fits(self, load: ir.Call) -> Any:
        dst, buffer = load["dst"], self.operand.buffer
        rows, cols = (1, *self.operand.extents)[-2:]
        is_left = buffer.memory is Memory.L0A
        down, across = (FRACTAL_ROWS, buffer.square_side) if is_left else (buffer.fractal_cols, FRACTAL_ROWS)
        wanted, loaded = ir.ceil_div(cols, across), ir.ceil_div(dst.extents[-1], across)
        # A single row of fractals has no pitch.
        fits = ir.either(ir.equal(wanted, loaded), ir.both(rows <= down, wanted <= loaded))
        if not is_left and load.op is copies.copy and load["real_k"] is not None:
            return ir.both(fits, rows <= ir.round_up(load["real_k"], down))
        return fits


def _narrowed(load: ir.Call, uses: list[_Use], written: set[ir.Buffer]) -> ir.Call:
    """A load with only the columns that all of its products take, if they are known when it runs."""
    own, dst = [use for use in uses if use.load is load], load["dst"]
    widths = {use.operand.extents[-1] for use in own}
    if len(widths) != 1 or any(use.load is None for use in uses):
        return load
    cols, loaded = widths.pop(), dst.extents[-1]
    if ir.same(cols, loaded) or not (ir.proves(cols <= loaded) or loaded == dst.buffer.shape[-1]):
        return load
    later = ir.declared_in(tuple(stmt for use in own for stmt in use.between))
    cols = ir.expand(cols) if later & ir.variables(cols) else cols
    if later & ir.variables(cols) or not _is_fixed(cols, written):
        return load
    return load.with_args(dst=_shortened(dst, -1, cols))
