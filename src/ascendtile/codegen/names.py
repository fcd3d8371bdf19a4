"""C++ identifiers and literals for the user's names and text."""

import re
from collections.abc import Hashable

from .helpers import HELPERS

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
constexpr const_cast continue decltype default delete do double dynamic_cast else enum explicit export
extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires return short signed sizeof
static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_IN_HEADERS = """
assert errno linux unix stdin stdout stderr likely unlikely offsetof major minor half block_idx block_num
g_coreType AscendC std aclrtStream NULL EOF NAN INFINITY BUFSIZ CHAR_BIT ASSERT CTRL VA0 VA1 VA2 VA3 VA4 VA5
VA6 VA7
"""
_OURS = "ascendtile call stream pipe params"
_RESERVED = frozenset([*_KEYWORDS.split(), *_IN_HEADERS.split(), *_OURS.split(), *HELPERS])
# Names that headers may define as macros or types, and those that C++ keeps for itself.
_RISKY = re.compile(
    r"_|ascend_|.*_t$|.*__|(ASCEND|ACL|GM_|UB_|PIPE_|KERNEL_|TILING_|GET_|REGISTER_|EVENT_|M_[A-Z1-9]{2})"
)


class Namer:
    """Gives each thing a name that nothing else in reach has."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._taken: set[str] = set(_RESERVED)

    def __getitem__(self, thing: Hashable) -> str:
        return self._names[thing]

    def __contains__(self, thing: Hashable) -> bool:
        return thing in self._names

    def declare(self, thing: Hashable, wanted: str) -> str:
        base = identifier(wanted)
        name, count = base, 0
        while name in self._taken:
            count += 1
            name = f"{base}_{count}"
        self._taken.add(name)
        self._names[thing] = name
        return name

    def scope(self) -> "Namer":
        inner = Namer()
        inner._names, inner._taken = dict(self._names), set(self._taken)
        return inner


def identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
    return f"v{name.replace('_', '')}" if not name or name[0].isdigit() or _RISKY.match(name) else name


def string_literal(text: str) -> str:
    escapes = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\", "?": "\\?"}
    characters = map(chr, text.encode(errors="replace"))
    escaped = "".join(escapes.get(c) or (c if " " <= c <= "~" else f"\\{ord(c):03o}") for c in characters)
    return f'"{escaped}"'


def comment(text: str) -> str:
    """A one-line comment. It ends in no backslash or trigraph, which would continue it on the next line."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "// " + printable.rstrip("\\/? ")
