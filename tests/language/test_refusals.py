"""Bad kernels are refused at their line."""

import importlib.util
import os
import textwrap

import numpy as np
import pytest
import tilelang
from kernel_rig import refused

from ascendtile.diagnostics import Span

HEAD = """\
import tilelang.language as T
@T.prim_func
def main(X: T.Tensor((64, 64), "float32"), H: T.Tensor((64, 64), "float16"), n: T.int32):
  with T.Kernel(1) as (cid, vid):
    x, h = T.alloc_ub((64, 64), "float32"), T.alloc_ub((64, 64), "float16")
    l1, l0c = T.alloc_L1((64, 64), "float16"), T.alloc_L0C((64, 64), "float32")
"""

CASES = [
    ("T.copy(X, y)  # here", "name", "'y' is not defined"),
    ("T.tile.expp(x, x)  # here", "name", "did you mean T.tile.exp"),
    ("T.shmem_put_nbi(X, X, 1, 1)  # here", "unsupported", "T.shmem_put_nbi"),
    ("T.alloc_ub(8, 'float64')  # here", "type", "no dtype 'float64'"),
    ("T.alloc_ub(n, 'float32')  # here", "shape", "positive constants"),
    ("T.tile.add(x, x, h)  # here", "type", "h is float16, but x is float32"),
    ("T.tile.add(x, x)  # here", "argument", "src1"),
    ("T.tile.exp(x, X)  # here", "type", "works in UB"),
    ("T.copy(X, h)  # here", "type", "cannot convert"),
    ("T.copy(X, X)  # here", "unsupported", "no copy from GM to GM"),
    ("T.copy(l1, h)  # here", "unsupported", "no copy from L1 to UB"),
    ("T.gemm_v0(l1, l1[:32, :], l0c)  # here", "shape", "cannot multiply"),
    ("x[0, 0] = l0c[0, 0]  # here", "unsupported", "single elements"),
    ("x[n / 2, 0] = 1  # here", "type", "must be an integer"),
    ("x[0, 0, 0] = 1  # here", "shape", "2 axes"),
    ("x[0, 0] = [1, 2][n]  # here", "type", "known only when the kernel runs"),
    ("T.set_flag('s', 's', 0)  # here", "illegal", "no flag from S to S"),
    ("T.dump_tensor(x, 0, 8, n)  # here", "argument", "a list of integers"),
    ("T.printf(3)  # here", "argument", "must be a string"),
    ("T.tile.round(x, x, x[0, 0])  # here", "type", "must be an integer"),
    ("T.set_flag('v', 'mte9', 0)  # here", "argument", "no pipe 'mte9'"),
    ("for i in range(n):\n  continue  # here", "syntax", "`continue`"),
    ("for i in range(2):\n  x[0, i] = [1, 2][i]  # here", "type", "to index a Python list"),
    ("y = n > 0 and (z := x[0, n]) > 0  # here", "unsupported", "`:=` cannot be under"),
    ("a, *b, c = [1]  # here", "syntax", "3 names are given for 1"),
    ("y = n > 0 and (T.tile.fill(x, 0) or 1)  # here", "unsupported", "can only compute a value"),
    ("y = 1 if n else T.copy(X, x) or 2  # here", "unsupported", "under an `if` statement"),
    ("with T.Scope('V') as x[0]:  # here\n  pass", "syntax", "cannot assign to"),
    ("if n > 0:\n  y = n + 1\nx[0, 0] = y  # here", "name", "y is not defined here"),
    ("with T.Scope('C'):\n  T.tile.exp(x, x)  # here", "illegal", "work for the vector core"),
    ("if x[0, 0] > 0:  # here\n  T.copy(H, l1)", "unsupported", "vector cores' UB"),
    ("X[0, 0] = T.symbolic('m')  # here", "binding", "nothing gives its value"),
    (
        "T.copy(X, x)\nbig = T.alloc_ub(46000, 'float32')  # here\nT.tile.fill(big, 0)\nT.copy(x, X)",
        "overflow",
        "184,000",
    ),
    ("T.copy(X[n - 9, 0], x)  # here\nT.copy(x, X)", "out-of-bounds", "X"),
    ("with T.Scope('V'):\n  T.wait_flag('mte2', 'v', 1)  # here\n  T.tile.fill(x, 0)", "deadlock", "MTE2_V"),
]


@pytest.mark.parametrize(("body", "kind", "match"), CASES, ids=[case[2] for case in CASES])
def test_refused(tmp_path, body, kind, match):
    path = tmp_path / "kernel.py"
    path.write_text(HEAD + textwrap.indent(body, "    ") + "\n")
    spec = importlib.util.spec_from_file_location("kernel", path)
    module = importlib.util.module_from_spec(spec)
    with refused(kind, match):
        spec.loader.exec_module(module)
        tilelang.compile(module.main)(np.zeros((64, 64), np.float32), np.zeros((64, 64), np.float16), 1)


def test_a_line_is_quoted_from_a_file_in_gbk_but_not_from_a_pipe(tmp_path):
    (tmp_path / "a.cpp").write_bytes("int a;\r\n  int b;  // \u7b97\u5b50\r\n".encode("gbk"))
    os.mkfifo(tmp_path / "pipe")
    assert Span(str(tmp_path / "a.cpp"), 2).text == "int b;  // \u7b97\u5b50"
    assert Span(str(tmp_path / "pipe"), 1).text == ""
