"""`@autotune`: searches when a factory is called without its tunable parameters."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from ascendtile.diagnostics import Error, Kind, located
from ascendtile.jit import JITKernel, jit

from .inputs import get_autotune_inputs
from .results import Config
from .tuner import AutoTuner, Configs, expand, span_of, unwrap

_Factory = Callable[..., Any]


def autotune(
    func: None = None, *, configs: Configs | Callable[..., Configs] | None = None, **options: Any
) -> Callable[[_Factory], Callable[..., JITKernel]]:
    """Decorates a `@tilelang.jit` factory, so that it returns the kernel of its fastest configuration.

    A tunable parameter that the caller gives is held at that value; if all are, nothing is searched.

    Args:
        configs: A list of dicts of keyword arguments, a dict of lists, or a function that gives either.
        ref_prog: Gives the right results for the kernel's inputs. A configuration that differs is dropped.
        supply_prog: Gives the inputs, from the list of their descriptions.
        supply_type: What made-up inputs hold, if there is no `supply_prog`.
        atol, rtol, max_mismatched_ratio: How far a result may be from the reference's.
        manual_check_prog: Compares the two lists of results in their place, and asserts or gives a bool.
        skip_check: Take the fastest without running it.
        warmup, rep: Milliseconds spent on each configuration on a chip.
        timeout: Seconds after which the prediction for a configuration is given up.
        executor: Where to build and predict, in place of local processes.
        progress: Whether to show the progress and the winner on standard error.
    """
    if func is not None or configs is None:
        raise Error(Kind.ARGUMENT, "autotune needs its configurations", remedy="write @autotune(configs=...)")
    if unknown := set(options) - set(inspect.signature(AutoTuner.set_profile_args).parameters):
        raise Error(Kind.ARGUMENT, f"autotune has no option {min(unknown)}")
    # An iterator would be spent by the first search.
    space = list(configs) if isinstance(configs, Iterator) else configs
    return lambda factory: _tuning(factory, space, options)


def _tuning(decorated: _Factory, space: Any, options: dict[str, Any]) -> Callable[..., JITKernel]:
    factory, jit_options = unwrap(decorated)
    plain = decorated if factory is not decorated else jit(factory)
    winners: dict[str, tuple[JITKernel, Hashable]] = {}

    def is_current(winner: JITKernel, key: Hashable, call: _Factory) -> bool:
        """Whether the factory still gives this kernel for its configuration."""
        try:
            return jit_options.key_of(call(**(winner.config or {}))) == key
        except Exception:  # The factory now refuses that configuration, which the search will note.
            return False

    @functools.wraps(decorated)
    def tuned(*args: Any, **kwargs: Any) -> JITKernel:
        with located(span_of(factory)):
            listed = _configs_for(space, factory, args, kwargs)
        given = {*list(inspect.signature(factory).parameters)[: len(args)], *kwargs}
        configs = [{name: it for name, it in config.items() if name not in given} for config in listed]
        if not any(configs):
            return plain(*args, **kwargs)
        # Inputs of a new shape call for a new search, and a call without any takes the latest winner.
        shapes = [getattr(it, "shape", it) for it in get_autotune_inputs() or ()]
        specific, latest = (repr((args, kwargs, configs, it)) for it in (shapes, []))
        known = winners.get(specific)
        if not (known and is_current(*known, functools.partial(factory, *args, **kwargs))):
            winner = AutoTuner(decorated, configs).set_profile_args(**options).tune(args, kwargs).kernel
            known = winners[specific] = winners[latest] = winner, jit_options.key_of(winner.prim_func)
        return known[0]

    return tuned


def _configs_for(
    space: Any, factory: _Factory, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Config]:
    """A function is called with the factory's arguments that it names, if it names nothing else.

    Otherwise it gets what upstream passes: the positional arguments, and the pairs of the keyword ones.
    """
    if not callable(space):
        return expand(space)
    try:
        bound = inspect.signature(factory).bind_partial(*args, **kwargs)
    except TypeError as error:
        raise Error(Kind.ARGUMENT, f"{factory.__name__}: {error}") from None
    bound.apply_defaults()
    wanted = inspect.signature(space).parameters
    if all(name in bound.arguments or it.default is not it.empty for name, it in wanted.items()):
        return expand(space(**{name: it for name, it in bound.arguments.items() if name in wanted}))
    return expand(space(args, tuple(sorted(kwargs.items()))))
