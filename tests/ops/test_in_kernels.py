"""Ops under hand-written flags and `threads=2`, and what they refuse."""

import numpy as np
import ops_rig
import pytest
import tilelang
import tilelang.language as T
from ops_rig import case

from ascendtile import Error
from ascendtile.diagnostics import KernelWarning


@pytest.fixture
def assorted(tile):
    def tiles(**shapes):
        return {name: tile(shape) for name, shape in shapes.items()}

    mask = tile((8, 8), "uint8", 0, 255)
    return [
        case("T.reduce_max(a, o)", **tiles(a=(16, 200), o=16)),
        case("T.reduce_min(a, o, clear=False)", **tiles(a=(6, 37), o=(6, 1))),
        case("T.reduce_max(a, o, 0)", **tiles(a=(16, 16), o=16)),
        case("T.reduce_max(a, o, real_shape=[4, 5])", **tiles(a=(8, 8), o=8)),
        case("T.tile.broadcast(o, a)", **tiles(o=(16, 16), a=16)),
        case("T.tile.broadcast(o, a)", **tiles(o=(16, 24), a=(16, 1))),
        case("T.tile.row_expand_mul(o, o, a)", **tiles(o=(16, 24), a=16)),
        case("T.tile.silu(o, a)", ulps=3, floor=0.01, **tiles(o=(4, 50), a=(4, 50))),
        case("T.tile.compare(k, a, 0, 'GT')", k=mask, **tiles(a=(8, 64))),
        case("T.tile.compare(k, a, 0, 'GT')", k=mask, **tiles(a=(2, 20))),
        case("T.tile.select(a, k, a, 1, 'VSEL_TENSOR_SCALAR_MODE')", k=mask, **tiles(a=(8, 64))),
        case("T.tile.select(a, k, a, 1, 'VSEL_TENSOR_SCALAR_MODE')", k=mask, **tiles(a=(8, 32))),
        case("T.tile.createvecindex(o, 5)", **tiles(o=(4, 50))),
        case("T.tile.transpose(o, a)", **tiles(o=(24, 40), a=(40, 24))),
        case("T.tile.topk(o, a, 10, 150)", **tiles(o=20, a=160)),
        case("T.tile.gather_mask(o, a, 'P1010')", **tiles(o=(2, 32), a=(2, 64))),
    ]


def test_flags_that_name_only_the_vector_pipe_suffice(check, assorted):
    check(assorted, by_hand=True)


def test_rows_shared_between_the_vector_cores(check, assorted):
    check(assorted, threads=2)


def test_a_count_stops_at_the_end_of_a_buffer(check, tile):
    with pytest.warns(KernelWarning, match="run past"):
        check(
            [
                case(
                    "for i in range(4):\n    T.tile.clamp(o[i, :], a[i, :], 0, 1, 999)",
                    o=tile((4, 8)),
                    a=tile((4, 8)),
                )
            ]
        )


def test_a_parallel_copy_to_the_cube_stops_at_the_end_of_its_buffer(tile):
    @T.prim_func
    def square(A: T.Tensor((32, 64), "float16"), C: T.Tensor((32, 32), "float32")):
        with T.Kernel(1, is_npu=True):
            a, c = T.alloc_L1((32, 32), "float16"), T.alloc_L0C((32, 32), "float32")
            for i, j in T.Parallel(32, 64):
                a[i, j] = A[i, j]
            T.gemm_v0(a, a, c, init=True)
            T.copy(c, C)

    with pytest.warns(KernelWarning, match="larger than a buffer"):
        kernel = tilelang.compile(square, out_idx=[1])
    whole = tile((32, 64), "int32")
    np.testing.assert_array_equal(kernel(whole.astype(np.float16)), whole[:, :32] @ whole[:, :32])


def test_flushing_the_data_cache():
    @T.prim_func
    def store(A: T.Tensor((16,), "int32")):
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            if vid == 0:
                A[3] = 7
                T.tile.datacachecleanandinvalid_experiment(A, "ENTIRE_DATA_CACHE", "CACHELINE_OUT")

    kernel, values = tilelang.compile(store), np.zeros(16, np.int32)
    kernel(values)
    assert values[3] == 7 and "CacheLine::ENTIRE_DATA_CACHE" in kernel.get_kernel_source()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T.reduce_sum(a, v, 2)", "cannot reduce axis 2"),
        ("T.reduce_sum(v, a)", "the source comes first"),
        ("T.reduce_sum(a, v, real_shape=[9, 9])", "does not fit"),
        ("T.reduce_sum(a, v, -1, True, False)", "once each"),
        ("T.reduce_sum(k, v)", "does not take uint32"),
        ("T.tile.broadcast(a, v[:5])", "cannot broadcast"),
        ("T.tile.row_expand_mul(a, a, v[:3])", "for each of 8 rows"),
        ("T.tile.compare(v[:1], a, a, 'LT')", "the op needs 32"),
        ("T.tile.compare(v, a, a, 'less')", "unknown comparison"),
        ("T.tile.select(a, v[:1], a, a, 'VSEL_TENSOR_TENSOR_MODE')", "fewer bits"),
        ("T.tile.transpose(a[:, :16], a)", "transposed"),
        ("T.tile.gather(a, a, a, 0)", "must be uint32"),
        ("T.tile.gather_mask(a, a, 'P11')", "unknown pattern"),
        ("T.tile.sort(v, a, 8)", "the op needs 16"),
        ("T.tile.sort32(a, v, k)", "runs of 32"),
        ("T.tile.brcb(a, v, 2, 1, 8)", "reach past"),
    ],
)
def test_refusals_name_the_line_and_the_cause(text, message, tile, tmp_path):
    with pytest.raises(Error, match=message) as refusal:
        ops_rig.build([case(text, a=tile((8, 32)), v=tile(8), k=tile((8, 32), "uint32"))], tmp_path)
    assert refusal.value.span.text.startswith(text.partition("(")[0])
    assert isinstance(refusal.value, ValueError) or "axis" not in message
