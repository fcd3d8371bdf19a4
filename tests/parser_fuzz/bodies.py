"""Valid kernels whose bodies are damaged at random, in their tokens or their syntax trees."""

import ast
import copy
import textwrap
import warnings
from functools import cache

import ascendtile.language as T

from .texts import damaged

FILE = """\
import ascendtile.language as T
n, table = T.symbolic("n"), [3, 1, 2]
@T.macro
def step(v=1, w=2):
{macro}
@T.prim_func
def kernel(A: T.Tensor((n, 64), "float16"), B: T.Tensor((64, 64), "float32"), s: T.int32):
{body}
"""
MACROS = ("u = v * 2 + w\nreturn u", "if w > 0:\n  return step(v + 1, w - 1)\nreturn v")
BODIES = (
    """\
rows = T.ceildiv(n, 2)
with T.Kernel(rows) as (cid, vid):
  x, k = T.alloc_ub((4, 64), "float16"), step(cid)
  for i in range(0, s, 2):
    T.copy(A[k + i, 0], x)
    T.tile.add(x[1:3, :], x[:2, :], 1.5)
""",
    """\
with T.Kernel(2, threads=2) as cid:
  x = T.alloc_ub([8, 64], "float32")
  k = T.alloc_var("int32", init=s)
  while k < 9 and not k == 5:
    k += step(1) if 0 < cid <= s else 2
  for i, j in T.Parallel(8, 64):
    x[i, j] = T.exp(x[i, 0]) * k
""",
    """\
with T.Kernel(1) as (cid, vid), T.Scope("C"):
  x, k = T.alloc_L1((64, 64), "float16"), T.alloc_L0C((64, 64), "float32")
  for i, j in T.Persistent([2, 3], 4, cid):
    T.gemm_v0(x, x, k, init=i == 0)
  T.set_flag("m", "fix", step(0, 1))
""",
    """\
k = [i * 2 for i in table]
with T.Kernel(1) as (cid, vid):
  x: "int32" = s % 3
  for i, j in enumerate(k):
    assert j in (2, 4, 6), f"{j}"
    if x > j:
      B[i, j] -= max(x, 1) << 2
    else:
      T.printf("%d", step(x))
""",
)
# Plain Python has no limits, so nothing here makes a Python value grow exponentially. Run-time values do.
_WORDS = """\
( ) [ ] { } , : . = += *= **= <<= + - * ** // % << @ ~ < == := ... 0 1 64 1.5 1j '' None
True and or not if else in is for while with as lambda return break yield await pass del T A B x k i s n cid
step table range min""".split()  # noqa: SIM905
_VALUES = """\
2**4000; -(2**63); 2**64; 10**400; range(5000); s in range(5000)
[1] * 999; 1e400; float('nan'); 0; -1; None; True; ...; 'float32'; b'a'; (); {}
{x: s}; slice(s); step; T; T.Tensor(2); s; n; x; k; A; B[0, 0]; B[s:, 1]; T.serial(s); T.Kernel(1)
T.If(s); T.Else(); T.alloc_var('bool'); T.uint64(s); s / 0; T.float16(s); lambda: 0; (yield)"""
# Each is applied to its own result, many times over.
_NESTS = """\
-($); ($) + s; ($) * s; (s + ($)) ** 16; s ** ($); ($) // 3 % s; ($) << 999; min($, s) + cid; [$]; ($,)
not ($); s and ($); 0 < ($) < s; s if ($) else 1; B[0, T.int32($)]; T.truncmod($, s); T.pow(s + ($), 16)
T.sigmoid($); step($); T.ceildiv($, s); T.int64(T.int8($)); [$ for a in [1]]; (lambda a: (a, a))($)[0]
($) // 1.5; abs($); T.clamp($, cid, s) * 2; T.if_then_else(s > 1, $, cid) + 1"""
_STATEMENTS = """\
k = (k + s) * k; k = (k,); k += s; k = f'{k}'; k = [(k[0] + s) * k[0]]; k **= s; table = table + [1]
v = step(v); step(); return step(v, w - 1) + step(v, w - 1) if w else v; step((v,), w); step(v * 0.5, w)
a, *b = k; a, b = table; break; continue; return; raise; raise k; assert 0, k; del k; import math
from . import a; global g; class C: pass; x.a = 1; x.a += 1; x[...] = k; a: k = s
T.annotate_address({x: k}); T.reinterpretcast(x, x, 'int8')"""
_BLOCKS = """\
for i in [0] * 4096; for i in list(range(70)); for i in (0, 1); for i in range(10**5); for k in k
for i, j in T.grid(s, 2); for i in T.Parallel(s); while s; while True; while 0; if s > 1; if k; if 1
with T.Scope('V'); with T.If(s), T.Then(); with T.Kernel(1) as k; with k"""


