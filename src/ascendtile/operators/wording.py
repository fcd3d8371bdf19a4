"""Users' names and numbers, as messages show them."""


def printable(text: str, limit: int = 120) -> str:
    """Text from a user's file, cut short and made safe for a terminal."""
    shown = text[:limit]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in shown)
    return shown + "..." * (len(text) > limit)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def node_title(name: str, op_type: str) -> str:
    return f"node `{printable(name)}` ({printable(op_type)})"
