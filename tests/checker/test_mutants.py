"""Takes each flag pair and barrier out of clean kernels. A mutant that can go wrong must be reported.

Run with `-s` to see the counts.
"""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import tilelang
import tilelang.language as T

import ascendtile

SOURCE = (Path(__file__).parent / "synced_kernels.py").read_text()
HEADER, *BODIES = re.split(r"^(?=def )", SOURCE, flags=re.MULTILINE)
KERNELS = {re.match(r"def (\w+)", body)[1]: body for body in BODIES}
PASSES_OFF = {key: False for key in tilelang.PassConfigKey if key.name.startswith("TL_ASCEND")}
SEEDS = range(24)


def sync_of(line, number):
    """What a line's sync belongs to: the lines of one flag go together."""
    if found := re.search(r'T\.(?:set|wait)_flag\("(\w+)", "(\w+)"', line):
        return f"flag {found[1]} to {found[2]}"
    if found := re.search(r"T\.(?:set|wait)_cross_flag\(\D*(?:\d\", )?(\d)", line):
        return f"cross flag {found[1]}"
    return f"barrier at line {number}" if "barrier" in line else None


def with_mutants(name, folder):
    """One build serves all mutants: its first argument says which sync to leave out."""
    syncs, lines = [], []
    for number, line in enumerate(KERNELS[name].replace("(", "(skip: T.int32, ", 1).split("\n"), 1):
        if sync := sync_of(line, number):
            syncs += [sync] * (sync not in syncs)
            line = line.replace("T.", f"if skip != {syncs.index(sync)}: T.", 1)
        lines.append(line)
    path = folder / f"{name}.py"
    path.write_text(HEADER + "\n".join(lines))
    function = T.prim_func(runpy.run_path(str(path))[name])
    return tilelang.compile(function, pass_configs=PASSES_OFF), syncs


def run(kernel, skip, data_seed, **settings):
    rng, tensors = np.random.default_rng(data_seed), kernel.prim_func.kernel.params[1:]
    arrays = [rng.integers(-4, 5, tensor.shape).astype(tensor.dtype.name) for tensor in tensors]
    with ascendtile.checking(cce_auto_sync=False, **settings) as findings:
        kernel(skip, *arrays)
    return arrays[-1], findings


def changes(kernel, skip):
    """On-chip memory keeps the last run's values, so runs on the same data must not follow each other."""
    for seed in SEEDS:
        expected, _ = run(kernel, -1, seed)
        run(kernel, -1, seed + len(SEEDS))
        if not np.array_equal(run(kernel, skip, seed, schedule="random", seed=seed)[0], expected):
            return True
    return False


def missing_sync(sync, name):
    """The kind and pipes of the call that a mutant lacks. None for a full barrier, which stands for many."""
    if found := re.fullmatch(r"flag (\w+) to (\w+)", sync):
        return "set_flag", found[1], found[2]
    if found := re.fullmatch(r"cross flag (\d)", sync):
        return (
            "set_cross_flag",
            re.search(rf'set_cross_flag\("(\w+)", {found[1]}', KERNELS[name])[1].lower(),
            "s",
        )
    line = KERNELS[name].split("\n")[int(sync.split()[-1]) - 1]
    found = re.search(r'pipe_barrier\("(\w+)"', line)
    return found and ("barrier", found[1], found[1])


@pytest.mark.parametrize("name", KERNELS)
def test_the_first_report_asks_for_the_sync_that_is_missing(name, tmp_path):
    kernel, syncs = with_mutants(name, tmp_path)
    for skip, sync in enumerate(syncs):
        wanted, findings = missing_sync(sync, name), run(kernel, skip, 0)[1]
        if wanted and findings and (call := findings[0].fix[0]).kind != "sync_all":
            assert (call.kind, call.source.name.lower(), call.target.name.lower()) == wanted, findings[0]


@pytest.mark.parametrize("name", KERNELS)
def test_every_mutant_that_goes_wrong_is_reported(name, tmp_path):
    kernel, syncs = with_mutants(name, tmp_path)
    _, findings = run(kernel, -1, 0)
    assert not findings, findings[0]
    assert not changes(kernel, -1)

    changed = {sync for skip, sync in enumerate(syncs) if changes(kernel, skip)}
    reported = {
        sync for skip, sync in enumerate(syncs) if any(it.kind == "race" for it in run(kernel, skip, 0)[1])
    }
    print(f"\n{name}: {len(syncs)} mutants, {len(changed)} changed, {len(reported)} reported", end=" ")
    assert changed
    assert changed <= reported
