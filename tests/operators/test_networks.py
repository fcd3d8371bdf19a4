"""Small models that are built as the exports of MiniLM, its quantised form, ResNet-50 and distilgpt2 are."""

from itertools import count

import numpy as np
import pytest
from operator_rig import model_of, reference, sample

from ascendtile.operators import load_onnx, plan

WIDTH, HEADS, WORDS = 32, 2, 50


class Draft:
    """A model in ONNX's text format. An operand is a value's name, or else a constant."""

    def __init__(self):
        self.lines, self.constants, self._numbers = [], {}, count()

    def __call__(self, operator, *operands, outputs=1):
        names, results = [self._name(it) for it in operands], [self._name() for _ in range(outputs)]
        self.lines.append(f"{', '.join(results)} = {operator} ({', '.join(names)})")
        return results[0] if outputs == 1 else results

    def _name(self, operand=None):
        if isinstance(operand, str):
            return operand
        name = f"v{next(self._numbers)}"
        if operand is not None:
            self.constants[name] = np.float32(operand) if isinstance(operand, float) else operand
        return name

    def weights(self, *shape):
        return sample(shape, seed=next(self._numbers)) * np.float32(0.2)

    def model(self, inputs, *outputs):
        return model_of(
            f"m ({inputs}) => ({', '.join(outputs)}) {{ {'  '.join(self.lines)} }}", **self.constants
        )


def layer_norm(m, x):
    centred = m("Sub", x, m("ReduceMean <axes = [-1]>", x))
    spread = m("Sqrt", m("Add", m("ReduceMean <axes = [-1]>", m("Pow", centred, 2.0)), 1e-5))
    return m("Add", m("Mul", m("Div", centred, spread), 1 + m.weights(WIDTH)), m.weights(WIDTH))


def reshaped(m, x, like, *last):
    """With the batch and the length of `like`."""
    return m("Reshape", x, m("Concat <axis = 0>", m("Shape <end = 2>", like), list(last)))


