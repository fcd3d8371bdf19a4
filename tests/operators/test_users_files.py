"""No command replaces its input or drops a file's content, and a replaced file stays what it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from operator_rig import ADD_INI, command, model_of

from ascendtile import Error
from ascendtile.diagnostics.reading import read_text
from ascendtile.diagnostics.writing import write_files, writing
from ascendtile.operators import Library

SUM = "g (float[8] a, float[8] b) => (float[8] y) { y = Add(a, b) }"
ALIASES = {"link": os.symlink, "hard link": os.link}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and file.suffix != ".pyc"}


def refused(cause, *arguments):
    before = contents()
    result = command(*arguments)
    assert result.exit_code == 1 and cause in result.output and contents() == before


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_behind_its_links(mode):
    Path("real").write_text("old")
    os.chmod("real", mode)
    os.symlink("real", "near")
    os.symlink("near", "far")
    write_files({Path("far"): b"new"})
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777) == ("new", mode)
    assert os.readlink("far") == "near" and sorted(os.listdir()) == ["far", "near", "real"]


def test_a_failed_write_changes_nothing():
    Path("real").write_text("old")
    os.symlink("real", "link")
    with pytest.raises(ZeroDivisionError), writing(Path("link")) as file:
        file.write(b"half")
        file.write(bytes(1 // 0))
    with pytest.raises(Error, match="cannot write real/inside"):
        write_files({Path("link"): b"new", Path("real/inside"): b""})
    with pytest.raises(Error, match="are the same file"):
        write_files({Path("link"): b"one", Path("real"): b"other"})
    assert Path("real").read_text() == "old" and sorted(os.listdir()) == ["link", "real"]


@pytest.mark.parametrize("alias", ALIASES)
def test_graph_run_keeps_an_input_under_another_name(alias):
    onnx.save(model_of(SUM), "m.onnx")
    np.save("data.npy", np.ones(8, "float32"))
    os.mkdir("out")
    ALIASES[alias](Path("data.npy").absolute(), "out/y.npy")
    run = ("graph", "run", "m.onnx", "--input", "a=data.npy", "--input", "b=data.npy", "--output-dir", "out")
    refused("would replace the input data.npy", *run)
    assert command(*run, "--force").exit_code == 0
    np.testing.assert_array_equal(np.load("out/y.npy"), np.full(8, 2))


def test_graph_commands_keep_the_model_and_its_weights():
    model = model_of("g (float[8] a) => (float[8] y) { y = Add(a, w) }", w=np.ones(8, "float32"))
    onnx.save(model, "m.svg", "protobuf", save_as_external_data=True, location="y.npy", size_threshold=0)
    np.save("a.npy", np.ones(8, "float32"))
    refused("the input m.svg", "graph", "plan", "m.svg", "--picture", "m.svg")
    refused("the input y.npy", "graph", "run", "m.svg", "--input", "a=a.npy", "--output-dir", ".")


@pytest.mark.parametrize("given", ["x=y.npy", "x=./y.npy:float32[40]"])
def test_op_run_keeps_its_input(given):
    command("op", "new", "Same")
    np.save("y.npy", np.ones(8, "float32"))
    refused("would replace the input y.npy", "op", "run", "same", "--input", given)


@pytest.mark.parametrize(
    ("name", "held", "cause"),
    [
        ("all.ini", ADD_INI + ADD_INI.replace("[Add]", "[Plus]"), "all.ini:16: error[argument]: writing"),
        ("all.json", json.dumps({"Plus": {"opFile": {"value": "plus"}}}), "drop its entry for Plus"),
        ("all.ini", "; ask before changing\n" + ADD_INI, "drop this comment"),
        ("all.json", "{} // ask before changing", "drop this comment"),
        ("all.ini", ADD_INI + "compute.cost=10\n", "drop the key compute.cost of Add"),
        ("all.json", '{"name": "a package"}', "no information file"),
    ],
    ids=range(6),
)
def test_convert_drops_nothing_unless_forced(name, held, cause):
    Path("add.ini").write_text(ADD_INI)
    Path(name).write_text(held)
    refused(cause, "opinfo", "convert", "add.ini", "-o", name)
    assert command("opinfo", "convert", "add.ini", "-o", name, "--force").exit_code == 0


def test_convert_replaces_an_earlier_version_but_not_its_input():
    Path("add.ini").write_text(ADD_INI)
    Path("old.ini").write_text(ADD_INI.replace("int32", "int8") + "attr.list=gone\nattr_gone.type=int\n")
    assert command("opinfo", "convert", "add.ini", "-o", "old.ini").exit_code == 0
    assert Path("old.ini").read_text() == ADD_INI
    os.link("add.ini", "link.json")
    refused("would replace the input add.ini", "opinfo", "convert", "add.ini", "-o", "link.json")
    refused("would replace the input old.ini", "opinfo", "convert", ".", "-o", "old.ini")


@pytest.mark.parametrize("output", ["main.py", "sizes.py", "rows.txt"])
def test_profile_keeps_what_its_script_reads(output):
    Path("sizes.py").write_text("COLUMNS = 8\n")
    Path("rows.txt").write_text("8")
    Path("main.py").write_text(
        "import numpy, sizes\nfrom ascendtile import kernels\n"
        "kernels.softmax(numpy.ones((int(open('rows.txt').read()), sizes.COLUMNS), 'float32'))\n"
    )
    before = contents()
    words = [sys.executable, "-m", "ascendtile", "profile", "--trace", output, "main.py"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "would replace the input" in done.stderr and contents() == before


def test_cc_keeps_its_headers_and_a_private_program():
    Path("value.h").write_text("#define VALUE 3\n")
    Path("main.cpp").write_text('#include "value.h"\nint main() { return VALUE; }\n')
    refused("would replace the input", "cc", "main.cpp", "-o", "value.h")
    refused("would replace the input", "cc", "main.cpp", "-c", "-MD", "-MF", "main.cpp")
    Path("real").touch(0o600)
    os.symlink("real", "program")
    assert command("cc", "main.cpp", "-o", "program").exit_code == 0
    assert os.stat("real").st_mode & 0o777 == 0o700 and subprocess.call("./program") == 3


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *((name, "\u4e24\u4e2a\u5f20\u91cf\u7684\u548c") for name in ("utf-8", "utf-8-sig", "gbk")),
        *((name, "\u548c") for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("cp1252", "\u00a9 caf\u00e9"),
    ],
)
def test_text_is_read_as_it_was_saved(encoding, comment):
    text = f"# {comment}\n{ADD_INI * 20}"
    Path("saved").write_text(text, encoding, newline="\r\n")
    assert read_text(Path("saved")).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "value", ["\u2192", "\u2265 0", "\u00b0C", "\u00d7", "\U0001f600", "\u00b1\x1b" * 900]
)
def test_valid_utf8_is_read_as_utf8_however_untidy(encoding, value):
    for text in (value, f"[Op]\nattr_u.defaultValue={value}\n", f"# {value}\n{ADD_INI * 20}"):
        Path("saved").write_text(text, encoding)
        assert read_text(Path("saved")) == (text, "UTF-8", encoding == "utf-8-sig")


def test_converting_keeps_a_sign():
    keys = ("type=str", "value=all", "paramType=optional", "defaultValue=\u2192")
    Path("a.ini").write_text(f"{ADD_INI}attr.list=u\n" + "".join(f"attr_u.{key}\n" for key in keys), "utf-8")
    command("opinfo", "convert", "a.ini", "-o", "a.json")
    assert json.loads(Path("a.json").read_bytes())["Add"]["attr_u"]["defaultValue"] == "\u2192"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_whose_bytes_are_all_ascii_is_not_taken_for_utf8(encoding):
    Path("saved").write_text(ADD_INI, encoding)
    assert read_text(Path("saved")).text == ADD_INI


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("opFile.value=add", "opFile.value=../add"),
        ("opInterface.value=add", "opInterface.value=add-v2"),
        ("[Add]", "[my.Add]"),
        ("input1.", "input2."),
        ("=x2", "=x1"),
        ("opFile", "op.pattern=opaque\nopFile"),
        ("opFile", "softsync.flag=1\nopFile"),
        ("opFile", "input0.unknownshape_format=ND\nopFile"),
        ("opFile", "output1.name=z\noutput1.paramType=optional\noutput1.dtype=bool\nopFile"),
        ("opFile", "attr.list=n\nattr_n.type=int\nattr_n.value=all\nattr_n.defaultValue=None\nopFile"),
    ],
    ids=range(10),
)
def test_convert_takes_what_only_fe_refuses(old, new):
    Path("add.ini").write_text(text := ADD_INI.replace(old, new))
    result = command("opinfo", "convert", "add.ini", "-o", "add.json")
    assert result.exit_code == 0 and "warning" in result.output
    (groups,) = json.loads(Path("add.json").read_text()).values()
    lines = [f"{group}.{key}={value}" for group, keys in groups.items() for key, value in keys.items()]
    assert sorted(lines) == sorted(text.splitlines()[1:])
    assert command("opinfo", "check", "add.ini").exit_code == 1


def test_convert_keeps_the_signs_of_other_scripts():
    Path("add.ini").write_text(f"{ADD_INI}kernel.name=\u52a0\u6cd5\uff08\u2103\uff09\n", "utf-8")
    assert not command("opinfo", "convert", "add.ini", "-o", "add.json").output
    assert (
        json.loads(Path("add.json").read_text())["Add"]["kernel"]["name"] == "\u52a0\u6cd5\uff08\u2103\uff09"
    )


def test_a_dotted_interface_names_the_function_of_its_module():
    command("op", "new", "Same")
    ini = Path("same/op_info_cfg/ai_core/ascend910b/same.ini")
    ini.write_text(ini.read_text().replace("opInterface.value=same", "opInterface.value=same.same"))
    assert command("opinfo", "check", "--strict", "same").exit_code == 0
    x = np.arange(8, dtype="float32")
    np.testing.assert_array_equal(Library("same").find("Same")(x), x)
