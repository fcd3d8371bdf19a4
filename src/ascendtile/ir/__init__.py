"""The compiler's immutable IR, at both its levels, and the means to read, reason about and rewrite it."""

from .accesses import accesses, buffers_in, own_accesses, written_buffers
from .arith import *
from .buffers import Broadcast, Buffer, Load, Mode, Ref, Region, Storage
from .builder import Builder
from .declaring import counter, named, unknown
from .exprs import *
from .fields import Node, child_fields, index_fields
from .fingerprints import fingerprint
from .functions import ACTIVE, Address, Parameter, Register, RegisterCall, Static, VectorFunction
from .indices import (
    both,
    ceil_div,
    clamped,
    differs,
    either,
    equal,
    maximum,
    minimum,
    negation,
    product,
    round_up,
)
from .maths import BINARY_MATHS, MATHS, ROUNDINGS
from .nodes import *
from .printer import show, show_kernel
from .reducing import identity
from .rewrite import (
    Copier,
    Edits,
    Rewriter,
    evaluate,
    expand,
    map_blocks,
    map_statements,
    rewrite,
    substitute,
)
from .stmts import *
from .verify import Level, verify
