"""Reading, checking and converting information files."""

import json
import warnings

import pytest
from operator_rig import ADD_INI, command

from ascendtile.diagnostics import reading
from ascendtile.opdef.info.naming import ascendc_name, default_name
from ascendtile.operators import read_entries, to_ini

SCALE_INI = """[Scale]
input0.name=x
input0.dtype=float16,float
input0.format=ND,NC1HWC0
input0.paramType=required
output0.name=y
output0.dtype=float16,float
output0.format=ND,NC1HWC0
output0.paramType=required
attr.list=factor,axes
attr_factor.type=float
attr_factor.value=all
attr_factor.paramType=optional
attr_factor.defaultValue=1.5
attr_axes.type=listInt
attr_axes.value=0,1;2
attr_axes.paramType=required
heavyOp.flag=true
vendor.note=Kept As It Is
"""


@pytest.fixture
def convert(tmp_path):
    def convert(content, source="in.ini", target="out.json"):
        (tmp_path / source).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / target).unlink(missing_ok=True)
        result = command("opinfo", "convert", tmp_path / source, "-o", tmp_path / target)
        assert (tmp_path / target).exists() == (result.exit_code == 0)
        return (tmp_path / target).read_text() if result.exit_code == 0 else None, result.output

    return convert


def check(tmp_path, text, *options):
    (tmp_path / "op.ini").write_text(text)
    result = command("opinfo", "check", tmp_path / "op.ini", *options)
    return result.exit_code, result.output.replace(f"{tmp_path}/", "")


def test_json_has_the_layout_of_canns_converter(convert):
    text, said = convert("[B]\nopInfo.engine=X\ninput0.type=DT_INT8\n[A]\nopInfo.flagAsync=False\n")
    assert not said
    assert text == (
        '{\n    "A":{\n        "opInfo":{\n            "flagAsync":"False"\n        }\n    },\n'
        '    "B":{\n        "input0":{\n            "type":"DT_INT8"\n        },\n'
        '        "opInfo":{\n            "engine":"X"\n        }\n    }\n}'
    )


def test_there_and_back_keeps_every_key(convert):
    as_json, _ = convert(SCALE_INI)
    as_ini, said = convert(as_json, "in.json", "out.ini")
    assert not said and sorted(as_ini.splitlines()) == sorted(SCALE_INI.splitlines())


def test_typed_views(tmp_path):
    (tmp_path / "a.ini").write_text(SCALE_INI)
    (entry,) = read_entries(tmp_path / "a.ini")
    factor, axes = entry.prototype.attributes
    assert (factor.required, factor.default, axes.allowed) == (False, 1.5, ((0, 1), (2,)))
    assert entry.combinations()[1].inputs == (("float32", "NC1HWC0"),)
    assert (entry.op_file, to_ini([entry])) == ("scale", SCALE_INI)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (SCALE_INI.replace("\n", "\r\n"), None),
        (SCALE_INI.replace("\n", " \t\n\n"), None),
        (SCALE_INI.replace("float16,", "float16, ").replace("factor,", "factor , "), None),
        ("# a comment\n; another\n" + SCALE_INI, None),
        (
            SCALE_INI.encode("utf-8-sig"),
            ":1: warning[syntax]: the file is saved as UTF-8 with a byte order mark",
        ),
        (SCALE_INI.encode("utf-16"), "saved as UTF-16"),
        (SCALE_INI.encode("utf-16-be"), "saved as UTF-16"),
        ((SCALE_INI + "# 缩放算子\n").encode("gbk"), ":20: warning[syntax]: the file is saved as GBK"),
        (SCALE_INI + ";opFile.value=old\n", "would take this line for a key"),
        (SCALE_INI.replace("=x\n", "=x  # the input\n"), "would take this one for the value"),
        (SCALE_INI.replace("=1.5", '="1.5"'), "written `1.5`"),
        (SCALE_INI.replace("=", " = "), "without blanks"),
        (SCALE_INI.replace("=", "\uff1d"), "plain characters"),
        (SCALE_INI.replace("[Scale]", "  [ Scale ] ; v2"), "only as `[OpType]`"),
        (SCALE_INI.replace(",", "\uff0c"), "written `float16,float`"),
        (SCALE_INI.replace("16,float", "16,\n    float,"), "cannot be continued"),
        (SCALE_INI.replace("ND,NC1HWC0", '"nd,nc1hwc0"').replace("true", "True"), "written `ND,NC1HWC0`"),
        (
            SCALE_INI.replace("paramType", "PARAMTYPE").replace("input0", "Input0"),
            "only as `input0.paramType`",
        ),
    ],
)
def test_a_file_as_people_save_it_converts_like_the_clean_one(convert, content, warning):
    text, said = convert(content)
    assert text == convert(SCALE_INI)[0]
    assert warning in said if warning else not said


