"""The two ways from Ascend C to a shared library: the host compiler for the emulator, BiSheng for an NPU."""
