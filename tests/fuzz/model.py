"""What a kernel means: Python runs its text, with a `T` in NumPy that shares nothing with the compiler.

All results are exact. A sum whose order could matter has no meaning here, so no comparison needs a tolerance.
"""

import ast
import itertools
import traceback
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from .tiles import CUBE, Buffer, Tile, Undefined, converted, dtype_of, is_float, require

_FILE = "<model>"
_MAX_STEPS = 6000
_ROUNDINGS = {"CAST_RINT": np.rint, "CAST_FLOOR": np.floor, "CAST_CEIL": np.ceil, "CAST_TRUNC": np.trunc}


@dataclass
class Meaning:
    arguments: dict
    """Those of the call, by name. It has no workspaces."""
    results: dict
    """What each tensor among them holds afterwards."""


class Meaningless(Exception):
    def __init__(self, cause, line):
        super().__init__(f"line {line}: {cause}")
        self.line = line


def meaning_of(source):
    """Tensors named `A...` are only read, and those named `workspace...` start empty."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _Machine().run(source)
    except (
        Undefined,
        ArithmeticError,
        AttributeError,
        LookupError,
        NameError,
        TypeError,
        ValueError,
    ) as error:
        lines = [
            n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE
        ]
        raise Meaningless(repr(error), lines[-1] if lines else None) from error


class _Steps(ast.NodeTransformer):
    """Makes the kernel a generator, so that two vector cores can meet at each piece of the cube's work."""

    def visit_Import(self, node):
        return None

    def visit_Expr(self, node):
        if not isinstance(call := node.value, ast.Call):
            return node
        if getattr(call.func, "attr", "") in ("copy", "atomic_add"):
            call.args = [_as_point(argument) for argument in call.args]
        node.value = ast.copy_location(ast.Yield(call), node)
        return node

    def visit_For(self, node):
        """`T.grid` is nested loops, of which `break` leaves only the innermost."""
        self.generic_visit(node)
        if not ast.unparse(node.iter).startswith("T.grid("):
            return node
        body = node.body
        for counter, extent in reversed(list(zip(node.target.elts, node.iter.args, strict=True))):
            trips = ast.Call(ast.Name("range", ast.Load()), [extent], [])
            body = [ast.copy_location(ast.For(counter, trips, body, []), node)]
        return body

    def visit_While(self, node):
        self.generic_visit(node)
        node.body.append(ast.Expr(ast.Yield()))
        return node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        node.body.append(ast.Expr(ast.Yield()))
        return node


def _as_point(node):
    if isinstance(node, ast.Subscript):
        if not any(isinstance(item, ast.Slice) for item in getattr(node.slice, "elts", [node.slice])):
            return ast.Tuple([node.value, node.slice], ast.Load())
    return node


def _resolved(a, b):
    a = a[0].point(a[1], b.extents) if isinstance(a, tuple) else a
    return a, b[0].point(b[1], a.extents) if isinstance(b, tuple) else b


def _cast(value, dtype):
    value, dtype = np.asarray(value), dtype_of(dtype)
    return (converted(value, dtype, np.trunc) if is_float(value.dtype) else value.astype(dtype))[()]


def _parallel(*extents):
    require(min(extents) >= 0, "a range is negative")
    counters = np.ix_(*(np.arange(extent, dtype=np.int32) for extent in extents))
    return [counters if len(extents) > 1 else counters[0]] if min(extents) else []


def _require_exact(terms, total, dtype):
    """Terms that are multiples of 1/4 add alike in any order, while their total size stays small."""
    limit = {"float16": 2**9, "bfloat16": 2**6}.get(dtype.name, 2**20)
    require(all((term * 4 % 1 == 0).all() for term in terms) and np.all(total <= limit), "a sum is not exact")


def _elementwise(function):
    def apply(dst, *operands):
        values = [x.read() if isinstance(x, Tile) else converted(x, dst.dtype) for x in operands]
        require(all(x.shape == dst.shape for x in operands if isinstance(x, Tile)), "the shapes differ")
        require(all(value.dtype == dst.dtype for value in values), "the dtypes differ")
        dst.write(np.broadcast_to(function(*values), dst.shape))

    return apply


def _reduction(function):
    def apply(src, out, dim=-1, clear=True):
        require(len(src.extents) == 2 and min(src.extents) > 0, "there is nothing to reduce")
        values = src.read().reshape(src.extents).astype(np.float64)
        values = values if dim == -1 else values.T
        if not clear:
            values = np.hstack([values, out.read().astype(np.float64).reshape(-1, 1)])
        if function is np.sum:
            _require_exact([values], abs(values).sum(1), out.dtype)
        out.write(function(values, 1).squeeze())

    return apply


def _broadcast(dst, src, axis):
    require(src.read().size == dst.extents[1 - axis], "the shapes differ")
    line = src.read().reshape((1, -1) if axis == 0 else (-1, 1))
    dst.write(np.broadcast_to(line, dst.extents).reshape(dst.shape))


def _tile_cast(dst, src, mode, count):
    require(count == src.read().size, "the count is not the tile's")
    dst.write(converted(src.read(), dst.dtype, _ROUNDINGS[mode]))


def _sequence(dst, first):
    dst.write(np.arange(first, first + np.prod(dst.extents)).reshape(dst.shape))


def _product(a, b, c, transpose_A=False, transpose_B=False, init=False):
    left, right = (tile.read().astype(np.float64).reshape(tile.extents[-2:]) for tile in (a, b))
    left, right = left.T if transpose_A else left, right.T if transpose_B else right
    before = np.zeros(c.extents) if init else c.read().reshape(c.extents)
    _require_exact([left, right], (abs(left) @ abs(right) + abs(before)) * 4, c.dtype)
    c.write((left @ right + before).reshape(c.shape))


