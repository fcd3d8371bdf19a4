"""Lets device code take a remainder by zero, at which an x86 host would trap.

CATLASS computes `start % count` for a next tile that may not exist, and does not use the result. Whatever
quotient a chip makes up, the remainder is the dividend. Only Clang's intermediate form can be edited so.
"""

import re

NOTICE = "ascendtile_remainder_by_zero"
"""The emulator's function that warns of one. `instrumentation.py` passes it the user's line."""

_REMAINDER = re.compile(r" = ([us]rem) (i32|i64) ([^,\s]+), (%[^,\s]+)(?=, !dbg )")
_GUARDED = """
define internal {type} @ascendtile.{op}.{type}({type} %a, {type} %b) alwaysinline nounwind {{
  %is_zero = icmp eq {type} %b, 0
  br i1 %is_zero, label %zero, label %other
zero:
  call void @{notice}() nomerge
  ret {type} %a
other:
  %result = {op} {type} %a, %b
  ret {type} %result
}}
"""


def guard_remainders(module: str) -> str:
    forms = sorted({(op, kind) for op, kind, _, _ in _REMAINDER.findall(module)})
    if not forms:
        return module
    guarded = "".join(_GUARDED.format(op=op, type=kind, notice=NOTICE) for op, kind in forms)
    calls = _REMAINDER.sub(r" = call \2 @ascendtile.\1.\2(\2 \3, \2 \4)", module)
    return f"{calls}{guarded}declare void @{NOTICE}() nounwind cold\n"
