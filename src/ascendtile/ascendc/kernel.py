"""`compile_ascendc`, and the kernel that it returns."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ascendtile import settings
from ascendtile.device import autograd
from ascendtile.device.arrays import Array
from ascendtile.device.base import Device, KernelLaunch
from ascendtile.device.current import DeviceKernel, current_device
from ascendtile.diagnostics import Error, Kind, located, source_lines
from ascendtile.diagnostics.reading import read_text
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.hardware import Chip, find_chip
from ascendtile.toolchain.compiler import find_host_compiler
from ascendtile.toolchain.sources.tiling import refuse_first_generation

from .binding import Argument, bind, pack_tiling, refuse_surplus_tensors
from .building import Launcher, build_launcher
from .inspection import KernelEntry, inspect_entry
from .request import EntryRequest, PathLike, checked_key, cpp_name, read_defines, source_file

WRAPPER_NAMESPACE = "ascendtile_entry"
"""Holds a generated entry that wraps a user's kernel of the same name. Reports leave it out."""


def compile_ascendc(
    path: PathLike,
    entry: str,
    static_tiling: Any = None,
    chip: str | Chip | None = None,
    defines: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    tiling_key: int | None = None,
    tiling_header: PathLike | None = None,
    tiling_struct: str | None = None,
    include_dirs: Sequence[PathLike] = (),
) -> "AscendCKernel":
    """Build the `__global__` function `entry` of an Ascend C file, to call as `kernel(*arrays, blocks=N)`.

    Args:
        entry: Its name, with any namespace and template arguments, such as `add<half>`.
        static_tiling: Tiling data to bake in, as a dict of fields or as bytes. Without it the build is
            dynamic, and each call passes `tiling=`.
        chip: By default the one that `ASCENDTILE_CHIP` names.
        defines: Macros, such as `{"DTYPE_X": "half"}`.
        tiling_key: The key of calls that give none; 0 by default.
        tiling_header: The host's header with `BEGIN_TILING_DATA_DEF`, if it is not where a project has it.
        tiling_struct: The struct of the tiling data, if the kernel does not make that plain.
        include_dirs: Where to look for headers, besides the file's own folder.
    """
    file = source_file(path)
    if not isinstance(chip, Chip | None):
        refuse_first_generation(str(chip), file)
        chip = find_chip(str(chip))
    chip = chip or settings.chip()
    flags, defined_key = read_defines(defines)
    folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
    request = EntryRequest(
        file,
        cpp_name(entry, "entry"),
        (*flags, *(f"-I{os.path.abspath(folder)}" for folder in folders)),
        None if tiling_header is None else source_file(tiling_header),
        None if tiling_struct is None else cpp_name(tiling_struct, "tiling_struct"),
        chip.arch,
    )
    key = checked_key(defined_key or 0 if tiling_key is None else tiling_key)
    return AscendCKernel(request, chip, key, static_tiling, current_device())


class _Build(NamedTuple):
    entry: KernelEntry
    launcher: Launcher
    baked: bytes | None
    tested_keys: set[int] | None


