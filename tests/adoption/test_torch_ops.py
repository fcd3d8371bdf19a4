"""Kernels as torch custom ops."""

from pathlib import Path

import pytest
import torch

import ascendtile
from ascendtile import language as T
from ascendtile.jit import compile

ROWS = T.symbolic("rows")
TENSOR = T.Tensor((ROWS, 64), "float32")


@T.prim_func
def product(X: TENSOR, W: TENSOR, alpha: T.float32, Y: TENSOR):
    with T.Kernel(ROWS) as (cid, vid):
        x = T.alloc_ub((32,), "float32")
        w = T.alloc_ub((32,), "float32")
        T.copy(X[cid, vid * 32], x)
        T.copy(W[cid, vid * 32], w)
        T.tile.mul(x, x, w)
        T.tile.mul(x, x, alpha)
        T.copy(x, Y[cid, vid * 32])


@pytest.fixture(scope="module")
def op():
    def backward(inputs, outputs, grads):
        x, w, alpha = inputs
        return made(grads[0], w, alpha), made(grads[0], x, alpha), None

    made = ascendtile.torch_op(compile(product, out_idx=-1), "tests::product", backward=backward)
    return made


def sample(rows):
    return torch.randn(rows, 64, generator=torch.Generator().manual_seed(rows), requires_grad=True)


def test_torch_accepts_the_registration(op):
    torch.library.opcheck(op, (sample(3), sample(3), 0.5), test_utils=("test_schema", "test_faketensor"))
    x = sample(64).T
    torch.testing.assert_close(torch.ops.tests.product(x, x, alpha=2.0), x * x * 2)


def test_an_op_runs_between_fused_kernels(op):
    model, x = torch.compile(lambda x: op(x * 2, x, 0.5) + 1, backend="ascendtile", fullgraph=True), sample(3)
    with torch.no_grad(), ascendtile.profiling() as launches:
        torch.testing.assert_close(model(x), x * x + 1)
    assert [it.name for it in launches] == ["mul", "product", "add"]


def test_one_compiled_graph_serves_every_size_with_gradients(op):
    from torch._dynamo.testing import CompileCounterWithBackend

    backend = CompileCounterWithBackend("aot_eager")
    model = torch.compile(lambda x: op(x.sin(), x, 0.5).sum(), backend=backend, fullgraph=True, dynamic=True)
    for rows in 3, 7:
        x = sample(rows)
        actual, expected = model(x), (x.sin() * x * 0.5).sum()
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(torch.autograd.grad(actual, x), torch.autograd.grad(expected, x))
    assert backend.frame_count == 1


def test_a_written_argument_is_declared():
    into = ascendtile.torch_op(compile(product), "tests::product_into")
    x, y = sample(64).detach(), torch.zeros(64, 64).T
    torch.library.opcheck(into, (x, x, 1.0, y), test_utils="test_schema")
    torch.compile(lambda y: into(x, x, 3.0, y), backend="aot_eager", fullgraph=True)(y)
    torch.testing.assert_close(y, x * x * 3)


def test_shapes_are_inferred_through_expressions():
    n = T.symbolic("n")

    @T.prim_func
    def shaped(
        输入: T.Tensor((2 * n + 1,), "float32"),
        A: T.Tensor((T.ceildiv(n, 4), 3), "float16"),
        B: T.Tensor((T.min(n, 8),), "int32"),
    ):
        with T.Kernel(1):
            pass

    op = ascendtile.torch_op(compile(shaped, out_idx=[1, 2], build=False), "tests::shaped")
    a, b = op(torch.empty(21, device="meta"))
    assert (a.shape, a.dtype, b.shape, b.dtype) == ((3, 3), torch.float16, (8,), torch.int32)


def test_ascend_c():
    source = Path(__file__).parents[2] / "examples/ascendc/normalise.cpp"
    op = ascendtile.torch_op(
        ascendtile.compile_ascendc(source, "normalise"),
        "tests::normalise",
        outputs={"y": torch.empty_like},
        blocks=2,
        tiling=lambda x: {"rows": x.shape[0], "columns": x.shape[1], "epsilon": 0},
    )
    x = sample(5).detach()
    actual = torch.compile(lambda x: op(x + 1), backend="aot_eager", fullgraph=True)(x)
    torch.testing.assert_close(actual, torch.nn.functional.rms_norm(x + 1, [64], eps=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "product"}, "namespace::op"),
        ({"kernel": print}, "compiled kernel"),
        ({"backward": print}, "writes its argument Y"),
        ({"blocks": 2}, "takes no `blocks`"),
        ({"mutates": "Y"}, "are inferred"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ascendtile.Error, match=message):
        ascendtile.torch_op(**{"kernel": compile(product, build=False), "name": "tests::bad", **options})
