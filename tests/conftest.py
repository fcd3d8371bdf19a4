import os
import signal

import pytest

from ascendtile.toolchain.emulator import EmulatorToolchain

# Every pass's result is verified, and any hazard fails the test that meets it.
os.environ.setdefault("ASCENDTILE_VERIFY", "1")
# A shell starts a background job with interrupts ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

LONG_SOURCE = 6000


@pytest.fixture(autouse=True, scope="session")
def quick_builds():
    """Optimising the long kernels would be a quarter of a run with a cold cache, and each runs briefly.

    Short kernels, hand-written ones and those of other processes are built as a user's are.
    """
    build = EmulatorToolchain.build

    def build_quickly(toolchain, source, flags=()):
        return build(toolchain, source, (*flags, "-Og") if len(source) > LONG_SOURCE else flags)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EmulatorToolchain, "build", build_quickly)
        yield
