"""Runs a few lines of Ascend C on the emulator."""

import ctypes
from functools import cache

import pytest

from ascendtile.device import arrays
from ascendtile.diagnostics import Error
from ascendtile.emulator import LaunchOptions
from ascendtile.emulator.checks import CheckSettings
from ascendtile.hardware import DEFAULT_CHIP
from ascendtile.toolchain.emulator import emulator_toolchain
from ascendtile.toolchain.preprocessing import arch_flags
from ascendtile.toolchain.sources import rewrite_launches

UNCHECKED = CheckSettings()
KERNEL_TYPES = {
    "vector": "AIV_ONLY",
    "cube": "AIC_ONLY",
    "mixed": "MIX_AIC_1_2",
    "paired": "MIX_AIC_1_1",
    "with_vector_cores": "MIX_VECTOR_CORE",
}
SCALARS = {
    "int": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "float": ctypes.c_float,
}

TEMPLATE = """
#include "kernel_operator.h"
#include "acl/acl.h"
using namespace AscendC;
template <typename T> LocalTensor<T> Ub(uint32_t address, uint32_t count) {{
  return {{TPosition::VECCALC, address, count}};
}}
inline void Sync() {{ PipeBarrier<PIPE_ALL>(); }}
{prelude}
__global__ __aicore__ void Body({params}) {{
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{kernel_type});
  {tensors}
#line 1 "snippet"
{body}
}}
extern "C" void call({params}int blocks, aclrtStream stream) {{ Body<<<blocks, nullptr, stream>>>({names}); }}
"""


class Snippet:
    """A kernel body. `x="half*"` makes `x` a GlobalTensor<half>; `n="int"` makes `n` a scalar.

    Building takes a third of a second and a run takes microseconds, so a test passes what it varies as
    scalars. `Ub<T>(address, count)` makes a UB tensor and `Sync()` is a full barrier.
    """

    def __init__(self, body, cores="vector", prelude="", chip=DEFAULT_CHIP, **params):
        self.params, self.body, self.chip = params, body, chip
        declared = [f"{kind} {name}_" if "*" in kind else f"{kind} {name}" for name, kind in params.items()]
        source = TEMPLATE.replace("{params}int", "{host_params}int").format(
            prelude=prelude,
            params=", ".join(declared),
            host_params="".join(f"{param}, " for param in declared),
            names=", ".join(param.split()[-1] for param in declared),
            kernel_type=KERNEL_TYPES[cores],
            tensors=" ".join(
                f"GlobalTensor<{kind[:-1]}> {name}; {name}.SetGlobalBuffer({name}_);"
                for name, kind in params.items()
                if "*" in kind
            ),
            body=body,
        )
        self.toolchain = emulator_toolchain()
        self.call = ctypes.CDLL(
            str(self.toolchain.build(rewrite_launches(source), arch_flags(chip.arch)))
        ).call
        kinds = [SCALARS.get(kind, ctypes.c_void_p) for kind in params.values()]
        self.call.argtypes = [*kinds, ctypes.c_int, ctypes.c_void_p]

    def __call__(self, blocks=1, threads=2, chip=None, checks=UNCHECKED, **arguments):
        views = {
            name: arrays.view(arguments[name], name) for name, kind in self.params.items() if "*" in kind
        }
        values = [views[name].address if name in views else arguments[name] for name in self.params]
        outcome = self.toolchain.runtime.run(
            lambda stream: self.call(*values, blocks, stream),
            [view.region(name) for name, view in views.items()],
            LaunchOptions(chip or self.chip, threads, checks=checks),
        )
        outcome.raise_fault()
        return outcome

    def fails(self, kind, match="", **arguments):
        """Assert that the run raises `kind`, at the line marked `// <- here` if there is one."""
        with pytest.raises(Error, match=match or None) as raised:
            self(**arguments)
        assert raised.value.kind == kind, raised.value
        marked = [number for number, line in enumerate(self.body.split("\n"), 1) if "// <- here" in line]
        if marked:
            assert (raised.value.span.file, raised.value.span.line) == ("snippet", marked[0]), raised.value
        return raised.value


snippet = cache(Snippet)


class Case:
    """One of the bodies that `cases` has built into a single kernel."""

    def __init__(self, kernel, number):
        self.kernel, self.number = kernel, number

    def __call__(self, **arguments):
        self.kernel(which=self.number, **arguments)

    def fails(self, kind, match="", **arguments):
        """Assert that the run raises `kind`, within this body."""
        error = self.kernel.fails(kind, match, which=self.number, **arguments)
        assert (error.span.file, error.span.line) == ("snippet", self.number + 1), error


def cases(bodies, **options):
    """A `Case` for each named body, for the price of one build. The options are those of `Snippet`."""
    lines = (f"if (which == {at}) {{ {' '.join(body.split())} }}" for at, body in enumerate(bodies.values()))
    kernel = snippet("\n".join(lines), which="int", **options)
    return {name: Case(kernel, at) for at, name in enumerate(bodies)}
