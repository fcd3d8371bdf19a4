"""Every hazard as a faulty kernel and a safe one. A report is at `// here`, and names `// other`."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from checker_rig import PRELUDE, check
from harness import snippet

from ascendtile import Error


class Pair(NamedTuple):
    kind: str
    says: str
    body: str
    cores: str = "vector"
    blocks: int = 1
    cce_auto_sync: bool = True


# `x` is an input, `y` a fresh output, `w` a fresh workspace and `z` is zeroed; `u` and `v` are in UB.
TENSORS = """
auto u = Ub<float>(0, 1024), v = Ub<float>(4096, 1024);
auto l1 = At<float>(TPosition::A1), a = At<float>(TPosition::A2), b = At<float>(TPosition::B2);
auto c = At<float>(TPosition::CO1);
const auto load = [&] { DataCopy(u, x, 1024); Sync(); };
const auto stage = [&] {
  DataCopy(l1, x, 2048); Sync();
  LoadData(a, l1, {0, 16, 1, 0, 0, false, 0}); LoadData(b, l1, {0, 16, 1, 0, 0, false, 0}); Sync();
};
const auto multiply = [&] { stage(); Mmad(c, a, b, {16, 16, 8, 0, false, true}); Sync(); };
const FixpipeParamsV220 square(16, 16, 16, 16, false);
const int block = GetBlockIdx(), sub = GetSubBlockIdx();
"""

# fmt: off
PAIRS = {
    "compute before the load": Pair("race", "SetFlag<HardEvent::MTE2_V>(0)", """
        DataCopy(u, x, 64);  // other
        if (safe) FLAG(MTE2_V, 0);
        Abs(v, u, 64);  // here"""),
    "store before the compute": Pair("race", "SetFlag<HardEvent::V_MTE3>(0)", """
        Duplicate(u, 1.f, 64);  // other
        if (safe) FLAG(V_MTE3, 0);
        DataCopy(y, u, 64);  // here"""),
    "next load before the store": Pair("race", "SetFlag<HardEvent::MTE3_MTE2>(0)", """
        load();
        DataCopy(y, u, 64);  // other
        if (safe) FLAG(MTE3_MTE2, 0);
        DataCopy(u, x[64], 64);  // here"""),
    "flag in the wrong direction": Pair("race", "MTE2_V", """
        DataCopy(u, x, 64);  // other
        if (safe) FLAG(MTE2_V, 0); else FLAG(V_MTE2, 0);
        Abs(v, u, 64);  // here"""),
    "flag set too early": Pair("race", "SetFlag<HardEvent::MTE2_V>(1)", """
        if (!safe) SetFlag<HardEvent::MTE2_V>(0);
        DataCopy(u, x, 64);  // other
        if (safe) SetFlag<HardEvent::MTE2_V>(0);
        WaitFlag<HardEvent::MTE2_V>(0);
        Abs(v, u, 64);  // here"""),
    "chain through an idle pipe": Pair("race", "MTE2_MTE3", """
        DataCopy(u, x, 64);  // other
        if (safe) { FLAG(MTE2_V, 0); FLAG(V_MTE3, 0); } else { FLAG(V_MTE3, 0); FLAG(MTE2_V, 0); }
        DataCopy(y, u, 64);  // here"""),
    "dependent vector work": Pair("race", "PipeBarrier<PIPE_V>()", """
        Duplicate(u, 1.f, 64);  // other
        if (safe) PipeBarrier<PIPE_V>();
        Abs(v, u, 64);  // here""", cce_auto_sync=False),
    "scalar read of a vector result": Pair("race", "V_S", """
        Duplicate(u, 1.f, 64);  // other
        if (safe) FLAG(V_S, 0);
        u.GetValue(3);  // here""", cce_auto_sync=False),
    "vector read of a scalar store": Pair("race", "S_V", """
        load();
        u.SetValue(3, 1.f);  // other
        if (safe) FLAG(S_V, 0);
        Abs(v, u, 64);  // here""", cce_auto_sync=False),
    "overlapping loads": Pair("race", "PipeBarrier<PIPE_MTE2>()", """
        DataCopy(u, x, 64);  // other
        if (safe) PipeBarrier<PIPE_MTE2>();
        DataCopy(u[32], x, 64);  // here"""),
    "overlapping stores": Pair("race", "bytes 128 to 256 of y", """
        load();
        DataCopy(y, u, 64);  // other
        if (safe) PipeBarrier<PIPE_MTE3>();
        DataCopy(y[32], u, 64);  // here"""),
    "loads of different values": Pair("race", "PipeBarrier<PIPE_MTE2>()", """
        DataCopy(u, x, 64);  // other
        DataCopy(u, x[safe ? 0 : 64], 64);  // here"""),
    "interleaved rows in UB": Pair("race", "MTE2_V", """
        DataCopy(u, x, {8, 1, 0, 1});  // other
        Duplicate(u[safe ? 8 : 16], 1.f, 64, 1, 2, 16);  // here"""),
    "interleaved lanes": Pair("race", "PipeBarrier<PIPE_V>()", """
        uint64_t even[2] = {0x5555555555555555, 0}, odd[2] = {0xaaaaaaaaaaaaaaaa | !safe << 6, 0};
        Duplicate(u, 1.f, even, 1, 1, 8);  // other
        Duplicate(u, 2.f, odd, 1, 1, 8);  // here""", cce_auto_sync=False),
    "reading back through GM": Pair("race", "MTE3_MTE2", """
        load();
        DataCopy(w, u, 64);  // other
        if (safe) FLAG(MTE3_MTE2, 0);
        DataCopy(v, w, 64);  // here"""),
    "L0 load before the L1 load": Pair("race", "MTE2_MTE1", """
        DataCopy(l1, x, 128);  // other
        if (safe) FLAG(MTE2_MTE1, 0);
        LoadData(a, l1, {0, 1, 1, 0, 0, false, 0});  // here""", "cube"),
    "L0 refilled under a product": Pair("race", "M_MTE1", """
        stage();
        Mmad(c, a, b, {16, 16, 8, 0, false, true});  // other
        if (safe) FLAG(M_MTE1, 0);
        LoadData(a, l1, {1, 1, 1, 0, 0, false, 0});  // here""", "cube"),
    "fixpipe before the product": Pair("race", "M_FIX", """
        stage();
        Mmad(c, a, b, {16, 16, 8, 0, false, true});  // other
        if (safe) FLAG(M_FIX, 0);
        Fixpipe(y, c, square);  // here""", "cube"),
    "no unit flags": Pair("race", "M_FIX", """
        stage();
        auto params = square; params.unitFlag = 3 * safe;
        Mmad(c, a, b, {16, 16, 8, params.unitFlag, false, true});  // other
        Fixpipe(y, c, params);  // here""", "cube"),
    "accumulating in a small tile": Pair("race", "PipeBarrier<PIPE_M>()", """
        stage();
        const uint16_t n = safe ? 160 : 144;
        Mmad(c, a, b, {16, n, 8, 0, false, true});  // other
        Mmad(c, a, b, {16, n, 8, 0, false, false});  // here""", "cube"),
    "vector cores before the cube": Pair("race", "CrossCoreSetFlag<2, PIPE_FIX>(0)", """
        if ASCEND_IS_AIC { multiply(); Fixpipe(w, c, square); }  // other
        if (safe) { if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(0); else CrossCoreWaitFlag(0); }
        if ASCEND_IS_AIV DataCopy(u, w[128 * sub], 128);  // here""", "mixed"),
    "cross flag from the wrong pipe": Pair("race", "CrossCoreSetFlag<2, PIPE_MTE3>(1)", """
        if ASCEND_IS_AIV { load(); DataCopy(w[128 * sub], u, 128); }  // other
        if ASCEND_IS_AIV { if (safe) CrossCoreSetFlag<2, PIPE_MTE3>(0); else CrossCoreSetFlag<2, PIPE_V>(0); }
        if ASCEND_IS_AIC { CrossCoreWaitFlag(0); DataCopy(l1, w, 256); }  // here""", "mixed"),
    "one vector core before the other": Pair("race", "CrossCoreSetFlag<1, PIPE_MTE3>(0)", """
        if ASCEND_IS_AIC return;
        load(); DataCopy(w[64 * sub], u, 64);  // other
        if (safe) { CrossCoreSetFlag<1, PIPE_MTE3>(0); CrossCoreWaitFlag(0); }
        DataCopy(v, w[64 * !sub], 64);  // here""", "mixed"),
    "blocks with overlapping tails": Pair("race", "bytes 240 to 256 of y", """
        load();
        DataCopyPad(y[60 * block], u, DataCopyExtParams(1, safe ? 240 : 256, 0, 0, 0));  // here, other""",
        blocks=5),
    "blocks with interleaved columns": Pair("race", "give each block bytes of its own", """
        load();
        const DataCopyExtParams columns(8, safe ? 12 : 16, 0, safe ? 52 : 48, 0);
        DataCopyPad(y[3 * block], u, columns);  // here, other""",
        blocks=5),
    "blocks that store different values": Pair("race", "of y", """
        Duplicate(u, safe ? 1.f : float(block), 64); Sync();
        DataCopy(y, u, 64);  // here, other""", blocks=5),
    "reading another block's result": Pair("race", "SyncAll()", """
        load(); DataCopy(w[64 * block], u, 64);  // other
        if (safe) SyncAll();
        DataCopy(v, w[64 * ((block + 1) % 5)], 64);  // here""", blocks=5),
    "no software barrier": Pair("race", "of w", """
        load(); DataCopy(w[64 * block], u, 64);  // other
        if (safe) SyncAll(z, Ub<int>(8192, 64));
        DataCopy(v, w[64 * ((block + 1) % 5)], 64);  // here""", blocks=5),
    "no group barrier": Pair("race", "of w", """
        GroupBarrier<PipeMode::MTE3_MODE> barrier((GM_ADDR)z_, 2, 3);
        if (block < 2) { load(); DataCopy(w[64 * block], u, 64); }  // other
        if (safe) block < 2 ? barrier.Arrive(block) : barrier.Wait(block - 2);
        if (block >= 2) DataCopy(v, w, 128);  // here""", blocks=5),
    "signal before the data has landed": Pair("race", "of w", """
        if (block == 1) { load(); DataCopy(w, u, 64); }  // other
        if (block == 1) { if (safe) Sync(); WriteGmByPassDCache(z_, 1); return; }
        while (!ReadGmByPassDCache(z_)) continue;
        DataCopy(v, w, 64);  // here""", blocks=2),
    "a signal that is read but not awaited": Pair("race", "of z", """
        const auto signal = Ub<int>(8192, 8);
        if (block == 0) { load(); DataCopy(w, u, 64); Duplicate(signal, 1, 8); Sync(); }
        if (block == 0) { DataCopy(z, signal, 8); return; }  // other
        do { DataCopy(signal, z, 8); Sync(); } while (safe && !signal.GetValue(0));  // here
        if (safe) DataCopy(v, w, 64);""", blocks=2),
    "no barrier made by hand": Pair("race", "of w", """
        const auto marks = Ub<int>(8192, 24);
        load(); DataCopy(w[64 * block], u, 64);  // other
        Duplicate(marks, 1, 8); Sync(); DataCopy(z[8 * block], marks, 8); Sync();
        while (safe) { DataCopy(marks, z, 24); Sync(); if (marks(0) + marks(8) + marks(16) == 3) break; }
        DataCopy(v, w[64 * ((block + 1) % 3)], 64);  // here""", blocks=3),
    "atomics against a plain store": Pair("race", "atomically updat", """
        load();
        if (block == 0) DataCopy(y, u, 64);  // other
        if (safe) SyncAll();
        SetAtomicAdd<float>();
        if (block) DataCopy(y, u, 64);  // here
        SetAtomicNone();""", blocks=5),
    "scalar stores to one cache line": Pair("race", "64-byte cache line", """
        y.SetValue(block * (safe ? 16 : 8), 1.f);  // here, other""", blocks=5),

    "storing what was never written": Pair("uninitialised", "bytes 224 to 256 of y", """
        Duplicate(u, 1.f, safe ? 64 : 56); Sync();
        Abs(v, u, 64); Sync();  // other
        DataCopy(y, v, 64);  // here"""),
    "padding that reaches the output": Pair("uninitialised", "bytes 200 to 204 of y", """
        Duplicate(u, 1.f, 50); Sync();
        Exp(v, u, 64); Sync();  // other
        DataCopyPad(y, v, DataCopyExtParams(1, safe ? 200 : 204, 0, 0, 0));  // here"""),
    "padding in a sum": Pair("uninitialised", "bytes 200 to 256 of the UB tensor", """
        Duplicate(u, 1.f, 50); Sync();
        WholeReduceSum(v, u, safe ? 50 : 64, 1, 1, 1, 8);  // other
        v.GetValue(0);  // here"""),
    "padding in a maximum": Pair("uninitialised", "GetValue", """
        Duplicate(u, 1.f, 63); Sync();
        WholeReduceMax(v, u, safe ? 63 : 64, 1, 1, 1, 8);  // other
        v.GetValue(0);  // here"""),
    "bad tail in ReduceSum": Pair("uninitialised", "bytes 240 to 256 of the UB tensor", """
        Duplicate(u, 1.f, 60); Sync();
        ReduceSum(v, u, v[64], safe ? 60 : 64); Sync();  // other
        v.GetValue(0);  // here"""),
    "a discarded sum of padding": Pair("uninitialised", "bytes 4 to 8 of y", """
        Duplicate(u, 1.f, 128); Sync();
        for (int row = 2; row--;) { ReduceSum(v[row], u[128 * row], v[64], 64, 2, 8); Sync(); }  // other
        DataCopyPad(y, v, DataCopyExtParams(1, safe ? 4 : 8, 0, 0, 0));  // here"""),
    "a discarded maximum of padding": Pair("uninitialised", "bytes 4 to 8 of y", """
        Duplicate(u, 1.f, 198); Sync();
        for (int row = 2; row--;) { ReduceMax(v[row], u[128 * row], v[64], 72); Sync(); }  // other
        DataCopyPad(y, v, DataCopyExtParams(1, safe ? 4 : 8, 0, 0, 0));  // here"""),
    "padding behind a comparison": Pair("uninitialised", "of y", """
        Duplicate(u, 1.f, 48); Duplicate(v, 2.f, 128); const auto bits = Ub<uint8_t>(8192, 32);
        CompareScalar(bits, u, 0.f, CMPMODE::GT, 64);  // other
        Select(v[128], bits, v, 0.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64); Sync();
        DataCopy(y, v[128], safe ? 48 : 56);  // here"""),
    "padding behind combined comparisons": Pair("uninitialised", "of y", """
        Duplicate(u, 1.f, 49); Duplicate(v, 2.f, 128); const auto bits = Ub<uint16_t>(8192, 16);
        CompareScalar(bits.ReinterpretCast<uint8_t>(), u, 0.f, CMPMODE::GT, 64);  // other
        Not(bits, bits, 4); Select(v[128], bits, v, 0.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64); Sync();
        DataCopyPad(y, v[128], DataCopyExtParams(1, 4 * (safe ? 49 : 57), 0, 0, 0));  // here"""),
    "accumulator never cleared": Pair("uninitialised", "L0C", """
        stage();
        Mmad(c, a, b, {16, 16, 8, 0, false, bool(safe)}); Sync();  // other
        Fixpipe(y, c, square);  // here""", "cube"),
    "workspace never written": Pair("uninitialised", "bytes 128 to 256 of w", """
        load(); DataCopy(w, u, safe ? 64 : 32); Sync();
        DataCopy(v, w, 64); Sync();  // other
        DataCopy(y, v, 64);  // here"""),
    "padding that comes back from a workspace": Pair("uninitialised", "of y", """
        Duplicate(u, 1.f, 32); Sync();
        DataCopy(w, u, 64); Sync();  // other
        DataCopy(v, w, 64); Sync();
        DataCopy(y, v, safe ? 32 : 40);  // here"""),
    "atomics on a fresh output": Pair("uninitialised", "before the first atomic update", """
        load();
        if (safe) { DataCopy(y, u, 64); Sync(); }
        SetAtomicAdd<float>();
        DataCopy(y, u, 64);  // here, other
        SetAtomicNone();"""),
    "padding that was given no value": Pair("uninitialised", "pads bytes 20 to 32", """
        DataCopyPad(u, x, DataCopyExtParams(2, 20, 0, 0, 0), {bool(safe), 0, 3, 0.f}); Sync();  // other
        WholeReduceSum(v, u, 16, 1, 1, 1, 8);
        v.GetValue(0);  // here"""),
    "padding on the left": Pair("uninitialised", "set isPad", """
        if (safe) SetPadValue(1.f);
        DataCopyPad(u, x, DataCopyExtParams(1, 24, 0, 0, 0), {false, 2, 0, 0.f}); Sync();  // other
        DataCopy(y, u, 8);  // here"""),
    "padding in the compare mask": Pair("uninitialised", "bytes 192 to 224 of y", """
        Duplicate(u, 1.f, 48); Duplicate(v, 2.f, 64); Duplicate(v[64], 3.f, 64);
        Compare(u, v, CMPMODE::GT, uint64_t(64), BinaryRepeatParams());  // other
        SetVectorMask<float>(64); Select<float, SELMODE::VSEL_CMPMASK_SPR>(v[128], v, v[64], 1, {}); Sync();
        DataCopy(y, v[128], safe ? 48 : 56);  // here"""),
    "bits that pass through the compare mask": Pair("uninitialised", "SetCmpMask reads", """
        const auto bits = Ub<uint16_t>(8192, 16);
        Duplicate(v, 2.f, 64); Duplicate(v[64], 3.f, 64); Duplicate(bits, uint16_t(5), safe ? 4 : 3);
        SetCmpMask(bits);  // other
        SetVectorMask<float>(64); Select<float, SELMODE::VSEL_CMPMASK_SPR>(u, v, v[64], 1, {}); Sync();
        DataCopy(y, u, 64);  // here"""),
    "a compare mask that nothing set": Pair("uninitialised", "which nothing has set", """
        load();
        if (safe) Compare(u, u[64], CMPMODE::GT, uint64_t(64), BinaryRepeatParams());
        GetCmpMask(v); Sync();  // other
        DataCopyPad(y, v, DataCopyExtParams(1, 8, 0, 0, 0));  // here"""),
    "padding in the register of the maximum": Pair("uninitialised", "reads a result that is undefined", """
        Duplicate(u, 1.f, 63); Sync();
        WholeReduceMax(v, u, safe ? 63 : 64, 1, 1, 1, 8); Sync();  // other
        float best, at; GetReduceMaxMinCount<float>(best, at);  // here"""),
    "padding in the register of the sum": Pair("uninitialised", "reads a result that is undefined", """
        Duplicate(u, 1.f, 60); Sync();
        ReduceSum(v, u, v[64], safe ? 60 : 64); Sync();  // other
        GetAccVal<float>();  // here"""),

    "a placed tensor that runs into the next": Pair("out-of-bounds", "into another tensor", """
        auto first = Ub<float>(0, 32), second = Ub<float>(safe ? 256 : 128, 32);
        Duplicate(second, 1.f, 32);  // other
        Duplicate(first, 2.f, 64);  // here
        second.GetValue(0);"""),
    "an allocator's tensor that loses its tail": Pair("out-of-bounds", "which has 128", """
        LocalMemAllocator<Hardware::UB> allocator;
        auto first = allocator.Alloc<float>(safe ? 64 : 32), second = allocator.Alloc<float>(32);
        Duplicate(first, 2.f, 64);  // here
        Duplicate(second, 1.f, 32);  // other
        Abs(v, first, 64);"""),
    "a load past its TBuf": Pair("out-of-bounds", "bytes 0 to 256 of the UB tensor at address 0", """
        TPipe pipe; TBuf<> first, second;
        pipe.InitBuffer(first, safe ? 256 : 64);  // other
        pipe.InitBuffer(second, 256);  // other
        DataCopy(first.Get<float>(64), x, 64);  // here"""),
    "a fill of a queue's next buffer": Pair("out-of-bounds", "the other, at address 256", """
        TPipe pipe; TQue<TPosition::VECOUT, 1> queue;
        pipe.InitBuffer(queue, 2, 256);  // other
        auto tile = queue.AllocTensor<float>(); tile.SetSize(128);
        Duplicate(tile.ReinterpretCast<half>()[16], 1.f, safe ? 112 : 113);  // here"""),
    "a scalar store before its buffer": Pair("out-of-bounds", "bytes -4 to 0", """
        TPipe pipe; TBuf<> first, second;
        pipe.InitBuffer(first, 32);  // other
        pipe.InitBuffer(second, 32);  // other
        second.Get<float>().SetValue(safe - 1, 1.f);  // here"""),
    "an overrun in a pool that was reset many times": Pair("out-of-bounds", "has 64", """
        TPipe pipe; TBufPool<TPosition::A1> pool; TBuf<TPosition::A1> first, second;
        for (int iter = 0; iter < 200; ++iter) {
          pipe.InitBufPool(pool, 1024);
          pool.InitBuffer(first, 64); pool.InitBuffer(second, 64);  // other
          if (iter == 199) DataCopy(first.Get<float>(), x, safe ? 16 : 24);  // here
          pool.Reset();
        }""", "cube"),

    "256 repeats": Pair("illegal", "is given 256 repeats, but takes them as a uint8_t, and so runs 0", """
        Duplicate(u, 1.f, 64, 256 - safe, 1, 8);  // here"""),
    "too many repeats of Brcb": Pair("illegal", "runs 4", """
        load();
        Brcb(v, u, safe ? 4 : 260u, {1, 8});  // here"""),
    "a repeat count that only counter mode ignores": Pair("illegal", "given -1 repeats", """
        if (safe) SetMaskCount();
        Abs(v, u, 64, -1, {1, 1, 0, 0});  // here
        SetMaskNorm(); ResetMask();"""),

    "flag set twice": Pair("flag", "set again", """
        SetFlag<HardEvent::V_MTE2>(0);  // other
        SetFlag<HardEvent::V_MTE2>(safe);  // here
        WaitFlag<HardEvent::V_MTE2>(0); WaitFlag<HardEvent::V_MTE2>(safe);"""),
    "flag left set": Pair("flag", "set 3 times and awaited 2 times", """
        for (int iter = 0; iter < 3; ++iter) {
          if (iter) WaitFlag<HardEvent::V_MTE2>(0);
          SetFlag<HardEvent::V_MTE2>(0);  // here
        }
        if (safe) WaitFlag<HardEvent::V_MTE2>(0);"""),
    "cross flag left set": Pair("flag", "set 2 times and awaited once", """
        if ASCEND_IS_AIC for (int iter = safe; iter < 2; ++iter) CrossCoreSetFlag<2, PIPE_FIX>(3);  // here
        if ASCEND_IS_AIV CrossCoreWaitFlag(3);""", "mixed"),
    "id that the chip lacks": Pair("flag", "ids 0 to 7", """
        FLAG(MTE2_V, safe ? 7 : 8);  // here"""),
    "id of BiSheng's flags": Pair("flag", "reserved", """
        FLAG(V_S, safe ? 5 : 7);  // here"""),
    "id of SyncAll": Pair("flag", "reserved", """
        CrossCoreSetFlag<0, PIPE_MTE3>(safe ? 10 : 14); CrossCoreWaitFlag(safe ? 10 : 14);  // here
        SyncAll();  // other""", blocks=2),
    "counter past 15": Pair("flag", "more than 15 times", """
        for (int iter = 0; iter < (safe ? 15 : 16); ++iter) {
          if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(0);  // here
          else CrossCoreWaitFlag(0);
        }""", "mixed"),
    "counter with no answer": Pair("flag", "more than 15 times", """
        for (int iter = 0; iter < 100; ++iter) {
          if ASCEND_IS_AIV { CrossCoreWaitFlag(0); if (safe) CrossCoreSetFlag<2, PIPE_V>(1); continue; }
          CrossCoreSetFlag<2, PIPE_FIX>(0);  // here
          if (safe) CrossCoreWaitFlag(1);
        }""", "mixed"),

    "wait on the wrong id": Pair("deadlock", "MTE2_V 0 was set once and awaited 0 times", """
        SetFlag<HardEvent::MTE2_V>(0);
        WaitFlag<HardEvent::MTE2_V>(!safe);  // here"""),
    "one wait too many": Pair("deadlock", "wait number 4, and it was set 3 times", """
        for (int iter = 0; iter < 3; ++iter) FLAG(V_MTE3, 2);
        if (!safe) WaitFlag<HardEvent::V_MTE3>(2);  // here"""),
    "cross flag with the wrong id": Pair("deadlock", "flag 2 was set once", """
        if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(2);  // other
        else CrossCoreWaitFlag(safe ? 2 : 3);  // here""", "mixed"),
    "cores that wait for each other": Pair("deadlock", "vector core 0 of block 0 waits", """
        if ASCEND_IS_AIC { CrossCoreWaitFlag(0); CrossCoreSetFlag<2, PIPE_FIX>(1); return; }  // here
        if (safe) CrossCoreSetFlag<2, PIPE_MTE3>(0);
        CrossCoreWaitFlag(1);  // other
        if (!safe) CrossCoreSetFlag<2, PIPE_MTE3>(0);""", "mixed"),
}
# fmt: on


