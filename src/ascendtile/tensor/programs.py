"""Formulas as a function of arrays."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.device import arrays, profiling
from ascendtile.device.current import current_device
from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator.reports import Origin
from ascendtile.jit import JITKernel
from ascendtile.jit.shapes import Sizes, evaluate, shape_of, solve_symbols
from ascendtile.jit.source_map import Labels

from .compiling import is_tuning, tuned
from .formulas import Tensor, ancestry, check_storable
from .launches import Launch
from .planning import best_plan, plan
from .ranges import Versions
from .slices import slice_made_by
from .updates import copy_of, placed


class Step(NamedTuple):
    kernel: JITKernel
    """It takes `reads` and `writes`, each as a flat tensor. Steps that are alike share one."""
    labels: Labels
    launch: Launch
    versions: Versions

    @staticmethod
    def of(launch: Launch) -> "Step":
        versions = Versions(launch)
        return Step(*versions.first, launch, versions)

    def for_sizes(self, sizes: Mapping[str, int]) -> "Step":
        """With the kernel that suits these values of the symbols."""
        kernel, labels = self.versions.serving(sizes)
        if kernel is self.kernel:
            return self
        return self._replace(kernel=kernel, labels=labels._replace(origin=self.labels.origin))

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return self.launch.reads

    @property
    def writes(self) -> tuple[Tensor, ...]:
        return self.launch.writes


class Program:
    """Call it with an array for each input. It returns a list, with a new array for each output."""

    def __init__(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        updates: Mapping[Tensor, Tensor] | None = None,
        constants: Collection[Tensor] = (),
    ) -> None:
        """`updates` gives new values for some inputs, whose arrays each call changes in place.

        The work on the inputs that are `constants` gets steps of its own, for a caller that runs them once.
        """
        changed = {old: new for old, new in (updates or {}).items() if old.size != 0}
        results = _distinct([*outputs, *changed.values()])
        self.inputs = tuple(inputs)
        for tensor in ancestry(results):
            if tensor.formula is None and tensor not in self.inputs:
                raise Error(Kind.BINDING, f"{tensor.name} is read, but is not an input", tensor.span)
        results, launches = best_plan(results, constants)
        self.outputs = results[: len(outputs)]
        launches, self._homes, misplaced = placed(
            launches, dict(zip(results[len(outputs) :], changed, strict=True))
        )
        copies = {copy_of(new): old for new, old in misplaced.items()}
        launches += plan(list(copies), given=misplaced)
        self._homes |= copies
        self._slices = {it.writes[0]: part for it in launches if (part := slice_made_by(it))}
        self.steps = [Step.of(it) for it in launches if not slice_made_by(it)]
        self._tuned: dict[JITKernel, JITKernel] = {}
        passed = {it for step in self.steps for it in (*step.reads, *step.writes)}
        self._symbolic = [it for it in passed if isinstance(it.size, ir.Expr)]
        named = ir.variables(tuple(it.shape for it in (*self.inputs, *self.outputs, *self._symbolic)))
        if len({it.name for it in named}) < len(named):
            raise Error(Kind.BINDING, "two of the symbolic sizes have one name")
        self._symbols = {
            it.name for it in named.union(*(it.kernel.signature.kernel.symbols for it in self.steps))
        }
        kept = set(self.outputs)
        read = ((step.launch, self._owner(it)) for step in self.steps for it in step.reads)
        self._last_reader = {it: launch for launch, it in read if it not in kept}

    def set_origin(self, origin: Origin) -> None:
        """For the advice of profiles. A cut is said of the last launch alone."""
        for at, step in enumerate(self.steps):
            own = origin if at == len(self.steps) - 1 else origin._replace(cut_at=None)
            self.steps[at] = step._replace(labels=step.labels._replace(origin=own))

    def _owner(self, tensor: Tensor) -> Tensor:
        return self.place_of(tensor)[0]

    def place_of(self, tensor: Tensor) -> tuple[Tensor, int]:
        """The tensor whose memory this one is in, and the element at which it starts there."""
        if (part := self._slices.get(tensor)) is None:
            return tensor, 0
        owner, start = self.place_of(part.source)
        return owner, start + part.first

    def _array(self, tensor: Tensor, held: Mapping[Tensor, Any]) -> Any:
        if (part := self._slices.get(tensor)) is None:
            return held[tensor]
        return self._array(part.source, held)[part.first : part.first + tensor.size]

    def __call__(self, *arguments: Any, symbols: Mapping[ir.Var, int] | None = None) -> list[Any]:
        """`symbols` gives the sizes that no input has as an axis."""
        if len(arguments) != len(self.inputs):
            raise Error(Kind.ARGUMENT, f"the program takes {len(self.inputs)} tensors, not {len(arguments)}")
        views = [arrays.view(argument, it.name) for it, argument in zip(self.inputs, arguments, strict=True)]
        sizes = self._sizes(views, symbols or {})
        held = {it: view.owner.reshape(-1) for it, view in zip(self.inputs, views, strict=True)}
        inputs = dict(held)
        l2, named = profiling.Handover(), {symbol.name: value for symbol, value in sizes}
        steps = [it.for_sizes(named) for it in self.steps]
        _build({it.kernel for it in steps if not it.kernel.is_built})
        for step in steps:
            given = {at: self._array(it, held) for at, it in enumerate(step.reads)}
            kernel = self._kernel_for(step, list(given.values()))
            homes = ((at, self._homes.get(it)) for at, it in enumerate(step.writes, len(given)))
            given |= {at: (inputs if it in inputs else held)[it] for at, it in homes if it}
            with l2.carried(held.values()):
                held |= zip(step.writes, kernel.launch_unchecked(given, named, step.labels), strict=True)
            for it in set(map(self._owner, step.reads)):
                if self._last_reader.get(it) is step.launch:
                    del held[it]
        shapes = (shape_of(it, sizes) for it in self.outputs)
        return [
            held[it].reshape(shape) if it in held else current_device().allocate(shape, it.dtype, views)
            for it, shape in zip(self.outputs, shapes, strict=True)
        ]

    def _kernel_for(self, step: Step, inputs: Sequence[Any]) -> JITKernel:
        """A kernel for symbolic sizes serves them all, so it is not tuned to those of one call."""
        if is_tuning() and step.kernel not in self._tuned and not step.kernel.signature.kernel.symbols:
            self._tuned[step.kernel] = tuned(step.launch, step.kernel, inputs)
        return self._tuned.get(step.kernel, step.kernel)

    def _sizes(self, views: Sequence[arrays.Array], given: Mapping[ir.Var, int]) -> Sizes:
        """The value of each symbol. The arguments are checked against them."""
        shapes = ((it.shape, view.shape) for it, view in zip(self.inputs, views, strict=True))
        found = solve_symbols(shapes, given) if self._symbols else {}
        if missing := self._symbols - {it.name for it in found}:
            raise Error(Kind.BINDING, f"the arguments' shapes do not give {min(missing)}")
        for symbol, value in found.items():
            if not symbol.low <= value <= symbol.high:
                raise Error(Kind.ARGUMENT, f"{symbol.name} is {value}, which is out of its range")
        sizes = tuple(found.items())
        for tensor, view in zip(self.inputs, views, strict=True):
            _check(tensor, view, shape_of(tensor, sizes))
        for tensor in self._symbolic:
            check_storable(tensor, evaluate(tensor.size, sizes))
        return sizes


def _build(kernels: Collection[JITKernel]) -> None:
    """Run the C++ compiler on several kernels at once."""
    if len(kernels) > 1:
        with ThreadPoolExecutor(settings.cpu_count()) as pool:
            for build in [pool.submit(copy_context().run, it.build) for it in kernels]:
                build.result()


def _distinct(outputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """An output that is an input, or an earlier output, becomes a copy."""
    found: list[Tensor] = []
    for it in outputs:
        found.append(copy_of(it) if it.formula is None or it in found else it)
    return tuple(found)


def _check(tensor: Tensor, view: arrays.Array, shape: tuple[int, ...]) -> None:
    if (view.dtype, tuple(view.shape)) != (tensor.dtype.name, shape):
        cause = f"{tensor.name} must be {tensor.dtype} {shape}, but is {view.dtype} {tuple(view.shape)}"
        raise Error(Kind.ARGUMENT, cause)
