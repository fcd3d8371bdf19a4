"""What an `OpDef` means for one chip: its prototype, its combinations, and its entry in the library."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.hardware.names import soc_of
from ascendtile.lazy import cached_property
from ascendtile.opdef.info import Attribute, Combination, Entry, Form, Port, Presence, Prototype
from ascendtile.opdef.info.naming import IDENTIFIER, ascendc_name

from . import attributes, codes, wire

MAX_COMBINATIONS = 4096
# These are indexed by the values of `ops::Option` and `ops::FollowType`.
_OPTIONS = ("", "optional", "required", "dynamic", "optional")
_FOLLOWED = (("dtypes", "formats", "shape"), ("dtypes",), ("formats",), ("shape",))

Record = Mapping[str, Any]
"""A part of what `host_main.cpp` says of a definition."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """An input or an output."""

    name: str
    presence: Presence
    span: Span | None
    value_depend: str
    """`required` or `optional` if the host side reads its data."""
    shape_of: str
    """The input whose shape it follows."""
    shape_is_computed: bool
    initial: tuple[str, ...]
    """The number that fills it before the launch: none, one, or one for each combination."""
    version: int
    passed_as: str
    """`scalar` or `scalars`, if `aclnn` takes an `aclScalar` or an `aclScalarList` for it."""
    to_dtype: str
    to_dtype_of: str
    strides: str
    """`copied` or `ignored`, if `aclnn` takes a tensor that is not dense."""

    @property
    def is_list(self) -> bool:
        return self.presence is Presence.DYNAMIC


@dataclass(frozen=True)
class Definition:
    op_type: str
    span: Span | None
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...]
    attribute_versions: tuple[int, ...]
    combinations: tuple[Combination, ...]
    settings: Mapping[str, str]
    """Its other keys in the information library."""
    functions: frozenset[str]
    """The questions that its host side can answer."""
    strict_formats: bool
    launches_when_empty: bool

    @cached_property
    def prototype(self) -> Prototype:
        inputs, outputs = (
            tuple(Port(item.name, item.presence) for item in side) for side in (self.inputs, self.outputs)
        )
        return Prototype(self.op_type, inputs, outputs, self.attributes)

    @cached_property
    def entry(self) -> Entry:
        return replace(Entry.build(self.prototype, self.combinations, self.settings), span=self.span)

    def updated_input(self, output: Parameter) -> int | None:
        """The place of the input that an output of the same name updates."""
        return next((at for at, item in enumerate(self.inputs) if item.name == output.name), None)


def configured_socs(record: Record) -> list[str]:
    socs = list(dict.fromkeys(soc_of(config["soc"]) for config in record["configs"]))
    if not socs:
        cause = f"{record['type']} names no chip"
        remedy = 'add `this->AICore().AddConfig("ascend910b")`'
        raise Error(Kind.CONFIG, cause, wire.span_of(record["site"]), remedy=remedy)
    return socs


def read_definition(record: Record, soc: str) -> Definition:
    config = next(config for config in record["configs"] if soc_of(config["soc"]) == soc)
    # A chip's own parameter replaces the general one of its name.
    inputs, outputs = (
        list({item["name"]: item for part in (record, config) for item in part["parameters"][side]}.values())
        for side in ("inputs", "outputs")
    )
    for item in (*inputs, *outputs, *record["attributes"]):
        if not IDENTIFIER.match(item["name"]):
            raise Error(Kind.NAME, f"{item['name']!r} is no name for a parameter", wire.span_of(item["site"]))
    read = [_parameter(item, inputs, at in record["data_dependencies"]) for at, item in enumerate(inputs)]
    computed = record["computed_shapes"]
    settings = dict.fromkeys(("opFile.value", "opInterface.value"), ascendc_name(record["type"]))
    settings |= {
        f"input{at}.valueDepend": item.value_depend for at, item in enumerate(read) if item.value_depend
    }
    return Definition(
        record["type"],
        wire.span_of(record["site"]),
        tuple(read),
        tuple(_parameter(item, inputs, is_computed=at in computed) for at, item in enumerate(outputs)),
        tuple(map(_attribute, record["attributes"])),
        tuple(item["version"] for item in record["attributes"]),
        _combinations(inputs, outputs),
        settings | dict(config["settings"]),
        frozenset(name for name, present in record["functions"].items() if present),
        record["strict_formats"],
        record["launches_when_empty"],
    )


def _parameter(
    record: Record, inputs: Sequence[Record], is_read: bool = False, is_computed: bool = False
) -> Parameter:
    followed = _followed(record, "shape", inputs)
    return Parameter(
        record["name"],
        Presence(_OPTIONS[record["option"]] or "optional"),
        wire.span_of(record["site"]),
        _OPTIONS[record["value_depend"]] or ("optional" if is_read else ""),
        "" if followed is None else inputs[followed]["name"],
        record["shape_is_computed"] or is_computed,
        tuple(record["initial"]),
        record["version"],
        record["passed_as"],
        codes.dtype_at(record["to_dtype"]),
        record["to_dtype_of"],
        record["strides"],
    )


def _attribute(record: Record) -> Attribute:
    if not record["type"]:
        cause = f"the attribute `{record['name']}` has no type"
        raise Error(Kind.TYPE, cause, wire.span_of(record["site"]), remedy="add one, such as `.Int()`")
    return Attribute(record["name"], record["type"], record["required"], attributes.read_default(record))


def _followed(record: Record, what: str, inputs: Sequence[Record]) -> int | None:
    """The place of the input that this parameter takes `what` from."""
    name = next((name for name, kind in record["follows"] if what in _FOLLOWED[kind]), None)
    if name is None:
        return None
    earlier = [item["name"] for item in itertools.takewhile(lambda item: item is not record, inputs)]
    if name not in earlier:
        cause = f"`{record['name']}` follows {name!r}, which is no earlier input"
        raise Error(Kind.NAME, cause, wire.span_of(record["site"]))
    return earlier.index(name)


def _combinations(inputs: Sequence[Record], outputs: Sequence[Record]) -> tuple[Combination, ...]:
    """The `DataType` and `Format` lists are zipped. Each `DataTypeList` or `FormatList` multiplies them."""
    parameters = [*inputs, *outputs]
    slots = [(at, what) for at in range(len(parameters)) for what in ("dtypes", "formats")]
    sources = {(at, what): _followed(parameters[at], what, inputs) for at, what in slots}
    own = [slot for slot in slots if sources[slot] is None]
    lists = {(at, what): _values(parameters[at], what) for at, what in own}
    crossed = [(at, what) for at, what in own if parameters[at][f"crosses_{what}"] or lists[at, what] is _ND]
    in_step = {slot: lists[slot] for slot in own if slot not in crossed}
    _check_lengths(parameters, in_step)
    rows = list(zip(*in_step.values(), strict=True)) or [()]
    if len(rows) * math.prod(len(lists[slot]) for slot in crossed) > MAX_COMBINATIONS:
        cause = f"the lists of dtypes and formats make more than {MAX_COMBINATIONS} combinations"
        raise Error(Kind.UNSUPPORTED, cause, wire.span_of(parameters[0]["site"]))
    combinations = []
    for row, *others in itertools.product(rows, *(lists[slot] for slot in crossed)):
        chosen = dict(zip([*in_step, *crossed], [*row, *others], strict=True))
        for (at, what), source in sources.items():
            chosen[at, what] = chosen[at if source is None else source, what]
        forms = [Form(chosen[at, "dtypes"], chosen[at, "formats"]) for at in range(len(parameters))]
        combinations.append(Combination(tuple(forms[: len(inputs)]), tuple(forms[len(inputs) :])))
    return tuple(combinations)


_ND = ("ND",)


def _values(record: Record, what: str) -> tuple[str, ...]:
    if what == "formats":
        return tuple(map(codes.format_at, record["formats"] or record["unknown_formats"])) or _ND
    if not record["dtypes"]:
        cause = f"`{record['name']}` has no dtypes"
        raise Error(
            Kind.TYPE, cause, wire.span_of(record["site"]), remedy="list them with `.DataType({...})`"
        )
    return tuple(map(codes.dtype_at, record["dtypes"]))


def _check_lengths(parameters: Sequence[Record], lists: Mapping[tuple[int, str], Sequence[str]]) -> None:
    for ((before, first), expected), ((at, what), values) in itertools.pairwise(lists.items()):
        if len(values) != len(expected):
            cause = (
                f"`{parameters[at]['name']}` lists {len(values)} {what}, "
                f"but `{parameters[before]['name']}` lists {len(expected)} {first}"
            )
            remedy = "each position is one combination, so make the lists equally long"
            raise Error(Kind.SHAPE, cause, wire.span_of(parameters[at]["site"]), remedy=remedy)
