"""What `kernel.get_profiler()` returns: checks and times a kernel on made-up inputs."""

from collections.abc import Callable, Sequence
from typing import Any

from ascendtile.device import arrays, bench, samples
from ascendtile.device.samples import KernelParam, TensorSupplyType, Tolerance, copies, listed


class Profiler:
    """Makes up the inputs unless `input_tensors` gives them. A failed check is an AssertionError."""

    def __init__(
        self, func: Callable[..., Any], params: Sequence[KernelParam], supply_type: TensorSupplyType
    ) -> None:
        self.func, self.params, self.supply_type = func, list(params), supply_type

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.func(*arguments, **options)

    def _get_inputs(self, given: Sequence[Any] | None = None) -> Sequence[Any]:
        return samples.supply(self.params, self.supply_type) if given is None else given

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float | None = None,
        rtol: float | None = None,
        max_mismatched_ratio: float = 0,
    ) -> None:
        """Compare the results with the reference's. If neither returns any, compare their arguments."""
        inputs = self._get_inputs(input_tensors)
        actual, expected = results_of(self.func, inputs), results_of(reference_program, inputs)
        samples.require_numbers(expected)
        if difference := Tolerance(atol, rtol, max_mismatched_ratio).difference(actual, expected):
            raise AssertionError(difference)

    def manual_assert_close(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None,
    ) -> None:
        """Call `manual_check_prog` with the list of the kernel's results and that of the reference's."""
        inputs = self._get_inputs(input_tensors)
        if manual_check_prog is None:
            self.assert_allclose(reference_program, inputs)
        else:
            check_by_hand(
                manual_check_prog, results_of(self.func, inputs), results_of(reference_program, inputs)
            )

    def assert_consistent(self, repeat: int = 10) -> None:
        """Check that repeated calls agree."""
        inputs = self._get_inputs()
        first = results_of(self.func, inputs)
        for _ in range(repeat):
            if difference := Tolerance(1e-8, 1e-5, 0).difference(results_of(self.func, inputs), first):
                raise AssertionError(f"two calls differ: {difference}")

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
    ) -> float:
        """The mean time of the kernel, or of `func`, in milliseconds, as `profiler.do_bench` gives it."""
        inputs, timed = copies(self._get_inputs(input_tensors)), func or self.func
        return float(bench.do_bench(lambda: timed(*inputs), warmup, rep, n_warmup, n_repeat))


def check_by_hand(
    compare: Callable[[list[Any], list[Any]], Any], actual: list[Any], expected: list[Any]
) -> None:
    """`compare` may raise an AssertionError, or return a truth value as `allclose` does."""
    verdict = compare(actual, expected)
    if verdict is not None and not arrays.to_numpy(verdict).all():
        raise AssertionError("it returned a false value")


def results_of(func: Callable[..., Any], inputs: Sequence[Any]) -> list[Any]:
    """Call `func` on copies of the inputs, and return its results. If it has none, return the copies."""
    arguments = copies(inputs)
    return listed(func(*arguments)) or arguments
