"""torch computes as on an NPU only where that is asked for. The change is for good, so each is a process."""

import os
import subprocess
import sys

import pytest

PROBE = """
import torch
import tilelang


def accepts(call):
    try:
        call()
    except RuntimeError:
        return False
    return True


def changes():
    x = torch.linspace(-80, 80, 20001)
    return {
        torch.equal(x.exp(), x.double().exp().float()),
        accepts(lambda: torch.nn.functional.cross_entropy(x[None], torch.zeros(1, dtype=torch.int32))),
        accepts(lambda: torch.zeros(1, dtype=torch.int8).npu().__setitem__(0, 255)),
    }


def test_probe():
    print("changed:", *changes())


if __name__ == "__main__":
    test_probe()
"""
PARENT = "import subprocess, sys\nsubprocess.run([sys.executable, 'test_probe.py'], check=True)\n"


@pytest.mark.parametrize(
    ("command", "is_changed"),
    [
        ("test_probe.py", False),
        ("-m ascendtile run parent.py", True),
        ("-m pytest -s --npu-numerics", True),
    ],
)
def test_numerics(command, is_changed, tmp_path):
    (tmp_path / "test_probe.py").write_text(PROBE)
    (tmp_path / "parent.py").write_text(PARENT)
    environment = {name: it for name, it in os.environ.items() if name != "ASCENDTILE_TORCH_NUMERICS"}
    done = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert f"changed: {is_changed}\n" in done.stdout, done.stdout + done.stderr
