"""From a step of a plan to its compiled kernels."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count, node_title
from ascendtile.hardware.dtypes import I32
from ascendtile.jit import JITKernel
from ascendtile.jit.lowering import environment
from ascendtile.jit.memo import JitOptions, Memo
from ascendtile.language import PrimFunc
from ascendtile.language.values import unwrap
from ascendtile.opdef import dims
from ascendtile.opdef.builtin.kernels.layout_conversion import clear_padding
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.implementations import users_code
from ascendtile.opdef.ports import Argument, flatten, for_kernel, map_ports, map_sizes
from ascendtile.opdef.specs import Launch, Prebuilt, TensorSpec
from ascendtile.recent import Recent

from .blaming import blamed_on_node
from .choosing import frozen
from .steps import Step

OUTPUT_MARK = " (output)"
"""Tells an output from an input of the same name."""
_MOST_REMEMBERED = 1024

Sizes = Mapping[ir.Var, int]


@dataclass(frozen=True, slots=True)
class CompiledLaunch:
    kernel: JITKernel | Prebuilt
    tensors: Sequence[TensorSpec]


@dataclass(frozen=True, slots=True)
class KernelRequest:
    """What to compile. Its symbols are ours, so that a model's names never reach C++."""

    operator: Operator
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: Mapping[str, Any]
    sizes: Sizes
    subject: str

    @property
    def key(self) -> Hashable:
        values = frozen([spec.value for spec in flatten(self.inputs)])
        return self.operator, self.inputs, self.outputs, frozen(dict(self.attributes)), values, environment()


_symbol = cache(lambda number: ir.Var(f"n{number}", I32, 0))
_memo = Memo(_MOST_REMEMBERED)
_builtin = Recent[list[CompiledLaunch]](_MOST_REMEMBERED)
"""The built-in kernels, kept so that each run of a large model need not parse them again."""


def request_for(step: Step, sizes: Sizes) -> KernelRequest:
    """One binary serves all sizes if the entry has dynamicShapeSupport."""
    entry, operator = step.implementation.entry, step.implementation.operator
    renamed: dict[ir.Var, ir.Var] = {}

    def resize(size: Any) -> Any:
        if not isinstance(size, ir.Expr):
            return size
        if not entry.flag("dynamicShapeSupport"):
            return ir.evaluate(size, sizes)
        for symbol in ir.find(size, ir.Var):
            renamed.setdefault(symbol, _symbol(len(renamed)))
        return ir.substitute(size, renamed)

    held = (*map_ports(lambda use: use.spec, step.inputs), *map_ports(lambda slot: slot.spec, step.outputs))
    named = (
        _named(argument, port.name + (OUTPUT_MARK if "output" in group else ""), group in entry.value_groups)
        for (group, port), argument in zip(entry.prototype.groups().items(), held, strict=True)
    )
    tensors, split = map_sizes(resize, tuple(named)), len(step.inputs)
    attributes = {name: map_sizes(resize, value) for name, value in step.attributes.items()}
    values = {ours: sizes[theirs] for theirs, ours in renamed.items()}
    subject = node_title(step.name, step.op_type)
    return KernelRequest(operator, tensors[:split], tensors[split:], attributes, values, subject)


def _named(argument: Argument, name: str, keeps_value: bool) -> Argument:
    if isinstance(argument, tuple):
        return tuple(flatten(_named(spec, f"{name}[{at}]", keeps_value) for at, spec in enumerate(argument)))
    return argument and replace(argument, name=name, value=argument.value if keeps_value else None)


def compile_all(requests: Sequence[KernelRequest]) -> list[list[CompiledLaunch]]:
    """Compile the requests. Their kernels are parsed one after another, and built in parallel."""
    keys = [request.key for request in requests]
    compiled: dict[Hashable, list[CompiledLaunch]] = {}
    pool, builds = ThreadPoolExecutor(settings.cpu_count()), []
    try:
        for key, request in dict(zip(keys, requests, strict=True)).items():
            lower = partial(_lowered, request)
            compiled[key] = _builtin.get(key, lower) if request.operator.is_builtin else lower()
            kernels = (it.kernel for it in compiled[key] if isinstance(it.kernel, JITKernel))
            unbuilt = (kernel for kernel in kernels if not kernel.is_built)
            builds += [pool.submit(copy_context().run, _build, it, request.subject) for it in unbuilt]
        for build in builds:
            build.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return [compiled[key] for key in keys]


def launches_for(request: KernelRequest) -> list[Launch]:
    operator, tensors = request.operator, (*request.inputs, *request.outputs)
    with blamed_on_node(request.subject, operator.span), users_code("its kernel factory", operator.span):
        launches = operator.launches(*tensors, **request.attributes)
        if not launches:
            _check_alias(request)
        for spec in flatten(request.outputs) if launches and not operator.keeps_padding else ():
            # Later operators need zeros in the padding, which this operator may have overwritten.
            launches += clear_padding(map_sizes(for_kernel, spec)) if spec.is_heavy else []
        return [_checked(launch) for launch in launches]


def _check_alias(request: KernelRequest) -> None:
    inputs, outputs = flatten(request.inputs), flatten(request.outputs)
    pairs = zip(inputs, outputs, strict=False)
    if len(outputs) > len(inputs) or not all(
        a.dtype == b.dtype and dims.same(a.size, b.size) for a, b in pairs
    ):
        raise Error(Kind.SHAPE, "it has no kernel, so each output must have its input's dtype and size")


def _checked(launch: Launch) -> Launch:
    tensors = [spec.map_sizes(unwrap) for spec in launch.tensors]
    if isinstance(launch.kernel, Prebuilt):
        return Launch(launch.kernel, tensors)
    func = getattr(launch.kernel, "prim_func", launch.kernel)
    if not isinstance(func, PrimFunc):
        raise Error(Kind.TYPE, f"its factory must return a @T.prim_func, not {type(func).__name__}")
    params = func.kernel.params
    if len(params) < len(launch.tensors) or not all(isinstance(param, ir.Buffer) for param in params):
        cause = f"its kernel must take its {count(len(launch.tensors), 'tensor')}, and then only workspaces"
        raise Error(Kind.ARGUMENT, cause, func.kernel.span)
    return Launch(func, tensors)


def _lowered(request: KernelRequest) -> list[CompiledLaunch]:
    compiled = []
    for launch in launches_for(request):
        kernel = launch.kernel
        if not isinstance(kernel, Prebuilt):
            workspaces = list(range(len(launch.tensors), len(kernel.kernel.params)))
            with blamed_on_node(request.subject, None):
                kernel = _memo.compile(kernel, JitOptions(workspace_idx=workspaces), build=False)
        compiled.append(CompiledLaunch(kernel, launch.tensors))
    return compiled


def _build(kernel: JITKernel, subject: str) -> None:
    with blamed_on_node(subject, None):
        kernel.build()
