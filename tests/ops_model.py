"""What each op means, in NumPy. A slice of an array stands for a slice of a tile."""

import itertools
from types import SimpleNamespace

import numpy as np

from ascendtile.ops import OPS, Role


def _wide(value):
    value = np.asarray(value)
    return value.astype(np.int64 if value.dtype.kind in "iu" else np.float64)


def _put(dst, values):
    """Set the leading elements."""
    values = np.array(values).ravel()
    dst.flat[: values.size] = values.astype(dst.dtype)


def _first(tile, count):
    return tile.ravel()[:count] if np.ndim(tile) else tile


def _from_record(op):
    """An elementwise op has its meaning in its record."""

    def apply(*arguments):
        given, dst = dict(zip(op.param_names, arguments, strict=False)), arguments[0]
        count = min(given.pop("count", dst.size), dst.size)
        read = [_wide(_first(given[name], count)) for name in given if op.roles[name] is not Role.OUT]
        _put(dst, np.broadcast_to(op.reference(*read), count))

    return apply


def _reduction(function, identity):
    def reduce(buffer, out, dim=-1, clear=True, real_shape=None):
        if real_shape:
            buffer = buffer[: real_shape[0] or None, : real_shape[1] or None]
        axis = -1 if dim in (-1, 1) or buffer.ndim == 1 else -2
        result = function.reduce(buffer.astype(np.float64), axis, initial=identity).ravel()
        result = result.astype(_wide(buffer).dtype)
        _put(out, result if clear else function(result, _wide(_first(out, result.size))))

    return reduce


reduce_sum = _reduction(np.add, 0)
reduce_max = _reduction(np.maximum, -np.inf)
reduce_min = _reduction(np.minimum, np.inf)


def reduce(buffer, out, reduce_type, dim):
    globals()[reduce_type](buffer, out, dim)


def copy(src, dst):
    _put(dst, src)


def _broadcast(dst, src, axis=None):
    is_column = src.ndim == 1 and dst.ndim == 2 and (axis == 1 or len(src) != dst.shape[1])
    dst[...] = (src[:, None] if is_column else src).copy()


def _by_row(function):
    def apply(dst, src0, src1, tmp=None):
        dst[...] = function(_wide(src0), _wide(src1).reshape(len(dst), -1)[:, :1])

    return apply


def _compare(dst, src0, src1, mode):
    holds = getattr(_wide(src0).ravel(), f"__{mode.lower()}__")(_wide(_first(src1, src0.size)))
    _put(dst, np.packbits(holds, bitorder="little"))


def _bits(mask):
    return np.unpackbits(np.ascontiguousarray(mask).view(np.uint8), bitorder="little").astype(bool)


