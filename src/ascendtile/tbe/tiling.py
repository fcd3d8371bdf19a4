"""Runs a TIK kernel that has a flowtable, which a function in `op_tiling` fills at each call."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir, settings
from ascendtile.device.outputs import watching
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import BLOCK_BYTES
from ascendtile.jit.memo import JitOptions, Memo
from ascendtile.opdef.info import Prototype
from ascendtile.opdef.padding import fresh_output
from ascendtile.opdef.ports import Argument, flatten, map_ports
from ascendtile.opdef.specs import Launch, Prebuilt, TensorSpec
from ascendtile.projects.codes import host_dtype

from .builds import KernelBuild, Parameter
from .launching import check_width, declared_by
from .programs import Program, Role, find_program

_ROLE = Role("tiling function", r"REGISTER_OP_TILING\w*", "tiling.h", "tiling_utilities.h")
_MOST_REMEMBERED = 256

_memo = Memo(_MOST_REMEMBERED)


class _Tiling(NamedTuple):
    blocks: int
    workspaces: list[int]
    """The bytes of each."""
    data: bytes


def find_tiling(prototype: Prototype, folders: Sequence[Path]) -> Program | None:
    return find_program(_ROLE, prototype, folders)


def tiled_launch(
    build: KernelBuild, program: Program | None, tensors: Sequence[Argument], attributes: Mapping[str, Any]
) -> Launch:
    if program is None or settings.chosen_chip():
        lack = "an export does not run" if program else "no source in `op_tiling` registers"
        cause = f"the kernel takes {build.flowtable[0].name} from a tiling function, which {lack}"
        remedy = "build it for fixed shapes, or give the flowtable to tikdb.start_debug"
        raise Error(Kind.UNSUPPORTED, cause, build.span, remedy=remedy)
    split = len(program.prototype.inputs)
    inputs, outputs = declared_by(build, flatten(tensors[:split]), flatten(tensors[split:]))
    for pair in (*inputs, *outputs):
        check_width(*pair)
    passed = [spec.name for _, spec in (*inputs, *outputs)]
    kernel = _TiledKernel(build, program, tensors, attributes, passed, _compile_info(build))
    return Launch(kernel, flatten(tensors))


def _compile_info(build: KernelBuild) -> str:
    try:
        return json.dumps(build.compile_info, default=np.generic.item)
    except (TypeError, ValueError):
        cause = "what it gives to `add_compile_info` must be numbers, strings, lists and dicts"
        raise Error(Kind.TYPE, cause, build.span) from None


@dataclass(frozen=True, slots=True)
class _TiledKernel(Prebuilt):
    """One build serves all sizes."""

    build: KernelBuild
    program: Program
    ports: Sequence[Argument]
    attributes: Mapping[str, Any]
    passed: Sequence[str]
    """The names of the tensors that the kernel takes."""
    compile_info: str

    def run(self, specs: Sequence[TensorSpec], arrays: Sequence[Any]) -> None:
        build, held = self.build, {it.name: array for it, array in zip(specs, arrays, strict=True)}
        tiling, tensors = self._tiling(specs, arrays), [held[name] for name in self.passed]
        inputs, outputs = tensors[: len(build.inputs)], tensors[len(build.inputs) :]
        written = ir.written_buffers(build.func.kernel.body)
        is_written = [it in written for it in build.func.kernel.params[: len(tensors)]]
        # Other nodes may read an input, so one that is written is copied, unless it is an output too.
        declared = [
            _as_declared(it.copy() if writes and not _is_among(it, outputs) else it, parameter)
            for it, parameter, writes in zip(
                tensors, (*build.inputs, *build.outputs), is_written, strict=True
            )
        ]
        fresh = [
            fresh_output(array, spec.origin_shape, spec.origin_format, spec.format)
            for spec, array in zip(specs, arrays, strict=True)
            if _is_among(array, outputs) and not _is_among(array, inputs)
        ]
        with settings.compiling_for(build.platform.chip):
            kernel = _memo.compile(build.func, JitOptions())
        with watching(fresh):
            kernel(*declared, *self._flowtable(tiling), tiling.blocks)
        for tensor, result in compress(zip(tensors, declared, strict=True), is_written):
            if result.size > tensor.size and _is_among(tensor, outputs):
                tensor.flat = result[: tensor.size].view(tensor.dtype)

    def _tiling(self, specs: Sequence[TensorSpec], arrays: Sequence[Any]) -> _Tiling:
        """The function may read any small input, as it does the shapes and axes that are given as tensors."""
        program, sized = self.program, iter(zip(specs, arrays, strict=True))
        ports = map_ports(lambda _: _holding(*next(sized)), self.ports)
        split, attributes = len(program.prototype.inputs), program.coded(self.attributes)
        answer, said = program.ask(ports[:split], ports[split:], attributes, self.compile_info)
        is_done, blocks, workspaces, data = answer
        if not is_done:
            raise Error(Kind.SHAPE, f"its tiling function refuses these tensors{said}", program.span)
        if not 0 < blocks < 2**31:
            raise Error(Kind.ARGUMENT, f"its tiling function sets a block_dim of {blocks}", program.span)
        return _Tiling(blocks, workspaces, data.encode("latin-1"))

    def _flowtable(self, tiling: _Tiling) -> Iterator[Any]:
        """Its members take the tiling data in turn. What is left of them holds zeros."""
        data = tiling.data
        for member in self.build.flowtable:
            dtype = host_dtype(member.dtype)
            if member.workspace is not None:
                yield np.zeros(-(-self._workspace_bytes(member, tiling) // dtype.itemsize), dtype)
                continue
            is_open = -1 in member.shape
            size = (
                len(data) + -len(data) % BLOCK_BYTES if is_open else math.prod(member.shape) * dtype.itemsize
            )
            values, data = np.frombuffer(data[:size].ljust(size, b"\0"), dtype).copy(), data[size:]
            yield values if member.shape else values.item()

    def _workspace_bytes(self, member: Parameter, tiling: _Tiling) -> int:
        sizes = tiling.workspaces[member.workspace :]
        if not sizes or sizes[0] < 0:
            given = count(len(tiling.workspaces), "workspace")
            cause = f"its tiling function gives {given}, and no size for {member.name}"
            raise Error(Kind.ARGUMENT, cause, self.program.span)
        return sizes[0]


def _holding(spec: TensorSpec, array: Any) -> TensorSpec:
    return replace(spec, value=array)


def _is_among(array: Any, others: Sequence[Any]) -> bool:
    return any(array is it for it in others)


def _as_declared(array: np.ndarray, declared: Parameter) -> np.ndarray:
    """A flat view. If the kernel declares a larger size, it is a copy with zeros after the data."""
    flat = array.reshape(-1).view(host_dtype(declared.dtype))
    size = flat.size if -1 in declared.shape else math.prod(declared.shape)
    return flat[:size] if size <= flat.size else np.pad(flat, (0, size - flat.size))
