"""Traces a function of tensors into core operators, without data and without `torch.compile`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx import GraphModule, traceback
from torch.fx.experimental import _config
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.tensor import Undecided

from .decomposing import decompositions
from .nodes import calling_line

Form = tuple[str, tuple[int | str, ...]]
"""A tensor's dtype and shape. A symbolic size is a name."""

_HINT = 192
"""Torch traces with a value for each symbol. Multiples of this one can be split in most ways."""


class Trace(NamedTuple):
    module: GraphModule
    symbols: dict[str, sympy.Symbol]
    structure: Any
    """That of the function's result, whose tensors the graph returns in a list."""


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    """Gives each node the user's line, and refuses there what only the trace shows."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        super().__init__()
        self.inputs = inputs
        self.span: Span | None = None

    def __exit__(self, kind: Any, error: Any, trace: Any) -> None:
        super().__exit__(kind, error, trace)
        if isinstance(error, GuardOnDataDependentSymNode):
            cause = "Python needs a tensor's values here, and an operator has only its kernels"
            raise Error(
                Kind.UNSUPPORTED, cause, self.span, remedy="compute with tensors, as by torch.where"
            ) from None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        span = self.span = calling_line()
        traceback.set_stack_trace([f'File "{span.file}", line {span.line}'] if span else [])
        # A formula has no strides, and to ask about them would tie the trace to sizes other than 1.
        if function is torch.Tensor.contiguous:
            function, args, kwargs = torch.clone, args[:1], {"memory_format": torch.contiguous_format}
        result = function(*args, **kwargs or {})
        if any(torch._functionalize_has_data_mutation(it.elem) for it in self.inputs):
            remedy = "return the new value; an output that is named like an input updates it"
            raise Error(Kind.UNSUPPORTED, "a formula cannot change an input in place", span, remedy=remedy)
        return result


def traced(function: Callable[..., Any], forms: Sequence[Form]) -> Trace:
    """It raises `Undecided` unless the trace holds for all values of the symbols."""
    env, structures = ShapeEnv(specialize_zero_one=False, duck_shape=False), []
    names = dict.fromkeys(size for _, shape in forms for size in shape if isinstance(size, str))
    sizes: dict[Any, Any] = {name: _symbolic(env, name, _HINT * (at + 1)) for at, name in enumerate(names)}
    symbols = {name: size.node.expr for name, size in sizes.items()}

    def flat(*tensors: torch.Tensor) -> Any:
        with _Calls(tensors):
            results, structure = pytree.tree_flatten(function(*tensors))
        structures.append(structure)
        if wrong := [it for it in results if not torch.is_tensor(it)]:
            raise Error(Kind.TYPE, f"the function must return tensors, not {type(wrong[0]).__name__}")
        return results

    with _config.patch(backed_size_oblivious=True), torch.no_grad(), traceback.preserve_node_meta():
        with FakeTensorMode(shape_env=env, allow_non_fake_inputs=True):
            examples = [
                torch.empty([sizes.get(it, it) for it in shape], dtype=getattr(torch, dtype), device="cpu")
                for dtype, shape in forms
            ]
        functional = dispatch_functionalize(flat, FunctionalTensorMode())
        module = make_fx(functional, decompositions(), "symbolic", _allow_non_fake_inputs=True)(*examples)
    _check_holds_for_all(env, list(symbols.values()))
    module.graph.eliminate_dead_code()
    return Trace(module, symbols, structures[-1])


def _symbolic(env: ShapeEnv, name: str, hint: int) -> Any:
    source = ConstantSource(name)
    symbol = env.create_symbol(
        hint, source, DimDynamic.DYNAMIC, positive=True, do_not_specialize_zero_one=True
    )
    return env.create_symintnode(symbol, hint=hint, source=source)


def _check_holds_for_all(env: ShapeEnv, symbols: Sequence[sympy.Symbol]) -> None:
    """Torch notes what it took for true of the sizes. An empty tensor is traced by itself anyway."""
    positive = {it: sympy.Dummy(integer=True, nonnegative=True) + 1 for it in symbols}
    for guard in env.guards:
        if guard.expr.xreplace(positive) is not sympy.true:
            raise Undecided("torch needs the value of a symbolic size to trace it")