@cache
def family(cores):
    """Each body starts at a multiple of 100 lines."""
    bodies = (
        f'if (which == {at}) {{\n#line {100 * at + 100} "snippet"\n{pair.body}\n}}'
        for at, pair in enumerate(PAIRS.values())
        if pair.cores == cores
    )
    tensors = {"x": "float*", "y": "float*", "w": "float*", "z": "int*"}
    return snippet(TENSORS + "\n".join(bodies), cores, PRELUDE, **tensors, which="int", safe="int")


def run(name, safe, **settings):
    pair, which = PAIRS[name], list(PAIRS).index(name)
    x = np.random.default_rng(0).integers(-9, 9, 2048).astype(np.float32)
    y, w, z = np.zeros(512, np.float32), np.zeros(512, np.float32), np.zeros(512, np.int32)
    arguments = {"x": x, "y": y, "w": w, "z": z, "which": which, "safe": safe}
    settings.setdefault("cce_auto_sync", pair.cce_auto_sync)
    return check(family(pair.cores), arguments, pair.blocks, ["y"], ["w"], **settings), y


def marked(name, word):
    first = 100 * list(PAIRS).index(name) + 100
    lines = enumerate(PAIRS[name].body.split("\n"), first)
    return [number for number, line in lines if word in line.partition("//")[2]]


