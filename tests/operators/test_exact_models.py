"""Models at the edges of their types: integers that narrow, infinities, and 16-bit floats."""

import itertools

import numpy as np
import pytest
from operator_rig import model_of, reference, sample, stored

from ascendtile.operators import Graph, load_onnx, plan

INTEGERS = {"int8": 3, "uint8": 2, "int16": 5, "int32": 6, "int64": 7}
NARROWING = [pair for pair in itertools.permutations(INTEGERS, 2) if not np.can_cast(*pair)]


def run(model, **inputs):
    return plan(load_onnx(model)).run(inputs)["y"]


def any_integers(dtype, shape):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)
    x.flat[:3] = limits.min, limits.max, 0
    return x


@pytest.mark.parametrize(("source", "target"), NARROWING)
def test_a_narrowing_cast_keeps_the_low_bits(source, target):
    x = any_integers(source, (3, 1001))
    model = model_of(
        f"g ({source}[n, 1001] x) => ({target}[n, 1001] y) {{ y = Cast <to = {INTEGERS[target]}> (x) }}"
    )
    np.testing.assert_array_equal(run(model, x=x), x.astype(target), strict=True)


@pytest.mark.parametrize("length", [4, 40])
def test_constants_narrow_alike_and_a_cast_back_is_not_cancelled(length):
    w = any_integers("int64", length)
    text = f"g () => (int64[{length}] y) {{ n = Cast <to = 5> (w)\n y = CastLike(n, w) }}"
    np.testing.assert_array_equal(run(model_of(text, w=w)), w.astype("int16"))


@pytest.mark.parametrize(
    ("channels", "filters", "groups", "options"),
    [
        (20, 20, 20, "pads = [1, 1, 1, 0], strides = [2, 1]"),
        (3, 6, 3, "dilations = [2, 1]"),
        (36, 34, 2, "pads = [1, 0, 0, 1]"),
    ],
)
@pytest.mark.parametrize("has_bias", [False, True])
def test_what_is_not_finite_stays_in_its_group(channels, filters, groups, options, has_bias):
    x, w = sample((2, channels, 6, 7)), sample((filters, channels // groups, 2, 3))
    x[0, 0, 2, 3], x[1, -1, 3, 3] = np.inf, np.nan
    model = model_of(
        f"g (float[n, {channels}, 6, 7] x, float{list(w.shape)} w) => (float[] y) "
        f"{{ y = Conv <group = {groups}, {options}> (x, w{', b' * has_bias}) }}",
        **{"b": sample((filters,))} if has_bias else {},
    )
    np.testing.assert_allclose(run(model, x=x, w=w), reference(model, x=x, w=w)[0], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("groups", [2, 6])
def test_groups_along_one_axis_in_float16(groups):
    x, w, b = sample((2, 6, 9)), sample((6, 6 // groups, 3)), sample((6,))
    model = model_of(
        f"g (float[2, 6, 9] x) => (float[] y) {{ y = Conv <group = {groups}> (x, w, b) }}", w=w, b=b
    )
    y = plan(load_onnx(model), "force_fp16").run(x=x)["y"]
    np.testing.assert_allclose(y, reference(model, x=x)[0], atol=1e-2)


def test_an_infinity_does_not_spoil_the_padding_between_convolutions():
    x = np.ones((1, 3, 2, 2), "float32")
    x[0, 0, 0, 0] = -np.inf
    text = "g (float[1, 3, 2, 2] x) => (float[] y) { c = Conv(x, w)\n r = Relu(c)\n y = Conv(r, w) }"
    y = run(model_of(text, w=np.ones((3, 3, 1, 1), "float32")), x=x)
    np.testing.assert_array_equal(y, np.broadcast_to([[0, 9], [9, 9]], y.shape))


def test_an_infinity_does_not_spoil_the_padding_of_a_product():
    graph, w = Graph(), np.ones((5, 5), "float16")
    x = graph.input("x", (3, 5), "float16", "FRACTAL_NZ")
    graph.output(graph.node("MatMul", graph.node("MatMul", x, w), w), "y")
    plain = np.ones((3, 5), "float16")
    plain[1, 2] = np.inf
    np.testing.assert_array_equal(plan(graph).run(x=stored(plain, "FRACTAL_NZ"))["y"], plain @ w @ w)


@pytest.mark.parametrize(
    ("nodes", "constants", "expected"),
    [
        ("y = Gemm <alpha = 0.0001, transB = 1> (x, x)", {}, 180),
        ("y = Mean(h, h)", {"h": np.full((2, 2), 60000, "float16")}, 60000),
        ("n = Neg(o)\n y = Pow(n, e)", {"o": np.ones((2, 2), "float16"), "e": np.int32(2049)}, -1),
        (
            "y = BatchNormalization <epsilon = 0.0> (x, s, z, m, v)",
            {
                name: np.full(2, value, "float16")
                for name, value in {"s": 1, "z": 0, "m": 948, "v": 2**-14}.items()
            },
            128,
        ),
    ],
    ids=range(4),
)
def test_a_node_that_becomes_several_rounds_only_once(nodes, constants, expected):
    model = model_of(f"g (float16[2, 2] x) => (float16[2, 2] y) {{ {nodes} }}", **constants)
    y = run(model, x=np.full((2, 2), 949, "float16"))
    np.testing.assert_allclose(y, np.full((2, 2), expected), rtol=1e-3)
    assert y.dtype == "float16"


@pytest.mark.parametrize(
    ("nodes", "constants", "expected"),
    [
        ("y = ReduceProd <axes = [1], keepdims = 0> (a)", {"a": np.int64([[2, 3], [4, 5]])}, [6, 20]),
        ("y = ReduceProd (a)", {"a": np.float32([2.5])}, [2.5]),
        ("y = Max(a, b)", {"a": np.float32(1), "b": np.float32(np.nan)}, np.nan),
        (
            "y = Range(a, b, c)",
            {"a": np.float32(1000), "b": np.float32(1050), "c": np.float32(0.1)},
            np.float32(1000 + np.arange(500) * float(np.float32(0.1))),
        ),
    ],
    ids=range(4),
)
def test_constants_that_are_worked_out_while_reading(nodes, constants, expected):
    np.testing.assert_array_equal(run(model_of(f"g () => (float[] y) {{ {nodes} }}", **constants)), expected)
