"""The stand-in changes torch for good, so its checks run in child processes, with this file as the script."""

import copy
import ctypes
import importlib.util
import io
import os
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

from ascendtile.compat.torch_standin import install, match_numerics
from ascendtile.device.capture import is_capturing, record_launch
from ascendtile.diagnostics import Error
from ascendtile.hardware import DEFAULT_CHIP, find_chip

# Claims torch's PrivateUse1 slot as the real package does, and exits wherever that would open a device.
FAKE_TORCH_NPU = """
import os, sys, types, torch

def open_device(*args, **kwargs):
    print("an NPU was opened", file=sys.stderr, flush=True)
    os._exit(3)

npu = sys.modules["torch_npu.npu"] = types.ModuleType("torch_npu.npu")
npu._lazy_init = npu.synchronize = npu.set_device = npu.manual_seed_all = npu.current_stream = open_device
torch.utils.backend_registration._setup_privateuseone_for_python_backend("npu", npu)
torch.Tensor.npu = torch.nn.Module.npu = open_device
library = torch.library.Library("_", "IMPL")
library.fallback(open_device, "PrivateUse1")

def autoload():
    torch.fake_was_loaded = True
"""


@pytest.mark.parametrize("situation", ["torch_npu not loaded", "torch_npu loaded"])
def test_scripts_run_on_the_cpu(situation, tmp_path):
    (tmp_path / "torch_npu").mkdir()
    (tmp_path / "torch_npu/__init__.py").write_text(FAKE_TORCH_NPU)
    metadata = tmp_path / "torch_npu-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: torch_npu\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:autoload\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    environment["KINETO_LOG_LEVEL"] = "6"  # Keeps torch's profiler off stderr.
    environment.pop("TORCH_DEVICE_BACKEND_AUTOLOAD", None)
    child = subprocess.run(
        [sys.executable, __file__, situation], env=environment, capture_output=True, text=True, timeout=300
    )
    assert (child.returncode, child.stderr, child.stdout) == (0, "", "all checks ran\n"), child.stderr


def test_a_launch_outside_a_capture_is_not_run():
    launches = []
    record_launch(lambda: launches.append(1))
    assert not is_capturing() and not launches


def check_factories(torch):
    like = torch.ones(2, 3)
    calls = {
        "randn": (2, 3), "rand": (2, 3), "randint": (0, 9, (4,)), "zeros": (3,), "ones": (3,), "eye": (3,),
        "full": ((2,), 7), "arange": (1, 9, 2), "tensor": ([1.5, 2],), "as_tensor": (np.arange(3),),
        "randperm": (9,), "linspace": (0, 1, 5), "tril_indices": (3, 3), "normal": (0, 1, (3,)),
        "zeros_like": (like,), "randn_like": (like,), "full_like": (like, 2), "randint_like": (like, 9),
    }  # fmt: skip
    for device in ("npu", "npu:1", torch.device("npu"), torch.device("npu", 0), 0):
        for name, args in calls.items():
            torch.manual_seed(1)
            expected = getattr(torch, name)(*args)
            torch.npu.manual_seed_all(1)
            torch.testing.assert_close(getattr(torch, name)(*args, device=device), expected, rtol=0, atol=0)
        assert torch.empty(2, device=device).is_cpu and torch.empty_like(like, device=device).is_cpu
        assert like.new_ones(2, device=device).tolist() == [1, 1]


def check_assignment(torch):
    mask = torch.zeros(3, dtype=torch.int8).npu()
    mask[0], mask[1:] = 0xFF, torch.tensor([1, 2])
    assert mask.tolist() == [-1, 1, 2]


def check_moves(torch):
    x = torch.arange(4.0)
    there = x.npu()
    assert there.npu(0) is there and there.to("npu") is there and there.to(0) is there and x.cpu() is x
    assert there.to(device=torch.device("npu:0")) is there and there.is_npu and not x.is_npu
    assert x.pin_memory().npu(non_blocking=True).tolist() == [0, 1, 2, 3]
    assert x.to("npu", copy=True).data_ptr() != x.data_ptr()
    torch.testing.assert_close(x.to("npu:0", torch.float16), x.half())
    assert x.to("meta").is_meta
    assert x.expand(3, 4).npu().is_contiguous() and x.expand(3, 4).to("npu").is_contiguous()
    with pytest.raises(RuntimeError):
        x.to("npu:first")
    saved = io.BytesIO()
    torch.save(x, saved)
    torch.testing.assert_close(torch.load(io.BytesIO(saved.getvalue()), map_location="npu"), x)


