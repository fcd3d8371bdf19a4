"""Shows how the emitted Ascend C differs between a git revision and the working tree; if so, exits with 1.

Both sides lower the same corpus, which the working tree writes: the ready kernels, the built-in operators,
the cases of `tests/ops`, and the fuzzer's kernels and regressions. Nothing is built or run. A refusal counts
as output too.
"""

import argparse
import difflib
import getpass
import hashlib
import json
import linecache
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).parents[1]
RESULTS = Path(tempfile.gettempdir(), f"ascendtile-replay-{getpass.getuser()}")
Texts = dict[str, str]

PRELUDE = """
import numpy as np
from ascendtile import kernels, language as T
from ascendtile.operators import Graph, plan

def f16(*shape): return np.zeros(shape, "float16")
def f32(*shape): return np.zeros(shape, "float32")
def i32(*shape): return np.zeros(shape, "int32")

def node(op_type, *arrays, format="ND", **attributes):
    graph, feeds = Graph(), {f"x{at}": array for at, array in enumerate(arrays)}
    values = [graph.input(name, x.shape, x.dtype, format) for name, x in feeds.items()]
    graph.output(graph.node(op_type, *values, **attributes), "y")
    plan(graph).run(feeds)
"""
CALLS = """
kernels.matmul(f16(130, 515), f16(515, 77))
kernels.matmul(f16(2048, 2048), f16(2048, 2048))
kernels.matmul(f32(19, 130), f32(50, 130), True)
kernels.matmul(np.zeros((50, 333), "int8"), np.zeros((333, 70), "int8"))
kernels.elementwise(lambda a, b: T.max(a - b, 0) * 2, f32(5, 1, 33), f32(7, 1))
kernels.elementwise(lambda a, b: T.exp(a) + b, f16(900001), f16(900001))
kernels.softmax(f32(3, 67, 45))
kernels.softmax(f16(3, 5003))
kernels.rms_norm(f16(512, 4096), f16(4096))
kernels.layer_norm(f32(67, 45), f32(45), f32(45))
kernels.flash_attention(f16(2, 2, 128, 128), f16(2, 2, 640, 128), f16(2, 2, 640, 128))
kernels.flash_attention(f16(2, 4, 77, 40), f16(2, 2, 301, 40), f16(2, 2, 301, 40), True)
kernels.sparse_flash_attention(f16(2, 3, 70, 576), f16(2, 401, 576), i32(2, 3, 300), 512)
kernels.lightning_indexer(f16(2, 3, 64, 48), f16(2, 4500, 48), f32(2, 3, 64), 100, True)
node("Add", f32(3, 1, 37), f32(5, 1))
node("Div", i32(6), i32(6))
node("Gelu", f16(1000))
node("Cast", f32(333), dst_type="int32")
node("Slice", i32(9, 40), offsets=(7, 1), size=(3, 13), steps=(-2, 3))
node("Gather", f32(3, 11, 5), i32(2, 2), axis=1)
node("ReduceMean", f32(3, 21, 1100), axes=(0, 2))
node("Softmax", f32(2, 21, 1100), axis=2)
node("LayerNorm", f32(5, 1100), f32(1100), f32(1100))
node("BatchMatMul", f16(2, 1, 150, 33), f16(3, 140, 150), adj_x1=True, adj_x2=True)
node("Conv2D", f16(2, 19, 9, 14), f16(21, 19, 3, 2), format="NCHW", strides=(2, 3))
node("AvgPool", f32(1, 5, 8, 10), format="NCHW", ksize=(3, 3), strides=(2, 2))
"""
LOWER_KERNEL = """
import tilelang
spare = [at for at, param in enumerate(kernel.kernel.params) if param.name.startswith("workspace")]
tilelang.compile(kernel, workspace_idx=spare)
"""


def write_corpus(seeds: int) -> Texts:
    """Each case is a script that compiles some kernels."""
    sys.path.insert(0, str(ROOT / "tests"))
    from fuzz.generator import generate

    regressions = sorted((ROOT / "tests/fuzz/regressions").glob("*.py"))
    return {
        **{call: PRELUDE + call for call in CALLS.strip().splitlines()},
        **{name: f"{text}kernel = main\n{LOWER_KERNEL}" for name, text in op_cases().items()},
        **{f"regression {path.stem}": path.read_text() + LOWER_KERNEL for path in regressions},
        **{f"fuzz seed {seed}": generate(seed)[0] + LOWER_KERNEL for seed in range(seeds)},
    }


