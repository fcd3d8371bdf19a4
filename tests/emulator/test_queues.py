"""TPipe, queues, pools and the plain allocator."""

import numpy as np
import pytest
from harness import cases, snippet

import ascendtile

PIPELINE = """TPipe pipe;
TQue<TPosition::VECIN, {depth}> in;
TQue<TPosition::VECOUT, {depth}> result;
pipe.InitBuffer(in, buffers, tile * 4);
pipe.InitBuffer(result, buffers, tile * 4);
for (int at = 0; at < tiles * tile; at += tile) {{
  LocalTensor<float> a, b;
  {alloc_in}; DataCopy(a, x[at], tile); in.EnQue(a);
  {take_in}; {alloc_out}; Muls(b, a, 2.f, tile); result.EnQue(b); in.FreeTensor(a);
  {take_out}; DataCopy(out[at], b, tile); result.FreeTensor(b);
}}"""
RETURNING = PIPELINE.format(
    depth=1,
    alloc_in="a = in.AllocTensor<float>()",
    take_in="a = in.DeQue<float>()",
    alloc_out="b = result.AllocTensor<float>()",
    take_out="b = result.DeQue<float>()",
)
IN_PLACE = PIPELINE.format(
    depth=0,
    alloc_in="in.AllocTensor(a)",
    take_in="in.DeQue(a)",
    alloc_out="result.AllocTensor(b)",
    take_out="result.DeQue(b)",
)


@pytest.mark.parametrize("body", [RETURNING, IN_PLACE], ids=["returning", "in place"])
def test_a_pipeline_of_queues(body):
    kernel = snippet(body, x="float*", out="float*", buffers="int", tile="int", tiles="int")
    rng = np.random.default_rng(0)
    for buffers, blocks, tiles in rng.integers(1, [5, 40, 30], (20, 3)).tolist():
        x = rng.standard_normal(8 * blocks * tiles, np.float32)
        out = np.zeros_like(x)
        kernel(x=x, out=out, buffers=buffers, tile=8 * blocks, tiles=tiles)
        assert np.array_equal(out, 2 * x)


def test_a_queue_is_first_in_first_out_and_reuses_buffers_in_turn():
    kernel = snippet(
        """TPipe pipe;
        TQue<TPosition::VECIN, 3> queue;
        pipe.InitBuffer(queue, 4, 33);
        for (int step = 0; step < 200; ++step) {
          const bool pushes = queue.VacantInQue() && (pushing.GetValue(step) || !queue.HasTensorInQue());
          auto tensor = pushes ? queue.AllocTensor<int>() : queue.DeQue<int>();
          if (pushes) tensor.SetUserTag(step), queue.EnQue(tensor);
          log.SetValue(3 * step, tensor.GetUserTag());
          log.SetValue(3 * step + 1, tensor.GetPhyAddr());
          log.SetValue(3 * step + 2, queue.GetTensorCountInQue());
          if (!pushes) queue.FreeTensor(tensor);
        }
        while (queue.HasTensorInQue()) queue.FreeTensor(queue.DeQue<int>());
        queue.FreeAllEvent();""",
        pushing="int*",
        log="int*",
    )
    pushing, log = np.random.default_rng(1).integers(0, 2, 200, np.int32), np.zeros((200, 3), np.int32)
    kernel(pushing=pushing, log=log)
    queue, pushed, expected = [], 0, []
    for step, wanted in enumerate(pushing):
        if len(queue) < 3 and (wanted or not queue):
            queue.append(entry := (step, pushed % 4 * 64))
            pushed += 1
        else:
            entry = queue.pop(0)
        expected.append([*entry, len(queue)])
    assert log.tolist() == expected


PRELUDE = """
struct Downwards {
  void InitBuffer(TQue<TPosition::VECIN, 1>& queue, uint32_t bytes) {
    SetCurAddr(GetCurAddr() + bytes);
    queue.InitStartBufHandle(GetBufHandle(GetCurBufSize()), 1, bytes);
    queue.InitBufHandle(this, 0, GetBufHandle(GetCurBufSize()), 4096 - GetCurAddr(), bytes);
    SetCurBufSize(GetCurBufSize() + 1);
  }
  EXTERN_IMPL_BUFPOOL(Downwards, TPosition::VECCALC, 4);
};
constexpr TQueConfig kPair{false, false, false, 0, 2};
#define START TPipe pipe; TQue<TPosition::VECIN, 1> queue, other; TBuf<> a, b; \\
  TBufPool<TPosition::VECCALC, 2> pool, peer; LocalTensor<int> t; int at = 0;
#define LOG(value) log.SetValue(at++, value)
#define ADDRESS(buffer) LOG(buffer.AllocTensor<int>().GetPhyAddr())
"""

