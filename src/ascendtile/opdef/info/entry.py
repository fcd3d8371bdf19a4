"""One operator's section of an information file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ascendtile.diagnostics import Span
from ascendtile.lazy import cached_property

from .naming import default_name
from .prototype import Attribute, Port, Presence, Prototype
from .values import parse_allowed, parse_value, spell_allowed, spell_value
from .vocabulary import library_name, numpy_name

TENSOR_GROUP = re.compile(r"(input|output)([0-9]{1,9})\Z")


class Form(NamedTuple):
    """A tensor's dtype and format. The dtype has NumPy's name."""

    dtype: str
    format: str

    def __str__(self) -> str:
        return f"{self.dtype} {self.format}"


class Combination(NamedTuple):
    """A dtype and format for each tensor: the same position in all of an entry's lists."""

    inputs: tuple[Form, ...]
    outputs: tuple[Form, ...]

    @property
    def forms(self) -> tuple[Form, ...]:
        return *self.inputs, *self.outputs


@dataclass(frozen=True)
class Entry:
    """The keys as they are written, and typed views of them. The views assume an entry without faults."""

    op_type: str
    keys: Mapping[str, str]
    """The values by `group.key`, in the order of the file."""
    span: Span | None = field(default=None, compare=False)
    spans: Mapping[str, Span] = field(default_factory=dict, compare=False)

    @classmethod
    def build(
        cls, prototype: Prototype, combinations: Sequence[Combination], more: Mapping[str, str]
    ) -> Entry:
        """The entry for these combinations, with `more` keys. It always names its file and function."""
        keys = {}
        for place, (group, port) in enumerate(prototype.groups().items()):
            forms = [combination.forms[place] for combination in combinations]
            keys[f"{group}.name"] = port.name
            keys[f"{group}.dtype"] = ",".join(library_name(form.dtype) for form in forms)
            keys[f"{group}.format"] = ",".join(form.format for form in forms)
            keys[f"{group}.shape"] = "all"
            keys[f"{group}.paramType"] = port.presence.value
        if prototype.attributes:
            keys["attr.list"] = ",".join(attribute.name for attribute in prototype.attributes)
        for attribute in prototype.attributes:
            group = f"attr_{attribute.name}"
            keys[f"{group}.type"] = attribute.type
            keys[f"{group}.value"] = spell_allowed(attribute.allowed, attribute.type)
            keys[f"{group}.paramType"] = "required" if attribute.required else "optional"
            if attribute.default is not None:
                keys[f"{group}.defaultValue"] = spell_value(attribute.default)
        keys |= more
        for key in ("opFile.value", "opInterface.value"):
            keys.setdefault(key, default_name(prototype.op_type))
        return cls(prototype.op_type, keys)

    def span_of(self, key: str) -> Span | None:
        """The line of a key, else the first of its group, else the section's."""
        if key in self.spans:
            return self.spans[key]
        return self._group_spans.get(key.partition(".")[0], self.span)

    @cached_property
    def _group_spans(self) -> dict[str, Span]:
        return {key.partition(".")[0]: span for key, span in reversed(list(self.spans.items()))}

    def items(self, key: str) -> list[str]:
        """A comma-separated value; empty if the key is absent."""
        text = self.keys.get(key, "")
        return [item.strip() for item in text.split(",")] if text.strip() else []

    def flag(self, group: str) -> bool | None:
        value = self.keys.get(f"{group}.flag")
        return None if value is None else value == "true"

    def groups(self, side: str) -> list[str]:
        """The `input` or `output` groups, in numerical order."""
        matches = (TENSOR_GROUP.match(key.partition(".")[0]) for key in self.keys)
        found = {match[0]: int(match[2]) for match in matches if match and match[1] == side}
        return sorted(found, key=found.__getitem__)

    @cached_property
    def is_aicpu(self) -> bool:
        """Whether the entry is for the AI CPU, in which case the rules on tensors do not apply."""
        return any(
            key.startswith("opInfo.") or (key.endswith(".type") and value.upper().startswith("DT_"))
            for key, value in self.keys.items()
        ) and not any(key.endswith(".dtype") for key in self.keys)

    @cached_property
    def value_groups(self) -> frozenset[str]:
        """The inputs whose data the tiling reads."""
        marked = (
            key for key, value in self.keys.items() if key.endswith(".valueDepend") and value != "ignore"
        )
        return frozenset(key.partition(".")[0] for key in marked)

    @property
    def op_file(self) -> str:
        return self.keys.get("opFile.value") or default_name(self.op_type)

    @property
    def op_interface(self) -> str:
        return self.keys.get("opInterface.value") or default_name(self.op_type)

    @property
    def function_name(self) -> str:
        """`opInterface` without the module that it may begin with, as in `leaky.leaky_relu`."""
        return self.op_interface.rpartition(".")[2]

    @cached_property
    def prototype(self) -> Prototype:
        inputs, outputs = (tuple(map(self._port, self.groups(side))) for side in ("input", "output"))
        return Prototype(self.op_type, inputs, outputs, tuple(map(self._attribute, self.items("attr.list"))))

    def _port(self, group: str) -> Port:
        presence = Presence.REQUIRED if self.is_aicpu else Presence(self.keys[f"{group}.paramType"])
        return Port(self.keys.get(f"{group}.name", group), presence)

    def _attribute(self, name: str) -> Attribute:
        type_, default = self.keys[f"attr_{name}.type"], self.keys.get(f"attr_{name}.defaultValue")
        return Attribute(
            name,
            type_,
            self.keys.get(f"attr_{name}.paramType") == "required",
            parse_value(default, type_) if default or (default == "" and type_ == "str") else None,
            parse_allowed(self.keys[f"attr_{name}.value"], type_),
        )

    def combinations(self, dynamic: bool = False) -> list[Combination]:
        """The listed combinations, for static or dynamic shapes. A format that is not listed is `ALL`."""
        sides = [[self._forms(group, dynamic) for group in self.groups(side)] for side in ("input", "output")]
        count = min((len(forms) for side in sides for forms in side), default=0)
        return [
            Combination(*(tuple(forms[index] for forms in side) for side in sides)) for index in range(count)
        ]

    def _forms(self, group: str, dynamic: bool) -> list[Form]:
        dtypes = self.items(f"{group}.dtype")
        static, unknown = self.items(f"{group}.format"), self.items(f"{group}.unknownshape_format")
        formats = (unknown or static if dynamic else static or unknown) or ["ALL"] * len(dtypes)
        return [Form(numpy_name(dtype), format_) for dtype, format_ in zip(dtypes, formats, strict=True)]
