"""The meaning of each op and scalar function."""

from dataclasses import dataclass

import numpy as np

from .tiles import Tile, converted, dtype_of, is_float, require

# What an inexact function may be off by in float32: from 8 to 16 units in the last place.
_RELATIVE_ERROR = 2.0**-20
_ROUNDINGS = {"CAST_RINT": np.rint, "CAST_FLOOR": np.floor, "CAST_CEIL": np.ceil, "CAST_TRUNC": np.trunc}
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@dataclass
class _Rough:
    """The float32 result of an inexact function. Nothing can be done with it but to round it."""

    values: np.ndarray


def _settled(values, dtype):
    """Rough values in a 16-bit float, which must be the same at both ends of their error."""
    require(is_float(dtype) and dtype.itemsize == 2, "a value is not known to its last bit")
    wide = np.asarray(values, np.float64)
    low, high = ((wide * (1 + sign * _RELATIVE_ERROR)).astype(dtype) for sign in (-1, 1))
    require(np.all(low == high), "a value could round either way")
    return low


def _cast(value, dtype):
    if isinstance(value, _Rough):
        return _settled(value.values, dtype_of(dtype))
    value, dtype = np.asarray(value), dtype_of(dtype)
    return (converted(value, dtype, np.trunc) if is_float(value.dtype) else value.astype(dtype))[()]


def _inexact_scalar(function):
    def apply(value):
        exact = function(value.astype(np.float64))
        return _Rough(exact) if value.dtype == np.float32 else _settled(exact, value.dtype)

    return apply


def _inexact(function):
    def apply(dst, src):
        exact = function(_operand(src, dst).astype(np.float64))
        is_rough = dst.dtype == np.float32
        dst.write(exact if is_rough else _settled(exact, dst.dtype), is_rough)

    return apply


def require_exact(terms, total, dtype):
    """Terms that are multiples of 1/4 add alike in any order, while their total size stays small."""
    limit = {"float16": 2**9, "bfloat16": 2**6}.get(dtype.name, 2**20)
    require(all((term * 4 % 1 == 0).all() for term in terms) and np.all(total <= limit), "a sum is not exact")


def _operand(operand, like):
    if not isinstance(operand, Tile):
        return np.broadcast_to(converted(operand, like.dtype), like.shape)
    require((operand.shape, operand.dtype) == (like.shape, like.dtype), "the shapes or the dtypes differ")
    return operand.read()


def _elementwise(function):
    def apply(dst, *operands):
        values = [_operand(operand, dst) for operand in operands]
        padding = [operand.padding for operand in operands if isinstance(operand, Tile)]
        if function in (np.maximum, np.minimum) and len(padding) == 2:
            values = [np.where(padding[at] & ~padding[1 - at], values[1 - at], values[at]) for at in (0, 1)]
        dst.write(function(*values))
        if padding:
            dst.padding = np.all(padding, 0)

    return apply


def _reduction(function):
    def apply(src, out, dim=-1, clear=True):
        require(len(src.extents) == 2 and min(src.extents) > 0, "there is nothing to reduce")
        values = src.read().reshape(src.extents).astype(np.float64)
        if function is not np.sum:
            values[src.padding.reshape(src.extents)] = -np.inf if function is np.max else np.inf
        values = values if dim == -1 else values.T
        if not clear:
            values = np.hstack([values, out.read().astype(np.float64).reshape(-1, 1)])
        if function is np.sum:
            require_exact([values], abs(values).sum(1), out.dtype)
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


def _compare(dst, left, right, mode):
    bits = _COMPARISONS[mode](left.read(), _operand(right, left)).ravel()
    dst.write_first(np.packbits(bits, bitorder="little"), is_rough=bits.size % 8 != 0)


