"""Attributes and tensors that the host reads as another type, and tiling keys that no kernel tests."""

import numpy as np
import pytest
from project_rig import command

import ascendtile

READS = {
    "float as int32": "attrs.GetAttrPointer<int32_t>(2)",
    "float as double": "attrs.GetAttrPointer<double>(2)",
    "float as bool": "attrs.GetBool(2)",
    "int as float": "attrs.GetAttrPointer<const float>(1)",
    "int as list": "attrs.GetAttrPointer<gert::ContinuousVector>(1)",
    "str as object": "attrs.GetAttrPointer<std::string>(0)",
    "list as int": "attrs.GetInt(3)",
    "list of int32": "attrs.GetAttrPointer<gert::TypedContinuousVector<int32_t>>(3)",
    "list of floats": "attrs.GetListFloat(3)",
    "tensor as float": "context->GetInputTensor(0)->GetData<float>()",
    "tensor as int64": "context->GetInputTensor(0)->GetData<int64_t>()",
}
SAFE = {
    "int as uint32": "attrs.GetAttrPointer<uint32_t>(1)",
    "int as enum": "attrs.GetAttrPointer<ge::DataType>(1)",
    "any list": "attrs.GetAttrPointer<gert::ContinuousVector>(3)",
    "past the end": "attrs.GetAttrPointer<float>(4)",
    "tensor as uint32": "context->GetInputTensor(0)->GetData<uint32_t>()",
    "tensor as bytes": "context->GetInputTensor(0)->GetData<uint8_t>()",
}
LINES = "\n".join(f'  if (how == "{how}") {call};' for how, call in (READS | SAFE).items())
HOST = f"""#include "register/op_def_registry.h"
static ge::graphStatus Tile(gert::TilingContext* context) {{
  const gert::RuntimeAttrs& attrs = *context->GetAttrs();
  const std::string how = attrs.GetStr(0);
{LINES}
  context->SetBlockDim(1);
  context->SetTilingKey(*attrs.GetInt(1));
  return ge::GRAPH_SUCCESS;
}}
struct Mark : ops::OpDef {{
  explicit Mark(const char* name) : OpDef(name) {{
    Input("x").DataType({{ge::DT_INT32}}).Format({{ge::FORMAT_ND}}).ValueDepend(ops::REQUIRED);
    Output("y").DataType({{ge::DT_INT32}}).Format({{ge::FORMAT_ND}}).Follow("x");
    Attr("how").AttrType(ops::OPTIONAL).String("");
    Attr("key").AttrType(ops::OPTIONAL).Int(1);
    Attr("rate").AttrType(ops::OPTIONAL).Float(0.5);
    Attr("axes").AttrType(ops::OPTIONAL).ListInt({{1, 2}});
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }}
}};
namespace ops {{ OP_ADD(Mark); }}
"""
KERNEL = """#include "kernel_operator.h"
#define SECOND (2)
constexpr uint64_t kThird = 3;
extern "C" __global__ __aicore__ void mark(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  AscendC::GlobalTensor<int32_t> out;
  out.SetGlobalBuffer((__gm__ int32_t*)y);
  if (TILING_KEY_IS(1)) out.SetValue(0, 10);
  else if (TILING_KEY_IS(SECOND)) out.SetValue(0, 20);
  else if (TILING_KEY_IS(kThird)) out.SetValue(0, 30);
  else out.SetValue(0, -1);
  AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE>(out);
}
"""
X = np.int32([5])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("mark")
    for folder, text in (("op_host", HOST), ("op_kernel", KERNEL)):
        (root / folder).mkdir()
        (root / folder / "mark.cpp").write_text(text)
    return root


@pytest.fixture(scope="module")
def mark(root):
    return ascendtile.load_operator(root)


@pytest.mark.parametrize("how", READS)
def test_a_misreading_is_refused_at_its_line_every_time(mark, how):
    for _ in range(2):
        with pytest.raises(ascendtile.Error, match="but is read as") as refusal:
            mark.tiling(X, how=how)
        assert refusal.value.kind == "type" and f'"{how}"' in refusal.value.span.text


@pytest.mark.parametrize("how", SAFE)
def test_a_reading_that_keeps_the_value_draws_nothing(mark, how):
    with ascendtile.checking() as findings:
        assert mark.tiling(X, how=how).key == 1
    assert not findings


def test_a_narrower_integer_must_hold_the_value(mark):
    with pytest.raises(ascendtile.Error, match="`key`, of type int, but is read as int32"):
        mark.tiling(X, how="int as uint32", key=2**32 + 1)


def test_a_misreading_only_warns_on_request(mark, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "warn")
    with pytest.warns(ascendtile.KernelWarning, match="read as a list of float32"):
        mark.tiling(X, how="list of floats")


def test_only_a_tested_key_runs(mark, root, tmp_path):
    np.testing.assert_array_equal(mark(X, key=3), [30])
    np.save(tmp_path / "x.npy", X)
    words = ("op", "run", root, "--input", f"x={tmp_path}/x.npy", "--output-dir", tmp_path, "--attr", "key=4")
    assert "mark.cpp:4: error[argument]: the tiling key is 4" in command(*words, status=1)
    assert not (tmp_path / "y.npy").exists()
