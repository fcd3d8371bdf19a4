"""Checks the fastest candidate by running it in full."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from ascendtile.device.profiling import current_request, profiling
from ascendtile.device.samples import Tolerance, require_numbers
from ascendtile.diagnostics import Diagnostic, Error, Kind
from ascendtile.jit import JITKernel
from ascendtile.jit.profiler import check_by_hand, results_of

from .inputs import Inputs, Supplier
from .results import Config, spell
from .workers import guarded


@dataclass(slots=True)
class Judge:
    reference: Callable[..., Any] | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    compare: Callable[[list[Any], list[Any]], object] | None = None
    """Replaces the tolerance. It raises an AssertionError if the results differ."""
    skip: bool = False
    _expected: dict[Inputs, list[Any]] = field(default_factory=dict, init=False)
    _latest: Any = field(default=None, init=False)

    def objection(self, kernel: JITKernel, supplier: Supplier, strict: bool) -> Diagnostic | None:
        """Run the kernel, and return its fault, its first hazard, or its difference from the reference."""
        if self.skip:
            return None
        inputs = supplier.inputs_for(kernel)
        actual = self._latest = _run(kernel, inputs, strict)
        if isinstance(actual, Diagnostic):
            return actual
        if self.reference is None:
            return None
        if inputs not in self._expected:
            self._expected[inputs] = results_of(self.reference, inputs.values)
            require_numbers(self._expected[inputs])
        if difference := self._difference(actual, self._expected[inputs]):
            return Diagnostic(Kind.ASSERTION, difference, kernel.prim_func.kernel.span)
        return None

    def require_alike(self, winner: JITKernel, other: JITKernel, config: Config, supplier: Supplier) -> None:
        """Raise if two configurations disagree. With no reference, nothing says which of them is right.

        `winner` is the kernel that `objection` saw last.
        """
        inputs = supplier.inputs_for(winner)
        if self.skip or self.reference or supplier.inputs_for(other) is not inputs:
            return
        expected = _run(other, inputs, strict=True)
        if isinstance(expected, Diagnostic):
            return
        if difference := self._difference(_products(winner, self._latest), _products(winner, expected)):
            cause = f"the fastest configuration disagrees with {spell(config)}: {difference}"
            remedy = "give `ref_prog`, so that wrong configurations are dropped, or widen `atol` and `rtol`"
            raise Error(Kind.ASSERTION, cause, winner.prim_func.kernel.span, remedy=remedy)

    def _difference(self, actual: list[Any], expected: list[Any]) -> str | None:
        if self.compare is None:
            return self.tolerance.difference(actual, expected)
        try:
            check_by_hand(self.compare, actual, expected)
        except AssertionError as error:
            return f"manual_check_prog failed: {error}"
        return None


def _products(kernel: JITKernel, results: list[Any]) -> list[Any]:
    """The results, less any scratch arguments, which each configuration may use in its own way."""
    if kernel.outputs:
        return results
    scratch = kernel.signature.scratch
    return [0 if param in scratch else it for param, it in zip(kernel.signature.inputs, results, strict=True)]


def _run(kernel: JITKernel, inputs: Inputs, strict: bool) -> Any:
    # A profile that is being taken must neither list this launch nor skip its arithmetic.
    with profiling() if current_request() else nullcontext():
        return guarded(lambda: results_of(kernel, inputs.values), strict)
