"""The meaning of `T.Parallel`: each statement runs for all the elements that reach it, before the next."""

import ast
import operator
from dataclasses import dataclass, replace

import numpy as np

from .ops import FUNCTIONS, require_exact
from .tiles import Buffer, Tile, converted, dtype_of, is_float, require

_BFLOAT16 = dtype_of("bfloat16")
_OPERATORS = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.LShift: np.left_shift, ast.RShift: np.right_shift},
    **{ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor},
    **{ast.USub: operator.neg, ast.Invert: operator.invert, ast.Not: np.logical_not},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal},
}


def run_parallel(loop, names, updated):
    """Gives the new values of the `updated` variables, which were declared outside the loop."""
    variables = {name: _variable(np.array([names[name]])) for name in updated}
    _Lanes(1, names, variables).run([loop])
    return [variable.read()[0] for variable in variables.values()]


class _Unrounded(np.ndarray):
    """The float32 result of arithmetic on bfloat16."""


def _is_bfloat16(value):
    return isinstance(value, _Unrounded) or getattr(value, "dtype", None) == _BFLOAT16


def _apply(function, *operands):
    if not any(map(_is_bfloat16, operands)):
        result = function(*operands)
        # Like a literal, what is computed from literals takes the dtype of what it meets.
        return result if any(isinstance(it, np.ndarray | np.generic) for it in operands) else _literal(result)
    result = function(*(np.asarray(operand, np.float32) for operand in operands))
    return np.asarray(result).view(_Unrounded) if getattr(result, "dtype", None) == np.float32 else result


def _literal(value):
    return np.asarray(value).item()


def _cast(value, dtype):
    if dtype == "bfloat16" and _is_bfloat16(value):
        return value
    return FUNCTIONS["cast"](np.asarray(value) if isinstance(value, _Unrounded) else value, dtype)


@dataclass
class _Place:
    """An element of a tile for each lane."""

    tile: Tile
    key: tuple

    def __getitem__(self, lanes):
        return _Place(self.tile, tuple(index[lanes] for index in self.key))

    def read(self):
        return self.tile[self.key]

    def write(self, values):
        """Of several lanes that pick one element, the last wins."""
        self.tile[self.key] = np.asarray(values)

    def grouped(self):
        """The first lane of each distinct element, and each lane's number among those."""
        flat = np.ravel_multi_index(self.key, self.tile.extents)
        return np.unique(flat, return_index=True, return_inverse=True)[1:]


def _variable(values):
    return _Place(Tile(Buffer(values, "UB", is_filled=True)), (np.arange(values.size),))


