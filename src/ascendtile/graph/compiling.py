"""From the regions of a plan to their compiled kernels."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count
from ascendtile.jit import JITKernel
from ascendtile.jit.lowering import environment
from ascendtile.jit.memo import JitOptions, Memo
from ascendtile.language import PrimFunc
from ascendtile.language.values import unwrap
from ascendtile.opdef import dims
from ascendtile.opdef.clearing import clear_padding
from ascendtile.opdef.ports import flatten
from ascendtile.opdef.scheduling import FusedKernel
from ascendtile.opdef.specs import Launch, PinnedKernel, Prebuilt, TensorSpec
from ascendtile.opdef.users_code import users_code
from ascendtile.recent import Recent
from ascendtile.tensor.formulas import written_at

from .blaming import blamed_on_node
from .fusing import FusedLaunch, Fusion, fused
from .nodes import shape_for
from .requests import KernelRequest, RegionRequest, Sizes, request_for
from .steps import Region, Storage

_MOST_REMEMBERED = 1024

_memo = Memo(_MOST_REMEMBERED)
_builtin = Recent[Any](_MOST_REMEMBERED)
"""Built-in kernels depend only on their request, so regions that are alike share them, across plans too."""


@dataclass(frozen=True, slots=True)
class CompiledLaunch:
    kernel: JITKernel | FusedKernel | Prebuilt
    tensors: Sequence[TensorSpec]


class Compiled(NamedTuple):
    request: RegionRequest
    sizes: Sizes
    """This run's values of the request's symbols."""
    launches: Fusion | list[CompiledLaunch]


def compile_all(regions: Sequence[Region], sizes: Sizes) -> list[Compiled]:
    """Their kernels are lowered one after another, and built in parallel."""
    compiled, users = [], Recent[Any](_MOST_REMEMBERED)
    key, pool, builds = (environment(), *sizes.items()), ThreadPoolExecutor(settings.cpu_count()), {}
    try:
        for region in regions:
            # A user's factory may read anything, so each run calls it again.
            make = partial(_for_sizes, region, sizes, _builtin if region.is_builtin else users)
            compiled.append(region.compiled.get(key, make) if region.is_builtin else make())
            for kernel, subject in _kernels(compiled[-1]):
                if isinstance(kernel, JITKernel) and not kernel.is_built and kernel not in builds:
                    builds[kernel] = pool.submit(copy_context().run, _build, kernel, subject)
        for build in builds.values():
            build.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return compiled


def _kernels(compiled: Compiled) -> Iterator[tuple[Any, str]]:
    request, sizes, launches = compiled
    for launch in launches.launches if isinstance(launches, Fusion) else launches:
        kernel = (
            launch.kernel.step_for(sizes).kernel if isinstance(launch.kernel, FusedKernel) else launch.kernel
        )
        yield kernel, request.members[launch.group.host if isinstance(launch, FusedLaunch) else 0].subject


def _for_sizes(region: Region, given: Sizes, known: Recent[Any]) -> Compiled:
    """Kernels for all values of the symbols if there can be such, and otherwise for this run's."""
    made = [it for step in region.steps for it in flatten(step.outputs)]
    shapes = {it: shape_for(it.spec, given, it.name) for it in (*region.inputs, *made)}
    empty = {it for it, shape in shapes.items() if 0 in shape}
    request = request_for(region)
    sizes = {ours: given[theirs] for ours, theirs in request.symbols.items()}
    is_dynamic = all(step.implementation.entry.flag("dynamicShapeSupport") for step in region.steps)
    zeros = {it: 0 for it, size in sizes.items() if size == 0}
    if is_dynamic and _is_plainly_empty(region, empty, given):
        request = request.with_fixed(zeros)
    elif not is_dynamic or zeros or empty:
        request = request.with_fixed(sizes)
    while True:
        found = known.get((request.key, environment()), partial(_attempt, request))
        if not isinstance(found, frozenset):
            return Compiled(request, sizes, found)
        request = request.with_fixed({it: sizes[it] for it in found})


def _is_plainly_empty(region: Region, empty: set[Storage], given: Sizes) -> bool:
    """Whether fixing the symbols that are 0 shows which tensors are empty, and no output is one of those.

    A decoder's cache starts so, and a rotary embedding of a whole head leaves an empty rest.
    """
    if not (empty and region.is_builtin and empty.isdisjoint(region.outputs)):
        return False
    zeros = {it: 0 for it, size in given.items() if size == 0}
    return all(any(dims.same(ir.substitute(n, zeros), 0) for n in it.spec.shape) for it in empty)


def _attempt(request: RegionRequest) -> Fusion | list[CompiledLaunch] | frozenset[ir.Var]:
    """Its launches, or else the symbols whose values they need."""
    try:
        return fused(request) if request.members[0].operator.is_builtin else _lowered(request.members[0])
    except dims.Undecided as undecided:
        if not request.symbols:
            raise
        return frozenset(undecided.symbols & request.symbols.keys() or request.symbols)


def _launches_for(request: KernelRequest) -> list[Launch]:
    operator, tensors = request.operator, (*request.inputs, *request.outputs)
    with blamed_on_node(request.subject, operator.span), users_code("its kernel factory", operator.span):
        launches = operator.launches(*tensors, **request.attributes)
        if not launches:
            _check_alias(request)
        is_written = bool(launches) and not isinstance(launches[0].kernel, FusedKernel)
        for spec in flatten(request.outputs) if is_written and not operator.keeps_padding else ():
            # Later operators need zeros in the padding, which this operator may have overwritten.
            with written_at(operator.span):
                launches += clear_padding(spec)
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
    if isinstance(launch.kernel, Prebuilt | FusedKernel):
        return Launch(launch.kernel, tensors)
    func = getattr(launch.kernel, "prim_func", launch.kernel)
    if not isinstance(func, PrimFunc):
        raise Error(Kind.TYPE, f"its factory must return a @T.prim_func, not {type(func).__name__}")
    params = func.kernel.params
    if len(params) < len(launch.tensors) or not all(isinstance(param, ir.Buffer) for param in params):
        cause = f"its kernel must take its {count(len(launch.tensors), 'tensor')}, and then only workspaces"
        raise Error(Kind.ARGUMENT, cause, func.kernel.span)
    own = launch.kernel if isinstance(launch.kernel, PinnedKernel) else None
    return Launch(own or PinnedKernel(func, settings.chip()), tensors)


def _lowered(request: KernelRequest) -> list[CompiledLaunch]:
    compiled = []
    for launch in _launches_for(request):
        kernel = launch.kernel
        if isinstance(kernel, PinnedKernel):
            func, chip = kernel
            workspaces = list(range(len(launch.tensors), len(func.kernel.params)))
            with blamed_on_node(request.subject, None), settings.compiling_for(chip):
                kernel = _memo.compile(func, JitOptions(workspace_idx=workspaces), build=False)
        compiled.append(CompiledLaunch(kernel, launch.tensors))
    return compiled


def _build(kernel: JITKernel, subject: str) -> None:
    with blamed_on_node(subject, None):
        kernel.build()
