"""`compile_ascendc`: signatures, layouts, the cache and errors."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from npu_standin import NpuStandin

from ascendtile import Error, KernelWarning, compile_ascendc
from ascendtile.ascendc.binding import pack_tiling
from ascendtile.ascendc.inspection import inspect_entry
from ascendtile.ascendc.request import EntryRequest
from ascendtile.hardware import DAV_2201
from ascendtile.toolchain.compiler import Compiler, find_host_compiler

ENTRIES = Path(__file__).parent / "kernels/entries.cpp"
SCALARS = [1.5, -128, 2**64 - 1, np.float32(0.25), 3.0, True, 1, None]
EVERYTHING = {
    "inherited": -7,
    "low": 5,
    "high": -1000,
    "grid": np.arange(6).reshape(2, 3),
    "packed": [{"odd": 1, "unaligned": 2}, {"odd": 3, "unaligned": -4}],
    "whole": 9,
    "pair": (1, 200),
    "narrow": 512.0,
    "hidden": -(2**40),
}
STORE = """#include "kernel_operator.h"
#include "value.h"
__global__ __aicore__ void store(__gm__ int32_t* out) {
  AscendC::GlobalTensor<int32_t> tensor;
  tensor.SetGlobalBuffer(out);
  tensor.SetValue(0, VALUE);
}
"""


@cache
def kernel(entry):
    return compile_ascendc(ENTRIES, entry)


def scalars(*arguments, **options):
    kernel("ops::scalars<half, 10>")(*arguments, **options)


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "it's a $folder; {with} spaces"
    folder.mkdir()
    (folder / "value.h").write_text("#define VALUE 1\n")
    (folder / "store.asc").write_text(STORE)
    return folder / "store.asc"


def stored(source, run=lambda launch: launch(), **options):
    out, built = np.zeros(1, np.int32), compile_ascendc(source, "store", **options)
    run(lambda: built(out))
    return out[0]


def test_importing_the_package_loads_no_runtime():
    script = "import sys, ascendtile; assert not {'numpy', 'ascendtile.device'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_template_takes_scalars_of_each_kind_and_torch_tensors():
    out = pytest.importorskip("torch").zeros(8)
    scalars(out, *SCALARS)
    assert out.tolist() == [11.5, -128, 15, 0.25, 3, 1, 1, 1]


@pytest.mark.parametrize(
    ("at", "value", "cause"),
    [
        (0, np.zeros(8, np.float16), "out must be float32, but is float16"),
        (0, np.zeros(16, np.float32)[::2], "out is not contiguous"),
        (0, [0.0] * 8, "out must be a torch tensor or a NumPy array"),
        (1, 1e5, "first is 100000.0, out of the range of float16"),
        (2, 128, "small is 128, out of its range"),
        (3, np.zeros(2), "large must be an integer"),
        (4, "1", "single must be a number"),
        (5, 1e39, "out of the range of bfloat16"),
        (6, 2, "flag is 2"),
    ],
)
def test_a_bad_argument_is_named(at, value, cause):
    arguments = [np.zeros(8, np.float32), *SCALARS]
    arguments[at] = value
    with pytest.raises(Error, match=cause):
        scalars(*arguments)


def test_too_few_arguments_are_an_error_and_too_many_a_warning():
    out = np.zeros(8, np.float32)
    with pytest.raises(Error, match="takes 9 arguments, and is missing side, optional"):
        scalars(out, *SCALARS[:-2])
    with pytest.warns(KernelWarning, match="the other 1 are ignored"):
        scalars(out, *SCALARS, 0)
    assert out[0] == 11.5
    with pytest.raises(Error, match="is given a tensor more"):
        scalars(out, *SCALARS, out.copy())


@pytest.mark.parametrize("blocks", [0, 65536, 2**32 + 1, 1.0])
def test_bad_blocks_are_refused(blocks):
    with pytest.raises(Error, match="blocks must be an integer from 1 to 65535"):
        scalars(np.zeros(8, np.float32), *SCALARS, blocks=blocks)


def test_an_access_past_an_array_is_caught_at_its_line():
    with pytest.raises(Error, match="bytes 28 to 32 of out, which has 28") as raised:
        scalars(np.zeros(7, np.float32), *SCALARS)
    assert (raised.value.span.file, raised.value.span.text) == (str(ENTRIES), "tensor.SetValue(at, value);")


def test_the_compiler_lays_out_every_kind_of_field():
    out = np.zeros(9, np.int64)
    kernel("by_value")(out, tiling=EVERYTHING)
    assert out.tolist() == [-7, 5, -1000, 3, 9, 200, 512, -(2**40), -4]
    for change, cause in ({"low": 8}, "0 to 7"), ({"real": 1.0}, "shares its bytes"):
        with pytest.raises(Error, match=cause):
            kernel("by_value")(out, EVERYTHING | change)


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_reports_the_same_layouts():
    def packed(compiler, source, entry, key, tiling):
        request = EntryRequest(source, entry, (), None, None, DAV_2201)
        return pack_tiling(inspect_entry(compiler, request, key), tiling)

    for case in (
        (ENTRIES, "by_value", 0, EVERYTHING),
        (ENTRIES.with_name("keys.cpp"), "keys", 2, {"a": 1, "b": 2}),
    ):
        assert packed(Compiler((shutil.which("clang++"),)), *case) == packed(find_host_compiler(), *case)


@pytest.mark.parametrize(("entry", "result"), [("by_cast", 8), ("by_pointer", 15)])
def test_a_kernel_may_read_its_tiling_without_the_macros(entry, result):
    out = np.zeros(1, np.int64)
    kernel(entry)(out, tiling={"left": 3, "right": 5})
    assert out[0] == result


def test_the_cache_follows_included_files_and_defines(store, monkeypatch):
    assert stored(store) == 1
    store.with_name("value.h").write_text("#define VALUE (SIZE)\n")
    assert stored(store, defines={"SIZE": 'sizeof("a; $b")'}) == 6
    assert stored(store, defines={"SIZE": 3}) == 3
    commands, run = [], Compiler.run
    monkeypatch.setattr(Compiler, "run", lambda self, *rest: commands.append(rest[0]) or run(self, *rest))
    assert stored(store, defines={"SIZE": 3}) == 3
    assert all("-E" in command for command in commands), "a hit only preprocesses"


def test_the_npus_cache_follows_included_files(store, tmp_path, monkeypatch):
    npu = NpuStandin(tmp_path, monkeypatch)
    npu.add_tensors()
    assert stored(store, npu.run) == stored(store, npu.run) == 1
    store.with_name("value.h").write_text("#define VALUE 2\n")
    assert stored(store, npu.run) == 2
    assert len(npu.builds) == 2


def test_a_compiler_error_points_at_the_users_line(store):
    store.with_name("value.h").write_text("#define VALUE 1\nint broken = nothing;\n")
    with pytest.raises(Error, match="nothing") as raised:
        compile_ascendc(store, "store")
    assert (raised.value.span.file, raised.value.span.line) == (str(store.with_name("value.h")), 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"path": "nowhere.cpp"}, "no readable file .*nowhere.cpp"),
        ({"path": ENTRIES.parent}, "no readable file"),
        ({"path": 'a"b.cpp'}, "a path with a quote"),
        ({"entry": "absent"}, "no `__global__` function `absent`(?s:.*)`scalars`, `by_value`"),
        ({"entry": "ops::scalars"}, "entries.cpp:.*cannot use `ops::scalars`(?s:.*)template arguments"),
        ({"entry": "by_cast(); //"}, "entry must be a C\\+\\+ name"),
        ({"tiling_struct": "Absent"}, "cannot use .*`Absent`"),
        ({"defines": {"A B": 1}}, "cannot be the name of a macro"),
        ({"defines": {"A": "1\n#error"}}, "must be one line"),
        ({"defines": {"A": object()}}, "must be text, a number or a dtype"),
        ({"chip": "Ascend7"}, "unknown chip"),
        ({"static_tiling": {"unrelated": 1}}, "names no struct"),
    ],
)
def test_a_bad_request_is_named(changes, cause):
    with pytest.raises(Error, match=cause):
        compile_ascendc(**{"path": ENTRIES, "entry": "by_cast"} | changes)


PER_CORE = """#include "kernel_operator.h"
struct Base { int32_t value; };
__global__ __mix__(1, 1) void store(__gm__ int32_t* out, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(Base);
#ifdef __DAV_C220_CUBE__
  %s
#endif
}
"""


def test_code_that_only_the_cube_core_sees_is_built_again_and_may_read_the_tiling_data(tmp_path):
    source, out = tmp_path / "store.cpp", np.zeros(1, np.int32)
    for line, expected in (
        ("*out = 1;", 1),
        ("*out = 2;", 2),
        ("GET_TILING_DATA(t, tiling); *out = t.value;", 7),
    ):
        source.write_text(PER_CORE % line)
        compile_ascendc(source, "store")(out, tiling={"value": 7})
        assert out[0] == expected


def test_a_source_in_utf16_is_told_so(store):
    store.write_text(STORE, encoding="utf-16")
    with pytest.raises(Error, match="saved as UTF-16"):
        compile_ascendc(store, "store")
