"""The parts of an AI Core: its two kinds of core, their pipes and their memories."""

from enum import Enum

BLOCK_BYTES = 32
"""The unit in which UB and L1 are addressed and moved."""

FRACTAL_ROWS = 16
"""A fractal is this many rows of one block each."""


class Core(Enum):
    CUBE = "C"
    VECTOR = "V"

    @property
    def pipes(self) -> frozenset["Pipe"]:
        return _PIPES[self]

    def __str__(self) -> str:
        return self.name.lower()


class Pipe(Enum):
    # The sync passes key their clocks by pipe, and Enum's own hash is a call in Python.
    __hash__ = object.__hash__

    S = "scalar"
    V = "vector"
    M = "matrix"
    MTE1 = "L1 to L0"
    MTE2 = "load"
    MTE3 = "store"
    FIX = "L0C drain"

    def __str__(self) -> str:
        return self.name


_SHARED_PIPES = frozenset({Pipe.S, Pipe.MTE2, Pipe.MTE3})
_PIPES = {Core.CUBE: _SHARED_PIPES | {Pipe.M, Pipe.MTE1, Pipe.FIX}, Core.VECTOR: _SHARED_PIPES | {Pipe.V}}

_CUBE_EVENTS = {
    frozenset(Pipe[name] for name in pair.split("-"))
    for pair in ("M-MTE1", "M-MTE2", "M-FIX", "MTE1-MTE2", "MTE1-MTE3", "MTE1-FIX", "MTE2-MTE3", "MTE2-FIX")
}
# Ascend C names these too, though no core of this chip has them.
_IDLE_EVENTS = frozenset({"M_V", "V_M", "MTE1_V", "V_MTE1", "M_S", "FIX_S", "V_V", "FIX_FIX"})


def is_named_event(source: Pipe, target: Pipe) -> bool:
    return f"{source}_{target}" in _IDLE_EVENTS or any(has_event(core, source, target) for core in Core)


def has_event(core: Core, source: Pipe, target: Pipe) -> bool:
    """Whether a flag can order `target` after `source` on this kind of core."""
    if core is Core.CUBE:
        return frozenset((source, target)) in _CUBE_EVENTS or (source, target) == (Pipe.FIX, Pipe.MTE3)
    return source is not target and {source, target} <= core.pipes


class Memory(Enum):
    """A memory, in the emulator's order. The value is its `AscendC::TPosition`."""

    GM = "GM"
    UB = "VECCALC"
    L1 = "A1"
    L0A = "A2"
    L0B = "B2"
    L0C = "CO1"
    BT = "C2"
    FB = "C2PIPE2GM"

    @property
    def core(self) -> Core | None:
        """The kind of core that owns this memory."""
        if self is Memory.GM:
            return None
        return Core.VECTOR if self is Memory.UB else Core.CUBE

    @property
    def alignment(self) -> int:
        """Bytes to which a buffer's address must be aligned for every instruction to accept it."""
        return {"L0A": 512, "L0B": 512, "L0C": 1024, "BT": 64, "FB": 128}.get(self.name, BLOCK_BYTES)

    def __str__(self) -> str:
        return self.name
