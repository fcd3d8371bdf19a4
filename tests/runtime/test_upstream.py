import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from small_kernels import scale

from ascendtile.compat.upstream import determine_platform
from ascendtile.jit import compile


@pytest.mark.parametrize(
    ("name", "family"), [("Ascend910B3", "A2"), ("Ascend910_9391", "A3"), ("Ascend950PR", "A5"), (None, "A3")]
)
def test_the_platform_follows_the_device_unless_a_chip_is_chosen(name, family, monkeypatch):
    npu = SimpleNamespace(
        is_available=lambda: name is not None,
        current_device=lambda: 0,
        get_device_properties=lambda device: SimpleNamespace(name=name),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(npu=npu))
    for variable in ("ASCENDTILE_CHIP", "TL_PLATFORM"):
        monkeypatch.delenv(variable, raising=False)
    assert determine_platform() == family
    monkeypatch.setenv("TL_PLATFORM", "A2")
    assert determine_platform() == "A2"


def test_the_adapter_names_the_built_library():
    import tilelang  # noqa: F401

    kernel = compile(scale(4096, 256), -1, build=False)
    adapter = kernel.adapter
    assert Path(adapter.lib_generator.libpath) == kernel.library.path and adapter.lib.call
    assert kernel.adapter is adapter
    adapter.lib_generator.lib_code += 'extern "C" [[gnu::visibility("default")]] int added() { return 7; }'
    adapter.lib_generator.compile_lib()
    assert adapter.lib_generator.load_lib().added() == 7


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("import helper; print(helper.x.is_npu)", "True"),
        ("import torch_npu; print(torch_npu.npu.is_available())", "True"),
        ("import sys; print('torch' in sys.modules)", "False"),
    ],
)
def test_run_gives_torch_its_device_when_it_is_first_imported(script, output, tmp_path):
    (tmp_path / "helper.py").write_text("from torch import ones\nx = ones(1, device='npu')")
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, "-m", "ascendtile", "run", tmp_path / "script.py"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == f"{output}\n"
