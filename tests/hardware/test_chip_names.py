"""The one parser of the names of chips and SoCs."""

import pickle

import pytest

from ascendtile import Error
from ascendtile.hardware import CHIPS, find_chip
from ascendtile.hardware.names import match_soc, soc_of, spellings


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        ("Ascend910B", "Ascend910B1"),
        ("ascend910b", "Ascend910B1"),
        (" a2 ", "Ascend910B1"),
        ("910B4-1", "Ascend910B4-1"),
        ("910B2C", "Ascend910B2C"),
        ("A3", "Ascend910_93"),
        ("ascend910_93", "Ascend910_93"),
        ("910_9361", "Ascend910_9361"),
        ("ascend310p", "Ascend310P3"),
        ("Ascend950PR", "Ascend950PR_9589"),
        ("A5", "Ascend950PR_9589"),
        ("950dt", "Ascend950DT_9581"),
        ("ascend950dt_95a1", "Ascend950DT_95A1"),
    ],
)
def test_a_name_gives_a_chip(name, chip):
    assert find_chip(name).name == chip


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
def test_each_spelling_of_a_chip_stays_in_its_soc(chip):
    assert find_chip(chip.name) is chip and pickle.loads(pickle.dumps(chip)) == chip
    assert {soc_of(find_chip(name).name) for name in spellings(chip)} == {soc_of(chip.name)}


@pytest.mark.parametrize(
    ("name", "soc"),
    [
        ("Ascend910B4-1", "ascend910b"),
        ("910B2C", "ascend910b"),
        ("A3", "ascend910_93"),
        ("Ascend310B4", "ascend310b"),
        ("310P3", "ascend310p"),
        ("Ascend910ProB", "ascend910"),
        ("Ascend950PR_9599", "ascend950"),
        ("ascend910_95", "ascend950"),
        ("Ascend610Lite", "ascend610lite"),
        ("Kirin9030", "kirin9030"),
    ],
)
def test_a_name_gives_a_soc(name, soc):
    assert soc_of(name) == soc == match_soc(name, ["ascend310", soc, None])


def test_a_chips_own_folder_comes_before_that_of_its_soc():
    assert match_soc("910B3", ["ascend910b", "ascend910b3"]) == "ascend910b3"
    assert match_soc("910B3", ["ascend910"]) is None


@pytest.mark.parametrize(
    ("name", "match"),
    [("Ascend910B9", "unknown chip"), ("", "unknown chip"), ("610", "no ascend610 chip is modelled")],
)
def test_an_unknown_chip_is_refused(name, match):
    with pytest.raises(Error, match=match):
        find_chip(name)
