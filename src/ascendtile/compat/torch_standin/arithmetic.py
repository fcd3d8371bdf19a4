"""Has torch compute on the CPU as the emulator does, where on a chip both would use the same unit.

16-bit matrix products add up in fp32: `@`, `matmul`, `einsum`, `linear` and their gradients all end in the
ops replaced here, whose own kernels are also far slower than BLAS. `exp` of float32 is correctly rounded.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch

_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "addbmm")
_NARROW = (torch.float16, torch.bfloat16)

_library = torch.library.Library("aten", "IMPL")


def widen() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns when a kernel is replaced.
        for name in _PRODUCTS:
            _library.impl(name, _widened(getattr(torch, name)), "CPU")
        _library.impl("exp", _exp, "CPU")


def _exp(x: torch.Tensor) -> Any:
    if x.dtype is torch.float32:
        return x.double().exp_().float()
    return torch.exp(x, out=x.new_empty(0, dtype=torch.result_type(x, 1.0)))


def _widened(product: Callable[..., Any]) -> Callable[..., Any]:
    # The `out=` form is a separate op that keeps torch's kernel, so calling it does not recurse.
    def kernel(*operands: torch.Tensor, **scales: Any) -> Any:
        left = operands[-2]
        dtype = left.dtype
        if dtype in _NARROW and all(operand.dtype is dtype for operand in operands):
            wide = [operand.float() for operand in operands]
            return product(*wide, **scales, out=wide[-1].new_empty(0)).type(dtype)
        return product(*operands, **scales, out=left.new_empty(0))

    return kernel
