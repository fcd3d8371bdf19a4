"""The checker against slow, byte-by-byte references, on random instruction streams."""

import random
from itertools import combinations

import numpy as np
import pytest
from checker_rig import check
from checker_streams import GM_WORDS, UB_WORDS, Generator, interpreter

BLOCKS = 2


def run(ops, blocks, **options):
    table = np.zeros((len(ops) + 1, 16), np.int32)
    for row, op in zip(table, ops, strict=False):
        row[: 3 + len(op.arguments)] = [op.code, op.block, op.core, *op.arguments]
    gm = {name: np.arange(GM_WORDS, dtype=np.int32) for name in "gh"}
    return check(interpreter(), {"table": table, **gm}, blocks, cce_auto_sync=False, **options)


def waits_for(ops):
    """The rules of docs/checking/ordering.md: for each op, the ops that end before it starts, or fires.

    A scalar op "ends" when the next one may be issued; when its store lands is another matter.
    """
    direct = []
    for at, op in enumerate(ops):
        own = [index for index in range(at) if (ops[index].block, ops[index].core) == (op.block, op.core)]
        pipe = [index for index in own if ops[index].pipe == op.pipe]
        edges = {index for index in own if ops[index].pipe in ("S", "ALL")}
        edges |= {index for index in pipe if ops[index].kind in ("wait", "barrier")}
        if op.kind in ("set", "cross set", "barrier"):
            edges |= set(own if op.pipe == "ALL" else pipe)
        direct.append(edges | set(op.sets))
    return direct


def closure(direct):
    before = []
    for edges in direct:
        known = set()
        for index in sorted(edges, reverse=True):
            if index not in known:
                known |= before[index] | {index}
        before.append(known)
    return before


def reference_races(ops):
    """Every pair of ops that overlap in some byte with nothing between them, and those bytes."""
    direct = waits_for(ops)
    before = closure(direct)
    within = closure(
        [
            edges - set(op.sets if op.kind == "cross wait" else ())
            for edges, op in zip(direct, ops, strict=True)
        ]
    )

    def ordered(first, second):
        a, b = ops[first], ops[second]
        if not (a.pipe == "S" and a.writes and b.pipe != "S" and a.agent[:2] == b.agent[:2]):
            return first in before[second]
        waits = [ops[index].sets[0] for index in within[second] if ops[index].kind == "wait"]
        landings = [index for index in waits if ops[index].pipe == "S"]
        landings += [index for index in within[second] if ops[index].pipe == "ALL"]
        return any(index > first for index in landings)

    races = {}
    for (first, a), (second, b) in combinations([(at, op) for at, op in enumerate(ops) if op.touched], 2):
        shared = a.writes & (b.reads | b.writes | b.adds) | b.writes & (a.reads | a.adds)
        shared |= a.adds & b.reads | a.reads & b.adds
        if shared and not ordered(first, second):
            races[first, second] = shared
    return races


def stands_for(ops, reported, race, byte):
    """Of a pipe's accesses to one byte, the checker keeps only the last."""
    for kept, replaced in (race, race[::-1]):
        for one, other in (reported, reported[::-1]):
            op = ops[other]
            if one == kept and op.agent == ops[replaced].agent and byte in op.touched:
                return True
    return False


@pytest.mark.parametrize("schedule", ["ordered", "random"])
def test_races_agree_with_the_reference(schedule):
    racy = clean = 0
    for seed in range(120):
        rng = random.Random(seed)
        cores = rng.sample([(block, core) for block in range(BLOCKS) for core in range(3)], rng.randint(1, 4))
        ops = Generator(rng, BLOCKS).stream(cores, rng.choice([6, 15, 30]), sync=rng.choice([0.3, 0.6, 0.85]))
        expected = reference_races(ops)
        findings = run(ops, BLOCKS, schedule=schedule, seed=seed)
        found = {
            tuple(sorted(it.span.line for it in finding.accesses))
            for finding in findings
            if finding.topic in ("race", "cores")
        }
        assert found <= set(expected), seed
        for race, shared in expected.items():
            rivals = [pair for pair in found if set(pair) & set(race)]
            assert all(any(stands_for(ops, pair, race, byte) for pair in rivals) for byte in shared), (
                seed,
                race,
            )
        racy, clean = racy + bool(expected), clean + (not expected)
    assert min(racy, clean) > 10


def reference_undefined(ops):
    """The ops by which a byte that nothing wrote reaches the scalar pipe or the output `g`."""
    undefined = {((0, 0, "UB"), byte) for byte in range(4 * UB_WORDS)}
    undefined |= {(name, byte) for name in "gh" for byte in range(4 * GM_WORDS)}
    reported = set()
    for at, op in enumerate(ops):
        tainted = {to for to, sources in op.flow.items() if not undefined.isdisjoint(sources)}
        escaped = {byte for byte in tainted if byte[0] == "g"}
        if escaped or (op.pipe == "S" and op.reads & undefined):
            reported.add(at)
        undefined = undefined - set(op.flow) | tainted - escaped
    return reported


def test_undefined_values_agree_with_the_reference():
    reports = 0
    for seed in range(60):
        generator = Generator(random.Random(seed), 1)
        ops = generator.barrier_stream(40)
        findings = [it for it in run(ops, 1, outputs=["g"], workspaces=["h"]) if it.topic != "cache"]
        assert {finding.kind.value for finding in findings} <= {"uninitialised"}
        assert {finding.span.line for finding in findings} == reference_undefined(ops), seed
        reports += len(findings)
    assert reports > 60
