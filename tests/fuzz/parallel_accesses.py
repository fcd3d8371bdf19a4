"""Random elements for a `T.Parallel` to read and write, in UB and in GM."""

from typing import NamedTuple

from . import operands as o
from .draft import listed
from .operands import Extent


class Axis(NamedTuple):
    """An index, and what bounds it. A counter is the plainest."""

    text: str
    extent: Extent
    guard: str = ""
    """The condition on which it is in range."""


class Access(NamedTuple):
    text: str
    guard: str = ""


def head(axes):
    return f"for {listed(it.text for it in axes)} in T.Parallel({listed(it.extent.text for it in axes)}):"


def limit(d, axis):
    """A point along an axis, or just outside it."""
    most = axis.extent.most
    static = d.pick(most // 2, most - 1, d.rng.randint(0, most))
    return d.pick(static, static, f"({o.index(d, most + 2, True)} - 1)", f"({static} - {o.integer(d)})")


def _regular(d, axis, other):
    c, n, most = axis.text, axis.extent.text, axis.extent.most
    step, group, bit = d.pick(2, 2, 3), d.pick(2, 2, 3, 4, 8, 16), d.pick(1, 1, 2, 8)
    text, size = d.pick(
        (f"{step} * {c} + {o.index(d, step - 1, d.chance(0.2))}", step * most),
        (f"{n} - 1 - {c}", most),
        (f"{most - 1} - {c}", most),
        (f"({c} ^ {bit})", -(-most // (2 * bit)) * 2 * bit),
        (f"{c} // {group}", -(-most // group)),
        (f"({c} + {o.index(d, group, True)}) // {group}", -(-most // group) + 1),
        (f"{c} % {group}", min(group, most)),
        (f"({c} + {d.pick(1, most // 2, o.integer(d))}) % {most}", most),
        (f"{c} % 2 * {-(-most // 2)} + {c} // 2", most + 1),
        (f"{c} + {group}", most + group),
        (d.pick(f"T.min({c} + 1, {most - 1})", f"T.max({c} - 1, 0)"), most),
        (f"{c} + {other.text}", most + other.extent.most - 1),
        (f"({c} {d.pick('*', '+', '-')} {other.text}) % {most}", most),
        (o.index(d, most - 1, d.chance(0.5)), most),
    )
    return Axis(text, Extent.of(size))


def _shifted(d, axis, other):
    c, most = axis.text, axis.extent.most
    by = d.pick(1, 1, 2, most // 2, o.index(d, most, True), other.text)
    text, guard = d.pick((f"{c} - {by}", f"{c} >= {by}"), (f"{c} + {by}", f"{c} + {by} < {most}"))
    return Axis(text, Extent.of(most), guard)


def plain(d, dtype, axes):
    return o.source(d, dtype, tuple(it.extent for it in axes)).element([it.text for it in axes])


def _from_data(d, axis, axes):
    along, size = d.pick([axis], [axis], axes, axes[:1]), Extent.of(axis.extent.most)
    value = plain(d, d.pick(*["int32"] * 6, "int16", "int64"), along)
    if d.chance(0.3):
        return Axis(value, size, f"{value} >= 0 and {value} < {size.most}")
    if d.chance(0.5) or not all(it.text.isidentifier() for it in along):
        return Axis(f"{value} % {size.most}", size)
    # The compiler cannot tell that the indices in a table are in range.
    table = d.allocate([it.extent.most for it in along], "int32")
    d.reserved.add(table)
    picked = o.whole(table).element([it.text for it in along])
    d.write(f"{head(along)} {picked} = ({d.pick(value, 1)} + {along[-1].text} * 3) % {size.most}")
    return Axis(picked, size)


def _arranged(d, axes):
    """The counters, of which some may be left out, transposed, or joined into one index."""
    roll, axes = d.rng.random(), [*axes]
    if len(axes) > 1 and roll < 0.3:
        del axes[d.rng.randrange(len(axes))]
    elif roll < 0.5:
        d.rng.shuffle(axes)
    elif len(axes) > 1 and roll < 0.6:
        (row, rows, _), (col, cols, _) = axes[-2:]
        axes[-2:] = [Axis(f"({row} * {cols.most} + {col})", Extent.of(rows.most * cols.most))]
    return axes


def irregular(d, axes):
    """The indices of an access that may be no plain tile."""
    indices = _arranged(d, axes)
    places = {d.pick(len(indices) - 1, d.rng.randrange(len(indices))) for _ in range(d.pick(0, 1, 1, 1, 2))}
    for at in sorted(places):
        form = d.pick(_regular, _regular, _regular, _shifted, _from_data)
        indices[at] = form(d, indices[at], axes if form is _from_data else d.pick(*axes))
    return indices


def _access(name, starts, indices):
    guard = " and ".join(it.guard for it in indices if it.guard)
    return Access(o.element(name, starts, [it.text for it in indices]), guard)


def in_tile(tile, indices):
    return _access(tile.buffer.name, tile.starts, indices)


def sizes_of(indices):
    return tuple(it.extent for it in indices)


def in_gm(d, dtype, indices, is_output):
    if d.chance(0.25) and len(indices) < 3 and not any(it.guard for it in indices):
        return _at_tail(d, dtype, indices, is_output)
    if is_output or d.chance(0.15):
        place = o.output_place(d, dtype, sizes_of(indices), is_clipped=False, reuse=0.4 if is_output else 1)
    else:
        place = o.input_place(d, dtype, sizes_of(indices), is_clipped=False)
    return _access(*place, indices)


def _at_tail(d, dtype, indices, is_output):
    """The last core's tile reaches past the tensor's edge, where a condition keeps it out."""
    first, *others = (it.extent.most for it in indices)
    shape = [
        d.per_block(d.cores * first, d.rng.randrange(first)),
        *(max(n - d.pick(0, 1, 5), 1) for n in others),
    ]
    starts = [f"{d.me} * {first}", *"0" * len(others)]
    guarded = [
        it._replace(guard=f"{o.plus(start, it.text)} < {size}")
        for it, start, size in zip(indices, starts, shape, strict=True)
    ]
    return _access(d.tensor("O" if is_output else "A", shape, dtype), starts, guarded)
