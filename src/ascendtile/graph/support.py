"""Which implementation serves a node, and in which of its combinations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.diagnostics.wording import printable
from ascendtile.library.libraries import Implementation, Library
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import to_combinations
from ascendtile.opdef.info import Combination, Form
from ascendtile.opdef.info.values import spell_value
from ascendtile.opdef.layouts import HEAVY_FORMATS, c0_of, why_not_stored
from ascendtile.opdef.naming import broadcasts_to, named_for, named_format
from ascendtile.opdef.patterns import is_scalar_operand, why_pattern_forbids
from ascendtile.opdef.ports import Argument, flatten, map_ports
from ascendtile.opdef.specs import TensorSpec
from ascendtile.opdef.users_code import users_code

from .inference import fit_ports
from .nodes import Node
from .precision import F32, Precision, preferences

_MOST_OFFERS = 12


@dataclass(frozen=True, slots=True)
class Candidate:
    """A combination, applied to a node's tensors."""

    number: int
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]

    @property
    def specs(self) -> list[TensorSpec]:
        return flatten((*self.inputs, *self.outputs))


@dataclass(frozen=True, slots=True)
class Support:
    implementation: Implementation
    attributes: Mapping[str, Any]
    candidates: tuple[Candidate, ...]
    """The candidates agree on dtypes, and differ in formats."""
    passed_over: tuple[str, ...]
    """Why each library of higher priority does not serve."""


@dataclass(frozen=True, slots=True)
class _Port:
    group: str
    name: str
    argument: Argument

    @property
    def is_output(self) -> bool:
        return self.group.startswith("output")


class _Unsupported(Exception):
    pass


def is_dynamic(node: Node) -> bool:
    return not all(dims.is_static(*value.shape) for value in node.values)


def find_support(node: Node, library: Library, mode: Precision, arriving: str) -> Support:
    """The first library that supports the node wins."""
    refusals: list[tuple[Implementation, str]] = []
    for implementation in library.implementations(node.op_type):
        try:
            attributes = _attributes(node, implementation)
            candidates = _Matcher(node, implementation, attributes, mode, arriving).candidates()
        except _Unsupported as refusal:
            refusals.append((implementation, str(refusal)))
            continue
        passed_over = tuple(f"not from {each.library}: {cause}" for each, cause in refusals)
        return Support(implementation, attributes, candidates, passed_over)
    raise _refusal(node, refusals)


def _attributes(node: Node, implementation: Implementation) -> dict[str, Any]:
    stated = implementation.entry.prototype.attributes
    try:
        fit_ports(implementation.entry.prototype, node.views)
        defaults = {attribute.name: attribute.default for attribute in stated}
        values = implementation.operator.bind({**defaults, **node.attributes})
    except Error as error:
        raise _Unsupported(error.diagnostic.cause) from None
    for attribute in stated:
        value = values.get(attribute.name)
        if attribute.allowed is not None and value is not None and value not in attribute.allowed:
            allowed = " or ".join(map(spell_value, attribute.allowed))
            raise _Unsupported(
                f"`{attribute.name}` is {printable(spell_value(value))}, but must be {allowed}"
            )
    return values