def op_cases() -> Texts:
    """The kernels that `tests/ops` would run."""
    import ops_rig
    import pytest

    found: Texts = {}

    def record(cases: list[Any], folder: Path, **options: Any) -> None:
        found[os.environ["PYTEST_CURRENT_TEST"].split()[0]] = ops_rig.Program(cases, **options).source()

    class OnlyChecks:
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            items[:] = [item for item in items if "check" in item.fixturenames]

    with mock.patch.object(ops_rig, "check", record), mock.patch.dict(os.environ):
        pytest.main([str(ROOT / "tests/ops"), "-p", "no:terminal", "-o", "addopts="], [OnlyChecks()])
    assert found, "tests/ops gave no case"
    return found


class Launched(BaseException):
    """Ends a script, which has compiled all its kernels by its first launch."""


def emitted_by(script: str) -> str:
    from ascendtile import Error
    from ascendtile.jit import JITKernel
    from ascendtile.jit.lowering import observing

    sources: list[str] = []
    linecache.cache["<case>"] = len(script), None, script.splitlines(keepends=True), "<case>"
    unbuilt = mock.patch.multiple(JITKernel, build=mock.Mock(), __call__=mock.Mock(side_effect=Launched))
    with unbuilt, observing(lambda artifact: sources.append(artifact.kernel_source)):
        try:
            exec(compile(script, "<case>", "exec"), {})
        except Launched:
            pass
        except Error as error:
            sources.append(f"refused: {error.kind}\n")
    # A graph's kernels are lowered in threads.
    return "".join(sorted(sources))


def lower_corpus() -> None:
    """One side's work: scripts on standard input, their Ascend C on standard output."""
    warnings.simplefilter("ignore")
    json.dump({name: emitted_by(script) for name, script in json.load(sys.stdin).items()}, sys.stdout)


def lowered_with(source: Path, corpus: Texts) -> Texts:
    """Results are kept, since one run's working tree is usually the next run's revision."""
    scripts = json.dumps(corpus).encode()
    files = [Path(__file__), *sorted(source.rglob("*.py"))]
    result = RESULTS / hashlib.sha256(b"".join([scripts, *map(Path.read_bytes, files)])).hexdigest()
    if not result.exists():
        path = os.pathsep.join(map(str, (source, Path(__file__).parent)))
        command = [sys.executable, "-c", "import replay_emitted; replay_emitted.lower_corpus()"]
        output = subprocess.check_output(command, input=scripts, env={**os.environ, "PYTHONPATH": path})
        RESULTS.mkdir(exist_ok=True)
        result.write_bytes(output)
    return json.loads(result.read_bytes())


def lowered_at(revision: str, corpus: Texts) -> Texts:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        return lowered_with(Path(folder, "src"), corpus)


def differences(before: Texts, after: Texts) -> Iterator[list[str]]:
    for name, text in after.items():
        if text != before[name]:
            yield list(
                difflib.unified_diff(before[name].splitlines(), text.splitlines(), name, name, lineterm="")
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", nargs="?", default="HEAD")
    parser.add_argument("--seeds", type=int, default=200, help="how many of the fuzzer's kernels")
    parser.add_argument("--only", default="", metavar="TEXT", help="keep the cases with this in their name")
    parser.add_argument("--lines", type=int, default=40, help="how much of each difference to show")
    options = parser.parse_args()

    corpus = {name: script for name, script in write_corpus(options.seeds).items() if options.only in name}
    before, after = lowered_at(options.revision, corpus), lowered_with(ROOT / "src", corpus)
    changed = list(differences(before, after))
    for difference in changed:
        print(*difference[: options.lines], sep="\n")
    lines, refused = sum(text.count("\n") for text in after.values()), str(after).count("refused: ")
    print(f"{len(changed)} of {len(corpus)} cases differ ({lines:,} lines; {refused} refusals)")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
