"""Arguments, caching, ahead-of-time use, the commands, and the path to an NPU."""

import ctypes
import itertools
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from click.testing import CliRunner
from kernel_rig import whole_numbers
from npu_standin import NpuStandin

import ascendtile
from ascendtile.cli.main import main as command
from ascendtile.device import emulator
from ascendtile.kernels import elementwise

EXAMPLES = Path(__file__).parents[2] / "examples"
SHIFT = 1


@tilelang.jit(out_idx=[-1])
def shifted(width=32):
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor((n, width), "float32"), scale: T.float32, Y: T.Tensor((n, width), "float32")):
        with T.Kernel(T.ceildiv(n, 2)) as (cid, vid):
            for j in T.Parallel(width):
                Y[cid * 2 + vid, j] = X[cid * 2 + vid, j] * scale + SHIFT

    return main


def test_results_are_of_the_arguments_kind():
    x = whole_numbers(101, 32)
    np.testing.assert_array_equal(shifted()(x, 2), x * 2 + 1)
    assert torch.equal(shifted()(torch.from_numpy(x).npu(), torch.tensor(3.0)), torch.from_numpy(x * 3 + 1))
    assert shifted()(x[:0], 2).shape == (0, 32)
    np.testing.assert_array_equal(shifted()(x.ravel(), 2, symbols={"n": 7}), x[:7] * 2 + 1)


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        ((np.zeros((4, 32), np.float32),), r"main\(X, scale\) is given 1 argument"),
        ((np.zeros((4, 32), np.float16), 1), "X must be float32, but is float16"),
        ((np.zeros((32, 4), np.float32).T, 1), "X is not contiguous"),
        (([1, 2], 1), "X must be a torch tensor or a NumPy array"),
        ((np.zeros((4, 32), np.float32), "1"), "scale must be a float32 number"),
        ((np.zeros((4, 16), np.float32), 1), "wrong pitch"),
    ],
)
def test_bad_arguments(arguments, match):
    with pytest.raises(ascendtile.Error, match=match):
        shifted()(*arguments)


def test_a_factory_is_remembered_until_something_that_it_reads_changes(monkeypatch):
    first, x = shifted(), whole_numbers(4, 32)
    assert shifted() is first and shifted(64) is not first
    monkeypatch.setitem(globals(), "SHIFT", 5)
    np.testing.assert_array_equal(shifted()(x, 1), x + 5)


def test_two_variants_link_into_one_library(tmp_path):
    for width in (8, 16):
        with tilelang.tvm.transform.PassContext(config={"tl.ascend_auto_sync": True}):
            source = tilelang.engine.lower(shifted.__wrapped__(width)).kernel_source
        (tmp_path / f"{width}.cpp").write_text(source.replace("void call(", f"void call_{width}("))
    build = [sys.executable, "-m", "ascendtile", "cc", "-shared", "8.cpp", "16.cpp", "-o", "both.so"]
    subprocess.run(build, cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "both.so"))
    for width in (8, 16):
        x, y = whole_numbers(5, width), np.zeros((5, width), np.float32)
        library[f"call_{width}"](x.ctypes, ctypes.c_float(2), y.ctypes, ctypes.c_int64(5), None)
        np.testing.assert_array_equal(y, x * 2 + 1)


def test_the_same_source_goes_to_bisheng_and_runs_on_torchs_stream(tmp_path, monkeypatch):
    emulated, x = shifted(), whole_numbers(6, 32)
    npu = NpuStandin(tmp_path, monkeypatch)
    npu.add_tensors()
    kernel = shifted()
    result = npu.run(lambda: kernel(torch.from_numpy(x).npu(), 2))
    assert result.device.type == "npu" and torch.equal(result.cpu(), torch.from_numpy(x * 2 + 1))
    assert [build.source for build in npu.builds] == [emulated.get_kernel_source()]
    assert "--npu-arch=dav-2201" in npu.builds[0].arguments


def test_do_bench_says_what_it_times(capsys, monkeypatch):
    # Each reading of this clock is 2 ms after the last.
    monkeypatch.setattr(emulator, "time", SimpleNamespace(perf_counter=itertools.count(0, 0.002).__next__))
    emulator._say_which_time.cache_clear()
    assert tilelang.profiler.do_bench(lambda: None, quantiles=[0.1, 0.9]) == pytest.approx([2, 2])
    assert capsys.readouterr().err.count("emulator's wall-clock time") == 1


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ([], 'extern "C" void call(uint8_t* A_gm'),
        (["-v", "tile"], "gemm_v0(left, right, total"),
        (["-v", "instructions"], "M: Mmad("),
        (["-v", "memory"], "L0C: 131,072 of 131,072 bytes"),
        (["-v", "remarks"], "multi_buffer: left has 2 stages in L1"),
        (["--after", "split_cores"], "on cube:"),
    ],
)
def test_show(options, text):
    result = CliRunner().invoke(command, ["show", *options, str(EXAMPLES / "matmul.py")])
    assert result.exit_code == 0 and text in result.output


def test_doctor_names_a_tilelang_that_is_near_the_root(monkeypatch):
    found = SimpleNamespace(origin="/app/tilelang/__init__.py")
    monkeypatch.setattr("ascendtile.cli.doctor.find_spec", lambda name: found)
    assert "`import tilelang` gives /app/tilelang;" in CliRunner().invoke(command, ["doctor"]).output


def test_doctor_says_what_to_install(monkeypatch):
    assert CliRunner().invoke(command, ["doctor"]).exit_code == 0
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", "")
    result = CliRunner().invoke(command, ["doctor"])
    assert result.exit_code == 1 and "PROBLEM" in result.output and "g++" in result.output


@pytest.mark.parametrize("name", ["ASCENDTILE_CACHE_LIMIT", "ASCENDTILE_CHECK", "ASCENDTILE_PAD"])
def test_doctor_finds_a_setting_that_would_stop_a_kernel(monkeypatch, name):
    monkeypatch.setenv(name, "2G")
    result = CliRunner().invoke(command, ["doctor"])
    assert result.exit_code == 1 and f"PROBLEM: {name}" in result.output


@pytest.mark.parametrize("name", ["matmul.py", "deepseek_attention.py"])
def test_examples(tmp_path, name):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "matches NumPy" in done.stdout, done.stderr


def test_exp_is_correctly_rounded():
    x = torch.cat([torch.linspace(-110, 90, 20000), torch.tensor([0, -torch.inf, torch.inf])]).npu()
    want = x.double().exp().float()
    assert torch.equal(elementwise(lambda a, _: T.exp(a), x, x), want)


def test_a_script_gets_the_npu_device_without_importing_tilelang(tmp_path):
    script = tmp_path / "plain.py"
    script.write_text("import torch\nx = torch.arange(5).npu()\nx[1:] = x[:-1]\nprint(x.tolist())\n")
    done = subprocess.run(
        [sys.executable, "-m", "ascendtile", "run", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[0, 0, 1, 2, 3]\n"
