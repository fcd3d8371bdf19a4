"""A kernel's own flags for BiSheng, upstream's later switches, and its keyword `tmp`."""

import ctypes

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from npu_standin import NpuStandin

import ascendtile
from ascendtile.device.npu import Npu
from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.toolchain.compile_flags import CompileFlags

X = np.arange(64, dtype=np.float32)


@T.prim_func
def quadruple(X: T.Tensor((64,), "float32"), Y: T.Tensor((64,), "float32")):
    """It leaves the order of its two vector ops to BiSheng."""
    with T.Kernel(1, threads=1):
        x = T.alloc_ub(64, "float32")
        T.copy(X, x)
        T.barrier_all()
        T.tile.add(x, x, x)
        T.tile.add(x, x, x)
        T.barrier_all()
        T.copy(x, Y)


@pytest.mark.parametrize(
    ("flags", "configs", "races"),
    [
        ("-O3 --cce-auto-sync=off", {}, True),
        (["--cce-auto-sync=off", "--cce-auto-sync"], {}, False),
        (["--cce-auto-sync=off"], {"tl.ascend_auto_sync_vs": True}, False),
        (["--cce-auto-sync=off"], {"tl.ascend_auto_sync": True, "tl.ascend_tail_mask": True}, False),
    ],
)
def test_the_checker_follows_bishengs_sync(flags, configs, races):
    kernel = tilelang.jit(quadruple, out_idx=-1, pass_configs=configs, compile_flags=flags)
    with ascendtile.checking() as findings:
        got = kernel(X)
    assert bool(findings) == races
    assert races or (got == 4 * X).all()


def test_macros_reach_the_emulators_build():
    kernel = tilelang.compile(quadruple, compile_flags=["-D call=renamed", "--cce-enable-print"], build=False)
    path = kernel.device.build(kernel.get_kernel_source(), DEFAULT_CHIP, kernel.compile_flags)
    assert hasattr(ctypes.CDLL(str(path)), "renamed")


def test_flags_reach_bisheng_as_text_and_key_the_cache(tmp_path, monkeypatch):
    standin, source = NpuStandin(tmp_path, monkeypatch), tilelang.engine.lower(quadruple).kernel_source
    flags = ["-O3", "-DNOTE=$(id);`id`"]
    paths = [Npu().build(source, DEFAULT_CHIP, CompileFlags.read(given)) for given in (None, flags, flags)]
    assert paths[0] != paths[1] == paths[2]
    arguments = standin.builds[-1].arguments
    assert arguments.index("-O2") < arguments.index(flags[0]) == arguments.index(flags[1]) - 1


@pytest.mark.parametrize("flags", [3, ["-O3", None], "-D", "--cce-auto-sync=maybe", "-include x.h", "-O\0"])
def test_bad_flags_are_refused(flags):
    with pytest.raises(ascendtile.Error) as caught:
        tilelang.compile(quadruple, compile_flags=flags)
    assert caught.value.kind == "config"


def test_an_arena_changes_nothing_and_takes_no_room():
    def source(has_arena):
        @T.prim_func
        def main(Y: T.Tensor((128,), "float32")):
            with T.Kernel(1, threads=1):
                values, pairs, arena = (
                    T.alloc_ub(64, "float32"),
                    T.alloc_ub(128, "float32"),
                    T.alloc_ub(2**20, "uint8"),
                )
                tmp = arena[32:] if has_arena else None
                T.tile.arith_progression(values, 0, 1, None if has_arena else 64)
                T.tile.sort(pairs, values, 64, tmp=tmp)
                T.reduce_sum(pairs, values[:1], tmp=tmp)
                T.copy(pairs, Y, tmp=tmp)

        return tilelang.engine.lower(main).kernel_source

    assert source(True) == source(False)
