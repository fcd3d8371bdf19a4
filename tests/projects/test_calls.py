"""Operator projects, called from Python."""

import re

import numpy as np
import pytest
from project_rig import EXAMPLE, HOST, KERNELS, SUITE, marked, suite

import ascendtile
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.opdef.info import Form, read_entries, to_ini
from ascendtile.projects import Stored, codes
from ascendtile.projects.nodes import HostNode
from ascendtile.projects.readings import misreadings

pytestmark = pytest.mark.filterwarnings("error::ascendtile.KernelWarning")

X = np.array([1, -2, 3, -4], np.float32)


@pytest.fixture(scope="module")
def scale_shift():
    return ascendtile.load_operator(EXAMPLE)


def refusal(call, *arguments, **named):
    with pytest.raises(ascendtile.Error) as caught:
        call(*arguments, **named)
    return str(caught.value)


def test_each_dtype_and_key_has_its_own_build(scale_shift):
    x = np.random.default_rng(0).uniform(-4, 4, (37, 1001))
    singles, halves = x.astype(np.float32), x.astype(np.float16)
    np.testing.assert_array_equal(scale_shift(singles, scale=2, shift=0.5), singles * 2 + 0.5)
    out = np.zeros_like(halves)
    assert scale_shift(x=halves, scale=-3, out=out) is out
    np.testing.assert_array_equal(out, halves * np.float16(-3))
    tiling = scale_shift.tiling(halves, scale=1)
    assert (tiling.key, tiling.blocks, scale_shift.chip.name) == (1, 37, "Ascend910B1")


def test_torch_tensors_come_back_as_such(scale_shift):
    torch = pytest.importorskip("torch")
    assert torch.equal(scale_shift(torch.arange(5.0), scale=2, shift=1), torch.arange(5.0) * 2 + 1)


def test_empty_outputs_run_neither_tiling_nor_kernel(scale_shift):
    assert scale_shift(np.zeros((0, 3), np.float32), scale=2).shape == (0, 3)


def test_a_chip_that_is_not_modelled_lends_its_sizes_but_has_no_times():
    with pytest.warns(ascendtile.KernelWarning) as warned:
        operator = ascendtile.load_operator(EXAMPLE, chip="Ascend610Lite", static=True)
    assert re.search("ascend610lite is not modelled.*4 vector cores, 248 KiB of UB", str(warned[0].message))
    x = np.arange(160_000, dtype=np.float32)
    assert operator.tiling(x, scale=2).blocks == 4
    # Its tiles fill more UB than an A2 has.
    with ascendtile.profiling() as profiles:
        np.testing.assert_array_equal(operator(x, scale=2), x * 2)
    assert [it.time_us for it in profiles] == [None]


def test_the_host_sees_attributes_optional_inputs_and_the_chip():
    echo = suite()["Echo"]
    defaults = [7, 0.1, 1, 4, 2, -2, 0.25, 1, 1, -1, 2, 1, 1, 192 * 1024 - 256, 16, -1]
    np.testing.assert_array_equal(echo(X, count=7), np.float32(defaults))
    attributes = {"rate": 2, "flag": False, "mode": "é", "axes": [9], "weights": (8,), "flags": [True, False]}
    stored = Stored(np.zeros((1, 1, 2, 2, 16), np.float32), "NC1HWC0", (1, 3, 2, 2), "NCHW")
    seen = echo(stored, np.int32([5]), X[:3], count=-1, **attributes)
    np.testing.assert_array_equal(seen, [-1, 2, 0, 2, 1, 9, 8, 0, 3, 3, 3, 4, 5, 192 * 1024 - 256, 256, 105])


def test_the_entry_crosses_lists_and_follows_inputs(tmp_path):
    entry = suite()["Echo"].entry
    assert [
        (combination.inputs[0].format, combination.inputs[1].dtype) for combination in entry.combinations()
    ] == [
        ("NC1HWC0", "int32"),
        ("NC1HWC0", "uint8"),
        ("ND", "int32"),
        ("ND", "uint8"),
    ]
    assert {combination.outputs[0] for combination in entry.combinations()} == {Form("float32", "ND")}
    (tmp_path / "echo.ini").write_text(to_ini([entry]))
    assert read_entries(tmp_path / "echo.ini")[0].prototype == suite()["Echo"].prototype


def test_lists_workspace_and_initial_values():
    total, parts = suite()["Total"], [X, X * 10, X[:2]]
    np.testing.assert_array_equal(total(parts), [12.5, -23.5, 33.5, -43.5])
    message = refusal(total, parts, forgets=True)
    assert message.startswith(f"{marked(KERNELS, 'uses workspace')}: error[out-of-bounds]")
    assert "add GetLibApiWorkSpaceSize()" in message


@pytest.mark.parametrize("chip", ["Ascend310B4", "Ascend310P3"])
def test_the_systems_workspace_is_that_of_the_chip(chip):
    with pytest.warns(ascendtile.KernelWarning, match="has no AddConfig"):
        total = ascendtile.load_operator(SUITE, "Total", chip=chip)
    np.testing.assert_array_equal(total([X, X * 10, X[:2]]), [12.5, -23.5, 33.5, -43.5])
    assert "add GetLibApiWorkSpaceSize()" in refusal(total, [X], forgets=True)


