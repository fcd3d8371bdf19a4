"""A transformer's layer with symbolic sizes: its results, and its predicted times in each range of sizes."""

import numpy as np
import pytest
import torch
from operator_rig import model_of, reference, sample

from ascendtile.operators import load_onnx, plan
from ascendtile.tensor import ranges

LAYER = """layer (float[batch, length, 384] x, float[batch, 1, 1, length] mask) => (y) {
    q0 = MatMul (x, wq)  q1 = Reshape (q0, heads)  q = Transpose <perm = [0, 2, 1, 3]> (q1)
    k0 = MatMul (x, wk)  k1 = Reshape (k0, heads)  k = Transpose <perm = [0, 2, 3, 1]> (k1)
    v0 = MatMul (x, wv)  v1 = Reshape (v0, heads)  v = Transpose <perm = [0, 2, 1, 3]> (v1)
    products = MatMul (q, k)  scaled = Div (products, width)  scores = Add (scaled, mask)
    weights = Softmax (scores)  mixed = MatMul (weights, v)
    turned = Transpose <perm = [0, 2, 1, 3]> (mixed)  joined = Reshape (turned, rows)
    normal = LayerNormalization (joined, gamma)
    wide = MatMul (normal, w)  h = Add (wide, bias)
    z = Div (h, root)  e = Erf (z)  twice = Add (e, one)  gated = Mul (h, twice)  y = Mul (gated, half)
}"""


@pytest.fixture(scope="module")
def layer():
    shapes = {"wq": (384, 384), "wk": (384, 384), "wv": (384, 384), "w": (384, 1536)}
    weights = {name: sample(it, seed=at) * np.float32(0.05) for at, (name, it) in enumerate(shapes.items())}
    numbers = {"width": 32**0.5, "root": 2**0.5, "one": 1, "half": 0.5}
    weights |= {name: np.float32(it) for name, it in numbers.items()}
    rows = {"gamma": 1 + sample((384,)) / 8, "bias": sample((1536,))}
    model = model_of(LAYER, heads=[0, 0, 12, 32], rows=[0, 0, 384], **rows, **weights)
    return model, plan(load_onnx(model), "force_fp16")


def inputs(batch, length):
    mask = np.where(sample((batch, 1, 1, length)) > 1, np.float32(-1e4), np.float32(0))
    return {"x": sample((batch, length, 384)), "mask": mask}


@pytest.mark.filterwarnings("ignore")
def test_attention_and_gelu_are_tiled_for_a_large_call(layer):
    profile = layer[1].profile(inputs(32, 128), chip="Ascend910B2", fast=True)
    times = {step.name: step.time_us for step in profile.steps}
    assert times["mixed"] < 50 and times["wide"] < 55, str(profile)


def test_gelus_of_float16_are_rounded_only_once():
    model = model_of(
        """<ir_version: 9, opset_import: ["" : 20]> m (float16[n] x) => (whole, by_erf, by_tanh) {
            whole = Gelu (x)
            z = Mul (x, slope)  e = Erf (z)  a = Add (e, one)  h = Mul (x, half)  by_erf = Mul (h, a)
            t = Tanh (z)  b = Add (one, t)  by_tanh = Mul (b, h)
        }""",
        **{name: np.float16(it) for name, it in {"slope": 0.75, "one": 1, "half": 0.5}.items()},
    )
    x = np.linspace(-9, 9, 4001).astype("float16")
    wide = torch.from_numpy(x).double()
    exact = (
        torch.nn.functional.gelu(wide),
        *(wide / 2 * (1 + it(wide * 0.75)) for it in (torch.erf, torch.tanh)),
    )
    for ours, theirs in zip(plan(load_onnx(model)).run(x=x).values(), exact, strict=True):
        np.testing.assert_allclose(ours.astype(float), theirs, rtol=2**-10, atol=2**-24)


def test_only_large_calls_are_tiled_again(layer, monkeypatch):
    model, planned = layer
    for batch, length in ((24, 120), (1, 20), (1, 300), (2, 1), (25, 127)):
        given = inputs(batch, length)
        np.testing.assert_allclose(planned.run(given)["y"], reference(model, **given)[0], atol=0.02)
        monkeypatch.setattr(ranges, "compiled", lambda _: pytest.fail("tiled again"))
