"""What the tests of the Matmul object share: tilings, layouts, data, and the strictest checks."""

import re

import ml_dtypes
import numpy as np
from harness import Snippet

from ascendtile.emulator import INCLUDE_DIR, CheckLevel, CheckSettings
from ascendtile.hardware import DEFAULT_CHIP

STRICT = CheckSettings(level=CheckLevel.ERROR, cce_auto_sync=False)
SHUFFLED = CheckSettings(level=CheckLevel.ERROR, cce_auto_sync=False, random_schedule=True, seed=3)
CPP = {"float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "int8": "int8_t", "int4": "int4b_t"}

_HEAD, _TAIL, _MIDDLE = (
    re.findall(r"FIELD\((\w+)\)", text)
    for text in re.findall(
        r"#define ASCENDTILE_CUBE_TILING\w*\(FIELD\)((?:.*\\\n)+.*)",
        (INCLUDE_DIR / "ascendtile/library/matmul/cube_tiling.h").read_text(),
    )
)
FIELDS = (*_HEAD, *_MIDDLE, *_TAIL)

PRELUDE = """
#include "lib/matmul_intf.h"
template <typename T> GlobalTensor<T> Gm(void* address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((T*)address);
  return tensor;
}
template <typename T, bool transposes = false, CubeFormat format = CubeFormat::ND>
using InGm = MatmulType<TPosition::GM, format, T, transposes>;
"""
PARAMETERS = {
    **dict.fromkeys(("a", "b", "c", "extra", "workspace", "plan"), "uint8_t*"),
    **dict.fromkeys(("which", "options"), "int"),
}


class Kernels:
    """Many bodies in one build. Each sees `tiling`, `pipe`, `a_`, `b_`, `c_` and `extra_`."""

    def __init__(self, bodies, cores, prelude="", chip=DEFAULT_CHIP):
        self.bodies, self.cores, self.prelude, self.chip = bodies, cores, prelude, chip
        self.snippet = None

    def build(self):
        cases = "\n".join(f"case {at}: {{ {body} }} break;" for at, body in enumerate(self.bodies.values()))
        body = (
            "TPipe pipe; const TCubeTiling& tiling = *(TCubeTiling*)plan_; SetSysWorkSpacePtr(workspace_);"
            f"switch (which) {{\n{cases}\n}}"
        )
        return Snippet(body, self.cores, PRELUDE + self.prelude, self.chip, **PARAMETERS)

    def run(self, name, plan, a, b, c, extra=None, options=0, checks=STRICT, blocks=1):
        """Returns the outcome, whatever the checker has found."""
        self.snippet = self.snippet or self.build()
        tensors = {"a": a, "b": b, "c": c, "extra": np.zeros(1) if extra is None else extra, "plan": plan}
        tensors["workspace"] = np.empty((1 << 20) * blocks, np.uint8)
        as_bytes = {key: value.reshape(-1).view(np.uint8) for key, value in tensors.items()}
        return self.snippet(
            blocks, which=list(self.bodies).index(name), options=options, checks=checks, **as_bytes
        )

    def __call__(self, name, plan, a, b, c, *arguments, **options):
        assert not self.run(name, plan, a, b, c, *arguments, **options).findings
        return c


def tiling(m, n, k, base=(32, 32, 32), **fields):
    values = dict.fromkeys(("stepM", "stepN", "stepKa", "stepKb", "dbL0C", "usedCoreNum"), 1)
    values |= dict.fromkeys(("depthA1", "depthB1", "dbL0A", "dbL0B"), 2)
    values |= {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
    values |= dict(zip(("baseM", "baseN", "baseK"), base, strict=True)) | fields
    assert set(values) <= set(FIELDS)
    return np.array([values.get(name, 0) for name in FIELDS], np.int32)


def small(*shape, seed=0):
    """Integers, so that every sum is exact in every type."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape)


def stored(matrix, dtype, nz=False):
    """The matrix as GM holds it."""
    if nz:
        width = {"float32": 8, "int8": 32, "int4": 64}.get(dtype, 16)
        rows, cols = matrix.shape
        matrix = np.pad(matrix, ((0, -rows % 16), (0, -cols % width)))
        matrix = matrix.reshape(len(matrix), -1, width).swapaxes(0, 1)
    if dtype == "int4":
        return np.ascontiguousarray(matrix[..., ::2] & 15 | matrix[..., 1::2] << 4).astype(np.int8)
    return np.ascontiguousarray(matrix).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
