"""The names of an AI Core's parts. An `Arch` says which of them a chip has, and how they are connected."""

from enum import Enum

BLOCK_BYTES = 32
"""The unit in which UB and L1 are addressed and moved."""

REPEAT_BYTES = 256
"""The bytes of each operand that one repeat of a vector instruction takes."""
BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES
LANES = REPEAT_BYTES // 4
"""The elements of 32 bits that one repeat takes."""

LINE_BYTES = 512
"""A line of L2. A copy to or from GM makes a request for each line that a run of it touches."""
SECTOR_BYTES = 128
"""A run that does not start at a multiple of this moves whole lines."""

FRACTAL_ROWS = 16
"""A fractal is this many rows of one block each."""


class Core(Enum):
    """The value is the core's name in `T.Scope`."""

    CUBE = "C"
    VECTOR = "V"
    AI = "AI"
    """An AI Core that has both the cube unit and the vector unit, under one scalar unit."""

    def __str__(self) -> str:
        return self.value if self is Core.AI else self.name.lower()


SEPARATE_CORES = (Core.CUBE, Core.VECTOR)
"""The kinds of core in a block whose cube and vector units are apart."""


class Pipe(Enum):
    # The sync passes key their clocks by pipe, and Enum's own hash is a call in Python.
    __hash__ = object.__hash__

    S = "scalar"
    V = "vector"
    M = "matrix"
    MTE1 = "L1 to L0"
    MTE2 = "load"
    MTE3 = "store"
    FIX = "Fixpipe"

    def __str__(self) -> str:
        return self.name


class Memory(Enum):
    """A memory, in the emulator's order. The value is its `AscendC::TPosition`."""

    __hash__ = object.__hash__

    GM = "GM"
    UB = "VECCALC"
    L1 = "A1"
    L0A = "A2"
    L0B = "B2"
    L0C = "CO1"
    BT = "C2"
    FB = "C2PIPE2GM"
    L0A_MX = "A2_MX"
    """The scales of the matrices in L0A. Neither this memory nor those below has a position."""
    L0B_MX = "B2_MX"
    SSBUF = "SSBUF"
    """The mailbox that the scalar units of a block's cores share."""

    def __str__(self) -> str:
        return self.name