@pytest.mark.parametrize("name", PAIRS)
def test_the_faulty_kernel_is_reported(name):
    pair = PAIRS[name]
    try:
        reports = [finding.diagnostic for finding in run(name, safe=0)[0] if finding.kind == pair.kind]
    except Error as error:
        reports = [error.diagnostic]
    assert len(reports) == 1, "\n".join(report.render("error") for report in reports)
    report, text = reports[0], reports[0].render("error")
    assert (report.kind, [report.span.line]) == (pair.kind, marked(name, "here")), text
    assert {note.span.line for note in report.notes if note.span} == set(marked(name, "other")), text
    assert pair.says in text


@pytest.mark.parametrize("name", PAIRS)
def test_the_safe_kernel_is_clean_under_any_schedule(name):
    findings, expected = run(name, safe=1)
    assert not findings, findings[0]
    for seed in range(8):
        findings, result = run(name, safe=1, schedule="random", seed=seed)
        assert not findings, findings[0]
        assert np.array_equal(result, expected)


@pytest.mark.parametrize("name", [name for name, pair in PAIRS.items() if pair.kind == "race"])
def test_a_race_is_found_under_any_schedule(name):
    lines = {*marked(name, "here"), *marked(name, "other")}
    for seed in range(8):
        findings, _ = run(name, safe=0, schedule="random", seed=seed)
        assert lines in [{span.line for span in it.spans} for it in findings if it.kind == "race"]


