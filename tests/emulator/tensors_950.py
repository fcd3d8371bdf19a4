"""Many calls on the 950's tensors, in one build."""

from functools import cache

import numpy as np

from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import find_chip
from tests.harness import snippet

CHIP = find_chip("Ascend950PR_9599")
CHECKED = CheckSettings(level=CheckLevel.WARN)
BYTES = 16384
PRELUDE = f"""
#define PLACE(name, at) \\
  template <typename T> LocalTensor<T> name() {{ \\
    return Ub<uint8_t>(at * {BYTES}, {BYTES}).ReinterpretCast<T>(); \\
  }}
PLACE(A, 0) PLACE(B, 1) PLACE(C, 2) PLACE(O, 3) PLACE(P, 4) PLACE(Unwritten, 5)
using i8 = int8_t; using u8 = uint8_t; using i16 = int16_t; using u16 = uint16_t; using i32 = int32_t;
using u32 = uint32_t; using i64 = int64_t; using u64 = uint64_t; using bf = bfloat16_t;
"""


class Calls:
    """Each call reads the tensors `A<T>()`, `B<T>()` and `C<T>()`, and writes `O<T>()` and `P<T>()`."""

    def __init__(self, bodies, prelude=""):
        self.bodies, self.prelude = list(bodies), prelude

    @cache  # noqa: B019
    def kernel(self):
        calls = [f"if (which == {at}) {{ {' '.join(it.split())}; }}" for at, it in enumerate(self.bodies)]
        load = f"DataCopy(Ub<u8>(0, {5 * BYTES}), memory, {5 * BYTES}); Sync();"
        store = (
            f"Sync(); DataCopy(memory[{3 * BYTES}], Ub<u8>({3 * BYTES}, {2 * BYTES}), {2 * BYTES}); Sync();"
        )
        body = "\n".join([load + calls[0], *calls[1:], store])
        return snippet(body, prelude=PRELUDE + self.prelude, chip=CHIP, memory="uint8_t*", which="int")

    def run(self, body, *inputs):
        """The bytes of both outputs, and the checker's findings."""
        memory = np.zeros((5, BYTES), np.uint8)
        for row, given in zip(memory, inputs, strict=False):
            row[: given.nbytes] = given.ravel().view(np.uint8)
        outcome = self.kernel()(checks=CHECKED, memory=memory, which=self.bodies.index(body))
        return memory[3:], [finding.diagnostic for finding in outcome.findings]

    def check(self, body, inputs, *wanted, **tolerances):
        """Nothing is written after the wanted elements, and the checker finds nothing."""
        outputs, findings = self.run(body, *inputs)
        assert not findings
        for output, expected in zip(outputs, wanted, strict=False):
            assert not output[expected.nbytes :].any()
            actual, expected = output[: expected.nbytes].view(expected.dtype), expected.ravel()
            if expected.dtype.kind == "V" or expected.dtype.name.startswith("float8"):
                actual, expected = actual.astype(np.float32), expected.astype(np.float32)
            if tolerances:
                np.testing.assert_allclose(actual, expected, **tolerances)
            else:
                np.testing.assert_array_equal(actual, expected)