def _copy(src, dst, enable_relu=False, pad_value=0):
    require(src.dtype == dst.dtype or src.memory == "L0C" or src.memory == dst.memory, "the dtypes differ")
    values = src.read(pad_value)
    dst.write(np.maximum(values, 0) if enable_relu else values)


def _atomic_add(dst, src):
    dst.write(dst.read() + converted(src.read(), dst.dtype))


_TILE_OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
    "abs": np.abs,
    "relu": lambda values: np.maximum(values, 0),
    "fill": lambda value: value,
}


class _Machine:
    """It is also the kernel's `T`."""

    max, min, abs, sqrt, floor, ceil = np.maximum, np.minimum, np.abs, np.sqrt, np.floor, np.ceil
    round, trunc, And, Or, Not = np.rint, np.trunc, np.logical_and, np.logical_or, np.logical_not
    serial, int32, float32 = range, "int32", "float32"
    cast, Parallel = staticmethod(_cast), staticmethod(_parallel)
    reduce_sum, reduce_max, reduce_min = (staticmethod(_reduction(f)) for f in (np.sum, np.max, np.min))

    def __init__(self):
        self.names = {"T": self}
        self.blocks, self.threads, self.steps = 1, None, 0
        self.cid = self.core = 0
        self.cube_buffers = {}
        self.tile = SimpleNamespace(
            **{name: _elementwise(function) for name, function in _TILE_OPS.items()},
            broadcast=_broadcast,
            cast=_tile_cast,
            createvecindex=_sequence,
            transpose=lambda dst, src: dst.write(src.read().T),
            atomic_add=partial(self._transfer, _atomic_add),
        )
        self.copy = partial(self._transfer, _copy)

    def run(self, source):
        exec(compile(ast.fix_missing_locations(_Steps().visit(ast.parse(source))), _FILE, "exec"), self.names)
        kernel, arguments, held = self.names["kernel"], {}, {}
        for name, kind in kernel.__annotations__.items():
            is_scalar = isinstance(kind, str)
            held[name] = _cast(self.names["VALUES"][name], kind) if is_scalar else self._tensor(name, *kind)
            if not name.startswith("workspace"):
                arguments[name] = held[name] if is_scalar else held[name].buffer.values.copy()
        while self.cid < self.blocks:
            self._run_block(partial(kernel, **held))
            self.cid += 1
        return Meaning(arguments, {n: held[n].buffer.values for n in arguments if isinstance(held[n], Tile)})

    def _tensor(self, name, shape, dtype):
        # By name, so that a tensor keeps its values while its case shrinks.
        rng = np.random.default_rng(list(name.encode()))
        values = rng.integers(0 if dtype.startswith("u") else -4, 5, shape).astype(dtype_of(dtype))
        return Tile(Buffer(values, "GM", not name.startswith("workspace"), None if name[0] == "A" else self))

    def _run_block(self, start):
        self.cube_buffers, cores = {}, [start(), start()]
        while True:
            work = self._advance(cores[0], 0)
            if not self.threads:
                require(bool(self._advance(cores[1], 1)) == bool(work), "the cube's work depends on `vid`")
            if not work:
                return
            self.core = CUBE
            try:
                work()
            except Undefined as error:
                cores[0].throw(error)

    def _advance(self, steps, core):
        """Run a vector core up to the cube's next piece of work, and give that."""
        self.core = core
        for work in steps:
            self.steps += 1
            if self.steps > _MAX_STEPS:
                steps.throw(Undefined("it runs for too long"))
            if work:
                return work
        return None

    def _transfer(self, function, a, b, **options):
        work = partial(function, *(tiles := _resolved(a, b)), **options)
        return work() if any(tile.memory == "UB" for tile in tiles) else work

    def gemm_v0(self, *operands, **options):
        return partial(_product, *operands, **options)

    mma = gemm_v0

    def Kernel(self, blocks, threads=None):
        require(blocks > 0, "the grid is empty")
        self.blocks, self.threads, self.cube_buffers[self.core] = blocks, threads, itertools.count()
        return nullcontext(self.cid if threads else (self.cid, self.core))

    def _on_cube(self, memory, shape, dtype):
        """Both vector cores' runs get the one buffer."""
        key = "buffer", next(self.cube_buffers[self.core])
        return self.cube_buffers.setdefault(key, Tile(Buffer(np.zeros(shape, dtype_of(dtype)), memory)))

    def __getattr__(self, name):
        if name not in ("alloc_L1", "alloc_L0A", "alloc_L0B", "alloc_L0C"):
            raise AttributeError(name)
        return partial(self._on_cube, name.removeprefix("alloc_"))

    def alloc_ub(self, shape, dtype):
        return Tile(Buffer(np.zeros(shape, dtype_of(dtype)), "UB"))

    def alloc_var(self, dtype, init=0):
        return _cast(init, dtype)

    def symbolic(self, name):
        return self.names["VALUES"][name]

    def prim_func(self, function):
        return function

    def Tensor(self, shape, dtype):
        return shape, dtype

    def Scope(self, name):
        return nullcontext()

    def Pipelined(self, *bounds, num_stages):
        return range(*bounds)

    def Persistent(self, domain, wave_size, index):
        require(domain[-1] <= 8, "the order of bands is not modelled")
        return list(np.ndindex(*domain))[index::wave_size]

    def if_then_else(self, condition, then, otherwise):
        return np.where(condition, then, otherwise)[()]

    def ceildiv(self, a, b):
        return -(-a // b)

    def barrier_all(self):
        pass