@pytest.mark.parametrize("name", [name for name, pair in PAIRS.items() if not pair.cce_auto_sync])
def test_bisheng_adds_the_missing_sync(name):
    assert not run(name, safe=0, cce_auto_sync=True)[0]


@pytest.mark.parametrize("which", range(6))
def test_leaving_a_buffer_is_no_hazard_where_no_other_is_written(which):
    body = """TPipe pipe; TBuf<> first, second, last;
    pipe.InitBuffer(first, 100); pipe.InitBuffer(second, 128); pipe.InitBuffer(last, 32);
    auto a = first.Get<float>(8), z = last.Get<float>();
    if (which == 0) Duplicate(a, 1.f, 32);  // Up to the buffer's last whole block.
    if (which == 1) Duplicate(z, 1.f, 64);  // Into memory that no buffer has.
    if (which == 2) Abs(z, a, 64);
    if (which == 3) Duplicate(a, 1.f, 8, 2, 1, 9);  // Over the others.
    if (which == 4) Duplicate(Ub<float>(0, 8), 1.f, 64);  // Placed by hand.
    if (which == 5) { pipe.Reset(); pipe.InitBuffer(first, 32); Duplicate(first.Get<float>(), 1.f, 64); }"""
    assert not check(snippet(body, which="int"), {"which": which})