def check_a_move_copies(torch):
    there, moves = torch.zeros(3, device="npu"), []
    moves += [lambda x: x.npu(), lambda x: x.to("npu:1"), lambda x: x.to(device="npu", dtype=x.dtype)]
    moves += [lambda x: x.to(there), lambda x: x.to(there.device), lambda x: x.type_as(there)]
    moves += [lambda x: torch.as_tensor(x, device="npu"), lambda x: torch.as_tensor(x.numpy(), device=0)]
    for move in moves:
        host = torch.ones(3) * 2
        moved = move(host).add_(1)
        for back in (moved.cpu(), moved.to("cpu"), moved.to(host), torch.as_tensor(moved, device="cpu")):
            assert not back.add_(1).is_npu and (host[0], moved[0], back[0]) == (2, 3, 4)


def check_what_is_made_on_the_npu_stays(torch):
    x, host = torch.ones(2, 2, requires_grad=True, device="npu"), torch.zeros(2, 2)
    (x * 2).sum().backward()
    made = [x.grad, x[0], x.half(), x @ x, *x.max(0), *x.chunk(2), torch.cat([x, x]), x.new_zeros(1)]
    made += [torch.empty_like(x), torch.zeros(1, device=x.device), copy.deepcopy(x), torch.nn.Parameter(x)]
    assert all(it.npu() is it for it in made) and torch.rand_like(x, requires_grad=True).is_leaf
    assert not host.copy_(x).is_npu and not torch.zeros_like(x, device="cpu").is_npu
    assert f"{x.sum():.1f}" == "4.0" and repr(x.grad[0]) == "tensor([2., 2.])"
    torch.save(x, saved := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(saved.getvalue())), x)


def check_a_module_takes_copies(torch):
    for move in (lambda it: it.npu(), lambda it: it.to("npu"), lambda it: it.to(torch.device("npu", 0))):
        layer = torch.nn.BatchNorm1d(2)
        weight, kept = layer.weight, layer.state_dict()
        for tensor in move(layer).state_dict().values():
            tensor.npu().fill_(5)
        assert layer.weight is weight and weight.is_npu and weight[0] == layer.running_var[0] == 5
        assert kept["weight"][0] == kept["running_var"][0] == 1
        assert type(layer.cpu().weight) is torch.nn.Parameter and not layer.running_var.is_npu


def check_compiled_code(torch):
    def step(x):
        y = x + torch.ones(2, device=x.device)
        y[0] = x[1] * 2
        return y.to(torch.float16).cpu()

    for x in (torch.ones(2), torch.ones(2).npu()):
        assert torch.compile(step, backend="aot_eager", fullgraph=True)(x).tolist() == [2, 2]


def check_default_device(torch):
    torch.set_default_device("meta")
    assert torch.ones(1).is_meta
    torch.set_default_device("npu")
    assert torch.ones(1).is_npu and torch._C._len_torch_function_stack() == 0
    assert not torch.ones(1, device="cpu").is_npu and not torch.ones(1).cpu().is_npu
    torch.set_default_device(None)
    with torch.device("npu"):
        assert torch.tensor([1]).is_npu and torch.ones(1).is_cpu
    assert not torch.ones(1).is_npu
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.ones(1, device="npu").item()))
    thread.start()
    thread.join()
    assert made == [1]


def check_generators(torch):
    drawn = torch.rand(3, device="npu", generator=torch.Generator(device="npu").manual_seed(5))
    assert torch.equal(drawn, torch.rand(3, generator=torch.Generator().manual_seed(5)))
    assert isinstance(torch.default_generator, torch.Generator)


def check_training(torch):
    layer = torch.nn.Linear(3, 1, bias=False, device="npu").npu().to("npu")
    before = layer.weight.detach().clone()
    x = torch.tensor([[1.0, 2, 3]], device="npu", requires_grad=True)
    layer(x.to("npu")).sum().backward()
    torch.testing.assert_close(x.grad, before)
    torch.optim.Adam(layer.parameters(), lr=0.5).step()
    torch.testing.assert_close(layer.weight.detach(), before - 0.5)


def check_torchscript(torch):
    ones = torch.ones

    def plus_one(x):
        return x + ones(2)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated.
        assert torch.jit.script(plus_one)(ones(2)).tolist() == [2, 2]


def check_device_queries(torch):
    npu = torch.npu
    assert npu.is_available() and (npu.device_count(), npu.current_device()) == (1, 0)
    assert npu.get_device_name() == DEFAULT_CHIP.name
    install(find_chip("910B3"))
    found = npu.get_device_properties("npu")
    assert (found.name, found.cube_core_num, found.vector_core_num) == ("Ascend910B3", 20, 40)
    assert torch.npu is npu


