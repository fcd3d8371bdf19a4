"""ONNX's operators against onnxruntime, on larger and odder shapes than those of ONNX's own tests."""

import numpy as np
import pytest
from operator_rig import model_of, reference, sample

from ascendtile import Error
from ascendtile.operators import Graph, load_onnx, plan


def integers(shape, low, high, dtype="int64"):
    return np.random.default_rng(list(shape)).integers(low, high, shape, dtype)


def check(body, inputs, constants, opset=21, precision="origin"):
    """The outputs are the names that begin with `y`. The first axis of `x` is symbolic."""

    def declared(name, array):
        sizes = ["n" if name == "x" and at == 0 else str(it) for at, it in enumerate(array.shape)]
        return f"{array.dtype.name.replace('float32', 'float')}[{', '.join(sizes)}] {name}"

    ports = ", ".join(map(declared, inputs, inputs.values()))
    head = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]> m ({ports})'
    model = model_of(f"{head} => () {{ {body} }}", **constants)
    for name in (it for node in model.graph.node for it in node.output if it.startswith("y")):
        model.graph.output.add(name=name)
    results = plan(load_onnx(model), precision).run(inputs)
    for (name, got), wanted in zip(results.items(), reference(model, **inputs), strict=True):
        if "float" in got.dtype.name:
            np.testing.assert_allclose(got, wanted, rtol=2e-4, atol=5e-5, strict=True, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True, err_msg=name)


