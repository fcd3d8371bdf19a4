"""What the torch.compile back end costs: to a new kernel's first result, and for each later call."""

import itertools
import os
import subprocess
import tempfile
import time

import torch
from measuring import best_seconds, report

from ascendtile.tensor import Program, compute, placeholder

# No earlier run has used these constants, so each kernel is a miss in the cache.
UNSEEN = itertools.count(1 + time.time_ns() // 1000 % 10**7)
X, GAIN, WEIGHTS = torch.randn(16, 256), torch.randn(256), torch.randn(256, 256) / 16


def activate(x, gain, constant):
    return torch.relu(x * gain + constant)


def quantise(x, gain, constant):
    added = x + constant
    normed = added * torch.rsqrt(added.square().mean(-1, keepdim=True) + 1e-6) * gain
    scale = normed.abs().amax(-1, keepdim=True) / 127
    return (normed / scale).round().to(torch.int8), scale


def layers(x, gain, constant, count=24):
    for _ in range(count):
        x = x + (torch.nn.functional.rms_norm(x, gain.shape, gain, 1 / constant) @ WEIGHTS)
    return x


def first_result(function, backend="ascendtile", **options):
    torch.compiler.reset()
    torch.compile(function, backend=backend, dynamic=False)(X, GAIN, float(next(UNSEEN)), **options)


def compare(work, seconds, peer, peers_seconds):
    report(work, f"{seconds * 1e3:.2f} ms", f"{peer}, {peers_seconds * 1e3:.2f} ms", seconds / peers_seconds)


def first_results():
    with tempfile.TemporaryDirectory() as folder:
        build = ["g++", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", f"{folder}/one.so"]
        cases = {
            "new fused activation": lambda: first_result(activate),
            "new fused add, RMSNorm and quantise": lambda: first_result(quantise),
            "of that, torch's own tracing": lambda: first_result(quantise, "aot_eager"),
        }
        peer, *times = best_seconds(
            lambda: subprocess.run(build, input="int one() { return 1; }", text=True, check=True),
            *cases.values(),
            rounds=3,
        )
    for work, seconds in zip(cases, times, strict=True):
        compare(work, seconds, "g++ on one line", peer)
    few, many = best_seconds(lambda: first_result(layers, count=3), lambda: first_result(layers), rounds=1)
    compare("24 new layers that are alike", many, "3 such layers", few)


def later_calls():
    x, flat = torch.randn(256), placeholder("x", (256,))
    kernel = Program([flat], [compute((256,), lambda i: flat[i] + 1)]).steps[0].kernel
    compiled = torch.compile(lambda x: x + 1, backend="ascendtile")
    ours, bare = best_seconds(lambda: compiled(x), lambda: kernel(x), rounds=200)
    compare("a later call of a tiny function", ours, "its kernel, called directly", bare)


if __name__ == "__main__":
    os.environ.pop("CXX", None)
    first_result(activate)
    first_results()
    later_calls()
