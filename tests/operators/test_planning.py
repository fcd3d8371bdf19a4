"""What the engine chooses, inserts, cancels and refuses. Few of these compile anything."""

import sys

import numpy as np
import pytest
from operator_rig import op_types, sample

from ascendtile import Error, profiling
from ascendtile.operators import Graph, Library, Refusal, broadcast, each, operator, plan


def forms(planned):
    return [f"{step.op_type} {step.outputs[0].spec.form}" for step in planned.steps]


def declared(op_type="Mine", inputs="x", **options):
    """An operator that is only planned."""

    def mine(*tensors): ...

    return operator(op_type, inputs=inputs, outputs="y", **options)(mine)


def single(op, *tensors, precision="origin", output=None):
    graph = Graph(library=Library(op))
    values = [graph.input(f"x{number}", *tensor) for number, tensor in enumerate(tensors)]
    graph.output(graph.node(op.op_type, *values), "y", output)
    return plan(graph, precision)


def test_inputs_in_two_formats_meet_by_the_names_of_their_axes():
    x1, x2, graph = sample((2, 3, 5, 7)), sample((2, 5, 7, 3)), Graph()
    values = graph.input("x1", x1.shape, "float32", "NCHW"), graph.input("x2", x2.shape, "float32", "NHWC")
    graph.output(graph.node("Add", *values), "y")
    planned = plan(graph)
    assert forms(planned) == ["Transpose float32 NCHW", "Add float32 NCHW"]
    assert "x2 is NHWC, and add takes x2 as NCHW" in str(planned)
    np.testing.assert_array_equal(planned.run(x1=x1, x2=x2)["y"], x1 + x2.transpose(0, 3, 1, 2))


def test_the_listing_shows_attributes_before_and_after():
    graph = Graph()
    x = graph.input("x", (1, 3, 4, 4), "float16", "NCHW")
    graph.output(graph.node("MaxPool", x, ksize=(2, 2), strides=(2, 1)))
    before, after = str(plan(graph)).split("after:")
    assert "MaxPool(x, ksize=[2, 2], strides=[2, 1])" in before
    assert "MaxPool(x.NC1HWC0, ksize=[2, 2], strides=[2, 1])" in after


def test_a_profile_that_skips_the_arithmetic_leaves_the_constants_right():
    x, w, graph = sample((3, 5)), sample((3, 5), seed=1), Graph()
    graph.output(graph.node("Add", graph.input("x", x.shape, x.dtype), graph.node("Add", w, w)), "y")
    planned = plan(graph)
    with profiling(fast=True):
        planned.run(x=x)
    np.testing.assert_array_equal(planned.run(x=x)["y"], x + (w + w))


def test_all_unsupported_nodes_are_refused_with_needs_offers_and_cause():
    graph = Graph()
    wide, whole = graph.input("a", (4,), "float64"), graph.input("b", (4,), "int64")
    graph.output(graph.node("Add", wide, wide, name="first"))
    graph.output(graph.node("Exp", whole, name="second"))
    with pytest.raises(Refusal) as refusal:
        plan(graph)
    assert refusal.value.span.text == 'graph.output(graph.node("Add", wide, wide, name="first"))'
    for words in (
        "it needs float64 ND [4], float64 ND [4] -> float64 ND [4]",
        "int32 in NCHW, NC1HWC0, NHWC, ND",
        "the AI Core has no float64",
        "node `second` (Exp)",
    ):
        assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("mode", "dtypes"),
    [
        ("must_keep_origin_dtype", "32 32 32 32"),
        ("force_fp16", "16 16 16 16"),
        ("allow_fp32_to_fp16", "16 32 32 32"),
        ("allow_mix_precision", "16 16 32 32"),
        ("cube_fp16in_fp32out", "32 32 32 32"),
    ],
)
def test_precision_modes(mode, dtypes):
    graph = Graph()
    x = graph.input("x", (8, 8), "float32")
    graph.output(graph.node("Relu", graph.node("Softmax", graph.node("Relu", graph.node("MatMul", x, x)))))
    planned = plan(graph, mode)
    assert " ".join(step.outputs[0].spec.dtype[-2:] for step in planned.steps if not step.reason) == dtypes
    assert op_types(planned).index("MatMul") == (mode != "must_keep_origin_dtype")
    assert planned.outputs["relu_1"].spec.dtype == "float32"