def test_json_as_people_edit_it(convert):
    clean, _ = convert(SCALE_INI)
    edited = (
        clean.replace('"true"', 'true, // "note": 1')
        .replace('"1.5"', "1.5")
        .replace('"ND,NC1HWC0"', '["ND", "NC1HWC0"]')
    )
    text, said = convert(edited, "in.json")
    assert text == clean and "only strings" in said and "a comment" in said


def test_unequal_lists_are_shown_aligned_at_their_line(tmp_path):
    short = ADD_INI.replace("input1.format=NCHW,NC1HWC0,NHWC,ND,", "input1.format=")
    code, said = check(tmp_path, short)
    assert (
        code == 1
        and "op.ini:9: error[shape]: input1.format lists 8 values, but input1.dtype lists 12" in said
    )
    combinations, dtypes, formats = said.splitlines()[2:5]
    assert combinations.index("9") == dtypes.index("int32") == formats.index("-")


def test_every_fault_in_one_pass(tmp_path):
    text = SCALE_INI.replace("input0.dtype=float16", "input0.dtype=fp16").replace("output0", "output2")
    text = text.replace("2.format=ND,NC1HWC0", "2.format=ND,NC1HWCO").replace(
        "2.paramType=required", "2.paramType=requird"
    )
    code, said = check(
        tmp_path, text.replace("1.5", "big") + "opFile.value=../../x\ninput0.name=z\ninput0.fromat=ND\n"
    )
    assert code == 1
    assert [line for line in said.splitlines() if line.startswith(("op.ini", "remedy: did"))] == [
        "op.ini:3: error[name]: unknown dtype `fp16` in input0.dtype, combination 1",
        "remedy: did you mean `float16`?",
        "op.ini:6: error[name]: output2 breaks the numbering: the next output must be output0",
        "op.ini:8: error[name]: unknown format `NC1HWCO` in output2.format, combination 2",
        "remedy: did you mean `NC1HWC0`?",
        "op.ini:9: error[name]: unknown paramType `requird` in output2.paramType",
        "remedy: did you mean `required`?",
        "op.ini:14: error[type]: `big` is not of the attribute's type, float",
        "op.ini:20: error[name]: opFile `../../x` is not the name of a file inside the library",
        "op.ini:21: error[syntax]: input0.name is given twice, which CANN refuses",
        "op.ini:2: note: it is first given here",
        "op.ini:22: warning[name]: `input0.fromat` is kept, but has no known meaning",
        "remedy: did you mean `input0.format`?",
    ]


