"""Users' names and numbers, as messages show them."""

import difflib
from collections.abc import Iterable, Sequence

from .text import printable

__all__ = ["count", "did_you_mean", "first_few", "nearest", "node_title", "plural", "printable"]


def plural(number: int, noun: str, irregular: str = "") -> str:
    """The form of `noun` that goes with `number`."""
    return noun if number == 1 else irregular or f"{noun}s"


def count(number: int, noun: str, irregular: str = "") -> str:
    """Such as `1 block` or `2,048 blocks`."""
    return f"{number:,} {plural(number, noun, irregular)}"


def first_few(items: Sequence[str], most: int = 3) -> str:
    """Such as `a, b, c, ...`."""
    return ", ".join([*items[:most], "..."] if len(items) > most else items)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that is most like `word`, ignoring case. With a `cutoff` of 0, any word is near."""
    by_lower_case = {each.lower(): each for each in known}
    found = difflib.get_close_matches(word[:64].lower(), by_lower_case, 1, cutoff)
    return by_lower_case[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str], form: str = "`{}`", cutoff: float = 0.6) -> str:
    """The remedy for a misspelt word, with the nearest word in `form`. It is empty if no word is near."""
    like = nearest(word, known, cutoff)
    return f"did you mean {form.format(like)}?" if like else ""


def node_title(name: str, op_type: str) -> str:
    return f"node `{printable(name)}` ({printable(op_type)})"
