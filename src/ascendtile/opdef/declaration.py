"""Declaring an operator in Python."""

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NewType

from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.diagnostics.wording import count, did_you_mean
from ascendtile.lazy import cached_property
from ascendtile.tensor import Tensor, placeholder
from ascendtile.tensor.formulas import written_at
from ascendtile.tensor.library import converted, reshaped

from . import dims
from .findings import Findings
from .formulas import Formula
from .info import Attribute, Combination, Entry, Form, Port, Presence, Prototype
from .info.checks import check_entry
from .info.prototype import MARKS
from .info.values import coerce_value
from .info.vocabulary import numpy_name
from .layout_formulas import with_zero_padding
from .ports import Argument, flatten, for_kernel, map_ports, map_sizes
from .scheduling import launches_of
from .specs import Launch, TensorSpec

DTypeName = NewType("DTypeName", str)
"""Annotates an attribute whose value is a dtype."""


REFUSED_BY_CHECK = "its own check refuses these tensors"

_SUFFIXES = {mark: presence for presence, mark in MARKS.items()}
_SCALAR_TYPES: dict[Any, str] = {int: "int", float: "float", bool: "bool", str: "str", DTypeName: "type"}


def like_first(first: Argument, /, *others: Argument, **attributes: Any) -> TensorSpec:
    """Inference for an output with the shape and dtype of the first input."""
    spec: TensorSpec = flatten([first])[0]
    return spec.like()


def broadcast(*inputs: Argument, **attributes: Any) -> TensorSpec:
    """Inference by NumPy's broadcasting rule, with the dtype of the first input."""
    specs: list[TensorSpec] = flatten(inputs)
    shape = dims.broadcast_shape(*(spec.shape for spec in specs))
    widest = max(specs, key=lambda spec: (spec.rank, spec.format != "ND"))
    return widest.like(shape, specs[0].dtype)


def each(dtypes: str, formats: str = "ND") -> list[str]:
    """Every dtype in every format, with all tensors alike: `each("float16 float32", "NCHW ND")`."""
    return [f"{dtype} {format}" for dtype in dtypes.split() for format in formats.split()]


