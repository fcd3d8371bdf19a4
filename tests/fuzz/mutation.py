"""Kernels that are wrong in the ways of a slip or a misunderstanding: a call of any op, or a random edit."""

import ast
import copy
import inspect
import random
import warnings
from functools import lru_cache

import ascendtile.language as T
from ascendtile.hardware.dtypes import ALL
from ascendtile.ops import OPS, Role

from .generator import generate

_DTYPES = [dtype.name for dtype in ALL]
_ODDITIES = (
    *("None", "True", "0", "1", "-1", "3", "2**31", "10**30", "1.5", "1e40", "float('nan')", "'x'", "()"),
    *("[1, 2]", "{}", "...", "T", "T.copy", "cid", "cid / 2", "cid > 0", "T.int8(cid)", "T.uint64(cid)"),
    *("T.symbolic('m')", "T.alloc_var('float16')", "T.alloc_L1((16, 16), 'float16')", "T.Parallel(2)"),
)
_STATEMENTS = (
    *("break", "continue", "return", "T.barrier_all()", "T.sync_all()", "T.set_flag('v', 'm', 0)"),
    *("T.wait_flag('s', 's', cid)", "T.set_cross_flag('fix', cid)", "T.wait_cross_flag(1)", "assert cid"),
    *("T.printf('%d', cid)", "T.pipe_barrier('mte1')", "del cid", "cid += 1", "yield"),
)
_WRAPPERS = (
    *("with T.Scope('C')", "with T.Scope('V')", "for i in T.Parallel(4)", "for i, j in T.Parallel(2, 8)"),
    *("for k in T.Pipelined(4, num_stages=2)", "while cid", "if cid", "for k in [1, 2]"),
    *("for i, j in T.Persistent([2, 3], 2, cid)", "for k in T.serial(cid)"),
)
_OPTIONS = (
    *("'CAST_RINT'", "'LT'", "'P0101'", "'VSEL_TENSOR_TENSOR_MODE'", "'reduce_max'", "'ORDER_ONLY_VALUE'"),
    *("0", "1", "-1", "2", "8", "True", "False", "[1, 1, 8, 0]", "[4, 32]", "[2, 32, 16]"),
)
_CALLER = """\
import ascendtile.language as T
@T.prim_func
def kernel(G: T.Tensor((64, 64), "{0}"), s: T.int32):
    with T.Kernel(2{2}) as {3}:
        a = T.alloc_ub((4, 32), "{0}")
        b = T.alloc_ub((128,), "{0}")
        c = T.alloc_ub((4, 32), "{1}")
        m = T.alloc_L1((32, 32), "{0}")
        p = T.alloc_L0C((32, 32), "{1}")
        {4}
"""
_TILES = ("a", "a", "a", "b", "b", "c", "a[0, :]", "a[:, 1]", "b[s:s + 8]", "b[0:s]", "a[1:3, 3:9]", "b[0:0]")
_TILES += ("a[0:s, 0:s]", "a[1, 2]", "b[200:300]", "G", "G[s, 0]", "m", "m[s:, :]", "p", "c[0, 0:4]")
_SCALARS = ("0", "1", "2", "8", "32", "128", "-1", "s", "cid", "1.5", "b[0]", "G[0, s]", "T.exp(b[s])")


def mutant(seed):
    rng = random.Random(seed)
    if seed % 2:
        return _any_call(rng)
    tree = ast.parse(_parent(seed // 50))
    root = next(node for node in ast.walk(tree) if isinstance(node, ast.With))
    for _ in range(rng.choice((1, 1, 2, 3))):
        rng.choice((_change_expression, _change_expression, _change_call, _change_statement))(root, rng)
    source = ast.unparse(ast.fix_missing_locations(tree))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)
            compile(source, "", "exec")
    except SyntaxError:
        return _any_call(rng)
    return source


@lru_cache(maxsize=4)
def _parent(number):
    return min((generate(number * 3 + at)[0] for at in range(3)), key=len)


def _parsed(text):
    return ast.parse(text, mode="eval").body


def _change_expression(root, rng):
    def is_value(node):
        return isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)

    values = [node for node in ast.walk(root) if is_value(node) and not isinstance(node, ast.Slice)]
    old = rng.choice([node for node in values if not isinstance(node, ast.Attribute)])
    if isinstance(old, ast.Constant) and old.value in _DTYPES:
        new = ast.Constant(rng.choice(_DTYPES))
    else:
        alike = [node for node in values if type(node) is type(old)]
        new = copy.deepcopy(rng.choice(alike)) if rng.random() < 0.6 else _parsed(rng.choice(_ODDITIES))

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    Replacer().visit(root)


def _change_call(root, rng):
    call = rng.choice([node for node in ast.walk(root) if isinstance(node, ast.Call)])
    if rng.random() < 0.4:
        rng.shuffle(call.args)
    elif "alloc_" in ast.unparse(call.func):
        call.func = _parsed(f"T.{rng.choice([name for name in T.__all__ if name.startswith('alloc_')])}")
    else:
        names = [f"tile.{name}" for name in T.tile.__all__] if "tile" in ast.unparse(call.func) else T.__all__
        call.func = _parsed(f"T.{rng.choice(names)}")


def _change_statement(root, rng):
    block = rng.choice(
        [node.body for node in ast.walk(root) if isinstance(node, ast.With | ast.For | ast.If)]
    )
    at, roll = rng.randrange(len(block)), rng.random()
    if roll < 0.3:
        block.insert(at, ast.parse(rng.choice(_STATEMENTS)).body[0])
    elif roll < 0.7:
        wrapper, end = ast.parse(f"{rng.choice(_WRAPPERS)}: pass").body[0], at + rng.choice((1, 2, 4))
        wrapper.body, block[at:end] = block[at:end], [wrapper]
    else:
        block.insert(
            at, copy.deepcopy(rng.choice([n for n in ast.walk(root) if isinstance(n, ast.stmt)][1:]))
        )


def _any_call(rng):
    op = rng.choice([op for op in OPS.values() if op.public])
    arguments = []
    for name, param in op.signature.parameters.items():
        role, is_optional = op.roles[name], param.default is not inspect.Parameter.empty
        if param.kind is param.VAR_POSITIONAL or (is_optional and rng.random() < 0.6):
            continue
        usual = {Role.SCALAR: _SCALARS, Role.OPTION: _OPTIONS, Role.IN_OR_SCALAR: _SCALARS + _TILES}
        value = rng.choice(_ODDITIES if rng.random() < 0.06 else usual.get(role, _TILES))
        arguments.append(f"{name}={value}" if is_optional else value)
    dtype = rng.choice([kind.name for kind in op.dtypes] or ["float16"] if rng.random() < 0.85 else _DTYPES)
    grid = rng.choice([("", "(cid, vid)"), ("", "(cid, vid)"), (", threads=2", "cid")])
    other = rng.choice(("float32", "float32", "uint8", "uint32", "int32"))
    return _CALLER.format(dtype, other, *grid, f"T.{op.name}({', '.join(arguments)})")
