"""The tiling macros, in static and dynamic builds."""

import runpy
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from npu_standin import NpuStandin

from ascendtile import Error, compile_ascendc

KERNELS = Path(__file__).parent / "kernels"
PICK = KERNELS / "project/op_kernel/pick.cpp"
PICK_TILING = {"axis": 2, "shape": [3, 5, 7], "scale": 0.5, "window": {"start": 100}, "last": -1}
OUTER = {"inner": {"value": 42}, "list": [1, 2]}


@cache
def dynamic(name):
    return compile_ascendc(KERNELS / f"{name}.cpp", name)


@cache
def static_lifetimes():
    return compile_ascendc(KERNELS / "lifetimes.cpp", "lifetimes", OUTER)


def scale_tiling(total=64, tile=32, **changes):
    affine = {"negate": total % 2, "factors": [0.5, 3]}
    return {"rounds": 2, "total": total, "affine": affine, "tile": tile, "unused": -1} | changes


def scaled(x):
    return ((x * 0.5 + 3) * 0.5 + 3) * (-1 if x.size % 2 else 1)


@pytest.mark.parametrize(("total", "tile", "blocks"), [(1, 8, 1), (1000, 64, 3), (4099, 256, 8)])
def test_one_source_gives_one_result_from_static_and_dynamic_builds(total, tile, blocks):
    x = np.random.default_rng(total).standard_normal(total, np.float32)
    from_static, from_dynamic = np.zeros((2, total), np.float32)
    compile_ascendc(KERNELS / "scale.cpp", "scale", scale_tiling(total, tile))(x, from_static, blocks=blocks)
    dynamic("scale")(x, from_dynamic, blocks=blocks, tiling=scale_tiling(total, tile))
    np.testing.assert_array_equal(from_static, scaled(x))
    np.testing.assert_array_equal(from_dynamic, scaled(x))


def test_bytes_follow_the_c_layout():
    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    data = struct.pack("<h6xQB3x2fIb7x", 2, 64, 0, 0.5, 3, 32, 0)
    for form in (data, np.frombuffer(data, np.uint32)):
        y[:] = 0
        dynamic("scale")(x, y, tiling=form)
        np.testing.assert_array_equal(y, scaled(x))


def test_the_pointer_is_into_gm_only_in_a_dynamic_build():
    out = np.zeros((2, 8), np.int64)
    dynamic("lifetimes")(out[0], 0, tiling=OUTER)
    static_lifetimes()(out[1], 0)
    assert out[:, :2].tolist() == [[42, 1], [42, 0]]


@pytest.mark.parametrize(("use", "name"), [(1, "returned"), (2, "scoped"), (3, "copied"), (4, "looped")])
def test_a_pointer_used_after_its_scope_is_caught_at_the_macro(use, name):
    out = np.zeros((4, 8), np.int64)
    with pytest.raises(Error, match=f"`{name}` is, or points to, a local") as raised:
        static_lifetimes()(out, use, blocks=4)
    assert raised.value.kind == "dangling"
    assert raised.value.span.file.endswith("lifetimes.cpp")
    assert "_TILING_" in raised.value.span.text and name in raised.value.span.text
    static_lifetimes()(out, 5, blocks=4)
    assert out[:, 0].tolist() == [42] * 4


def test_in_a_dynamic_build_only_a_copy_can_dangle():
    out = np.zeros(8, np.int64)
    for use in (1, 2, 4):
        dynamic("lifetimes")(out, use, tiling=OUTER)
        assert out[0] == 42
    with pytest.raises(Error, match=r"error\[dangling\]: `copied`"):
        dynamic("lifetimes")(out, 3, tiling=OUTER)


