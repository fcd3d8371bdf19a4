"""Users' names and numbers, as messages show them."""

from .text import printable

__all__ = ["count", "node_title", "printable"]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def node_title(name: str, op_type: str) -> str:
    return f"node `{printable(name)}` ({printable(op_type)})"
