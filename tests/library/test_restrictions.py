"""What CANN's library forbids or gets wrong, though the emulator's own sequences would not."""

import numpy as np
import pytest
from misuse_rig import Case, Cases

SOFTMAX = "SoftMaxTiling tiling; const SoftMaxShapeInfo shape{%d, 64, %d, 64};"
SHAPE = "const uint32_t shape[] = {4, 64};"
# A call without a `sharedTmpBuffer` takes what the pipe has left, which must not be `u` and `v`.
RESERVE = "TPipe pipe; TBuf<> held; pipe.InitBuffer(held, 8192);"
LARGE = "load(); u.SetValue(5, 1e6f); Sync();"


def wrong(call, before=""):
    return Case(f"load(); {before} @{call};", "illegal", "cannot run in place")


def forbidden(call, before=""):
    return Case(f"load(); {before} @{call};", "illegal", "manual forbids", undefined=False)


CASES = Cases(
    {
        "Swish in place": wrong("Swish(hu, hu, 64, half(1))", RESERVE),
        "Sign in place": wrong("Sign(u, u, t, 64)"),
        "Asin in place": wrong("Asin(u, u, t, 64)"),
        "Power over its exponent": wrong("Power(u, 2.0f, u, t, 64)"),
        "Fmod over its divisor": wrong("Fmod(v, u, v, t, 64)"),
        "ReGlu over its first source": wrong("ReGlu(u, u, v, t, 64)"),
        "ReGlu over its second": forbidden("ReGlu(v, u, v, t, 64)"),
        "Power of halves in place": forbidden("Power(hu, hu, hv, t, 64)"),
        "Sigmoid in place": forbidden("Sigmoid(u, u, t, 64)"),
        "Normalize in place": forbidden(
            "Normalize<float, float>(u, v, v[8], v[16], u, v[64], v[128], t, 1e-5f, {1, 64, 64})"
        ),
        "Gelu in place": Case("load(); Gelu(u, u, t, 64);"),
        "Trunc in place": Case("load(); Trunc(u, u, t, 64);"),
        "Axpy": Case("load(); Axpy(u, v, 2.0f, t, 64);"),
        "SoftMax in place": Case(f"load(); {SOFTMAX % (4, 4)} SoftMax(u, u, t, tiling, shape);"),
        "SoftMax a row further on": Case(
            f"load(); {SOFTMAX % (4, 4)} @SoftMax(u[64], u, t, tiling, shape);",
            "illegal",
            "overlaps another operand",
        ),
        "a basic block of four rows": Case(
            f"load(); {SOFTMAX % (4, 4)} @SoftMax<float, false, true>(v, u, t, tiling, shape);",
            "illegal",
            "isBasicBlock",
        ),
        "a basic block": Case(
            f"load(); {SOFTMAX % (8, 8)} SoftMax<float, false, true>(v, u, t, tiling, shape);"
        ),
        "a buffer that runs over the source": Case(
            "load(); @Tanh(v, v[512], Ub<uint8_t>(0, 8192), 8);",
            "illegal",
            "CANN may use all of it",
            undefined=False,
        ),
        "a short row along axis 0": Case(
            "load(); const uint32_t to[] = {4, 5}, from[] = {1, 5};"
            "@Broadcast<float, 2, 0>(v, u, to, from, t);",
            "illegal",
            "only rows of whole blocks",
        ),
        "a row broadcast over itself": Case(
            f"load(); {SHAPE} const uint32_t from[] = {{1, 64}};"
            "@Broadcast<float, 2, 0>(u, u, shape, from, t); store(u[192], 64);",
            "illegal",
            "manual forbids",
            undefined=False,
        ),
        "Sin of a large angle": Case(
            f"{LARGE} @Sin(v, u, t, 64); store(v, 64);", "illegal", "bytes 20 to 24"
        ),
        "Cos of one, by way of a sum": Case(
            f"{LARGE} @Cos(v, u, t, 64); WholeReduceSum(u, v, 64, 1, 1, 1, 8); store(u, 1);",
            "illegal",
            "[-65504, 65504]",
        ),
        "Acosh of a large number": Case(
            f"{LARGE} @Acosh(v, u, t, 64); store(v, 64);", "illegal", "above 65504"
        ),
        "Acosh below 1, which is NaN": Case("load(); Acosh(v, u, t, 64); store(v, 64);"),
        "a large angle that nothing needs": Case(f"{LARGE} Sin(v, u, t, 64); store(v, 5);"),
        "a source that Sin may reuse": Case(
            "load(); @Sin<float, true>(v, u, t, 64); store(u, 64);",
            "uninitialised",
            "as isReuseSource allows",
        ),
        "a source that a reduction may reuse": Case(
            f"load(); {SHAPE} @ReduceMax<float, Pattern::Reduce::AR, true>(v, u, t, shape, true);"
            "store(u, 256);",
            "uninitialised",
            "as isReuseSource allows",
        ),
        "a source that is kept": Case(
            f"load(); {SHAPE} ReduceMax<float, Pattern::Reduce::AR>(v, u, t, shape, true); store(u, 256);"
        ),
        "the result from a reused source": Case("load(); Sin<float, true>(v, u, t, 64); store(v, 64);"),
    }
)


@pytest.mark.parametrize("name", CASES)
def test_restriction(name):
    CASES.verify(name)


def test_a_broadcast_in_place_repeats_the_first_row():
    x, y = CASES.verify("a row broadcast over itself")
    np.testing.assert_array_equal(y[:64], x[:64])


def test_the_elements_beside_an_invalid_one_are_right():
    x, y = CASES.verify("a large angle that nothing needs")
    np.testing.assert_allclose(y[:5], np.sin(x[:5].astype(np.float64)), rtol=1e-6)
