"""Launches a `harness.Snippet` as the product does, and returns what the checker found."""

import ascendtile
from ascendtile.device import arrays
from ascendtile.device.base import KernelLaunch
from ascendtile.device.emulator import Emulator
from ascendtile.hardware import DEFAULT_CHIP

PRELUDE = """
#define FLAG(event, id) (SetFlag<HardEvent::event>(id), WaitFlag<HardEvent::event>(id))
template <typename T> LocalTensor<T> At(TPosition place, uint32_t address = 0) {
  return {place, address, 4096};
}
"""


def launch(kernel, arguments, blocks=1, outputs=(), workspaces=()):
    views = {name: arrays.view(arguments[name], name) for name, kind in kernel.params.items() if "*" in kind}
    values = [views[name].address if name in views else arguments[name] for name in kernel.params]

    def call(addresses, stream):
        kernel.call(*values, blocks, stream)

    device = Emulator()
    device.toolchain = kernel.toolchain
    device.launch(KernelLaunch(call, views, DEFAULT_CHIP, outputs=outputs, workspaces=workspaces))


def check(kernel, arguments, blocks=1, outputs=(), workspaces=(), **settings):
    """A snippet writes only as much of an output as it needs to, so the rest is not held against it."""
    with ascendtile.checking(**settings) as findings:
        launch(kernel, arguments, blocks, outputs, workspaces)
    return [finding for finding in findings if not finding.topic.startswith("output")]
