"""Routes copies between a block's cube and vector cores through GM, or by the chip's own path.

    copy(product, part)   ->   copy(product, workspace[cid])
                               ...
                               copy(workspace[cid], part)      just before `part` is first needed

The two cores run at once, so the use may come earlier in the text than the copy.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.analysis.regions import cover_together, hull, may_ever_overlap
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import Arch, Core, Memory
from ascendtile.ops import copies

from ..context import Context
from ..options import PassConfigKey
from .crossings import Crossing, crosses, crossings_of, depends_only_on, expanded, known_at
from .direct import inbox_for, is_direct


def add_workspaces(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    kernel = _without_unread_copies(kernel, context.arch)
    groups: dict[tuple[ir.Buffer, ir.Stmt], list[Crossing]] = defaultdict(list)
    for crossing in crossings_of(kernel, context.arch):
        # Pieces that are spliced into L1 share a workspace, and arrive together.
        together = crossing.arrival[-1] if crossing.to_cube else crossing.copy
        groups[crossing.copy["dst"].buffer, together].append(crossing)
    router = _Router(kernel, context.options.auto_sync)
    added = []
    for group in groups.values():
        if is_direct(group, kernel, context):
            router.directly(group)
            context.applied.add(PassConfigKey.DIRECT_COPIES)
            context.remark("direct_copies", group[0].copy.span, "the tile passes between the cores directly")
        else:
            added.append(router.to_cube(group) if group[0].to_cube else router.to_vector(*group))
    if not groups:
        return kernel
    body = router.edits.apply(kernel.body)
    body = ir.Rewriter(buffers=router.shared)(body) if router.shared else body
    return replace(kernel, body=body, workspaces=tuple(added) or kernel.workspaces)


def _without_unread_copies(kernel: ir.Kernel, arch: Arch) -> ir.Kernel:
    """Remove the crossing copies that nothing reads. At their own place, a core might wait for ever."""
    crossing = [call for call in ir.find(kernel.body, ir.Call) if crosses(call, arch)]
    if not crossing:
        return kernel
    read = {region.buffer.root for region, mode in ir.accesses(kernel.body) if mode is not ir.Mode.WRITE}
    unread = {c for c in crossing if (root := c["dst"].buffer.root) not in read and root.address is None}
    if not unread:
        return kernel
    return kernel.with_body(ir.map_statements(kernel.body, lambda stmt: () if stmt in unread else stmt))


class _Router:
    def __init__(self, kernel: ir.Kernel, auto_sync: bool) -> None:
        self.kernel, self.auto_sync = kernel, auto_sync
        self.edits = ir.Edits()
        self.vector_cores = kernel.vector_cores
        self.shared: dict[ir.Buffer, ir.Buffer] = {}
        """The tiles in L1 that the vector cores write themselves."""

    def directly(self, group: list[Crossing]) -> None:
        if not group[0].to_cube:
            self._through_inbox(*group)
            return
        for copy in (piece.copy for piece in group):
            send = replace(copies.send_to_cube(copy["dst"], copy["src"]), span=copy.span)
            self.edits.replaced[copy] = (self._on(Core.VECTOR, send),)
        tile = group[0].copy["dst"].buffer
        self.shared[tile] = replace(tile, is_shared=True)

    def _through_inbox(self, crossing: Crossing) -> None:
        copy, src = crossing.copy, expanded(crossing.copy["src"])
        inbox = inbox_for(copy).whole()
        parts = (ir.substitute(src, {self.kernel.vid: core}) for core in range(self.vector_cores))
        send = replace(copies.send_to_vectors(inbox, *parts, copy["enable_relu"]), span=copy.span)
        self.edits.before[copy].append(self._on(Core.CUBE, send))
        self.edits.replaced[copy] = ()
        take = copies.copy(inbox.with_axis(-1, 0, src.extents[-1]), crossing.operand("dst"))
        self._arrive(crossing, self._on(Core.VECTOR, replace(take, span=copy.span)), copy)

    def to_vector(self, crossing: Crossing) -> ir.Buffer:
        copy, src = crossing.copy, expanded(crossing.copy["src"])
        workspace = self._workspace(copy, src.buffer)
        # At the copy's own place, the cube core can compute every variable except `vid`.
        follows = crossing.place is copy
        sent = hull([src], self.kernel.vid, (lambda value: True) if follows else self._is_known(()))
        store = copy.with_args(src=sent, dst=self._part(workspace, sent))
        self.edits.before[crossing.place].append(self._on(Core.CUBE, store, is_moved=not follows))
        self.edits.replaced[copy] = ()
        load = copies.copy(self._part(workspace, crossing.operand("src")), crossing.operand("dst"))
        self._arrive(crossing, self._on(Core.VECTOR, replace(load, span=copy.span)), copy)
        return workspace

    def to_cube(self, pieces: list[Crossing]) -> ir.Buffer:
        first = pieces[0]
        whole = hull(
            [piece.operand("dst") for piece in pieces], self.kernel.vid, self._is_known(first.arrival)
        )
        others = self._other_writes(whole.buffer, pieces)
        workspace = self._workspace(first.copy, whole.buffer)
        for copy in (piece.copy for piece in pieces):
            store = copy.with_args(dst=self._part(workspace, copy["dst"]))
            self.edits.replaced[copy] = (self._on(Core.VECTOR, store, is_moved=False),)
        # If the pieces leave gaps, one load of their hull would overwrite what other statements put there.
        other = next((stmt for stmt, region in others if may_ever_overlap(region, whole)), None)
        sent = (part for piece in pieces for part in piece.sure_writes(self.kernel.vid, self.vector_cores))
        if other and not cover_together(sent, whole):
            for piece in pieces:
                self._arrive_alone(piece, workspace, other)
        else:
            self._arrive(first, self._load(workspace, whole, first.copy), first.place)
        return workspace

    def _other_writes(self, buffer: ir.Buffer, pieces: list[Crossing]) -> list[tuple[ir.Stmt, ir.Region]]:
        own = {piece.copy for piece in pieces}
        return [
            (stmt, expanded(region))
            for stmt in ir.statements(self.kernel.body)
            for region, mode in ir.own_accesses(stmt)
            if region.buffer.root is buffer.root and mode is not ir.Mode.READ and stmt not in own
        ]

    def _arrive_alone(self, piece: Crossing, workspace: ir.Buffer, other: ir.Stmt) -> None:
        """The cube core follows the copy's control flow, and loads only what each vector core sent."""
        dst, vid = expanded(piece.copy["dst"]), self.kernel.vid
        parts = dict.fromkeys(ir.substitute(dst, {vid: core}) for core in range(self.vector_cores))
        loads = [self._load(workspace, part, piece.copy) for part in parts]
        vector_only = Taint.vector_only(self.kernel)
        followed = (*piece.path[:-1], *(stmt for load in loads for stmt in ir.statements(load)))
        if piece.is_apart or any(map(vector_only.reaches, followed)):
            cause = f"the cube core cannot tell which part of {dst.name} this copy fills, to keep the rest"
            notes = [Note(other.span, f"{dst.name} is also written here")]
            raise Error(Kind.UNSUPPORTED, cause, piece.copy.span, notes, "give this copy a buffer of its own")
        self.edits.after[piece.copy] += loads

    def _is_known(self, path: ir.Path) -> Callable[[Any], bool]:
        return partial(depends_only_on, known_at(path, self.kernel))

    def _workspace(self, copy: ir.Call, like: ir.Buffer) -> ir.Buffer:
        dst = copy["dst"]
        shape = (self.kernel.blocks, *like.shape)
        return ir.Buffer(f"{dst.name}_workspace", shape, dst.dtype, Memory.GM, copy.span)

    def _part(self, workspace: ir.Buffer, region: ir.Region) -> ir.Region:
        return ir.Region(workspace, (self.kernel.cid, *region.starts), (1, *region.extents))

    def _load(self, workspace: ir.Buffer, region: ir.Region, copy: ir.Call) -> ir.Stmt:
        return self._on(
            Core.CUBE, replace(copies.copy(self._part(workspace, region), region), span=copy.span)
        )

    def _arrive(self, crossing: Crossing, load: ir.Stmt, otherwise_after: ir.Stmt) -> None:
        if crossing.anchor:
            self.edits.before[crossing.anchor[-1]].append(load)
        else:
            self.edits.after[otherwise_after].append(load)

    def _on(self, core: Core, call: ir.Call, is_moved: bool = True) -> ir.Stmt:
        # Sync that is written by hand knows nothing of a copy that we add or move.
        guard = (ir.Barrier(None, span=call.span),) if is_moved and not self.auto_sync else ()
        return ir.Scope(core, (*guard, call, *map(replace, guard)), span=call.span)
