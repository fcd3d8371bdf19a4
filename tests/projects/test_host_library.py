"""What CANN gives a host side: arithmetic, inference, facts of the chip, logs and tiling templates."""

import itertools
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from project_rig import marked

import ascendtile
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.hardware import DAV_2201
from ascendtile.projects.templates import Instance, find_instance
from ascendtile.toolchain.compiler import find_host_compiler
from ascendtile.toolchain.preprocessing import prepare_text
from ascendtile.toolchain.sources.cann_headers import HOST_ALIASES

PROBE = Path(__file__).with_name("probe")
SOURCE = PROBE / "op_host/probe.cpp"
X = np.zeros((2, 1, 4), np.int64)


@cache
def project(chip=None):
    return ascendtile.load_project(PROBE, chip=chip)


def ask(question, numbers=(0, 1), op_type="Probe", chip=None, **attributes):
    tiling = project(chip)[op_type].tiling(X, np.int64(numbers), question=question, **attributes)
    return np.frombuffer(tiling.data, np.int64).tolist()


def test_arithmetic():
    pairs = list(itertools.product((0, 1, 31, 32, 33, 2**40 + 1), (1, 7, 32)))
    wanted = [value for a, b in pairs for value in (-(-a // b), -(-a // b) * b, a // b * b)]
    assert ask("divide", pairs) == wanted
    assert ask("divide", [(-7, 2), (5, 0), (2**63 - 1, 2)]) == [
        -3,
        -6,
        -6,
        5,
        0,
        0,
        2**62,
        2**63 - 1,
        2**63 - 2,
    ]
    assert ask("split", [(10, 4), (9, 6), (3, 8), (0, 2)]) == [4, 3, 1, 5, 2, 1, 3, 1, 1]


def test_narrow_floats_round_as_numpys():
    pairs = [(a, 2**b) for a in (0, 1, -3, 2047, 2049, 2051, 4095, 65504) for b in (0, 9, 22, 25, 34)]
    values = np.float32([a / b for a, b in pairs])
    bits = [values.astype(dtype).view(np.uint16) for dtype in (np.float16, ml_dtypes.bfloat16)]
    assert ask("round", pairs) == np.stack(bits, 1).ravel().tolist()
    assert ask("round", [10**6, 1])[0] == np.finfo(np.float16).max.view(np.uint16)


def test_ready_inference_functions():
    other = np.zeros((5, 2, 3, 4))
    assert ask("shape", other, "Joint") == list((X + other).shape)
    for axes, keep in ((0, -1), False), ((-3, 1), True):
        assert ask("shape", axes, "Reduced", keep=keep) == list(X.sum(axes, keepdims=keep).shape)
    with pytest.raises(
        ascendtile.Error, match=r"InferShape of Joint .*: \[2, 1, 4\] and \[2\] do not broadcast"
    ):
        ask("shape", op_type="Joint")
    with pytest.raises(ascendtile.Error, match=r"\[2, 1, 4\] has no axis 3"):
        ask("shape", (0, 3), "Reduced")


def test_the_platform_is_the_chosen_chip():
    ub = 192 * 1024
    assert ask("platform") == [24, 48, ub - 256, ub, 192 << 20, 1850, ord("1"), 24]
    assert ask("platform", chip="Ascend910B4") == [20, 40, ub - 256, ub, 96 << 20, 1500, ord("4"), 20]


def test_a_failure_shows_what_was_logged_at_its_line(capsys):
    with pytest.raises(ascendtile.Error) as caught:
        ask("refuse")
    first, *rest = str(caught.value).split("\n")
    assert first.startswith(
        f"{marked(SOURCE, 'cause')}: error[argument]: the tiling function of Probe refuses"
    )
    assert first.endswith(": x cannot have the shape [2, 1, 4]: it is too small")
    assert any(line.startswith(marked(SOURCE, "note")) and "is null" in line for line in rest)
    assert capsys.readouterr().err == ""


def test_templates_are_tried_in_turn_and_log_only_on_request(capsys, monkeypatch):
    tiling = project()["Probe"].tiling(X, np.int64([0, 0]), question="templates")
    assert (tiling.key, np.frombuffer(tiling.data, np.int64).tolist()) == (102, [2, 0, 7])
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("ASCEND_GLOBAL_LOG_LEVEL", "0")
    ask("templates", (1, 1))
    logged = capsys.readouterr().err
    assert "error: this template takes 1 numbers" in logged and "debug: tiling key 102" in logged


def test_every_alias_leads_to_a_header():
    targets = {text.split('"')[1] for text in HOST_ALIASES.values() if '"' in text}
    assert [target for target in targets if not (INCLUDE_DIR / target).is_file()] == []


TEMPLATE = """#include "ascendc/host_api/tiling/template_argument.h"
#define WIDE 3UL
#define EITHER(name) ASCENDC_TPL_BOOL_SEL(name, 0, true)
ASCENDC_TPL_ARGS_DECL(Op,
    ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT16, ASCENDC_TPL_INPUT(0)),
    ASCENDC_TPL_UINT_DECL(ROWS, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_MIX, 1, 2, WIDE, (16),),
    ASCENDC_TPL_BOOL_DECL(TAIL, 0, 1),
);
ASCENDC_TPL_SEL(
#if ON_CUBE
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIC_ONLY), EITHER(TAIL),
        ASCENDC_TPL_DATATYPE_SEL(T, ASCENDC_TPL_INPUT(0)),
        ASCENDC_TPL_UINT_SEL(ROWS, ASCENDC_TPL_UI_LIST, 16), ASCENDC_TPL_TILING_STRUCT_SEL(cube::Tiling)),
#endif
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT16), EITHER(TAIL),
        ASCENDC_TPL_UINT_SEL(ROWS, ASCENDC_TPL_UI_RANGE, 1, 2, WIDE)),
);
"""


def test_a_key_is_read_with_the_kernels_own_macros():
    plain, cube = (
        prepare_text(find_host_compiler(), TEMPLATE, [f"-DON_CUBE={on}"], DAV_2201).text for on in (0, 1)
    )
    assert find_instance(plain, 1 | 1 << 8 | 1 << 10) == Instance(("half", "3", "1"))
    assert find_instance(cube, 2 << 8) == Instance(
        ("float", "16", "0"), "KERNEL_TYPE_AIC_ONLY", "cube::Tiling"
    )
    for key, cause in {
        2 << 8: "selects no instance with T = 0, ROWS = 16, TAIL = 0",
        3 << 8: "no declared value of ROWS",
        1 << 11: "more bits than",
    }.items():
        with pytest.raises(ascendtile.Error, match=cause):
            find_instance(plain, key)
