"""Puts probes into a parsed kernel, for `ascendtile.capturing`. The passes lay it out as if it had none."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ascendtile import ir
from ascendtile.device.snapshots import Tap, Taps, TileQuery
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.emulator.probes import MAX_KEYS
from ascendtile.hardware import Memory
from ascendtile.ops import debug

# Far from the labels that users give their own dumps.
_FIRST_LABEL = 0xF3A9_0000


def tapped(kernel: ir.Kernel, queries: Sequence[TileQuery]) -> tuple[ir.Kernel, Taps]:
    tapper = _Tapper(kernel, queries)
    body = tapper.block(kernel.body, ()) if queries else ()
    taps = Taps(tapper.found, list(dict.fromkeys(tile.name for tile in tapper.tiles)))
    return kernel.with_body(body) if any(tapper.found.values()) else kernel, taps


def _on_chip(regions: list[ir.Region]) -> list[ir.Buffer]:
    found = (region.buffer for region in regions if region.memory is not Memory.GM)
    return list({(it.root, it.name): it for it in found if not it.scratch}.values())


def _stored_shape(tile: ir.Buffer, memory: Memory) -> tuple[int, ...]:
    return replace(tile, memory=memory).stored_shape


class _Tapper:
    def __init__(self, kernel: ir.Kernel, queries: Sequence[TileQuery]) -> None:
        self.kernel = kernel
        self.tiles = _on_chip([region for region, _ in ir.accesses(kernel.body)])
        self.found: dict[TileQuery, list[Tap]] = {query: [] for query in queries}

    def block(self, block: ir.Block, counters: tuple[ir.Var, ...], outer: Span | None = None) -> ir.Block:
        result: list[ir.Stmt] = []
        for at, stmt in enumerate(block):
            if isinstance(stmt, ir.Parallel):
                result += self._parallel(stmt, counters)
            else:
                inside = (*counters, stmt.var) if isinstance(stmt, ir.For) else counters
                result.append(ir.map_blocks(stmt, partial(self.block, counters=inside, outer=stmt.span)))
            # One line may be parsed into several statements, and it has run when they all have.
            is_last = at + 1 == len(block) or block[at + 1].span != stmt.span
            if is_last and (stmt.span != outer or not ir.blocks_of(stmt)):
                result += self._probes([it for it in block[: at + 1] if it.span == stmt.span], counters)
        return tuple(result)

    def _parallel(self, loop: ir.Parallel, counters: tuple[ir.Var, ...]) -> ir.Block:
        """Each statement covers the whole range before the next begins, so the body may be cut after it."""
        result: list[ir.Stmt] = []
        begin, waiting = 0, list[ir.Stmt]()
        for end, stmt in enumerate(loop.body, 1):
            leaves = (it for it in ir.statements(stmt) if not ir.blocks_of(it) and it.span != loop.span)
            waiting += (probe for leaf in leaves for probe in self._probes([leaf], counters))
            rest = loop.body[end:]
            if rest and set(ir.buffers_in(tuple(waiting))).isdisjoint(ir.written_buffers(rest)):
                continue
            result += (
                replace(loop, body=(*_bindings(loop.body[:begin], loop), *loop.body[begin:end])),
                *waiting,
            )
            begin, waiting = end, []
        return tuple(result)

    def _probes(self, line: list[ir.Stmt], counters: tuple[ir.Var, ...]) -> list[ir.Stmt]:
        """The probes to put after the statements of one line."""
        span, probes = line[0].span, list[ir.Stmt]()
        accesses = (access for stmt in line for access in ir.own_accesses(stmt))
        written = _on_chip([region for region, mode in accesses if mode is not ir.Mode.READ])
        for query, taps in self.found.items():
            if not (span and query.is_at(span)):
                continue
            tiles = [it for it in self.tiles if it.name == query.name] if query.name else written
            if not query.line or len(tiles) > 1:
                roots = {it.root for it in written} if not query.line else set(ir.buffers_in(tuple(line)))
                tiles = [it for it in tiles if it.root in roots] or (tiles if query.line else [])
            for tile in tiles:
                if len(counters) >= MAX_KEYS:
                    raise Error(
                        Kind.UNSUPPORTED, f"a tile cannot be captured in more than {MAX_KEYS - 1} loops", span
                    )
                label = _FIRST_LABEL + sum(map(len, self.found.values()))
                is_shared = self.kernel.threads == 2
                taps.append(Tap(label, tile.name, span, tile.shape, is_shared, partial(_stored_shape, tile)))
                probes.append(
                    replace(debug.probe(tile.whole(), label, (self.kernel.cid, *counters)), span=span)
                )
        return probes


def _bindings(done: ir.Block, loop: ir.Parallel) -> list[ir.Let]:
    """The bindings that the rest of a body needs from its first statements."""
    needed, found = ir.variables(loop.body[len(done) :]), list[ir.Let]()
    for at, stmt in reversed(list(enumerate(done))):
        if not (isinstance(stmt, ir.Let) and stmt.var in needed):
            continue
        if stmt.var.mutable or not set(ir.buffers_in(stmt)).isdisjoint(ir.written_buffers(done[at:])):
            cause = f"a tile cannot be captured in the middle of this loop, which still needs {stmt.var.name}"
            raise Error(Kind.UNSUPPORTED, cause, loop.span, remedy="capture it at the line of the `for`")
        needed |= ir.variables(stmt)
        found.insert(0, stmt)
    return found
