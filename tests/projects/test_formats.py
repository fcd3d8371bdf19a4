"""The format that a tensor gets if its caller names none."""

from types import SimpleNamespace

import pytest

from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.opdef.info import Combination, Form
from ascendtile.projects.nodes import HostNode, HostTensor
from ascendtile.projects.planning import Planner


@pytest.mark.parametrize(("rank", "expected"), [(4, "NCHW"), (5, "NCDHW")])
def test_a_plain_format_has_as_many_axes_as_the_tensor(rank, expected):
    combinations = [Combination((Form("float32", name),), ()) for name in ("NCDHW", "NCHW", "NHWC")]
    planner = Planner(SimpleNamespace(combinations=combinations, strict_formats=False), None, DEFAULT_CHIP)
    node, _ = planner.choose(HostNode(((HostTensor("float32", shape=(2,) * rank),),), (), ()))
    assert node.inputs[0][0].format == expected