@pytest.mark.parametrize(
    ("tiling", "cause"),
    [
        ({"rounds": 1, "total": 8}, "missing the fields `affine`, `tile`, `unused` of ScaleTiling"),
        (scale_tiling(affine={"negate": 0}), "tiling.affine is missing the field `factors`"),
        (scale_tiling(tiles=1), r"`tiles`, unknown to ScaleTiling(?s:.*)did you mean `tile`"),
        (scale_tiling(tile=-1), "tiling.tile is -1, out of its range"),
        (scale_tiling(unused=128), "tiling.unused is 128, out of its range: int8, -128 to 127"),
        (scale_tiling(total=2**64), "tiling.total is 18446744073709551616"),
        (scale_tiling(rounds=1.5), "tiling.rounds must be an integer"),
        (scale_tiling(affine={"negate": 0, "factors": [1]}), "factors needs 2 elements, but has 1"),
        (scale_tiling(affine={"negate": 0, "factors": [1, 1e39]}), r"factors\[1\] is 1e\+39"),
        (scale_tiling(affine=3), "tiling.affine must be a dict"),
        (bytes(39), "has 39 bytes, but ScaleTiling has 40"),
        (bytes(48), "has 48 bytes, but ScaleTiling has 40"),
        ("text", "must be a dict of fields or bytes"),
        (None, r"missing tiling(?s:.*)`tiling=`"),
    ],
)
def test_bad_tiling_is_named_before_anything_runs(tiling, cause):
    y = np.zeros(64, np.float32)
    with pytest.raises(Error, match=cause) as raised:
        dynamic("scale")(np.ones(64, np.float32), y, tiling=tiling)
    assert raised.value.kind == "argument" and "void scale(" in raised.value.span.text
    assert not y.any()


def test_a_static_build_checks_its_tiling_and_takes_no_other():
    with pytest.raises(Error, match="missing the field `list`"):
        compile_ascendc(KERNELS / "lifetimes.cpp", "lifetimes", {"inner": {"value": 1}})
    out = np.zeros(8, np.int64)
    static_lifetimes()(out, 0, tiling=OUTER)
    with pytest.raises(Error, match="differs from what this static build holds"):
        static_lifetimes()(out, 0, tiling=OUTER | {"list": [0, 0]})
    with pytest.raises(Error, match="has tiling key 0, not 1"):
        static_lifetimes()(out, 0, tiling_key=1)


@pytest.mark.parametrize(
    ("key", "tiling", "results"),
    [
        (1, {"a": 5, "b": 3}, [2, 0]),
        (2, {"a": 2**33, "b": 3}, [3 * 2**33] * 2),
        (2**40, {"tag": 0, "items": [1, 20, 300]}, [301, 0]),
    ],
)
def test_a_key_chooses_the_branch_the_struct_and_the_kernel_type(key, tiling, results):
    out = np.zeros((2, 8), np.int64)
    dynamic("keys")(out, tiling=tiling, tiling_key=key)
    assert out[:, 0].tolist() == results


def test_a_static_build_reads_a_member():
    out = np.zeros(8, np.int64)
    tiling = {"tag": 0, "items": [1, 20, 300]}
    compile_ascendc(KERNELS / "keys.cpp", "keys", tiling, defines={"TILING_KEY_VAR": 2**40})(out)
    assert out[0] == 301


def test_wrong_keys_are_named():
    out = np.zeros(8, np.int64)
    with pytest.raises(Error, match=r"key is 0, but CANN builds only .*: 1, 2, 3, 1099511627776"):
        dynamic("keys")(out, tiling={"a": 0, "b": 0})
    with pytest.raises(Error, match="key 3 is registered for both"):
        dynamic("keys")(out, tiling=bytes(16), tiling_key=3)
    with pytest.raises(Error, match="a tiling key is an integer"):
        dynamic("keys")(out, tiling=bytes(8), tiling_key=-1)


def test_a_struct_of_the_hosts_form_is_found_beside_the_kernel():
    kernel = compile_ascendc(PICK, "pick", defines={"DTYPE_OUT": np.float32})
    out = np.zeros(1, np.float32)
    # A nested struct, and the whole, are aligned to 8 bytes.
    for tiling in (PICK_TILING, struct.pack("<Bx3Hf4xH6xb7x", 2, 3, 5, 7, 0.5, 100, -1)):
        out[:] = 0
        kernel(out, None, tiling=tiling)
        assert out[0] == 102.5
    kernel(out, None, tiling={"value": 9}, tiling_key=7)
    assert out[0] == 9