PLACEMENTS = {
    "whole blocks": (
        "pipe.InitBuffer(a, 1); pipe.InitBuffer(queue, 2, 40); pipe.InitBuffer(b, 64);"
        "ADDRESS(a); ADDRESS(queue); ADDRESS(queue); ADDRESS(b); LOG(a.Get<half>().GetSize());",
        [0, 32, 96, 160, 16],
    ),
    "reset": ("pipe.InitBuffer(a, 64); pipe.Reset(); pipe.InitBuffer(b, 64); ADDRESS(b); LOG(1);", [0, 1]),
    "shared pools": (
        "pipe.InitBuffer(a, 64); pipe.InitBufPool(pool, 256); pipe.InitBufPool(peer, 128, pool);"
        "pool.InitBuffer(queue, 1, 32); peer.InitBuffer(other, 1, 32); pipe.InitBuffer(b, 32);"
        "ADDRESS(queue); ADDRESS(other); ADDRESS(b);",
        [64, 64, 320],
    ),
    "nested pools": (
        "pipe.InitBufPool(pool, 256); pool.InitBuffer(a, 32); pool.InitBufPool(peer, 64);"
        "peer.InitBuffer(queue, 1, 32); pool.InitBuffer(b, 32); ADDRESS(queue); ADDRESS(b);",
        [32, 96],
    ),
    "a user's pool": (
        "Downwards mine; pipe.InitBufPool(mine, 4096); mine.InitBuffer(queue, 64);"
        "mine.InitBuffer(other, 32);"
        "ADDRESS(queue); ADDRESS(other);",
        [4032, 4000],
    ),
    "given addresses": (
        "pipe.InitBuffer(queue, Std::make_tuple(512, 64), Std::make_tuple(128, 32));"
        "ADDRESS(queue); ADDRESS(queue);",
        [512, 128],
    ),
    "the stack": (
        "pipe.InitBuffer(a, 1024); PopStackBuffer<int, TPosition::LCM>(t);"
        "LOG(t.GetPhyAddr()); LOG(t.GetSize());",
        [1024, (196608 - 128 - 1024) // 4],
    ),
    "the allocator": (
        "LocalMemAllocator<> ub; ub.Alloc<half, 16>(); ub.Alloc<TPosition::VECIN, int4b_t>(128);"
        "LOG(ub.Alloc<float>(3).GetPhyAddr()); LOG(ub.GetCurAddr());",
        [96, 108],
    ),
    "event ids": (
        "LOG(pipe.AllocEventID<HardEvent::V_S>()); LOG(pipe.AllocEventID<HardEvent::V_S>());"
        "LOG(GetTPipePtr()->FetchEventID(HardEvent::V_S)); LOG(pipe.FetchEventID<HardEvent::S_V>());"
        "pipe.ReleaseEventID<HardEvent::V_S>(0); LOG(pipe.FetchEventID<HardEvent::V_S>());",
        [0, 1, 2, 0, 0],
    ),
    "a queue takes ids": (
        "pipe.InitBuffer(queue, 1, 32); t = queue.AllocTensor<int>(); queue.EnQue(t);"
        "LOG(pipe.FetchEventID<HardEvent::MTE2_V>()); queue.FreeTensor(queue.DeQue<int>());"
        "LOG(pipe.FetchEventID<HardEvent::MTE2_V>()); LOG(pipe.FetchEventID<HardEvent::V_MTE2>());",
        [1, 0, 1],
    ),
    "spilling": (
        "pipe.InitBuffer(a, 32); t = a.Get<int>(); pipe.InitSpmBuffer(log, 64); Duplicate(t, 5, 8);"
        "pipe.WriteSpmBuffer(t, 8, 1); Duplicate(t, 6, 8); pipe.ReadSpmBuffer(t, 8, 1);"
        "Sync(); LOG(t(7) + 2);",
        [7, *[5] * 8],
    ),
}

ONE = "pipe.InitBuffer(queue, 2, 32); t = queue.AllocTensor<int>();"
MISUSES = {
    "no memory": ("queue.AllocTensor<int>();", "illegal", "has no memory"),
    "exhausted": (ONE + "queue.AllocTensor<int>(); queue.AllocTensor<int>();", "overflow", "no free buffer"),
    "overfull": (ONE + "queue.EnQue(t); queue.EnQue(queue.AllocTensor<int>());", "overflow", "depth is 1"),
    "empty": (ONE + "queue.DeQue<int>();", "illegal", "queue empty"),
    "queued twice": (ONE + "queue.EnQue(t); queue.EnQue(t);", "illegal", "in the queue already"),
    "freed twice": (ONE + "queue.FreeTensor(t); queue.FreeTensor(t);", "illegal", "freed already"),
    "freed while queued": (
        ONE + "queue.EnQue(t); queue.FreeTensor(t); queue.DeQue<int>();",
        "illegal",
        "while",
    ),
    "of no queue": (ONE + "queue.EnQue(Ub<int>(0, 8));", "illegal", "not come from this queue"),
    "other positions": (
        ONE + "queue.EnQue(t); queue.DeQue<TPosition::VECOUT, TPosition::GM, int>();",
        "illegal",
        "other positions",
    ),
    "beyond UB": ("pipe.InitBuffer(queue, 2, 100 << 10);", "overflow", "do not fit in UB"),
    "wrapping size": ("pipe.InitBuffer(queue, 2, 1u << 31);", "overflow", "do not fit in UB"),
    "no buffers": ("pipe.InitBuffer(queue, 0, 32);", "illegal", "1 to 64"),
    "too many buffers": ("pipe.InitBuffer(queue, 64, 32); pipe.InitBuffer(a, 32);", "overflow", "holds 64"),
    "against the config": (
        "TQue<TPosition::VECIN, 1, &kPair> q; pipe.InitBuffer(q, 1, 32);",
        "illegal",
        "says 2",
    ),
    "beyond a pool": ("pipe.InitBufPool(pool, 64); pool.InitBuffer(a, 96);", "overflow", "0 of its 64"),
    "a pool's buffers": (
        "pipe.InitBufPool(pool, 999); pool.InitBuffer(queue, 3, 32);",
        "overflow",
        "holds 2",
    ),
    "sharing too much": (
        "pipe.InitBufPool(pool, 64); pipe.InitBufPool(peer, 96, pool);",
        "overflow",
        "has 64",
    ),
    "an empty TBuf": ("Duplicate(a.Get<int>(), 0, 8);", "illegal", "no memory yet"),
    "all ids": ("for (;;) pipe.AllocEventID<HardEvent::V_S>();", "overflow", "V_S, and all are taken"),
    "beyond the allocator": ("LocalMemAllocator<>().Alloc<float>(1 << 16);", "overflow", "do not fit in UB"),
    "a tag on no buffer": ("Ub<int>(0, 8).SetUserTag(1);", "illegal", "from a queue"),
}


def pick(table, name):
    return cases({key: "START " + row[0] for key, row in table.items()}, prelude=PRELUDE, log="int*")[name]


@pytest.mark.parametrize("name", PLACEMENTS)
def test_placement(name):
    expected = PLACEMENTS[name][1]
    log = np.full(len(expected), -1, np.int32)
    pick(PLACEMENTS, name)(log=log)
    assert log.tolist() == expected


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_a_fault_at_its_line(name):
    pick(MISUSES, name).fails(*MISUSES[name][1:], log=np.zeros(1, np.int32))


def test_a_cube_cores_pipe_holds_the_matmul_flags_until_it_is_destroyed():
    kernel = snippet(
        """TPipe pipe;
        id.SetValue(0, pipe.FetchEventID<HardEvent::M_MTE1>());
        pipe.Destroy();
        id.SetValue(1, pipe.FetchEventID<HardEvent::M_MTE1>());
        if (waits) WaitFlag<HardEvent::M_MTE1>(0);  // <- here""",
        cores="cube",
        id="int*",
        waits="int",
    )
    ids = np.full(2, -1, np.int32)
    kernel(id=ids, waits=0)
    assert ids.tolist() == [3, 0]
    kernel.fails("deadlock", "M_MTE1 0", id=ids, waits=1)


def test_a_tensor_of_another_queue_runs_but_fails_a_check(tmp_path):
    (tmp_path / "relay.cpp").write_text("""#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void relay(__gm__ float* from, __gm__ float* to) {
  TPipe pipe; TQue<TPosition::VECIN, 1> in; TQue<TPosition::VECOUT, 1> out; GlobalTensor<float> x, y;
  x.SetGlobalBuffer(from); y.SetGlobalBuffer(to); pipe.InitBuffer(in, 1, 32); pipe.InitBuffer(out, 1, 32);
  auto t = in.AllocTensor<float>(); DataCopy(t, x, 8); in.EnQue(t); in.DeQue<float>(); Adds(t, t, 1.f, 8);
  out.EnQue(t); in.FreeTensor(t);
  t = out.DeQue<float>(); DataCopy(y, t, 8); out.FreeTensor(t);
}""")
    x, y = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    with ascendtile.checking() as findings:
        ascendtile.compile_ascendc(tmp_path / "relay.cpp", "relay")(x, y)
    np.testing.assert_array_equal(y, x + 1)
    assert any("relay.cpp:7: error[illegal]: EnQue was given" in str(finding) for finding in findings)
    assert not any(finding.is_undefined for finding in findings)
