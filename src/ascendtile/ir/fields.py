"""The base class of nodes, and the marks that tell a traversal what each field of a node holds.

A field with no mark is an operand: every walk and rewrite looks into it. So a new node cannot be missed.
"""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any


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


def _marked(kind: Any, *marks: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.metadata in marks)


@cache
def child_fields(kind: Any) -> tuple[str, ...]:
    """The fields of a node class that a traversal looks into."""
    return _marked(kind, {}, INDEX, INTEGER, BLOCK)


@cache
def index_fields(kind: Any) -> tuple[str, ...]:
    return _marked(kind, INDEX)


@cache
def integer_fields(kind: Any) -> tuple[str, ...]:
    return _marked(kind, INDEX, INTEGER)


@cache
def block_fields(kind: Any) -> tuple[str, ...]:
    return _marked(kind, BLOCK)