def _select(dst, mask, src0, src1, mode):
    bits = _bits(mask)[: 256 // dst.itemsize if mode == "VSEL_CMPMASK_SPR" else None]
    _put(dst, np.where(np.resize(bits, dst.size), _wide(src0).ravel(), _wide(_first(src1, dst.size))))


def _gather(dst, src, offsets, base):
    _put(dst, src.ravel()[(_first(offsets, dst.size) + base) // src.itemsize])


def _gather_mask(dst, src, pattern):
    if isinstance(pattern, str):
        pattern = np.flatnonzero(np.resize([digit == "1" for digit in pattern[:0:-1]], src.size))
    _put(dst, src.ravel()[_first(pattern, dst.size)])


def _descending(scores, indices):
    order = np.argsort(-_wide(scores), kind="stable")
    return np.stack([_wide(scores)[order], indices[order]], 1).ravel()


def _sorted(src, count):
    scores = np.pad(_wide(_first(src, count)), (0, -count % 32), constant_values=-np.inf)
    return _descending(scores, np.arange(scores.size))


def _merged(*lists):
    pairs = np.concatenate([tile.ravel() for tile in lists])
    return _descending(pairs[::2], pairs[1::2])


def _topk(dst, src, k, count=None):
    pairs = _merged(_first(dst, 2 * k), _first(src, 2 * k)) if count is None else _sorted(src, count)
    _put(dst, pairs[: 2 * k])


def _sort32(dst, scores, indices):
    scores, indices = scores.reshape(-1, 32), indices.reshape(-1, 32)
    order = np.argsort(-scores, kind="stable")
    words = [np.take_along_axis(tile, order, 1).view(f"u{tile.itemsize}") for tile in (scores, indices)]
    _put(dst, np.stack(words, -1).astype(np.uint32).view(dst.dtype))


def _init_sort_buf(buffer, count, _):
    _put(buffer, np.resize(np.array([0xFF800000, 0xFFFFFFFF], np.uint32), count).view(buffer.dtype))


def _lanes(tile, repeats, block_stride, repeat_stride):
    """The index of each lane of each repeat."""
    width = 32 // tile.itemsize
    repeat, block, lane = np.ix_(range(repeats), range(8), range(width))
    return ((repeat * repeat_stride + block * block_stride) * width + lane).reshape(repeats, -1)


def _whole(function, position=None):
    def apply(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, order=None):
        rows = _wide(src.ravel()[_lanes(src, repeats, block_stride, repeat_stride)[:, :mask]])
        results = [function(rows, 1).astype(dst.dtype)]
        if position and order is None:
            results.append(position(rows, 1).astype(f"u{dst.itemsize}").view(dst.dtype))
        dst.reshape(-1, len(results))[::dst_stride][:repeats] = np.stack(results, 1)

    return apply


def _by_block(function):
    def apply(dst, src, repeats, mask, dst_stride, block_stride, repeat_stride):
        rows = _wide(src.ravel()[_lanes(src, repeats, block_stride, repeat_stride)[:, :mask]])
        results = function(rows.reshape(repeats, -1, 32 // src.itemsize), 2)
        dst.reshape(-1, 8)[::dst_stride][:repeats, : results.shape[1]] = results

    return apply


def _brcb(dst, src, repeats, *strides):
    dst.flat[_lanes(dst, repeats, *strides).ravel()] = np.repeat(_first(src, repeats * 8), 32 // dst.itemsize)


def _gatherb(dst, src, offsets, repeats, *strides):
    blocks = src.reshape(-1, 32 // src.itemsize)[_first(offsets, repeats * 8) // 32]
    dst.flat[_lanes(dst, repeats, *strides).ravel()] = blocks.ravel()


def _bilinear(dst, src, offsets, weights, mask, across, per_block, block_stride, row_pitch, down):
    blocks = _wide(src).reshape(-1, 16)[_first(offsets, down * across * 8) // 32].reshape(down, across, 8, 16)
    weights = _wide(_first(weights, down * across * (8 if per_block else 1))).reshape(down, across, -1, 1)
    places = _lanes(dst, down, block_stride, row_pitch // 16)[:, :mask]
    dst.flat[places.ravel()] = (blocks * weights).sum(1).reshape(down, -1)[:, :mask].ravel()


def _fill_lanes(dst, value, mask, repeats, *strides):
    chosen = np.flatnonzero(_bits(np.array(mask, np.uint64)))
    dst.flat[_lanes(dst, repeats, *strides)[:, chosen].ravel()] = value


def _compact(dst, src, pattern, is_counted, count, params, _):
    _, repeats, source_stride, pattern_stride = params
    count = count if is_counted else 256 // src.itemsize
    rows = [src.ravel()[k * source_stride * 32 // src.itemsize :][:count] for k in range(repeats)]
    _put(
        dst,
        np.concatenate([x[_bits(pattern)[k * pattern_stride * 256 :][:count]] for k, x in enumerate(rows)]),
    )


def _rows(src, rows, pitch, cols):
    return _wide(src.ravel()[np.arange(rows)[:, None] * pitch + np.arange(cols)])


tile = SimpleNamespace(
    **{name.removeprefix("tile."): _from_record(op) for name, op in OPS.items() if op.reference},
    cast=lambda dst, src, mode, count: _put(dst, _ROUNDERS[mode](_wide(_first(src, count)))),
    broadcast=_broadcast,
    row_expand_mul=_by_row(np.multiply),
    row_expand_mul_experiment=_by_row(np.multiply),
    row_expand_sub_experiment=_by_row(np.subtract),
    row_expand_div_experiment=_by_row(np.divide),
    compare=_compare,
    select=_select,
    createvecindex=lambda dst, first: _put(dst, first + np.arange(dst.size)),
    arith_progression=lambda dst, first, step, count: _put(dst, first + step * np.arange(count)),
    transpose=lambda dst, src: _put(dst, src.T),
    gather=_gather,
    gather_mask=_gather_mask,
    sort=lambda dst, src, count: _put(dst, _sorted(src, count)[: dst.size]),
    topk=_topk,
    merge_sort=lambda dst, *lists: _put(dst, _merged(*lists)),
    sort32=_sort32,
    init_sort_buf=_init_sort_buf,
    wholereducesum=_whole(np.sum),
    wholereducemax=_whole(np.max, np.argmax),
    wholereducemin=_whole(np.min, np.argmin),
    block_reduce_sum=_by_block(np.sum),
    block_reduce_max=_by_block(np.max),
    block_reduce_min=_by_block(np.min),
    brcb=_brcb,
    brcb_experiment=_brcb,
    gatherb=_gatherb,
    bilinear_interpolation=_bilinear,
    fill_experiment=_fill_lanes,
    gathermask_experiment=_compact,
    reduce_sum_experiment=lambda dst, src, count: _put(dst, _wide(_first(src, count)).sum()),
    reduce_sum_mask_experiment=lambda dst, src, mask, repeats, stride: _put(
        dst, _rows(src, repeats, stride * 32 // src.itemsize, mask).sum()
    ),
    sum_experiment=lambda dst, src, params: _put(dst, _rows(src, *params).sum(1)),
)

_ROUNDERS = {
    "CAST_NONE": lambda x: x,
    "CAST_RINT": np.rint,
    "CAST_FLOOR": np.floor,
    "CAST_CEIL": np.ceil,
    "CAST_TRUNC": np.trunc,
    "CAST_ROUND": lambda x: np.trunc(x + np.copysign(0.5, x)),
}


def Parallel(*extents):
    return range(*extents) if len(extents) == 1 else itertools.product(*map(range, extents))


def if_then_else(condition, then, otherwise):
    return then if condition else otherwise


def cast(value, dtype):
    return np.asarray(value).astype(dtype)[()]


def alloc_var(dtype, init=0):
    return cast(init, dtype)


def __getattr__(name):
    """These would hide Python's own functions from the rest of this module."""
    try:
        return {"max": np.maximum, "min": np.minimum}[name]
    except KeyError:
        raise AttributeError(name) from None
