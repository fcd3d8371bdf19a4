"""Faults that fuzzing found, and large inputs that once took more than linear time or unbounded memory."""

import json

import numpy as np
import pytest
from operator_rig import ADD_INI, command, model_of

from ascendtile import Error
from ascendtile.diagnostics import Kind
from ascendtile.graph.importers.onnx import limits
from ascendtile.opdef import findings
from ascendtile.operators import load_onnx
from ascendtile.toolchain.sources import rewrite_launches

from .texts import MSOPGEN
from .verdicts import judge

MANY, NESTED = 100_000, 20_000
DEEP = {"name": "a", "type": "list_int", "default_value": "DEEP"}
TEXTS = {
    "comments never closed": ("launches", "/* " * MANY, "read"),
    "a string never closed": ("launches", '"\\' * MANY, "read"),
    "many kernels": ("launches", "__global__ void k(int a) { f(a); }\n" * 2000, "read"),
    "launches in arguments": ("launches", "k<<<1>>>(" * NESTED + ")" * NESTED, "read"),
    "launches in block counts": ("launches", "k<<<(" * NESTED + "1" + ")>>>()" * NESTED, "read"),
    "launches in kernels' names": ("launches", "(" * NESTED + "k" + ")<<<1>>>()" * NESTED, "read"),
    "launches in launches": ("launches", "k<<<" * NESTED + "1" + ">>>()" * NESTED, "refused"),
    "template arguments never opened": ("launches", "k><<<1>>>(), " * NESTED, "refused"),
    "a launch in an attribute": ("launches", "__mix__(k<<<1>>>(\n), 2)", "refused"),
    "a NUL in a file's name": ("launches", '#line 1 "\0"\nk<<<', "refused"),
    "a long line number": ("launches", f'#line {"9" * 5000} "a"\nk<<<', "refused"),
    "long blanks": ("ini", f"{ADD_INI}a.b=1{' ' * 10 * MANY}2", "read"),
    "a long key": ("ini", f"{ADD_INI}{'1' * 10 * MANY}x.b=1", "refused"),
    "a list without end": ("ini", f"{ADD_INI}a.b=" + "\u7b97,\n" * MANY, "refused"),
    "unpaired brackets": ("ini", "[A]\nopInfo.engine=E\ninput0.format=ND]]", "read"),
    "deep brackets": ("json", "[" * MANY, "refused"),
    "one operator twice": ("msopgen", json.dumps(MSOPGEN * 2), "refused"),
    "a deep default": (
        "msopgen",
        json.dumps(MSOPGEN[0] | {"attr": [DEEP]}).replace('"DEEP"', "[" * 700 + "]" * 700),
        "refused",
    ),
}


@pytest.mark.parametrize("case", TEXTS)
def test_text(case, tmp_path):
    parser, text, verdict = TEXTS[case]
    assert judge(parser, text.encode(), tmp_path) == verdict


def test_a_line_directive_may_name_a_windows_path():
    with pytest.raises(Error) as caught:
        rewrite_launches('#line 5 "C:\\users\\x.asc"\nk<<<1')
    assert (caught.value.span.file, caught.value.span.line) == ("C:\\users\\x.asc", 5)


def test_check_shows_every_fault_up_to_a_limit(tmp_path, monkeypatch):
    (path := tmp_path / "a.ini").write_text(ADD_INI + "a.b\n" * 300)
    assert command("opinfo", "check", path).output.count("error[syntax]") == 300
    monkeypatch.setattr(findings, "MAX_FINDINGS", 10)
    assert "more than 10 errors" in command("opinfo", "check", path).output
    path.write_text(ADD_INI.replace("=", " = "))
    result = command("opinfo", "convert", path, "-o", tmp_path / "a.json")
    assert result.exit_code == 0 and "more than 10 warnings" in result.output


def squarings(op):
    return " ".join(f"s{at + 1} = {op} (s{at}, s{at})" for at in range(64))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"s0 = Size (x)  {squarings('Mul')}  y = Relu (x)", "more than 1000 terms"),
        ("y = Split <axis = 1, num_outputs = 1000000000000> (x)", "but has 1 output"),
        ("a = Range (zero, many, one)  y = Expand (x, a)", "more than 65536 values"),
        ("y = Expand (x, ones)", "the limit is 32"),
        ("a = Range (zero, many, one)  y = Range (zero, many, one)", "computed constants"),
        ("y = Conv <group = 1000000> (image, filter)", "do not make 1000000 groups"),
        ('y = Softmax ("")', "malformed"),
        ("y = Constant <value = 1> ()", "malformed"),
    ],
)
def test_model(body, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COMPUTED_BYTES", 1 << 20)
    constants = {"zero": 0, "one": 1, "many": MANY, "ones": [1] * 40, "filter": np.ones((2, 1, 1), "float32")}
    header = '<ir_version: 8, opset_import: ["" : 18]>'
    text = f"{header} m (float[n, 3] x, float[1, 2, 3] image) => (y) {{ {body} }}"
    with pytest.raises(Error, match=cause):
        graph = load_onnx(model_of(text, **constants))
        raise Error(Kind.SHAPE, graph.premises.waits_for)