def test_a_kernel_may_include_the_hosts_form_itself(tmp_path):
    source = tmp_path / "both.cpp"
    source.write_text(f'#include "pick_tiling.h"\nusing optiling::FillTiling;\n#include "{PICK}"\n')
    out = np.zeros(1, np.float16)
    headers = [KERNELS / "project/op_host"]
    compile_ascendc(source, "pick", PICK_TILING, defines=["DTYPE_OUT=half"], include_dirs=headers)(out, None)
    assert out[0] == 102.5


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("GET_TILING_DATA(data, tiling);", "no registered struct"),
        ('REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR == 1", S);', "needs a default"),
        ("REGISTER_NONE_TILING; GET_TILING_DATA(data, tiling);", "REGISTER_NONE_TILING excludes"),
        ("REGISTER_NONE_TILING; REGISTER_TILING_DEFAULT(S);", "REGISTER_NONE_TILING excludes"),
        ("GET_TILING_DATA_PTR_WITH_STRUCT(S, data, tiling); data->n = 1;", "read-only|const"),
    ],
)
def test_a_misused_macro_is_refused_at_its_line(tmp_path, body, cause):
    source = tmp_path / "bad.cpp"
    source.write_text(
        f"struct S {{ int n; }};\n__global__ __aicore__ void bad(GM_ADDR tiling) {{\n{body}\n}}"
    )
    with pytest.raises(Error, match=cause) as raised:
        compile_ascendc(source, "bad")
    assert (raised.value.span.file, raised.value.span.line) == (str(source), 3)


def test_a_struct_registered_for_any_key_is_used_if_it_is_read(tmp_path):
    (tmp_path / "any.cpp").write_text("""
        struct S { int s; }; struct T { int t; };
        __global__ __aicore__ void any(__gm__ int* out, GM_ADDR tiling) {
          REGISTER_TILING_DEFAULT(S);
          REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR & 15 = 0", S);
          REGISTER_TILING_FOR_TILINGKEY("TRUE", T);
          GET_TILING_DATA_WITH_STRUCT(T, data, tiling);
          *out = data.t;
        }""")
    out = np.zeros(1, np.int32)
    compile_ascendc(tmp_path / "any.cpp", "any")(out, tiling={"t": 7})
    assert out[0] == 7


@pytest.mark.parametrize("chip", ["Ascend910", "Ascend910A", "ascend910prob"])
def test_a_first_generation_training_chip_is_refused(chip):
    with pytest.raises(
        Error, match=r"first-generation Atlas training .*GET_TILING_DATA_PTR_WITH_STRUCT"
    ) as raised:
        compile_ascendc(KERNELS / "lifetimes.cpp", "lifetimes", chip=chip)
    assert raised.value.kind == "unsupported" and "returned" in raised.value.span.text


@pytest.mark.parametrize("is_static", [False, True])
def test_the_chips_form_of_the_macros_computes_the_same(tmp_path, monkeypatch, is_static):
    npu = NpuStandin(tmp_path, monkeypatch)
    npu.add_tensors()
    x, y = np.arange(99, dtype=np.float32), np.zeros(99, np.float32)
    tiling = scale_tiling(99)
    kernel = compile_ascendc(KERNELS / "scale.cpp", "scale", tiling if is_static else None)
    npu.run(lambda: kernel(x, y, blocks=2, tiling=tiling))
    np.testing.assert_array_equal(y, scaled(x))
    assert "ascendtile::" not in npu.builds[0].source


def test_the_chip_gets_a_plain_struct_for_the_hosts_form(tmp_path, monkeypatch):
    npu = NpuStandin(tmp_path, monkeypatch)
    npu.add_tensors()
    kernel = compile_ascendc(PICK, "pick", defines={"DTYPE_OUT": np.float32})
    out = np.zeros(1, np.float32)
    npu.run(lambda: kernel(out, None, tiling=PICK_TILING))
    assert out[0] == 102.5
    assert "struct alignas(8) PickTiling" in npu.builds[0].source


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/ascendc/normalise.py"), run_name="__main__")
    assert capsys.readouterr().out.count("matches NumPy") == 4
