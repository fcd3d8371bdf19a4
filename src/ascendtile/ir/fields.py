"""The base class of nodes, and the marks that tell a traversal what each field of a node holds.

A field with no mark is an operand: every walk and rewrite looks into it. So a new node cannot be missed.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache


class Node:
    """Anything that a traversal looks into."""

    __slots__ = ()


ATTRIBUTE = {"holds": "attribute"}
"""A fact about the node, such as its dtype. Traversals skip it."""
INDEX = {"holds": "index"}
"""A position or a size in a buffer, or a tuple of them. A constant is kept as a Python int."""
INTEGER = {"holds": "integer"}
"""Any other integer that is kept as a Python int when it is constant, such as a trip count."""
BLOCK = {"holds": "block"}
"""Nested statements."""


def _marked(*marks: Mapping[str, str]) -> Callable[[type], tuple[str, ...]]:
    """A function from a node class to the names of its fields that have one of these marks."""
    return cache(lambda kind: tuple(field.name for field in fields(kind) if field.metadata in marks))


child_fields = _marked({}, INDEX, INTEGER, BLOCK)
"""The fields that a traversal looks into."""
index_fields = _marked(INDEX)
integer_fields = _marked(INDEX, INTEGER)
block_fields = _marked(BLOCK)
