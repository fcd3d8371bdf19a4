"""Each JSON report, as this release writes it. `samples/NAME.json` is what the first release wrote."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import small_kernels
from operator_rig import command, sample

from ascendtile.operators import Graph, plan
from ascendtile.tuning import autotune

X = np.ones(4096, np.float32)


def check():
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "race.py")
        script.write_text(
            f"import sys, numpy; sys.path.append({str(Path(small_kernels.__file__).parent)!r})\n"
            "from small_kernels import hand_double; hand_double(4096, False)(numpy.ones(4096, 'float32'))"
        )
        arguments = [sys.executable, "-m", "ascendtile", "check", "--json", script]
        return json.loads(subprocess.run(arguments, stdout=subprocess.PIPE).stdout)


def profile():
    return json.loads(command("profile", "--json", Path(__file__).with_name("samples") / "saved").stdout)


def trace():
    with tempfile.TemporaryDirectory() as folder:
        small_kernels.hand_double(4096, True).profile(X, trace=True).save_trace(
            path := Path(folder, "trace.json")
        )
        return json.loads(path.read_text())


def graph_profile():
    graph, data = Graph(), sample((3, 5))
    x = graph.input("x", data.shape, data.dtype)
    graph.output(graph.node("Add", x, x))
    return plan(graph).profile(x=data).to_json()


def tuning():
    with ThreadPoolExecutor(1) as executor:
        tuned = autotune(configs={"tile": [1024, 3]}, executor=executor, progress=False)(small_kernels.double)
        return tuned(4096).tuning.to_json()


def cache_info():
    small_kernels.hand_double(4096, True)
    info = json.loads(command("cache", "info", "--json").stdout)
    return {**info, "shelves": {"runtime": info["shelves"]["runtime"]}}


REPORTS = (cache_info, check, graph_profile, profile, trace, tuning)