def test_narrowing_comes_first_and_widening_last():
    planned = single(
        declared(supports=["float16 NC1HWC0"]), ((1, 3, 4, 4), "float32", "NCHW"), precision="fp16"
    )
    assert op_types(planned) == ["Cast", "TransData", "Mine", "TransData", "Cast"]


def test_origin_precision_widens_but_never_narrows():
    assert op_types(single(declared(supports=["float32"]), ((4,), "bfloat16"))) == ["Cast", "Mine", "Cast"]
    with pytest.raises(Error, match="does not narrow it"):
        single(declared(supports=["float16"]), ((4,), "float32"))


def test_between_two_heavy_formats_lies_a_plain_one():
    planned = single(
        declared(supports=["float16 FRACTAL_NZ"]), ((1, 3, 4, 4), "float16", "NC1HWC0"), output="FRACTAL_NZ"
    )
    assert forms(planned) == [
        "TransData float16 NCHW",
        "TransData float16 FRACTAL_NZ",
        "Mine float16 FRACTAL_NZ",
    ]


def test_nd_cannot_become_nc1hwc0():
    with pytest.raises(Error, match="an ND tensor has no named axes"):
        single(declared(supports=["float16 NC1HWC0"]), ((1, 3, 4, 4), "float16"))


@pytest.mark.parametrize(
    ("keys", "shape"), [({}, (1, 1, 7, 1, 16)), ({"input1.reshapeType": "NC"}, (5, 1, 1, 1, 16))]
)
def test_a_short_shape_gains_the_axes_that_reshape_type_leaves_out(keys, shape):
    op = declared(inputs="x scale", supports=["float16 NC1HWC0"], keys=keys)
    planned = single(op, ((5, 7, 2, 2), "float16", "NC1HWC0"), ((5, 7), "float16", "NCHW"))
    assert planned.steps[0].outputs[0].spec.shape == shape


@pytest.mark.parametrize(("shape", "format"), [((20, 1, 1), "NC1HWC0"), ((), "NC1HWC0"), ((4, 4), "NCHW")])
def test_a_heavy_format_propagates_unless_its_split_axis_is_broadcast(shape, format):
    op = declared(inputs="a b", supports=each("float16", "ALL"), pattern="broadcast", infer=broadcast)
    planned = single(op, ((2, 20, 4, 4), "float16", "NC1HWC0"), (shape, "float16"))
    assert f"Mine float16 {format}" in forms(planned)


def test_a_heavy_format_propagates_upwards_too_and_a_conversion_is_shared():
    graph = Graph()
    x, weights = (
        graph.input("x", (1, 3, 4, 4), "float16", "NCHW"),
        graph.constant(sample((3, 3, 1, 1), "float16"), "NCHW"),
    )
    for source in (x, graph.node("Relu", x)):
        graph.output(graph.node("Conv2D", source, weights), format="NC1HWC0")
    assert op_types(plan(graph)) == ["TransData", "Relu", "TransData", "Conv2D", "Conv2D"]


@pytest.mark.parametrize(("op_type", "format"), [("MatMulAdd", "FRACTAL_NZ"), ("MatMul", "ND")])
def test_only_the_matrix_products_are_heavy_without_a_heavy_format(op_type, format):
    op = declared(op_type, supports=each("float16", "ND FRACTAL_NZ"), heavy=True)
    assert f"{op_type} float16 {format}" in forms(single(op, ((4, 4), "float16")))


def test_a_symbol_is_solved_for_from_an_input():
    graph = Graph()
    n = graph.symbol("n")
    graph.output(graph.node("Reshape", graph.input("x", (2 * n,), "float32"), shape=(-1, 2)), "y")
    assert plan(graph).run(x=sample((6,)))["y"].shape == (3, 2)
    with pytest.raises(Error, match="do not determine n"):
        plan(graph).run(x=sample((5,)))


