"""Builds a node before its combination is chosen, to see what its kernel declares."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.lazy import cached_property
from ascendtile.opdef import dims
from ascendtile.opdef.info import Combination, Entry, Form, Presence
from ascendtile.opdef.layouts import HEAVY_FORMATS, NAMED_FORMATS, sizes_of, why_not_stored
from ascendtile.opdef.naming import named_for, named_format
from ascendtile.opdef.ports import Argument, flatten, map_ports
from ascendtile.opdef.specs import TensorSpec
from ascendtile.tensor import Tensor
from ascendtile.tensor.formulas import Map, ancestry

from .builds import Build, FormulaBuild, KernelBuild
from .constants import shows_value, with_marked_values
from .launching import Declared, declared_by

_Tensors = Sequence[Argument]
_Attributes = Mapping[str, Any]
_ELEMENTWISE_PATTERNS = ("formatAgnostic", "broadcast", "broadcastEnhanced")
_COUNTS = ("num_split", "num", "N", "num_outputs")
"""The attributes by which CANN's operators say how many tensors an output is."""


class Trial:
    def __init__(
        self,
        entry: Entry,
        build: Callable[[_Tensors, _Attributes], Build],
        combinations: Callable[[_Tensors, _Attributes], Sequence[Combination]],
        inputs: _Tensors,
        attributes: _Attributes,
    ) -> None:
        self._entry, self._build, self._inputs, self._attributes = entry, build, inputs, attributes
        alike = self._like_inputs()
        listed = (it.forms for it in combinations((*inputs, *alike), attributes))
        self._rows = sorted(([_plain(form) for form in it] for it in listed), key=self._distance)
        self.guesses = tuple(map(self._in_listed_dtype, alike, range(len(inputs), len(inputs) + len(alike))))
        """The outputs as an elementwise operator has them, in the entry's dtypes for these inputs."""

    def _distance(self, row: Sequence[Form]) -> tuple[bool, int, int]:
        ports = zip(self._entry.prototype.groups(), self._inputs, row, strict=False)
        pairs = [
            (self._named(form, group, spec), form) for group, it, form in ports for spec in flatten([it])
        ]
        return (
            any(why_not_stored(it.shape, it.format, form.format) for it, form in pairs),
            sum(it.dtype != form.dtype for it, form in pairs),
            sum(
                (form.format in HEAVY_FORMATS) + (form.format not in ("ND", it.format)) for it, form in pairs
            ),
        )

    def _named(self, form: Form, group: str, spec: TensorSpec) -> TensorSpec:
        reshape_type = self._entry.keys.get(f"{group}.reshapeType")
        return named_for(form.format, spec, named_format(self._inputs), reshape_type)

    def _like_inputs(self) -> list[Argument]:
        specs, prototype = flatten(self._inputs) or [TensorSpec((1,), "float32")], self._entry.prototype
        shape = specs[0].shape
        with suppress(Error):
            shape = dims.broadcast_shape(*(it.shape for it in specs))
        first = next(it for it in specs if it.rank == len(shape)).like(shape, specs[0].dtype)
        updated = {
            port.name: it.like()
            for port, it in zip(prototype.inputs, self._inputs, strict=True)
            if isinstance(it, TensorSpec)
        }
        return [
            (first,) * self._count(it.name)
            if it.presence is Presence.DYNAMIC
            else updated.get(it.name, first)
            for it in prototype.outputs
        ]

    def _count(self, name: str) -> int:
        counts = [self._attributes[it] for it in _COUNTS if isinstance(self._attributes.get(it), int)]
        if not counts:
            cause = f"nothing says how many tensors the output `{name}` is"
            raise Error(Kind.SHAPE, cause, self._entry.span, remedy="define `infer` beside its function")
        return int(counts[0])

    def _in_listed_dtype(self, output: Argument, place: int) -> Argument:
        """If it is listed in an input's dtype, it has that input's, even if the engine must convert that."""
        if not self._rows:
            return output
        row = self._rows[0]
        alike = (it for it, form in zip(self._inputs, row, strict=False) if form.dtype == row[place].dtype)
        dtype = next((it.dtype for it in flatten(alike)), row[place].dtype)
        changed: Argument = map_ports(lambda it: it.like(dtype=dtype), [output])[0]
        return changed

    def offers(self, dtype: str) -> bool:
        return not self._rows or any(
            it.dtype == dtype for row in self._rows for it in row[len(self._inputs) :]
        )

    def leaves_open(self, dtype: str) -> bool:
        """Whether the entry also allows an output of this dtype for these inputs, as a cast's does."""
        split, rows = len(self._inputs), [[it.dtype for it in row] for row in self._rows]
        return not rows or any(it[:split] == rows[0][:split] and dtype in it[split:] for it in rows)

    def _in_nearest_form(self, arguments: _Tensors) -> list[Argument]:
        tensors: list[Argument] = []
        groups = self._entry.prototype.groups()
        for at, (group, argument) in enumerate(zip(groups, arguments, strict=True)):
            form = self._rows[0][at] if self._rows else None
            tensors += map_ports(partial(self._stored, form, group), [argument])
        return tensors

    def _stored(self, form: Form | None, group: str, spec: TensorSpec) -> TensorSpec:
        spec = self._named(form, group, spec) if form else spec
        if form and (cause := why_not_stored(spec.shape, spec.format, form.format)):
            raise Error(Kind.SHAPE, cause)
        value = spec.value if shows_value(self._entry, group, spec) else None
        return replace(spec.stored_as(*(form or spec.form)), value=value)

    def built(self, outputs: _Tensors) -> Declared:
        """In the combination that is nearest to the inputs."""
        return self._declared((*self._inputs, *outputs))

    def _declared(self, arguments: _Tensors) -> Declared:
        tensors = self._in_nearest_form(arguments)
        seen = with_marked_values(self._entry, tensors)
        given, made = flatten(seen[: len(self._inputs)]), flatten(seen[len(self._inputs) :])
        return declared_by(self._build(tensors, self._attributes), given, made)

    def declares_what_it_is_told(self) -> bool:
        try:
            first, second = (
                [it.shape for it, _ in self.built(told).outputs]
                for told in (self.guesses, map_ports(_doubled, self.guesses))
            )
        except Error:
            return True
        return first != second

    def pooled_origin(self, output: Any, stored: TensorSpec) -> dims.Shape | None:
        """The origin of an output in NC1HWC0, if it has as many channels as each input.

        The padding hides their number. But if it were another, C1 would show that at one end of a block.
        """
        shape, channels = _with_five_axes(output), set(map(_channels, flatten(self._inputs)))
        if stored.format != "NC1HWC0" or len(shape) != 5 or shape[1] != stored.shape[1]:
            return None
        if len(channels) != 1 or None in channels:
            return None
        n, c1, h, w, c0 = shape
        if not all(self._keeps_c1(c1 * c0 + more, c1 + 1) for more in (1, c0)):
            return None
        sizes = {"N": n, "C": stored.origin_shape[stored.origin_format.index("C")], "H": h, "W": w}
        return tuple(sizes[it] for it in stored.origin_format)

    def _keeps_c1(self, channels: int, c1: int) -> bool:
        """A file may refuse these channels, which shows nothing."""

        def resized(spec: TensorSpec) -> TensorSpec:
            return spec.like(
                [channels if axis == "C" else it for axis, it in zip(spec.format, spec.shape, strict=True)]
            )

        with suppress(Error):
            built = self._declared(map_ports(resized, (*self._inputs, *self.guesses)))
            shapes = (_with_five_axes(it) for it, spec in built.outputs if spec.format == "NC1HWC0")
            return all(it[1] == c1 for it in shapes if len(it) == 5)
        return True

    @cached_property
    def may_reshape(self) -> bool:
        """Whether it only copies its input, and has attributes or constants that could give a new shape."""
        if self._entry.keys.get("op.pattern") in _ELEMENTWISE_PATTERNS:
            return False
        is_told_sizes = any(it.type in ("int", "listInt") for it in self._entry.prototype.attributes)
        if not (is_told_sizes or any(it.is_setting for it in flatten(self._inputs[1:]))):
            return False
        tensors = self._in_nearest_form((*self._inputs, *self.guesses))
        flat = all(len(it.shape) == 1 < spec.rank for it, spec in self.built(self.guesses).outputs)
        return (flat or self.declares_what_it_is_told()) and _only_copies(
            self._build(tensors, self._attributes)
        )

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether the entry says so, or a TIK kernel's code depends only on its inputs' numbers of elements.

        If such a kernel writes more or fewer than that, the checker finds it.
        """
        if self._entry.keys.get("op.pattern") in _ELEMENTWISE_PATTERNS:
            return True
        plain = (*self._inputs, *self.guesses)
        others = (*self._inputs, *map_ports(_doubled, self.guesses)), map_ports(_as_one_row, plain)
        with suppress(Error):
            return (code := self._code(plain)) is not None and all(self._code(it) == code for it in others)
        return False

    def _code(self, arguments: _Tensors) -> str | None:
        build = self._build(self._in_nearest_form(arguments), self._attributes)
        # With a flowtable, the code is the same for any shape, whatever it does.
        if not isinstance(build, KernelBuild) or build.flowtable:
            return None
        # The parameters come first, each with its size.
        return build.func.script().split("\n", 1 + len(build.func.kernel.arguments))[-1]


def _channels(spec: TensorSpec) -> dims.Dim | None:
    return spec.shape[spec.format.index("C")] if spec.rank == 4 and spec.format in NAMED_FORMATS else None


def _doubled(spec: TensorSpec) -> TensorSpec:
    return spec.like([2 * size for size in spec.shape] or [2])


def _as_one_row(spec: TensorSpec) -> TensorSpec:
    return replace(spec.like([*[1] * (spec.rank - 1), spec.size]), value=spec.value)


def _plain(form: Form) -> Form:
    return form._replace(format="ND") if form.format == "ALL" else form


def origin_of(output: Any, guess: TensorSpec, inputs: Sequence[tuple[Any, TensorSpec]]) -> dims.Shape | None:
    """The origin of a declared output, if that is certain. Files often merge or drop their axes."""
    shape, is_plain = output.shape, guess.format == guess.origin_format
    # A TIK file may declare a tensor flat, whatever its instructions do with the axes.
    is_formula = isinstance(output, Tensor)
    is_as_given = all(dims.with_rank(spec.shape, len(it.shape)) == it.shape for it, spec in inputs)
    # A file that gives its inputs more axes than any has, as a tile does, has split its output's.
    rank = max((len(spec.shape) or 1 for _, spec in inputs), default=0)
    if is_as_given and all(len(it.shape) <= rank for it, _ in inputs) and shape != (guess.shape or (1,)):
        if is_plain:
            return tuple(shape)
        if guess.format in NAMED_FORMATS and len(shape) == 4:
            return sizes_of(shape, guess.format, guess.origin_format)
    is_broadcast = is_formula and _is_broadcast(shape, [it.shape for it, _ in inputs])
    if math.prod(shape) == guess.size and (shape == guess.shape or is_broadcast or guess.size == 1):
        return guess.origin_shape
    return (1,) if is_plain and math.prod(shape) == 1 else None


def _only_copies(build: Build) -> bool:
    if isinstance(build, KernelBuild):
        body = build.func.kernel.body
        computes = any(it.pipe in (Pipe.V, Pipe.M) for it in ir.find(body, ir.Instr))
        return not computes and next(ir.find(body, ir.Store), None) is None
    assert isinstance(build, FormulaBuild)
    return all(it.formula is None or _is_identity(it) for it in ancestry(build.tensors))


def _is_identity(tensor: Tensor) -> bool:
    """The DSL has no copy, so files add 0 or multiply by 1."""
    if not isinstance(tensor.formula, Map):
        return False
    value, neutral = tensor.formula.value, {"+": 0, "*": 1}
    if isinstance(value, ir.Binary) and isinstance(value.right, ir.Const):
        value = value.left if value.right.value == neutral.get(value.op) else value
    return isinstance(value, ir.Load)


def _is_broadcast(shape: dims.Shape, operands: Sequence[dims.Shape]) -> bool:
    with suppress(Error):
        return bool(operands) and dims.broadcast_shape(*operands) == dims.with_rank(
            shape, max(map(len, operands))
        )
    return False


def _with_five_axes(output: Any) -> dims.Shape:
    """A pool or a convolution merges its height and its width, which its formula still has apart."""
    earlier = (it.shape for it in reversed(ancestry([output]))) if isinstance(output, Tensor) else ()
    merged = (it for it in earlier if len(it) == 5 and (*it[:2], it[2] * it[3], it[4]) == output.shape)
    return tuple(next(merged, output.shape))
