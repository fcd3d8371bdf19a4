"""Cores, pipes, blocks and faults."""

import numpy as np
import pytest
from harness import snippet


def test_every_core_of_every_block_runs_once():
    kernel = snippet(
        """const int core = ASCEND_IS_AIC ? GetBlockIdx() : GetBlockNum() + GetBlockIdx();
        out.SetValue(16 * core, GetSubBlockIdx() + 1);""",
        cores="mixed",
        out="int*",
    )
    out = np.zeros((300, 16), np.int32)
    kernel(out=out, blocks=100)
    assert out[:, 0].tolist() == [1] * 100 + [1, 2] * 100


def test_a_wait_may_be_issued_before_its_set():
    kernel = snippet(
        """auto ub = Ub<float>(0, 64);
        WaitFlag<HardEvent::MTE2_MTE3>(0);
        DataCopy(out, ub, 64);
        DataCopy(ub, x, 64);
        SetFlag<HardEvent::MTE2_MTE3>(0);""",
        x="float*",
        out="float*",
    )
    x, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    kernel(x=x, out=out)
    assert np.array_equal(out, x)


def test_a_wait_that_nothing_sets_is_a_deadlock():
    snippet("Sync();\nWaitFlag<HardEvent::MTE2_V>(3);  // <- here").fails("deadlock", "MTE2_V 3", blocks=50)


def test_the_cube_waits_for_both_vector_cores():
    kernel = snippet(
        """if ASCEND_IS_AIC { CrossCoreWaitFlag(1); }  // <- here
        else if (GetSubBlockIdx() < setters) { CrossCoreSetFlag<2, PIPE_MTE3>(1); }""",
        cores="mixed",
        setters="int",
    )
    kernel(setters=2)
    kernel.fails("deadlock", "set it 1 and 0 times", setters=1)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_grid_sync_works_exactly_when_the_grid_fits_the_chip(threads):
    kernel = snippet(
        """auto ub = Ub<int>(0, 8);
        Duplicate(ub, int(GetBlockIdx()), 8); Sync();
        DataCopy(board[GetBlockIdx() * 8], ub, 8);
        SyncAll();  // <- here
        DataCopy(ub, board[(GetBlockIdx() + 1) % GetBlockNum() * 8], 8); Sync();
        DataCopy(out[GetBlockIdx() * 8], ub, 8);""",
        board="int*",
        out="int*",
    )
    board, out = np.zeros((2, 49, 8), np.int32)
    kernel(board=board, out=out, blocks=48, threads=threads)
    assert out[:48, 0].tolist() == [*range(1, 48), 0]
    kernel.fails("deadlock", "holds 48 at once", board=board, out=out, blocks=49, threads=threads)


@pytest.mark.parametrize("cores", ["vector", "mixed"])
def test_a_deadlock_in_sync_all_names_that_call_and_no_flag(cores):
    kernel = snippet("SyncAll<false>();\nif (!get_block_idx()) SyncAll<false>();  // <- here", cores=cores)
    error = kernel.fails("deadlock", "waits in SyncAll .* call number 2", blocks=2)
    assert "call SyncAll equally often" in str(error) and "flag" not in str(error)


def test_a_deadlock_counts_the_sets_of_the_one_vector_core_of_a_pair():
    kernel = snippet("if ASCEND_IS_AIC CrossCoreWaitFlag(1);  // <- here", cores="paired")
    kernel.fails("deadlock", "the vector core set it 0 times")


def test_polling_that_nothing_satisfies_is_a_deadlock():
    kernel = snippet("while (!word.GetValue(0)) {}  // <- here", word="int*")
    kernel.fails("deadlock", "polls", word=np.zeros(1, np.int32), blocks=3)


@pytest.mark.parametrize(
    ("offset", "count", "address", "kind", "text"),
    [
        (8, 64, 0, "out-of-bounds", "bytes 32 to 288 of x, which has 256"),
        (-8, 8, 0, "out-of-bounds", "bytes -32 to 0 of x"),
        (0, 64, 196608 - 32, "out-of-bounds", "of UB"),
        (0, 8, 16, "misaligned", "32-byte"),
    ],
)
def test_a_bad_access_is_a_fault_at_its_line(offset, count, address, kind, text):
    kernel = snippet(
        "\nDataCopy(Ub<float>(address, count), x[offset], count);  // <- here",
        x="float*",
        offset="int",
        count="int",
        address="int",
    )
    kernel.fails(kind, text, x=np.zeros(64, np.float32), offset=offset, count=count, address=address)


def test_a_read_only_array_is_not_written():
    x = np.ones(8, np.float32)
    x.flags.writeable = False
    snippet("x.SetValue(0, 2);  // <- here", x="float*").fails("illegal", "read-only", x=x)
    assert x[0] == 1


def test_the_process_survives_a_crash_in_scalar_code():
    kernel = snippet("x.SetValue(0, *reinterpret_cast<int*>(pointer));", x="int*", pointer="uint64_t")
    x, source = np.zeros(1, np.int32), np.array([7], np.int32)
    kernel.fails("out-of-bounds", "raw pointer", x=x, pointer=8, blocks=4)
    kernel(x=x, pointer=source.ctypes.data)
    assert x[0] == 7


def test_output_is_in_block_order_on_any_number_of_threads(capsys):
    snippet('printf("%d %.1f|", GetBlockIdx(), 0.5f);')(blocks=60, threads=4)
    assert capsys.readouterr().out == "".join(f"{block} 0.5|" for block in range(60))
