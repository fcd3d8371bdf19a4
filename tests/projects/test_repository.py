"""An operator's folder inside a repository, with shared code, siblings and other chips' files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ascendtile
from ascendtile import Error
from ascendtile.operators import Library
from ascendtile.projects.kernels import KernelSource
from ascendtile.projects.repository import find_in_repository

EXAMPLE = Path(__file__).parents[2] / "examples/operator_repository"

# `Twin` has only a definition. Its sibling registers its tiling, and holds its kernel's code.
TWIN = {
    "norm/twin/CMakeLists.txt": """
        set(UNITS ascend910b ascend950)
        add_all_modules_sources(OPTYPE twin COMPUTE_UNIT ${UNITS} TILING_DIR arch22 arch35 DEPENDENCIES base)
    """,
    "norm/twin/op_host/twin_def.cpp": """
        #include "register/op_def_registry.h"
        namespace ops {
        struct Twin : OpDef {
          explicit Twin(const char* name) : OpDef(name) {
            Input("x").DataType({ge::DT_INT32});
            Output("y").Follow("x");
            AICore().AddConfig("ascend910b");
          }
        };
        OP_ADD(Twin);
        }
    """,
    "norm/twin/op_host/arch35/twin_tiling.cpp": "#error for another chip",
    "norm/twin/op_host/twin_tiling_regbase.cpp": "#error for another chip",
    "norm/twin/op_host/op_api/aclnn_twin.cpp": "#error no part of the host side",
    "norm/twin/op_kernel/twin.cpp": """
        #include "platform/platform_infos_def.h"
        #include "../base/nested/fill.h"
        __global__ __aicore__ void twin(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
          GET_TILING_DATA(data, tiling);
          AscendC::GlobalTensor<int32_t> in;
          in.SetGlobalBuffer((__gm__ int32_t*)x);
          if (in.GetValue(0)) data.last = in.GetValue(in.GetValue(0));
          Fill(y, data);
        }
    """,
    "maths/base/op_kernel/nested/fill.h": """
        #include "../../inc/row_bytes.h"
        __aicore__ inline void Fill(GM_ADDR y, const Outer& data) {
          AscendC::GlobalTensor<int32_t> out;
          out.SetGlobalBuffer((__gm__ int32_t*)y);
          const int32_t values[] = {data.flag, int32_t(data.inner.sizes[2]), data.last, int32_t(RowBytes(9))};
          for (int at = 0; at < 4; ++at) out.SetValue(at, values[at] + DETERMINISTIC_MODE);
          if (data.inner.sizes[2] == 3) out.SetValue(99, 0);
          if (reinterpret_cast<uint64_t>(y) % 512) out.SetValue(0, -1);
        }
    """,
    "maths/base/op_kernel/arch35/base_dag.h": """
        #ifndef BASE_DAG_H
        #define BASE_DAG_H
        #include "atvoss/util/dag.h"
        #endif
    """,
    "maths/base/op_host/rule.h": """
        #include "../op_kernel/arch35/base_dag.h"
        #include "atvoss/elewise/elewise_base_struct.h"
        static_assert(sizeof(Ops::Base::EleBaseTilingDataV2) == 80);
        struct Rule {
          virtual int Apply(int rows);
          static const int kOffset;
        };
        int Nowhere();
    """,
    "maths/base/op_host/rule.cpp": """
        #include "rule.h"
        #include "op_host/share_rows.h"
        const int Rule::kOffset = 100;
        int Rule::Apply(int rows) { return shared::ShareRows(rows, 3).rowsPerBlock; }
    """,
    "maths/base/op_host/base_tiling.cpp": """
        #include "register/op_def_registry.h"
        #include "register/tilingdata_base.h"
        #include "rule.h"
        namespace optiling {
        constexpr int kSizes = 3;
        using Size = int64_t;
        BEGIN_TILING_DATA_DEF(Inner)
        TILING_DATA_FIELD_DEF_ARR(Size, kSizes, sizes);
        END_TILING_DATA_DEF;
        BEGIN_TILING_DATA_DEF(Outer)
        TILING_DATA_FIELD_DEF(bool, flag);
        TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
        TILING_DATA_FIELD_DEF(int16_t, last);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(InnerOp, Inner)
        REGISTER_TILING_DATA_CLASS(Twin, Outer)
        ge::graphStatus Tile(gert::TilingContext* context) {
          const int count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
          const Size sizes[] = {0, 0, count == 5 ? Nowhere() : Rule().Apply(count)};
          Outer data;
          data.set_flag(!context->GetDeterministic());
          data.inner.set_sizes(sizes);
          const int64_t* more = context->GetAttrs()->GetAttrNum() ? context->GetAttrs()->GetInt(1) : nullptr;
          data.set_last(more ? *more : -Rule::kOffset);
          data.SaveToBuffer(context->GetRawTilingData()->GetData(), data.GetDataSize());
          context->GetRawTilingData()->SetDataSize(data.GetDataSize());
          return context->SetBlockDim(1);
        }
        IMPL_OP_OPTILING(Twin).Tiling(Tile);
        }
    """,
}


def repository(folder, files):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return repository(tmp_path_factory.mktemp("repository"), TWIN)


@pytest.fixture(scope="module")
def twin(root):
    return ascendtile.load_operator(root / "norm/twin")


def test_siblings_and_shared_code_serve_an_operator(twin):
    np.testing.assert_array_equal(twin(np.zeros(4, np.int32)), [1, 2, -100, 64])


def test_the_deterministic_mode_reaches_the_tiling_and_the_kernel(twin, monkeypatch):
    torch = pytest.importorskip("torch")
    x, usual, deterministic = np.zeros(4, np.int32), [1, 2, -100, 64], [1, 3, -99, 65]
    monkeypatch.setenv("ASCENDTILE_DETERMINISTIC", "1")
    np.testing.assert_array_equal(twin(x), deterministic)
    monkeypatch.delenv("ASCENDTILE_DETERMINISTIC")
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    np.testing.assert_array_equal(twin(x), deterministic)
    monkeypatch.setenv("ASCENDTILE_DETERMINISTIC", "0")
    np.testing.assert_array_equal(twin(x), usual)


def test_attributes_that_the_definition_leaves_out_can_be_added(twin):
    fuller, x = twin.with_attributes(axes=[0, 1], last=7), np.zeros(4, np.int32)
    assert (fuller(x)[2], fuller(x, last=9)[2], twin(x)[2]) == (7, 9, -100)
    for wrong, cause in ({"x": 1}, "has `x` already"), ({"axes": []}, "cannot be told"):
        with pytest.raises(Error, match=cause):
            twin.with_attributes(**wrong)


def test_a_function_that_no_source_defines_is_named_when_it_is_called(twin):
    with pytest.raises(Error, match=r"the tiling function of Twin calls `Nowhere\(\)`, which the repository"):
        twin(np.zeros(5, np.int32))


def test_a_fault_in_a_siblings_header_names_that_header(root, twin):
    with pytest.raises(Error, match="out-of-bounds") as raised:
        twin(np.zeros(9, np.int32))
    assert Path(raised.value.span.file) == root / "maths/base/op_kernel/nested/fill.h"


def test_an_output_has_the_slack_and_alignment_of_the_allocator(twin):
    room = np.zeros(8, np.int32)
    start = 1 + ((room.ctypes.data + 4) % 512 == 0)
    with ascendtile.checking() as findings:
        twin(np.zeros(3, np.int32), out=room[start : start + 3])
    np.testing.assert_array_equal(room[start : start + 4], [1, 1, -100, 0])
    assert [it.is_undefined for it in findings if "padding" in str(it)] == [False]


def test_an_input_has_the_slack_of_the_allocator(twin):
    with ascendtile.checking() as findings:
        np.testing.assert_array_equal(twin(np.full(4, 15, np.int32)), [1, 2, -1, 64])
    assert [(it.kind, it.is_undefined) for it in findings if "padding" in str(it)] == [
        ("out-of-bounds", False)
    ]
    with pytest.raises(Error, match="reads bytes 64 to 68 of x"):
        twin(np.full(4, 16, np.int32))


def test_the_host_sources_depend_on_the_soc(root):
    sources = find_in_repository(root / "norm/twin")
    names = [[file.name for file in sources.for_host(soc).files] for soc in ("ascend910b", "ascend950")]
    assert names[0] == ["twin_def.cpp", "base_tiling.cpp"]
    assert names[1] == ["twin_def.cpp", "twin_tiling_regbase.cpp", "twin_tiling.cpp", "base_tiling.cpp"]


def kernel_source(folder, cmake, row=None):
    files = {"norm/unit_norm/CMakeLists.txt": cmake, "norm/unit_norm/op_kernel/other/main.cpp": ""}
    files["CMakeLists.txt"] = 'option(BUILD_OPEN_PROJECT "" ON)\nadd_subdirectory(${NOT_KNOWN_DIR})'
    files["scripts/kernel/binary_config/ascendc_config.json"] = json.dumps(
        [{"name": "UnitNorm", **(row or {})}]
    )
    sources = find_in_repository(repository(folder, files) / "norm/unit_norm")
    file = sources.kernel_file("UnitNorm", "unit_norm", "ascend910b", None)
    return KernelSource(file, sources.kernel_flags(file, "UnitNorm", "ascend910b"))


@pytest.mark.parametrize(
    ("cmake", "row", "has_auto_sync", "macro"),
    [
        ("", None, True, "HIGH_PERFORMANCE=1"),
        ("", {"auto_sync": False, "impl_mode": "high_precision,optional"}, False, "HIGH_PRECISION=1"),
        ("", {"auto_sync": {"ascend950": False}, "compile_options": {"ascend910b": ["-DA=1"]}}, True, "A=1"),
        ("", {"compute_units": ["ascend950"], "auto_sync": False}, True, "HIGH_PERFORMANCE=1"),
        ("", {"compute_units": ["ascend910b"], "auto_sync": False}, False, "HIGH_PERFORMANCE=1"),
        ("add_kernel_sources(AUTO_SYNC false OPTIONS -DA=2)", {"compile_options": ["-DA=1"]}, False, "A=2"),
        ("add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)", None, True, "HIGH_PERFORMANCE=1"),
        (
            "if(BUILD_OPEN_PROJECT AND BUILD_OPS_RTY_KERNEL)\n"
            "add_ops_compile_options(OP_NAME UnitNorm OPTIONS --cce-auto-sync=off -Werror -DA=3)\n"
            "add_ops_compile_options(OP_NAME Other OPTIONS -DA=4)\nendif()",
            None,
            False,
            "A=3",
        ),
    ],
)
def test_the_shipped_settings_build_the_kernel(tmp_path, cmake, row, has_auto_sync, macro):
    source = kernel_source(tmp_path, cmake, row)
    assert (source.file.name, source.has_auto_sync) == ("unit_norm.cpp", has_auto_sync)
    assert macro in source.defines


def test_the_command_that_names_the_soc_chooses_the_kernel(tmp_path):
    cmake = "add_kernel_sources()\nadd_kernel_sources(KERNEL_SRC other/main.cpp COMPUTE_UNITS ascend910b)"
    assert kernel_source(tmp_path, cmake).file == tmp_path / "norm/unit_norm/op_kernel/other/main.cpp"


@pytest.mark.parametrize(
    ("cmake", "cause"),
    [
        ("\nadd_kernel_sources(KERNEL_SRC gone.cpp)", "has no kernel"),
        ("if(TARGET a)\nadd_kernel_sources(AUTO_SYNC false)\nendif()", "only a real CMake build"),
    ],
)
def test_a_kernel_whose_build_is_not_known_is_refused_at_its_command(tmp_path, cmake, cause):
    with pytest.raises(Error, match=rf"(?s)CMakeLists.txt:2: .*{cause}"):
        kernel_source(tmp_path, cmake)


def test_a_project_with_its_own_build_is_no_part_of_the_repository_around_it(tmp_path):
    repository(tmp_path, {"norm/unit_norm/CMakePresets.json": "{}"})
    assert find_in_repository(tmp_path / "norm/unit_norm") is None


def test_a_link_to_an_operator_leads_into_its_repository(root, tmp_path):
    (tmp_path / "link").symlink_to(root / "norm/twin")
    assert find_in_repository(tmp_path / "link").tree.root == root.resolve()


@pytest.mark.parametrize("load", [ascendtile.load_operator, Library])
@pytest.mark.parametrize("folder", ["", "norm", "norm/twin/op_host", "norm/twin/op_kernel"])
def test_a_folder_above_or_inside_an_operator_is_refused_with_one_that_would_do(root, load, folder):
    with pytest.raises(Error, match=r"remedy: name .* operator's folder, .*(norm/twin|maths/base)$"):
        load(root / folder)


def test_a_plain_kernel_is_chosen_over_a_template_that_has_no_declared_arguments(tmp_path):
    name = "norm/unit_norm/op_kernel/unit_norm.cpp"
    template = "template <int> __global__ __aicore__ void unit_norm(GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR) {}"
    text = f'#include "kernel_operator.h"\n{template}\n{(EXAMPLE / name).read_text()}'
    unit_norm = ascendtile.load_operator(repository(tmp_path, {name: text}) / "norm/unit_norm")
    np.testing.assert_allclose(unit_norm(np.float32([[3, 4]])), [[0.6, 0.8]], rtol=1e-6)
