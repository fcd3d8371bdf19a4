"""The scalar pipe's data cache. A report is at `// here`, and its notes are at `// other`."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from checker_rig import PRELUDE, check
from harness import snippet


class Case(NamedTuple):
    says: str
    body: str
    blocks: int = 2
    is_undefined: bool = True


CALLS = """
#define FLUSH(tensor) DataCacheCleanAndInvalid<int, CacheLine::SINGLE_CACHE_LINE>(tensor)
#define FLUSH_ALL(target) DataCacheCleanAndInvalid<int, CacheLine::ENTIRE_DATA_CACHE, DcciDst::target>(g)
"""
# `u` holds sevens, and `v` is free.
TENSORS = """
auto u = Ub<int>(0, 64), v = Ub<int>(256, 64);
const int block = GetBlockIdx();
Duplicate(u, 7, 64); Sync();
"""
STAYS, STALE, WIPES = "may stay in this core's data cache", "may be stale", "written back whole"

# fmt: off
FAULTY = {
    "a store that another core reads": Case(STAYS, """
        if (block == 0) g.SetValue(3, 1);  // here
        if (safe) FLUSH(g);
        SyncAll();
        if (block == 1) g.GetValue(3);  // other"""),
    "a store that the core's own copy reads": Case(STAYS, """
        g.SetValue(20, 1);  // here
        FLUSH(g[safe ? 16 : 0]); Sync();
        DataCopy(v, g, 32);  // other""", blocks=1),
    "a flush by the reader alone": Case(STAYS, """
        g.SetValue(16 * block, 1);  // here
        if (safe) FLUSH_ALL(CACHELINE_OUT);
        SyncAll();
        FLUSH(g[16 * !block]); g.GetValue(16 * !block);  // other"""),
    "a flush after the sync": Case(STAYS, """
        if (block == 0) g.SetValue(0, 1);  // here
        if (safe) FLUSH(g);
        SyncAll(); FLUSH(g);
        if (block == 1) DataCopy(v, g, 8);  // other"""),
    "a flush towards UB": Case(STAYS, """
        g.SetValue(0, 1);  // here
        if (safe) FLUSH_ALL(CACHELINE_ALL); else FLUSH_ALL(CACHELINE_UB);
        DataCopy(v, g, 8);  // other""", blocks=1),
    "a barrier in place of a flush": Case(STAYS, """
        g.SetValue(0, 1);  // here
        if (safe) dcci(g_, SINGLE_CACHE_LINE);
        DataSyncBarrier<MemDsbT::ALL>();
        ReadGmByPassDCache(g_);  // other""", blocks=1),
    "zeros for an atomic add": Case(STAYS, """
        if (block == 0) safe ? WriteGmByPassDCache(g_, 0) : g.SetValue(0, 0);  // here
        SyncAll(); SetAtomicAdd<int>();
        if (block == 1) DataCopy(g, u, 8);  // other
        SetAtomicNone();"""),
    "data behind a signal": Case(STAYS, """
        if (block == 0) g.SetValue(16, 5);  // here
        if (block == 0) { if (safe) FLUSH(g[16]); WriteGmByPassDCache(g_, 1); FLUSH(g[16]); return; }
        while (!ReadGmByPassDCache(g_)) continue;
        g.GetValue(16);  // other"""),
    "a signal whose sender waits for the answer": Case(STAYS, """
        if (block == 0) g.SetValue(0, 1);  // here
        if (block == 0) { if (safe) FLUSH(g); while (!ReadGmByPassDCache(g_ + 16)) continue; return; }
        while (!ReadGmByPassDCache(g_)) continue;  // other
        WriteGmByPassDCache(g_ + 16, 1);"""),
    "a signal that the kernel's end flushes": Case("until that core ends", """
        if (block == 0) { g.SetValue(0, 1); if (safe) FLUSH(g); return; }  // here
        while (!ReadGmByPassDCache(g_)) continue;  // other""", is_undefined=False),

    "a second read after a copy": Case(STALE, """
        g.GetValue(0); Sync();  // other
        DataCopy(g, u, 8); Sync();  // other
        if (safe) FLUSH(g);
        g.GetValue(0);  // here""", blocks=1),
    "a neighbour that came in with the line": Case(STALE, """
        if (block == 0) g.GetValue(safe ? 16 : 0);  // other
        if (block == 1) DataCopy(g[8], u, 8);  // other
        SyncAll();
        if (block == 0) g.GetValue(8);  // here"""),
    "a flush by the writer alone": Case(STALE, """
        if (block == 0) g.GetValue(0);  // other
        SyncAll();
        if (block == 1) { g.SetValue(0, 1); FLUSH(g); }  // other
        SyncAll();
        if (block == 0) safe ? ReadGmByPassDCache(g_) : g.GetValue(0);  // here"""),
    "a line that was preloaded": Case(STALE, """
        GlobalTensor<uint64_t> words; words.SetGlobalBuffer((uint64_t*)g_);
        DataCachePreload(words, int64_t(safe ? 0 : 64));  // other
        DataCopy(g[16], u, 8); Sync();  // other
        g.GetValue(16);  // here""", blocks=1),
    "a loop that waits on its own cache": Case(STALE, """
        if (block == 0) { WriteGmByPassDCache(g_, 1); return; }  // other
        while (!g.GetValue(0)) if (safe) FLUSH(g);  // here"""),
    "a store round the cache": Case(STALE, """
        for (int iter = 0; iter < 3; ++iter) {
          if (safe) FLUSH(g);
          const int count = g.GetValue(0);  // here
          WriteGmByPassDCache(g_, count + 1);  // other
        }""", blocks=1),

    "a copy over a dirty line": Case(WIPES, """
        g.SetValue(0, 1);  // here
        if (safe) FLUSH(g);
        Sync(); DataCopy(g[8], u, 8);  // other""", blocks=1),
    "a copy over the stored element": Case(WIPES, """
        if (block == 0) g.SetValue(2, 1);  // here
        if (safe) FLUSH(g);
        SyncAll();
        if (block == 1) DataCopy(g, u, 32);  // other"""),
    "a store into a stale line": Case(WIPES, """
        g.GetValue(1); Sync();  // other
        DataCopy(g[8], u, 8); Sync();  // other
        if (safe) FLUSH(g);
        g.SetValue(0, 1);  // here""", blocks=1),
    "a tail beside another core's copy": Case(WIPES, """
        if (block == 0) g.SetValue(safe ? 16 : 8, 1);  // here
        if (block == 1) DataCopy(g, u, 8);  // other"""),
    "cores that take turns in one line": Case(WIPES, """
        if (block == 0) g.SetValue(0, 1);  // here
        if (safe) FLUSH(g);
        SyncAll();
        if (block == 1) g.SetValue(1, 2);  // other"""),
}

