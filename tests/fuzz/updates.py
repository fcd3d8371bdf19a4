"""Names and Python lists that loops and branches update. The model gives Python's result for each.

So a kernel in which the update shows must be refused, and one in which it does not must be right.
"""

from . import operands as o


def _update(d, held):
    step = o.integer(d, depth=0)
    forms = ("{0} += {1}", "{0} = {0} + {1}", "{0} = T.max({0}, {1})", "{0} = {1}", "{0} = 1 - {0}")
    d.write(d.pick(*forms).format(held, step))


def _show(d, held):
    d.write(f"{d.mailbox('int32')}[{d.me}, {o.index(d, 3, True)}] = {held}")


def _steps(d, held, depth):
    for _ in range(d.pick(1, 2, 3)):
        step = d.pick(_update, _update, _show, _show, *(_loop, _branch) * (depth > 0))
        step(d, held, depth - 1) if step in (_loop, _branch) else step(d, held)


def _loop(d, held, depth):
    with d.loop(d.pick(1, 2, 3)):
        if d.chance(0.5):
            d.write(f"{held} = {o.integer(d)}")
        _steps(d, held, depth)


def _branch(d, held, depth):
    for head in (f"if {o.condition(d)}", "else")[: d.pick(1, 2)]:
        with d.block(head, is_uniform=False):
            _steps(d, held, depth)


def updated(d):
    name, first = d.fresh("u"), d.pick(0, o.integer(d))
    is_item = d.chance(0.25)
    held = f"{name}[0]" if is_item else name
    d.write(f"{name} = [{first}]" if is_item else f"{name} = {first}")
    _loop(d, held, 1)
    if d.chance(0.3):
        _show(d, held)


WEIGHTS = {updated: 0.5}