def check_streams(torch):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        assert torch.npu.current_stream() is side
    assert torch.npu.current_stream() is torch.npu.default_stream()
    assert side.npu_stream == 0 and isinstance(side._as_parameter_, ctypes.c_void_p)
    start, end = side.record_event(), torch.npu.Event(enable_timing=True)
    with pytest.raises(Error, match="never recorded"):
        start.elapsed_time(end)
    end.record()
    assert start.elapsed_time(end) == -end.elapsed_time(start) > 0


def check_torch_npu_module(torch):
    import torch_npu

    assert torch_npu.__ascendtile_standin__ and torch_npu.npu is torch.npu
    assert importlib.util.find_spec("torch_npu") and not hasattr(torch_npu, "npu_swiglu")
    with pytest.raises(Error, match=r"torch_npu\.npu_rotary_mul needs") as raised:
        torch_npu.npu_rotary_mul(1)
    assert raised.value.span.text == "torch_npu.npu_rotary_mul(1)"


def check_graphs(torch):
    graph, x, total = torch.npu.NPUGraph(), torch.ones(2), torch.zeros(2)
    with torch.npu.graph(graph):
        assert is_capturing()
        doubled, squared = x * 2, torch.empty(2)
        record_launch(lambda: np.square(doubled.numpy(), out=squared.numpy()))
        total += squared.view(1, 2)[0]
    assert not is_capturing() and total.tolist() == [0, 0]
    graph.replay()
    x.fill_(3)
    graph.replay()
    assert total.tolist() == [4 + 36] * 2
    with pytest.raises(Error, match="cannot be read"), torch.npu.graph(graph):
        x.sum().item()
    with pytest.raises(Error, match="no capture"):
        graph.replay()


def check_products(torch):
    # Small integers make every sum exact in fp32, so the result must be the true one, rounded once.
    a, b, c = np.random.default_rng(0).integers(0, 16, (3, 2, 96, 96)).astype(np.float64)
    cases = [
        (lambda a, b, c: a[0] @ b[0].T, a[0] @ b[0].T),
        (lambda a, b, c: a @ b[0], a @ b[0]),
        (lambda a, b, c: torch.einsum("bik,bjk->bij", a, b), a @ b.transpose(0, 2, 1)),
        (lambda a, b, c: torch.addmm(c[0], a[0], b[0], beta=2, alpha=3), 2 * c[0] + 3 * a[0] @ b[0]),
        (lambda a, b, c: torch.baddbmm(c, a, b), c + a @ b),
        (lambda a, b, c: torch.addbmm(c[0], a, b), c[0] + (a @ b).sum(0)),
        (lambda a, b, c: torch.nn.functional.linear(a, b[0], c[0, 0]), a @ b[0].T + c[0, 0]),
    ]
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32):
        operands = [torch.tensor(x).to(dtype) for x in (a, b, c)]
        for product, expected in cases:
            torch.testing.assert_close(product(*operands), torch.tensor(expected).to(dtype), rtol=0, atol=0)
    x = torch.tensor(a[0], dtype=torch.float16, requires_grad=True)
    (x @ torch.tensor(b[0]).half()).sum().backward()
    np.testing.assert_array_equal(x.grad, np.ones((96, 96)) @ b[0].T)
    with pytest.raises(RuntimeError, match="same dtype"):
        x.float() @ x
    with torch.profiler.profile(record_shapes=True) as profile:
        x @ x
    assert ["float"] * 3 in [event.input_dtypes for event in profile.events() if event.name == "aten::mm"]


def install_over_torch_npu():
    import torch
    import torch_npu
    from torch import ones

    torch.set_default_device("npu")
    install(DEFAULT_CHIP)
    torch_npu.npu.set_device(0)
    torch_npu.npu.synchronize()
    torch.set_default_device(None)
    assert ones(1).is_cpu and not torch.accelerator.is_available()
    with pytest.raises(Error, match="would open an NPU"):
        ones(1, device="npu")


def main(situation):
    assert "torch" not in sys.modules
    loaded = situation == "torch_npu loaded"
    if loaded:
        install_over_torch_npu()
    install(DEFAULT_CHIP)
    match_numerics()
    import torch

    assert hasattr(torch, "fake_was_loaded") == loaded
    assert "TORCH_DEVICE_BACKEND_AUTOLOAD" not in os.environ
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check(torch)
    print("all checks ran")


if __name__ == "__main__":
    main(sys.argv[1])
