"""All that comes before a launch: the combination, the outputs' shapes and dtypes, and the tiling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from ascendtile import settings
from ascendtile.device.checking import report
from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span, warn
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.emulator.stream import pack_chip
from ascendtile.hardware import Chip
from ascendtile.hardware.platform_config import platform_text
from ascendtile.opdef.info import Combination, Form

from . import codes, wire
from .definitions import Definition
from .host import Host
from .nodes import PLAIN, HostNode, HostTensor, pack_node
from .readings import misreadings

_COMBINATIONS_SHOWN = 12
_NOTES_SHOWN = 6
_INVALID_KEY = 2**64 - 1
_FUNCTIONS = {
    "shapes": "InferShape",
    "bounds": "InferShape",
    "dtypes": "InferDataType",
    "tiling": "the tiling function",
    "support": "the support check",
    "formats": "the format selection",
}


@dataclass(frozen=True, slots=True)
class Tiling:
    """What the tiling function decided."""

    data: bytes
    key: int
    blocks: int
    workspace_bytes: int


class Planner:
    def __init__(self, definition: Definition, host: Host, chip: Chip) -> None:
        self._definition, self._host, self._chip = definition, host, chip
        self._platform = platform_text(chip)
        self._warn_once = cache(warn)
        # As in CANN, a call that repeats an earlier one does not run the host's functions again.
        self._ask_packed = lru_cache(maxsize=256)(self._ask_host)

    def choose(self, node: HostNode) -> tuple[HostNode, int]:
        """The node with the forms of the first combination that fits it, and that combination's number."""
        combinations = self._definition.combinations
        fitting = [at for at, combination in enumerate(combinations) if self._fits(node, combination)]
        if not fitting:
            raise self._refusal(node)
        best = min(fitting, key=lambda at: _misfit(node, combinations[at]))
        sides = zip((node.inputs, node.outputs), combinations[best], strict=True)
        inputs, outputs = (tuple(map(_with_form, groups, forms)) for groups, forms in sides)
        return HostNode(inputs, outputs, node.attributes), best

    def _fits(self, node: HostNode, combination: Combination) -> bool:
        def format_fits(given: str, offered: str) -> bool:
            as_nd = offered == "ND" and given in PLAIN and not self._definition.strict_formats
            return given in ("", offered) or as_nd

        return all(
            tensor.dtype in ("", form.dtype) and format_fits(tensor.format, form.format)
            for tensor, form in _pairs(node, combination)
        )

    def _refusal(self, node: HostNode) -> Error:
        definition = self._definition
        parameters = (*definition.inputs, *definition.outputs)
        given = (
            f"{parameter.name}: {tensor.dtype} {tensor.format}".strip()
            for parameter, group in zip(parameters, (*node.inputs, *node.outputs), strict=True)
            for tensor in group
            if tensor.dtype
        )
        rows = (zip(parameters, each.forms, strict=True) for each in definition.combinations)
        offered = [", ".join(f"{item.name}: {form}" for item, form in row) for row in rows]
        more = len(offered) - _COMBINATIONS_SHOWN
        lines = [*offered[:_COMBINATIONS_SHOWN], f"and {more} more"] if more > 0 else offered
        cause = f"{definition.op_type} does not take {', '.join(dict.fromkeys(given))}\nit takes:\n  "
        return Error(Kind.TYPE, cause + "\n  ".join(lines), definition.span)

    def infer_dtypes(self, node: HostNode) -> list[str]:
        """The dtype of each output tensor. It is empty if only the combination decides it."""
        if "dtypes" not in self._definition.functions:
            return ["" for group in node.outputs for _ in group]
        dtypes = map(codes.dtype_at, self.ask("dtypes", node)["dtypes"])
        return ["" if dtype == codes.UNDEFINED else dtype for dtype in dtypes]

    def infer_shapes(self, node: HostNode) -> list[tuple[int, ...] | None]:
        """The shape of each output tensor, or None. For a shape that the kernel computes, its upper bound."""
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

    def tile(self, node: HostNode) -> Tiling:
        op_type, span = self._definition.op_type, self._definition.span
        if "tiling" not in self._definition.functions:
            remedy = "add `this->AICore().SetTiling(...)`"
            raise Error(Kind.NAME, f"{op_type} has no tiling function", span, remedy=remedy)
        answer = self.ask("tiling", node)
        if answer["key"] == _INVALID_KEY and answer["errors"]:
            raise _explain_failure(self._definition, f"{op_type} has no tiling key", 0, answer["errors"])
        if not 1 <= answer["blocks"] <= MAX_BLOCKS:
            cause = f"the tiling function of {op_type} asks for {answer['blocks']} blocks"
            raise Error(Kind.ILLEGAL, cause, span, remedy=f"call SetBlockDim with 1 to {MAX_BLOCKS}")
        workspace = sum(answer["workspaces"])
        return Tiling(bytes.fromhex(answer["data"]), answer["key"], answer["blocks"], workspace)

    def ask(self, verb: str, node: HostNode, may_fail: bool = False) -> Any:
        definition = self._definition
        chip = (
            wire.text(self._chip.name) + wire.text(self._platform) + wire.text(bytes(pack_chip(self._chip)))
        )
        packed = chip + wire.word(settings.deterministic()) + wire.text(definition.op_type)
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
            raise _explain_failure(definition, cause, answer["status"], answer["errors"])
        return answer

    def _with_data(self, node: HostNode, place: int, span: Span | None) -> HostNode:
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

    def _ask_host(self, verb: str, packed: bytes) -> Any:
        return self._host.ask(verb, packed, f"{_FUNCTIONS[verb]} of {self._definition.op_type}")


