"""From a build to an operator's launches. A kernel sees only memory, so its tensors may be in any shape."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import find_dtype
from ascendtile.hardware.dtypes import BOOL
from ascendtile.language import maths
from ascendtile.opdef import dims
from ascendtile.opdef.clearing import clear_padding
from ascendtile.opdef.layout_formulas import with_zero_padding
from ascendtile.opdef.scheduling import launches_of
from ascendtile.opdef.specs import OUTPUT_MARK, Launch, PinnedKernel, TensorSpec
from ascendtile.tensor import Tensor, library, placeholder
from ascendtile.tensor.formulas import ancestry, written_at
from ascendtile.tensor.sizes import at_most
from ascendtile.tensor.sliding import padded

from .builds import Build, FormulaBuild, KernelBuild, Parameter
from .dsl.operands import cast
from .platform import targeting

_Pairs = Sequence[tuple[Parameter, TensorSpec]]


class Declared(NamedTuple):
    """Each tensor as the kernel declares it, and as it is stored."""

    inputs: list[tuple[Any, TensorSpec]]
    outputs: list[tuple[Any, TensorSpec]]


def declared_by(build: Build, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> Declared:
    """A kernel may leave out the inputs whose values it was built for."""
    if isinstance(build, KernelBuild):
        taken: Sequence[Any] = build.inputs
        given: Sequence[Any] = build.outputs
    else:
        assert isinstance(build, FormulaBuild)
        computed = (at for at, it in enumerate(build.tensors) if it.formula)
        first = next(computed, len(build.tensors) - len(outputs))
        # Any further results are workspaces, which the tensor layer places by itself.
        taken, given = build.tensors[:first], build.tensors[first:][: len(outputs)]
        if len(taken) > len(inputs):
            # TBE leaves out a placeholder that nothing reads.
            taken = list(filter(set(ancestry(given)).__contains__, taken))
    passed = [it for it in inputs if len(taken) == len(inputs) or it.value is None]
    if (len(taken), len(given)) != (len(passed), len(outputs)):
        cause = (
            f"the kernel has {count(len(taken), 'input')} and {count(len(given), 'output')}, "
            f"but the node has {len(inputs)} and {len(outputs)}"
        )
        raise Error(Kind.ARGUMENT, cause, build.span)
    return Declared(list(map(_sized, taken, passed)), list(map(_sized, given, outputs)))


def _sized(declared: Any, spec: TensorSpec) -> tuple[Any, TensorSpec]:
    """A TIK file may declare a tensor of any size."""
    is_open = isinstance(declared, Parameter) and -1 in declared.shape
    return declared._replace(shape=spec.shape) if is_open else declared, spec


def launches_for(build: Build, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> list[Launch]:
    # Other nodes may read an input, and so may the caller. An exported kernel does what it did under CANN.
    spares_inputs = settings.chosen_chip() is None
    declared, platform = declared_by(build, inputs, outputs), build.platform
    with (
        targeting(platform),
        settings.compiling_for(platform.chip),
        located(build.span),
        written_at(build.span),
    ):
        if isinstance(build, KernelBuild):
            return _around_kernel(build, *declared, spares_inputs)
        read = set(ancestry(it for it, _ in declared.outputs))
        sources = [_as_source(it, spec) for it, spec in declared.inputs if it in read]
        return launches_of(sources, outputs, [_as_result(*it) for it in declared.outputs])


def _misfit(declared: Tensor | Parameter, spec: TensorSpec) -> Error:
    name = spec.name.replace(OUTPUT_MARK, "")
    cause = f"the kernel takes {name} for {declared.dtype} {dims.show(declared.shape)}, but it is {spec}"
    is_about_sizes = find_dtype(declared.dtype).bytes == find_dtype(spec.dtype).bytes
    return dims.mismatch(cause, *spec.shape) if is_about_sizes else Error(Kind.TYPE, cause)


def _as_source(declared: Tensor, spec: TensorSpec) -> TensorSpec:
    """A kernel may read only the start of a tensor, and may read its bits as another dtype."""
    if declared.dtype.bytes != find_dtype(spec.dtype).bytes or not at_most(declared.size, spec.size):
        raise _misfit(declared, spec)
    return replace(spec, tensor=declared)


def _as_result(result: Tensor, spec: TensorSpec) -> Tensor:
    """TBE casts a result back if it has widened the operands. Integers of one width are the same bits."""
    if not dims.same(result.size, spec.size):
        raise _misfit(result, spec)
    return with_zero_padding(library.reshaped(cast(result, find_dtype(spec.dtype)), spec.shape), spec)


def _same_bits(x: Tensor, dtype: str) -> Tensor:
    if x.dtype.name == dtype or BOOL in (x.dtype, find_dtype(dtype)):
        return library.converted(x, dtype)
    return library.elementwise(lambda it: maths.reinterpret(dtype, it), x, dtype=dtype)


def _copying(source: TensorSpec, target: TensorSpec) -> list[Launch]:
    """The target gets as much as it holds, and zeros beyond the source's end."""
    flat = placeholder(source.name, (source.size,), source.dtype)
    resized = padded(_same_bits(flat, target.dtype), (0,), (target.size,))
    return launches_of([replace(source, tensor=flat)], [target], [resized])


def check_width(declared: Parameter, spec: TensorSpec) -> None:
    if find_dtype(declared.dtype).bytes != find_dtype(spec.dtype).bytes:
        raise _misfit(declared, spec)


def _fits(declared: Parameter, spec: TensorSpec) -> bool:
    check_width(declared, spec)
    return declared.dtype == spec.dtype and math.prod(declared.shape) == spec.size


def _copy_for(declared: Parameter, spec: TensorSpec) -> TensorSpec:
    return TensorSpec((math.prod(declared.shape),), declared.dtype, name=f"{spec.name} (as declared)")


def _around_kernel(build: KernelBuild, inputs: _Pairs, outputs: _Pairs, spares_inputs: bool) -> list[Launch]:
    """An input that is written passes through a copy, as does a tensor declared in another size or dtype."""
    kernel = PinnedKernel(build.func, build.platform.chip)
    written = ir.written_buffers(build.func.kernel.body) if spares_inputs else []
    updates = {spec.name.replace(OUTPUT_MARK, "") for _, spec in outputs}
    spoilt = {
        spec.name for (_, spec), it in zip(inputs, build.func.kernel.params, strict=False) if it in written
    }
    if all(_fits(*it) for it in (*inputs, *outputs)) and spoilt <= updates:
        return [Launch(kernel, [spec for _, spec in (*inputs, *outputs)])]
    # The engine shares the memory of an input and its update only if the kernel is the first launch.
    copies = {
        spec.name: _copy_for(it, spec)
        for it, spec in inputs
        if not _fits(it, spec) or spec.name in spoilt | updates
    }
    before = [it for _, spec in inputs if spec.name in copies for it in _copying(spec, copies[spec.name])]
    tensors, after = [copies.get(spec.name, spec) for _, spec in inputs], list[Launch]()
    for declared, spec in outputs:
        shared = copies.get(spec.name.replace(OUTPUT_MARK, ""))
        if math.prod(declared.shape) < spec.size or (shared and not _fits(declared, shared)):
            raise _misfit(declared, spec)
        tensors.append(shared or (spec if _fits(declared, spec) else _copy_for(declared, spec)))
        after += [] if tensors[-1] is spec else _copying(tensors[-1], spec)
        after += clear_padding(spec) if before else []
    return [*before, Launch(kernel, tensors), *after]
