"""Many short kernels in one build, each of which draws one finding at a known line, or none."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from checker_rig import PRELUDE, check
from harness import snippet

COUNT = 2048
# `x` is an input, `y` an output that was zeroed, and `w` a fresh workspace. `u`, `v` and `t` are in UB.
TENSORS = (
    "auto u = Ub<float>(0, 1024), v = Ub<float>(4096, 1024); auto t = Ub<uint8_t>(8192, 32768);"
    "auto hu = u.ReinterpretCast<half>(), hv = v.ReinterpretCast<half>();"
    "auto l1 = At<float>(TPosition::A1), a = At<float>(TPosition::A2), b = At<float>(TPosition::B2);"
    "auto c = At<float>(TPosition::CO1); const int block = GetBlockIdx();"
    "const auto load = [&] { DataCopy(u, x, 1024); DataCopy(v, x, 1024); Sync(); };"
    "const auto store = [&](auto tile, int n) {"
    "  Sync(); DataCopyPad(y, tile, DataCopyExtParams{1, uint32_t(4 * n), 0, 0, 0}); Sync(); };"
    "const auto multiply = [&] { DataCopy(l1, x, 2048); Sync(); LoadData(a, l1, {0, 16, 1, 0, 0, false, 0});"
    "  LoadData(b, l1, {0, 16, 1, 0, 0, false, 0}); Sync();"
    "  Mmad(c, a, b, {16, 16, 8, 0, false, true}); Sync(); };"
)


class Case(NamedTuple):
    """`@` in the body begins the line of the finding, which runs to the next `;`."""

    body: str
    kind: str = ""
    says: str = ""
    undefined: bool = True
    blocks: int = 1


class Cases(Collection):
    def __init__(self, cases, cores="vector"):
        self.cases, self.cores = cases, cores

    def __iter__(self):
        return iter(self.cases)

    def __len__(self):
        return len(self.cases)

    def __contains__(self, name):
        return name in self.cases

    def verify(self, name, **settings):
        """Runs a case, checks what it draws, and returns `x` and `y`."""
        bodies = (f"if (which == {at}) {{ {case.body} }}" for at, case in enumerate(self.cases.values()))
        lines = (
            " ".join(body.split()).replace(";", ";\n").replace("@", f"\n/*{at}*/")
            for at, body in enumerate(bodies)
        )
        source = "\n".join((TENSORS, *lines, "Sync();"))
        kernel = snippet(source, self.cores, PRELUDE, x="float*", y="float*", w="float*", which="int")
        case, which = self.cases[name], list(self.cases).index(name)
        x = np.random.default_rng(which).uniform(0.1, 0.9, COUNT).astype(np.float32)
        arguments = {"x": x, "y": np.zeros_like(x), "w": np.zeros_like(x), "which": which}
        findings = check(kernel, arguments, case.blocks, workspaces=["w"], **settings)
        assert len(findings) == bool(case.kind), "\n".join(map(str, findings))
        for finding in findings:
            assert (finding.kind, finding.is_error, finding.is_undefined) == (
                case.kind,
                True,
                case.undefined,
            ), finding
            assert source.split("\n")[finding.span.line - 1].startswith(f"/*{which}*/"), finding
            assert case.says in str(finding)
        return x, arguments["y"]
