"""One operator of a project, on one chip."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from ascendtile import settings
from ascendtile.ascendc import AscendCKernel
from ascendtile.device import arrays, autograd
from ascendtile.device.checking import built_with
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip
from ascendtile.lazy import cached_property
from ascendtile.opdef.info import Entry, Presence, Prototype

from . import attributes, calls, packing
from .alignment import aligned
from .definitions import Definition, Parameter
from .host import Host
from .kernels import KernelBuild, KernelSource, build_kernel
from .launching import PreparedCall, launch
from .nodes import PLAIN, Groups, HostNode, HostTensor
from .planning import Planner, Tiling
from .socs import ChipChoice
from .sources import Sources
from .tiling_structs import registered_for

_PASS_OUTPUT = "pass the output as `out=`, or give `op run` its `--output`"


class ProjectOperator:
    """Call it with its inputs, in order or by name, and its attributes by name.

    It returns its output, or a tuple of them. Those that `out` does not give are allocated as the project
    infers them. `out` is an array, a tuple in the outputs' order, or a dict by their names.
    """

    def __init__(
        self, definition: Definition, sources: Sources, host: Host, target: ChipChoice, static: bool
    ) -> None:
        self.definition = definition
        self.planner = Planner(definition, host, target.reported)
        self._sources, self._host, self._target, self._static = sources, host, target, static
        self._kernels: dict[tuple[KernelBuild, str], AscendCKernel] = {}

    @property
    def prototype(self) -> Prototype:
        return self.definition.prototype

    @property
    def entry(self) -> Entry:
        """What CANN would generate for the information library."""
        return self.definition.entry

    @property
    def chip(self) -> Chip:
        return self._target.chip

    def __repr__(self) -> str:
        return f"<operator {self.definition.op_type} of {self._sources.root}, on {self.chip.name}>"

    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any:
        results = self.run(inputs, named, out)
        return next(iter(results.values())) if len(results) == 1 else tuple(results.values())

    def run(self, inputs: Sequence[Any], named: Mapping[str, Any], out: Any = None) -> dict[str, Any]:
        """As a call, but it returns the outputs by name, and an input or attribute may be called `out`."""
        plan, given = self._plan_call(inputs, named, out)
        memory = [list(map(calls.array_of, group)) for group in given]
        arguments = [value for group in memory for value in group]
        like = arrays.leading_tensor(arguments)
        outputs, fresh = memory[len(self.definition.inputs) :], []
        for at, (output, tensors) in enumerate(zip(self.definition.outputs, plan.node.outputs, strict=True)):
            if not outputs[at]:
                outputs[at] += (calls.allocate(output.name, one.shape, one.dtype, like) for one in tensors)
                # The checker follows whole bytes, so it cannot say which half of one went unwritten.
                if not any(map(packing.is_packed, outputs[at])):
                    fresh.append(at)
        with (
            autograd.writing(self.definition.op_type, arguments, _written(self.definition.outputs, outputs)),
            self._doubting_shapes(plan.node, fresh, Kind.OUT_OF_BOUNDS),
            packing.packed(memory, len(self.definition.inputs)) as stored,
        ):
            shapes = self.launch(plan, stored, fresh)
        for at, shape in shapes.items():
            outputs[at][0] = outputs[at][0].reshape(-1)[: math.prod(shape)].reshape(shape)
        pairs = zip(self.definition.outputs, outputs, strict=True)
        return {output.name: group if output.is_list else next(iter(group), None) for output, group in pairs}

    def tiling(self, /, *inputs: Any, out: Any = None, **named: Any) -> Tiling | None:
        """What the tiling function decides for this call; None if the call would launch nothing."""
        return self._plan_call(inputs, named, out)[0].tiling

    def with_attributes(self, **defaults: Any) -> "ProjectOperator":
        """The operator with more attributes, in order, for a host side that reads some that it omits."""
        old = self.definition
        names = {item.name for item in old.inputs} | {item.name for item in old.attributes}
        if taken := defaults.keys() & names:
            raise Error(Kind.NAME, f"{old.op_type} has `{min(taken)}` already")
        added = tuple(attributes.with_default(*each) for each in defaults.items())
        versions = old.attribute_versions + (0,) * len(added)
        new = replace(old, attributes=old.attributes + added, attribute_versions=versions)
        return ProjectOperator(new, self._sources, self._host, self._target, self._static)

    def infer(self, node: HostNode, may_omit: bool = False) -> Groups:
        """The node's outputs, with the missing ones inferred. A dtype that is not inferred is empty.

        With `may_omit`, an optional output whose shape is not inferred stays absent.
        """
        pairs = list(zip(self.definition.outputs, node.outputs, strict=True))
        blank = tuple((HostTensor(),) * (len(group) or self._count(output, node)) for output, group in pairs)
        asked = replace(node, outputs=blank)
        found = zip(self.planner.infer_dtypes(asked), self.planner.infer_shapes(asked), strict=True)
        outputs = []
        for (output, given), blanks in zip(pairs, blank, strict=True):
            inferred = []
            for dtype, shape in itertools.islice(found, len(blanks)):
                if shape is not None:
                    inferred.append(HostTensor(dtype, "", shape, "", shape))
                elif not given and not (may_omit and output.presence is Presence.OPTIONAL):
                    raise self._needs_output(output, f"infers no shape for `{output.name}`")
            outputs.append(given or tuple(inferred))
        return tuple(outputs)

    def plan(self, node: HostNode) -> PreparedCall:
        """Choose the combination and the tiling for a node whose outputs have their shapes."""
        node, combination = self.planner.choose(node)
        sizes = [math.prod(tensor.shape) for group in node.outputs for tensor in group]
        is_idle = sizes and not any(sizes) and not self.definition.launches_when_empty
        tiling = None if is_idle else self.planner.tile(node)
        return PreparedCall(node, combination, tiling, settings.deterministic())

    def launch(
        self, plan: PreparedCall, memory: Sequence[Sequence[Any]], fresh: Collection[int] = ()
    ) -> dict[int, tuple[int, ...]]:
        """See `launching.launch`."""
        if plan.tiling is None:
            return {}
        forms = tuple(self.definition.combinations[plan.combination].forms)
        static_tiling = plan.tiling.data if self._static else None
        build = KernelBuild(forms, plan.tiling.key, static_tiling, plan.is_deterministic)
        if (key := (build, settings.device())) not in self._kernels:
            structs = registered_for(self.definition.op_type, self._host.describe()["tilings"])
            self._kernels[key] = build_kernel(self.definition, self._kernel_source, structs, build, self.chip)
        as_allocated = self._sources.relies_on_allocator
        with (
            built_with(cce_auto_sync=self._kernel_source.has_auto_sync),
            aligned(memory) if as_allocated else nullcontext(memory) as placed,
        ):
            return launch(self.definition, self._kernels[key], plan, placed, fresh, as_allocated)

    @cached_property
    def _kernel_source(self) -> KernelSource:
        op_type, soc = self.definition.op_type, self._target.soc
        file = self._sources.kernel_file(op_type, self.entry.op_file, soc, self.definition.span)
        return KernelSource(file, self._sources.kernel_flags(file, op_type, soc))

    def _plan_call(
        self, positional: Sequence[Any], named: Mapping[str, Any], out: Any
    ) -> tuple[PreparedCall, list[list[Any]]]:
        """The plan, and the values that the caller gave for each input and output."""
        definition = self.definition
        inputs, given = calls.sort_arguments(definition, positional, named)
        outputs = calls.sort_outputs(definition, out)
        for at, output in enumerate(definition.outputs):
            if (updated := definition.updated_input(output)) is not None:
                if outputs[at] and list(map(id, outputs[at])) != list(map(id, inputs[updated])):
                    cause = (
                        f"{definition.op_type} updates its input `{output.name}`, so takes no output for it"
                    )
                    raise Error(Kind.ARGUMENT, cause)
                outputs[at] = inputs[updated]
        values = attributes.resolve(definition.op_type, definition.attributes, given)
        node = HostNode(_describe(definition.inputs, inputs), _describe(definition.outputs, outputs), values)
        if missing := [at for at, group in enumerate(node.outputs) if not group]:
            node = self._with_outputs(node)
        with self._doubting_shapes(node, missing, Kind.ARGUMENT):
            return self.plan(node), [*inputs, *outputs]

    @contextmanager
    def _doubting_shapes(self, node: HostNode, inferred: Sequence[int], kind: Kind) -> Iterator[None]:
        """An output that InferShape forgets is a scalar, which may explain an error of this kind."""
        try:
            yield
        except Error as error:
            forgotten = [at for at in inferred if any(tensor.shape == () for tensor in node.outputs[at])]
            if forgotten and error.kind is kind and not error.diagnostic.remedy:
                names = " or ".join(f"`{self.definition.outputs[at].name}`" for at in forgotten)
                remedy = f"no dimensions were inferred for {names}; if it needs some, {_PASS_OUTPUT}"
                error.diagnostic = replace(error.diagnostic, remedy=remedy)
            raise

    def _with_outputs(self, node: HostNode) -> HostNode:
        # The combination is chosen first, so that inference never sees inputs that are not supported.
        outputs = self.infer(replace(self.planner.choose(node)[0], outputs=node.outputs), may_omit=True)
        chosen = self.planner.choose(replace(node, outputs=outputs))[0]
        for output, given, tensors in zip(self.definition.outputs, node.outputs, chosen.outputs, strict=True):
            if not given and tensors and tensors[0].format not in PLAIN:
                raise self._needs_output(output, f"stores `{output.name}` as {tensors[0].format}")
        return chosen

    def _count(self, output: Parameter, node: HostNode) -> int:
        if not output.is_list:
            return 1
        inputs = list(zip(self.definition.inputs, node.inputs, strict=True))
        for item, group in inputs:
            if item.name == output.shape_of:
                return len(group)
        # An operator on lists of one length, such as an optimiser, gives a result for each place.
        if len(lengths := {len(group) for item, group in inputs if item.is_list and group}) == 1:
            return lengths.pop()
        raise self._needs_output(output, f"does not say how many tensors `{output.name}` has")

    def _needs_output(self, output: Parameter, why: str) -> Error:
        return Error(Kind.ARGUMENT, f"{self.definition.op_type} {why}", output.span, remedy=_PASS_OUTPUT)


def _written(parameters: Sequence[Parameter], groups: Sequence[Sequence[Any]]) -> list[arrays.Array]:
    pairs = zip(parameters, groups, strict=True)
    views = [arrays.view(value, output.name) for output, group in pairs for value in group]
    for view in views:
        if not view.writable:
            raise Error(Kind.ARGUMENT, f"the output {view.name} is read-only")
    return views


def _describe(parameters: Sequence[Parameter], groups: Sequence[Sequence[Any]]) -> Groups:
    pairs = zip(parameters, groups, strict=True)
    return tuple(tuple(calls.describe(parameter, value) for value in group) for parameter, group in pairs)
