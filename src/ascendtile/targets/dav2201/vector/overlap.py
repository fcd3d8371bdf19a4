"""Whether two views of UB may share bytes."""

import math

from ascendtile.ir import Linear, Mode, bounds, known_factor, linear, proves, same

from .views import View


def _distance(a: View, b: View) -> int | None:
    """From the start of `b`'s buffer to that of `a`'s, in bytes. None if the planner keeps them apart."""
    first, second = a.buffer.root, b.buffer.root
    if first is second:
        return 0
    if first.address is None or second.address is None:
        return None
    distance = first.address - second.address
    return distance if -first.bytes < distance < second.bytes else None


def is_shifted(source: View, dst: View) -> bool:
    """Whether `source` may overlap `dst` without coinciding, which the vector unit forbids."""
    apart = _distance(source, dst)
    if apart is None or source is dst:
        return False
    a, b = source.dtype.bytes, dst.dtype.bytes
    gap = linear(source.offset * a + apart).plus(linear(dst.offset * b), -1)
    if source.buffer.root is not dst.buffer.root and gap == Linear() and a > b and dst.rows == 1:
        # Scripts pin a buffer on a wider one to narrow it in place, where no write overtakes the reads.
        return False
    low, high = gap.bounds()
    if low >= _reach(dst) or -high >= _reach(source):
        return False
    # The gap is its constant plus some multiple of this.
    step = known_factor(Linear(gap.terms).to_expr())
    is_alike = a == b and (dst.rows == 1 or same(source.pitch, dst.pitch))
    if is_alike and dst.rows != 1 and isinstance(dst.pitch, int):
        # Side by side in the same rows.
        period = math.gcd(step, dst.pitch * a)
        if period and dst.max_cols * a <= min(gap.constant % period, -gap.constant % period):
            return False
    if not step:
        return not (is_alike and gap.constant == 0)
    above = gap.constant % step or (step if is_alike else 0)
    return above < _reach(dst) or (-gap.constant % step or step) < _reach(source)


def _reach(view: View) -> float:
    """At most how many bytes lie from its first to its last."""
    pitch = bounds(view.pitch)[1] if view.rows != 1 else 0
    return ((view.max_rows - 1) * pitch + view.max_cols) * view.dtype.bytes


def may_overlap(a: View, b: View) -> bool:
    if (apart := _distance(a, b)) is None:
        return False
    (a_start, a_end), (b_start, b_end) = _byte_range(a), _byte_range(b)
    return not (proves(a_end + apart <= b_start) or proves(b_end <= a_start + apart))


def _byte_range(view: View) -> tuple[int, int]:
    return view.offset * view.dtype.bytes, (view.offset + view.ref(Mode.READ).size) * view.dtype.bytes
