"""What a `for` statement can loop over when the kernel runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn

from .context import builder
from .tile_order import in_bands
from .values import index, wrap


@dataclass(frozen=True, slots=True)
class Loop:
    open: Callable[[Sequence[str]], AbstractContextManager[list[Any]]]
    """Given a name for each counter, yields their values while the body is written."""
    axes: int = 1
    trip_count: "ir.Int | None" = None
    """The iterations of all its axes together, if their number is known."""

    @property
    def is_empty(self) -> bool:
        return self.trip_count is not None and ir.proves(self.trip_count <= 0)

    @property
    def repeats(self) -> bool:
        return self.trip_count is None or not ir.proves(self.trip_count <= 1)

    def __iter__(self) -> Iterator[Any]:
        cause = "a run-time loop belongs in the body of a @T.prim_func or a @T.macro"
        raise Error(Kind.SYNTAX, cause, remedy="decorate this function with @T.macro")


@contextmanager
def _counted(extent: ir.Int, name: str, stages: int = 1) -> Iterator[ir.Var]:
    kernel = builder()
    extent = extent if ir.is_pure(extent) else kernel.let("trips", extent)
    var = ir.counter(name, extent)
    kernel.loops.append(True)
    with kernel.collect() as body:
        yield var
    kernel.loops.pop()
    kernel.add(ir.For(extent, var, tuple(body), stages))


def _range(start: Any, stop: Any, step: Any, stages: int = 1) -> Loop:
    first, last = (0, index(start)) if stop is None else (index(start), index(stop))
    stride = 1 if step is None else index(step)
    if stride == 0:
        raise Error(Kind.ARGUMENT, "a loop's step cannot be 0")
    sign = 1 if ir.proves(stride >= 0) else -1 if ir.proves(stride < 0) else None
    count = ir.ceil_div((last - first) * sign, stride * sign) if sign else 0 - (first - last) // stride
    extent = ir.simplify(count)

    @contextmanager
    def open_loop(names: Sequence[str]) -> Iterator[list[Any]]:
        kernel = builder()
        origin, pace = kernel.let("first", first), kernel.let("step", stride)
        is_plain = (origin, pace) == (0, 1)
        with _counted(extent, names[0] if is_plain else f"{names[0]}_trip", stages) as counter:
            yield [wrap(kernel.let(names[0], origin + counter * pace))]

    return Loop(open_loop, trip_count=extent)


def serial(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> Any:
    """A loop, with the arguments of `range`."""
    return _range(start, stop, step)


def unroll(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> Any:
    """The same as `T.serial`: unrolling is left to the C++ compiler."""
    return _range(start, stop, step)


def Pipelined(
    start: Any,
    stop: Any = None,
    num_stages: int = 0,
    order: Any = None,
    stage: Any = None,
    sync: Any = None,
    group: Any = None,
    cross_interval: int = 1,
) -> Any:
    """A loop with up to `num_stages` iterations in flight.

    Without it, the highest number in `stage` gives the depth. The compiler finds the schedule by itself,
    so `order`, `sync`, `group` and `cross_interval` only draw a warning.
    """
    stages = index(num_stages, "num_stages")
    if not isinstance(stages, int) or stages < 0:
        raise Error(Kind.ARGUMENT, "num_stages must be a constant of at least 0")
    if not stages and isinstance(stage, list | tuple):
        stages = max((number + 1 for number in stage if isinstance(number, int)), default=0)
    asked = {"order": order, "sync": sync, "group": group, "cross_interval": cross_interval != 1}
    if ignored := [name for name, value in asked.items() if value]:
        cause = f"T.Pipelined ignores {' and '.join(ignored)}, since the compiler schedules the loop"
        remedy = "leave that out, or write the schedule by hand in a T.serial loop"
        warn(Diagnostic(Kind.CONFIG, cause, builder().span, remedy=remedy))
    return _range(start, stop, None, max(stages, 1))


def grid(*extents: Any) -> Any:
    """Nested loops, one for each extent."""
    sizes = [index(extent) for extent in extents]

    @contextmanager
    def open_loop(names: Sequence[str]) -> Iterator[list[Any]]:
        with ExitStack() as loops:
            yield [wrap(loops.enter_context(_counted(*axis))) for axis in zip(sizes, names, strict=True)]

    return Loop(open_loop, len(sizes), _trip_count(sizes))


def _trip_count(sizes: Sequence[ir.Int]) -> int | None:
    """1 if the axes make a single iteration. Any other count does not matter to the parser."""
    return 1 if all(size == 1 for size in sizes) else None


def Parallel(*extents: Any, coalesced_width: Any = None) -> Any:
    """An [elementwise loop](parallel.md). Each statement covers the whole range before the next begins."""
    sizes = [index(extent) for extent in extents]

    @contextmanager
    def open_loop(names: Sequence[str]) -> Iterator[list[Any]]:
        kernel = builder()
        fixed = tuple(size if ir.is_pure(size) else kernel.let("count", size) for size in sizes)
        counters = tuple(
            ir.Var(name, ir.counter(name, size).dtype, 0, max(ir.bounds(size)[1] - 1, 1))
            for name, size in zip(names, fixed, strict=True)
        )
        kernel.loops.append(False)
        with kernel.collect() as body:
            yield [wrap(counter) for counter in counters]
        kernel.loops.pop()
        kernel.add(ir.Parallel(fixed, counters, tuple(body)))

    return Loop(
        open_loop, len(sizes), 0 if any(ir.proves(size <= 0) for size in sizes) else _trip_count(sizes)
    )


def vectorized(start: Any, stop: Any = None, *, annotations: Any = None) -> Any:
    """A `T.Parallel` over one axis, from `start` to `stop`, or from 0 to `start`."""
    first, last = (0, index(start)) if stop is None else (index(start), index(stop))
    loop = Parallel(wrap(ir.simplify(last - first)))

    @contextmanager
    def open_loop(names: Sequence[str]) -> Iterator[list[Any]]:
        origin = wrap(builder().let("first", first))
        with loop.open(names) as (counter,):
            yield [counter + origin]

    return Loop(open_loop, trip_count=loop.trip_count)


def Persistent(domain: Sequence[Any], wave_size: Any, index: Any, group_size: Any = 8) -> Any:
    """This block's share of a grid of tiles: number `index`, and every `wave_size`-th after it.

    Tiles are numbered in bands of `group_size` along the last axis, so that neighbours share data.
    """
    return _persistent(domain, wave_size, index, group_size)


def _persistent(domain: Sequence[Any], *options: Any) -> Loop:
    """This is a separate function, since a parameter of `Persistent` hides the function `index`."""
    sizes = [index(size) for size in domain]
    wave_size, first, group = map(index, options)
    total = ir.product(sizes)

    @contextmanager
    def open_loop(names: Sequence[str]) -> Iterator[list[Any]]:
        kernel = builder()
        with _counted(ir.simplify(ir.ceil_div(total, wave_size)), "wave") as wave:
            tile = kernel.let("tile", wave * wave_size + first)
            with kernel.when(tile < total):
                place = in_bands(tile, sizes, ir.simplify(ir.minimum(group, sizes[-1])))
                yield [wrap(kernel.let(*axis)) for axis in zip(names, place, strict=True)]

    return Loop(open_loop, len(sizes))


def loop_break() -> None:
    """Leave the innermost loop."""
    kernel = builder()
    if not (kernel.loops and kernel.loops[-1]):
        raise Error(Kind.SYNTAX, "there is no run-time loop here to break out of")
    kernel.breaks += 1
    kernel.add(ir.Break())
