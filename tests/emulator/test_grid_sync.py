"""Sync between cores that goes through GM."""

import numpy as np
import pytest
from harness import cases

PRELUDE = """
inline void Put(GlobalTensor<int> to, int value) {
  auto ub = Ub<int>(8192, 8);
  Duplicate(ub, value, 8); Sync(); DataCopy(to, ub, 8); Sync();
}
inline int Get(GlobalTensor<int> from) {
  auto ub = Ub<int>(8192, 8);
  DataCopy(ub, from, 8); Sync();
  const int value = ub.GetValue(0);
  Sync();
  return value;
}
#define START const int me = GetBlockIdx(), cores = GetBlockNum(); auto ub = Ub<int>(0, 512);
"""
ROUNDS = 3
BODIES = {
    # In each round every core takes its neighbour's value.
    "all": f"""int value = me; for (int round = 0; round < {ROUNDS}; ++round) {{
        Put(data[8 * me], value); SyncAll(board, ub);
        value = Get(data[8 * ((me + 1) % cores)]); SyncAll(board, ub, cores); }} Put(data[8 * me], value);""",
    # These two fold the blocks' numbers in an order that matters.
    "events": """if (me + 1 < cores) IBWait(board, ub, me + 1, 1);
        Put(data, (Get(data) * 3 + me) % 1009); if (me) IBSet(board, ub, me, 1);""",
    "ordered": f"""InitDetermineComputeWorkspace(board, ub); SyncAll();
        for (int round = 0; round < {ROUNDS}; ++round) {{
        WaitPreBlock(board, ub); Put(data, (Get(data) * 3 + me) % 1009); NotifyNextBlock(board, ub); }}""",
    # Block 0 publishes each round's number, and the others add them up.
    "group": f"""GroupBarrier<PipeMode::MTE3_MODE> ready((GM_ADDR)board_, 1, cores - 1); int sum = 0;
        for (int round = 1; round <= {ROUNDS}; ++round) {{
        if (!me) Put(data[8 * (cores + round)], round), ready.Arrive(0);
        else ready.Wait(me - 1), sum += Get(data[8 * (cores + round)]); }} Put(data[8 * me], sum);""",
    "bypass": """if (me + 1 < cores) while (!ReadGmByPassDCache(board_ + me + 1)) {}
        WriteGmByPassDCache(data_, (ReadGmByPassDCache(data_) * 3 + me) % 1009);
        DataSyncBarrier<MemDsbT::DDR>(); WriteGmByPassDCache(board_ + me, 1);""",
    "intrinsics": """Put(data[8 * me], me); ffts_cross_core_sync(PIPE_MTE3, 0x501); wait_flag_dev(5);
        DataCopy(ub, data[8 * (cores - 1 - me)], 8); set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);
        TQueSync<PIPE_MTE2, PIPE_MTE3>().WaitFlag(1); DataCopy(board[8 * me], ub, 8);
        pipe_barrier(PIPE_ALL);""",
    "absent core": "if (me) SyncAll(board, ub);",
    "unset event": "IBWait(board, ub, 0, 0);",
    "too many cores": "SyncAll(board, ub, cores + 1);",
    "short board": "IBSet(board, ub, 0, 1 << 20);",
    "large group": "GroupBarrier<PipeMode::MTE3_MODE> barrier((GM_ADDR)board_, 1, cores + 1);",
}


def kernel(name):
    bodies = {key: "START " + body for key, body in BODIES.items()}
    return cases(bodies, prelude=PRELUDE, board="int*", data="int*")[name]


def run(name, blocks, threads):
    board, data = np.zeros((1024, 8), np.int32), np.zeros((64, 8), np.int32)
    kernel(name)(board=board, data=data, blocks=blocks, threads=threads)
    return board[:blocks, 0].tolist(), data[:blocks, 0].tolist()


def fold(blocks):
    value = 0
    for block in blocks:
        value = (value * 3 + block) % 1009
    return value


each_grid = pytest.mark.parametrize(("blocks", "threads"), [(2, 1), (7, 2), (48, 1), (48, 3)])


@each_grid
def test_software_sync_all(blocks, threads):
    board, data = run("all", blocks, threads)
    assert board == [2 * ROUNDS] * blocks
    assert data == np.roll(range(blocks), -ROUNDS).tolist()


@each_grid
@pytest.mark.parametrize("name", ["events", "bypass"])
def test_each_block_waits_for_the_next(name, blocks, threads):
    assert run(name, blocks, threads)[1][0] == fold(reversed(range(blocks)))


@each_grid
def test_blocks_take_turns_in_order(blocks, threads):
    assert run("ordered", blocks, threads)[1][0] == fold([*range(blocks)] * ROUNDS)


@each_grid
def test_a_group_barrier_serves_many_rounds(blocks, threads):
    assert run("group", blocks, threads)[1] == [0] + [sum(range(ROUNDS + 1))] * (blocks - 1)


def test_the_intrinsics_are_the_same_flags():
    assert run("intrinsics", 9, 2)[0] == [*reversed(range(9))]


@pytest.mark.parametrize(
    ("name", "blocks", "kind", "text"),
    [
        ("absent core", 4, "deadlock", "polls"),
        ("unset event", 4, "deadlock", "polls"),
        ("all", 49, "deadlock", "holds 48 at once"),
        ("too many cores", 4, "illegal", "usedCores of 0 to 4"),
        ("short board", 1, "out-of-bounds", "IBSet reads"),
        ("large group", 4, "illegal", "waitSize of 1 to 4"),
    ],
)
def test_sync_that_cannot_work_is_a_fault(name, blocks, kind, text):
    board, data = np.zeros((2, 8192), np.int32)
    kernel(name).fails(kind, text, board=board, data=data, blocks=blocks)
