"""Formulas as exported projects, of one launch and of several, against NumPy."""

import numpy as np
import pytest
import torch.nn.functional as F
from project_rig import command

import ascendtile
import ascendtile.language as T
from ascendtile.operators import Launch, TensorSpec, compute, each, export_operator, operator, reduce

RANDOM = np.random.default_rng(0)


@operator("Layer", outputs="y places", supports=each("float16"))
@ascendtile.torch_formula
def layer(x, weight, bias):
    scores = F.linear(F.layer_norm(x, x.shape[-1:]), weight, bias).tanh()
    return scores, F.linear(scores, weight.T).argmax(-1)


@operator("Share", supports=each("float32"))
def share(x):
    rows, cols = x.shape
    sums = reduce("sum", [rows], [cols], lambda i, j: x[i, j])
    peaks = reduce("max", [cols], [rows], lambda j, i: x[i, j])
    return compute(x.shape, lambda i, j: x[i, j] / sums[i] - peaks[j])


def kernel_text(folder):
    return next(folder.glob("op_kernel/*.cpp")).read_text()


def test_a_pytorch_function_on_the_cube_and_the_vector_cores(tmp_path):
    export_operator(layer, tmp_path, "x[rows,64] weight[48,64] bias[48]")
    assert "SyncAll<false>" in kernel_text(tmp_path)
    exported = ascendtile.load_operator(tmp_path)
    weight, bias = (RANDOM.normal(0, 0.1, it).astype(np.float16) for it in ((48, 64), 48))
    for rows in (1, 700):
        x = RANDOM.normal(size=(rows, 64)).astype(np.float16)
        with ascendtile.checking() as findings:
            y, places = exported(x, weight, bias)
        wide = x.astype(float)
        normal = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
        np.testing.assert_allclose(y, np.tanh(normal @ weight.T + bias), atol=3e-3)
        back = y.astype(float) @ weight
        np.testing.assert_allclose(back[range(rows), places], back.max(1), atol=3e-3)
        assert not findings


def test_stages_on_a_chip_with_fewer_cores(tmp_path):
    export_operator(share, tmp_path, "x[rows,cols]")
    assert "SyncAll<true>" in kernel_text(tmp_path)
    x = RANDOM.uniform(1, 2, (900, 530)).astype(np.float32)
    with ascendtile.checking() as findings:
        y = ascendtile.load_operator(tmp_path, chip="Ascend910B4")(x)
    np.testing.assert_allclose(y, x / x.sum(1, keepdims=True) - x.max(0), atol=1e-6)
    assert not findings


@operator("Reverse", inputs="x", outputs="y", supports=each("float32"))
def reverse(x, y, *, waits: bool = False):
    """Each kernel has more blocks than the chip, and the second reads with scalars what others wrote."""
    rows, matrix = x.shape[0], T.Tensor(x.shape, "float32")

    @T.prim_func
    def turn(source: matrix, target: matrix):
        with T.Kernel(rows) as (cid, vid):
            if waits:
                T.sync_all()
            if vid == 0:
                for j in T.serial(16):
                    target[rows - 1 - cid, j] = source[cid, j] + 1

    between = TensorSpec(x.shape, "float32", name="between")
    return [Launch(turn, [x, between]), Launch(turn, [between, y])]


def test_kernels_of_an_operator_become_stages_unless_their_blocks_wait(tmp_path):
    export_operator(reverse, tmp_path, "x[rows,16]", {"waits": [False]})
    x = RANDOM.integers(0, 99, (70, 16)).astype(np.float32)
    with ascendtile.checking() as findings:
        np.testing.assert_array_equal(ascendtile.load_operator(tmp_path)(x), x + 2)
    assert not findings
    with pytest.raises(ascendtile.Error, match="blocks may wait for each other") as refusal:
        export_operator(reverse, tmp_path / "out", "x[8,16]", {"waits": [True]})
    assert refusal.value.span.text == "T.sync_all()"


def test_a_formula_that_needs_a_size_asks_for_it_at_its_line(tmp_path):
    @operator("Ends", supports=each("float32"))
    def ends(x):
        return compute([2], lambda i: sum(x[i, j] for j in range(x.shape[1])))

    with pytest.raises(ascendtile.Error, match="remedy: name the inputs' shapes") as refusal:
        export_operator(ends, tmp_path, "x[2,n]")
    assert "range(x.shape[1])" in refusal.value.span.text


def test_an_update_must_be_safe_in_place(tmp_path):
    @operator("Step", outputs="x", supports=each("float32"))
    def step(x, *, flips: bool = False):
        return compute(x.shape, lambda i: x[x.size - 1 - i if flips else i] + 1)

    np.testing.assert_array_equal(step(np.float32([1, 2, 3]), flips=True), [4, 3, 2])
    export_operator(step, tmp_path, "x[100]", {"flips": [False]})
    with pytest.raises(ascendtile.Error, match="cannot be written over x"):
        export_operator(step, tmp_path / "out", "x[100]", {"flips": [True]})


SOURCE = """
import torch
from ascendtile import torch_formula
from ascendtile.operators import each, operator

@operator("Gate", supports=each("bfloat16"))
@torch_formula
def gate(x, *, cheats: bool = False):
    is_traced = type(x) is not torch.Tensor
    return x.sigmoid() * x + float(cheats and is_traced)
"""


def test_op_test_compares_the_project_with_torch(tmp_path):
    (tmp_path / "gate.py").write_text(SOURCE)
    lines = command("op", "test", tmp_path / "gate.py", "--shapes", "x[n,8]", status=1).splitlines()
    assert lines[:2] == ["ok     bfloat16[37, 8] cheats=False", "FAILED bfloat16[37, 8] cheats=True"]
    assert lines[2].startswith("result 0 is wrong") and lines[3] == "1 passed, 1 failed"
