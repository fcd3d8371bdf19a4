"""Kernels defined in IPython cells, whose source is in no file."""

import json
import os
import subprocess
import sys

import pytest

KERNEL = """
@jit(out_idx=-1)
def scale(tile=64):
    @T.prim_func
    def main(X: T.Tensor((128,), "float32"), Y: T.Tensor((128,), "float32")):
        with T.Kernel(1) as (_, vid):
            x = T.alloc_ub((tile,), "float32")
            T.copy(X[vid * tile], x)
            T.tile.mul(x, x, FACTOR)  # </iframe>"<script>
            T.copy(x, Y[vid * tile])
    return main
"""
CELLS = {
    "imports": """
import numpy as np
from ascendtile import language as T
from ascendtile.jit import jit
from ascendtile.tuning import autotune, store
x, FACTOR = np.ones(128, np.float32), 2.0
""",
    "first": f"{KERNEL}\nfloat(scale()(x)[0])",
    "new global": "FACTOR = 3.0\nfloat(scale()(x)[0])",
    "profile": "scale().profile(x)",
    "trace": "scale().profile(x, trace=True)",
    "tuned": "store.load = lambda key: None\nautotune(configs={'tile': [64]})(scale)().config",
    "edited": f"{KERNEL.replace('.mul', '.add')}\nfloat(scale()(x)[0])",
    "mistake": f"{KERNEL.replace('.mul', '.mull')}\nscale()",
}
SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell

shell, shown = InteractiveShell.instance(), {}
shell.display_formatter.active_types = shell.display_formatter.format_types
for name, cell in json.load(sys.stdin).items():
    done = shell.run_cell(cell, store_history=True)
    error = done.error_in_exec
    shown[name] = str(error) if error else shell.display_formatter.format(done.result)[0]
print("\\n" + json.dumps(shown))
"""


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    output = subprocess.check_output(
        [sys.executable, "-c", SHELL], input=json.dumps(CELLS), env=environment, text=True
    )
    return json.loads(output.splitlines()[-1])


def test_cells_compile_and_follow_edits(shown):
    values = [shown[name]["text/plain"] for name in ("first", "new global", "edited", "tuned")]
    assert values == ["2.0", "3.0", "4.0", "{'tile': 64}"]


def test_an_error_quotes_the_cell(shown):
    assert "T.tile.mull(x, x, FACTOR)" in shown["mistake"]


def test_a_profile_displays_inline(shown):
    plain, traced = shown["profile"]["text/html"], shown["trace"]["text/html"]
    assert "predicted" in plain
    assert "<iframe" not in plain
    assert "T.copy(x, Y[vid * tile])" in traced.partition("srcdoc")[2]
    assert (traced.count("</iframe>"), traced.count("<script")) == (1, 0)
