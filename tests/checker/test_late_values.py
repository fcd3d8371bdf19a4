"""Calls that need a value when they are issued must see it however late the pipes run."""

import numpy as np
import pytest
from checker_rig import check
from harness import snippet

BODIES = {
    "a nibble beside a vector result": (
        "Duplicate(u, seed * 16, 8); u.ReinterpretCast<int4b_t>().SetValue(0, 5);"
        "y.SetValue(0, u.GetValue(0));",
        lambda seed: seed * 16 + 5,
    ),
    "a named element": ("Duplicate(u, seed, 8); auto kept = u(0); y.SetValue(0, kept);", lambda seed: seed),
    "the address of a selection's bits": (
        """auto a = Ub<float>(1024, 64), b = Ub<float>(2048, 64);
        Duplicate(u, 0, 64); Duplicate(u[8], -1, 8); Duplicate(a, 3.f, 64); Duplicate(b, 7.f, 64);
        Duplicate(u[16], 32, 8); Sync();
        SetCmpMask(u[16]); PipeBarrier<PIPE_V>();
        Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(a, a, b, 1, {}); y.SetValue(0, a.GetValue(0));""",
        lambda _: 3,
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_clean_kernel_gives_the_same_result_under_any_schedule(name):
    body, expected = BODIES[name]
    kernel = snippet(f"auto u = Ub<int>(0, 64); {body}", y="int*", seed="int")
    for seed in range(1, 16):
        y = np.zeros(1, np.int32)
        assert not check(kernel, {"y": y, "seed": seed}, schedule="random", seed=seed)
        assert y[0] == expected(seed)


def test_a_named_element_in_the_padding_is_not_read_from_the_host():
    kernel = snippet("x.SetValue(2, 5); auto kept = x(2); x.SetValue(0, kept);", x="int*")
    memory = np.array([0, 0, 9], np.int32)
    check(kernel, {"x": memory[:2]}, pad=32)
    assert memory.tolist() == [5, 0, 9]
