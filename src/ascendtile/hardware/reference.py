"""Writes the tables of the manual's page on chips: `python -m ascendtile.hardware.reference PAGE`."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .chips import CHIPS, DEFAULT_CHIP, Chip
from .costs import KIB, MIB
from .products import ELEMENTS, PRODUCT_ARCHS, TITLES, Product
from .support import SECTIONS, Signature, Support, every_type, rows

MARK = "<!-- `make format` writes the rest of this page from the records in `hardware`. -->\n"

# The 310P's Vector Core has no column, since it has what the AI Core has, less the cube's calls.
_COLUMNS = tuple(product for product in Product if product is not Product.A310P_VECTOR_CORE)
_HEADINGS = [TITLES[product] for product in _COLUMNS]
_ORDER = {element: place for place, element in enumerate(ELEMENTS)}
_MEMORIES = tuple(memory for memory, _ in DEFAULT_CHIP.memory_bytes)


def render(page: str) -> str:
    """The page, with all that follows `MARK` written again."""
    return page.partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in _lines())


def _lines() -> Iterator[str]:
    heading = ["Chips", "Architecture", "Cube cores", "Vector cores", "MHz", "L2, MiB"]
    heading += [" / ".join(map(str, _MEMORIES)) + ", KiB", "Assumed"]
    yield from _table("## Cores and memories", heading, _chip_rows())
    yield from _table("## Copy paths", ["Path", *_HEADINGS], _path_rows())
    for section in SECTIONS:
        calls = (_call_row(row) for row in rows() if row.section is section)
        yield from _table(f"## {section.title}", ["Calls", "Dtypes", *_HEADINGS], calls)


def _table(title: str, heading: Sequence[str], body: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from ("", title, "", f"| {' | '.join(heading)} |", "|" + "---|" * len(heading))
    yield from (f"| {' | '.join(cells)} |" for cells in body)


def _chip_rows() -> Iterator[list[str]]:
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for chip in CHIPS:
        alike[_figures(chip)].append(f"`{chip.name}`")
    return ([", ".join(names), *figures] for figures, names in alike.items())


def _figures(chip: Chip) -> tuple[str, ...]:
    numbers = chip.cube_cores, chip.vector_cores, chip.megahertz, int(chip.costs.l2_bytes // MIB)
    sizes = " / ".join(str(chip.capacity(memory) // KIB) for memory in _MEMORIES)
    assumed = dict.fromkeys("bandwidths" if it.endswith("_per_ns") else f"`{it}`" for it in chip.assumed)
    return f"`{chip.arch.name}`", *map(str, numbers), sizes, ", ".join(assumed)


def _path_rows() -> Iterator[list[str]]:
    archs = [PRODUCT_ARCHS[product] for product in _COLUMNS]
    for path in dict.fromkeys(path for arch in archs for path in arch.copy_pipes):
        yield [f"{path[0]} to {path[1]}", *(str(arch.copy_pipes.get(path, "no")) for arch in archs)]


def _call_row(row: Support) -> list[str]:
    """The dtypes that all the products with the call take, and then what each adds to those."""
    takes = {product: row.takes[product] for product in _COLUMNS if product in row.takes}
    common = frozenset.intersection(*takes.values())
    unlimited = {product for product in takes if takes[product] == every_type(product)}

    def cell(product: Product) -> str:
        if product not in takes:
            return "no"
        if product in unlimited:
            return "yes" if unlimited == set(takes) else "any dtype"
        return f"+ {_listed(takes[product] - common)}" if takes[product] - common else "yes"

    names = (name if " " in name else f"`{name}`" for name in row.names)
    return [", ".join(names), "" if unlimited == set(takes) else _listed(common), *map(cell, _COLUMNS)]


def _listed(signatures: frozenset[Signature]) -> str:
    results: dict[str, list[str]] = defaultdict(list)
    for *sources, result in sorted(signatures, key=lambda it: [_ORDER[element] for element in it]):
        results["×".join(sources)].append(result)  # noqa: RUF001
    return ", ".join(f"{key}→{'/'.join(it)}" if key else " ".join(it) for key, it in sorted(results.items()))


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(render(file.read_text(encoding="utf-8")), encoding="utf-8")
