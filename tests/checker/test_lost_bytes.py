"""Bytes that a copy leaves out are reported only if a result needs them."""

import numpy as np
import pytest
from misuse_rig import Case, Cases

EXACT = "DataCopyExtParams{1, 12, 0, 0, 0}"
LOAD_TAIL = f"DataCopyPad(u[16], x[16], {EXACT}, {{}}); Sync();"
STORE_TAIL = f"DataCopyPad(y[16], u[16], {EXACT}); Sync();"


def dropped(body, says="leaves out bytes 64 to 76", blocks=1):
    return Case(body, "illegal", says, blocks=blocks)


VECTOR = Cases(
    {
        "a load": dropped("@DataCopy(u, x, 19); store(u, 19);"),
        "a load over the last tile": dropped(
            "load(); @DataCopy(u, x, 19); Sync(); Abs(v, u, 19); store(v, 19);"
        ),
        "a load of less than a block": dropped(
            "load(); @DataCopy(u, x[8], 1); Sync(); u.GetValue(0);", "bytes 0 to 4"
        ),
        "a load into a sum": dropped(
            "load(); @DataCopy(u, x, 19); Sync(); WholeReduceSum(v, u, 19, 1, 1, 1, 8); store(v, 1);"
        ),
        "a load whose tail nothing needs": Case("DataCopy(u, x, 19); Sync(); Abs(v, u, 19); store(v, 16);"),
        "a load, and then its tail": Case(f"DataCopy(u, x, 19); {LOAD_TAIL} store(u, 19);"),
        "a tail, and then its load": Case(f"{LOAD_TAIL} DataCopy(u, x, 19); store(u, 19);"),
        "a copy within UB": dropped("load(); @DataCopy(v, u[64], 19); store(v, 19);"),
        "a store": dropped("load(); @DataCopy(y, u, 19);"),
        "a store of less than a block": dropped(
            "load(); @DataCopy(y[block], u, 1);", "bytes 0 to 4", blocks=4
        ),
        "a store over an earlier one": dropped("load(); store(v, 64); @DataCopy(y, u, 19);"),
        "a store after a load that rounds down too": dropped(
            "DataCopy(u, x, 19); Sync(); @DataCopy(y, u, 19);"
        ),
        "a store in every block": dropped("load(); @DataCopy(y[19 * block], u, 19);", blocks=3),
        "an atomic store": dropped(
            "load(); SetAtomicAdd<float>(); if (block) DataCopy(y, u, 64);"
            "else @DataCopy(y, u, 19); SetAtomicNone();",
            blocks=2,
        ),
        "a store, and part of its tail": dropped(
            "load(); @DataCopy(y, u, 19); DataCopyPad(y[16], u[16], DataCopyExtParams{1, 4, 0, 0, 0});",
            "bytes 68 to 76",
        ),
        "a store, and then its tail": Case(f"load(); DataCopy(y, u, 19); {STORE_TAIL}"),
        "a tail, and then its store": Case(f"load(); {STORE_TAIL} DataCopy(y, u, 19);"),
        "counts that round up by adding 7": Case(
            "load(); DataCopy(y[1024 * block], u, 1023 + 8 * !block); Sync();"
            "if (block) DataCopy(y[2040], u, 15);",
            blocks=2,
        ),
        "a store of padding": Case("DataCopy(u, x, 16); Sync(); DataCopy(y, u, 19);"),
        "a workspace whose tail is read": dropped(
            "load(); DataCopy(w, v, 64); Sync(); @DataCopy(w, u, 19); Sync(); DataCopy(v, w, 24);"
        ),
        "a workspace whose tail is not": Case("load(); DataCopy(w, u, 19); Sync(); DataCopy(v, w, 16);"),
    }
)

BIASED = (
    "Mmad(c, a, b, bias, {16, 16, 8, 0, false, false}); Sync();"
    "Fixpipe(y, c, FixpipeParamsV220(16, 16, 16, 16, false));"
)
CUBE = Cases(
    {
        "through L1": dropped("@DataCopy(l1, x, 19); Sync(); DataCopy(y, l1, 24);"),
        "a bias": dropped(
            f"multiply(); auto bias = At<float>(TPosition::C2); @DataCopy(bias, l1, 12); Sync(); {BIASED}",
            "units of the table",
        ),
        "a whole bias": Case(
            f"multiply(); auto bias = At<float>(TPosition::C2); DataCopy(bias, l1, 16); Sync(); {BIASED}"
        ),
    },
    "cube",
)


@pytest.mark.parametrize("name", VECTOR)
def test_vector_core(name):
    VECTOR.verify(name)


@pytest.mark.parametrize("name", CUBE)
def test_cube_core(name):
    CUBE.verify(name)


@pytest.mark.parametrize("name", [name for name in VECTOR if ", and then its" in name])
@pytest.mark.parametrize("seed", range(4))
def test_a_tail_that_is_moved_apart_arrives_under_any_schedule(name, seed):
    x, y = VECTOR.verify(name, schedule="random", seed=seed)
    np.testing.assert_array_equal(y[:20], [*x[:19], 0])
