"""Parameters, allocation, and annotations on buffers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType, Memory, find_dtype
from ascendtile.hardware.dtypes import I4, find_tensor_dtype

from .context import builder
from .tiles import Tile, Variable, local_buffer
from .values import Scalar, index, scalar

_SCOPES = {
    "shared.ub": Memory.UB,
    "shared.l1": Memory.L1,
    "wmma.matrix_a": Memory.L0A,
    "wmma.matrix_b": Memory.L0B,
    "wmma.accumulator": Memory.L0C,
    "shared.bt": Memory.BT,
}


def _shape(shape: Any) -> tuple[ir.Int, ...]:
    extents = tuple(index(n, "a size") for n in (shape if isinstance(shape, list | tuple) else (shape,)))
    if any(isinstance(extent, int) and extent < 0 for extent in extents):
        raise Error(Kind.SHAPE, f"the shape {ir.show(extents)} has a negative size")
    return extents or (1,)


def _element_type(spec: Any, shape: tuple[ir.Int, ...]) -> DType:
    dtype = find_tensor_dtype(spec)
    if dtype is I4 and ir.proves(ir.differs(shape[-1] % 2, 0)):
        cause = f"int4 is packed in pairs, so the last axis of {ir.show(shape)} must be even"
        raise Error(Kind.SHAPE, cause, remedy="pad it with a zero")
    return dtype


class _Subscriptable(type):
    def __getitem__(cls, key: Any) -> Any:
        return cls(*key) if isinstance(key, tuple) and isinstance(key[0], list | tuple) else cls(key)


class Tensor(metaclass=_Subscriptable):
    """The type of a kernel's parameter: a dense, row-major tensor in global memory."""

    def __init__(self, shape: Any, dtype: Any = "float32") -> None:
        self.shape = _shape(shape)
        self.dtype = _element_type(dtype, self.shape)


def symbolic(name: str, dtype: Any = "int32") -> Any:
    """A size that each call takes from the shapes of its tensors. One binary serves every value."""
    found = find_dtype(dtype)
    if found.name not in ("int32", "int64"):
        raise Error(Kind.TYPE, f"a symbolic size is int32 or int64, not {found}")
    return Scalar(ir.Var(str(name), found, 0))


def _allocate(shape: Any, dtype: Any, memory: Memory, inferred: bool = False) -> Tile:
    kernel, extents = builder(), _shape(shape)
    if not all(isinstance(extent, int) and extent > 0 for extent in extents):
        cause = f"{kernel.hint} has shape {ir.show(extents)}, but on-chip sizes must be positive constants"
        raise Error(Kind.SHAPE, cause, remedy="allocate the most that is needed, and slice it")
    found = _element_type(dtype, extents)
    return Tile(ir.Buffer(kernel.take_hint(), extents, found, memory, kernel.span, inferred).whole())


def alloc_ub(shape: Any, dtype: Any) -> Any:
    """A buffer in each vector core's unified buffer."""
    return _allocate(shape, dtype, Memory.UB)


def alloc_L1(shape: Any, dtype: Any) -> Any:
    """A buffer in the cube core's L1."""
    return _allocate(shape, dtype, Memory.L1)


def alloc_L0A(shape: Any, dtype: Any) -> Any:
    """A left operand of the cube."""
    return _allocate(shape, dtype, Memory.L0A)


def alloc_L0B(shape: Any, dtype: Any) -> Any:
    """A right operand of the cube."""
    return _allocate(shape, dtype, Memory.L0B)


def alloc_L0C(shape: Any, dtype: Any) -> Any:
    """An accumulator of the cube."""
    return _allocate(shape, dtype, Memory.L0C)


def alloc_BT(shape: Any, dtype: Any) -> Any:
    """Rows of the cube's bias table, of float32 or int32."""
    return _allocate(shape, dtype, Memory.BT)


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared") -> Any:
    """A buffer in L1 if it feeds the cube, and otherwise in UB."""
    return _allocate(shape, dtype, _SCOPES.get(scope, Memory.UB), inferred=scope not in _SCOPES)