@dataclass
class _Lanes:
    """The iterations that reach a statement, in row-major order."""

    count: int
    outer: dict
    names: dict
    """An array with a value for each lane, or the place of a variable."""
    reads: tuple = ()
    """The buffers that the conditions around the statement have read, and its value so far."""

    def only(self, lanes):
        names = {name: held[lanes] for name, held in self.names.items()}
        return replace(self, count=len(lanes), names=names)

    def spread(self, value):
        return np.broadcast_to(np.int32(value) if type(value) is int else value, self.count, subok=True)

    def run(self, block):
        for stmt in block if self.count else ():
            replace(self).execute(stmt)

    def execute(self, stmt):
        match stmt:
            case ast.If(test, body, otherwise):
                for lanes, block in zip(self.split(test), (body, otherwise), strict=True):
                    self.only(lanes).run(block)
            case ast.For(counters, ast.Call(ast.Attribute(attr="Parallel"), extents), body):
                self.nest(getattr(counters, "elts", [counters]), list(map(self.uniform, extents))).run(body)
            case ast.For(ast.Name(name), ast.Call(_, [trip_count]), body):
                for step in range(self.uniform(trip_count)):
                    replace(self, names=self.names | {name: self.spread(step)}).run(body)
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(attr="alloc_var"), [dtype], [first])):
                values = FUNCTIONS["cast"](np.asarray(self.value(first.value)), dtype.value)
                self.names[name] = _variable(self.spread(values).copy())
            case ast.Assign([ast.Name(name)], value) if not isinstance(self.names.get(name), _Place):
                self.names[name] = self.spread(self.value(value))
            case ast.AugAssign(target, op, terms):
                self.update(self.place(target), _OPERATORS[type(op)], terms)
            case ast.Assign([target], ast.Call(ast.Attribute(attr="max" | "min" as name), [old, terms])) if (
                ast.unparse(old) == ast.unparse(target)
            ):
                self.update(self.place(target), FUNCTIONS[name], terms)
            case ast.Assign([target], value):
                place, values = self.place(target), self.value(value)
                self.require_apart(place)
                place.write(values)
            case _:
                require(isinstance(stmt, ast.Pass), "a statement is not modelled")

    def uniform(self, node):
        values = self.spread(self.value(node))
        require(values.min() == values.max() >= 0, "an extent is negative, or differs between elements")
        return int(values[0])

    def nest(self, counters, extents):
        outer, *indices = np.indices((self.count, *extents), np.int32).reshape(len(extents) + 1, -1)
        inner = self.only(outer)
        inner.names |= {counter.id: index for counter, index in zip(counters, indices, strict=True)}
        return inner

    def require_apart(self, place):
        is_read = any(np.may_share_memory(it.values, place.tile.buffer.values) for it in self.reads)
        require(not is_read or place.grouped()[0].size == self.count, "iterations depend on each other")

    def update(self, place, function, terms):
        terms, old = self.spread(self.value(terms)), place.read()
        self.require_apart(place)
        firsts, groups = place.grouped()
        if is_float(old.dtype) and function in (np.add, np.subtract):
            # A plain loop may become a reduction too, so even a single step must be exact.
            old, terms = np.asarray(old, np.float64), np.asarray(terms, np.float64)
            require_exact([old, terms], abs(old[firsts]) + np.bincount(groups, abs(terms)), place.tile.dtype)
        totals = old[firsts]
        function.at(totals, groups, converted(terms, totals.dtype))
        place[firsts].write(totals)

    def place(self, node):
        if isinstance(node, ast.Name):
            require(isinstance(self.names[node.id], _Place), "only a variable can be updated")
            return self.names[node.id]
        indices = getattr(node.slice, "elts", [node.slice])
        key = tuple(self.spread(replace(self).value(it)) for it in indices)
        return _Place(self.outer[node.value.id], key)

    def split(self, test):
        holds = self.spread(self.value(test)) != 0
        return np.flatnonzero(holds), np.flatnonzero(~holds)

    def choose(self, test, *sides):
        parts = self.split(test)
        branches = [self.only(lanes) for lanes in parts]
        values = [branch.value(side) for branch, side in zip(branches, sides, strict=True)]
        self.reads = branches[0].reads + branches[1].reads
        is_wide = any(map(_is_bfloat16, values))
        result = np.empty(self.count, np.float32 if is_wide else np.result_type(*values))
        result[parts[0]], result[parts[1]] = values
        return result.view(_Unrounded) if is_wide else result

    def value(self, node):
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if not isinstance(self.names.get(name), _Place):
                return self.names[name] if name in self.names else self.outer[name]
            case ast.Name() | ast.Subscript():
                place = self.place(node)
                self.reads += (place.tile.buffer,)
                return place.read()
            case ast.IfExp(test, a, b) | ast.Call(ast.Attribute(attr="if_then_else"), [test, a, b]):
                return self.choose(test, a, b)
            case ast.BoolOp(op, [first, *others]):
                rest = ast.BoolOp(op, others) if others[1:] else others[0]
                sides = (rest, ast.Constant(False)) if isinstance(op, ast.And) else (ast.Constant(True), rest)
                return self.choose(first, *sides) != 0
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _apply(_OPERATORS[type(op)], self.value(left), self.value(right))
            case ast.UnaryOp(op, operand):
                return _apply(_OPERATORS[type(op)], self.value(operand))
            case ast.Call(ast.Attribute(attr="cast"), [operand, ast.Constant(dtype)]):
                return _cast(self.value(operand), dtype)
            case ast.Call(ast.Attribute(attr=name), operands):
                return _apply(FUNCTIONS[name], *map(self.value, operands))
        return require(False, "an expression is not modelled")
