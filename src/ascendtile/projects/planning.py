"""All that comes before a launch: the combination, the outputs' shapes and dtypes, and the tiling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from ascendtile.device.checking import report
from ascendtile.diagnostics import Diagnostic, Error, Kind, Span, warn
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.emulator.stream import pack_chip
from ascendtile.hardware import Chip
from ascendtile.opdef.info import Column, Form

from . import codes, wire
from .definitions import Definition
from .host import Host
from .nodes import PLAIN, Node, Tensor, pack_node
from .readings import misreadings

_COLUMNS_SHOWN = 12
_FUNCTIONS = {
    "shapes": "InferShape",
    "bounds": "InferShape",
    "dtypes": "InferDataType",
    "tiling": "the tiling function",
    "support": "the support check",
    "formats": "the format selection",
}


class Instance(NamedTuple):
    """The template arguments that a tiling key stands for, and the kernel type that it selects."""

    arguments: tuple[str, ...] = ()
    kernel_type: str = ""


@dataclass(frozen=True, slots=True)
class Tiling:
    """What the tiling function decided."""

    data: bytes
    key: int
    blocks: int
    workspace_bytes: int
    instance: Instance


# By the numbers of `ASCENDC_TPL_AIV_ONLY` and its fellows.
_KERNEL_TYPES = {
    0: "AIV_ONLY",
    1: "AIC_ONLY",
    4: "MIX_AIV_1_0",
    5: "MIX_AIC_1_0",
    6: "MIX_AIC_1_1",
    7: "MIX_AIC_1_2",
}


class Planner:
    def __init__(self, definition: Definition, host: Host, chip: Chip) -> None:
        self._definition, self._host, self._chip = definition, host, chip
        self._warned: set[Diagnostic] = set()
        # As in CANN, a call that repeats an earlier one does not run the host's functions again.
        self._ask_packed = lru_cache(maxsize=256)(self._ask_host)

    def choose(self, node: Node) -> tuple[Node, int]:
        """The node with the forms of the first combination that fits it, and that combination's number."""
        columns = self._definition.columns
        fitting = [at for at, column in enumerate(columns) if self._fits(node, column)]
        if not fitting:
            raise self._refusal(node)
        best = min(fitting, key=lambda at: _other_formats(node, columns[at]))
        sides = zip((node.inputs, node.outputs), columns[best], strict=True)
        inputs, outputs = (tuple(map(_with_form, groups, forms)) for groups, forms in sides)
        return Node(inputs, outputs, node.attributes), best

    def _fits(self, node: Node, column: Column) -> bool:
        def format_fits(given: str, offered: str) -> bool:
            as_nd = offered == "ND" and given in PLAIN and not self._definition.strict_formats
            return given in ("", offered) or as_nd

        return all(
            tensor.dtype in ("", form.dtype) and format_fits(tensor.format, form.format)
            for tensor, form in _pairs(node, column)
        )

    def _refusal(self, node: Node) -> Error:
        definition = self._definition
        parameters = (*definition.inputs, *definition.outputs)
        given = (
            f"{parameter.name}: {tensor.dtype} {tensor.format}".strip()
            for parameter, group in zip(parameters, (*node.inputs, *node.outputs), strict=True)
            for tensor in group
            if tensor.dtype
        )
        offered = [
            ", ".join(
                f"{item.name}: {form}" for item, form in zip(parameters, (*inputs, *outputs), strict=True)
            )
            for inputs, outputs in definition.columns
        ]
        more = len(offered) - _COLUMNS_SHOWN
        lines = [*offered[:_COLUMNS_SHOWN], *[f"and {more} more"] * (more > 0)]
        cause = f"{definition.op_type} does not take {', '.join(dict.fromkeys(given))}\nit takes:\n  "
        return Error(Kind.TYPE, cause + "\n  ".join(lines), definition.span)

    def infer_dtypes(self, node: Node) -> list[str]:
        """One for each output tensor; empty where the definition leaves it to the combination."""
        if "dtypes" not in self._definition.functions:
            return ["" for group in node.outputs for _ in group]
        dtypes = map(codes.dtype_at, self.ask("dtypes", node)["dtypes"])
        return ["" if dtype == codes.UNDEFINED else dtype for dtype in dtypes]

    def infer_shapes(self, node: Node) -> list[tuple[int, ...] | None]:
        """One for each output tensor, or None. A shape that the kernel computes is its upper bound."""
        definition = self._definition
        if "shapes" in definition.functions:
            verb = "bounds" if any(output.shape_is_computed for output in definition.outputs) else "shapes"
            shapes = self.ask(verb, node)["shapes"]
            return [tuple(shape) if min(shape, default=0) >= 0 else None for shape in shapes]
        inputs = {item.name: group for item, group in zip(definition.inputs, node.inputs, strict=True)}
        followed = (inputs.get(output.shape_of or output.name, ()) for output in definition.outputs)
        return [
            source[at].origin_shape if at < len(source) else None
            for source, group in zip(followed, node.outputs, strict=True)
            for at in range(len(group))
        ]

    def tile(self, node: Node) -> Tiling:
        op_type, span = self._definition.op_type, self._definition.span
        if "tiling" not in self._definition.functions:
            remedy = "add `this->AICore().SetTiling(...)`"
            raise Error(Kind.NAME, f"{op_type} has no tiling function", span, remedy=remedy)
        answer = self.ask("tiling", node)
        instance = _read_instance(answer["instance"])
        if not 1 <= answer["blocks"] <= MAX_BLOCKS:
            cause = f"the tiling function of {op_type} asks for {answer['blocks']} blocks"
            raise Error(Kind.ILLEGAL, cause, span, remedy=f"call SetBlockDim with 1 to {MAX_BLOCKS}")
        workspace = sum(answer["workspaces"])
        return Tiling(bytes.fromhex(answer["data"]), answer["key"], answer["blocks"], workspace, instance)

    def ask(self, verb: str, node: Node, may_fail: bool = False) -> Any:
        definition = self._definition
        packed = wire.text(bytes(pack_chip(self._chip))) + wire.text(definition.op_type)
        answer = self._ask_packed(verb, packed + pack_node(definition, node))
        if "wanted" in answer:
            return self.ask(
                verb, self._with_data(node, answer["wanted"], wire.span_of(answer["site"])), may_fail
            )
        report(list(misreadings(definition, node, answer["readings"])))
        if answer["status"] and not may_fail:
            shapes = ", ".join(
                f"{parameter.name}: {tensor.dtype}{list(tensor.shape)}"
                for parameter, group in zip(definition.inputs, node.inputs, strict=True)
                for tensor in group
            )
            cause = f"{_FUNCTIONS[verb]} of {definition.op_type} refuses {shapes or 'the call'}"
            raise Error(Kind.ARGUMENT, f"{cause}, with status {answer['status']:#x}", definition.span)
        return answer

    def _with_data(self, node: Node, place: int, span: Span | None) -> Node:
        inputs = list(map(list, node.inputs))
        at, index = [(at, index) for at, group in enumerate(inputs) for index in range(len(group))][place]
        cause = (
            f"the host reads `{self._definition.inputs[at].name}` at its address on the device, which works "
            "only where the two share their memory, as on an Atlas 200I DK"
        )
        self._warn_once(Diagnostic(Kind.ILLEGAL, cause, span, remedy="declare the input with ValueDepend"))
        tensor = inputs[at][index]
        inputs[at][index] = replace(tensor, data=tensor.fetch() if tensor.fetch else b"", fetch=None)
        return replace(node, inputs=tuple(map(tuple, inputs)))

    def _warn_once(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self._warned:
            warn(diagnostic)
            self._warned.add(diagnostic)

    def _ask_host(self, verb: str, packed: bytes) -> Any:
        return self._host.ask(verb, packed, f"{_FUNCTIONS[verb]} of {self._definition.op_type}")


def _pairs(node: Node, column: Column) -> Iterator[tuple[Tensor, Form]]:
    for group, form in zip((*node.inputs, *node.outputs), (*column.inputs, *column.outputs), strict=True):
        yield from ((tensor, form) for tensor in group)


def _other_formats(node: Node, column: Column) -> int:
    """How many tensors would change their format's name. One that was left open counts as ND."""
    return sum(form.format != (tensor.format or "ND") for tensor, form in _pairs(node, column))


def _with_form(group: Sequence[Tensor], form: Form) -> tuple[Tensor, ...]:
    origin = form.format if form.format in PLAIN else "ND"
    return tuple(
        replace(tensor, dtype=form.dtype, format=form.format, origin_format=tensor.origin_format or origin)
        for tensor in group
    )


def _read_instance(record: Mapping[str, Any] | None) -> Instance:
    if record is None:
        return Instance()
    if record["refusal"]:
        raise Error(Kind.ARGUMENT, record["refusal"], wire.span_of(record["site"]))
    arguments = (
        codes.cpp_type(codes.dtype_at(value)) if kind == "dtype" else str(value)
        for kind, value in record["arguments"]
    )
    kernel_type = _KERNEL_TYPES.get(record["kernel_type"], "")
    return Instance(tuple(arguments), kernel_type and f"KERNEL_TYPE_{kernel_type}")
