"""The compiler's immutable IR, at both its levels, and the means to read, reason about and rewrite it."""

from .accesses import accesses, buffers_in, own_accesses, written_buffers
from .arith import (
    Linear,
    Product,
    bounds,
    is_multiple,
    known_factor,
    linear,
    proves,
    same,
    simplify,
    simplify_expr,
)
from .buffers import Broadcast, Buffer, Load, Mode, Ref, Region
from .builder import Builder
from .declaring import counter, named, unknown
from .exprs import (
    Binary,
    Cast,
    Cond,
    Const,
    Expr,
    Int,
    Select,
    Unary,
    Value,
    Var,
    as_expr,
    binary,
    cast,
    const,
    plain,
    reinterpret,
    select,
    unary,
)
from .fields import Node, child_fields, index_fields
from .fingerprints import fingerprint
from .indices import both, ceil_div, differs, either, equal, maximum, minimum, negation, product, round_up
from .nodes import (
    Path,
    blocks_of,
    breaks_out,
    declared_in,
    find,
    is_pure,
    paths,
    reads_memory,
    statements,
    variables,
    walk,
)
from .printer import show, show_kernel
from .rewrite import Edits, Rewriter, evaluate, expand, map_blocks, map_statements, rewrite, substitute
from .stmts import (
    AddressOf,
    Assert,
    Assign,
    Barrier,
    Block,
    Break,
    Bundle,
    Call,
    Constant,
    Fence,
    Flag,
    For,
    Forever,
    If,
    Instr,
    Kernel,
    Let,
    Local,
    Parallel,
    Scope,
    SetCross,
    Stmt,
    Store,
    Struct,
    SyncAll,
    WaitCross,
)
from .verify import Level, verify
