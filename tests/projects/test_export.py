"""Exported projects, read back and compared with their Python originals."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from project_rig import command

import ascendtile
import ascendtile.language as T
from ascendtile.operators import Library, Stored, each, export_operator, operator, read_entries

RANDOM = np.random.default_rng(0)


@operator("Stencil", inputs="x bias?", outputs="y", supports=each("float32"))
def stencil(x, bias, y, *, scale: float = 1.0, twice: bool = False):
    """Passes each row through a workspace."""
    (rows, cols), factor = x.shape, scale * (2 if twice else 1)

    @T.macro
    def through(source, spare, target, cid, extra):
        row = T.alloc_ub((cols,), "float32")
        other = T.alloc_ub((cols,), "float32")
        T.copy(source[cid, :], row)
        T.tile.mul(row, row, factor)
        T.copy(row, spare[cid, :])
        T.copy(spare[cid, :], other)
        if extra is not None:
            T.copy(extra, row)
            T.tile.add(other, other, row)
        T.copy(other, target[cid, :])

    matrix = T.Tensor((rows, cols), "float32")

    @T.prim_func
    def plain(a: matrix, out: matrix, spare: matrix):
        with T.Kernel(rows, is_npu=True) as (cid, vid):
            if vid == 0:
                through(a, spare, out, cid, None)

    @T.prim_func
    def biased(a: matrix, b: T.Tensor((cols,), "float32"), out: matrix, spare: matrix):
        with T.Kernel(rows, is_npu=True) as (cid, vid):
            if vid == 0:
                through(a, spare, out, cid, b)

    return plain if bias is None else biased


def test_add_in_its_formats_and_broadcasts(tmp_path):
    command(
        "op",
        "export",
        "Add",
        "-o",
        tmp_path,
        "--shapes",
        "x1[n,c,h,w] x2[n,c,h,w]",
        "--shapes",
        "x1[n,c] x2[c]",
    )
    assert (
        "GET_TILING_DATA_PTR_WITH_STRUCT(AddCustomTilingData"
        in (tmp_path / "op_kernel/add_custom.cpp").read_text()
    )
    exported, original = ascendtile.load_operator(tmp_path), Library().find("Add")
    (entry,) = read_entries(tmp_path / "op_info_cfg", "ascend910b")
    assert entry.combinations() == exported.entry.combinations() == list(original.combinations)

    x1, x2 = RANDOM.normal(size=(37, 130)).astype(np.float16), RANDOM.normal(size=130).astype(np.float16)
    heavy = RANDOM.integers(-99, 99, (3, 2, 2, 5, 3, 16), np.int32)
    with ascendtile.checking() as findings:
        np.testing.assert_array_equal(exported(x1, x2), original(x1, x2))
        np.testing.assert_array_equal(exported(x1[:1, :3].copy(), x2[:3]), x1[:1, :3] + x2[:3])
        a, b, out = (Stored(array, "NC1HWC0", (2, 20, 5, 3), "NCHW") for array in heavy)
        np.testing.assert_array_equal(exported(a, b, out=out), heavy[0] + heavy[1])
    assert not findings


def test_the_default_shapes_and_a_name_that_the_c_library_has(tmp_path):
    original = Library().find("Div")
    plain = tuple(it for it in original.combinations if it.inputs[0] == ("float32", "ND"))
    export_operator(replace(original, combinations=plain), tmp_path, name="Div")
    x1, x2 = RANDOM.uniform(1, 2, (3, 5, 7)).astype(np.float32), np.float32([3])
    np.testing.assert_array_equal(ascendtile.load_operator(tmp_path)(x1, x2), original(x1, x2))


def test_the_command_takes_a_name(tmp_path):
    command("op", "export", "LogicalNot", "-o", tmp_path, "--shapes", "x[n]", "--name", "Flip")
    assert (tmp_path / "op_kernel/flip.cpp").is_file()


def test_a_product_on_the_cube(tmp_path):
    original = Library().find("MatMul")
    fixed = {item.name: [item.default] for item in original.prototype.attributes}
    export_operator(
        replace(original, combinations=original.combinations[:2]), tmp_path, "x1[m,k] x2[k,n]", fixed
    )
    x1, x2 = RANDOM.normal(size=(70, 50)).astype(np.float16), RANDOM.normal(size=(50, 33)).astype(np.float16)
    result = ascendtile.load_operator(tmp_path)(x1, x2)
    np.testing.assert_array_equal(result, original(x1, x2))
    np.testing.assert_allclose(result, np.float32(x1) @ np.float32(x2), rtol=1e-3, atol=1e-3)


def test_attributes_optional_inputs_and_workspaces(tmp_path, capsys):
    export_operator(stencil, tmp_path, ["x[rows,40]", "x[rows,40] bias[40]"], {"scale": [0.1, 3]})
    exported = ascendtile.load_operator(tmp_path, static=True)
    x, bias = RANDOM.normal(size=(5, 40)).astype(np.float32), np.arange(40, dtype=np.float32)
    np.testing.assert_array_equal(exported(x, scale=3), x * 3)
    np.testing.assert_array_equal(
        exported(x, bias, scale=0.1, twice=True), stencil(x, bias, scale=0.1, twice=True)
    )
    for inputs, scale in (([x], 2), ([x[:, :8].copy()], 3)):
        with pytest.raises(ascendtile.Error, match="of Stencil refuses"):
            exported(*inputs, scale=scale)
        assert "x[rows, 40] bias[40] scale=0.1 twice=True" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["Add", "--shapes", "x1[n] x2[m]"], "do not broadcast"),
        (["Add", "--shapes", "x1[n]"], "leave out the input `x2`"),
        (["Add", "--shapes", "x1[n); evil(] x2[n]"], "cannot read the shapes"),
        (["Concat"], "is a list of tensors"),
        (["Ad"], "did you mean Add?"),
    ],
)
def test_a_refusal_leaves_nothing(tmp_path, arguments, expected):
    assert expected in command("op", "export", *arguments, "-o", tmp_path / "out", status=1)
    assert not (tmp_path / "out").exists()


def test_a_kernel_that_needs_a_fixed_size_asks_for_shapes(tmp_path):
    with pytest.raises(ascendtile.Error, match="remedy: name the inputs' shapes"):
        export_operator(stencil, tmp_path)


def test_files_are_not_replaced_unasked(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    with pytest.raises(ascendtile.Error, match=r"CMakeLists\.txt exists"):
        export_operator(stencil, tmp_path, "x[rows,8]")
    assert [file.name for file in tmp_path.iterdir()] == ["CMakeLists.txt"]


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_configures_and_hands_cann_the_kernel_with_its_header(tmp_path):
    export_operator(stencil, tmp_path, "x[rows,8]")
    package = Path(__file__).with_name("cann_standin")
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DASC_DIR={package}"], check=True)
    assert {"stencil.cpp", "stencil_tiling.h"} <= {file.name for file in tmp_path.glob("build/copied/*")}
