"""`op run`, and a project as a library of the graph engine."""

import shutil

import ml_dtypes
import numpy as np
import pytest
from project_rig import EXAMPLE, SUITE, command

import ascendtile
from ascendtile.operators import Graph, Library, plan
from ascendtile.projects.sources import find_sources

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("bfloat16.npy", X.astype(ml_dtypes.bfloat16))
    X.tofile("x.bin")
    return tmp_path


def test_op_run(files):
    arguments = ("--attr", "scale=2", "--attr", "shift=1", "--output-dir", "out")
    assert command("op", "run", EXAMPLE, "--input", "x=x.npy", *arguments) == "out/y.npy: float32 [2, 3]\n"
    np.testing.assert_array_equal(np.load("out/y.npy"), X * 2 + 1)
    command("op", "run", EXAMPLE, "--input", "x=x.bin:float[6]", "--output", "y=float32[8]", *arguments)
    np.testing.assert_array_equal(np.load("out/y.npy"), [*(X * 2 + 1).flat, 0, 0])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--input x=x.bin", "x.bin is not a whole .npy file"),
        ("--input x=x.bin:float16[6]", "x.bin has 24 bytes, but float16[6] takes 12"),
        ("--input x=absent.npy", "cannot read absent.npy"),
        ("--input x=bfloat16.npy --attr scale=2", "does not take x: bfloat16"),
        ("--input z=x.npy", "has no input `z`"),
        ("--input x=x.npy --attr scale=two", "`scale` has type float, and cannot be 'two'"),
    ],
)
def test_op_run_refuses(files, arguments, expected):
    assert expected in command("op", "run", EXAMPLE, *arguments.split(), status=1)
    assert not (files / "y.npy").exists()


@pytest.fixture(scope="module")
def library():
    return Library([SUITE, EXAMPLE])


def test_a_graph_with_a_symbolic_size(library):
    graph = Graph(library=library)
    x = graph.input("x", ("rows", 3), "float32")
    (scaled,) = graph.add_node("ScaleShift", [x], {"scale": 2, "shift": 1})
    (bumped,) = graph.add_node("Bump", [scaled, graph.constant(np.float32([10]))], {})
    (repeated,) = graph.add_node("Repeat", [bumped, graph.constant(np.int64([2]))], {})
    graph.output(scaled, "scaled")
    graph.output(repeated, "repeated")
    planned = plan(graph)
    for data in (X, X[:1]):
        results = planned.run({"x": data})
        np.testing.assert_array_equal(results["scaled"], data * 2 + 1)
        np.testing.assert_array_equal(results["repeated"], np.tile((data * 2 + 11).ravel(), 2))


def test_the_projects_own_check_is_asked(library):
    graph = Graph(library=library)
    inputs = [graph.input("x", (2, 2, 2), "float32"), graph.constant(np.int64([2]))]
    graph.output(*graph.add_node("Repeat", inputs, {}))
    with pytest.raises(ascendtile.Error, match="x has too many axes"):
        plan(graph)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"], ids=repr)
def test_cmake_flags_are_read_whatever_ends_the_lines(tmp_path, line_end):
    shutil.copytree(EXAMPLE / "op_host", tmp_path / "op_host")
    (tmp_path / "CMakeLists.txt").write_bytes(f"# Flags{line_end}add_definitions(-DA=1){line_end}".encode())
    assert "-DA=1" in find_sources(tmp_path).host_flags()
