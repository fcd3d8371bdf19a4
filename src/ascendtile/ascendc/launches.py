"""Rewrites `kernel<<<blocks, config, stream>>>(args)` as plain C++, keeping every line where it is."""

import re

_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_LAUNCH = re.compile(r"\b(\w+)<<<([^;]*?)>>>\((\s*\))?")


def rewrite_launches(source: str) -> str:
    code = _COMMENT_OR_LITERAL.sub(lambda found: " " * len(found[0]), source)
    for launch in reversed(list(_LAUNCH.finditer(code))):
        kernel = f"[](auto... args) {{ {launch[1]}(args...); }}"
        call = f"::ascendtile::Launcher({source[slice(*launch.span(2))]}).Run({kernel}{launch[3] or ', '}"
        source = source[: launch.start()] + call + source[launch.end() :]
    return source
