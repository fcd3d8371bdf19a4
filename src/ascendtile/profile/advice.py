"""What to try next. Each rule looks for one known way of losing time, and says how much is at stake."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ascendtile.diagnostics import Span
from ascendtile.hardware import Core, Memory, Pipe

from .figures import ARITHMETIC, Figures, Instructions, Traffic
from .words import counted, size

WORTH_SAYING = 0.08
"""The least share of the launch's time that a piece of advice is about."""
SATURATED = 0.85
"""A pipe or port that is this busy cannot be hidden behind other work."""


@dataclass(frozen=True, slots=True)
class Advice:
    kind: str
    span: Span | None
    text: str
    share: float
    """Roughly how much of the launch's time it is about."""

    def __str__(self) -> str:
        return f"{self.span}: {self.text}" if self.span else self.text


def advise(figures: Figures) -> tuple[Advice, ...]:
    """Weightiest first."""
    merged = replace(figures, instructions=_by_line(figures.instructions))
    found = (advice for rule in _RULES for advice in rule(merged) if advice.share >= WORTH_SAYING)
    return tuple(sorted(found, key=lambda advice: -advice.share))


def _by_line(instructions: tuple[Instructions, ...]) -> tuple[Instructions, ...]:
    """One line of a kernel may be several calls, each of which looks small."""
    groups: defaultdict[object, list[Instructions]] = defaultdict(list)
    for it in instructions:
        groups[it.span, it.core, it.pipe, it.is_sync].append(it)
    return tuple(map(_merge, groups.values()))


def _merge(group: list[Instructions]) -> Instructions:
    times = ("busy_us", "ideal_us", "conflict_us", "held_us", "critical_us", "critical_issue_us")
    sums: dict[str, Any] = {
        name: sum(getattr(it, name) for it in group) for name in ("count", "size", *times)
    }
    return replace(
        max(group, key=lambda it: it.busy_us),
        held_by=max(group, key=lambda it: it.held_us).held_by,
        traffic=Traffic.total(it.traffic for it in group),
        idles_us={core: sum(it.idles_us[core] for it in group) for core in group[0].idles_us},
        **sums,
    )


def _describe(it: Instructions) -> str:
    nouns = {
        Pipe.MTE2: "load",
        Pipe.MTE3: "store",
        Pipe.MTE1: f"move to {it.target}",
        Pipe.FIX: "drain of L0C",
    }
    noun = nouns.get(it.pipe, it.name) if it.pipe else it.name
    return f"the {noun} at line {it.span.line}" if it.span else f"a {noun}"


def _critical(figures: Figures, it: Instructions) -> float:
    return it.critical_us / figures.time_us


def _copies(figures: Figures) -> Iterator[Instructions]:
    return (it for it in figures.instructions if it.traffic.bytes and it.pipe is not Pipe.S)


def _memory_is_saturated(figures: Figures) -> bool:
    return max(figures.hbm_busy_us, figures.l2_busy_us) > SATURATED * figures.time_us


def _waits(figures: Figures) -> Iterator[Advice]:
    """Overlap gains at most what the less busy of the two pipes takes."""
    for core, times in figures.cores.items():
        for it, waiting_us in _awaited(figures, core):
            if it.pipe is None or (it.traffic.bytes and _memory_is_saturated(figures)):
                continue
            supplier = figures.cores[it.core]
            gain_us = min(
                waiting_us, supplier.active_us - supplier.busy_us[it.pipe], times.busy_us[ARITHMETIC[core]]
            )
            text = f"the {core} waits {waiting_us / figures.time_us:.0%} of the time for {_describe(it)}"
            yield Advice(
                "overlap", it.span, f"{text}; {_overlap(figures, core, it)}", gain_us / figures.time_us
            )


def _awaited(figures: Figures, core: Core) -> Iterator[tuple[Instructions, float]]:
    """The work of this core's other pipes that its arithmetic waits for, and for how long.

    The cube meets a late load only through the move to L0 behind it. So where loads fill more of the
    critical path than those moves do, the wait is put down to the chief load.
    """
    own = [it for it in figures.instructions if it.core is core and not it.is_sync]
    loads, moves = ([it for it in own if it.pipe is pipe] for pipe in (Pipe.MTE2, Pipe.MTE1))
    skipped = {Pipe.S, ARITHMETIC[core]}
    if moves and sum(it.critical_us for it in loads) > sum(it.critical_us for it in moves):
        skipped |= {Pipe.MTE2, Pipe.MTE1}
        yield max(loads, key=lambda it: it.critical_us), sum(it.idles_us[core] for it in loads + moves)
    yield from ((it, it.idles_us[core]) for it in own if it.pipe not in skipped)


