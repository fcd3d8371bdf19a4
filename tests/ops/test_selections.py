"""`compare` and `select`, where the chip's instructions do less, or touch more, than they seem to."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused, whole_numbers

KB = 1024


def rectifier(address, use, mode="VSEL_TENSOR_SCALAR_MODE"):
    """`held` has 4 KB at `address`. `use` says when it is written and read."""

    @T.prim_func
    def main(X: T.Tensor(1024, "float32"), Y: T.Tensor((3, 2, 1024), "float32")):
        with T.Kernel(1, threads=1):
            held, x, y = (T.alloc_ub(1024, "float32") for _ in "hxy")
            bits = T.alloc_ub(128, "uint8")
            T.annotate_address({held: address})
            T.copy(X, held)
            for iteration in range(3):
                T.copy(X, x)
                if use == "within an iteration":
                    T.copy(X, held)
                if use in ("within an iteration", "in the next iteration"):
                    T.copy(held, Y[iteration, 1, :])
                T.tile.compare(bits, x, 0, "GT")
                T.tile.fill(y, 0)
                other = 0 if "SCALAR" in mode else y
                T.tile.select(y, bits, held if use == "as a source" else x, other, mode)  # here
                T.copy(y, Y[iteration, 0, :])
                if use == "afterwards":
                    T.copy(held, Y[iteration, 1, :])

    return tilelang.compile(main, out_idx=1)


@pytest.mark.parametrize("use", ["afterwards", "in the next iteration", "as a source"])
@pytest.mark.parametrize("address", [181 * KB, 184 * KB, 188 * KB])
def test_select_refuses_to_overwrite_a_pinned_buffer(address, use):
    with refused("overflow", "whose contents are still needed"):
        rectifier(address, use)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("address", "use"), [(184 * KB, "within an iteration"), (180 * KB, "afterwards")])
def test_select_may_overwrite_what_is_dead(address, use):
    x = whole_numbers(1024)
    np.testing.assert_array_equal(rectifier(address, use)(x), [[np.maximum(x, 0), x]] * 3)


def test_a_selection_uses_every_bit_of_the_comparison_before_it():
    x = whole_numbers(1024)
    np.testing.assert_array_equal(rectifier(0, "afterwards", "VSEL_CMPMASK_SPR")(x)[0, 0], np.maximum(x, 0))


def comparison(dtype, mode):
    @T.prim_func
    def main(X: T.Tensor(64, dtype), Bits: T.Tensor(8, "uint8")):
        with T.Kernel(1, threads=1):
            x, bits = T.alloc_ub(64, dtype), T.alloc_ub(8, "uint8")
            T.copy(X, x)
            T.tile.compare(bits, x, 1, mode)  # here
            T.copy(bits, Bits)

    return tilelang.compile(main, out_idx=1, pass_configs={"tl.ascend_auto_sync": True})


@pytest.mark.parametrize("mode", ["NE", "LT", "GE"])
def test_an_order_of_int32_is_refused_for_upstreams_build(monkeypatch, mode):
    monkeypatch.setenv("ASCENDTILE_DEFAULTS", "upstream")
    with refused("illegal", 'would test int32 for "EQ"'):
        comparison("int32", mode)


@pytest.mark.parametrize(("dtype", "mode", "test"), [("int32", "EQ", np.equal), ("float32", "LT", np.less)])
def test_what_upstreams_build_compares_rightly_is_taken(monkeypatch, dtype, mode, test):
    monkeypatch.setenv("ASCENDTILE_DEFAULTS", "upstream")
    x = whole_numbers(64, dtype=dtype)
    np.testing.assert_array_equal(comparison(dtype, mode)(x), np.packbits(test(x, 1), bitorder="little"))