def _select(dst, mask, chosen, other, mode):
    count = int(np.prod(dst.extents))
    used = min(count, 256 // dst.dtype.itemsize) if mode == "VSEL_CMPMASK_SPR" else count
    has_more = used < count <= np.prod(mask.extents) * mask.dtype.itemsize * 8
    require(not has_more, "how many bits count depends on the op that wrote the mask")
    bits = np.unpackbits(mask.read_first(-(-used // 8), may_be_rough=True), bitorder="little")[:used]
    dst.write(np.where(np.resize(bits, dst.shape), _operand(chosen, dst), _operand(other, dst)))


def _ranked(pairs):
    return pairs[np.argsort(-pairs[:, 0], kind="stable")]


def _sorted_pairs(src, count):
    return _ranked(np.stack([src.read_first(count).astype(np.float64), np.arange(count)], 1))


def _sort(dst, src, count):
    pairs = _sorted_pairs(src, count)
    # Padding may follow them.
    dst.forget()
    dst.write_first(pairs.ravel())


def _topk(dst, src, best, count):
    require(best <= count, "there are too few scores")
    dst.write_first(_sorted_pairs(src, count)[:best].ravel())


def _merge_sort(dst, *sources):
    lists = [source.read().reshape(-1, 2) for source in sources]
    require(all((np.diff(pairs[:, 0]) <= 0).all() for pairs in lists), "a list is not sorted")
    dst.write_first(_ranked(np.concatenate(lists)).ravel())


def _gather(dst, src, offsets, base):
    indices, rest = np.divmod(offsets.read().ravel() + base, dst.dtype.itemsize)
    require(not rest.any() and (indices >= 0).all(), "an offset is not that of an element")
    dst.write_first(src.read().ravel()[indices])


def _gather_mask(dst, src, pattern):
    values = src.read().ravel()
    if isinstance(pattern, Tile):
        require((pattern.read() >= 0).all(), "an index is negative")
        picked = values[pattern.read().ravel()]
    else:
        picked = values[np.resize([digit == "1" for digit in pattern[:0:-1]], values.size)]
    dst.write_first(picked[: np.prod(dst.extents)])


def product(
    a, b, c, transpose_A=False, transpose_B=False, init=False, kL0Size=None, k_actual=None, bias=None
):
    left, right = (tile.read().astype(np.float64).reshape(tile.extents[-2:]) for tile in (a, b))
    left, right = left.T if transpose_A else left, right.T if transpose_B else right
    left, right = left[:, :k_actual], right[:k_actual]
    before = (
        np.zeros(c.extents) + (0 if bias is None else bias.read()) if init else c.read().reshape(c.extents)
    )
    require_exact([left, right], (abs(left) @ abs(right) + abs(before)) * 4, c.dtype)
    c.write((left @ right + before).reshape(c.shape))


def copy(src, dst, enable_relu=False, pad_value=None, real_k=None):
    require(src.dtype == dst.dtype or src.memory == "L0C" or src.memory == dst.memory, "the dtypes differ")
    if src.dtype == np.float32 and src.memory == dst.memory and src.is_rough:
        dst.write(_settled(src.read(may_be_rough=True), dst.dtype))
        return
    values = src.read(pad_value or 0)
    if dst.memory == "L1":
        _prepare_matrix(dst, src)
    dst.write(np.maximum(values, 0) if enable_relu else values)
    if dst.memory == "UB" and pad_value is None:
        dst.padding = src.padding


def _prepare_matrix(tile, src):
    """A load into L1 fills whole blocks of 32 bytes. Where nothing has been, the matrix reads as zero."""
    *stages, rows, cols = tile.extents
    height, width = tile.buffer.values.shape[-2:]
    matrix = Tile(tile.buffer, (*tile.starts[:-2], 0, 0), (*stages, height, width))
    if src.memory == "GM":
        ends = zip(src.starts, src.extents, src.buffer.values.shape, strict=True)
        if not any(tile.starts[-2:]) and any(at and n != 1 and at + n >= size for at, n, size in ends):
            matrix.forget()  # It may be a tail, which clears the rest.
        elif not tile.buffer.is_used:
            matrix.write(np.zeros(matrix.shape))
    tile.buffer.is_used = True
    block = 32 // tile.dtype.itemsize
    Tile(
        tile.buffer, tile.starts, (*stages, rows, min(-(-cols // block) * block, width - tile.starts[-1]))
    ).forget()


def atomic_add(dst, src):
    dst.write(dst.read() + converted(src.read(), dst.dtype))


_ELEMENTWISE = {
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
    "bitwise_lshift": np.left_shift,
    "bitwise_rshift": np.right_shift,
    "floordiv": np.floor_divide,
    "floormod": np.mod,
    "abs": np.abs,
    "relu": lambda values: np.maximum(values, 0),
    "sqrt": np.sqrt,
    "fill": lambda value: value,
}
_INEXACT = {
    "exp": np.exp,
    "ln": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "rsqrt": lambda values: values**-0.5,
    "reciprocal": np.reciprocal,
    "sigmoid": lambda values: 1 / (1 + np.exp(-values)),
    "silu": lambda values: values / (1 + np.exp(-values)),
}

TILE_OPS = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{name: _inexact(function) for name, function in _INEXACT.items()},
    "broadcast": _broadcast,
    "cast": _tile_cast,
    "compare": _compare,
    "createvecindex": _sequence,
    "gather": _gather,
    "gather_mask": _gather_mask,
    "merge_sort": _merge_sort,
    "select": _select,
    "sort": _sort,
    "topk": _topk,
    "transpose": lambda dst, src: dst.write(src.read().T),
}
"""Those of `T.tile` that stay within UB."""

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "floor", "ceil", "trunc")},
    **{f"reduce_{name}": _reduction(getattr(np, name)) for name in ("sum", "max", "min")},
    **{name: _inexact_scalar(getattr(np, name)) for name in ("exp", "log")},
    "max": np.maximum,
    "min": np.minimum,
    "round": np.rint,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
    "cast": _cast,
    "ceildiv": lambda a, b: -(-a // b),
    "if_then_else": lambda condition, then, otherwise: np.where(condition, then, otherwise)[()],
}
"""Those of `T` that are the same on any core."""
