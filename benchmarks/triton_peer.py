"""The emulator's matmul beside Triton's interpreter, on the same tiles. Needs `pip install triton`."""

import os
import sys
from importlib.util import find_spec

if find_spec("triton") is None:
    print("Triton is not installed.")
    sys.exit()
os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton
import triton.language as tl
import workloads
from measuring import best_seconds, report


@triton.jit
def product(left, right, out, size: tl.constexpr):
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    cols = (tl.program_id(1) * 256 + tl.arange(0, 256))[None, :]
    total = tl.zeros((128, 256), tl.float32)
    for start in range(0, size, 64):
        depth = start + tl.arange(0, 64)
        total += tl.dot(
            tl.load(left + rows * size + depth[None, :]), tl.load(right + depth[:, None] * size + cols)
        )
    tl.store(out + rows * size + cols, total.to(tl.float16))


if __name__ == "__main__":
    size = 1024
    a, b, c = torch.randn(3, size, size).half()
    kernel = workloads.matmul(size, size, size)
    (ours,) = best_seconds(lambda: kernel(a, b))
    (theirs,) = best_seconds(lambda: product[size // 128, size // 256](a, b, c, size), rounds=2)
    torch.testing.assert_close(kernel(a, b), c, rtol=1e-2, atol=1e-2)
    report(
        "fp16 matmul, 1024^3",
        f"{ours * 1e3:.1f} ms",
        f"Triton's interpreter, {theirs * 1e3:.0f} ms",
        theirs / ours,
    )