def _turns(figures: Figures) -> Iterator[Advice]:
    """Only if each kind of core waits for the other can they be made to overlap."""
    waits = []
    for core in figures.cores:
        others = [it for it in figures.instructions if it.core is not core]
        if not others:
            return
        share = sum(it.idles_us[core] for it in others) / figures.time_us
        waits.append((share, core, max(others, key=lambda it: it.idles_us[core])))
    share, core, chief = max(waits, key=lambda wait: wait[0])
    text = (
        f"the {core} waits {share:.0%} of the time for the {chief.core} core, most for {_describe(chief)}; "
        "give their hand-over two buffers in GM, so that both work at once"
    )
    yield Advice("take-turns", chief.span, text, min(wait[0] for wait in waits))


def _overlap(figures: Figures, core: Core, it: Instructions) -> str:
    if it.held_us > WORTH_SAYING * figures.time_us:
        return f"it is issued late, behind a full {it.held_by} queue, so start it a trip ahead of that work"
    if it.pipe is Pipe.FIX:
        return "alternate between two tiles of L0C, or use the unit flag"
    if it.pipe is Pipe.MTE1:
        return f"alternate between two halves of {it.target}"
    barriers = [
        f", and drop the barrier at line {sync.span.line}"
        for sync in figures.instructions
        if sync.pipe is None and sync.core is core and sync.span and not sync.is_automatic
        if sync.count >= it.count / 2
    ]
    how = "with T.Pipelined" if figures.is_tilelang else "each with its own buffer and flag"
    if it.in_loop:
        return (
            f"give this loop two stages, {how}{barriers[0] if barriers else ', or else more or larger ones'}"
        )
    if figures.is_tilelang:
        remedy = "only another block's work can hide it, so try other tile sizes, of which two fit at once"
    else:
        remedy = f"cut the tile into pieces, and loop over them in two stages, {how}"
    return f"a block does this once; {remedy}{barriers[0] if barriers else ''}"


def _bandwidth(figures: Figures) -> Iterator[Advice]:
    if not _memory_is_saturated(figures):
        return
    port, busy = max(("HBM", figures.hbm_busy_us), ("L2", figures.l2_busy_us), key=lambda pair: pair[1])
    share = busy / figures.time_us
    text = (
        f"{port} is busy {share:.0%} of the time, so more overlap cannot help; "
        "only moving fewer bytes can, by fusing kernels, narrower types or more reuse on the chip"
    )
    yield Advice("bandwidth", None, text, WORTH_SAYING)


def _load_bound(figures: Figures) -> Iterator[Advice]:
    cube = figures.cores.get(Core.CUBE)
    if (
        not cube
        or cube.ratio(Pipe.MTE2) < SATURATED
        or not cube.busy_us[Pipe.M]
        or _memory_is_saturated(figures)
    ):
        return
    loads = [it for it in _copies(figures) if it.core is Core.CUBE and it.pipe is Pipe.MTE2]
    if loads:
        text = (
            f"the cube's loads are busy {cube.ratio(Pipe.MTE2):.0%} of the time and its arithmetic "
            f"{cube.ratio(Pipe.M):.0%}; larger output tiles load each operand fewer times"
        )
        span = max(loads, key=lambda it: it.busy_us).span
        yield Advice("reuse", span, text, cube.ratio(Pipe.MTE2) - cube.ratio(Pipe.M))


def _copy_shapes(figures: Figures) -> Iterator[Advice]:
    for it in _copies(figures):
        traffic, share = it.traffic, _critical(figures, it)
        run, each = traffic.bytes / traffic.runs, traffic.bytes / it.count
        if traffic.misaligned_bytes > traffic.bytes / 2:
            text = (
                f"{_describe(it)} moves runs of {size(run)} that start off a 128-byte boundary, and pays "
                "for whole 512-byte lines; pad the rows, or tile on such boundaries"
            )
            yield Advice("alignment", it.span, text, share * 512 / (run + 512))
        elif run < 512 and traffic.runs > it.count and figures.hbm_busy_us < SATURATED * figures.time_us:
            text = (
                f"{_describe(it)} moves rows of {size(run)}, and a request takes 512 B; make the tile wider"
            )
            yield Advice("narrow-rows", it.span, text, share * (1 - run / 512) / 2)
        repeats = it.count > 2 * figures.cores[it.core].count
        if each < figures.chip.costs.full_rate_bytes / 2 and repeats:
            text = (
                f"{_describe(it)} moves {size(each)} at a time, and copies reach their full rate from "
                f"{size(figures.chip.costs.full_rate_bytes)}; use fewer, larger ones"
            )
            yield Advice("short-copies", it.span, text, share / 2)
        if traffic.shared_line_copies > it.count / 2:
            text = (
                f"all cores read the same lines at once in {_describe(it)}, round L2; "
                "let it use L2, or start each core at a different tile"
            )
            yield Advice("same-address", it.span, text, share / 3)