PAIRWISE = """
#include "register/op_def_registry.h"
namespace ops {
struct Pairwise : OpDef {
  explicit Pairwise(const char* name) : OpDef(name) {
    for (auto* list : {&Input("a"), &Input("b"), &Output("y")})
      list->ParamType(DYNAMIC).DataType({ge::DT_FLOAT});
    SetInferShape([](gert::InferShapeContext* context) {
      for (size_t at = 0; at < context->GetComputeNodeOutputNum(); ++at) *context->GetOutputShape(at) = {4};
      return ge::GRAPH_SUCCESS;
    });
    AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) {
      return context->SetBlockDim(context->GetComputeNodeOutputNum());
    });
  }
};
OP_ADD(Pairwise);
}
"""


def test_a_list_of_outputs_is_as_long_as_the_lists_of_inputs(tmp_path):
    for folder in "op_host", "op_kernel":
        (tmp_path / folder).mkdir()
    (tmp_path / "op_host/pairwise.cpp").write_text(PAIRWISE)
    pairwise = ascendtile.load_operator(tmp_path)
    assert pairwise.tiling([X] * 3, [X] * 3).blocks == 3
    assert "does not say how many tensors `y` has" in refusal(pairwise.tiling, [X] * 3, [X])


def test_an_output_named_like_an_input_updates_it():
    x = X.copy()
    assert suite()["Bump"](x, np.float32(10)) is x
    np.testing.assert_array_equal(x, X + 10)


def test_shapes_from_data():
    np.testing.assert_array_equal(suite()["Positives"](X), X[X > 0])
    np.testing.assert_array_equal(suite()["Repeat"](X, np.int64([3])), np.tile(X, 3))


def test_optional_outputs_may_be_unused_or_absent():
    extras, squares, signs = suite()["Extras"], np.zeros_like(X), np.zeros_like(X)
    with pytest.warns(ascendtile.KernelWarning, match="(?s)output doubles unwritten.*no use for that output"):
        y, _, _, absent = extras(X, wanted=[0, 1], out={"squares": squares})
    assert absent is None
    doubles = extras(X, wanted=[0, 2], out={"squares": squares, "signs": signs})[2]
    np.testing.assert_array_equal([y, squares, doubles, signs], [X, X * X, X * 2, np.sign(X)])
    with pytest.raises(ascendtile.HazardError, match="1 of the 4 elements of its output doubles"):
        extras(X, wanted=[2], skipped=1, out={"y": y, "squares": squares})


def test_a_required_output_that_is_not_written_raises():
    extras = suite()["Extras"]
    with pytest.raises(ascendtile.HazardError, match="output squares unwritten"):
        extras(X, wanted=[0, 2])
    with pytest.raises(ascendtile.HazardError, match="4 of the 4 elements of its output y"):
        extras(X)


def test_a_shape_that_inference_forgot_is_named():
    assert "no dimensions were inferred for `squares`" in refusal(suite()["Extras"], X, wanted=[0, 1])


def test_a_tiling_key_names_a_template_instance():
    stepped, x = suite()["Stepped"], X.astype(np.int32)
    np.testing.assert_array_equal(stepped(x, step=-9), x - 9)
    # Eight bits of dtype, four of the step's place among 2, 3, 4 and 9, and one for the sign.
    assert stepped.tiling(x, step=-9).key == 3 | 3 << 8 | 1 << 12
    assert re.search(
        r"shared.h:\d+: error\[argument\]: ASCENDC_TPL_SEL .* STEP = 2,", refusal(stepped, X, step=2)
    )
    assert refusal(stepped, X, step=5).startswith(f"{marked(HOST, 'selects')}: error[argument]")
    assert "does not allow STEP = 5" in refusal(stepped, X, step=5)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("null", "error[illegal]: the tiling function of Faulty uses a null or stray pointer"),
        ("idle", "asks for 0 blocks"),
        ("refuse", "the tiling function of Faulty refuses x: float32[4], with status 0xffffffff"),
        ("well", f"{marked(KERNELS, 'too few')}: error[argument]: `faulty` has 3 parameters"),
    ],
)
def test_faults_of_the_project(how, expected, capsys):
    assert expected in refusal(suite()["Faulty"], X, how=how, out=X.copy())
    assert ("will not tile" in capsys.readouterr().out) == (how == "refuse")


def test_a_crash_has_its_line():
    message = refusal(suite()["Faulty"], X, how="divide", out=X.copy())
    # An Arm processor divides by zero without a trap, and gets 0.
    assert "0 blocks" in message or message.startswith(f"{marked(HOST, 'divides')}: error[illegal]")


def test_data_that_is_read_without_value_depend_draws_a_warning():
    with pytest.warns(ascendtile.KernelWarning, match=re.escape(marked(HOST, "peeks")) + ".*reads `x`"):
        assert suite()["Faulty"].tiling(X, how="peek", out=X.copy()).key == 3


