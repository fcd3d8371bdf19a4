"""Writes the kernel of a seed.

It writes freely. The model then finds each statement that has no meaning, such as a read of what a branch
left unwritten, and that statement is dropped.
"""

import ast

from . import cube_work, edge_work, parallel_work, placement, scan_work, selection_work, updates, vector_work
from . import operands as o
from .draft import Draft
from .model import Meaningless, meaning_of
from .shrinking import without_line

_MAX_DEPTH = 3
_MAX_REPAIRS = 6


def generate(seed):
    """The source of a case, and its meaning."""
    for attempt in range(100):
        source = ast.unparse(ast.parse(_kernel(Draft(f"{seed}.{attempt}"))))
        for _ in range(_MAX_REPAIRS):
            try:
                return source, meaning_of(source)
            except Meaningless as error:
                if not (source := without_line(source, error.line)):
                    break
    raise AssertionError(f"seed {seed} gives no kernel")


def _kernel(d):
    _statements(d, d.pick(1, 2, 2, 3))
    _store_results(d, 3)
    if d.chance(0.15):
        placement.pin_some(d)
    if d.has_auto_sync and d.chance(0.15):
        placement.crowd(d)
    return d.source()


def _store_results(d, count):
    for buffer in [buffer for buffer in d.filled if buffer.memory == "ub"][-count:]:
        o.store(d, o.whole(buffer))


def _statements(d, count):
    for _ in range(count):
        weights = vector_work.WEIGHTS | selection_work.WEIGHTS | placement.WEIGHTS | updates.WEIGHTS
        weights |= edge_work.WEIGHTS | scan_work.WEIGHTS | parallel_work.WEIGHTS
        weights |= vector_work.REGULAR_WEIGHTS if d.is_regular else {}
        weights |= cube_work.WEIGHTS if d.has_cube and d.is_uniform else {}
        if d.depth < _MAX_DEPTH and len(d.lines) < (50 if d.hand_sync else 20):
            scale = (0.7 if d.is_regular else 0.45) ** d.depth * (2 if d.has_cube else 1)
            weights |= {
                _loop: 13 * scale,
                _stepped: 1.5 * scale,
                _while: scale,
                _over_tiles: scale,
                _branch: 5 * scale,
            }
        d.rng.choices(list(weights), list(weights.values()))[0](d)


def _is_uniform(d):
    return d.is_uniform and d.chance(0.85 if d.has_cube else 0.4)


def _loop_body(d):
    _statements(d, d.pick(1, 1, 2) + (d.is_regular and not d.has_cube))
    if d.chance(0.12):
        with d.block(f"if {o.condition(d, d.is_uniform)}"):
            d.write_bare("break")
    _statements(d, d.pick(0, 1))
    if d.chance(0.7):
        _store_results(d, 1)


def _loop(d):
    most, uniform = d.pick(1, 2, 2, 3, 3, 4, 5, 6), _is_uniform(d)
    if not d.depth and d.blocks < 4 and d.chance(0.1):
        most = 18
    trip_count = o.index(d, most, True, uniform) if d.chance(0.3) else most
    with d.loop(trip_count, most, uniform or trip_count == most):
        _loop_body(d)


def _stepped(d):
    name, uniform, step = d.fresh("k"), _is_uniform(d), d.pick(1, 2, 3, -1, -2)
    ends = [o.index(d, 3, d.chance(0.5), uniform), f"2 + {o.index(d, 4, d.chance(0.5), uniform)}"]
    with d.block(f"for {name} in range({', '.join(ends if step > 0 else ends[::-1])}, {step})", uniform):
        d.count_with(name, 6)
        _loop_body(d)


def _over_tiles(d):
    names = d.fresh("k"), d.fresh("k")
    kind = d.pick("T.grid(2, 2)", f"T.Persistent([2, 2], 2, {o.index(d, 1, True, True)})")
    with d.block(f"for {names[0]}, {names[1]} in {kind}"):
        for name in names:
            d.count_with(name, 1)
        _loop_body(d)


def _while(d):
    name, uniform = d.fresh("w"), _is_uniform(d)
    d.write(f'{name} = T.alloc_var("int32", init={o.index(d, 2, d.chance(0.5), uniform)})')
    with d.block(f"while {name} < {d.pick(2, 3, 4)}", uniform):
        d.count_with(name)
        _loop_body(d)
        d.write(f"{name} += 1")


def _branch(d):
    uniform = _is_uniform(d)
    for head in (f"if {o.condition(d, uniform)}", "else")[: d.pick(1, 1, 2)]:
        with d.block(head, uniform):
            _statements(d, d.pick(1, 1, 2))
            if d.chance(0.4):
                _store_results(d, 1)