class _Matcher:
    def __init__(
        self,
        node: Node,
        implementation: Implementation,
        attributes: Mapping[str, Any],
        mode: Precision,
        arriving: str,
    ) -> None:
        self.node, self.attributes, self.mode, self.arriving = node, attributes, mode, arriving
        self.entry, self.operator = implementation.entry, implementation.operator
        self.pattern, self.checks_support = implementation.pattern, implementation.checks_support
        prototype, self.results = self.entry.prototype, map_ports(lambda value: value.spec, node.outputs)
        if len(self.results) != len(prototype.outputs):
            raise _Unsupported(f"it has {len(prototype.outputs)} outputs, not {len(self.results)}")
        arguments = (*fit_ports(prototype, node.views), *self.results)
        self.named = None if self.operator.is_builtin else named_format(arguments)
        groups = prototype.groups().items()
        self.ports = [
            _Port(group, port.name, held) for (group, port), held in zip(groups, arguments, strict=True)
        ]

    def candidates(self) -> tuple[Candidate, ...]:
        self._check_constants()
        combinations = self._with_acceptable_dtypes(list(self._combinations()))
        fitted, causes = [], []
        for number, forms in combinations:
            try:
                fitted.append((self._candidate(number, forms), forms))
            except _Unsupported as refusal:
                causes.append(str(refusal))
        if not fitted:
            raise _Unsupported("; ".join(list(dict.fromkeys(causes))[:3]))
        fitted = [it for it in fitted if not any(self._moved_operands(it[0].inputs))] or fitted
        # For each tensor in turn, keep the combinations that give it its best dtype.
        for place in self._places_by_weight():
            ranking = self._preferences(self.ports[place])
            best = min(ranking.index(forms[place].dtype) for _, forms in fitted)
            fitted = [pair for pair in fitted if pair[1][place].dtype == ranking[best]]
        for port, spec in self._moved_operands(fitted[0][0].inputs):
            cause = f"{self.node} takes {port.name} for {dims.show(spec.origin_shape)}, unlike a broadcast"
            remedy = f"name its axes in `{port.group}.reshapeType`, or give it four"
            warn(Diagnostic(Kind.SHAPE, cause, self.node.span or self.entry.span, remedy=remedy))
        return tuple(candidate for candidate, _ in fitted)

    def _check_constants(self) -> None:
        for port in self.ports:
            is_read = self.entry.keys.get(f"{port.group}.valueDepend") == "required"
            if is_read and any(spec.value is None for spec in flatten([port.argument])):
                raise _Unsupported(f"its tiling reads {port.name}, which must therefore be a constant")

    def _combinations(self) -> Iterator[tuple[int, Sequence[Form]]]:
        dynamic = is_dynamic(self.node) and bool(self.entry.flag("dynamicShapeSupport"))
        combinations = self.entry.combinations(dynamic)
        is_listed = any(form.format != "ALL" for combination in combinations for form in combination.inputs)
        if self.entry.flag("dynamicFormat") and self.operator.select_format and not is_listed:
            with users_code(f"the format selection of {self.entry.op_type}", self.operator.span):
                rows = self.operator.select_format(*(port.argument for port in self.ports), **self.attributes)
                combinations = list(to_combinations(rows, self.entry.prototype))
        is_flexible = self.pattern in ("formatAgnostic", "broadcast", "broadcastEnhanced", "reduce")
        for number, combination in enumerate(combinations, 1):
            forms = combination.forms
            is_open = is_flexible and any(form.format == "ALL" for form in forms)
            for format in ("ND", *HEAVY_FORMATS) if is_open else ("ND",):
                yield number, [Form(form.dtype, format) if form.format == "ALL" else form for form in forms]

    def _places_by_weight(self) -> list[int]:
        """The ports in the order in which they choose dtypes: computed inputs, constants, then outputs."""
        constant = [all(value.tensor.is_constant for value in flatten([port])) for port in self.node.inputs]
        constant += [False] * len(self.ports)
        places = (place for place, port in enumerate(self.ports) if port.argument is not None)
        return sorted(places, key=lambda place: (self.ports[place].is_output, constant[place]))

    def _preferences(self, port: _Port) -> tuple[str, ...]:
        first, *others = (
            preferences(spec.dtype, self.mode, self.entry, port.is_output, self.arriving)
            for spec in flatten([port.argument])
        )
        ranked = tuple(dtype for dtype in first if all(dtype in other for other in others))
        is_wide = any(spec.dtype == F32 for spec in flatten([port.argument]))
        # A pool is heavy too, but has only one operand.
        is_product = self.entry.flag("heavyOp") and len(flatten(self.node.inputs)) > 1
        is_kept = is_wide and self.node.keeps_float32 and not is_product
        return (F32, *ranked) if is_kept else ranked

    def _with_acceptable_dtypes(self, combinations: list[Any]) -> list[Any]:
        if not combinations:
            raise _Unsupported("it lists no combination")
        for place in self._places_by_weight():
            port, acceptable = self.ports[place], self._preferences(self.ports[place])
            offered = list(dict.fromkeys(forms[place].dtype for _, forms in combinations))
            combinations = [pair for pair in combinations if pair[1][place].dtype in acceptable]
            if not combinations:
                dtype = " and ".join(dict.fromkeys(spec.dtype for spec in flatten([port.argument])))
                cause = f"{port.name} is {dtype}, but must be {' or '.join(offered)} here"
                raise _Unsupported(cause + self._why_no_cast(dtype, offered))
        return combinations

    def _why_no_cast(self, dtype: str, offered: Sequence[str]) -> str:
        if dtype == "float64":
            return "; the AI Core has no float64, so no Cast can narrow it: convert the data to float32"
        if dtype in ("float32", "bfloat16") and "float16" in offered:
            return f"; {self.mode} does not narrow it, as allow_fp32_to_fp16 would"
        return "; integers are never converted" if "int" in dtype else ""

    def _candidate(self, number: int, forms: Sequence[Form]) -> Candidate:
        held = [
            map_ports(partial(self._stored, port, form), [port.argument])[0]
            for port, form in zip(self.ports, forms, strict=True)
        ]
        split = len(self.entry.prototype.inputs)
        candidate = Candidate(number, tuple(held[:split]), tuple(held[split:]))
        for port, spec in self._moved_operands(candidate.inputs):
            if not broadcasts_to(spec.origin_shape, flatten(self.results)[0].shape):
                shape = dims.show(spec.origin_shape)
                raise _Unsupported(f"in {spec.format}, {port.name} would be taken for {shape}")
        heavy = [spec for spec in candidate.specs if spec.is_heavy]
        if heavy and self.pattern and len({c0_of(spec.dtype) for spec in heavy}) > 1:
            raise _Unsupported("C0 would differ between its tensors")
        inputs, outputs = flatten(candidate.inputs), flatten(candidate.outputs)
        if heavy and (cause := why_pattern_forbids(self.pattern, inputs, outputs, self.attributes)):
            raise _Unsupported(cause)
        if self.checks_support:
            with users_code(f"the support check of {self.entry.op_type}", self.operator.span):
                cause = self.operator.why_refused(*held, **self.attributes)
            if cause is not None:
                raise _Unsupported(cause)
        return candidate

    def _stored(self, port: _Port, form: Form, spec: TensorSpec) -> TensorSpec:
        if not port.is_output and is_scalar_operand(self.pattern, spec, flatten(self.results)):
            return spec.stored_as(form.dtype, "ND")
        if not (port.is_output and self.operator.is_builtin):
            spec = named_for(form.format, spec, self.named, self._reshape_type(port))
        if cause := why_not_stored(spec.shape, spec.format, form.format):
            raise _Unsupported(f"for {port.name}, {cause}")
        return spec.stored_as(form.dtype, form.format)

    def _reshape_type(self, port: _Port) -> str | None:
        return self.entry.keys.get(f"{port.group}.reshapeType")

    def _moved_operands(self, inputs: Sequence[Argument]) -> Iterator[tuple[_Port, TensorSpec]]:
        """The short operands that NumPy would broadcast to the result, but that FE gives other axes.

        For FE a vector holds channels, so an operator that broadcasts would mean two things in two formats.
        """
        results = flatten(self.results)
        if self.operator.is_builtin or not results or results[0].rank != 4:
            return
        for port, argument in zip(self.ports, inputs, strict=False):
            for given, held in zip(flatten([port.argument]), flatten([argument]), strict=True):
                is_moved = held.rank > given.rank and not dims.same_shape(
                    dims.with_rank(given.shape, 4), held.origin_shape
                )
                if is_moved and not self._reshape_type(port) and broadcasts_to(given.shape, results[0].shape):
                    yield port, held


