import sys
from types import SimpleNamespace

import pytest

from ascendtile.compat.upstream import determine_platform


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
