"""An operator for the Ascend 950 alone, which takes a schedule from a checkout of opbase."""

import textwrap

import ml_dtypes
import numpy as np
import pytest

import ascendtile
from ascendtile import Error

FILES = {
    "opbase/pkg_inc/op_common/atvoss/util/dag.h": "#pragma once\nconstexpr int kPerByte = 2;",
    "opbase/pkg_inc/op_common/atvoss/elewise/elewise_tiling.h": """
        #include "log/log.h"
        OPBASE_API int CountBlocks(int64_t elements);
    """,
    "opbase/src/op_common/atvoss/elewise/elewise_tiling.cpp": """
        #include "op_common/atvoss/elewise/elewise_tiling.h"
        int CountBlocks(int64_t elements) { return elements / 8; }
    """,
    "ops/build.sh": "",
    "ops/common/inc/nothing.h": "",
    "ops/quant/swap/op_host/swap_def.cpp": """
        #include "atvoss/elewise/elewise_tiling.h"
        #include "register/op_def_registry.h"
        namespace ops {
        ge::graphStatus Tile(gert::TilingContext* context) {
          const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
          return context->SetBlockDim(CountBlocks(shape.GetShapeSize()));
        }
        struct Swap : OpDef {
          explicit Swap(const char* name) : OpDef(name) {
            Input("x").DataType({ge::DT_FLOAT4_E2M1});
            Input("scale").DataType({ge::DT_FLOAT8_E8M0});
            Output("y").Follow("x");
            AICore().SetTiling(Tile).AddConfig("ascend950");
          }
        };
        OP_ADD(Swap);
        }
    """,
    "ops/quant/swap/op_kernel/swap.cpp": """
        #include "atvoss/util/dag.h"
        #include "op_kernel/math_util.h"
        __global__ __aicore__ void swap(GM_ADDR x, GM_ADDR scale, GM_ADDR y, GM_ADDR spare, GM_ADDR tiling) {
          for (int at = 0; at < Ops::Base::CeilDiv(7, kPerByte); ++at) y[at] = x[at] << 4 | x[at] >> 4;
        }
    """,
}


def test_a_schedule_comes_from_the_checkout_that_is_named(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text) + "\n")
    folder = tmp_path / "ops/quant/swap"
    monkeypatch.setenv("ASCENDTILE_OPBASE", str(tmp_path))
    with pytest.raises(Error, match="names no checkout of opbase"):
        ascendtile.load_operator(folder)

    monkeypatch.setenv("ASCENDTILE_OPBASE", str(tmp_path / "opbase"))
    x = np.array([0.5, -1, 1.5, -2, 3, -4, 6, 0]).astype(ml_dtypes.float4_e2m1fn)
    y = ascendtile.load_operator(folder)(x, np.ones(1, ml_dtypes.float8_e8m0fnu))
    assert y.dtype == x.dtype
    assert y.astype(float).tolist() == [-1, 0.5, -2, 1.5, -4, 3, 0, 6]
