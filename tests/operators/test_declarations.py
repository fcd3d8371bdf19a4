"""Operators in Python: declaring them, libraries of them, and `op new`."""

import json
import runpy
import subprocess
import sys
from typing import Literal

import numpy as np
import pytest
from loky.backend.reduction import dumps
from operator_rig import ADD_INI, command, model_of, sample

import ascendtile.language as T
from ascendtile import Error
from ascendtile.operators import Graph, Library, each, load_onnx, operator, plan, read_entries, to_ini

SUBTRACTING_ADD = """
import ascendtile.language as T

def add(x1, x2, y):
    vector = T.Tensor((y.size,), y.dtype)

    @T.prim_func
    def kernel(a: vector, b: vector, c: vector):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            left = T.alloc_ub((8,), y.dtype)
            right = T.alloc_ub((8,), y.dtype)
            T.copy(a[vid * 8], left)
            T.copy(b[vid * 8], right)
            T.tile.sub(left, left, right)
            T.copy(left, c[vid * 8])

    return kernel
"""


@operator(
    "Bump",
    inputs="total step",
    outputs="total",
    supports=each("float32"),
    dynamic_shapes=False,
    keys={"input1.valueDepend": "required"},
)
def bump(total, step, result, *, times: Literal[1, 2] = 1):
    assert isinstance(total.size, int)
    amount, vector = float(step.value) * times, T.Tensor((total.size,), "float32")

    @T.prim_func
    def kernel(before: vector, unused: T.Tensor((1,), "float32"), after: vector):
        with T.Kernel(1, is_npu=True) as (_, vid):
            first = T.alloc_ub((1,), "float32")
            if vid == 0:
                T.copy(before[0], first)
                T.tile.add(first, first, amount)
                T.copy(first, after[0])

    return kernel


def test_an_operator_runs_in_a_process_that_only_unpickled_it():
    @operator("Same", inputs="x", outputs="y", supports=each("float32"))
    def same(x, y):
        return []

    script = "import numpy, pickle, sys; print(pickle.load(sys.stdin.buffer)(numpy.ones(2, 'float32')))"
    done = subprocess.run([sys.executable, "-c", script], input=dumps(same), capture_output=True, check=False)
    assert done.stdout == b"[1. 1.]\n", done.stderr.decode()


def test_the_entry_is_generated_from_the_declaration(tmp_path):
    @operator(
        "Mix",
        inputs="xs* mask?",
        outputs="y",
        supports=[("float16 NCHW", "int8", "float32 NCHW")],
        heavy=True,
    )
    def mix(
        xs, mask, y, *, axes: tuple[int, ...], mode: Literal["a", "b"] = "a", gain: float | None = None
    ): ...

    assert {
        "input0.paramType=dynamic",
        "input1.paramType=optional",
        "input1.format=ND",
        "output0.dtype=float32",
        "attr.list=axes,mode,gain",
        "attr_axes.type=listInt",
        "attr_axes.paramType=required",
        "attr_mode.value=a,b",
        "attr_mode.defaultValue=a",
        "attr_gain.type=float",
        "heavyOp.flag=true",
        "opFile.value=test_declarations",
        "opInterface.value=mix",
    } <= set(to_ini([mix.entry]).splitlines())
    (tmp_path / "mix.ini").write_text(to_ini([mix.entry]))
    assert read_entries(tmp_path / "mix.ini")[0].prototype == mix.prototype


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"supports": ["flaot16"]}, "did you mean `float16`"),
        ({"supports": [("float16",)]}, "for each of the 2 tensors"),
        ({"supports": ["float16"], "inputs": "a b c"}, "one parameter for each of a, b, c, y"),
        ({}, "supports nothing"),
    ],
)
def test_a_faulty_declaration(options, cause):
    with pytest.raises(Error, match=cause):
        operator("Bad", **{"inputs": "x", "outputs": "y", **options})(lambda x, y: None)


def test_an_update_in_place_with_a_constant_that_its_tiling_reads():
    total = np.zeros(3, "float32")
    np.testing.assert_array_equal(bump(total + 1, np.float32(2), times=2), [5, 1, 1])
    graph = Graph(library=Library(bump))
    graph.output(graph.node("Bump", graph.input("total", ("n",), "float32"), 3.0), "y")
    np.testing.assert_array_equal(plan(graph).run(total=total)["y"], [3, 0, 0])
    assert not total.any()
    with pytest.raises(Error, match="`times` is 3, but must be 1 or 2"):
        bump(total, 1.0, times=3)


@pytest.fixture
def library(tmp_path):
    (tmp_path / "impl").mkdir()
    (tmp_path / "impl" / "add.py").write_text(SUBTRACTING_ADD)
    (tmp_path / "add.ini").write_text(ADD_INI.replace("int32", "int16"))
    return tmp_path


