"""Whether two views of UB may share bytes."""

from ascendtile.analysis.intervals import Interval, Range
from ascendtile.ir import Linear, bounds, counter, linear, same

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
    read, written = _hull(source, apart), _hull(dst, 0)
    if not read.may_overlap(written):
        return False
    if source.dtype.bytes != dst.dtype.bytes:
        # Scripts pin a buffer on a wider one to narrow it in place, where no write overtakes the reads.
        is_narrowing = source.buffer.root is not dst.buffer.root and source.dtype.bytes > dst.dtype.bytes
        starts_together = read.base.plus(written.base, -1) == Linear() and read.low == written.low
        return not (is_narrowing and starts_together and dst.rows == 1)
    if dst.rows != 1 and not same(source.pitch, dst.pitch):
        return True
    # The two may lie side by side in the same rows.
    has_rows = dst.rows != 1 and isinstance(dst.pitch, int)
    if has_rows and not _any_row(read, dst).may_overlap(_any_row(written, dst)):
        return False
    return _may_start_inside(read, written) or _may_start_inside(written, read)


def clashes(source: View, dst: View) -> bool:
    """As `is_shifted`, for work in any order, in which even narrowing in place could overtake the reads."""
    return is_shifted(source, dst) if source.dtype.bits == dst.dtype.bits else may_overlap(source, dst)


def _hull(view: View, origin: int) -> Interval:
    """The bytes from a view's first element to its last."""
    pitch = bounds(view.pitch)[1] if view.rows != 1 else 0
    first = Interval.of(view.offset, 0, view.dtype.bytes, origin)
    return first._replace(high=first.low + ((view.max_rows - 1) * pitch + view.max_cols) * view.dtype.bytes)


def _any_row(hull: Interval, shape: View) -> Interval:
    """The bytes of one row, whose number is a new variable."""
    base = hull.base.plus(linear(counter("row", shape.max_rows)), shape.pitch * shape.dtype.bytes)
    return Interval(base, hull.low, hull.low + shape.max_cols * shape.dtype.bytes)


def _may_start_inside(a: Interval, b: Interval) -> bool:
    return a._replace(high=a.low + 1).may_overlap(b._replace(low=b.low + 1))


def may_overlap(a: View, b: View) -> bool:
    apart = _distance(a, b)
    return apart is not None and _bytes(a, apart).may_overlap(_bytes(b, 0))


def _bytes(view: View, origin: int) -> Range:
    return Range(view.offset * view.dtype.bytes + origin, view.ref().size * view.dtype.bytes)
