"""Answers which products have a call, and in which dtypes, from the tables of `calls.py`."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from . import calls
from .arch import Arch
from .dtypes import F32, I32, DType
from .products import ELEMENTS, PRODUCT_ARCHS, TITLES, Product, elements_of, product_of

Signature = tuple[str, ...]
"""The short names of a call's dtypes, its result's last. If they are all alike, there is just one."""

_SHORT_NAMES = {name: short for short, name in ELEMENTS.items()}


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    table: calls.Table
    is_high_level: bool = False
    """The two levels of the API use some of the same names."""
    needs_cube: bool = False


SECTIONS = (
    Section("Copies", calls.COPIES),
    Section("Arithmetic", calls.ARITHMETIC),
    Section("Conversions", calls.CONVERSIONS),
    Section("Reductions and sorts", calls.REDUCTIONS),
    Section("Fills and rearrangements", calls.REARRANGEMENTS),
    Section("The cube unit", calls.CUBE, needs_cube=True),
    Section("Sync and the scalar unit", calls.SYSTEM),
    Section("High-level functions", calls.FUNCTIONS, is_high_level=True),
    Section("Other high-level calls", calls.ROUTINES, is_high_level=True),
    Section("The Matmul object", calls.MATMUL, is_high_level=True, needs_cube=True),
)


@dataclass(frozen=True, slots=True)
class Support:
    """One row of a table."""

    names: tuple[str, ...]
    section: Section
    takes: Mapping[Product, frozenset[Signature]]
    """What each product that has these calls takes."""


def signature(*elements: str) -> Signature:
    return elements[:1] if len(set(elements)) == 1 else elements


@cache
def every_type(product: Product) -> frozenset[Signature]:
    return frozenset((element,) for element in elements_of(product))


def _parse(word: str) -> Iterator[Signature]:
    operands = [operand.split("/") for operand in re.split("[*>]", word)]
    for elements in itertools.product(*operands):
        assert set(elements) <= set(ELEMENTS), f"{word} has an unknown dtype"
        yield signature(*elements)


@cache
def _signatures(text: str, product: Product) -> frozenset[Signature]:
    if text == "any":
        return every_type(product)
    return frozenset(
        it for word in text.split() for it in _parse(word) if elements_of(product).issuperset(it)
    )


def _row(section: Section, names: str) -> Support:
    entry = section.table[names]
    takes: dict[Product, frozenset[Signature]] = {}
    for products, text in ({entry: "any"} if isinstance(entry, Product) else entry).items():
        for product in products:
            takes[product] = takes.get(product, frozenset()) | _signatures(text, product)
    if section.needs_cube:
        takes.pop(Product.A310P_VECTOR_CORE, None)
    return Support(tuple(names.split(", ")), section, takes)


@cache
def rows() -> tuple[Support, ...]:
    return tuple(_row(section, names) for section in SECTIONS for names in section.table)


@cache
def _by_name() -> Mapping[tuple[str, bool], Support]:
    return {(name, row.section.is_high_level): row for row in rows() for name in row.names}


def supports(arch: Arch, call: str, *dtypes: DType, high_level: bool = False) -> bool:
    """Whether an architecture has a call or a form, and takes these dtypes in it.

    Give one dtype, or the source's and the result's, or those of a matrix product's factors and result.
    """
    product, row = product_of(arch), _by_name().get((call, high_level))
    elements = [_SHORT_NAMES[dtype.name.removesuffix("fn")] for dtype in dtypes]
    if row is None:
        return elements_of(product).issuperset(elements)
    return product in row.takes and (not dtypes or signature(*elements) in row.takes[product])


def multiplies(arch: Arch, dtype: DType) -> bool:
    """Whether the cube unit takes two matrices of this dtype."""
    return supports(arch, "Mmad", dtype, dtype, F32 if dtype.is_float else I32)


def those_with(call: str, *dtypes: DType) -> str:
    """Names the products that have a call, such as "the Ascend 950 or the Ascend 310B"."""
    archs = dict.fromkeys(it for it in PRODUCT_ARCHS.values() if supports(it, call, *dtypes))
    return " or ".join(f"the {TITLES[product_of(it)]}" for it in archs) or "other dtypes"