def _cache(figures: Figures) -> Iterator[Advice]:
    costs = figures.chip.costs
    hbm_us_per_byte = 1 / (costs.hbm_bytes_per_ns * costs.hbm_efficiency * 1000)
    loads = [it for it in _copies(figures) if it.source is Memory.GM]
    for it in loads:
        again = it.traffic.missed_bytes - it.traffic.new_bytes
        why, remedy = (
            "L2 has lost them",
            f"order the work so that what is reused fits in {size(costs.l2_bytes)}",
        )
        if it.traffic.bypassed_bytes:
            why, remedy = "it goes round L2", "drop the hint from this tensor"
        if again > 0 and it.traffic.misaligned_bytes <= it.traffic.bytes / 2:
            text = f"{_describe(it)} reads {size(again)} from HBM again, as {why}; {remedy}"
            share = min(_critical(figures, it), again * hbm_us_per_byte / figures.time_us)
            yield Advice("l2-reuse", it.span, text, share)
    evicted = sum(it.traffic.written_back_bytes for it in figures.instructions)
    once = [it for it in loads if not it.traffic.bypassed_bytes and it.traffic.new_bytes >= it.traffic.bytes]
    # The optimiser gives a TileLang kernel this hint by itself.
    if evicted and once and _memory_is_saturated(figures) and not figures.is_tilelang:
        text = (
            f"data that is read only once pushes {size(evicted)} of results out of L2; "
            "read it round L2, with SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)"
        )
        share = evicted * costs.write_back_cost * hbm_us_per_byte / figures.time_us
        yield Advice("l2-bypass", once[0].span, text, share)


def _vector_work(figures: Figures) -> Iterator[Advice]:
    for it in figures.instructions:
        if it.pipe is not Pipe.V or not it.busy_us:
            continue
        lost = it.conflict_us / it.busy_us
        text = (
            f"{_describe(it)} loses {lost:.0%} of its time to UB's banks; "
            "place its sources an odd multiple of 256 bytes apart, and avoid block strides that are even"
        )
        yield Advice("bank-conflict", it.span, text, _critical(figures, it) * lost)
        starting = 1 - (it.ideal_us + it.conflict_us) / it.busy_us
        if starting > 0.5 and it.count > figures.blocks * 2:
            text = (
                f"{_describe(it)} does {it.size / it.count:.3g} repeats a call, and spends {starting:.0%} "
                "of its time starting; work on more rows at once"
            )
            yield Advice("short-vectors", it.span, text, _critical(figures, it) * starting)


def _scalar_work(figures: Figures) -> Iterator[Advice]:
    scalar = [it for it in figures.instructions if it.pipe is Pipe.S and not it.is_sync]
    if scalar:
        share, worst = (
            sum(_critical(figures, it) for it in scalar),
            max(scalar, key=lambda it: it.critical_us),
        )
        text = (
            f"scalar accesses such as {_describe(worst)} take {share:.0%} of the time; "
            "copy whole tiles, and use vector instructions"
        )
        if sum(it.count for it in scalar) > 8 * figures.blocks:
            yield Advice("scalar", worst.span, text, share)
    if figures.instructions:
        share = sum(it.critical_issue_us for it in figures.instructions) / figures.time_us
        text = f"the pipes wait {share:.0%} of the time for instructions to be issued; use fewer, larger ones"
        yield Advice(
            "issue", max(figures.instructions, key=lambda it: it.critical_issue_us).span, text, share / 2
        )


def _grid(figures: Figures) -> Iterator[Advice]:
    room = figures.chip.cube_cores if Core.CUBE in figures.cores else figures.chip.vector_cores
    starting = figures.block_start_us / figures.time_us
    running = 1 - figures.launch_us / figures.time_us
    if running < 0.6:
        text = f"the launch itself takes {1 - running:.0%} of the time; fuse this kernel with its neighbours"
        yield Advice("launch", None, text, 1 - running)
    text = f"starting blocks takes {starting:.0%} of the time; launch only {room}, and loop in each"
    yield Advice("many-blocks", None, text, starting)
    if _memory_is_saturated(figures):
        return
    if figures.blocks < room and figures.time_us > 10 * figures.launch_us:
        text = f"the launch has {counted(figures.blocks, 'block')} and the chip runs {room}; split the work"
        yield Advice("idle-cores", None, text, running * (1 - figures.blocks / room))
    if figures.blocks == 1:
        return
    idle = running - starting - max(it.active_us for it in figures.cores.values()) / figures.time_us
    text = f"cores stand idle {idle:.0%} of the time, after their last block; share the work out evenly"
    waves = f", in a multiple of {room} blocks" if figures.blocks % room else ""
    yield Advice("imbalance", None, text + waves, idle)


_RULES: tuple[Callable[[Figures], Iterator[Advice]], ...] = (
    _waits,
    _turns,
    _bandwidth,
    _load_bound,
    _copy_shapes,
    _cache,
    _vector_work,
    _scalar_work,
    _grid,
)