def test_a_fault_in_json_is_at_its_line(convert):
    text = convert(SCALE_INI)[0].replace("float16,float", "float16,flaot", 1)
    line = next(number for number, line in enumerate(text.splitlines(), 1) if "flaot" in line)
    assert f"in.json:{line}: error[name]: unknown dtype `flaot`" in convert(text, "in.json")[1]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "in.ini", "describes no operator"),
        (b"\x7fELF\x00\x01" * 9 + bytes(9), "in.ini", "not a text file"),
        (b"a.b=c\n[A]\nx.y=z", "in.ini", "before any"),
        (SCALE_INI.replace("input0.format=", "input0.format "), "in.ini", "neither a section nor"),
        (
            SCALE_INI.replace("float16,float", "float16,,float"),
            "in.ini",
            "missing in input0.dtype, combination 2",
        ),
        (b'{"A": {"input0": {"name": "x"', "in.json", "this is not JSON"),
        (b"[" * 100_000, "in.json", "nested too deeply"),
        (b'[{"op": "A"}]', "in.json", "must hold a JSON object"),
    ],
    ids=range(8),
)
def test_a_refused_file_leaves_no_output(convert, content, name, cause):
    text, said = convert(content, name)
    assert text is None and cause in said


def test_a_value_cannot_smuggle_lines_into_an_ini(convert):
    text, said = convert(json.dumps({"A": {"opInfo": {"engine": "x\nopFile.value=y"}}}), "in.json", "out.ini")
    assert text is None and "cannot hold the value of opInfo.engine" in said


def test_the_size_limit(convert, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 100)
    assert "larger than the limit" in convert(SCALE_INI)[1]


@pytest.mark.parametrize(
    ("op_type", "in_fe", "in_msopgen"),
    [
        ("MatMulV2", "mat_mul_v2", "mat_mul_v2"),
        ("Conv2DTik", "conv2d_tik", "conv2_d_tik"),
        ("Abc2DEf", "abc2d_ef", "abc2_d_ef"),
        ("ABCDef", "a_bc_def", "abc_def"),
    ],
)
def test_default_names(op_type, in_fe, in_msopgen):
    assert (default_name(op_type), ascendc_name(op_type)) == (in_fe, in_msopgen)


@pytest.fixture
def project(tmp_path):
    files = {
        "tbe/op_info_cfg/ai_core/ascend910b/scale.ini": SCALE_INI,
        "tbe/op_info_cfg/ai_core/ascend310p/add.ini": ADD_INI,
        "tbe/impl/scale.py": "import tbe\n\ndef scale(x, y, factor, axes): ...\n",
        "op_proto/scale.h": "REG_OP(Scale)\n // .INPUT(old, T)\n .INPUT(x, T) .OUTPUT(y, T)"
        " .ATTR(factor, Float, 1) .REQUIRED_ATTR(axes, ListInt) .OP_END_FACTORY_REG(Scale)",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_tree_by_soc(project):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [entry.op_type for entry in read_entries(project, "Ascend910B3")] == ["Scale"]
    assert command("opinfo", "check", project, "--soc", "ascend910b").exit_code == 0
    assert (
        "ascend310p, ascend910b" in command("opinfo", "convert", project, "-o", project / "all.json").output
    )
    assert (
        "add.ini:14: error[name]: the implementation is missing" in command("opinfo", "check", project).output
    )


def test_names_against_the_prototype_and_the_implementation(project):
    (project / "tbe/op_info_cfg/ai_core/ascend910b/scale.ini").write_text(SCALE_INI.replace("=y", "=z"))
    (project / "tbe/impl/scale.py").write_text("def scales(): ...\n")
    said = command("opinfo", "check", project, "--soc", "910b").output
    assert "scale.ini:6: error[name]: output0 is named `z`, but the prototype calls it `y`" in said
    assert "did you mean `opInterface.value=scales`?" in said


def test_a_lone_file_is_compared_with_the_built_in_prototype(tmp_path):
    code, said = check(tmp_path, ADD_INI.replace("=x2", "=other"))
    assert (
        code == 0
        and "op.ini:6: warning[name]: input1 is named `other`, but the prototype calls it `x2`" in said
    )
    assert check(tmp_path, ADD_INI.replace("=x2", "=other"), "--strict")[0] == 1
