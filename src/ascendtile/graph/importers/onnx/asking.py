"""How a rule asks for a value that planning needs, such as a shape that is given as an input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims

from ...graph import Graph
from ...nodes import Tensor, Value
from ...specialising import MAX_KNOWN_VALUES, ValuesNeeded
from .arrays import is_integer, type_of
from .emitting import Emitter


class Computed(Exception):
    """Planning needs a value that only kernels can compute. `key` names the request in each translation."""

    def __init__(self, key: str, value: Value) -> None:
        self.key, self.value = key, value


class Asker(Emitter):
    def __init__(self, graph: Graph, answers: Mapping[str, Any], weight_bytes: int) -> None:
        """`answers` has what earlier stages have computed, by the keys of the requests."""
        super().__init__(graph, weight_bytes)
        self._answers, self.answered = answers, set[str]()
        self.origins: dict[Tensor, frozenset[str | ir.Var]] = {}
        """For a value that could be folded: the inputs and the symbols that it is waiting for."""

    def known(self, operand: Any, what: str) -> Any:
        """An operand that planning needs, as an array. `what` must tell it from the node's other requests."""
        key = f"{what} of {self.site.name} at {'/'.join(map(str, self.site.path))}"
        if key in self._answers:
            operand = self._answers[key]
            self.answered.add(key)
        if isinstance(operand, Value):
            if (sizes := self._sizes_in(operand)) is not None:
                return sizes
            if operand.tensor in self.origins:
                raise ValuesNeeded(f"it needs the value of its {what}", self.origins[operand.tensor])
            raise Computed(key, operand)
        if np.size(operand) > MAX_KNOWN_VALUES:
            raise Error(Kind.UNSUPPORTED, f"its {what} must not hold more than {MAX_KNOWN_VALUES} values")
        return operand

    def elements(self, operand: Any, what: str) -> list[Any]:
        """The numbers or symbolic sizes of an operand or an attribute."""
        return [] if operand is None else list(np.asarray(self.known(operand, what), object).flat)

    def element(self, operand: Any, what: str) -> Any:
        return _only(self.elements(operand, what), what)

    def sizes(self, operand: Any, what: str) -> list[dims.Dim]:
        """The integers of an operand or an attribute, which may be symbolic."""
        if isinstance(operand, Value | np.ndarray) and not is_integer(operand):
            raise ValueError(f"its {what} must hold integers, not {type_of(operand)}")
        return self.elements(operand, what)

    def size(self, operand: Any, what: str) -> dims.Dim:
        return _only(self.sizes(operand, what), what)

    def numbers(self, operand: Any, what: str) -> list[Any]:
        listed = self.elements(operand, what)
        if symbols := ir.variables(tuple(listed)):
            raise ValuesNeeded(f"its {what} must not be symbolic", symbols)
        return listed

    def number(self, operand: Any, what: str) -> Any:
        return _only(self.numbers(operand, what), what)

    def axes(self, operand: Any, rank: int) -> list[int]:
        return [dims.axis_of(dims.fixed(it), rank) for it in self.sizes(operand, "axes")]


def _only(values: Sequence[Any], what: str) -> Any:
    if len(values) != 1:
        raise ValueError(f"its {what} must be one number, not {len(values)}")
    return values[0]