CASES = {
    "onnxruntime's quantised operators": (
        """a = com.microsoft.QLinearAdd (x, s, z, x, t, z, u, z)
        b = com.microsoft.QLinearLeakyRelu <alpha = 0.3> (a, u, z, t, z)
        c = com.microsoft.QLinearSigmoid (x, s, z, v, "")
        d = com.microsoft.QLinearMul (b, t, z, c, v, o, s, z)
        y1 = com.microsoft.QLinearConcat <axis = 1> (t, z, d, s, z, x, s, z)
        y2 = com.microsoft.QLinearAveragePool <kernel_shape = [2, 2], channels_last = 1> (x, s, z, t, z)
        e = com.microsoft.QLinearGlobalAveragePool (x, s, z, t, z)  f = Flatten (e)
        y3 = com.microsoft.QGemm <transB = 1, alpha = 0.5> (f, t, z, w, scales, zeros, bias, u, z)
        g = Transpose (w)  y4 = com.microsoft.MatMulIntegerToFloat (f, g, t, scales, z, zeros, scales)""",
        {"x": integers((2, 3, 4, 5), 0, 256, "uint8")},
        {
            **dict(zip("stuv", np.float32([0.0313, 0.0471, 0.0837, 0.00397]), strict=True)),
            "z": np.uint8(120),
            "o": np.uint8(0),
            "w": integers((6, 3), -60, 60, "int8"),
            "scales": abs(sample((6,))) / 9,
            "zeros": integers((6,), -3, 3, "int8"),
            "bias": integers((6,), -99, 99, "int32"),
        },
    ),
    "onnxruntime's fusions": (
        """a = com.microsoft.FastGelu (x, w)  b = com.microsoft.BiasGelu (a, v)
        c = com.microsoft.QuickGelu (x)
        d, "", "", e = com.microsoft.SkipLayerNormalization <epsilon = 0.001> (b, c, w, v, w)
        f = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.01> (d, e, v)
        y = SimplifiedLayerNormalization <epsilon = 0.01, axis = -1> (f, w)""",
        {"x": sample((2, 3, 24))},
        {"w": sample((24,)), "v": sample((24,), seed=1)},
    ),
    "integers": (
        """a = Less (x, z)  s = Sub (x, z)  y1 = Where (a, x, s)
        b = Cast <to = 2> (x)  c = Cast <to = 2> (z)  d = BitwiseXor (b, c)  y2 = Mul (d, b)""",
        {"x": integers((37, 131), -(2**62), 2**62), "z": integers((131,), -(2**40), 2**40) | 1},
        {},
    ),
    "orders": (
        "y1, y2 = TopK (x, k)  y3 = ArgMin <axis = 1, select_last_index = 1> (x)",
        {"x": np.round(sample((19, 301)) * 4)},
        {"k": [11]},
    ),
    "scatters": (
        """a = ScatterElements <axis = 1, reduction = "add"> (x, i, u)
        y = GatherElements <axis = 1> (a, i)""",
        {"x": sample((9, 300)), "i": integers((9, 77), -300, 300), "u": sample((9, 77))},
        {},
    ),
    "resizing": (
        'y = Resize <mode = "cubic", coordinate_transformation_mode = "pytorch_half_pixel"> (x, "", scales)',
        {"x": sample((2, 3, 21, 37))},
        {"scales": np.float32([1, 1, 1.75, 0.625])},
    ),
    "windows": (
        """a = Conv <group = 3, pads = [1, 0, 2, 1], strides = [2, 1]> (x, w, b)
        y = ConvTranspose <group = 2, strides = [2, 1], output_padding = [1, 0]> (a, v)""",
        {"x": sample((2, 9, 17, 23))},
        {"w": sample((18, 3, 3, 2)), "b": sample((18,)), "v": sample((18, 5, 2, 2))},
    ),
    "quantised": (
        "a, y1, b = DynamicQuantizeLinear (x)  y2 = MatMulInteger (a, w, b, zeros)",
        {"x": sample((3, 19, 700))},
        {"w": integers((700, 45), 0, 256, "uint8"), "zeros": integers((45,), 100, 150, "uint8")},
    ),
    "tiles of one element": ("y = Det (a)", {"a": sample((2, 2))}, {}),
    "corners": (
        """y1 = Sign (a)  y2 = BatchNormalization (x, one, one, one, one)
        s = Shape (x)  m = Mul (s, large)  f = Cast <to = 1> (m)  y3 = Cast <to = 7> (f)
        y4 = Loop <body = b (int64 i, bool c, float[n] v) => (bool d, float[n] w) {
            d = Less (i, second)  w = Add (v, v)
        }> (trips, "", x)""",
        {"x": sample((5,)), "a": np.float32([np.nan, -np.inf, 0, 2])},
        {"one": np.float32([1]), "large": [3360361], "trips": 5, "second": 1},
    ),
    "reversing nothing": (
        "y = Slice (x, last, end, first, last)",
        {"x": np.zeros(0, "float32")},
        {"last": [-1], "end": [1 - 2**63], "first": [0]},
    ),
    "norms": (
        """y1, y2, y3 = LayerNormalization <axis = 2> (x, g)
        y4 = GroupNormalization <num_groups = 2> (x, c, c)""",
        {"x": sample((3, 6, 11, 53)) + 3},
        {"g": sample((53,)), "c": sample((6,))},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_onnxruntime(name):
    check(*CASES[name])


def test_a_precision_mode_leaves_float32_where_the_range_needs_it():
    body = """m = MatMulInteger (a, w)  c = Cast <to = 1> (m)  y1 = Mul (c, small)
        y2 = QLinearMatMul (a, scale, zero, w, scale, zero, step, zero)
        y3 = InstanceNormalization (z, one, one)  y4, y5, y6 = DynamicQuantizeLinear (far)"""
    inputs = {"a": np.full((2, 64), 200, "uint8"), "z": np.float32([[[-900, -300, 300, 900]]])}
    inputs["far"] = np.float32([-1e5, 3, 2e4, 2.1e5])
    numbers = {"small": 1e-4, "scale": 1e-4, "step": 2e-4, "one": [1]}
    constants = {name: np.float32(it) for name, it in numbers.items()}
    constants |= {"w": np.full((64, 2), 200, "uint8"), "zero": np.uint8(0)}
    check(body, inputs, constants, precision="force_fp16")


def test_functions_that_jump_see_a_fused_operand_rounded():
    graph, x = Graph(), np.float16([1 / 7, 2 / 7, 3 / 7, 0.3, 2**-24])
    value = graph.input("x", x.shape, "float16")
    for op_type in ("Mod", "FloorMod"):
        graph.output(graph.node(op_type, graph.node("Mul", value, 7), 1), op_type)
    graph.output(graph.node("Sign", graph.node("Mul", value, 0.25)), "Sign")
    wanted = np.fmod(x * 7, 1), np.mod(x * 7, 1), np.sign(x * 0.25)
    np.testing.assert_array_equal(list(plan(graph).run(x=x).values()), wanted)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("GroupNormalization <num_groups = 4> (x, c, c)", "its 6 channels cannot be divided by 4"),
        ("DepthToSpace <blocksize = 2> (x)", "its 6 channels cannot be divided by 4"),
        ("SpaceToDepth <blocksize = 2> (x)", "its 5 columns cannot be divided by 2"),
        ("DeformConv <offset_group = 4> (x, x, x)", "its 6 channels cannot be divided by 4"),
    ],
)
def test_an_axis_that_does_not_divide_is_named(node, cause):
    with pytest.raises(Error, match=cause):
        check(f"y = {node}", {"x": sample((1, 6, 4, 5))}, {"c": sample((6,))})
