"""A recording stand-in for CANN, BiSheng and `torch_npu`, to test the NPU path on a machine without them.

Its `bisheng` notes its arguments and builds for the emulator, and its current stream is the emulator's.
So a library that is launched on that stream, with the right arguments, computes the right answer.
"""

import json
import shlex
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

from ascendtile import Error
from ascendtile.emulator import LaunchOptions, Region
from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.toolchain.emulator import KERNEL_FLAGS, emulator_toolchain
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.preprocessing import prepare

NPU = SimpleNamespace(type="npu", index=0)
ALL_MEMORY = Region(4096, 2**56, "device memory")


class NpuStandin:
    """Makes this process, until the test ends, look like one on a machine with an NPU."""

    def __init__(self, folder, monkeypatch):
        self.cann = folder / "cann"
        self.stream = 0x5EED
        self.stream_reads = 0
        self._runtime = emulator_toolchain().runtime
        self._install_cann()
        monkeypatch.setenv("ASCEND_HOME_PATH", str(self.cann))
        monkeypatch.setenv("ASCENDTILE_DEVICE", "npu")
        module = ModuleType("torch_npu")
        module.npu = SimpleNamespace(current_stream=self._current_stream, is_available=lambda: True)
        monkeypatch.setitem(sys.modules, "torch_npu", module)
        self._monkeypatch = monkeypatch

    @property
    def builds(self):
        """Each run of `bisheng` so far, with its `arguments` and its `source`."""
        lines = (self.cann / "builds.jsonl").read_text().splitlines()
        return [SimpleNamespace(**json.loads(line)) for line in lines]

    def run(self, launch):
        """Call `launch()`, which launches one kernel on the current stream, and return its result."""
        results = []

        def on_stream(stream):
            self.stream = stream
            results.append(launch())

        self._runtime.run(on_stream, [ALL_MEMORY], LaunchOptions(DEFAULT_CHIP, 1)).raise_fault()
        return results[0]

    def add_tensors(self):
        """Give torch `.npu()` and `empty(device=...)`, whose CPU tensors say that they are on the NPU."""
        import torch

        class NpuTensor(torch.Tensor):
            __torch_function__ = torch._C._disabled_torch_function_impl
            device = NPU

            def cpu(self):
                return self.clone()

            def reshape(self, *shape):
                return super().reshape(*shape).as_subclass(NpuTensor)

        def empty(*shape, device=None, _empty=torch.empty, **options):
            if device is NPU or str(device).startswith("npu"):
                return _empty(*shape, **options).as_subclass(NpuTensor)
            return _empty(*shape, device=device, **options)

        def upload(tensor):
            return tensor.clone().as_subclass(NpuTensor)

        self._monkeypatch.setattr(torch.Tensor, "npu", upload, raising=False)
        self._monkeypatch.setattr(torch, "empty", empty)

    def _current_stream(self, device=None):
        self.stream_reads += 1
        return SimpleNamespace(npu_stream=self.stream)

    def _install_cann(self):
        for name in ("bin", "compiler", "include", "lib64"):
            (self.cann / name).mkdir(parents=True)
        (self.cann / "compiler/version.info").write_text("Version=8.5.0\n")
        (self.cann / "builds.jsonl").touch()
        bisheng = self.cann / "bin/bisheng"
        bisheng.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__, str(self.cann)])} "$@"\n')
        bisheng.chmod(0o755)


def bisheng(cann, *arguments):
    source, output = (Path(arguments[arguments.index(flag) + 1]) for flag in ("-xasc", "-o"))
    with open(Path(cann) / "builds.jsonl", "a") as log:
        print(json.dumps({"arguments": arguments, "source": source.read_text()}), file=log)
    flags = [flag for flag in arguments if flag.startswith(("-D", "-I")) and cann not in flag]
    toolchain = emulator_toolchain()
    try:
        unit = prepare(toolchain.compiler, source, ["-DASCENDTILE_ASC", *flags])
        objects = compile_units(toolchain.compiler, [unit], Path.cwd(), KERNEL_FLAGS)
    except Error as error:
        sys.exit(str(error))
    runtime = toolchain.runtime.path
    link = [runtime, "-Xlinker", "-rpath", "-Xlinker", runtime.parent]
    toolchain.compiler.run(["-shared", *objects, *link, "-o", output])


if __name__ == "__main__":
    bisheng(*sys.argv[1:])
