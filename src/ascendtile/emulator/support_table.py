"""Writes the table of the calls that each product has, as `src/instructions/support.h` declares it.

It is a source file of its own, so that a change to the table compiles nothing else again.
"""

from collections.abc import Iterable
from functools import cache

from ascendtile.hardware import ARCHS, Core
from ascendtile.hardware.products import ELEMENTS, TITLES, Product, product_of
from ascendtile.hardware.support import Signature, every_type, rows

from .header import initialiser

FILE_NAME = "support_table.cpp"

_NUMBERS = {element: number for number, element in enumerate(ELEMENTS)}


@cache
def render() -> str:
    products = list(Product)
    mixed: list[int] = []

    @cache
    def takes(signatures: frozenset[Signature]) -> tuple[int, int, int]:
        first = len(mixed)
        mixed.extend(sorted(_packed(it) for it in signatures if len(it) > 1))
        return _alike(signatures), first, len(mixed)

    def call(name: str, is_high_level: bool, sets: Iterable[frozenset[Signature]]) -> str:
        return f"  {initialiser((name, is_high_level, tuple(map(takes, sets))))},"

    calls = [call("", False, map(every_type, products))]
    for row in rows():
        sets = [row.takes.get(product, frozenset()) for product in products]
        calls += (call(name, row.section.is_high_level, sets) for name in row.names)
    of_cores = tuple(
        tuple(products.index(product_of(a, core)) for core in (None, Core.VECTOR)) for a in ARCHS
    )
    return "\n".join(
        [
            "// Written by `ascendtile/emulator/support_table.py`.",
            '#include "instructions/support.h"',
            "namespace ascendtile {",
            f"static_assert(kDTypeCount == {len(ELEMENTS)} && kProductCount == {len(products)});",
            f"const char* const kProductTitles[] = {initialiser(tuple(TITLES[it] for it in products))};",
            f"const uint8_t kProductOfCore[][kCoreKindCount] = {initialiser(of_cores)};",
            "const CallSupport kCalls[] = {",
            *calls,
            "};",
            f"const int kCallCount = {len(calls)};",
            f"const uint32_t kMixedSignatures[] = {initialiser(tuple(mixed))};",
            "}\n",
        ]
    )


def _alike(signatures: frozenset[Signature]) -> int:
    return sum(1 << _NUMBERS[it[0]] for it in signatures if len(it) == 1)


def _packed(signature: Signature) -> int:
    """As `Signature::Packed`."""
    return int.from_bytes(bytes([len(signature), *(_NUMBERS[element] for element in signature)]))
