"""Refuses the scalar code that BiSheng refuses in a device function.

The host's compiler has already expanded the templates, settled the types and folded the constants.
`gimple.py` and `llvm_ir.py` read what is left from its intermediate form.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span

from .device_code import DeviceCode


class NumberKind(Enum):
    UNSIGNED = auto()
    FLOAT = auto()
    DOUBLE = auto()
    OTHER = auto()


class Conversion(NamedTuple):
    """A conversion of a value that is not a constant."""

    span: Span
    source: NumberKind
    target: NumberKind


class DoubleUse(NamedTuple):
    """Arithmetic, a comparison or a conversion that takes a `double` from a variable or from memory."""

    span: Span
    variable: str


class FunctionCall(NamedTuple):
    span: Span
    symbol: str
    varies: tuple[bool, ...]
    """For each argument, whether it is not a constant."""


Operation = Conversion | DoubleUse | FunctionCall
WithoutCasts = Callable[[Collection[Span]], Iterable[Operation] | None]
"""Gives the operations that remain once these lines' casts are moved away, or None if that fails."""


class _Rule(NamedTuple):
    cause: str
    remedy: str


_UNSIGNED = _Rule(
    "cast between an unsigned integer and a floating-point type",
    "go through a signed integer, as in `float(int64_t(n))`",
)
_DOUBLE = _Rule("compute with `double`", "use `float`")
_SHORT_ARITHMETIC = _Rule(
    "do arithmetic on, or compare, `half` or `bfloat16_t`", "convert the operands to `float` first"
)
_BFLOAT_CAST = _Rule("cast to or from `bfloat16_t`", "use `AscendC::ToFloat` and `AscendC::ToBfloat16`")
_MATHS = _Rule(
    "call the C++ library's mathematical functions",
    "use the vector unit's call on a tensor; the scalar unit has only `sqrt`",
)

# Symbols as the compiler mangles them, for the types of `ascendtile/framework/scalars.h`.
_HALF, _BFLOAT = (rf"7Float16INS_\d+{name}FormatEE" for name in ("Half", "BFloat"))
_EITHER, _UNSIGNED_CODE = rf"(?:{_HALF}|{_BFLOAT})", "[htjmy]"
# Each pattern comes with the argument, if any, that must vary at run time. Otherwise the compiler folds the
# call.
_CALLS = tuple(
    (re.compile(rf"_ZNK?O?10ascendtile{pattern}"), argument, rule)
    for pattern, argument, rule in (
        (r"(?:pl|mi|ml|dv|lt|le|gt|ge|eq|ne)I.*7Float16", None, _SHORT_ARITHMETIC),
        (rf"(?:{_EITHER}|16ElementReferenceINS_{_EITHER}EE)(?:pL|mI|mL|dV)", None, _SHORT_ARITHMETIC),
        (rf"{_BFLOAT}cvf", 0, _BFLOAT_CAST),
        (rf"{_BFLOAT}C\d", 1, _BFLOAT_CAST),
        (rf"{_HALF}C\dI.*BFloatFormat", 1, _BFLOAT_CAST),
        (rf"{_HALF}C\dI{_UNSIGNED_CODE}", 1, _UNSIGNED),
        (rf"6TensorINS_{_BFLOAT}E[il]E8SetValueI[a-z]E", 2, _BFLOAT_CAST),
    )
)
_FOLDED_BY_CLANG = "Ua9enable_if"
_MATHS_SYMBOL = re.compile(
    r"(?:_ZSt\d+|llvm\.)?(?P<name>a?(?:sin|cos|tan)h?|atan2|exp(?:2|m1)?|log(?:2|10|1p)?|pow|sqrt|cbrt|hypot"
    r"|erfc?|[lt]gamma|fmod|remainder|floor|ceil|trunc|l{0,2}(?:round|rint)|nearbyint|ldexp|frexp)"
    r"(?:[fde]{0,2}|l|\.f\d+|I\w+)"
)


def check_scalar_code(
    operations: Iterable[Operation], device: DeviceCode, without_casts: WithoutCasts
) -> None:
    """Raise at the first line that breaks a rule."""
    broken = _count_broken(operations, device) if device.is_for_chip else Counter()
    # Only a cast is refused: Huawei's own examples divide a float by an unsigned integer.
    unsigned = {span for span, rule in broken if rule is _UNSIGNED}
    rest = without_casts(unsigned) if unsigned else None
    implicit = broken if rest is None else _count_broken(rest, device)
    for span, rule in sorted(broken, key=lambda pair: (pair[0].file, pair[0].line)):
        if rule is not _UNSIGNED or broken[span, rule] > implicit[span, rule]:
            cause = f"device code cannot {rule.cause}: the chip's compiler refuses it"
            raise Error(Kind.ILLEGAL, cause, span, remedy=rule.remedy)


def _count_broken(operations: Iterable[Operation], device: DeviceCode) -> Counter[tuple[Span, _Rule]]:
    """A thread lacks only `double`."""
    broken = ((it.span, rule) for it in operations if (rule := _broken_rule(it, device)))
    return Counter(
        (span, rule) for span, rule in broken if rule is _DOUBLE or span not in device.thread_lines
    )


def _broken_rule(operation: Operation, device: DeviceCode) -> _Rule | None:
    """A `double` counts only if the user asked for it, and not where a literal or `sqrt` brought it in."""
    line = device.lines[operation.span]
    match operation:
        case Conversion(_, source, target):
            pair = {source, target}
            if NumberKind.UNSIGNED in pair and pair & {NumberKind.FLOAT, NumberKind.DOUBLE}:
                return _UNSIGNED
            return _DOUBLE if target is NumberKind.DOUBLE and re.search(r"\bdouble\b", line) else None
        case DoubleUse(_, variable):
            deduced = variable and re.search(rf"\bauto {re.escape(variable)}\b", device.code)
            return _DOUBLE if not deduced and re.search(r"\bdouble\b", device.code) else None
        case FunctionCall():
            return _rule_for_call(operation, line)


def _rule_for_call(call: FunctionCall, line: str) -> _Rule | None:
    if _FOLDED_BY_CLANG in call.symbol:
        return None
    for pattern, argument, rule in _CALLS:
        if pattern.match(call.symbol) and (argument is None or any(call.varies[argument:][:1])):
            return rule
    maths = _MATHS_SYMBOL.fullmatch(call.symbol)
    if maths and any(call.varies) and (maths["name"] != "sqrt" or re.search(r"\bstd\s*::\s*sqrt", line)):
        return _MATHS
    return None
