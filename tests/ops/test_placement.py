"""Operands whose addresses an instruction does not take as they are."""

import re

import pytest
from ops_rig import build, case


@pytest.mark.parametrize("shift", [-288, 32])
def test_pinned_operands_may_overlap_in_part(check, tile, shift):
    def pinned(at, call, meaning):
        # The copies into the tiles would overlap too, so `a` is filled afterwards and `o` copied out.
        text = f"""p, q = T.alloc_ub((16, 16), 'float32'), T.alloc_ub((16, 16), 'float32')
T.annotate_address({{p: {at}, q: {at + shift}}})
T.copy(a, p)
{call}
T.copy(q, o)"""
        return case(text, a=tile((16, 16)), o=tile((16, 16)), meaning=f"o[...] = {meaning}")

    check(
        [
            pinned(4096, "T.tile.add(q, p, p)", "a + a"),
            pinned(8192, "T.copy(p, q)", "a"),
            pinned(12288, "T.tile.transpose(q, p)", "a.T"),
        ]
    )


def test_the_maxima_of_rows_start_on_a_pair(check, tile, tmp_path):
    item = case(
        "T.reduce_max(a, o[1:5], dim=-1)",
        a=tile((4, 32), "float16"),
        o=tile(16, "float16"),
        meaning="o[1:5] = a.max(1)",
    )
    check([item])
    (target,) = re.findall(r"WholeReduceMax\((.*?),", build([item], tmp_path)[1].get_kernel_source())
    assert "[" not in target