def _explain_failure(
    definition: Definition, refusal: str, status: int, logged: Sequence[Mapping[str, Any]]
) -> Error:
    """The first error that was logged is the cause. Later ones are mostly its callers', and become notes."""
    messages: dict[Span | str, tuple[Span | None, str]] = {}
    for entry in logged:
        span, text = wire.span_of(entry["site"]), entry["message"].strip()
        if entry["subject"] not in ("", definition.op_type):
            text = f"{entry['subject']}: {text}"
        # Many macros say the same thing twice: to the log, and as a report.
        messages.setdefault(span or text, (span, text))
    if not messages:
        return Error(Kind.ARGUMENT, f"{refusal}, with status {status:#x}", definition.span)
    first, *later = ((span or definition.span, text) for span, text in messages.values())
    notes = [Note(span, text) for span, text in later[:_NOTES_SHOWN] if span]
    return Error(Kind.ARGUMENT, f"{refusal}: {first[1]}", first[0], notes)


def _pairs(node: HostNode, combination: Combination) -> Iterator[tuple[HostTensor, Form]]:
    for group, form in zip((*node.inputs, *node.outputs), combination.forms, strict=True):
        yield from ((tensor, form) for tensor in group)


def _misfit(node: HostNode, combination: Combination) -> tuple[int, int]:
    """How many tensors would change their format's name, and how many lack the axes that it names.

    A format that is not given counts as ND.
    """
    pairs = list(_pairs(node, combination))
    renamed = [(tensor, form) for tensor, form in pairs if form.format != (tensor.format or "ND")]
    with_axes = [(tensor, form) for tensor, form in renamed if form.format in PLAIN and form.format != "ND"]
    return len(renamed), sum(len(form.format) != len(tensor.shape) for tensor, form in with_axes)


def _with_form(group: Sequence[HostTensor], form: Form) -> tuple[HostTensor, ...]:
    origin = form.format if form.format in PLAIN else "ND"
    return tuple(
        replace(tensor, dtype=form.dtype, format=form.format, origin_format=tensor.origin_format or origin)
        for tensor in group
    )
