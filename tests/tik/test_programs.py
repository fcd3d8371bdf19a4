"""Scalars, control flow, tensors, and the launch of a TIK program."""

import numpy as np
import pytest

import ascendtile
from ascendtile import Error, HazardError, KernelWarning
from ascendtile.jit.lowering import lower
from ascendtile.tbe import platform, tik
from ascendtile.tbe.builds import Parameter, capturing

from .harness import Bench


def test_scalars_and_control_flow(b, capfd):
    t, minus_seven, short = b.t, b.scalar(-7), b.scalar(30000, "int16")
    lazy = minus_seven * 2
    b.expect_scalars(
        [minus_seven // 2, minus_seven % 2, minus_seven / 2.0, short + short, lazy], [-3, -1, -3, 60000, -14]
    )
    minus_seven.set_as(4)
    b.expect_scalars([lazy, t.Scalar("uint16", init_value=b.local(np.ones(1, "float16"))[0])], [8, 0x3C00])
    results, word = t.ScalarArray("int64", 7), b.scalar(0x1F00000003, "uint64")
    for at, name in enumerate(["countbit1", "countbit0", "countleading0", "sqrt"]):
        getattr(t, f"scalar_{name}")(results[at], word)
    t.scalar_max(results[4], short, 5)
    t.scalar_conv("away-zero", results[5], b.scalar(-2.5, "float32"))
    t.scalar_conv("round", results[6], b.scalar(-2.5, "float32"))
    b.expect_scalars(results, [7, 57, 27, int(0x1F00000003**0.5), 30000, -3, -2])
    counts, end = t.ScalarArray("int32", 3, init_value=0), t.Scalar(init_value=100)
    with t.for_range(2, end) as i:
        with t.if_scope(tik.any(i == 3, i == 4)):
            t.tik_continue()
        with t.elif_scope(tik.all(i > 10, tik.negate(i % 4 != 0))):
            end.set_as(0)
        with t.else_scope(), t.for_range(0, 9) as j:
            with t.if_scope(j == 2):
                t.tik_break()
            counts[j].set_as(counts[j] + 1)
        counts[2].set_as(counts[2] + i)
    b.expect_scalars(counts, [8, 8, 70])
    t.printf("%d of %f\n", short, b.local(np.arange(16, dtype="float32"))[1:3])
    with t.if_scope(False):
        t.vec_dup(0, b.empty("float16", 16), 0, 1, 8)
    untouched = b.output(np.zeros(16, "float16"))
    with t.for_range(0, 5) as i, t.if_scope(i == 2):
        t.tik_return()
    t.data_move(untouched, b.local(np.ones(16, "float16")), 0, 1, 1, 0, 0)
    b.check()
    assert "30000 of 1.000000 2.000000" in capfd.readouterr().out


def test_views_moves_and_initial_values(b):
    t, x = b.t, np.arange(4 * 64, dtype="int32").reshape(4, 64)
    given, tile = b.gm(x), b.empty("int32", (4, 16))
    t.data_move(tile, given[:, 8:][0, 8], 0, 4, 2, 6, 0)
    b.expect(tile.reshape([64])[8:].reinterpret_cast_to("uint16"), x[:, 16:32].ravel()[8:].view("uint16"))
    t.data_move_pad(tile, given.flatten()[3], 2, 20, 0, 12, right_padding=2, left_padding=1, padding_value=-1)
    b.expect(tile, np.array([-1, 3, 4, 5, 6, 7, -1, -1, -1, 11, 12, 13, 14, 15, -1, -1], "int32"))
    t.data_move_pad(b.output(np.array([-1, 3, 4], "int32")), tile, 1, 12, 0, 0)
    table = t.Tensor(
        "float16", (2, 9), tik.scope_gm, "table", init_value=np.arange(18.0).reshape(2, 9).tolist()
    )
    held, sized = b.empty("float16", 32), t.Tensor("float16", (b.scalar(32),), tik.scope_ubuf, "sized")
    t.data_move(held, table, 0, 1, 2, 0, 0)
    t.data_move(sized, held, 0, 1, 2, 0, 0)
    b.expect(sized, np.arange(18, dtype="float16"))
    b.expect(t.Tensor("int16", (16,), tik.scope_ubuf, "fives", init_value=5), np.full(16, 5, "int16"))
    b.check()


def test_blocks_share_atomic_sums(b):
    """There are more blocks than cores, and the sum must be cleared before any of them adds to it."""
    t, x = b.t, b.random((100, 64), "float32")
    given, total, doubled = b.gm(x), b.output(x.sum(0), is_atomic_add=True), b.output(x * 2)
    with t.for_range(0, 100, block_num=100) as block:
        row = b.empty("float32", 64)
        t.data_move(row, given[block, 0], 0, 1, 8, 0, 0)
        t.set_atomic_add(1)
        t.data_move(total, row, 0, 1, 8, 0, 0)
        t.set_atomic_add(0)
        t.vec_muls(64, row, row, 2, 1, 8, 8)
        t.data_move(doubled[block, 0], row, 0, 1, 8, 0, 0)
    b.check()


def test_flowtable_barrier_and_threads():
    t = tik.Tik()
    rows, scale = t.InputScalar("int32", "rows"), t.InputScalar("float32", "scale")
    x, y = (t.Tensor("float32", (rows, 8, 64), tik.scope_gm, name) for name in "xy")
    between = t.Tensor("float32", (rows, 8, 64), tik.scope_gm, "between", is_workspace=True)
    for source, target in ((x, between), (between, y)):
        with t.for_range(0, rows, block_num=rows) as row, t.for_range(0, 8, thread_num=2) as i:
            tile = t.Tensor("float32", (64,), tik.scope_ubuf, "tile")
            t.data_move(tile, source[row, i, 0], 0, 1, 8, 0, 0)
            t.vec_muls(64, tile, tile, scale, 1, 8, 8)
            t.data_move(target[(row + 1) % rows, i, 0], tile, 0, 1, 8, 0, 0)
        t.block_barrier(between)
    with capturing() as builds:
        t.BuildCCE(
            "rolled", inputs=[x], outputs=y, flowtable=[rows, scale], config={"save_temp_cce_file": True}
        )
    assert builds[0].inputs == (Parameter("x", (-1, 8, 64), "float32"),)
    for count in (3, 70):
        data = np.arange(count * 512, dtype="float32").reshape(count, 8, 64)
        (result,) = t.tikdb.start_debug({"x": data, "rows": count, "scale": 2.0})
        np.testing.assert_array_equal(result, np.roll(data * 4, 2, 0))
    lowered = lower(builds[0].func).lowered
    assert any("tile has 2 stages" in remark.text for remark in lowered.remarks)


def test_tensors_of_any_size():
    """The program reads its sizes from a tensor, and declares its tensors as large as can be."""
    t = tik.Tik()
    x, y = (t.Tensor("float32", (2**63 - 1,), tik.scope_gm, name, is_atomic_add=True) for name in "xy")
    tiling, sizes = (
        t.Tensor("int64", (4,), tik.scope_gm, "tiling"),
        t.Tensor("int64", (4,), tik.scope_ubuf, "sizes"),
    )
    t.data_move(sizes, tiling, 0, 1, 1, 0, 0)
    rows, cols = (t.Scalar(init_value=sizes[at]) for at in range(2))
    with t.for_range(0, rows, block_num=rows) as row:
        tile = t.Tensor("float32", (cols,), tik.scope_ubuf, "tile")
        t.data_move(tile, x[row * cols], 0, 1, cols // 8, 0, 0)
        t.set_atomic_add("float32")
        t.data_move(y, tile, 0, 1, cols // 8, 0, 0)
    t.BuildCCE("column_sums", [x], [y], flowtable=[tiling])
    data = np.arange(5 * 5000, dtype="float32").reshape(5, 5000)
    feed = {"x": data, "tiling": np.array([5, 5000, 0, 0])}
    np.testing.assert_array_equal(t.tikdb.start_debug({**feed, "y": data[0]})[0], data.sum(0))
    with pytest.raises(Error, match="y is declared with no true size"):
        t.tikdb.start_debug(feed)


def test_tails():
    """Two cores each copy 20 elements in two blocks, of which only `valid` were loaded."""
    t = tik.Tik()
    step, valid, salt, passes = (t.InputScalar("int32", name) for name in ("step", "valid", "salt", "passes"))
    x, y = (t.Tensor("float16", (40,), tik.scope_gm, name) for name in "xy")
    with t.for_range(0, 2, block_num=2) as core, t.for_range(0, passes) as turn:
        loaded, tile = (t.Tensor("float16", (32,), tik.scope_ubuf, name) for name in ("loaded", "tile"))
        t.data_move(loaded, x[core * step], 0, 1, 2, 0, 0)
        t.vec_adds(valid + turn * (32 - valid), tile, loaded, core * salt, 1, 8, 8)
        t.data_move(y[core * step], tile, 0, 1, 2, 0, 0)
    t.BuildCCE("tails", [x], [y], flowtable=[step, valid, salt, passes])
    data = np.arange(40, dtype="float16")

    def run(**changes):
        return t.tikdb.start_debug({"x": data, "step": 20, "valid": 32, "salt": 0, "passes": 1, **changes})[0]

    with pytest.warns(KernelWarning, match="the outputs were the same in 5 other orders"):
        np.testing.assert_array_equal(run(), data)
    with ascendtile.checking() as findings:
        np.testing.assert_array_equal(run(valid=4, passes=2), data)
    assert [(str(it.kind), it.is_undefined) for it in findings] == [("race", False)]
    with pytest.raises(HazardError, match=r"test_programs.py:\d+: error\[race\]"):
        run(salt=1)
    with pytest.warns(KernelWarning, match="stores undefined values"):
        run(valid=4, step=32)
    with pytest.raises(
        Error, match=r"test_programs.py:\d+: error\[out-of-bounds\]: DataCopy writes bytes 80 to 144 of y"
    ):
        run(step=40)
    with pytest.raises(Error, match="vec_adds: mask must be from 1 to 128, not 200"):
        run(valid=200)


def test_an_overlap_is_judged_in_both_orders(capfd):
    """The second core stores so late that no random order puts it first."""
    t = tik.Tik()
    salt, y = t.InputScalar("int32", "salt"), t.Tensor("int32", (24,), tik.scope_gm, "y")
    with t.for_range(0, 2, block_num=2) as core:
        tile = t.Tensor("int32", (16,), tik.scope_ubuf, "tile")
        with t.for_range(0, 1 + 2000 * core):
            t.vec_dup(16, tile, core * salt, 1, 8)
        t.data_move(y[8 * core], tile, 0, 1, 2, 0, 0)
        t.printf("stored\n")
    t.BuildCCE("late", [], [y], flowtable=[salt])
    with pytest.warns(KernelWarning, match="the outputs were the same"):
        t.tikdb.start_debug({"salt": 0})
    assert capfd.readouterr().out.count("stored") == 2
    with pytest.raises(HazardError, match="race"):
        t.tikdb.start_debug({"salt": 1})


def test_an_older_chips_habits():
    """Its float16 saturates, and its fills have a block stride of 0. A name need not suit C++."""
    with platform.targeting(platform.platform_of("ascend310")):
        b, x = Bench(), np.tile(np.array([-60000, 4, 0, 40000], "float16"), 8)
        t, given = b.t, b.local(x)
        out = t.Tensor("float16", (b.scalar(32),), tik.scope_ubuf, 'a {b} "c" %s; //\n')
        t.vec_add(32, out, given, given, 1, 8, 8, 8)
        b.expect(out, (2 * x.astype("float32")).clip(-65504, 65504).astype("float16"))
        t.vsqrt(32, out, given, 1, 1, 1, 8, 8)
        b.expect(out, np.sqrt(x.clip(0)))
        for value, stride in enumerate((0, b.scalar(0))):
            t.vector_dup(32, out, value, 1, stride, 0)
            b.expect(out, np.full(32, value, "float16"))
        with pytest.warns(KernelWarning, match="not modelled"):
            b.check()


def test_a_read_far_past_an_input_warns(b):
    x, tile = b.random(20), b.empty("float16", 1024)
    b.t.data_move(tile, b.gm(x), 0, 1, 64, 0, 0)
    b.expect(tile, x)
    b.expect(tile[1008], x[:16])
    with pytest.warns(KernelWarning, match="reads bytes 0 to 2048 of input0"):
        inside, outside = b.run()
    assert np.array_equal(inside, x) and np.isnan(outside).all()


def test_a_slice_stops_at_the_edge(b):
    x = b.random((3, 16))
    given, out = b.gm(x), b.output(x)
    with b.t.for_range(0, 3) as i:
        tile = b.empty("float16", (2, 16))
        b.t.h_data_move(tile, given[2 * i : 2 * i + 2, :])
        b.t.h_data_move(out[2 * i : 2 * i + 2, :], tile)
    with pytest.warns(KernelWarning, match="may end up to 3 past the end of axis 0"):
        b.check()


def escaped(t):
    with t.new_stmt_scope():
        return t.Tensor("float16", (128,), tik.scope_ubuf, "inner"), t.Scalar(name="count")


REFUSALS = [
    ("t.vec_abs(129, x, x, 1, 8, 8)", "mask must be from 1 to 128, not 129"),
    ("t.vec_abs([1, 1], f, f, 1, 8, 8)", "must set some of the 64 lanes"),
    ("t.vec_abs(128, x, x, 256, 0, 0)", "repeat_times must be from 0 to 255"),
    ("t.vec_add(128, x, x, x, 1, 8, 256, 8)", "src0_rep_stride must be from 0 to 255"),
    ("t.vec_abs(128, x[8], x, 1, 8, 8)", "dst must start at a multiple of 32 bytes in UB"),
    ("t.vec_abs(128, x, x, 3, 8, 0)", "writes bytes 0 to 768 of x, which has 512"),
    ("t.vec_abs(128, x, gm, 1, 8, 8)", "src must be in UB, but gm is in GM"),
    ("t.vec_add(64, f, f, x, 1, 8, 8, 8)", "src1 must be float32, but x is float16"),
    ("t.vec_not(128, x, x, 1, 8, 8)", "src must be int16 or uint16"),
    ("t.vec_conv(64, 'floor', f, x, 1, 8, 4)", "has no round_mode 'floor'"),
    ("t.vec_abs(128, x, x, 1)", "missing a required argument: 'dst_rep_stride'"),
    ("t.vabs(128, x, x, 1, 1, 1, 8, 8, stride_unit=1)", "stride_unit=1 is not supported"),
    ("t.data_move(x, gm, 0, 1, 0, 0, 0)", "burst must be from 1 to 65535"),
    ("t.data_move(gm, gm, 0, 1, 1, 0, 0)", "no copy from GM to GM"),
    ("t.vec_abs(128, x, escaped(t)[0], 1, 8, 8)", "inner is used outside the scope"),
    ("x[0].set_as(escaped(t)[1])", "count is used outside the scope"),
    ("bool(t.Scalar() > 0)", "use if_scope"),
    ("t.else_scope()", "straight after an if_scope"),
    ("t.for_range(1, 4, block_num=4)", "must run from 0 to block_num"),
    ("x.reshape([3, 3])", "has 256 elements"),
    ("t.load_image(x)", "TIK's load_image is not supported"),
    ("t.Tensor('float64', (4,), tik.scope_gm, 'z')", "no dtype 'float64'"),
    ("t.BuildCCE('k', [gm], [gm])", "gm is listed twice"),
    ("t.BuildCCE('k', [gm], []).tikdb.start_debug({})", "feed_dict lacks gm"),
]


@pytest.mark.parametrize(("line", "cause"), REFUSALS)
def test_refusals_name_their_line(line, cause):
    t = tik.Tik()
    names = {"t": t, "tik": tik, "escaped": escaped, "gm": t.Tensor("float16", (256,), tik.scope_gm, "gm")}
    names |= {
        name: t.Tensor(dtype, (256,), tik.scope_ubuf, name)
        for name, dtype in (("x", "float16"), ("f", "float32"))
    }
    with pytest.raises(Error) as caught:
        exec(compile(line, "operator.py", "exec"), names)
    assert cause in str(caught.value)
    assert str(caught.value.span) == "operator.py:1"


def test_support_follows_the_soc():
    assert tik.supports("vdiv", "float32") and not tik.supports("vdiv", "int32")
    assert tik.supports("vconv", "f322s32r") and not tik.supports("vconv", "f322s8")
    assert tik.supports("vsort32") and not tik.supports("vrpsort16") and not hasattr(tik.Tik(), "load_image")


def test_one_index_does_not_count_through_a_slice_with_gaps():
    x = tik.Tik().Tensor("float16", (4, 64), tik.scope_gm, "x")
    assert (x[1:, :][70].offset, x[2, 8:][3].offset, x[:, ::2][33].offset) == (134, 139, 66)
    with pytest.raises(Error, match="one index cannot count through this slice of x"):
        x[:, 8:][70]
