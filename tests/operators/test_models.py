"""ONNX models against onnxruntime, and the `graph` commands."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from operator_rig import command, model_of, op_types, reference, sample

from ascendtile import Error
from ascendtile.graph import graph as graphs
from ascendtile.graph.importers.onnx import models
from ascendtile.operators import Library, each, load_onnx, operator, plan


def weights(**shapes):
    return {
        name: sample(shape, seed=seed) * np.float32(0.3) for seed, (name, shape) in enumerate(shapes.items())
    }


def convolutional_network():
    return model_of(
        """net (float[batch, 3, 17, 13] image) => (float[batch, 10] scores) {
            a = Conv <pads = [1, 1, 1, 1]> (image, w1, b1)
            b = BatchNormalization (a, scale, shift, mean, variance)
            c = Relu (b)
            d = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (c)
            e = Conv <auto_pad = "SAME_UPPER"> (d, w2)
            f = Add (e, d)
            g = GlobalAveragePool (f)
            h = Flatten (g)
            scores = Gemm <transB = 1> (h, w3, b3)
        }""",
        variance=1 + sample((20,)) ** 2,
        **weights(w1=(20, 3, 3, 3), b1=(20,), scale=(20,), shift=(20,), mean=(20,)),
        **weights(w2=(20, 20, 3, 2), w3=(10, 20), b3=(10,)),
    )


def test_a_network_with_a_batch_norm_and_uneven_padding():
    model, image = convolutional_network(), sample((3, 3, 17, 13))
    scores = plan(load_onnx(model)).run(image=image)["scores"]
    np.testing.assert_allclose(scores, reference(model, image=image)[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ('y = Conv <group = 2, strides = [2], auto_pad = "SAME_LOWER"> (x, w)', weights(w=(6, 2, 2))),
        (
            "a = Pad (x, pads)  y = Slice (a, starts, ends, axes, axes)",
            {"pads": [0, 1, 0, 0, 0, 0], "starts": [-2], "ends": [-99], "axes": [-1]},
        ),
        (
            "a, b = Split <axis = 1> (x)  c = Clip (a, low)  y = MatMul (c, v)",
            {"low": np.float32(0.5), **weights(v=(7,))},
        ),
    ],
)
def test_operators_that_become_several_nodes(body, constants):
    model = model_of(f"m (float[n, 4, 7] x) => (y) {{ {body} }}", **constants)
    x = sample((2, 4, 7))
    np.testing.assert_allclose(
        plan(load_onnx(model)).run(x=x)["y"], reference(model, x=x)[0], atol=1e-5, strict=True
    )


def test_data_stays_in_nc1hwc0_between_convolutions():
    steps = [
        step for step in plan(load_onnx(convolutional_network())).steps if not step.outputs[0].is_constant
    ]
    assert [(step.op_type, step.outputs[0].spec.format) for step in steps[:10]] == [
        *(
            (name, "NC1HWC0")
            for name in (
                "TransData",
                "Conv2D",
                "Mul",
                "Add",
                "Relu",
                "MaxPool",
                "Conv2D",
                "Add",
                "ReduceMean",
            )
        ),
        ("TransData", "NCHW"),
    ]


def run_saved_model(folder):
    options = "--input", f"x={folder / 'x.npy'}", "--output-dir", folder / "out"
    return command("graph", "run", folder / "m.onnx", *options)


def test_run_writes_each_output_under_a_name_that_stays_in_the_folder(tmp_path):
    model = model_of("m (float[n, 3] x) => (float[n, 3] y) { y = Relu (x) }")
    model.graph.node[0].output[0] = model.graph.output[0].name = "../y/0"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = '"; abort(); //'
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.asfortranarray(x := sample((5, 3))))
    result = run_saved_model(tmp_path)
    assert result.exit_code == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "..%2Fy%2F0.npy"), np.maximum(x, 0))


def test_sizes_that_cannot_be_told_apart_are_taken_from_the_inputs(tmp_path):
    onnx.save(
        model_of("m (float[a] x, float[b] z) => (float[a] y) { y = Add (x, z) }"), path := tmp_path / "m.onnx"
    )
    assert "input z float32 ND [a]" in " ".join(command("graph", "plan", path).output.split())
    assert command("graph", "plan", path, "--shape", "x=4", "--shape", "z=1").exit_code == 0
    np.save(tmp_path / "x.npy", x := sample((4,)))
    np.save(tmp_path / "z.npy", z := sample((1,)))
    command(
        "graph",
        "run",
        path,
        *(f"--input={name}={tmp_path / name}.npy" for name in "xz"),
        "--output-dir",
        tmp_path,
    )
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x + z)


def test_the_plan_gives_reasons_and_keeps_names_as_text(tmp_path):
    model = convolutional_network()
    model.graph.node[0].name = "<script>&\x1b[2J"
    onnx.save(model, tmp_path / "m.onnx")
    result = command(
        "graph", "plan", tmp_path / "m.onnx", "--precision", "force_fp16", "--picture", tmp_path / "p.svg"
    )
    assert "image is NCHW, and <script>&\\x1b[2J takes x as NC1HWC0" in result.output
    assert "w2 is float32, and e takes filter as float16 under force_fp16" in result.output
    diagram = ElementTree.parse(tmp_path / "p.svg").getroot()
    assert "<script>&" in "".join(diagram.itertext())
    assert not any(element.tag.endswith("script") for element in diagram.iter())


@pytest.mark.parametrize("name", ['a"]; b [URL="x', r"\N\G\l", "a\\", "&lt;&#65;", "<b>卷积</b>"])
def test_graphviz_shows_a_name_as_it_is(name):
    graph = graphs.Graph()
    graph.output(graph.node("Relu", graph.input("x", (4,), "float32"), name=name), "y")
    diagram = ElementTree.fromstring(plan(graph)._repr_mimebundle_()["image/svg+xml"])
    assert [text.split(None, 1)[1] for text in diagram.itertext() if text.startswith("Relu")] == [name] * 2


def test_without_graphviz_only_svg_is_refused(tmp_path, monkeypatch):
    onnx.save(convolutional_network(), tmp_path / "m.onnx")
    monkeypatch.setenv("PATH", str(tmp_path))
    command("graph", "plan", tmp_path / "m.onnx", "--picture", tmp_path / "p.dot")
    planned = plan(load_onnx(tmp_path / "m.onnx"))
    assert (tmp_path / "p.dot").read_text() == planned.to_dot()
    assert planned._repr_mimebundle_() == {"text/plain": str(planned)}
    with pytest.raises(Error, match="install the package graphviz"):
        planned.to_svg()


def test_unknown_operators_are_listed_together():
    model = model_of(
        "m (float[3] x) => (float[3] y) { a = Multinomial (x)  b = Multinomial (a)  y = my.Thing (b) }"
    )
    with pytest.raises(Error, match=r"(?s)Multinomial, in 2 nodes: `a`, `b`.*my\.Thing, in 1 node"):
        load_onnx(model)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Relu <alpha = 1.0> (x)", "attribute `alpha` is not supported"),
        ("y = Relu (missing)", "`missing` is read, but no earlier node gives it"),
        ("y = Concat (x, x)", "is malformed"),
        ("y = Softmax <axis = 5> (x)", "there is no axis 5"),
        ("y = Reshape (x, x)", "its shape must hold integers"),
        ("y = Gemm (x, x)", "must both be matrices(.|\n)*use MatMul,"),
        ("y = Cast <to = 11> (x)", "the AI Core has no float64"),
    ],
)
def test_a_faulty_node_is_named(body, cause):
    with pytest.raises(Error, match=f"node `y` .*{cause}"):
        load_onnx(model_of(f"m (float[3] x) => (float[3] y) {{ {body} }}"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (sample((2, 4)), "must be float32 ND [n, 3] with n = 2, but is float32 [2, 4]"),
        (np.ones((2, 3)), "but is float64"),
    ],
)
def test_a_refused_input_leaves_no_output(tmp_path, data, cause):
    onnx.save(model_of("m (float[n, 3] x) => (float[n, 3] y) { y = Relu (x) }"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", data)
    result = run_saved_model(tmp_path)
    assert result.exit_code == 1 and cause in result.output
    assert not (tmp_path / "out").exists()


def test_files_that_are_no_models_or_too_large(tmp_path, monkeypatch):
    path, data = tmp_path / "m.onnx", convolutional_network().SerializeToString()
    for content in (b"", b"hello", data[:900]):
        path.write_bytes(content)
        assert "is not an ONNX model" in command("graph", "plan", path).output
    path.write_bytes(data)
    monkeypatch.setattr(graphs, "MAX_NODES", 3)
    assert "at most 3 nodes" in command("graph", "plan", path).output
    monkeypatch.setattr(models, "MAX_MODEL_BYTES", 100)
    assert "larger than the limit" in command("graph", "plan", path).output


def test_shape_arithmetic_leaves_no_nodes():
    body = """shape = Shape (x)  batch = Gather (shape, zero)  leading = Unsqueeze (batch, zeros)
        split = Concat <axis = 0> (leading, heads)  y = Reshape (x, split)"""
    model = model_of(f"m (float[batch, 13, 36] x) => (y) {{ {body} }}", zero=0, zeros=[0], heads=[13, 3, -1])
    assert op_types(plan(load_onnx(model))) == ["Reshape"]


def test_unnamed_sizes_are_unrelated_and_a_fixed_symbol_is_fixed_everywhere():
    model = model_of("m (float[n, a, b] x, float[n] z) => (x) { }")
    for axis in model.graph.input[0].type.tensor_type.shape.dim[1:]:
        axis.dim_param = "?"
    assert plan(load_onnx(model)).run(x=sample((2, 3, 4)), z=sample((2,)))["x"].shape == (2, 3, 4)
    assert load_onnx(model, shapes={"x": (2, 3, 4)}).inputs["z"].value.shape == (2,)


def test_a_rounding_that_the_model_asks_for_stays_under_origin_precision():
    model = model_of("m (float[3] x) => (y) { a = Cast <to = 16> (x)  b = Neg (a)  y = Cast <to = 1> (b) }")
    steps = plan(load_onnx(model)).steps
    assert [step.outputs[0].spec.dtype for step in steps] == [
        "bfloat16",
        "float32",
        "float32",
        "bfloat16",
        "float32",
    ]


def test_run_takes_a_bfloat16_input_as_float32(tmp_path):
    onnx.save(model_of("m (bfloat16[3] x) => (y) { y = Identity (x) }"), path := tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x := sample((3,)))
    command("graph", "run", path, f"--input=x={tmp_path / 'x.npy'}", "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x.astype("bfloat16").astype("float32"))


@pytest.mark.parametrize(("body", "steps"), [("Clip (x)", ["Clip"]), ("Clip (x, low)", ["Maximum"])])
def test_a_users_operator_outranks_a_rule_if_it_takes_the_node(body, steps):
    @operator("Clip", inputs="x", outputs="y", supports=each("float32"))
    def clip(x, y): ...

    model = model_of(f"m (float[3] x) => (y) {{ y = {body} }}", low=np.float32(0))
    assert op_types(plan(load_onnx(model, Library(clip)))) == steps


def test_a_users_operator_outranks_a_built_in_of_its_name():
    @operator("Mod", inputs="x1 x2", outputs="y", supports=each("float32"))
    def mod(x1, x2, y, *, fmod: int = 0): ...

    @operator("Pow", inputs="x1 x2", outputs="y", supports=each("float32"))
    def power(x1, x2, y): ...

    @operator("ArgMax", inputs="x", outputs="y", supports=each("float32"))
    def arg_max(x, y, *, axis: int = 0, keepdims: int = 1): ...

    body = "a = Mod <fmod = 0> (x, x)  b = Mod (a, x)  c = Pow (b, two)  d = ArgMax <keepdims = 1> (c)"
    model = model_of(f"m (float[3] x) => (y) {{ {body}  y = ArgMax (d) }}", two=np.float32(2))
    planned = plan(load_onnx(model, Library([mod, power, arg_max])))
    assert op_types(planned) == ["Mod", "Mod", "Pow", "ArgMax", "ArgMax"]
    assert not any(it.is_builtin for it in planned.steps)


@pytest.mark.parametrize("source", ["x", "w"])
def test_a_backward_slice_that_starts_before_the_axis_takes_its_first_element(source):
    text = f"m (float[5] x) => (float[n] y) {{ y = Slice ({source}, starts, ends, axes, steps) }}"
    x, bounds = sample((5,)), {"starts": [-100], "ends": [-(2**62)], "axes": [0], "steps": [-1]}
    model = model_of(text, w=x, **bounds)
    np.testing.assert_array_equal(plan(load_onnx(model)).run(x=x)["y"], reference(model, x=x)[0], strict=True)
