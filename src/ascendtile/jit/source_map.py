"""Says in the kernel's own terms what the emulator reports about its Ascend C."""

from ascendtile import ir
from ascendtile.diagnostics import Kind, Note, Span
from ascendtile.emulator import Finding, SourceMap, SyncCall
from ascendtile.emulator.reports import Outline
from ascendtile.hardware import Memory
from ascendtile.passes import PassConfigKey

from .lowering import Artifact


class KernelSourceMap(SourceMap):
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact

    def span(self, file: str, line: int) -> Span | None:
        spans = self.artifact.program.spans
        return spans[line - 1] if file and 0 < line <= len(spans) else None

    def tensor(self, memory: Memory, address: int, line: int) -> str:
        addresses = self.artifact.lowered.kernel.addresses
        named = [
            buffer for buffer in self.artifact.program.tensors.get(line - 1, ()) if buffer.memory is memory
        ]
        if memory is Memory.GM:
            return named[0].name if len(named) == 1 else super().tensor(memory, address, line)
        for buffer in (*named, *(buffer for buffer in addresses if buffer.memory is memory)):
            if addresses[buffer] <= address < addresses[buffer] + buffer.bytes:
                return buffer.name
        return super().tensor(memory, address, line)

    def outline(self) -> Outline:
        written = list(ir.statements(dict(self.artifact.lowered.stages)["parse"].body))
        loops = [stmt for stmt in written if isinstance(stmt, ir.For | ir.Forever)]
        optimises = PassConfigKey.MULTI_BUFFER in self.artifact.lowered.options.optimisations
        staged = [loop for loop in loops if optimises or (isinstance(loop, ir.For) and loop.stages > 1)]
        looped, optimised = (
            {s.span for it in some for s in ir.statements(it.body)} for some in (loops, staged)
        )
        return Outline(looped, {stmt.span for stmt in written if isinstance(stmt, ir.Barrier)}, optimised)

    def spell(self, call: SyncCall) -> str:
        source, target = str(call.source).lower(), str(call.target).lower()
        match call.kind:
            case "set_flag" | "wait_flag":
                return f'T.{call.kind}("{source}", "{target}", {call.id})'
            case "set_cross_flag":
                mode = "" if call.mode == 2 else f", mode={call.mode}"
                return f'T.set_cross_flag("{call.source}", {call.id}{mode})'
            case "wait_cross_flag":
                return f"T.wait_cross_flag({call.id})"
            case "sync_all":
                return "T.sync_all()"
        return f'T.pipe_barrier("{source}")' if call.source else "T.barrier_all()"

    def advise(self, finding: Finding) -> Finding:
        """Add a note to a race if automatic sync was off because the kernel has sync of its own."""
        if finding.kind is not Kind.RACE or not finding.fix:
            return finding
        options, (one, other) = self.artifact.lowered.options, finding.accesses
        if one.block != other.block:
            return finding
        if (one.core, one.sub_block) == (other.core, other.sub_block) and options.synced_by_hand:
            own, switch = "flags or barriers", "TL_ASCEND_AUTO_SYNC"
        elif one.core != other.core and options.cross_synced_by_hand:
            own, switch = "cross flags", "TL_ASCEND_AUTO_CV_SYNC"
        else:
            return finding
        text = f"the kernel has {own} of its own, which turned automatic sync off; set {switch} to have both"
        return finding.noting(Note(None, text))