def add_through(library, dtype):
    graph = Graph(library=Library(library))
    graph.output(graph.node("Add", graph.input("x", (9,), dtype), np.ones(9, dtype)), "y")
    return plan(graph)


def test_a_users_library_outranks_the_built_in_one_where_it_supports_the_node(library):
    x = sample((9,))
    np.testing.assert_array_equal(add_through(library, "float32").run(x=x)["y"], x - 1)
    assert f"not from {library}: x1 is int32" in str(add_through(library, "int32"))


def test_op_file_cannot_leave_its_library(library, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "add.py"
    (library / "impl" / "add.py").rename(outside)
    with pytest.raises(Error, match=r"there is no add\.py"):
        add_through(library, "float32")
    (library / "impl" / "add.py").symlink_to(outside)
    with pytest.raises(Error, match="leads outside its library"):
        add_through(library, "float32")
    (library / "add.ini").write_text(
        ADD_INI.replace("opFile.value=add", f"opFile.value={outside.with_suffix('')}")
    )
    with pytest.raises(Error, match="not the name of a file inside the library"):
        Library(library)


def test_an_exception_in_a_library_is_reported_at_its_line(library):
    (library / "impl" / "add.py").write_text("def add(x1, x2, y):\n    return 1 / 0\n")
    with pytest.raises(Error, match=r"add\.py:2: .*node `add` .*ZeroDivisionError"):
        add_through(library, "float32").run(x=sample((9,)))


def run_its_test(folder, name):
    module = runpy.run_path(str(folder / "tests" / f"test_{name}.py"))
    module[f"test_{name}"](module["CASES"][-1])


def assert_is_consistent(folder, name):
    assert command("opinfo", "check", "--strict", folder).exit_code == 0
    command("opinfo", "convert", folder / "impl" / f"{name}.py", "-o", folder / "again.ini")
    assert (folder / "again.ini").read_text() == (
        folder / f"op_info_cfg/ai_core/ascend910b/{name}.ini"
    ).read_text()


def test_a_new_operator_works_and_serves_an_onnx_model(tmp_path):
    assert command("op", "new", "Conv2DMine", "-o", tmp_path).exit_code == 0
    run_its_test(tmp_path, "conv2d_mine")
    model = model_of("m (float[n] x) => (float[n] y) { y = my.Conv2DMine (x) }")
    x = sample((5000,))
    np.testing.assert_array_equal(plan(load_onnx(model, Library(tmp_path))).run(x=x)["y"], x)
    assert_is_consistent(tmp_path, "conv2d_mine")
    assert "exists already" in command("op", "new", "Conv2DMine", "-o", tmp_path).output


def test_a_new_operator_from_msopgen_json(tmp_path):
    def tensor(name, presence, *dtypes):
        return {"name": name, "param_type": presence, "format": ["ND", "NC1HWC0"], "type": dtypes}

    described = {
        "op": "Blend",
        "input_desc": [tensor("x", "dynamic", "fp16", "fp16"), tensor("T", "optional", "int32", "int32")],
        "output_desc": [tensor("y", "required", "float", "float"), tensor("rest", "dynamic", "fp16", "fp16")],
        "attr": [
            {"name": "axes", "param_type": "required", "type": "list_int"},
            {"name": "mode", "param_type": "optional", "type": "string", "default_value": 'a"b'},
        ],
    }
    (tmp_path / "blend.json").write_text(json.dumps([described]))
    assert command("op", "new", tmp_path / "blend.json", "-o", tmp_path / "lib").exit_code == 0
    run_its_test(tmp_path / "lib", "blend")
    assert_is_consistent(tmp_path / "lib", "blend")


MSOPGEN = """[{"op": "Scale", "language": "cpp",
  "input_desc": [{"name": "x", "type": ["fp16"]}],
  "output_desc": [{"name": "y", "param_type": "required",
                   "type": ["float"]}],
  "attr": [{"name": "factor", "type": "float", "default_value": 1.5}]}]"""


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        ('["float"]', '["flaot"]', ":4: error[name]: unknown dtype `flaot`"),
        ('"y"', "null", ':3: error[syntax]: "name" is missing'),
        ("1.5", '"n/a"', ":5: error[type]"),
        ("param_type", "paramType", ':3: error[name]: unknown key "paramType"'),
        ("default_value", "defaultValue", 'did you mean "default_value"?'),
    ],
)
def test_a_fault_in_msopgen_json_is_shown_at_its_line(tmp_path, right, wrong, expected):
    (path := tmp_path / "scale.json").write_text(MSOPGEN.replace(right, wrong))
    assert expected in command("op", "new", path, "-o", tmp_path / "lib").output
    assert not (tmp_path / "lib").exists()


@pytest.mark.parametrize("name", ["../Up", "class", "a b"])
def test_a_refused_name_leaves_nothing(tmp_path, name):
    assert command("op", "new", name, "-o", tmp_path / "lib").exit_code == 1
    assert not (tmp_path / "lib").exists()
