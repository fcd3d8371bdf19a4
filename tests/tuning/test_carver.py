"""The carver's hints fit the chip, and its matmul hints compile and are fast."""

import numpy as np
import pytest

import ascendtile
from ascendtile.kernels.matmul import matmul_kernel
from ascendtile.tuning import carver


@pytest.mark.parametrize("shape", [(4096, 4096, 4096), (1000, 24, 7), (1, 1, 1), (384, 11008, 4096)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_matmul_hints_fit(shape, dtype):
    hints = carver.MatmulTemplate(*shape, in_dtype=dtype).recommend_hints(topk=20)
    assert 0 < len(hints) <= 20
    for hint in hints[0], hints[-1]:
        func = matmul_kernel.__wrapped__(*shape, *hint.block, *hint.rstep, dtype, True)
        matmul_kernel.__jit_impl__.compile(func, build=False)


def test_tiles_divide_the_shape_where_they_can():
    for hint in carver.MatmulTemplate(384, 11008, 4096).recommend_hints(100):
        assert (384 % hint.block[0], 11008 % hint.block[1], 4096 % hint.rstep[0]) == (0, 0, 0)


def test_the_first_hint_is_predicted_to_beat_a_late_one():
    hints, a = carver.MatmulTemplate(512, 512, 512).recommend_hints(40), np.zeros((512, 512), np.float16)
    first, late = (
        matmul_kernel(512, 512, 512, *hint.block, *hint.rstep, "float16", True).profile(a, a).time_us
        for hint in (hints[0], hints[-1])
    )
    assert first < late


@pytest.mark.parametrize(
    ("template", "axes"),
    [
        (carver.ElementwiseTemplate([8192, 8192]), (2, 0)),
        (carver.ElementwiseTemplate([7]), (1, 0)),
        (carver.GeneralReductionTemplate("SSR", [4, 1000, 65536], "float32"), (2, 1)),
        (carver.GEMVTemplate(4096, 4096), (1, 1)),
        (carver.FlashAttentionTemplate(1, 16, 128, 4096, 4096), (2, 1)),
    ],
)
def test_other_templates(template, axes):
    arch = carver.Ascend(chip_name="910B3")
    hints = template.with_arch(arch).recommend_hints()
    assert arch.compute_max_core == 20
    assert {(len(hint.block), len(hint.rstep)) for hint in hints} == {axes}
    assert all(np.prod(hint.block) * 2 <= arch.ub_cap for hint in hints)


def test_bad_input():
    with pytest.raises(ascendtile.Error, match="N must be a positive integer"):
        carver.MatmulTemplate(16, 0, 16)
    with pytest.raises(ascendtile.Error, match="an S or an R"):
        carver.GeneralReductionTemplate("SX", [8, 8]).recommend_hints()
