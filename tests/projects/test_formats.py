"""How a caller's arrays are laid out for a kernel."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.opdef.info import Combination, Form
from ascendtile.projects.nodes import HostNode, HostTensor
from ascendtile.projects.packing import packed
from ascendtile.projects.planning import Planner


@pytest.mark.parametrize(("rank", "expected"), [(4, "NCHW"), (5, "NCDHW")])
def test_a_plain_format_has_as_many_axes_as_the_tensor(rank, expected):
    combinations = [Combination((Form("float32", name),), ()) for name in ("NCDHW", "NCHW", "NHWC")]
    planner = Planner(SimpleNamespace(combinations=combinations, strict_formats=False), None, DEFAULT_CHIP)
    node, _ = planner.choose(HostNode(((HostTensor("float32", shape=(2,) * rank),),), (), ()))
    assert node.inputs[0][0].format == expected


def test_int4_is_packed_for_the_kernel_and_unpacked_for_the_caller():
    x, y = np.array([[1, -2, 7]], ml_dtypes.int4), np.zeros((2, 2), ml_dtypes.int4)
    with packed([[x], [y]], first_output=1) as ((source,), (target,)):
        assert source.tolist() == [0xE1, 0x07]
        target[:] = 0x8F, 0x32
    assert y.astype(int).tolist() == [[-1, -8], [2, 3]]
