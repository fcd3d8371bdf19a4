"""Random work at a tensor's edge: indices from data that may stray, and tails under maxima and minima."""

from . import operands as o
from .draft import listed
from .operands import Extent


def _pick(d):
    """An index that is often, but not always, from 0 to 4."""
    index = f"{d.tensor('A', (8,), 'int32', 1)}[{o.index(d, 7, True)}]"
    return d.pick(index, f"{index} + 2", f"T.abs({index})", f"T.abs({index})", f"{index} * {index}")


def picked_load(d):
    dtype, places = o.dtype_among(d), ["1", "0"]
    places[axis := d.pick(0, 1)] = _pick(d)
    shape = [5 if at == axis else 2 for at in range(2)]
    sizes = (Extent.of(d.rows), Extent.of(d.cols))[d.pick(0, 1) :]
    table = d.tensor("APicked", (*shape, *(n.most for n in sizes)), dtype)
    if d.chance(0.3):
        element = f"{table}[{listed([*places, *'0' * len(sizes)])}]"
        return d.write(f"{d.mailbox(dtype)}[{d.me}, {o.index(d, 63, False)}] = {element}")
    tile = o.target(d, dtype, sizes)
    o.produce(d, tile, f"T.copy({table}[{listed([*places, *':' * len(sizes)])}], {tile})")
    return o.store(d, tile)


def picked_store(d):
    dtype, sizes = o.dtype_among(d), (Extent.of(d.rows), Extent.of(d.cols))[d.pick(0, 1) :]
    table = d.tensor("OPicked", (d.per_block(d.cores), 5, *(n.most for n in sizes)), dtype)
    d.write(f"T.copy({o.source(d, dtype, sizes)}, {table}[{listed([d.me, _pick(d), *':' * len(sizes)])}])")


def _private(d, shape, dtype):
    d.reserved.add(buffer := d.allocate(shape, dtype))
    return buffer


def tail_extreme(d):
    """A maximum or a minimum over tiles of which the last is short, and is given no `pad_value`."""
    dtype, axis, tiles = d.pick("float32", "float16"), d.pick(0, 1), d.pick(1, 2, 3)
    shape = [max(d.rows, 2), max(d.cols, 2)]
    whole = [n * tiles - d.rng.randint(1, n - 1) if at == axis else n for at, n in enumerate(shape)]
    tensor, kind, dim = d.tensor("ATail", whole, dtype), d.pick("max", "min"), -axis
    x, best = _private(d, shape, dtype), _private(d, (shape[1 - axis],), dtype)
    held = _private(d, shape, dtype) if d.chance(0.4) else best
    sign = 1 if kind == "min" else -1
    d.write(f"T.tile.fill({held.name}, {sign * 100})")
    with d.loop(tiles) as k:
        turn = d.pick(k, f"({tiles - 1} - {k})")
        d.write(f"T.copy({tensor}[{listed([0, f'{turn} * {shape[axis]}'][:: 1 if axis else -1])}], {x.name})")
        # Afterwards padding would beat the values at least half of the time.
        for step in d.rng.sample(
            ["abs({x}, {x})", "mul({x}, {x}, -2)", "add({x}, {x}, {x})"], d.pick(0, 1, 2)
        ):
            d.write(f"T.tile.{step.format(x=x.name)}")
        if held is best:
            d.write(f"T.reduce_{kind}({x.name}, {best.name}, dim={dim}, clear=False)")
        else:
            d.write(f"T.tile.{kind}({held.name}, {listed(d.rng.sample([held.name, x.name], 2))})")
    if held is not best:
        d.write(f"T.reduce_{kind}({held.name}, {best.name}, dim={dim})")
    o.store(d, o.whole(best))


WEIGHTS = {picked_load: 0.6, picked_store: 0.4, tail_extreme: 1.2}
