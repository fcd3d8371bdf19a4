"""A launch of symbolic sizes is tiled again for a call whose sizes are far from those of its kernels.

Its first kernel serves all sizes. A later one is made when a call needs it, and serves the calls within a few
times of that one. The plan stays as it is, so the other launches keep their kernels.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ascendtile import ir, settings
from ascendtile.diagnostics import Error
from ascendtile.jit import JITKernel
from ascendtile.jit.source_map import Labels
from ascendtile.recent import Recent

from .attend.family import KEY_BOUNDS, AttentionKernels
from .compiling import compiled
from .contract.kernels import ProductKernels
from .convolve.convolutions import ConvolutionKernels
from .convolve.packing import PackingKernels
from .convolve.stencils import StencilKernels
from .launches import Launch
from .reuse import reused
from .rows import RowKernels
from .sizes import is_symbol, taking_as_typical, typical

_LEAST_SHARE, _MOST_GROWTH = 1 / 4, 3
"""A kernel serves tensors from and up to so many times the size that it was tiled for."""
_FEW_ELEMENTS, _MANY_ELEMENTS = 1 << 12, 1 << 23
"""Below the first, one core does the work. Above the second, each core has many whole tiles."""
_LEAST_BYTES = 1 << 22
"""A call whose symbolic tensors are smaller keeps the first kernel, since a build would gain it little."""
_CALLS_KEPT = 64
_TILED_LATE = RowKernels, ProductKernels, AttentionKernels, ConvolutionKernels, StencilKernels, PackingKernels
"""These can choose their tiles anew, without a new plan."""

_Values = dict[str, int]


class Version(NamedTuple):
    kernel: JITKernel
    labels: Labels


class _Range(NamedTuple):
    sizes: tuple[int, ...]
    """The elements of each symbolic tensor, within the limits between which they matter."""
    most_keys: int | None = None

    def holds(self, call: "_Range") -> bool:
        ratios = (theirs / own for own, theirs in zip(self.sizes, call.sizes, strict=True))
        return self.most_keys == call.most_keys and all(_LEAST_SHARE <= it <= _MOST_GROWTH for it in ratios)


class Versions:
    """The kernels of one launch."""

    def __init__(self, launch: Launch) -> None:
        self.first, self._launch, self._chip = Version(*reused(launch, compiled)), launch, settings.chip()
        self._tensors = [it for it in (*launch.reads, *launch.writes) if isinstance(it.size, ir.Expr)]
        self._symbolic = [it.size for it in self._tensors]
        named = ir.variables((*self._symbolic, *self.first.kernel.signature.kernel.symbols))
        self._limits = dict(sorted((it.name, it.high) for it in named if is_symbol(it)))
        self._made, self._served = {self._range(None): self.first}, Recent[Version](_CALLS_KEPT)

    def serving(self, sizes: Mapping[str, int]) -> Version:
        """The first that suits a call. The same sizes always get the same one."""
        if not (self._symbolic and isinstance(self._launch.kernels, _TILED_LATE)):
            return self.first
        values = {name: sizes[name] for name in self._limits}
        return self._served.get(tuple(values.values()), lambda: self._chosen(values))

    def _chosen(self, values: _Values) -> Version:
        kernels, most_keys = self._launch.kernels, None
        with taking_as_typical(values):
            touched = sum(typical(it.size) * it.dtype.bytes for it in self._tensors)
            if isinstance(kernels, AttentionKernels):
                most_keys = kernels.most_keys(typical(kernels.best.attention.length))
        if 0 in values.values() or touched < _LEAST_BYTES:
            return self.first
        rounded = {name: int(min(_rounded(value), self._limits[name])) for name, value in values.items()}
        with taking_as_typical(rounded):
            call = self._range(most_keys)
            if not any(self._holding(call)):
                self._made[call] = self._tiled_again(rounded, most_keys)
        return next(self._holding(call))

    def _holding(self, call: _Range) -> Iterator[Version]:
        return (version for its, version in self._made.items() if its.holds(call))

    def _range(self, most_keys: int | None) -> _Range:
        sizes = (min(max(typical(it), _FEW_ELEMENTS), _MANY_ELEMENTS) for it in self._symbolic)
        return _Range(tuple(sizes), most_keys)

    def _tiled_again(self, values: _Values, most_keys: int | None) -> Version:
        def make(launch: Launch) -> JITKernel:
            if isinstance(launch.kernels, AttentionKernels):
                launch = replace(launch, kernels=launch.kernels.chosen_again(most_keys))
            return compiled(launch)

        try:
            with settings.compiling_for(self._chip):
                return Version(*reused(self._launch, make, (tuple(values.items()), most_keys)))
        except Error:  # No tile for these sizes fits, and the first kernel serves them too.
            return self.first


def _rounded(value: int) -> int:
    """One of a few values, so that other runs find the kernel in the cache. With 1, two strides would tie.

    As many queries as keys get tiles that suit the bound on the keys.
    """
    return min([1 << max(value - 1, 1).bit_length(), *(it for it in KEY_BOUNDS if value <= it)])
