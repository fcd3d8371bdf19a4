"""What each architecture's record decides: its macros, its cores, and which builds it runs."""

from functools import cache

import numpy as np
import pytest

from ascendtile import Error
from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import ARCHS, CHIPS, find_chip
from ascendtile.jit import jit
from ascendtile.targets import TARGETS
from tests.harness import snippet
from tests.small_kernels import scale

FIRST_CHIPS = [next(chip for chip in CHIPS if chip.arch is arch) for arch in ARCHS]
each_arch = pytest.mark.parametrize("chip", FIRST_CHIPS, ids=lambda chip: chip.name)
CHECKED = CheckSettings(level=CheckLevel.WARN)

BODY = """
auto tile = Ub<float>(0, 64);
DataCopy(tile, x[64 * GetBlockIdx()], 64);
if (waits) Sync();
Adds(tile, tile, float(MACRO_SUM), 64);
Sync();
DataCopy(x[64 * GetBlockIdx()], tile, 64);
Sync();
"""


@cache
def adding_macros(chip):
    prelude = f"#define MACRO_SUM ({' + '.join(chip.arch.macros)})"
    return snippet(BODY, prelude=prelude, chip=chip, x="float*", waits="int")


@each_arch
def test_a_kernel_sees_the_macros_of_its_architecture(chip):
    x = np.arange(192, dtype=np.float32)
    assert not adding_macros(chip)(blocks=3, checks=CHECKED, x=x, waits=1).findings
    np.testing.assert_array_equal(x, np.arange(192) + sum(chip.arch.macros.values()))


@each_arch
def test_a_missing_flag_is_found(chip):
    outcome = adding_macros(chip)(checks=CHECKED, x=np.zeros(64, np.float32), waits=0)
    assert "race" in {finding.diagnostic.kind for finding in outcome.findings}


def test_a_kernel_runs_only_on_the_architecture_that_it_was_built_for():
    with pytest.raises(Error, match="built for dav-2201, and the chip is a dav-3002"):
        adding_macros(FIRST_CHIPS[0])(chip=find_chip("Ascend310B4"), x=np.zeros(64, np.float32), waits=1)


def test_the_compiler_refuses_a_chip_that_it_has_no_target_for(monkeypatch):
    chip = FIRST_CHIPS[-1]
    monkeypatch.delitem(TARGETS, chip.arch)
    monkeypatch.setenv("ASCENDTILE_CHIP", chip.name)
    with pytest.raises(Error, match=f"cannot make kernels for {chip.name}"):
        jit(out_idx=-1)(scale)(64, 8)