def test_hooks_choose_and_veto_combinations():
    op = declared(
        select_format=lambda x, y: each(x.dtype, "FRACTAL_NZ NHWC"),
        check=lambda x, y: (x.shape[-1] != 16, "no sixteens"),
    )
    assert "Mine float16 NHWC" in forms(single(op, ((1, 3, 4, 4), "float16", "NCHW")))
    with pytest.raises(Error, match="no sixteens"):
        single(op, ((1, 16, 4, 4), "float16", "NCHW"))


@pytest.mark.parametrize(
    ("start", "middle", "mode", "left"),
    [
        ("float16", "float32", "origin", 0),
        ("float32", "float16", "origin", 2),
        ("float32", "float16", "allow_fp32_to_fp16", 0),
        ("float32", "int32", "force_fp16", 2),
        ("int64", "float32", "origin", 2),
    ],
)
def test_cast_pairs(start, middle, mode, left):
    graph = Graph()
    graph.output(
        graph.node("Cast", graph.node("Cast", graph.input("x", (4,), start), dst_type=middle), dst_type=start)
    )
    assert len(plan(graph, mode).steps) == left


@pytest.mark.parametrize(("back", "left"), [((2, 0, 1), 0), ((1, 2, 0), 2)])
def test_transposes_cancel_only_if_they_are_inverses(back, left):
    x, graph = sample((3, 3, 3)), Graph()
    graph.output(
        graph.node(
            "Transpose",
            graph.node("Transpose", graph.input("x", x.shape, x.dtype), perm=(1, 2, 0)),
            perm=back,
        ),
        "y",
    )
    planned = plan(graph)
    assert len(planned.steps) == left and ("is cancelled" in str(planned)) == (not left)
    np.testing.assert_array_equal(planned.run(x=x)["y"], x.transpose(1, 2, 0).transpose(back))


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda graph, x: graph.node("Ad", x, x), "did you mean Add"),
        (lambda graph, x: graph.node("Add", x), "`x2` is missing"),
        (lambda graph, x: graph.node("Add", x, x2=x), "`x2` is given by keyword"),
        (lambda graph, x: graph.node("Add", x, sample((5,))), r"\[2, 3\] and \[5\] do not broadcast"),
        (lambda graph, x: graph.node("Softmax", x, axes=1), "did you mean `axis`"),
        (lambda graph, x: graph.node("Reshape", x, shape=(4, -1)), "cannot be reshaped"),
        (
            lambda graph, x: graph.node("Relu", Graph().input("z", (1,), "float32")),
            "not a value of this graph",
        ),
        (lambda graph, x: graph.input("z", (2**20, 2**20), "float32"), "more than the limit"),
    ],
)
def test_a_faulty_node_is_refused_at_its_line(add, cause):
    graph = Graph()
    with pytest.raises(Error, match=cause) as error:
        add(graph, graph.input("x", (2, 3), "float32"))
    assert "lambda graph, x" in error.value.span.text


def calls_to_plan(nodes):
    graph = Graph()
    x = first = graph.input("x", ("n", 20, 4, 4), "float32", "NCHW")
    weights = graph.constant(sample((20, 20, 1, 1)), "NCHW")
    for _ in range(nodes // 4):
        x = graph.node(
            "Softmax", graph.node("Add", graph.node("Relu", graph.node("Conv2D", x, weights)), first)
        )
    graph.output(x)
    calls = []
    sys.setprofile(lambda frame, event, argument: calls.append(None))
    try:
        plan(graph)
    finally:
        sys.setprofile(None)
    return len(calls)


def test_planning_is_linear_in_the_nodes():
    assert calls_to_plan(1000) < 10.5 * calls_to_plan(100)


def test_a_call_with_an_input_by_keyword_is_told_to_use_positions():
    with pytest.raises(Error, match="pass the inputs by position: x"):
        Graph().library.find("Relu")(x=np.ones(8, "float32"))
