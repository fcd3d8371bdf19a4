"""A race in on-chip memory only warns if nothing reads its bytes, or the chip is known to get it right."""

import pytest
from misuse_rig import Case, Cases

SCALES = (
    "auto scales = At<uint64_t>(TPosition::A1), table = At<uint64_t>(TPosition::C2PIPE2GM);"
    "GlobalTensor<int8_t> bytes; bytes.SetGlobalBuffer((int8_t*)y_);"
    "const DataCopyCO12DstParams how(32, 16, 16, 16, QuantMode_t::VQF322B8_PRE, 0, false, false);"
    "multiply(); Mmad(c, a, b, {16, 32, 8, 0, false, true}); SetFixPipeConfig(table); Sync();"
)
STAGE = "DataCopy(table, scales, 32);"
FIXPIPE = "DataCopy(bytes, c, how);"
BARRIER = "PipeBarrier<PIPE_FIX>();"


def products(columns, between=""):
    first = f"Mmad(c, a, b, {{16, {columns}, 8, 0, false, true}});"
    return f"multiply(); {first} {between} @Mmad(c, a, b, {{16, {columns}, 8, 0, false, false}});"


def tolerated(body):
    return Case(body, "race", "kernels pass without one", undefined=False)


TWICE = "DataCopy(u, x, 64); @DataCopy(u[32], x[512], 64);"
REFILL = "Duplicate(u, 1.f, 64); Sync(); DataCopy(y, u, 64); @Duplicate(u, {}.f, 64);"
TURNS = "load(); int at = 0; do {{ @{}; }} while (++at < 2); store(v, 64);"
WRITES = Cases(
    {
        "never read": Case(TWICE, "race", undefined=False),
        "read on both sides": Case(f"{TWICE} store(u, 32); store(u[64], 32);", "race", undefined=False),
        "stored": Case(f"{TWICE} store(u[56], 8);", "race", "PipeBarrier<PIPE_MTE2>()"),
        "computed on": Case(f"{TWICE} Sync(); Abs(v, u, 64);", "race"),
        "read as a scalar": Case(f"{TWICE} Sync(); u.GetValue(40);", "race"),
        "on two pipes": Case("Duplicate(u, 1.0f, 64); @DataCopy(u, x, 64); store(u, 8);", "race", "V_MTE2"),
        "in a later iteration": Case(
            "for (int at = 0; at < 4; ++at) { @DataCopy(u[at / 2 * 64], x[at * 64], 64); } store(u[64], 8);",
            "race",
            "seen 2 times",
        ),
        "a fill that changes nothing under a store": Case(REFILL.format(1)),
        "a fill that changes what is being stored": Case(REFILL.format(2), "race", "MTE3_V"),
        "vector work over an earlier source": tolerated(
            "load(); Abs(v, u, 64); @Abs(u, u[64], 64); store(u, 64);"
        ),
        "a fill of zeros over results that are zeros": Case(
            "load(); Sub(v, u, u, 64); Sync(); DataCopy(y, v, 64); @Duplicate(v, 0.f, 64);", "race", "MTE3_V"
        ),
        "a Brcb over its own earlier results": tolerated(TURNS.format("Brcb(v[8 * at], u, 1, {1, 8})")),
        "other work over its own earlier results": Case(TURNS.format("Abs(v[8 * at], u, 64)"), "race"),
        "vector work over another line's results": Case(
            "load(); Abs(v, u, 64); @Exp(v[8], u, 64); store(v, 64);", "race", "PipeBarrier<PIPE_V>()"
        ),
        "in a later block": Case(f"{TWICE} if (block) store(u, 64);", "race", "block 1", blocks=2),
    }
)
CASES = Cases(
    {
        "accumulating in five fractals": Case(products(80), "race", "PipeBarrier<PIPE_M>()"),
        "accumulating in six": tolerated(products(96)),
        "accumulating in nine": tolerated(products(144)),
        "accumulating in ten": Case(products(160)),
        "accumulating behind a barrier": Case(products(96, between="PipeBarrier<PIPE_M>();")),
        "accumulating under a Fixpipe": Case(
            "multiply(); Mmad(c, a, b, {16, 96, 8, 0, false, true}); Sync();"
            "Fixpipe(y, c, FixpipeParamsV220(16, 16, 16, 16, false));"
            "@Mmad(c, a, b, {16, 96, 8, 0, false, false});",
            "race",
            "FIX_M",
        ),
        "a Fixpipe behind its scales": tolerated(f"{SCALES} {STAGE} @{FIXPIPE}"),
        "a Fixpipe behind a barrier": Case(f"{SCALES} {STAGE} {BARRIER} {FIXPIPE}"),
        "new scales under a Fixpipe": Case(
            f"{SCALES} {STAGE} {BARRIER} {FIXPIPE} @{STAGE}", "race", "PipeBarrier<PIPE_FIX>()"
        ),
    },
    "cube",
)


@pytest.mark.parametrize("name", list(CASES))
def test_cube_core(name):
    CASES.verify(name)


@pytest.mark.parametrize("name", list(WRITES))
def test_two_writes(name):
    WRITES.verify(name, cce_auto_sync=False)