@cache
def _options(text):
    return [option for line in text.splitlines() for option in line.split("; ")]


def _expression(text):
    return ast.parse(text, mode="eval").body


def _places(tree, kind):
    """Each node of a kind, with a function that puts another in its place."""
    for parent in ast.walk(tree):
        for name, value in ast.iter_fields(parent):
            if isinstance(value, kind):
                yield value, lambda new, at=(parent, name): setattr(*at, new)
            for at, item in enumerate(value) if isinstance(value, list) else ():
                if isinstance(item, kind):
                    yield item, lambda new, items=value, at=at: items.__setitem__(at, new)


def _change_expression(random, tree):
    places = [place for place in _places(tree, ast.expr) if not _is_target(place[0])]
    (old, put), choice = random.choice(places), random.random()
    if choice < 0.45:
        put(_expression(random.choice(_options(_VALUES))))
    elif choice < 0.6:
        put(copy.deepcopy(random.choice(places)[0]))
    elif choice < 0.8:
        name = random.choice([*T.__all__, *(f"tile.{name}" for name in T.tile.__all__)])
        others = random.choices(_options(_VALUES) + ["s", "x", "1", "'int32'"] * 20, k=random.randint(0, 4))
        put(_expression(f"T.{name}({', '.join([ast.unparse(old), *others][random.random() < 0.3 :])})"))
    else:
        text, nests = ast.unparse(old), random.choices(_options(_NESTS), k=random.randint(1, 2))
        for level in range(random.choice((1, 2, 3, 6, 12, 40, 90))):
            text = nests[level % len(nests)].replace("$", text)
        put(_expression(text))


def _is_target(node):
    return isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.Slice)


def _change_statement(random, tree):
    block = random.choice(
        [node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", 0), list)]
    )
    at, choice = random.randrange(len(block)), random.random()
    if choice < 0.7:
        block.insert(at, ast.parse(random.choice(_options(_STATEMENTS))).body[0])
    head = random.choice(_options(_BLOCKS))
    for _ in range(random.choice((0, 1, 1, 2, 3, 15, 90)) if choice > 0.3 else 0):
        wrapper = ast.parse(f"{head}: pass").body[0]
        wrapper.body, block[at] = [block[at]], wrapper


def _changed(random, text):
    if random.random() < 0.5:
        return damaged(random, text, _WORDS, 2)
    tree = ast.parse(text)
    for _ in range(random.choice((1, 1, 2, 3))):
        random.choice((_change_expression, _change_expression, _change_statement))(random, tree)
    return ast.unparse(tree)


def kernel(random):
    """A file that Python accepts."""
    while True:
        parts = {"macro": random.choice(MACROS), "body": random.choice(BODIES)}
        chosen = random.choice(("macro", "body", "body", "body"))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                parts[chosen] = _changed(random, parts[chosen])
                source = FILE.format(**{name: textwrap.indent(text, "  ") for name, text in parts.items()})
                compile(source, "", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return source.encode()
