"""How torch is to rewrite a function, so that only operators with a rule are left."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._inductor import inductor_prims

from . import composites, translating
from .nodes import aten
from .rules import DECOMPOSITIONS, RULES, decomposition

# Each of these fills the tables when it is imported.
_SOURCES = composites, translating

_ALSO_DECOMPOSED = """
    _softmax _log_softmax logit_backward leaky_relu hardtanh elu native_layer_norm native_layer_norm_backward
    native_group_norm native_group_norm_backward _native_batch_norm_legit_no_training
    _native_batch_norm_legit_functional _native_batch_norm_legit native_batch_norm_backward
    clamp_min clamp_max linalg_vector_norm floor_divide
    native_batch_norm _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional
    batch_norm_backward addmv _addmm_activation dist alpha_dropout
    rrelu_with_noise_backward as_strided_copy narrow_copy permute_copy unbind_copy view_copy
    new_empty_strided tril_indices triu_indices ldexp
"""
_LIST_OPERATORS = {"zero": aten.zeros_like}
_LIST_OPERATORS_WITH_NUMBERS = {"maximum": aten.clamp_min, "minimum": aten.clamp_max}


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    more = get_decompositions([getattr(aten, name) for name in _ALSO_DECOMPOSED.split()])
    torchs = {**core_aten_decompositions(), **more}
    needed = {op: it for op, it in torchs.items() if op.overloadpacket.__name__ not in RULES}
    return {**needed, **_list_decompositions(), **DECOMPOSITIONS}


def _list_decompositions() -> dict[Any, Callable[..., Any]]:
    """The optimisers' `_foreach` operators, each of which applies one operator to lists of tensors."""
    table: dict[Any, Callable[..., Any]] = {}
    for listed in torch._C._dispatch_get_all_op_names():
        name, _, overload = listed.removeprefix("aten::_foreach_").partition(".")
        if not listed.startswith("aten::_foreach_") or name.endswith("_") or overload.endswith("out"):
            continue
        special = _LIST_OPERATORS | (_LIST_OPERATORS_WITH_NUMBERS if "Scalar" in overload else {})
        if single := special.get(name) or getattr(aten, name, None):
            op = getattr(getattr(aten, f"_foreach_{name}"), overload or "default")
            table[op] = partial(_for_each, _with_value(single) if name.startswith("addc") else single)
    return table


def _for_each(single: Callable[..., Any], *operands: Any, **options: Any) -> list[torch.Tensor]:
    count = next(len(it) for it in operands if isinstance(it, Sequence))
    lists = (it if isinstance(it, Sequence) else [it] * count for it in operands)
    return [single(*each, **options) for each in zip(*lists, strict=True)]


def _with_value(single: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, a, b, value=1: single(x, a, b, value=value)


@decomposition(aten._foreach_norm.Scalar)
def _norms(tensors: Sequence[torch.Tensor], order: Any = 2, dtype: Any = None) -> list[torch.Tensor]:
    return [aten.linalg_vector_norm(it, order, dtype=dtype) for it in tensors]


# Torch passes a Python float that changes between calls as a tensor, but only to plain arithmetic. Anywhere
# else it compiles the function again for each value, so these turn other uses into products.


def _varies(*numbers: Any) -> bool:
    return any(isinstance(it, torch.SymFloat) for it in numbers)


def _as_tensor(number: Any, device: Any) -> Any:
    return None if number is None else torch.ones((), dtype=torch.float32, device=device) * number


@decomposition(aten.add.Tensor)
def _add(x: Any, y: Any, alpha: Any = 1) -> Any:
    return x + y * alpha if _varies(alpha) else NotImplemented


@decomposition(aten.sub.Tensor)
def _subtract(x: Any, y: Any, alpha: Any = 1) -> Any:
    return x - y * alpha if _varies(alpha) else NotImplemented


@decomposition(inductor_prims.fma)
def _multiply_add(x: Any, y: Any, z: Any) -> Any:
    """Dynamo writes an update in this way if its factor varies."""
    return x * y + z


@decomposition(aten.clamp.default)
def _clamp(x: torch.Tensor, min: Any = None, max: Any = None) -> Any:
    if not (_varies(min, max) and x.is_floating_point()):
        return NotImplemented
    return aten.clamp.Tensor(x, _as_tensor(min, x.device), _as_tensor(max, x.device)).to(x.dtype)


@decomposition(aten.full.default)
def _full(size: Sequence[int], value: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    if not _varies(value):
        return NotImplemented
    return _as_tensor(value, device).to(dtype or torch.get_default_dtype()).expand(size).clone()


@decomposition(aten.scalar_tensor.default)
def _scalar(value: Any, **options: Any) -> Any:
    return _full((), value, **options)