@dataclass(frozen=True, eq=False)
class Operator:
    """A prototype, the combinations that it supports, and its kernel. `operator` makes one."""

    prototype: Prototype
    combinations: tuple[Combination, ...]
    factory: Callable[..., Any]
    """It takes a spec for each tensor, and gives kernels or formulas over the specs' `tensor`s."""
    inference: Callable[..., Any]
    keys: Mapping[str, str] = field(default_factory=dict)
    """The keys of its entry that the prototype and the combinations do not give."""
    check: Callable[..., Any] | None = None
    select_format: Callable[..., Any] | None = None
    keeps_padding: bool = False
    span: Span | None = None
    is_matrix_product: bool = False
    """The cube reads plain matrices as well as fractal ones, so such an operator asks for no heavy format."""

    engine: ClassVar[Callable[..., Any]]
    """Runs an operator on arrays. It is set by `ascendtile.graph`, which is built on this module.

    Every public way to get an operator imports that package.
    """

    @property
    def op_type(self) -> str:
        return self.prototype.op_type

    @property
    def is_builtin(self) -> bool:
        """Built-in kernels depend only on their arguments, whereas a user's factory may read anything."""
        return getattr(self.factory, "__module__", "").startswith(f"{__package__}.builtin.")

    @cached_property
    def entry(self) -> Entry:
        entry = Entry.build(self.prototype, self.combinations, self.keys)
        keys = {key: value for key, value in entry.keys.items() if value or key.startswith("attr_")}
        return Entry(self.op_type, keys, self.span)

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every attribute's value, from those given and the defaults."""
        known = {attribute.name: attribute for attribute in self.prototype.attributes}
        for name in given.keys() - known.keys():
            remedy = did_you_mean(name, known, cutoff=0)
            raise Error(Kind.NAME, f"{self.op_type} has no attribute `{name}`", remedy=remedy)
        return {name: self._value(attribute, given.get(name)) for name, attribute in known.items()}

    def _value(self, attribute: Attribute, value: Any) -> Any:
        if value is None and attribute.required:
            raise Error(Kind.ARGUMENT, f"{self.op_type} needs the attribute `{attribute.name}`")
        try:
            return attribute.default if value is None else coerce_value(value, attribute.type)
        except ValueError:
            cause = f"the attribute `{attribute.name}` of {self.op_type} is {attribute.type}, not {value!r}"
            raise Error(Kind.TYPE, cause) from None

    def infer(self, *inputs: Argument, **attributes: Any) -> tuple[Argument, ...]:
        """What each output port holds."""
        result, ports = self.inference(*inputs, **self.bind(attributes)), self.prototype.outputs
        outputs = [result] if len(ports) == 1 or isinstance(result, TensorSpec) else list(result)
        if len(outputs) != len(ports):
            cause = (
                f"{self.op_type} has {count(len(ports), 'output')}, but its inference gives {len(outputs)}"
            )
            raise Error(Kind.SHAPE, cause, self.span)
        found = tuple(tuple(item) if isinstance(item, list) else item for item in outputs)
        if not all(isinstance(spec, TensorSpec) for spec in flatten(found)):
            raise Error(Kind.TYPE, f"the inference of {self.op_type} must give TensorSpecs", self.span)
        return map_ports(lambda spec: spec.like(dtype=numpy_name(spec.dtype)), found)

    def why_refused(self, /, *tensors: Argument, **attributes: Any) -> str | None:
        """The reason if its `check` refuses these tensors, and otherwise None."""
        answer = self.check(*tensors, **attributes) if self.check else True
        is_accepted, reason = answer if isinstance(answer, tuple) else (answer, REFUSED_BY_CHECK)
        return None if is_accepted else str(reason)

    def launches(self, /, *tensors: Argument, **attributes: Any) -> list[Launch]:
        """The factory's launches for these inputs and outputs. A bare kernel takes all the tensors."""
        split = len(self.prototype.inputs)
        with written_at(self.span):
            inputs, outputs = map_ports(_with_placeholder, tensors[:split]), tensors[split:]
            made = self.answer(*inputs, *outputs, **attributes)
            if made and isinstance(made[0], Tensor):
                return launches_of(flatten(inputs), flatten(outputs), made)
        return [each if isinstance(each, Launch) else Launch(each, flatten(tensors)) for each in made]

    def answer(self, /, *tensors: Argument, **attributes: Any) -> list[Any]:
        """Its kernels, or else the stored elements of each output, with zeros in their padding.

        Those are formulas over the inputs' `tensor`s, which may be the answers of other operators.
        """
        values = {name: map_sizes(for_kernel, value) for name, value in self.bind(attributes).items()}
        made = self.factory(*map_sizes(for_kernel, tensors), **values)
        listed = made if isinstance(made, list) else [made]
        if not (listed and isinstance(listed[0], Tensor)):
            return listed
        is_packed = isinstance(self.factory, Formula) and not self.factory.sees_stored
        outputs = flatten(tensors[len(self.prototype.inputs) :])
        results = [converted(reshaped(it, y.shape), y.dtype) for it, y in zip(listed, outputs, strict=True)]
        return results if self.keeps_padding or is_packed else list(map(with_zero_padding, results, outputs))

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        """Run it on arrays, as a graph of one node."""
        return Operator.engine(self, inputs, attributes)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle names the engine, so that the process which loads the operator imports it."""
        return {**vars(self), "engine": Operator.engine}


def _with_placeholder(spec: TensorSpec) -> TensorSpec:
    """A kernel may take a dtype that the tensor layer lacks."""
    with suppress(Error):
        return replace(spec, tensor=placeholder(spec.name, spec.shape, spec.dtype))
    return spec


def operator(
    op_type: str,
    *,
    inputs: str | None = None,
    outputs: str = "y",
    supports: Iterable[str | Sequence[str]] = (),
    infer: Callable[..., Any] | None = None,
    pattern: str | None = None,
    heavy: bool = False,
    precision_reduce: bool | None = None,
    dynamic_shapes: bool = True,
    keeps_padding: bool = False,
    check: Callable[..., Any] | None = None,
    select_format: Callable[..., Any] | None = None,
    keys: Mapping[str, str] | None = None,
) -> Callable[[Callable[..., Any]], Operator]:
    """Declare the function below as an operator: its formula, or its kernel's factory.

    A formula takes a `Tensor` for each input, and a factory a `TensorSpec` for each input and output. The
    keyword-only parameters are the attributes. See docs/operators/operators.md for the options.
    """
    flags = {
        "heavyOp": heavy or None,
        "precision_reduce": precision_reduce,
        "dynamicShapeSupport": dynamic_shapes,
        "needCheckSupport": bool(check) or None,
        "dynamicFormat": bool(select_format) or None,
    }
    more = {f"{name}.flag": str(flag).lower() for name, flag in flags.items() if flag is not None}
    more |= {"op.pattern": pattern} if pattern else {}

    def declare(function: Callable[..., Any]) -> Operator:
        code = inspect.unwrap(function).__code__
        span = Span(code.co_filename, code.co_firstlineno)
        place = {"opFile.value": inspect.getmodulename(span.file), "opInterface.value": function.__name__}
        all_keys = {**more, **{key: name for key, name in place.items() if name}, **(keys or {})}
        with located(span):
            given = _parameter_ports(function) if inputs is None else _ports(inputs)
            prototype = Prototype(op_type, given, _ports(outputs), _attributes(function))
            formula = (
                Formula(function, prototype, pattern, span)
                if takes_only_inputs(function, prototype)
                else None
            )
            if formula is None:
                _check_signature(function, prototype)
            rows = [_completed(row, formula) for row in supports] if formula and not infer else supports
            combinations = to_combinations(rows, prototype)
        inference = infer or (formula.infer if formula else like_first)
        made = Operator(
            prototype,
            combinations,
            formula or function,
            inference,
            all_keys,
            check,
            select_format,
            keeps_padding,
            span,
        )
        findings = Findings()
        check_entry(made.entry, findings)
        if not combinations and not select_format:
            findings.error(Kind.ARGUMENT, f"{op_type} supports nothing", span, "pass `supports=each(...)`")
        findings.raise_errors()
        return made

    return declare


def _ports(names: str) -> tuple[Port, ...]:
    words = names.replace(",", " ").split()
    return tuple(Port(word.rstrip("?*"), _SUFFIXES.get(word[-1], Presence.REQUIRED)) for word in words)


def _parameter_ports(function: Callable[..., Any]) -> tuple[Port, ...]:
    """A formula's inputs. One that has a default is optional."""
    parameters = inspect.signature(function).parameters.values()
    return tuple(
        Port(it.name, Presence.REQUIRED if it.default is it.empty else Presence.OPTIONAL)
        for it in parameters
        if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)
    )


