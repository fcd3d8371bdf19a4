"""A kernel whose text unrolls without end, or builds an endless expression, is refused at its line."""

import runpy
import textwrap

import numpy as np
import pytest
import tilelang
from kernel_rig import refused

from ascendtile import Error
from ascendtile.language import limits

HEAD = """\
import tilelang.language as T
endless = range(10**12)
@T.macro
def forks(depth):
  return forks(depth - 1) + forks(depth - 1) if depth else 1
@T.prim_func
def main(X: T.Tensor(8, "int32"), n: T.int32):
  with T.Kernel(1, threads=1) as cid:
"""

CASES = [
    ("k = n in endless  # here", "4,096 items"),
    ("for _ in [0] * 999:\n  for _ in [0] * 999: pass  # here", "steps"),
    ("for _ in iter(int, 1):  # here\n  T.alloc_ub", "steps|4,096 items"),
    ("X[0] = (((n ** 16) ** 16) ** 16) ** 16  # here", "4,096 parts"),
    ("k = [n]\nfor _ in [0] * 99:\n  k = [k[0] * k[0]]  # here", "4,096 parts"),
    (f"X[0] = {' + '.join(['n'] * 900)}  # here", "nested too deeply"),
]


@pytest.fixture
def read(tmp_path):
    def read(body, head=HEAD):
        (path := tmp_path / "kernel.py").write_text(head + textwrap.indent(body, "    ") + "\n")
        return runpy.run_path(str(path))["main"]

    return read


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 5000)


@pytest.mark.parametrize(("body", "match"), CASES, ids=[case[0][:40] for case in CASES])
def test_refused(read, low_limits, body, match):
    with refused("unsupported", match):
        read(body)


def test_a_macro_that_forks_is_refused_in_the_macro(read, low_limits):
    with refused("unsupported", "steps"):
        read("X[0] = forks(30)", HEAD.replace("else 1", "else 1  # here"))


@pytest.mark.parametrize("frames", range(8))
def test_a_macro_that_never_stops_is_refused_wherever_the_stack_ends(read, frames):
    def deeper(left):
        return deeper(left - 1) if left else read("forks(1)", head)

    head = HEAD.replace(
        "return forks(depth - 1) + forks(depth - 1) if depth else 1", "if depth: forks(1)  # here"
    )
    with refused("unsupported", "nested too deeply"):
        deeper(frames)


@pytest.mark.parametrize("call", ["T.macro(forks)", "T.prim_func(T.Kernel)", "T.macro(T.ceildiv)"])
def test_only_a_users_own_function_is_read(read, call):
    with refused("argument", "a macro already, or a part of the language"):
        read(f"{call}(1)  # here")


def test_what_is_only_long_at_run_time_is_read(read):
    body = """\
for i in range(10**12):
  X[0] = i
  if i == n:
    break
X[1], X[2], X[3] = -1 in endless, 7 in range(10**12), forks(3)
X[4], X[5], X[6] = min([n, 9]), max(n + i for i in (3, 1)), max([n])
X[7] = max(3, -4, key=abs)"""
    x = tilelang.compile(read(body), out_idx=0)(5)
    np.testing.assert_array_equal(x, [5, 0, 1, 8, 5, 8, 5, -4])


def test_deeply_nested_comprehensions_are_read_again_quickly(read):
    nest = "[" * 40 + "0" + " for _ in [1]]" * 40
    for number in range(2):
        assert f"X[0] = {number}" in str(read(f"k = {nest}\nX[0] = {number}"))


def test_a_key_is_not_ignored_for_a_run_time_value(read):
    with refused("type", "known only when the kernel runs"):
        read("X[0] = max(n, -4, key=abs)  # here")


@pytest.mark.parametrize("depth", range(200, 500, 60))
def test_a_deep_expression_is_compiled_or_refused(read, depth):
    """Each stage reaches Python's recursion limit at another depth."""
    func = read(f"k = [X[0]]\nfor _ in [0] * {depth}:\n  k = [k[0] ^ n]\nX[1] = k[0]")
    try:
        assert tilelang.lower(func).kernel_source.count("^") == depth
    except Error as error:
        assert "nested too deeply" in str(error) and error.span