def test_a_repeat_count_wraps_as_it_does_on_the_chip():
    body = """auto u = Ub<float>(0, 256); Duplicate(u, 0.f, 256);
    Duplicate(u, 1.f, 64, 258, 1, 8); Sync(); DataCopy(y, u, 256);"""
    y = np.empty(256, np.float32)
    assert [it.is_error for it in check(snippet(body, y="float*"), {"y": y})] == [True]
    assert np.array_equal(y, np.arange(256) < 128)


@pytest.mark.parametrize(("then", "is_undefined"), list(enumerate([False, True, False, True])))
def test_an_overrun_changes_the_result_once_a_buffer_reads_the_other(then, is_undefined):
    body = """TPipe pipe; TBuf<> first, second;
    pipe.InitBuffer(first, 64); pipe.InitBuffer(second, 64);
    auto a = first.Get<float>(), b = second.Get<float>();
    Duplicate(a, 1.f, 24);
    if (then >= 2) Duplicate(b, 2.f, 16);
    if (then == 1 || then == 2) b.GetValue(0);
    if (then == 0 || then == 3) a.GetValue(20);"""
    (finding,) = check(snippet(body, then="int"), {"then": then})
    assert (finding.kind, finding.is_undefined) == ("out-of-bounds", is_undefined)


@pytest.mark.parametrize("is_read", [False, True])
def test_a_race_in_a_workspace_changes_the_result_only_if_it_is_read(is_read):
    body = """auto u = Ub<float>(0, 64); Duplicate(u, float(GetBlockIdx()), 64); Sync();
    DataCopy(w, u, 64); SyncAll();
    if (is_read) DataCopy(u, w, 64);"""
    kernel, w = snippet(body, w="float*", is_read="int"), np.zeros(64, np.float32)
    (finding,) = check(kernel, {"w": w, "is_read": is_read}, 2, workspaces=["w"])
    assert (finding.kind, finding.is_undefined) == ("race", is_read)
