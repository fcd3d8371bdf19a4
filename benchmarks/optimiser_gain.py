"""The predicted time of plain kernels, against the unoptimised build and the roofline limit."""

import numpy as np
import tilelang

from ascendtile.kernels.attention import flash_attention_kernel
from ascendtile.kernels.elementwise import elementwise_kernel
from ascendtile.kernels.indexer import indexer_kernel
from ascendtile.kernels.matmul import matmul_kernel
from ascendtile.kernels.sparse_attention import sparse_attention_kernel


def halves(*shapes):
    return [np.zeros(shape, np.float16) for shape in shapes]


SQUARE, LINE = (8192, 8192), (1, 8192 * 8192)
PICKS = np.random.default_rng(0).integers(0, 2560, (48, 2048), np.int32)
DRAINED = [(4096, 4096, 256), (3072, 4096, 512), (4096, 4096, 1024), (4096, 4096, 4096)]
"""Products whose tiles of 128 by 256 fill L0C."""
CASES = {
    "matmul, 8192^3": (
        matmul_kernel,
        (8192, 8192, 8192, 128, 256, 256, "float16", True),
        halves(SQUARE, SQUARE),
    ),
    "add, 8192^2": (elementwise_kernel, (lambda x, y: x + y, LINE, LINE, "float16"), halves(LINE, LINE)),
    "flash attention": (
        flash_attention_kernel,
        (6, 4096, 4096, 128, None, None, 0.088),
        halves(*[(6, 4096, 128)] * 3),
    ),
    "  passed as float16": (
        flash_attention_kernel,
        (6, 4096, 4096, 128, None, None, 0.088, False, "float16", 1, "float16"),
        halves(*[(6, 4096, 128)] * 3),
    ),
    "sparse attention": (
        sparse_attention_kernel,
        (1, 48, 128, 2560, 2048, 576, 512, None, None, 0.042),
        [*halves((48, 128, 576), (1, 2560, 576)), PICKS],
    ),
    "lightning indexer": (
        indexer_kernel,
        (2, 512, 32, 4096, 1024, 64, 128, 2048, False),
        [*halves((2, 512 * 32, 64), (2, 4096, 64)), np.zeros((2, 512, 32), np.float32)],
    ),
}

if __name__ == "__main__":
    print(f"{'predicted':<20}{'us':>10}{'unoptimised':>13}{'gain':>7}{'of roofline':>13}")
    for name, (factory, sizes, arguments) in CASES.items():
        func, flags = factory.__wrapped__(*sizes), factory(*sizes).compile_flags.words
        fast, plain = (
            tilelang.compile(
                func, out_idx=-1, pass_configs={"ascendtile.optimise": on}, compile_flags=flags
            ).profile(*arguments)
            for on in (True, False)
        )
        gain, share = plain.time_us / fast.time_us, fast.roofline.time_us / fast.time_us
        print(f"{name:<20}{fast.time_us:>10.1f}{plain.time_us:>13.1f}{gain:>7.2f}{share:>13.2f}", flush=True)
    print(f"\n{'M, N, K':<20}{'us':>10}{'no unit flags':>15}{'gain':>7}")
    for m, n, k in DRAINED:
        func = matmul_kernel.__wrapped__(m, n, k, 128, 256, 256)
        fast, plain = (
            tilelang.compile(func, out_idx=-1, pass_configs={"ascendtile.overlap_drain": on})
            .profile(*halves((m, k), (k, n)))
            .time_us
            for on in (True, False)
        )
        print(f"{(m, n, k)!s:<20}{fast:>10.1f}{plain:>15.1f}{plain / fast:>7.2f}", flush=True)