def _refusal(node: Node, refusals: Sequence[tuple[Implementation, str]]) -> Error:
    inputs = ", ".join(str(value.spec) for value in flatten(node.inputs)[:8])
    outputs = ", ".join(str(value.spec) for value in flatten(node.outputs)[:8])
    lines = [f"no entry supports {node}", f"  it needs {inputs} -> {outputs}"]
    for implementation, cause in refusals:
        where = f" ({implementation.entry.span})" if implementation.entry.spans else ""
        lines.append(f"  {implementation.library}{where} offers")
        lines += [f"      {offer}" for offer in describe_combinations(implementation.entry.combinations())]
        lines.append(f"    but {cause}")
    return Error(Kind.UNSUPPORTED, "\n".join(lines), node.span)


def describe_combinations(combinations: Sequence[Combination]) -> list[str]:
    """One line for each run of combinations that have the same dtypes."""

    def words(combination: Combination, field: int) -> str:
        inputs, outputs = ([form[field] for form in side] for side in combination)
        return (
            inputs[0]
            if inputs and len({*inputs, *outputs}) == 1
            else f"({', '.join(inputs)} -> {', '.join(outputs)})"
        )

    lines = [
        f"{dtypes} in {', '.join(words(combination, 1) for combination in run).replace('ALL', 'any format')}"
        for dtypes, run in groupby(combinations, lambda combination: words(combination, 0))
    ]
    more = [f"and {len(lines) - _MOST_OFFERS} more"] if len(lines) > _MOST_OFFERS else []
    return lines[:_MOST_OFFERS] + more or ["what its format selection gives"]
