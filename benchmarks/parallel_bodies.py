"""The predicted time of plain `T.Parallel` bodies, against the best that we can write with tile ops.

Each kernel streams tiles of `x` through one core, into `y`. The hand-written one gets its fixed masks and
tables from the host, and both must give the same result. A pattern on the command line picks forms by name.
"""

import importlib.util
import re
import statistics
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import tilelang
from parallel_forms import FORMS

from ascendtile import KernelWarning

TILES = 12
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}
KERNEL = """
import tilelang.language as T
shape, dtype, work = {shape}, {dtype!r}, {work!r}
R, C = shape[-2:]
EACH, SCALAR = "VSEL_TENSOR_TENSOR_MODE", "VSEL_TENSOR_SCALAR_MODE"
@T.prim_func
def main(X: T.Tensor(({tiles}, *shape), dtype), {tensors}Y: T.Tensor(({tiles}, *shape), dtype)):
    with T.Kernel(1, threads=1):
{before}
        for n in range({tiles}):
{body}
"""


def operands(form, dtype, work):
    rng, (*_, rows, cols) = np.random.default_rng(0), form.shape
    shapes = {"z": form.shape, "u": rows, "v": cols}
    found = {name: rng.uniform(0.5, 2, shape).astype(DTYPES[dtype]) for name, shape in shapes.items()}
    indices = {"order": rng.permutation(cols), "rows": rng.permutation(rows)}
    indices |= {"ends": rng.integers(0, cols, rows), "k": rng.integers(0, cols, form.shape)}
    found |= {name: index.astype(np.int32) for name, index in indices.items()}
    places = dict(
        zip("hij"[-len(form.shape) :], np.indices(form.shape), strict=True), R=rows, C=cols, **found
    )
    for name, table in form.tables.items():
        values = np.broadcast_to(eval(table, places), form.shape)
        if name.startswith("mask"):
            found[name] = np.packbits(values, bitorder="little")
        elif name.startswith("offsets"):
            found[name] = (values * found["z"].itemsize).astype(np.uint32)
        else:
            found[name] = values.astype(DTYPES[work])
    return found


def source(form, text, dtype, work, fixed):
    """`a` and `b` are tiles to work in, and `bits` is a mask. `xw` is `x` in the dtype `work`."""
    before = [
        f"{name} = T.alloc_ub({it.shape}, {it.dtype.name!r})\nT.copy({name}_, {name})"
        for name, it in fixed.items()
    ]
    before += [f"{name} = T.alloc_ub(shape, dtype)" for name in "xy"]
    before += [f"{name} = T.alloc_ub(shape, work)" for name in "ab"]
    before += ["bits = T.alloc_ub(R * C // 8, 'uint8')"]
    whole = ", ".join(":" * len(form.shape))
    body = [f"T.copy(X[n, {whole}], x)", text]
    for name in sorted(set(re.findall(r"\b([xyzuv])w\b", text))):
        if work == dtype:
            before.append(f"{name}w = {name}")
            continue
        before.append(f"{name}w = T.alloc_ub({name}.shape, work)")
        place, at = (body, 1 + (name == "y") * len(body)) if name in "xy" else (before, len(before))
        place.insert(at, "T.copy(yw, y)" if name == "y" else f"T.copy({name}, {name}w)")
    return KERNEL.format(
        shape=form.shape,
        dtype=dtype,
        work=work,
        tiles=TILES,
        tensors="".join(f"{name}_: T.Tensor({it.shape}, {it.dtype.name!r}), " for name, it in fixed.items()),
        before=textwrap.indent("\n".join(before), " " * 8),
        body=textwrap.indent("\n".join([*body, f"T.copy(y, Y[n, {whole}])"]), " " * 12),
    )


def predicted(form, text, dtype, folder):
    """The kernel's time, and its result."""
    work = "float32" if dtype == "bfloat16" else dtype
    fixed = {
        name: it for name, it in operands(form, dtype, work).items() if re.search(rf"\b{name}w?\b", text)
    }
    path = Path(folder, f"kernel_{len(list(Path(folder).glob('*.py')))}.py")
    path.write_text(source(form, text, dtype, work, fixed))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    kernel = tilelang.compile(module.main, out_idx=-1)
    x = np.random.default_rng(1).uniform(-3, 3, (TILES, *form.shape)).astype(DTYPES[dtype])
    return kernel.profile(x, *fixed.values()).time_us, kernel(x, *fixed.values()).astype(np.float32)


def ratio(name, form, dtype, folder):
    counters = ", ".join("hij"[-len(form.shape) :])
    loop = f"for {counters} in T.Parallel(*{form.range}):\n{textwrap.indent(form.plain, '    ')}"
    with warnings.catch_warnings():
        warnings.simplefilter("error", KernelWarning)  # A scalar loop would draw one.
        ours, result = predicted(form, loop, dtype, folder)
    theirs, expected = predicted(form, form.by_hand, dtype, folder)
    np.testing.assert_allclose(result, expected, rtol=2e-2, atol=2e-2, err_msg=name)
    return ours, theirs


if __name__ == "__main__":
    ratios = []
    print(f"{'predicted us: plain / by hand':<30}" + "".join(f"{dtype:>24}" for dtype in DTYPES))
    with tempfile.TemporaryDirectory() as folder:
        for name, form in FORMS.items():
            if re.search("".join(sys.argv[1:2]), name):
                times = [ratio(name, form, dtype, folder) for dtype in DTYPES]
                ratios += [ours / theirs for ours, theirs in times]
                print(
                    f"{name:<30}" + "".join(f"{a:>10.1f} /{b:>6.1f} {a / b:>5.2f}" for a, b in times),
                    flush=True,
                )
    mean = statistics.geometric_mean(ratios)
    print(f"{len(ratios)} kernels: geometric mean {mean:.2f}, worst {max(ratios):.2f}")
