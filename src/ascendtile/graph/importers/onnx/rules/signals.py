"""Fourier transforms, as products with constant matrices. The last axis has the real and imaginary parts."""

from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.opdef import dims

from ..arrays import dtype_of, on_chip, type_of
from ..building import Builder
from .table import rule


def _waves(given: int, made: int, length: int) -> tuple[Any, Any]:
    """The cosines and the sines of a transform, with exact zeros where those belong."""
    angles = 2 * np.pi * (np.outer(np.arange(given), np.arange(made)) % length) / length
    return np.round(np.cos(angles), 14), np.round(np.sin(angles), 14)


def _transformed(b: Builder, x: Any, length: int, is_inverse: bool, is_onesided: bool) -> Any:
    """Along the last axis but one. A real signal has a one-sided spectrum."""
    *batch, size, parts = x.shape
    half = length // 2 + 1
    given = min(dims.fixed(size), half if is_inverse and is_onesided else length)
    made = half if is_onesided and not is_inverse else length
    b.reserve(96 * given * made)
    cosines, sines = _waves(given, made, length)
    sines = sines if is_inverse else -sines
    matrix = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 3, 1)[:, : dims.fixed(parts)]
    if is_inverse and is_onesided:
        # Each frequency but the first and the middle one also stands for its mirror image.
        matrix = matrix[..., :1] * np.where(2 * np.arange(given) % length == 0, 1, 2)[:, None, None, None]
    rows = b.reshape(b.slice(b.widened(x), -2, 0, given), (dims.product(batch), given * parts))
    y = b.op("MatMul", rows, matrix.reshape(given * parts, -1).astype("float32"))
    return b.cast(
        b.reshape(b.op("Div", y, length) if is_inverse else y, (*batch, *matrix.shape[2:])), type_of(x)
    )


@rule("DFT")
def fourier(
    b: Builder,
    x: Any,
    length: Any = None,
    given: Any = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Any:
    rank = len(x.shape)
    (at,) = b.axes(given if given is not None else [axis if b.opset < 20 else -2], rank)
    size = dims.fixed(x.shape[at])
    if length is not None:
        length = b.number(length, "dft_length")
    else:
        length = 2 * (size - 1) if inverse and onesided else size
    order = list(range(rank))
    order[at], order[-2] = order[-2], order[at]
    return b.transpose(_transformed(b, b.transpose(x, order), length, bool(inverse), bool(onesided)), order)


@rule("STFT")
def short_time_fourier(
    b: Builder, x: Any, hop: Any, window: Any = None, length: Any = None, *, onesided: int = 1
) -> Any:
    step = b.number(hop, "frame_step")
    if window is not None:
        size = dims.fixed(window.shape[0])
    else:
        size = dims.fixed(x.shape[1] if length is None else b.size(length, "frame_length"))
    count = ir.simplify((x.shape[1] - size) // step + 1)
    places = b.op("Add", b.op("Mul", b.iota(count, 0, 2), step), b.iota(size))
    frames = b.op("Gather", b.widened(x), places, axis=1)
    frames = frames if window is None else b.op("Mul", frames, b.along(b.widened(window), 0, 2))
    return b.cast(_transformed(b, frames, size, False, bool(onesided)), type_of(x))


@rule("MelWeightMatrix")
def mel_weights(b: Builder, *operands: Any, output_datatype: int = 1) -> Any:
    """A triangle for each band, between edges that are evenly spaced in mels."""
    names = "num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz", "upper_edge_hertz"
    bands, length, rate, *limits = (b.number(*it) for it in zip(operands, names, strict=True))
    b.reserve(64 * (length // 2 + 1) * (bands + 2))
    low, high = (np.log1p(float(it) / 700) for it in limits)
    edges = (length + 1) * 700 * np.expm1(np.linspace(low, high, bands + 2, endpoint=False)) // rate
    start, peak, end, bins = edges[:-2], edges[1:-1], edges[2:], np.arange(length // 2 + 1)[:, None]
    rising, falling = (bins - start) / np.maximum(peak - start, 1), (end - bins) / np.maximum(end - peak, 1)
    weights = np.select([bins < peak, bins > peak], [rising, falling], 1.0)
    return np.maximum(weights, 0).astype(on_chip(dtype_of(output_datatype)))
