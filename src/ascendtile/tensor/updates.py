"""Which new values of a program's inputs may be written straight over the old ones."""

from collections.abc import Sequence

from .formulas import Tensor
from .launches import Launch
from .nests import Nest
from .rows import RowKernels
from .slices import slice_made_by


def can_overwrite(launches: Sequence[Launch], old: Tensor, new: Tensor) -> bool:
    """Whether each old element has been read for the last time when the new one takes its place."""
    at = next(at for at, launch in enumerate(launches) if new in launch.writes)
    is_sliced = any(old in it.reads and slice_made_by(it) for it in launches)
    if is_sliced or any(old in later.reads for later in launches[at + 1 :]):
        return False
    kernels = launches[at].kernels
    return old not in launches[at].reads or (
        isinstance(kernels, RowKernels) and all(_reads_first(nest, old, new) for nest in kernels.nests)
    )


def _reads_first(nest: Nest, old: Tensor, new: Tensor) -> bool:
    """Whether the nest reads only the old element that it replaces, and needs that for the new one."""
    reads = {var: it for var, it in nest.reads() if it.tensor is old}
    writes = [it for it in nest.writes if it.tensor is new]
    if not reads or nest.reduced or len(writes) != 1:
        return not reads
    # An index is read by the scalar unit wherever it is used, which may be after the store.
    indices = nest.needed_for([it.offset for _, it in nest.reads()])
    if any(var in indices for var in reads) or (not old.dtype.is_float and len(nest.writes) > 1):
        return False
    needed = nest.needed_for([writes[0].value])
    return all(var in needed and it.offset == writes[0].offset for var, it in reads.items())
