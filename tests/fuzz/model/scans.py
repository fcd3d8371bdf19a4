"""The meaning of running sums, reductions of magnitudes, and top-k of each row."""

from functools import partial

import numpy as np

from . import ops
from .tiles import is_float, require


def _terms(tile, padding=None):
    """The tile with all its axes. With `padding`, that value stands for what pads a tail."""
    values = tile.read().astype(np.float64 if is_float(tile.dtype) else np.int64)
    return (values if padding is None else np.where(tile.padding, padding, values)).reshape(tile.extents)


def _cumsum(src, dst, dim, reverse):
    dst, terms, padding = dst or src, _terms(src, 0 if reverse else None), src.padding
    sums = np.flip(np.flip(terms, dim).cumsum(dim), dim) if reverse else terms.cumsum(dim)
    if is_float(dst.dtype):
        ops.require_exact([terms], abs(terms).sum(dim), np.dtype("float32"))
    require(not padding.any(), "what a tail's padding sums to is open")
    dst.write(sums.astype(np.float32 if is_float(dst.dtype) else dst.dtype).reshape(dst.shape))


def _reduce_magnitudes(function, src, out, dim, clear):
    terms = np.moveaxis(abs(_terms(src, 0)), dim, -1)
    if not clear:
        terms = np.hstack([terms, _terms(out).reshape(-1, 1)])
    if function is np.sum:
        ops.require_exact([terms], abs(terms).sum(1), out.dtype)
    out.write(function(terms, 1).squeeze())


def _topk(dst, src, best, count, dim=None):
    if dim is None:
        return ops.TILE_OPS["topk"](dst, src, best, count)
    scores = _terms(src, -np.inf)[:, :count]
    order = np.argsort(-scores, 1, kind="stable")[:, :best]
    return dst.write(np.stack([np.take_along_axis(scores, order, 1), order], -1).reshape(dst.shape))


TILE_OPS = {"topk": _topk}
FUNCTIONS = {
    "cumsum": _cumsum,
    "reduce_abssum": partial(_reduce_magnitudes, np.sum),
    "reduce_absmax": partial(_reduce_magnitudes, np.max),
}
