"""Packs what `emulator/src/cann/operators/wire.h` reads, and decodes the JSON that it writes."""

import json
import struct
from collections.abc import Sequence
from typing import Any

from ascendtile.diagnostics import Span


def word(*values: int) -> bytes:
    return struct.pack(f"={len(values)}Q", *(value % 2**64 for value in values))


def words(values: Sequence[int]) -> bytes:
    return word(len(values), *values)


def text(value: str | bytes) -> bytes:
    data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return word(len(data)) + data


def decode(message: bytes) -> Any:
    return json.loads(message.decode(errors="surrogateescape"))


def span_of(site: Sequence[Any] | None) -> Span | None:
    return Span(site[0], site[1]) if site else None
