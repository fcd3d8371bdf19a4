"""Holds the emulator's C++ to its order of layers, by reading the `#include` lines."""

import graphlib
import re
from collections import defaultdict
from pathlib import PurePosixPath

from ascendtile.emulator import INCLUDE_DIR, SOURCE_DIR, header

# From the bottom up. A file may include only from its own part and from the layers below, so the parts of
# one layer know nothing of each other. A file belongs to the longest part that its path starts with.
LAYERS = (
    ("ascendtile/operand.h", "ascendtile/framework/architecture.h"),
    ("ascendtile/core.h", "ascendtile/host/launch.h"),
    (header.FILE_NAME, "text/"),
    ("machine/",),
    ("checker/", "timing/"),
    # The declarations of Ascend C's basic API, and the steps that all its calls share.
    ("ascendtile/framework",),
    ("values/",),
    ("ascendtile/vector", "ascendtile/cube"),
    ("ascendtile/registers", "ascendtile/simt"),
    ("instructions/",),
    ("ascendtile/tiling",),
    # An architecture: its opcodes and registers, the calls that both kinds of core share, and then its units.
    ("isa/basic/opcodes.h", "isa/basic/registers."),
    ("isa/basic/framework/",),
    ("isa/basic/vector/", "isa/basic/cube/"),
    ("isa/dav3510/registers/", "isa/dav3510/simt/"),
    ("ascendtile/library",),
    ("library/",),
    # The headers under CANN's own names, and CANN's host side.
    ("",),
    ("cann/host/",),
    ("cann/operators/",),
)
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


def read_includes():
    """Each (file, header) pair within the emulator, with both named as an `#include` names them."""
    texts = {header.FILE_NAME: header.render()} | {
        path.relative_to(root).as_posix(): path.read_text()
        for root in (INCLUDE_DIR, SOURCE_DIR)
        for path in root.rglob("*")
        if path.suffix in (".h", ".cpp")
    }
    return [
        (name, included)
        for name, text in sorted(texts.items())
        for included in INCLUDE.findall(text)
        if included in texts
    ]


def part_of(name):
    return max((part for part in LAYER_OF if name.startswith(part)), key=len)


def against_the_order(includes):
    return [
        f"{name} includes {included}"
        for name, included in includes
        if part_of(name) != part_of(included) and LAYER_OF[part_of(name)] <= LAYER_OF[part_of(included)]
    ]


def folder_of(name):
    """A header that only gathers others, such as `ascendtile/cube.h`, stands for itself."""
    folder = str(PurePosixPath(name).parent)
    return name if folder in (".", "ascendtile") else folder


def find_cycle(edges):
    graph = defaultdict(set)
    for start, end in edges:
        if start != end:
            graph[start].add(end)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_a_file_includes_only_from_the_layers_below():
    assert against_the_order(read_includes()) == []


def test_no_folders_include_each_other():
    assert find_cycle((folder_of(name), folder_of(included)) for name, included in read_includes()) is None


def test_no_headers_include_each_other():
    assert find_cycle(read_includes()) is None


def test_every_part_exists():
    assert {part_of(name) for pair in read_includes() for name in pair} == set(LAYER_OF)


def test_the_checks_find_faults():
    upward, sideways = ("machine/core.h", "checker/clock.h"), ("timing/timer.h", "checker/clock.h")
    assert len(against_the_order([upward, sideways, upward[::-1]])) == 2
    assert find_cycle([upward, upward[::-1]])