def alloc_fragment(shape: Any, dtype: Any, scope: str = "local.fragment") -> Any:
    """A buffer in L0A, L0B or L0C, by its place in a product."""
    return _allocate(shape, dtype, _SCOPES.get(scope, Memory.L0C), inferred=scope not in _SCOPES)


def alloc_var(dtype: Any, *args: Any, init: Any = None, scope: str = "local.var") -> Any:
    """A scalar that can be assigned to. It starts at `init`, or else at 0."""
    kernel = builder()
    values = [value for value in (*args, init) if value is not None and not isinstance(value, str)]
    if len(values) > 1:
        raise Error(Kind.ARGUMENT, "T.alloc_var is given more than one first value")
    var = ir.unknown(kernel.take_hint(), find_dtype(dtype), mutable=True)
    kernel.add(ir.Let(ir.cast(scalar(values[0]) if values else 0, var.dtype), var))
    return Variable(var)


def annotate_address(address_map: Mapping[Any, Any]) -> None:
    """Fix the byte address of each buffer in its memory. Such buffers may overlap."""
    for tile, value in address_map.items():
        buffer, address = local_buffer(tile, "T.annotate_address"), index(value, "an address")
        if not isinstance(address, int) or address < 0:
            raise Error(Kind.ARGUMENT, f"the address of {buffer.name} must be a constant of at least 0")
        builder().addresses[buffer.root] = address


@dataclass(frozen=True, slots=True)
class Layout:
    """How the origin of a window on a matrix in L1 is given."""

    transposed: bool


def make_zn_layout(buffer: Any) -> Layout:
    """The layout that L1 has anyway."""
    return Layout(transposed=False)


def make_nz_layout(buffer: Any) -> Layout:
    """For a matrix that is loaded into L0 transposed: its origins are those of the transpose."""
    return Layout(transposed=True)


def annotate_layout(layout_map: Mapping[Any, Layout]) -> None:
    """Give each buffer a layout from `make_zn_layout` or `make_nz_layout`."""
    for tile, layout in layout_map.items():
        buffer = local_buffer(tile, "T.annotate_layout")
        if not isinstance(layout, Layout):
            raise Error(Kind.UNSUPPORTED, "a layout comes from make_zn_layout or make_nz_layout")
        if layout.transposed:
            builder().transposed.add(buffer.root)


def reinterpretcast(dst: Any, src: Any, casttype: Any) -> None:
    """For the rest of the block, make `dst` a name for the bytes of `src`, read as `casttype`."""
    kernel = builder()
    target, source = local_buffer(dst, "T.reinterpretcast"), local_buffer(src, "T.reinterpretcast")
    dtype = find_tensor_dtype(casttype)
    declared = next((key for key, alias in kernel.aliases.items() if alias is target), target)
    kernel.aliases[declared] = replace(declared, dtype=dtype, memory=source.memory, base=source.root)


def view(src: Any, shape: Any = None, dtype: Any = None) -> Any:
    """Another name for all the bytes of a buffer in UB, with another shape or dtype. Nothing is copied."""
    source = local_buffer(src, "a view")
    if source.memory is not Memory.UB:
        cause = f"a view is of a buffer in UB, but {source.name} is in {source.memory}, which holds fractals"
        raise Error(Kind.UNSUPPORTED, cause)
    extents = source.shape if shape is None else _shape(shape)
    seen = _allocate(extents, source.dtype if dtype is None else dtype, Memory.UB).to_ir().buffer
    if seen.size * seen.dtype.bits != source.size * source.dtype.bits:
        cause = f"{ir.show(extents)} of {seen.dtype} is not the size of {source.name}"
        raise Error(Kind.SHAPE, cause, remedy="give a shape that has as many bytes")
    return Tile(replace(seen, base=source.root).whole())


def reshape(src: Any, shape: Any) -> Any:
    """A `T.view` with the same dtype."""
    return view(src, shape)


def decl_buffer(shape: Any, dtype: Any = "float32", name: str = "buffer") -> Any:
    """A tile outside any kernel, on which an op's arguments can be tried."""
    return Tile(ir.Buffer(name, _shape(shape), find_dtype(dtype), Memory.UB).whole())
