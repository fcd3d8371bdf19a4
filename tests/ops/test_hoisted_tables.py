"""Scratch that `hoist_tables` moves out of a loop, and scratch that it must leave there."""

import pytest
from ops_rig import build, case


def in_a_loop(*lines):
    return "\n        ".join(["for k in range(4):\n    for i, j in T.Parallel(8, 64):", *lines])


@pytest.fixture
def tiles(tile):
    return {name: tile((8, 64), "int32") for name in "oab"}


def test_a_temporary_that_a_branch_chooses_stays_in_the_loop(check, tiles):
    bodies = [
        ["o[i, j] = o[i, j] + (a[i, j] * 2 if k > 1 else b[i, j] * 3)"],
        ["o[i, j] = o[i, j] + (a[0, j] if k % 2 == 0 else b[0, j])"],
        ["v = T.alloc_var('int32', 1)", "if k > 1:", "    v = a[i, j]", "o[i, j] = o[i, j] + v"],
    ]
    check(case(in_a_loop(*lines), **tiles) for lines in bodies)


def test_a_table_that_only_one_branch_uses_is_built_once(check, tiles, tmp_path):
    cases = [case(in_a_loop("if k > 1:", "    o[i, j] = o[i, j] + j * j"), **tiles)]
    check(cases)
    remarks = build(cases, tmp_path)[1].artifact.lowered.remarks
    assert "hoist_tables" in [remark.source for remark in remarks]


def test_a_loop_with_no_iterations_divides_by_nothing(check, tiles):
    lines = [
        "for k in range(n):",
        "step = 100 // n",
        "for i, j in T.Parallel(8, 64):",
        "    o[i, j] += j * step",
    ]
    check([case("\n    ".join(lines), **tiles, n=0)])