def _form(cell: str) -> Form:
    return Form(numpy_name(cell.split()[0]), [*cell.split(), "ND"][1])


def _is_cell(cell: str) -> bool:
    return len(cell.split()) in (1, 2)


def _completed(row: str | Sequence[str], formula: Formula) -> str | Sequence[str]:
    """A formula's row need name only its inputs. The outputs then have the first input's format."""
    inputs, outputs = formula.prototype.inputs, formula.prototype.outputs
    cells = [row] * len(inputs) if isinstance(row, str) else list(row)
    if not cells or len(cells) != len(inputs) or not all(map(_is_cell, cells)):
        return row
    forms = list(map(_form, cells))
    dtypes = formula.output_dtypes(forms) or [forms[0].dtype] * len(outputs)
    return [*cells, *(f"{dtype} {forms[0].format}" for dtype in dtypes)]


def to_combinations(rows: Iterable[str | Sequence[str]], prototype: Prototype) -> tuple[Combination, ...]:
    """A row is `"dtype format"` for all tensors, or one such string for each."""
    total, combinations = len(prototype.groups()), []
    for row in rows:
        cells = [row] * total if isinstance(row, str) else list(row)
        if len(cells) != total or not all(map(_is_cell, cells)):
            cause = f'{row!r} must be "dtype format", or one such string for each of the {total} tensors'
            raise Error(Kind.ARGUMENT, cause)
        forms = list(map(_form, cells))
        combinations.append(
            Combination(tuple(forms[: len(prototype.inputs)]), tuple(forms[len(prototype.inputs) :]))
        )
    return tuple(combinations)


def _takes(function: Callable[..., Any], tensors: int, prototype: Prototype) -> bool:
    try:
        inspect.signature(function).bind(*range(tensors), **{it.name: None for it in prototype.attributes})
    except TypeError:
        return False
    return True


def takes_only_inputs(function: Callable[..., Any], prototype: Prototype) -> bool:
    """Whether it is a formula. A kernel's factory also takes the outputs."""
    inputs, tensors = len(prototype.inputs), len(prototype.groups())
    return _takes(function, inputs, prototype) and not _takes(function, tensors, prototype)


def _check_signature(factory: Callable[..., Any], prototype: Prototype) -> None:
    names = [port.name for port in prototype.groups().values()]
    if not _takes(factory, len(names), prototype):
        cause = f"{factory.__name__} must take one parameter for each of {', '.join(names)}"
        remedy = "put the attributes after a `*`; a formula takes only the inputs"
        raise Error(Kind.ARGUMENT, cause, remedy=remedy)


def _attributes(factory: Callable[..., Any]) -> tuple[Attribute, ...]:
    parameters = inspect.signature(factory, eval_str=True).parameters.values()
    return tuple(_attribute(each) for each in parameters if each.kind is inspect.Parameter.KEYWORD_ONLY)


def _attribute(parameter: inspect.Parameter) -> Attribute:
    name, hint, required = parameter.name, parameter.annotation, parameter.default is parameter.empty
    options = [option for option in typing.get_args(hint) if option is not type(None)]
    if len(options) == 1 and len(typing.get_args(hint)) == 2:
        hint = options[0] if typing.get_origin(hint) is not tuple else hint
    allowed = typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else None
    type_ = _type_word(type(allowed[0]) if allowed else hint)
    if type_ is None:
        remedy = (
            "annotate it with int, float, bool, str, DTypeName, a Literal, or tuple[int, ...] and the like"
        )
        raise Error(Kind.TYPE, f"the attribute `{name}` has no type that CANN knows", remedy=remedy)
    try:
        default = None if required or parameter.default is None else coerce_value(parameter.default, type_)
    except ValueError:
        raise Error(Kind.TYPE, f"the default of `{name}` is not of its type, {type_}") from None
    return Attribute(name, type_, required, default, allowed)


def _type_word(hint: Any) -> str | None:
    if typing.get_origin(hint) in (list, tuple, Sequence):
        element = _type_word(typing.get_args(hint)[0])
        return element and f"list{element[0].upper()}{element[1:]}"
    return _SCALAR_TYPES.get(hint)