def heads(m, x):
    return m("Transpose <perm = [0, 2, 1, 3]>", reshaped(m, x, x, HEADS, WIDTH // HEADS))


def attention(m, x, queries, keys, values, masked):
    scores = m("MatMul", queries, m("Transpose <perm = [0, 1, 3, 2]>", keys))
    mixed = m("MatMul", m("Softmax", masked(m("Div", scores, (WIDTH // HEADS) ** 0.5))), values)
    return reshaped(m, m("Transpose <perm = [0, 2, 1, 3]>", mixed), x, WIDTH)


def linear(m, x, columns=WIDTH):
    return m("Add", m("MatMul", x, m.weights(WIDTH, columns)), m.weights(columns))


def quantised_linear(m, x):
    integers, scale, zero = m("DynamicQuantizeLinear", x, outputs=3)
    weights = np.clip(np.round(m.weights(WIDTH, WIDTH) * 200) + 125, 0, 255).astype("uint8")
    sums = m("Cast <to = 1>", m("MatMulInteger", integers, weights, zero, np.uint8(125)))
    return m("Add", m("Mul", sums, m("Mul", scale, 1 / 200)), m.weights(WIDTH))


def encoder(dense):
    m = Draft()
    places = m("Slice", np.arange(64)[None], [0], m("Shape <start = 1>", "ids"), [1])
    words, positions = m("Gather", m.weights(WORDS, WIDTH), "ids"), m("Gather", m.weights(64, WIDTH), places)
    x = layer_norm(m, m("Add", words, positions))
    bias = m("Mul", m("Sub", 1.0, m("Cast <to = 1>", m("Unsqueeze", "mask", [1, 2]))), -3.4e38)
    mixed = attention(m, x, *(heads(m, dense(m, x)) for _ in "qkv"), lambda it: m("Add", it, bias))
    x = layer_norm(m, m("Add", dense(m, mixed), x))
    wide = dense(m, x)
    active = m("Mul", m("Mul", wide, m("Add", m("Erf", m("Div", wide, 2**0.5)), 1.0)), 0.5)
    y = layer_norm(m, m("Add", dense(m, active), x))
    return m.model("int64[batch, length] ids, int64[batch, length] mask", y)


def residual_network():
    m = Draft()

    def convolved(x, channels, filters, taps, stride=1):
        window = f"strides = [{stride}, {stride}], pads = {[taps // 2] * 4}"
        return m(f"Conv <{window}>", x, m.weights(filters, channels, taps, taps) / taps, m.weights(filters))

    x = m("Relu", convolved("image", 3, 16, 7, 2))
    x = m("MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>", x)
    narrow = m("Relu", convolved(m("Relu", convolved(x, 16, 8, 1)), 8, 8, 3, 2))
    x = m("Relu", m("Add", convolved(narrow, 8, 20, 1), convolved(x, 16, 20, 1, 2)))
    y = m("Gemm <transB = 1>", m("Flatten", m("GlobalAveragePool", x)), m.weights(10, 20), m.weights(10))
    return m.model("float[batch, 3, 21, 18] image", y)


def decoder():
    m = Draft()

    def dense(x, columns=WIDTH):
        rows = m("Gemm", m("Reshape", x, [-1, WIDTH]), m.weights(WIDTH, columns), m.weights(columns))
        return reshaped(m, rows, x, columns)

    table, past = m.weights(WORDS, WIDTH), m("Shape <start = 2, end = 3>", "keys")
    total = m("Add", past, m("Shape <start = 1>", "ids"))
    places = m("Range", m("Squeeze", past), m("Squeeze", total), 1)
    x = m("Add", m("Gather", table, "ids"), m("Gather", m.weights(64, WIDTH), places))
    parts = m("Split <axis = 2>", dense(layer_norm(m, x), 3 * WIDTH), [WIDTH] * 3, outputs=3)
    queries, *new = (heads(m, it) for it in parts)
    cache = [m("Concat <axis = 2>", *it) for it in zip(("keys", "values"), new, strict=True)]
    starts, ends = m("Concat <axis = 0>", past, [0]), m("Concat <axis = 0>", total, total)
    seen = m("Slice", np.tri(64, dtype=bool), starts, ends)
    x = m("Add", x, dense(attention(m, x, queries, *cache, lambda it: m("Where", seen, it, -3.4e38))))
    wide = dense(layer_norm(m, x))
    bent = m("Tanh", m("Mul", m("Add", wide, m("Mul", m("Pow", wide, 3.0), 0.044715)), 0.7978846))
    x = m("Add", x, dense(m("Mul", m("Mul", wide, 0.5), m("Add", bent, 1.0))))
    held = f"float[batch, {HEADS}, past, {WIDTH // HEADS}]"
    logits = m("MatMul", layer_norm(m, x), table.T)
    return m.model(f"int64[batch, length] ids, {held} keys, {held} values", logits, *cache)


def tokens(*shape):
    return np.abs(sample(shape, "int64")) % WORDS


def check(planned, model, tolerance=1e-4, **inputs):
    results = list(planned.run(inputs).values())
    for got, wanted in zip(results, reference(model, **inputs), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=tolerance, strict=True)
    return results


def forbid_compiling(monkeypatch):
    monkeypatch.setattr("ascendtile.graph.compiling._attempt", lambda _: pytest.fail("compiled again"))


# A last bit can move a quantised activation by one step, which is up to 0.03, times a weight of up to 0.6.
@pytest.mark.parametrize(("dense", "tolerance"), [(linear, 1e-4), (quantised_linear, 2e-2)])
def test_an_encoder_is_built_once_for_all_sentences(dense, tolerance, monkeypatch):
    model = encoder(dense)
    planned = plan(load_onnx(model))
    for lengths in [5, 9], [3], [13, 2, 7]:
        mask = np.int64(np.arange(max(lengths)) < np.array(lengths)[:, None])
        check(planned, model, tolerance, ids=tokens(*mask.shape), mask=mask)
        forbid_compiling(monkeypatch)


def test_a_residual_network():
    model = residual_network()
    planned = plan(load_onnx(model))
    for batch in 3, 1:
        check(planned, model, image=sample((batch, 3, 21, 18)))


def test_a_decoder_extends_its_cache(monkeypatch):
    model = decoder()
    planned, ids = plan(load_onnx(model)), tokens(2, 5)
    keys, values = (sample((2, HEADS, 3, WIDTH // HEADS), seed=it) for it in (0, 1))
    for _ in range(3):
        logits, keys, values = check(planned, model, ids=ids, keys=keys, values=values)
        ids = logits[:, -1:].argmax(-1)
        forbid_compiling(monkeypatch)
