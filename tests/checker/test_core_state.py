"""Registers that a kernel uses without setting them, and modes that it leaves for the next one."""

import pytest
from misuse_rig import Case, Cases

UNSET = "Adds<float, false>(v, u, 1.0f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});"
INTS = "auto ints = u.ReinterpretCast<int32_t>();"


def inherited(body, says):
    return Case(body, "uninitialised", says)


def left(body, says):
    return Case(body, "illegal", f"{says} is set here and still set", undefined=False)


VECTOR = Cases(
    {
        "the mask": inherited(f"load(); @{UNSET}", "the vector mask"),
        "the mask, in a reduction": inherited(
            "load(); @WholeReduceSum<float, false>(v, u, MASK_PLACEHOLDER, 1, 1, 1, 8);", "the vector mask"
        ),
        "the mask, in a count form": inherited(
            "load(); @Muls<float, false>(v, u, 2.0f, 64);", "the vector mask"
        ),
        "the mask after InitSocState": Case(f"InitSocState(); load(); {UNSET}"),
        "the mask after a TPipe": Case(f"TPipe pipe; load(); {UNSET}"),
        "the mask after a call that sets it": Case(
            f"load(); Abs(u, u, 20, 1, {{1, 1, 8, 8}}); Sync(); {UNSET}"
        ),
        "a count in normal mode": inherited(
            f"load(); SetVectorMask<float, MaskMode::COUNTER>(100); @{UNSET} ResetMask();", "counter mode"
        ),
        "a count in counter mode": Case(
            f"load(); SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100);"
            f"{UNSET} SetMaskNorm(); ResetMask();"
        ),
        "the scale of Cast": inherited(
            f"TPipe pipe; load(); {INTS} @Cast(hv, ints, RoundMode::CAST_NONE, 64);", "dequantisation scale"
        ),
        "the scale of CastDeq": inherited(
            "load(); @CastDeq<int8_t, int16_t, false>(v.ReinterpretCast<int8_t>(),"
            "u.ReinterpretCast<int16_t>(), 128);",
            "dequantisation scale",
        ),
        "a scale that was set": Case(
            f"load(); {INTS} SetDeqScale(half(1)); Cast(hv, ints, RoundMode::CAST_NONE, 64);"
        ),
        "the system workspace": inherited("@GetUserWorkspace((GM_ADDR)w_);", "system workspace"),
        "a system workspace that was set": Case(
            "SetSysWorkspaceForce((GM_ADDR)w_); GetUserWorkspace((GM_ADDR)w_);"
        ),
        "atomic max left on": left("TPipe pipe; load(); @SetAtomicMax<float>(); store(u, 8);", "atomic mode"),
        "atomics left on by one block": left(
            "@SetAtomicAdd<float>(); if (block) SetAtomicNone();", "atomic mode"
        )._replace(blocks=3),
        "atomics turned off": Case("load(); SetAtomicAdd<float>(); store(u, 8); DisableDmaAtomic();"),
        "atomics turned off by Reset": Case("TPipe pipe; SetAtomicAdd<float>(); pipe.Reset();"),
        "counter mode left on": left(
            f"load(); @SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100); {UNSET}", "counter mode"
        ),
        "counter mode ended by a count form": Case("load(); SetMaskCount(); Abs(v, u, 100);"),
        "a mask left set": left(f"load(); @SetVectorMask<float>(20); {UNSET}", "the vector mask"),
        "a mask that was reset": Case(f"load(); SetVectorMask<float>(20); {UNSET} ResetMask();"),
        "a count left behind": Case(
            f"load(); SetMaskCount(); SetVectorMask<float>(0, 9); {UNSET} SetMaskNorm();"
        ),
        "a mask of every lane": Case(f"load(); SetVectorMask<float>(64); {UNSET}"),
    }
)

FIXPIPE = (
    "DataCopy(y.ReinterpretCast<int8_t>(), c, DataCopyCO12DstParams(16, 16, 16, 16,"
    "QF322B8_PRE, 0, false, false));"
)
CUBE = Cases(
    {
        "the scale of a Fixpipe": inherited(f"multiply(); @{FIXPIPE}", "the quantisation scale"),
        "a scale that was set": Case(f"multiply(); SetFixpipePreQuantFlag(0x3f800000); {FIXPIPE}"),
        "atomics left on": left("@SetAtomicAdd<float>();", "atomic mode"),
        "HF32 left on": left("@SetHF32Mode(HF32Mode::ENABLE); multiply();", "HF32 mode"),
        "HF32 turned off": Case("SetHF32Mode(true); multiply(); SetHF32Mode(false);"),
    },
    "cube",
)


@pytest.mark.parametrize("name", VECTOR)
def test_vector_core(name):
    VECTOR.verify(name)


@pytest.mark.parametrize("name", CUBE)
def test_cube_core(name):
    CUBE.verify(name)
