"""The tests of an operator's kernel, which are written for CANN's CPU debugger."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascendtile.cc.building import build
from ascendtile.cc.options import parse_options
from ascendtile.diagnostics.reading import read_code
from ascendtile.hardware.names import find_soc
from ascendtile.opdef.info.naming import ascendc_name
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.host_side import alias_folder
from ascendtile.toolchain.sources.scanning import literal

from .. import codes, tiling_structs
from ..cmake import Command, read_member_commands
from ..host import Host
from ..includes import follow_includes, forwarding_folder
from ..sources import HostSources
from .host_tests import with_host_side
from .layout import Layout
from .running import TestProgram

_SWITCHES = {"UT_TEST_ALL": "ON", "OP_KERNEL_UT": "ON"}
_HOST_HEADER = re.compile(r'#\s*include\s*["<](?:(?:exe_)?graph/|register/|tiling/tiling_api|\w+_builder\.h)')
_CALLS_TILING = re.compile(r"\b(?:OpImplRegistry|ExecuteTiling)\b")
# The build of `ops-nn` gives this one header to the tests of every operator in `foreach`.
_FOREACH_TILING = "foreach_abs/tests/ut/op_kernel/foreach_abs_tiling_def.h"


def build_kernel_tests(layout: Layout) -> TestProgram:
    sources, tree, tests = layout.sources, layout.sources.tree, layout.test_files("op_kernel")
    kernel = sources.kernel_file(sources.root.name, layout.kernel_stem, layout.soc, None)
    folders = [*layout.include_folders("op_kernel"), sources.kernel_folder, *tree.host_folders]
    header = _tiling_header(layout, kernel)
    reached = follow_includes(tests, folders).texts
    files = [*tests, *([] if kernel.resolve() in reached else [kernel])]
    located = follow_includes([*files, header], folders, tree.locate_for_kernel).located
    search = [f"-I{it}" for it in (*folders, forwarding_folder(located), alias_folder())]

    # A test may call the tiling function, through the same helpers as a test of the host side.
    if any(_CALLS_TILING.search(text) for text in reached.values()):
        host = with_host_side(layout, tests, folders)
    else:
        host = HostSources(tuple(layout.helpers_of(tests, folders)), lambda file: search)
    macros = ["-DKERNELUT=1", f'-DUT_SOC_VERSION="{layout.chip.name}"', *_options(layout)]
    archive = _archive(
        [_wrapped(file, header, folders) for file in files],
        [*search, *macros, f"--npu-soc={layout.chip.name}"],
    )
    return TestProgram(layout, "op_kernel", host, archive)


def _options(layout: Layout) -> list[str]:
    """The macros of the test's `AddOpTestCase`. Of several, the one for this architecture counts."""
    root, folder = layout.sources.tree.root, layout.own("op_kernel")
    commands = read_member_commands(root, [folder, layout.sources.root], layout.soc, _SWITCHES)
    cases = [command for command in commands if re.fullmatch(r"addops?testcase", command.name.lower())]

    def fit(command: Command) -> tuple[bool, bool]:
        socs = [
            soc
            for name in re.findall(r"\bascend\w+", " ".join(command.words).lower())
            if (soc := find_soc(name))
        ]
        return any(it.name == layout.soc for it in socs), any(
            it.chip and it.chip.arch is layout.chip.arch for it in socs
        )

    words = max(cases, key=fit).words if cases else ()
    return [flag for word in words for flag in re.split(r"[\s;]+", word) if re.fullmatch(r"-[DU]\w.*", flag)]


def _tiling_header(layout: Layout, kernel: Path) -> Path:
    """What the repository's build puts in front of each source: the test's own header, or else CANN's."""
    operator, folder = layout.sources.root, layout.own("op_kernel")
    own = [folder / f"{operator.name}{suffix}" for suffix in ("_tiling_def.h", "_tiling.h")]
    if found := next((file for file in (*own, operator.parent / _FOREACH_TILING) if file.is_file()), None):
        return found
    described = Host(layout.sources.for_host(layout.soc), operator).describe()
    types = [record["type"] for record in described["operators"]]
    op_type = next((it for it in types if ascendc_name(it) == operator.name), types[0] if types else "")
    registered = tiling_structs.registered_for(op_type, described["tilings"])
    default = next((it["struct"]["name"] for it in registered if it["operator"] == op_type), None)
    lines = ["#pragma once", '#include "kernel_tiling/kernel_tiling.h"']
    if default and "REGISTER_TILING_DEFAULT" not in read_code(kernel):
        lines += [f"#define ASCENDTILE_DEFAULT_TILING {default}", tiling_structs.declare(registered)]
    return disk.saved_text("test-headers", f"{operator.name}_tiling_data.h", "\n".join(lines) + "\n")


def _wrapped(file: Path, header: Path, folders: Sequence[Path]) -> Path:
    """`DT_FLOAT` and the like are macros in a kernel, but not where the host's names are used."""
    texts = follow_includes([file], folders).texts.values()
    is_host = file.name.startswith("test_") and any(map(_HOST_HEADER.search, texts))
    macros = "" if is_host else codes.macros()
    # The emulator's header comes first, so that the test's own tiling macros replace those in it.
    head = f"#include <kernel_operator.h>\n#include {literal(str(header))}\n"
    text = f"{head}{macros}#include {literal(str(file))}\n"
    return disk.saved_text("test-entries", file.name, text)


def _archive(files: Sequence[Path], flags: Sequence[str]) -> Path:
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as scratch:
        made = Path(scratch, "tests.a")
        build(
            parse_options(
                [*map(str, files), *flags, "-xasc", "--run-mode=cpu", "-O0", "-lib", "-o", str(made)]
            )
        )
        data = made.read_bytes()

    def keep(folder: Path) -> None:
        (folder / made.name).write_bytes(data)

    return disk.fetch("test-archives", disk.digest(data), keep) / made.name