def test_an_attribute_read_as_another_type_is_refused():
    with pytest.raises(ascendtile.Error, match=re.escape(marked(HOST, "misreads")) + ".*read as float"):
        suite()["Faulty"].tiling(X, how="misread", out=X.copy())


@pytest.mark.parametrize(
    ("inputs", "named", "expected"),
    [
        (
            (X.astype(np.int8),),
            {"scale": 1},
            "does not take x: int8\n.*it takes:\n  x: float16 ND, y: float16 ND",
        ),
        ((X,), {"scale": 1, "out": X.astype(np.float16)}, "does not take x: float32, y: float16"),
        ((X,), {}, "needs the attribute `scale`"),
        ((X,), {"scale": "2"}, "`scale` of ScaleShift has type float, and cannot be '2'"),
        ((X,), {"scale": 1e300}, "cannot be 1e"),
        ((X,), {"scael": 1}, "did you mean `scale`"),
        ((), {"scale": 1}, "needs the input `x`"),
        ((X, X), {"scale": 1}, "takes 1 inputs"),
        ((X[::2],), {"scale": 1}, "x is not contiguous"),
        (([1.0],), {"scale": 1}, "x must be a torch tensor or a NumPy array"),
        ((Stored(X, "NCWH"),), {"scale": 1}, "unknown format 'NCWH'"),
        ((X,), {"scale": 1, "out": np.frombuffer(bytes(16), np.float32)}, "y is read-only"),
        ((X,), {"scale": 1, "shift": 1, "out": X[:2].copy()}, r"error\[out-of-bounds\].* of y"),
    ],
)
def test_bad_calls(scale_shift, inputs, named, expected):
    assert re.search(expected, refusal(scale_shift, *inputs, **named), re.DOTALL)


@pytest.mark.parametrize(("count", "is_error"), [(3, False), (300, True)])
def test_a_small_integer_may_be_read_as_a_char(count, is_error):
    read = {"index": 0, "site": [str(HOST), 1], "of_tensor": False, "kind": "char", "bytes": 1, "lists": 0}
    node = HostNode(((),) * 3, ((),), {"count": count})
    assert [it.is_error for it in misreadings(suite()["Echo"].definition, node, [read])] == [is_error]


def test_a_missing_inference_asks_for_the_output():
    assert "infers no shape for `y`" in refusal(suite()["Faulty"], X, how="")


def test_bad_projects(tmp_path):
    assert "is no operator project" in refusal(ascendtile.load_project, tmp_path)
    assert "did you mean Echo?" in refusal(suite().__getitem__, "Ecko")
    assert "name one of Echo, Total" in refusal(ascendtile.load_operator, SUITE)
    source = tmp_path / "host.cpp"
    source.write_text("""#include "register/op_def_registry.h"
constexpr auto F = ge::DT_FLOAT;
#define OPERATOR(Name, ...) struct Name : ops::OpDef { \\
  Name(const char* n) : OpDef(n) { __VA_ARGS__; } }; OP_ADD(Name)
OPERATOR(Uneven, AICore().AddConfig("ascend910b"); Input("x").DataType({F, F}).Format({ge::FORMAT_ND}));
OPERATOR(Homeless, Input("x").DataType({ge::DT_FLOAT}));
OPERATOR(Foreign, AICore().AddConfig("kirin9"));
OPERATOR(Odd, AICore().AddConfig("ascend910b"); Input("x\\");evil(").DataType({ge::DT_FLOAT}));
""")
    find = ascendtile.load_project(tmp_path).__getitem__
    assert refusal(find, "Uneven").startswith(
        f"{source}:5: error[shape]: `x` lists 1 formats, but `x` lists 2"
    )
    assert "Homeless names no chip" in refusal(find, "Homeless")
    assert "is for kirin9, whose memory sizes are not known" in refusal(find, "Foreign")
    assert "is no name for a parameter" in refusal(find, "Odd")


def test_python_and_the_header_number_types_alike():
    names = re.findall(r"\bX\((\w+)", (INCLUDE_DIR / "graph/types.h").read_text())
    assert names == [*codes.GE_DTYPES, *codes.FORMATS]


def test_an_operator_runs_on_the_true_chip_and_is_counted_there():
    operator = ascendtile.load_operator(EXAMPLE, chip="Ascend310B4")
    x = np.arange(40_000, dtype=np.float32)
    assert operator.chip.arch.name == "dav-3002" and operator.tiling(x, scale=2).blocks == 1
    with ascendtile.profiling() as profiles:
        np.testing.assert_array_equal(operator(x, scale=2), x * 2)
    (counts,) = profiles
    assert counts.time_us is None and "no times on Ascend310B4" in str(counts) and " us" not in str(counts)
    assert sum(it.written_bytes for it in counts.tensors) == x.nbytes
    with ascendtile.profiling(chip="A2"), pytest.raises(ascendtile.Error, match="cannot be profiled for"):
        operator(x, scale=2)
