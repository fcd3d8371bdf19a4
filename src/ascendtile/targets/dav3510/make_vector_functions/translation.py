"""Writes a run of steps as calls on registers.

Every element takes a lane as wide as the run's widest dtype. A narrower one lies in the low bytes of its
lane, so a cast moves nothing, and one mask serves all dtypes. Loads and stores unpack and pack such elements.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import BF16, I16, U16, U32
from ascendtile.hardware.units import REPEAT_BYTES

from ...basic.vector.lanewise import Lanewise, view_behind
from ...basic.vector.overlap import may_overlap
from ...basic.vector.terms import UNSIGNED
from ...basic.vector.views import RowValues, Source, View
from ..precision import FLUSHING, algorithm
from .runs import Run, Scalars, coincide

_REG = "AscendC::Reg::"
_ZEROING = f"{_REG}MaskMergeMode::ZEROING"
# By the bytes of an element and of its lane.
_UNPACKING = {(1, 2): "UNPACK_B8", (2, 4): "UNPACK_B16", (1, 4): "UNPACK4_B8"}
_PACKING = {(1, 2): "PACK_B16", (2, 4): "PACK_B32", (1, 4): "PACK4_B32"}
_RENAMED = {"FusedMulAdd": "MulDstAdd", "ShiftLeft": "ShiftLefts", "ShiftRight": "ShiftRights"}


@dataclass(frozen=True, slots=True, eq=False)
class _Value:
    """What one call leaves in a register. It is written out only if a store needs it."""

    name: str
    dtype: DType | None
    span: Span | None
    operands: tuple[Any, ...]
    """Scalars, the source of a load, or values with the dtype as which they are taken."""
    template: tuple[str | ir.Static, ...] = ()
    updated: "_Value | None" = None
    """The value that the register must hold before the call."""
    is_masked: bool = True

    @property
    def inputs(self) -> list["_Value"]:
        return [it[0] for it in self.operands if isinstance(it, tuple)] + [*filter(None, [self.updated])]


class Translation:
    def __init__(self, run: Run, scalars: Scalars) -> None:
        self.run, self.scalars = run, scalars
        self.width = max(it.dtype.bytes for step in run.steps for it in (step.dst, *step.sources))
        self.values: list[_Value] = []
        self.loads: dict[Source, _Value] = {}
        self.held: dict[View, tuple[_Value, Span | None]] = {}
        """For each view that is written, its latest value, and the line that gave it."""
        for step in run.steps:
            self.span = step.span
            value = self._computed(step)
            self.held[self._written_as(step.dst) or step.dst] = value, step.span

    @property
    def loaded(self) -> list[ir.Buffer]:
        return [view_behind(source).buffer.root for source in self.loads]

    def instruction(self, stored: Collection[ir.Buffer]) -> ir.Instr:
        """The call of a function that stores only to these buffers."""
        stores = {view: it for view, it in self.held.items() if view.buffer.root in stored}
        return _Writer(self, stores).instruction()

    def _written_as(self, view: View) -> View | None:
        return next((it for it in self.held if coincide(it, view)), None)

    def _new(self, name: str, dtype: DType | None, *operands: Any, **fields: Any) -> _Value:
        self.values.append(_Value(name, dtype, self.span, operands, **fields))
        return self.values[-1]

    def _read(self, source: Source) -> _Value:
        if isinstance(source, RowValues):
            if (scalar := self.scalars.get(source.blocks.buffer.root)) is not None:
                return self._new("Duplicate", scalar.dtype, scalar, is_masked=False)
        elif written := self._written_as(source):
            return self.held[written][0]
        else:
            source = next((it for it in self.loads if isinstance(it, View) and coincide(it, source)), source)
        if source not in self.loads:
            spread = (
                "BLK" if isinstance(source, RowValues) else _UNPACKING.get((source.dtype.bytes, self.width))
            )
            template = (source.dtype.cpp, f"LoadDist::DIST_{spread}") if spread else ()
            self.loads[source] = self._new(
                "LoadAlign", source.dtype, source, template=template, is_masked=False
            )
        return self.loads[source]

    def _computed(self, step: Lanewise) -> _Value:
        name, dtype, extra = step.name, step.dst.dtype, step.extra
        sources = [(self._read(it), it.dtype) for it in step.sources]
        if name == "Adds" and isinstance(extra[0], ir.Constant):  # It stands for a copy.
            return sources[0][0]
        if name == "Duplicate":
            return self._new(name, dtype, *extra, is_masked=False)
        if name == "Cast":
            return self._cast(sources[0], dtype, extra[0].name)
        if name == "Where":
            return self._chosen(dtype, sources[:2], [*sources[2:], *extra[:-1]], extra[-1].name)
        if name == "Reciprocal":
            one = self._new("Duplicate", dtype, ir.const(1, dtype), is_masked=False)
            return self._function("Div", dtype, [(one, dtype), *sources])
        if name in FLUSHING:
            return self._function(name, dtype, sources)
        scalars = [ir.cast(it, I16 if name.startswith("Shift") else dtype) for it in extra]
        updated = None if step.mode is ir.Mode.WRITE else self._read(step.dst)
        return self._new(_RENAMED.get(name, name), dtype, *sources, *scalars, updated=updated)

    def _function(self, name: str, dtype: DType, sources: list[Any]) -> _Value:
        older_switch = ("false",) if name in ("Div", "Sqrt") else ()
        mode = ir.Static(
            f"{name}SpecificMode", (_ZEROING, *older_switch, algorithm(name, dtype)), by_address=True
        )
        return self._new(name, dtype, *sources, template=(dtype.cpp, mode))

    def _chosen(self, dtype: DType, choices: list[Any], sides: list[Any], comparison: str) -> _Value:
        name = "Compare" if isinstance(sides[1], tuple) else "Compares"
        mask = self._new(name, None, *sides, template=(sides[0][1].cpp, comparison))
        return self._new("Select", dtype, *((it, dtype) for it, _ in choices), (mask, None), is_masked=False)

    def _cast(self, source: tuple[_Value, DType], target: DType, rounding: str) -> _Value:
        """As on tensors, integers saturate and floats overflow. An exact cast takes no rounding mode."""
        given = source[1]
        if given is target:
            return self._new("Truncate", target, source, template=(target.cpp, rounding))
        widens = target.bits > given.bits
        is_exact = (widens and target.is_float) or (given.is_integer and target.is_integer)
        can_overflow = not widens and (given.is_float or target.is_integer)
        trait = (
            f"RegLayout::{'UNKNOWN' if given.bits == target.bits else 'ZERO'}",
            f"SatMode::{'SAT' if target.is_integer else 'NO_SAT' if can_overflow else 'UNKNOWN'}",
            _ZEROING,
            "AscendC::RoundMode::UNKNOWN" if is_exact else rounding.replace("CAST_NONE", "CAST_RINT"),
        )
        return self._new(
            "Cast", target, source, template=(target.cpp, given.cpp, ir.Static("CastTrait", trait))
        )


class _Writer:
    """Gives registers to the values that stores need, and parameters to what they take from outside."""

    def __init__(self, translation: Translation, stores: dict[View, tuple[_Value, Span | None]]) -> None:
        self.run, self.width, self.stores = translation.run, translation.width, stores
        self.arguments: dict[Any, ir.Parameter] = {}
        self.calls: list[ir.RegisterCall] = []
        self.registers: dict[_Value, int] = {}
        self.last_uses: dict[_Value, _Value | None] = {value: None for value, _ in stores.values()}
        for value in reversed(translation.values):
            for used in value.inputs if value in self.last_uses else ():
                self.last_uses.setdefault(used, value)
        self.loads = {source: it for source, it in translation.loads.items() if it in self.last_uses}
        self.values = [value for value in translation.values if value in self.last_uses]

    def instruction(self) -> ir.Instr:
        for value in self.values:
            self._compute(value)
        if self._overtakes_a_load():
            pipes = ("MemType::VEC_LOAD", "MemType::VEC_STORE")
            self.calls.append(ir.RegisterCall("LocalMemBar", (), self.run.span, pipes))
        for view, (value, span) in self.stores.items():
            packing = _PACKING.get((view.dtype.bytes, self.width))
            template = (view.dtype.cpp, f"StoreDist::DIST_{packing}") if packing else ()
            operands = (self._address(view, ir.Mode.WRITE), self._operand((value, view.dtype)), ir.ACTIVE)
            self.calls.append(ir.RegisterCall("StoreAlign", operands, span, template))
        rounds = ir.simplify(ir.ceil_div(self.run.cols, REPEAT_BYTES // self.width))
        sizes = [
            self._size(*it)
            for it in ((self.run.rows, "rows", U16), (self.run.cols, "cols", U32), (rounds, "turns", U16))
        ]
        function = ir.VectorFunction(
            tuple(self.arguments.values()),
            UNSIGNED[8 * self.width],
            sizes[0],
            sizes[1],
            sizes[2],
            tuple(self.calls),
        )
        return ir.Instr("asc_vf_call", tuple(value for value, _ in self.arguments), Pipe.V, function=function)

    def _compute(self, value: _Value) -> None:
        old = value.updated
        is_reused = old is not None and self.last_uses[old] is value
        self.registers[value] = self.registers[old] if old and is_reused else len(self.registers)
        result = ir.Register(self.registers[value], value.dtype)
        if old and not is_reused:
            self.calls.append(
                ir.RegisterCall("Move", (result, self._operand((old, value.dtype))), value.span)
            )
        operands = (result, *map(self._operand, value.operands), *[ir.ACTIVE] * value.is_masked)
        self.calls.append(ir.RegisterCall(value.name, operands, value.span, value.template))

    def _overtakes_a_load(self) -> bool:
        """Only a store whose value comes from a load is sure to wait for it."""
        origins: dict[_Value, set[_Value]] = {}
        for value in self.values:
            origins[value] = {value}.union(*map(origins.__getitem__, value.inputs)) & set(self.loads.values())
        return any(
            load not in origins[value] and may_overlap(view_behind(source), view)
            for view, (value, _) in self.stores.items()
            for source, load in self.loads.items()
        )

    def _operand(self, operand: Any) -> Any:
        if isinstance(operand, tuple):
            return ir.Register(self.registers[operand[0]], operand[1])
        if isinstance(operand, View | RowValues):
            return self._address(operand, ir.Mode.READ)
        # A constant of bfloat16 is made by a call that only the scalar unit has.
        is_literal = isinstance(operand, ir.Const) and operand.dtype is not BF16
        return operand if is_literal else self._parameter(operand, "scalar", operand.dtype)

    def _address(self, source: Source, mode: ir.Mode) -> ir.Address:
        view = view_behind(source)
        pointer = self._parameter(view.ref(mode), view.buffer.name, view.dtype)
        pitch = 0 if view.rows == 1 else self._size(view.pitch, "pitch", U32)
        return ir.Address(pointer, pitch, REPEAT_BYTES // self.width if view is source else 0)

    def _size(self, value: Any, name: str, dtype: DType) -> int | ir.Parameter:
        return value if isinstance(value, int) else self._parameter(value, name, dtype)

    def _parameter(self, value: Any, name: str, dtype: DType) -> ir.Parameter:
        parameter = ir.Parameter(len(self.arguments), name, dtype, is_pointer=isinstance(value, ir.Ref))
        return self.arguments.setdefault((value, dtype), parameter)
