"""Lets a call of the API be a function pointer or a template argument, as in `Apply<float, Exp>(x)`.

Our declaration of each call ends with a parameter for the caller's line, so its type is not CANN's. A call
that a source names without calling it therefore gains forwarders. A forwarder takes its result and its
parameters from the pointer's type, so a plain call, which cannot deduce a result, never chooses one.
It finds its caller's line in a note that `instrumentation.py` leaves after the call.
"""

import re

from .scanning import Source

FORWARDER = "9Forwarded"
"""Part of each forwarder's symbol."""

_VALUE = re.compile(r"([A-Z](?<!\w.)\w*)(?=\s*(?:<[\w\s:,]*>\s*)?[,>);}:](?!:))")
_CALL = re.compile(r"inline [\w:<>, &*]*?\b([A-Z]\w*)\s*\((?:[^;{}]|\{\})*?::ascendtile::Site::Here")
_FIRST_DECLARATION = re.compile(r"namespace ascendtile \{")
# The template arguments that a user gives: some types, and then some values.
_TYPES = ("", "T", "TU", "TUV")
_TAG = "::ascendtile::Forwarded"


def forward_call_values(source: Source) -> None:
    named = set(_VALUE.findall(source.code))
    start = _FIRST_DECLARATION.search(source.text)
    if not (named and start):
        return
    forms = [(name, types) for name in sorted(named & set(_CALL.findall(source.text))) for types in _TYPES]
    if not forms:
        return
    declared = " ".join(f"{_head(name, types, f' = {_TAG}')};" for name, types in forms)
    source.insert(
        start.start(), f"namespace ascendtile {{ struct Forwarded; }} namespace AscendC {{ {declared} }} "
    )
    # At the end of the unit, every overload of the call has been declared.
    defined = "\n".join(f"{_head(name, types)} {_body(name, types)}" for name, types in forms)
    source.insert(len(source.text), f'\n# 1 "<cann>/forwarders.h"\nnamespace AscendC {{\n{defined}\n}}\n')


def _head(name: str, types: str, default: str = "") -> str:
    given = "".join(f"typename {it}, " for it in types)
    template = f"template <{given}auto... values, typename Result, typename... Args, typename Tag{default}>"
    return f"{template} __attribute__((noinline, unused)) Result {name}(Args... args)"


def _body(name: str, types: str) -> str:
    pin = "const ::ascendtile::CallerScope caller(::ascendtile::SiteOfCall(__builtin_return_address(0)));"
    explicit = f"return AscendC::{name}<{''.join(f'{it}, ' for it in types)}values...>(args...);"
    if types:
        return f"{{ {pin} {explicit} }}"
    deduced = f"return AscendC::{name}(args...);"
    return f"{{ {pin} if constexpr (sizeof...(values) > 0) {explicit} else {deduced} }}"
