"""`AutoTuner`: a search, set up step by step."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile.device import samples
from ascendtile.device.current import current_device
from ascendtile.device.samples import TensorSupplyType, Tolerance
from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.jit import JITKernel
from ascendtile.jit.memo import JitOptions

from .inputs import Supplier, Supply, get_autotune_inputs
from .judging import Judge
from .results import AutotuneResult, Config
from .search import Effort, Search

Configs = Iterable[Mapping[str, Any]] | Mapping[str, Iterable[Any]]
"""A list of configurations, or the values of each parameter, of which every combination is tried."""


class AutoTuner:
    """Tunes `fn`, which takes a configuration as keywords and returns a `@T.prim_func`."""

    def __init__(self, fn: Callable[..., Any], configs: Configs | Callable[[], Configs]) -> None:
        self.fn, self._options = unwrap(fn)
        self.configs = configs
        self.set_profile_args()

    @classmethod
    def from_kernel(cls, kernel: Callable[..., Any], configs: Configs | Callable[[], Configs]) -> "AutoTuner":
        return cls(kernel, configs)

    def set_compile_args(self, out_idx: Any = None, **options: Any) -> "AutoTuner":
        """Takes the options of `tilelang.jit`."""
        if unknown := set(options) - set(JitOptions.__slots__):
            raise Error(Kind.ARGUMENT, f"tilelang.jit has no option {min(unknown)}")
        self._options = replace(self._options, **options, **({} if out_idx is None else {"out_idx": out_idx}))
        return self

    def set_profile_args(
        self,
        warmup: float = 25,
        rep: float = 100,
        timeout: float = 100,
        supply_type: TensorSupplyType = TensorSupplyType.Auto,
        ref_prog: Callable[..., Any] | None = None,
        supply_prog: Supply | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        max_mismatched_ratio: float = 0,
        skip_check: bool = False,
        manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None,
        cache_input_tensors: bool = True,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> "AutoTuner":
        """Takes the options of `tilelang.autotune`."""
        if executor is not None and not isinstance(executor, Executor):
            cause = f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}"
            raise Error(Kind.ARGUMENT, cause, remedy="for Dask, pass client.get_executor()")
        if not timeout > 0:
            raise Error(Kind.ARGUMENT, f"timeout must be a positive number of seconds, not {timeout!r}")
        self._effort = Effort(warmup, rep, timeout, executor, progress)
        self._supply = supply_prog or partial(samples.supply, kind=supply_type)
        tolerance = Tolerance(atol, rtol, max_mismatched_ratio)
        self._judge = partial(Judge, ref_prog, tolerance, manual_check_prog, skip_check)
        return self

    def run(
        self, warmup: float | None = None, rep: float | None = None, timeout: float | None = None
    ) -> AutotuneResult:
        return self.tune((), {}, warmup=warmup, rep=rep, timeout=timeout)

    __call__ = run

    def tune(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], **effort: Any) -> AutotuneResult:
        """Search, with these arguments of `fn` beside each configuration."""
        configs = expand(self.configs() if callable(self.configs) else self.configs)
        with located(span_of(self.fn)):
            for config in configs:
                _check_call(self.fn, args, {**kwargs, **config})

        def lower(config: Config) -> JITKernel:
            return self._options.compile(self.fn(*args, **kwargs, **config), build=False)

        given = get_autotune_inputs()
        supplier = Supplier(self._supply if given is None else lambda params: given)
        chosen = replace(self._effort, **{name: it for name, it in effort.items() if it is not None})
        name = getattr(self.fn, "__name__", "a kernel")
        return Search(name, lower, supplier, self._judge(), chosen, current_device()).run(configs)


def unwrap(fn: Any) -> tuple[Callable[..., Any], JitOptions]:
    """The factory, and the options of the `@jit` on it if there is one."""
    if not callable(fn) or isinstance(fn, JITKernel):
        cause = f"only a function that returns a kernel can be tuned, not a {type(fn).__name__}"
        raise Error(Kind.ARGUMENT, cause)
    if hasattr(fn, "__jit_impl__"):
        return fn.__wrapped__, fn.__jit_impl__
    return fn, JitOptions()


def span_of(fn: Any) -> Span:
    code = getattr(getattr(fn, "func", fn), "__code__", None)
    return Span(code.co_filename, code.co_firstlineno) if code else Span("<unknown>", 0)


def expand(configs: Any) -> list[Config]:
    """The distinct configurations, in order."""
    remedy = "give a list of dicts, or a dict of lists"
    if isinstance(configs, Mapping):
        for name, values in configs.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                cause = f"configs has {values!r} for {name}, which is no list"
                raise Error(Kind.ARGUMENT, cause, remedy=remedy)
        configs = [dict(zip(configs, row, strict=True)) for row in itertools.product(*configs.values())]
    listed = list(configs) if isinstance(configs, Iterable) else [configs]
    for config in listed:
        if not isinstance(config, Mapping):
            raise Error(Kind.ARGUMENT, f"{config!r} is not a configuration", remedy=remedy)
    if not listed:
        raise Error(Kind.ARGUMENT, "there are no configurations to tune")
    return list({repr(sorted(config.items(), key=repr)): dict(config) for config in listed}.values())


def _check_call(fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    signature = inspect.signature(fn)
    try:
        signature.bind_partial(*args, **kwargs)  # A misspelt name is reported before the one it leaves out.
        signature.bind(*args, **kwargs)
    except TypeError as error:
        cause = f"the arguments and the configuration do not fit ({', '.join(signature.parameters)}): {error}"
        raise Error(Kind.ARGUMENT, cause) from None
