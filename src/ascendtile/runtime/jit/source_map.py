"""Says in the kernel's own terms what the emulator reports about its Ascend C."""

from ascendtile.diagnostics import Span
from ascendtile.emulator import SourceMap
from ascendtile.hardware import Memory

from .lowering import Artifact


class KernelSourceMap(SourceMap):
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact

    def span(self, file: str, line: int) -> Span | None:
        spans = self.artifact.program.spans
        return spans[line - 1] if file and 0 < line <= len(spans) else None

    def tensor(self, memory: Memory, address: int, line: int) -> str:
        addresses = self.artifact.lowered.addresses
        named = [
            buffer for buffer in self.artifact.program.tensors.get(line - 1, ()) if buffer.memory is memory
        ]
        if memory is Memory.GM:
            return named[0].name if len(named) == 1 else super().tensor(memory, address, line)
        for buffer in (*named, *(buffer for buffer in addresses if buffer.memory is memory)):
            if addresses[buffer] <= address < addresses[buffer] + buffer.bytes:
                return buffer.name
        return super().tensor(memory, address, line)
