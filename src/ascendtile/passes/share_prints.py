"""`threads=2`: has each vector core print the rows that `share_rows` has given it.

printf("%f", x[40, 0])   ->   if vid == 1: printf("%f", x[8, 0])
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.ops import debug, is_call
from ascendtile.ops.shapes import reach_of, start_of

# A `printf` is written out once for each way in which its values may be shared between the cores.
_MAX_HOLDERS = 3


class PrintSharer(ir.Rewriter):
    """Rewrites statements that only print. It notes the buffers that no core could print from its half."""

    def __init__(self, sharer: ir.Rewriter, vid: ir.Var, halves: Mapping[ir.Buffer, ir.Buffer]) -> None:
        super().__init__()
        self.values = sharer.values
        self.vid, self.halves = vid, halves
        self.needed_whole: set[ir.Buffer] = set()
        self._sources: dict[ir.Var, list[ir.Load]] = {}
        """For each variable, the elements of halved buffers that it is computed from."""

    def enter(self, node: ir.Node) -> Any:
        if is_call(node, debug.printf):
            return self._printf(node)
        if isinstance(node, ir.Let):
            self._sources[node.var] = self._loads(node.value)
            return None
        if not isinstance(node, ir.Stmt):
            return None
        holder = self._holder(node)
        b = ir.Builder(node.span)
        with b.when(holder is None or ir.equal(holder, self.vid)):
            if isinstance(node, ir.Call) and self._half(node["tensor"].buffer):
                self._dump(b, node)
            else:
                b.add(self.rebuild(node))
        return b.finish()

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Load) and (half := self._half(node.buffer)):
            row, *rest = node.indices
            return replace(node, buffer=half, indices=(ir.simplify(row % half.shape[0]), *rest))
        return node

    def _half(self, buffer: ir.Buffer) -> ir.Buffer | None:
        root = buffer.root
        if buffer is root or root not in self.halves:
            return self.halves.get(root)
        if buffer.shape[0] % 2 or buffer.size * buffer.dtype.bytes != root.size * root.dtype.bytes:
            self.needed_whole.add(root)
            return None
        return replace(buffer, shape=(buffer.shape[0] // 2, *buffer.shape[1:]), base=self.halves[root])

    def _loads(self, value: Any) -> list[ir.Load]:
        found = []
        for node in ir.walk(value, skip_blocks=True):
            if isinstance(node, ir.Load) and node.buffer.root in self.halves:
                found.append(node)
            elif isinstance(node, ir.Var):
                found += self._sources.get(node, ())
        return found

    def _holder(self, value: Any) -> Any:
        """The core that can compute a value, or a statement's operands; None if both can."""
        loads = self._loads(value)
        rows = [(self(load.indices[0]), max(load.buffer.shape[0] // 2, 1)) for load in loads]
        holders = [ir.simplify(row // half) for row, half in rows]
        if not all(ir.same(it, holders[0]) for it in holders) or any(self._loads(it.indices) for it in loads):
            self.needed_whole.update(load.buffer.root for load in loads)
        return holders[0] if holders else None

    def _printf(self, call: ir.Call) -> ir.Block:
        holders = [self._holder(value) for value in call["args"]]
        values = [self._address(it) if isinstance(it, ir.Region) else self(it) for it in call["args"]]
        distinct = list(dict.fromkeys(it for it in holders if it is not None))
        if len(distinct) > _MAX_HOLDERS:
            self.needed_whole.update(load.buffer.root for load in self._loads(call))
            return (call,)
        b = ir.Builder(call.span)

        def write(undecided: list[Any], absent: list[Any]) -> None:
            if undecided:
                with b.when(is_mine := ir.equal(undecided[0], self.vid)):
                    write(undecided[1:], absent)
                with b.unless(is_mine):
                    write(undecided[1:], [*absent, undecided[0]])
            elif not distinct or len(absent) < len(distinct):
                shown = (
                    debug.ELSEWHERE if it in absent else v for v, it in zip(values, holders, strict=True)
                )
                b.add(call.with_args(args=tuple(shown)))

        write(distinct, [])
        return b.finish()

    def _address(self, region: ir.Region) -> ir.Region:
        half, region = self._half(region.buffer), self(region)
        return _within(half, region) if half else region

    def _dump(self, b: ir.Builder, call: Any) -> None:
        call = self.rebuild(call)
        region, half = call["tensor"], self._half(call["tensor"].buffer)
        assert half
        if call.op is debug.probe:
            b.add(call.with_args(tensor=half.whole()))
            return
        size = reach_of(region) if call["size"] is None else call["size"]
        start, first, shape = start_of(region), self.vid * half.size, call["shape"]
        holder = ir.simplify(start // half.size)
        if ir.proves(start % half.size + size <= half.size):
            with b.when(ir.equal(holder, self.vid)):
                b.add(call.with_args(tensor=_within(half, region), size=size, first=first))
            return
        begin = b.let("begin", ir.maximum(start, first))
        count = b.let("count", ir.minimum(start + size, first + half.size) - begin)
        shape = shape and (ir.simplify(ir.ceil_div(count, ir.product(shape[1:]))), *shape[1:])
        with b.when(count > 0):
            skip = ir.simplify(begin - first)
            b.add(call.with_args(tensor=half.whole(), size=count, shape=shape, skip=skip, first=first))


def _within(half: ir.Buffer, region: ir.Region) -> ir.Region:
    """The part of a region that lies on the core that holds its first row."""
    row = ir.simplify(region.starts[0] % half.shape[0])
    rows = ir.simplify(ir.minimum(region.extents[0], half.shape[0] - row))
    return replace(region, buffer=half).with_axis(0, row, rows)
