"""The condition of an `if`: true, false, or None where only a real build could tell."""

import operator
import os
import re
from collections.abc import Sequence

from .syntax import Argument
from .words import Variables, is_doubtful, is_false, items, look_up

Truth = bool | None

_PATH_TESTS = {"EXISTS": os.path.exists, "IS_DIRECTORY": os.path.isdir, "IS_ABSOLUTE": os.path.isabs}
_OTHER_TESTS = ("COMMAND", "TARGET", "POLICY", "TEST", "IS_SYMLINK")
_ORDERS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?")


def truth(words: Sequence[Argument], variables: Variables) -> Truth:
    condition = _Condition(list(words), variables)
    try:
        answer = condition.joined() if words else False
    except (IndexError, re.error, RecursionError):
        return None
    return None if condition.left else answer


class _Condition:
    def __init__(self, words: list[Argument], variables: Variables) -> None:
        self.left, self._variables = words, variables

    def joined(self) -> Truth:
        """As in CMake, AND binds no tighter than OR."""
        answer = self._term()
        while word := self._take("AND", "OR"):
            decisive, pair = word == "OR", (answer, self._term())
            answer = decisive if decisive in pair else None if None in pair else not decisive
        return answer

    def _take(self, *keywords: str) -> str:
        is_next = self.left and self.left[0].form == "bare" and self.left[0].text in keywords
        return self.left.pop(0).text if is_next else ""

    def _term(self) -> Truth:
        if self._take("NOT"):
            return None if (answer := self._term()) is None else not answer
        if self._take("("):
            answer = self.joined()
            return answer if self._take(")") else None
        if test := self._take("DEFINED", *_PATH_TESTS, *_OTHER_TESTS):
            return self._test(test, self.left.pop(0).text)
        first = self.left.pop(0)
        if self.left and self.left[0].text not in ("AND", "OR", ")"):
            return self._compare(first, self.left.pop(0).text, self.left.pop(0))
        return self._single(first)

    def _test(self, test: str, operand: str) -> Truth:
        if is_doubtful(operand) or test in _OTHER_TESTS:
            return None
        if test in _PATH_TESTS:
            return _PATH_TESTS[test](operand)
        if operand.startswith("ENV{"):
            return operand[4:-1] in os.environ
        value = look_up(operand.removeprefix("CACHE{").removesuffix("}"), self._variables)
        return None if is_doubtful(value or "") else value is not None

    def _single(self, word: Argument) -> Truth:
        if _NUMBER.fullmatch(word.text):
            return float(word.text) != 0
        if word.text.upper() in ("ON", "YES", "TRUE", "Y"):
            return True
        value = look_up(word.text, self._variables) if word.form == "bare" else None
        return None if is_doubtful(word.text + (value or "")) else not is_false(value or "")

    def _operand(self, word: Argument) -> str:
        value = look_up(word.text, self._variables) if word.form == "bare" else None
        return word.text if value is None else value

    def _compare(self, first: Argument, relation: str, second: Argument) -> Truth:
        left = self._operand(first)
        right = second.text if relation == "MATCHES" else self._operand(second)
        if is_doubtful(left + right):
            return None
        if relation == "MATCHES":
            return bool(re.search(right, left))
        if relation == "IN_LIST":
            return second.text in self._variables and left in items(right)
        if not (order := _ORDERS.get(relation.removeprefix("STR").removeprefix("VERSION_"))):
            return None
        if relation.startswith("STR"):
            return bool(order(left, right))
        if relation.startswith("VERSION_"):
            return bool(order(_version(left), _version(right)))
        return bool(_NUMBER.fullmatch(left) and _NUMBER.fullmatch(right) and order(float(left), float(right)))


def _version(text: str) -> list[float]:
    return [*map(float, re.findall(r"\d+", text)), 0, 0, 0, 0][:4]
