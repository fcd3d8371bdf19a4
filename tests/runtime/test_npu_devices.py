"""Which NPU a launch goes to, what it refuses there, and which chip and release are installed."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from npu_standin import NpuStandin

from ascendtile import Error, settings
from ascendtile.cli.main import main
from ascendtile.device.arrays import Array
from ascendtile.device.base import KernelLaunch
from ascendtile.device.npu import Npu
from ascendtile.hardware import DEFAULT_CHIP, find_chip
from ascendtile.hardware.names import soc_of


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has several devices, each with a stream of its own."""
    standin, module, current = NpuStandin(tmp_path, monkeypatch), sys.modules["torch_npu"], [0]

    @contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    module.npu.device = device
    module.npu.current_stream = lambda: SimpleNamespace(npu_stream=100 + current[-1])
    module.get_npu_format = lambda tensor: tensor.format
    return standin


def tensor(name, index=0, format=2, device="npu"):
    owner = SimpleNamespace(device=SimpleNamespace(index=index), format=format)
    return Array(owner, 4096, 64, (16,), "float32", device, True, name)


def launch(call, tensors):
    Npu().launch(KernelLaunch(call, {it.name: it for it in tensors}, DEFAULT_CHIP))


def test_a_launch_goes_to_its_tensors_device(machine):
    streams = []
    for index in (3, 0):
        launch(lambda addresses, stream: streams.append(stream), [tensor("x", index), tensor("y", index)])
    assert streams == [103, 100]


@pytest.mark.parametrize(
    ("other", "match"),
    [
        (tensor("y", index=1), "x is on npu:0 and y is on npu:1"),
        (tensor("y", format=29), "y is stored in torch_npu's private format 29"),
        (tensor("y", device="meta"), "y is on meta"),
    ],
)
def test_what_a_kernel_cannot_read_is_refused(machine, other, match):
    with pytest.raises(Error, match=match):
        launch(pytest.fail, [tensor("x"), other])


@pytest.mark.parametrize(
    ("name", "cores", "megahertz", "l2", "soc"),
    [
        ("Ascend910_9362", 20, 1500, 168, "ascend910_93"),
        ("Ascend910_9372", 20, 1800, 192, "ascend910_93"),
        ("Ascend910_9382", 24, 1800, 192, "ascend910_93"),
        ("Ascend910_9391", 24, 1850, 192, "ascend910_93"),
        ("Ascend910B4-1", 20, 1500, 168, "ascend910b"),
        ("Ascend910B4", 20, 1500, 96, "ascend910b"),
    ],
)
def test_the_installed_chip_has_canns_figures(machine, name, cores, megahertz, l2, soc):
    sys.modules["torch_npu"].npu.get_device_name = lambda: name
    chip = settings.chip()
    assert chip is find_chip(name) and soc_of(name) == soc
    assert (chip.cube_cores, chip.megahertz, chip.costs.l2_bytes >> 20) == (cores, megahertz, l2)


def test_an_unknown_installed_chip_is_refused_unless_another_is_chosen(machine, monkeypatch):
    sys.modules["torch_npu"].npu.get_device_name = lambda: "Ascend910B9"
    with pytest.raises(Error, match="the installed NPU is an unknown chip, 'Ascend910B9'"):
        settings.chip()
    monkeypatch.setenv("ASCENDTILE_CHIP", "910B3")
    assert settings.chip().name == "Ascend910B3"


@pytest.mark.parametrize(
    ("version", "status"), [("7.7.0.1.238", 1), ("8.3.0.1", 1), ("8.5.0", 0), ("10.0", 0)]
)
def test_doctor_wants_a_recent_cann(machine, version, status):
    (machine.cann / "compiler/version.info").write_text(f"Version={version}\n")
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == status and ("install CANN 8.5 or later" in result.output) == bool(status)