CLEAN = {
    "reading back a store": "g.SetValue(16 * block, 3); g.GetValue(16 * block);",
    "a tail after a copy": "DataCopy(g[16 * block], u, 8); Sync(); g.SetValue(16 * block + 8, 1);",
    "reading bytes that no store changed": """
        if (block == 0) g.SetValue(0, 1);
        SyncAll();
        g.GetValue(1); DataCopy(v, g[8], 8);""",
    "the same store by every core": """
        g.SetValue(0, 4); SyncAll();
        g.GetValue(0); g.SetValue(1, 5);""",
    "the same store, flushed by each core for its own copy": "g.SetValue(0, 4); FLUSH(g); DataCopy(v, g, 8);",
    "a stale line whose new bytes are all stored over": """
        if (block) return;
        g.GetValue(15); Sync(); DataCopy(g, u, 8); Sync();
        for (int at = 0; at < 8; ++at) { g.SetValue(at, at); g.GetValue(at); }""",
    "a message in the line of its signal": """
        if (block == 0) { g.SetValue(9, 5); g.SetValue(0, 1); Sync(); FLUSH(g); return; }
        do FLUSH(g); while (!g.GetValue(0));
        g.GetValue(9); g.SetValue(0, 0); FLUSH(g);""",
    "turns through one word": """
        for (int turn = block; turn < 6; turn += 2) {
          do FLUSH(g); while (g.GetValue(0) != turn);
          g.SetValue(0, turn + 1); FLUSH(g);
        }""",
    "a print, which flushes": 'g.SetValue(16 * block, 1); printf(""); SyncAll(); DataCopy(v, g, 32);',
}
# fmt: on
BODIES = {**{name: case.body for name, case in FAULTY.items()}, **CLEAN}


@cache
def kernel():
    """Each body starts at a multiple of 100 lines."""
    bodies = (
        f'if (which == {at}) {{\n#line {100 * at + 100} "snippet"\n{body}\n}}'
        for at, body in enumerate(BODIES.values())
    )
    return snippet(TENSORS + "\n".join(bodies), "vector", PRELUDE + CALLS, g="int*", which="int", safe="int")


def run(name, safe=0):
    """The findings under each of several schedules."""
    blocks = FAULTY[name].blocks if name in FAULTY else 2
    for settings in [{}, *({"schedule": "random", "seed": seed} for seed in range(6))]:
        arguments = {"g": np.zeros(64, np.int32), "which": list(BODIES).index(name), "safe": safe}
        yield check(kernel(), arguments, blocks, **settings)


def marked(name, word):
    lines = enumerate(BODIES[name].split("\n"), 100 * list(BODIES).index(name) + 100)
    return {number for number, line in lines if line.endswith(f"// {word}")}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_reported(name):
    for findings in run(name):
        assert len(findings) == 1, "\n".join(map(str, findings))
        (finding,) = findings
        assert (finding.kind, {finding.span.line}) == ("race", marked(name, "here")), finding
        assert {span.line for span in finding.spans[1:]} == marked(name, "other"), finding
        assert FAULTY[name].says in str(finding) and finding.is_undefined == FAULTY[name].is_undefined


@pytest.mark.parametrize("name", BODIES)
def test_safe_use_draws_nothing(name):
    for findings in run(name, safe=1):
        assert not findings, findings[0]


def test_the_cube_core_has_a_cache_of_its_own():
    body = """if ASCEND_IS_AIC { g.SetValue(0, 1); if (safe) dcci(g_, 0); CrossCoreSetFlag<2, PIPE_FIX>(0); }
    else { CrossCoreWaitFlag(0); g.GetValue(0); }"""
    mixed = snippet(body, "mixed", g="int*", safe="int")
    (finding,) = check(mixed, {"g": np.zeros(16, np.int32), "safe": 0})
    assert [it.core.name for it in finding.accesses] == ["CUBE", "VECTOR"] and STAYS in str(finding)
    assert not check(mixed, {"g": np.zeros(16, np.int32), "safe": 1})
