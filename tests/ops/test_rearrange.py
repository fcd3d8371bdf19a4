"""`tile.rearrange`, which only passes write, against NumPy's `as_strided`."""

import numpy as np
import pytest
from ops_rig import build, case, random

from ascendtile.language import calls, tile
from ascendtile.ops.parallel import rearrange

DTYPES = ["float32", "float16", "float32", "bfloat16", "int32", "int16", "int8", "uint8", "int64"]


@pytest.fixture(autouse=True)
def callable_by_name(monkeypatch):
    monkeypatch.setattr(tile, "rearrange", calls._function(rearrange), raising=False)


def affine(rng, dtype, extents, dst, src, starts=(0, 0), late=()):
    """The steps and the starts count elements. What `late` names is known only at run time."""
    numbers = {f"n{at}": extent for at, extent in enumerate(extents)} | {"p": starts[0], "q": starts[1]}
    text = {name: str(value) for name, value in numbers.items()}
    text |= {name: f"T.min({name}, {numbers[name] + 3})" if name[0] == "n" else name for name in late}
    counts = [text[f"n{at}"] for at in range(len(extents))]
    tiles, windows, strided = {}, [], []
    for name, steps, start in (("y", dst, "p"), ("x", src, "q")):
        pairs = list(zip(extents, steps, strict=True))
        size = numbers[start] + 1 + sum(max(n - 1, 0) * abs(step) for n, step in pairs)
        tiles[name] = (
            random(rng, (size,), dtype, -(10**6), 10**6) if "int" in dtype else random(rng, (size,), dtype)
        )
        span = " + ".join(f"({n} - 1) * {abs(step)}" for n, step in zip(counts, steps, strict=True))
        windows.append(f"{name}[{text[start]}:{text[start]} + {span} + 1]")
        first = numbers[start] + sum(max(n - 1, 0) * max(-step, 0) for n, step in pairs)
        strides = tuple(step * tiles[name].itemsize for step in steps)
        raw = f"{name}.view('u{tiles[name].itemsize}')"
        strided.append(f"np.lib.stride_tricks.as_strided({raw}[{first}:], {tuple(extents)}, {strides})")
    steps = [tuple((step,) for step in side) for side in (dst, src)]
    rest = "".join(f"{count}, " for count in counts[1:])
    call = f"T.tile.rearrange({', '.join(windows)}, {counts[0]}, ({rest}), {steps[0]}, {steps[1]})"
    return case(
        call, meaning="{}[...] = {}".format(*strided), **tiles, **{name: numbers[name] for name in late}
    )


FORMS = {
    "x[i, 2*j+1]": ((32, 64), (64, 1), (128, 2), (0, 1)),
    "x[i, 4*j+2] of a window": ((32, 16), (32, 1), (96, 4), (0, 2)),
    "x[i, C-1-j]": ((32, 128), (128, 1), (128, -1)),
    "x[R-1-i, j]": ((64, 32), (32, 1), (-32, 1)),
    "x[i, j^1]": ((32, 64, 2), (128, 2, 1), (128, 2, -1)),
    "s[i, j//32]": ((32, 4, 32), (128, 32, 1), (4, 1, 0)),
    "s[i, j//2]": ((32, 64, 2), (128, 2, 1), (64, 1, 0)),
    "x[i, j%64]": ((32, 2, 64), (128, 64, 1), (64, 0, 1)),
    "x[j, i]": ((64, 64), (64, 1), (1, 64)),
    "x[j, i], ragged": ((50, 70), (80, 1), (1, 64)),
    "x[j, i] of three channels": ((1024, 3), (3, 1), (1, 1024)),
    "x[i, i]": ((64,), (1,), (65,)),
    "x[i + j]": ((32, 128), (128, 1), (1, 1)),
    "x[i, j+1]": ((32, 128), (128, 1), (144, 1), (0, 1)),
    "c[a, k]": ((4, 16, 64), (1024, 64, 1), (64, 0, 1)),
    "x[a, c, b]": ((4, 32, 32), (1024, 32, 1), (1024, 1, 32)),
    "s[i] over narrow rows": ((1024, 3), (3, 1), (1, 0)),
    "c[j] over narrow rows": ((256, 13), (13, 1), (0, 1)),
    "padding rows": ((64, 100), (112, 1), (100, 1)),
    "packing rows": ((256, 13), (13, 1), (16, 1)),
    "y[i, 2*j+1]": ((32, 64), (128, 2), (64, 1), (1, 0)),
    "y[i, 3*j]": ((32, 64), (192, 3), (64, 1)),
    "y[i, 3]": ((128,), (32,), (1,), (3, 0)),
}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_common_forms(check, rng, dtype):
    check(affine(rng, dtype, *form) for form in FORMS.values())


def test_regular_forms_need_neither_gather_nor_scalars(rng, tmp_path):
    irregular = ("x[j, i], ragged", "c[j] over narrow rows")
    cases = [affine(rng, "float32", *form) for name, form in FORMS.items() if name not in irregular]
    source = build(cases, tmp_path)[1].get_kernel_source()
    assert "TransDataTo5HD" in source and "::Gather(" not in source and "SetValue" not in source


def layout(rng, extents, is_source):
    """Steps as slicing, flipping, permuting and broadcasting an array give them."""
    steps, stride = [0] * len(extents), int(rng.choice([1, 1, 1, 1, 2, 2, 3, 4, 8]))
    for at in rng.permutation(len(extents)) if rng.random() < 0.3 else reversed(range(len(extents))):
        if is_source and rng.random() < 0.2:
            steps[at] = int(rng.random() < 0.2)
            continue
        steps[at] = -stride if rng.random() < 0.15 else stride
        stride *= max(extents[at], 1)
        stride = int(rng.choice([stride, stride, -(-stride // 32) * 32, stride + rng.integers(9)]))
    return steps


def drawn(rng):
    while True:
        extents = [
            int(n)
            for n in rng.choice([1, 2, 2, 3, 4, 8, 13, 16, 32, 40, 64, 100, 300, 2100], rng.integers(1, 5))
        ]
        dst, src = layout(rng, extents, False), layout(rng, extents, True)
        dtype = str(rng.choice(DTYPES))
        most = 3000 if dtype == "int64" else 9000
        if all(np.dot(extents, np.abs(steps)) < most for steps in (dst, src)):
            break
    starts = [int(rng.choice([0, 0, 0, 1, 32, rng.integers(40)])) for _ in range(2)]
    names = [*(f"n{at}" for at in range(len(extents))), "p", "q"]
    late = [name for name in names if rng.random() < 0.4] if rng.random() < 0.3 else []
    return affine(rng, dtype, extents, dst, src, starts, late)


@pytest.mark.parametrize("seed", range(2))
def test_random_copies(check, seed):
    rng = np.random.default_rng(seed)
    check(drawn(rng) for _ in range(30))
