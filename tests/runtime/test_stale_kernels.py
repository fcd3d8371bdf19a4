"""Whatever a factory reads, and however it gets at it, a change gives a new kernel."""

import importlib
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tilelang
import tilelang.language as T

from ascendtile import ir, kernels
from ascendtile.operators import Graph, Library, each, operator, plan

X = np.arange(1, 17, dtype=np.float32)
TABLE, ARRAY, HOLDER = {"gain": [0.0]}, np.zeros(1), SimpleNamespace(gain=0.0)


class Settings:
    gain = 0.0


def helper():
    return 0.0


def times(gain, tile=8):
    @T.prim_func
    def main(A: T.Tensor((16,), "float32"), B: T.Tensor((16,), "float32")):
        with T.Kernel(8 // tile) as (cid, vid):
            a = T.alloc_ub((tile,), "float32")
            T.copy(A[(cid * 2 + vid) * tile], a)
            T.tile.mul(a, a, gain())
            T.copy(a, B[(cid * 2 + vid) * tile])

    return main


def enclosed():
    gain = 0.0

    def change(patch, value):
        nonlocal gain
        gain = value

    return lambda: gain, change


SOURCES = {
    "class": (lambda: Settings.gain, lambda patch, value: patch.setattr(Settings, "gain", value)),
    "object": (lambda: HOLDER.gain, lambda patch, value: patch.setattr(HOLDER, "gain", value)),
    "container": (lambda: TABLE["gain"][0], lambda patch, value: TABLE["gain"].insert(0, value)),
    "array": (lambda: float(ARRAY[0]), lambda patch, value: ARRAY.fill(value)),
    "helper": (lambda: helper(), lambda patch, value: patch.setitem(globals(), "helper", lambda: value)),
    "variable": (lambda: float(os.environ["GAIN"]), lambda patch, value: patch.setenv("GAIN", str(value))),
    "cell": enclosed(),
}


def through_jit(gain):
    factory = tilelang.jit(out_idx=-1)(times)
    return lambda: factory(gain)(X)


def through_elementwise(gain):
    def scale(x, y):
        return x * gain()

    return lambda: kernels.elementwise(scale, X, X)


def declared(gain):
    @operator("Gain", inputs="x", outputs="y", supports=each("float32"))
    def factory(x, y):
        return times(gain)

    return factory


def through_operator(gain):
    op = declared(gain)
    return lambda: op(X)


def through_a_plan_of_constants(gain):
    graph = Graph("constant", Library(declared(gain)))
    graph.output(graph.add_node("Gain", [graph.constant(X)], {})[0])
    planned = plan(graph)
    return lambda: planned.run().popitem()[1]


def through_autotune(gain):
    tuned = tilelang.autotune(configs={"tile": [8]}, progress=False)(tilelang.jit(out_idx=-1)(times))
    return lambda: tuned(gain)(X)


@pytest.mark.parametrize(
    ("door", "source"),
    [
        *((through_jit, source) for source in SOURCES),
        (through_elementwise, "class"),
        (through_operator, "object"),
        (through_a_plan_of_constants, "array"),
        (through_autotune, "class"),
    ],
)
def test_a_change_is_seen(door, source, monkeypatch):
    gain, change = SOURCES[source]
    run = door(gain)
    for value in (2.0, 3.0, 2.0):
        change(monkeypatch, value)
        np.testing.assert_array_equal(run(), X * value)


def test_a_reloaded_macro_is_seen_and_an_edit_alone_is_not(tmp_path, monkeypatch):
    text = "import tilelang.language as T\n@T.macro\ndef gain():\n    return {}\n"
    (file := tmp_path / "gains.py").write_text(text.format("2.0"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "gains", raising=False)
    module = importlib.import_module("gains")
    run = through_jit(lambda: module.gain())
    np.testing.assert_array_equal(run(), X * 2)
    file.write_text(text.format("1.0 + 2.0"))
    np.testing.assert_array_equal(run(), X * 2)
    importlib.reload(module)
    np.testing.assert_array_equal(run(), X * 3)


def test_the_same_kernel_is_not_compiled_again():
    configs = {}
    factory = tilelang.jit(out_idx=-1, pass_configs=configs)(times)
    first = factory(lambda: 2.0)
    assert factory(lambda: 1.0 + 1.0) is first
    configs["ascendtile.optimise"] = False
    assert factory(lambda: 2.0) is not first


def test_fingerprints_tell_constants_apart_by_their_bits():
    def of(value):
        return ir.fingerprint(times(lambda: value).kernel)

    assert of(0.0) != of(-0.0) and of(float("nan")) == of(float("nan"))
