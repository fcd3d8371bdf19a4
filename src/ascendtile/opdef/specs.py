"""What inference and kernels are told about a tensor, and what a kernel answers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ascendtile.hardware import Chip
from ascendtile.language import PrimFunc

from . import dims
from .dims import Dim, Shape
from .info import Form
from .layouts import HEAVY_FORMATS, stored_shape

OUTPUT_MARK = " (output)"
"""In a spec's name, it tells an output from an input of the same name."""

_LONGEST_SETTING = 16


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """A tensor without its data. `shape` is as it is stored; `origin_shape` is as the model sees it."""

    shape: Shape
    dtype: str
    format: str = "ND"
    origin_shape: Shape = ()
    origin_format: str = ""
    name: str = field(default="", compare=False)
    """In a kernel, its port: `x`, or `x[1]` for one of several."""
    value: Any = field(default=None, compare=False, repr=False)
    """A constant's data. A kernel is given it only for a `valueDepend` input."""
    tensor: Any = field(default=None, compare=False, repr=False)
    """For an input of a factory that answers with formulas: its stored elements, in the tensor layer."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        if not self.origin_format:
            object.__setattr__(self, "origin_shape", self.shape)
            object.__setattr__(self, "origin_format", self.format)

    @property
    def size(self) -> Dim:
        """The number of elements stored."""
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.origin_shape)

    @property
    def form(self) -> Form:
        return Form(self.dtype, self.format)

    @property
    def is_float(self) -> bool:
        """It also answers for the dtypes that the chip lacks."""
        return "float" in self.dtype

    @property
    def is_heavy(self) -> bool:
        return self.format in HEAVY_FORMATS

    @property
    def is_setting(self) -> bool:
        """Whether it is a constant that may be a shape or a list of axes."""
        is_list = self.value is not None and self.dtype in ("int32", "int64") and self.rank <= 1
        return is_list and self.size <= _LONGEST_SETTING

    def like(self, shape: Sequence[Dim] | None = None, dtype: str | None = None) -> TensorSpec:
        """For inference: a result in the same format, as long as it has the same rank."""
        sizes = self.origin_shape if shape is None else tuple(shape)
        return TensorSpec(sizes, dtype or self.dtype, self.origin_format if len(sizes) == self.rank else "ND")

    def stored_as(self, dtype: str, format: str) -> TensorSpec:
        """The same tensor in another form. ND means the order of its origin."""
        shape = stored_shape(self.origin_shape, self.origin_format, format, dtype)
        return replace(
            self, shape=shape, dtype=dtype, format=self.origin_format if format == "ND" else format
        )

    def without_heavy_format(self) -> TensorSpec:
        return self.stored_as(self.dtype, "ND") if self.is_heavy else self

    def map_sizes(self, change: Callable[[Dim], Dim]) -> TensorSpec:
        shape, origin = (tuple(map(change, sizes)) for sizes in (self.shape, self.origin_shape))
        return replace(self, shape=shape, origin_shape=origin)

    def __str__(self) -> str:
        return f"{self.dtype} {self.format} {dims.show(self.shape)}"


class Prebuilt(ABC):
    """A kernel that is not written in the language, and builds itself when it runs."""

    @abstractmethod
    def run(self, specs: Sequence[TensorSpec], arrays: Sequence[Any]) -> None:
        """Run the kernel. `specs` are the tensors of its launch, with this run's sizes."""


class PinnedKernel(NamedTuple):
    """A kernel that must be compiled for this chip, whichever is the current one."""

    prim_func: PrimFunc
    chip: Chip


class Launch(NamedTuple):
    """One of several kernels that make up an operator, and the tensors to call it with.

    A tensor is found by its name. A name that no port has is scratch memory, shared by the launches.
    """

    kernel: Any
    tensors: Sequence[TensorSpec]