class AscendCKernel(DeviceKernel):
    """A hand-written kernel. As in CANN, each tiling key has its own build, made on first use."""

    def __init__(
        self, request: EntryRequest, chip: Chip, key: int, static_tiling: Any, device: Device
    ) -> None:
        self._request, self.chip, self._key = request, chip, key
        self.device = device
        self._builds = {key: self._build(key, static_tiling)}

    def __call__(
        self, *arguments: Any, blocks: int = 1, tiling: Any = None, tiling_key: int | None = None
    ) -> None:
        """Launch on `blocks` blocks. Tiling data, a dict of fields or bytes, becomes the last argument."""
        build = self._build_for(self._key if tiling_key is None else checked_key(tiling_key))
        with located(build.entry.span):
            if not (isinstance(blocks, numbers.Integral) and 1 <= blocks <= MAX_BLOCKS):
                cause = f"blocks must be an integer from 1 to {MAX_BLOCKS}, not {blocks!r}"
                raise Error(Kind.ARGUMENT, cause)
            data = build.baked if tiling is None else pack_tiling(build.entry, tiling)
            if build.baked not in (None, data):
                remedy = "leave `tiling` out, or build without `static_tiling`"
                raise Error(Kind.ARGUMENT, "tiling differs from what this static build holds", remedy=remedy)
            refuse_surplus_tensors(build.entry, arguments, data is not None)
            bound = bind(build.entry, arguments, data)
            _check_key(build, "pass one of them as `tiling_key`")
            with autograd.watching(self._request.entry, (it for it in bound if isinstance(it, Array))):
                self._launch(build, bound, int(blocks))

    @property
    def parameters(self) -> Sequence[tuple[str, Any]]:
        """The name and layout of each of the entry's parameters."""
        return self._builds[self._key].entry.parameters

    def _copy_for(self, device: Device) -> "AscendCKernel":
        baked = self._builds[self._key].baked
        return AscendCKernel(self._request, self.chip, self._key, baked, device)

    def has_line(self, text: str) -> bool:
        """Whether the file that defines its entry has this line."""
        span = self._builds[self._key].entry.span
        return span is not None and f"{text}\n" in source_lines(span.file)

    def launch(self, arguments: Sequence[Any], blocks: int, **roles: Any) -> None:
        """Launch with a dynamic build's tiling data as the last argument.

        `roles` are the fields of `KernelLaunch` that describe the memory, such as `workspaces`.
        """
        build = self._builds[self._key]
        with located(build.entry.span):
            self._launch(build, bind(build.entry, arguments, build.baked), blocks, **roles)

    def check_key(self, remedy: str) -> None:
        """Raise if the kernel tests for tiling keys, but never for the key that it was built with."""
        _check_key(self._builds[self._key], remedy)

    @property
    def is_static(self) -> bool:
        return self._builds[self._key].baked is not None

    def get_kernel_source(self) -> str:
        return read_text(self._request.path).text

    def __repr__(self) -> str:
        shape = "static" if self.is_static else "dynamic"
        return f"<{shape} Ascend C kernel {self._request.entry} of {self._request.path}>"

    def _build_for(self, key: int) -> _Build:
        if key not in self._builds:
            if self._builds[self._key].baked is not None:
                cause = f"this static build has tiling key {self._key}, not {key}"
                raise Error(Kind.ARGUMENT, cause, remedy="pass `tiling_key` to `compile_ascendc`")
            self._builds[key] = self._build(key, None)
        return self._builds[key]

    def _build(self, key: int, static_tiling: Any) -> _Build:
        entry = inspect_entry(find_host_compiler(), self._request, key)
        with located(entry.span):
            baked = None if static_tiling is None else pack_tiling(entry, static_tiling)
            launcher = build_launcher(self.device, entry, baked, self.chip)
        return _Build(entry, launcher, baked, entry.uses.tested_keys(key))

    def _launch(self, build: _Build, bound: Sequence[Argument], blocks: int, **roles: Any) -> None:
        names = (name for name, _ in build.entry.parameters)
        tensors = {name: value for name, value in zip(names, bound, strict=True) if isinstance(value, Array)}

        def call(addresses: Sequence[int], stream: int) -> None:
            pointers = (address.to_bytes(8, "little") for address in addresses)
            build.launcher(
                [value if isinstance(value, bytes) else next(pointers) for value in bound], blocks, stream
            )

        name, span = self._request.entry.removeprefix(f"{WRAPPER_NAMESPACE}::"), build.entry.span
        self.device.launch(KernelLaunch(call, tensors, self.chip, name, span, **roles))


def _check_key(build: _Build, remedy: str) -> None:
    if build.tested_keys and build.entry.key not in build.tested_keys:
        listed = ", ".join(map(str, sorted(build.tested_keys)))
        cause = f"the tiling key is {build.entry.key}, but CANN builds only those that are tested: {listed}"
        raise Error(Kind.ARGUMENT, cause, build.entry.span, remedy=remedy)
