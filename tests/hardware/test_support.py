"""The table of the calls that each product has, and the emulator's check of it."""

import re
from pathlib import Path

import pytest

from ascendtile.emulator import INCLUDE_DIR, SOURCE_DIR
from ascendtile.hardware import DAV_2002, DAV_2201, DAV_3002, DAV_3510, find_chip, reference
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I32
from ascendtile.hardware.products import ELEMENTS
from ascendtile.hardware.support import rows, supports
from tests.harness import cases

PAGE = Path(__file__).parents[2] / "docs/ascendc/chips.md"
NAMES = [(name, row.section.is_high_level) for row in rows() for name in row.names]

PRELUDE = """
template <typename T> LocalTensor<T> Zeros(uint32_t address) {
  Duplicate(Ub<uint16_t>(address, 256), uint16_t(0), 256), Sync();
  return Ub<T>(address, 512 / sizeof(T));
}
"""
BODIES = {
    "add": "Add(Zeros<half>(0), Zeros<half>(512), Zeros<half>(1024), 64);",
    "add bfloat16": "auto x = Zeros<bfloat16_t>(0); Add(x, x, x, 64);",
    "read bfloat16": "Zeros<bfloat16_t>(0).GetValue(0);",
    "shift": "ShiftLeft(Zeros<int32_t>(0), Zeros<int32_t>(512), 1, 64);",
    "round to half": "Cast(Zeros<half>(0), Zeros<float>(512), RoundMode::CAST_RINT, 64);",
    "widen": "Cast(Zeros<int64_t>(0), Zeros<int32_t>(512), RoundMode::CAST_NONE, 32);",
    "brcb": "Brcb(Zeros<float>(0), Zeros<float>(512), 1, {1, 8});",
    "tanh": "Tanh(Zeros<float>(0), Zeros<float>(512), Ub<uint8_t>(1024, 8192), 64);",
    # Its steps include ShiftLeft, which the 310P lacks.
    "sine": "Sin(Zeros<float>(0), Zeros<float>(512), Ub<uint8_t>(1024, 8192), 64);",
}
REFUSALS = {
    "A2": {"add bfloat16": r"Add does not take bfloat16 on this chip \(Atlas A2/A3\); the Ascend 950 has it"},
    "310P": {
        "add bfloat16": r"Add does not take bfloat16 on this chip \(Ascend 310P\); the Ascend 950 has it",
        "read bfloat16": "GetValue does not take bfloat16 .* the Atlas A2/A3 and the Ascend 310B have it",
        "shift": "ShiftLeft does not exist on this chip .* have it",
        "round to half": "(?s)from float32 to float16 has no mode CAST_RINT .*use CAST_NONE",
        "widen": "Cast cannot convert int32 to int64 on this chip",
    },
    "310B": {
        "add bfloat16": "the Ascend 950 has it",
        "brcb": "Brcb does not exist .*; the Ascend 950, the Atlas A2/A3 and the Ascend 310P have it",
        "tanh": "Tanh does not exist",
        "sine": "Sin does not exist",
    },
}


@pytest.mark.parametrize("chip", REFUSALS)
def test_a_chip_refuses_what_it_lacks_and_runs_the_rest(chip):
    for name, case in cases(BODIES, prelude=PRELUDE, chip=find_chip(chip)).items():
        if name in REFUSALS[chip]:
            case.fails("illegal", REFUSALS[chip][name])
        else:
            case()


def test_the_compiler_can_ask():
    assert supports(DAV_3510, "Add", BF16)
    assert not supports(DAV_2201, "Add", BF16)
    assert not supports(DAV_2002, "DataCopyPad")
    assert supports(DAV_2002, "Cast with CAST_NONE", F32, F16)
    assert not supports(DAV_2002, "Cast with CAST_RINT", F32, F16)
    assert supports(DAV_2002, "Mmad", I8, I8, I32)
    assert not supports(DAV_2002, "Mmad", F32, F32, F32)
    assert supports(DAV_3002, "Exp", F32)
    assert not supports(DAV_3002, "Exp", F32, high_level=True)
    assert supports(DAV_2002, "PipeBarrier")


def test_each_call_has_one_row():
    assert len(NAMES) == len(set(NAMES))


def test_the_emulator_names_only_forms_and_dtypes_that_the_table_has():
    text = "".join(path.read_text() for top in (SOURCE_DIR, INCLUDE_DIR) for path in top.rglob("*.[hc]*"))
    forms = {
        form for call in re.findall(r"SelectForm\(([^;]*);", text) for form in re.findall('"(.*?)"', call)
    }
    assert forms - {name for name, _ in NAMES} == set()
    names = re.search(r"Name\(DType dtype\) \{.*?\{(.*?)\}", text, re.DOTALL)[1]
    assert re.findall('"(.*?)"', names) == list(ELEMENTS.values())


def test_the_manuals_tables_are_current():
    page = PAGE.read_text(encoding="utf-8")
    assert page == reference.render(page), "run `make format`"
