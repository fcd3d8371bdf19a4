"""The NPU path, against a stand-in: nothing here has met a chip or the real BiSheng."""

import ctypes
import sys

import numpy as np
import pytest
from npu_standin import NpuStandin

from ascendtile import Error
from ascendtile.device import npu
from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.toolchain import bisheng
from ascendtile.toolchain.compiler import CompileError

SOURCE = """
#include "kernel_operator.h"
#include "acl/acl.h"
__global__ __aicore__ void Mark(__gm__ int32_t* out) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  AscendC::GlobalTensor<int32_t> marks;
  marks.SetGlobalBuffer(out);
  marks.SetValue(16 * AscendC::GetBlockIdx(), MARK + AscendC::GetBlockIdx());
}
extern "C" void call(int32_t* out, aclrtStream stream) { Mark<<<3, nullptr, stream>>>(out); }
"""


@pytest.fixture
def standin(tmp_path, monkeypatch):
    return NpuStandin(tmp_path, monkeypatch)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in ("ASCEND_HOME_PATH", "ASCEND_HOME", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        bisheng, "INSTALL_DIRS", [folder for folder in bisheng.INSTALL_DIRS if folder[0] == "~"]
    )


def build(*flags):
    return bisheng.npu_toolchain().build(SOURCE, DEFAULT_CHIP, ["-DMARK=7", *flags])


def test_a_library_is_built_for_the_chip_and_launched_on_the_current_stream(standin):
    call = ctypes.CDLL(str(build())).call
    call.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    out = np.zeros((3, 16), np.int32)
    standin.run(lambda: call(out.ctypes.data, npu.current_stream()))
    assert out[:, 0].tolist() == [7, 8, 9]

    (run,) = standin.builds
    assert run.source == SOURCE
    needed = {"--npu-arch=dav-2201", "-std=c++17", "-fPIC", "--shared", "-lascendcl", "-lruntime"}
    assert needed | {f"-I{standin.cann}/include", f"-L{standin.cann}/lib64"} <= set(run.arguments)
    assert run.arguments.index("kernel.cpp") < run.arguments.index("-ltiling_api"), (
        "an archive follows its user"
    )


def test_the_cache_is_keyed_on_flags_bisheng_and_cann(standin):
    libraries = [build(), build(), build("-O3")]
    for name in ("bin/bisheng", "compiler/version.info"):
        with open(standin.cann / name, "a") as file:
            file.write("# upgraded\n")
        libraries.append(build())
    assert libraries[0] == libraries[1]
    assert len(set(libraries)) == len(standin.builds) == 4


def test_a_failed_build_shows_the_log_and_is_not_kept(standin):
    for _ in range(2):
        with pytest.raises(CompileError, match="undeclared_name"):
            bisheng.npu_toolchain().build("int x = undeclared_name;", DEFAULT_CHIP)
    assert len(standin.builds) == 2


def test_the_stream_is_read_at_each_launch(standin):
    first = npu.current_stream()
    standin.stream += 8
    assert npu.current_stream() == first + 8


def test_a_default_installation_is_found_through_its_link(bare_machine, tmp_path):
    assert bisheng.find_cann() is None
    release = tmp_path / "Ascend/ascend-toolkit/8.3.RC1"
    (release / "compiler/ccec_compiler/bin").mkdir(parents=True)
    release.with_name("latest").symlink_to(release)
    assert bisheng.find_cann() == release
    with pytest.raises(Error, match="bisheng compiler is neither in"):
        bisheng.npu_toolchain()
    compiler = release / "compiler/ccec_compiler/bin/bisheng"
    compiler.touch(0o755)
    assert bisheng.npu_toolchain().compiler.command == (str(compiler),)


def test_missing_cann_says_what_to_do(bare_machine, tmp_path, monkeypatch):
    with pytest.raises(Error, match=r"CANN is not installed\n.*set_env\.sh.*ASCENDTILE_DEVICE=emulator"):
        bisheng.npu_toolchain()
    (tmp_path / "Ascend/cann").mkdir(parents=True)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "gone"))
    with pytest.raises(Error, match=r"ASCEND_HOME_PATH is .*gone"):
        bisheng.npu_toolchain()


def test_a_stream_needs_the_real_torch_npu_and_a_device(standin, monkeypatch):
    module = sys.modules["torch_npu"]
    module.npu.is_available = lambda: False
    with pytest.raises(Error, match="finds no NPU"):
        npu.current_stream()
    module.__ascendtile_standin__ = True
    with pytest.raises(Error, match="mean CPU tensors"):
        npu.current_stream()
    monkeypatch.setitem(sys.modules, "torch_npu", None)
    with pytest.raises(Error, match="needs torch_npu"):
        npu.current_stream()
