"""A kernel's vector functions as C++."""

from collections import defaultdict
from contextlib import AbstractContextManager, ExitStack

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.hardware import DType

from .expressions import Expressions
from .names import Namer
from .statements import callee, quote
from .writer import Writer


def write_functions(out: Writer, kernel: ir.Kernel, name: str, names: Namer) -> dict[int, list[ir.Buffer]]:
    """Declares each function in `names`. Gives the buffers that each line may touch, by its number."""
    buffers: dict[ir.VectorFunction, list[ir.Buffer]] = defaultdict(list)
    for call in ir.find(kernel.body, ir.Instr):
        if call.function:
            buffers[call.function] += ir.buffers_in(call)
    if not buffers:
        return {}
    tensors, outer = {}, out.span
    out.write("namespace {", "")
    for function, touched in buffers.items():
        first = len(out.lines)
        _Function(out, function).write(names.declare(function, f"{name}_vector"))
        tensors.update(dict.fromkeys(range(first, len(out.lines)), touched))
    out.span = outer
    out.write("}  // namespace", "")
    return tensors


def _register_type(dtype: DType | None) -> str:
    return f"RegTensor<{dtype.cpp}>" if dtype else "MaskReg"


class _Function:
    def __init__(self, out: Writer, function: ir.VectorFunction) -> None:
        self.out, self.function, self.names = out, function, Namer()
        self.registers: dict[int, DType | None] = {}
        for call in function.calls:
            for operand in call.operands:
                if isinstance(operand, ir.Register) and operand != ir.ACTIVE:
                    self.registers.setdefault(operand.number, operand.dtype)
        for fixed in ("row", "turn", "left", "active", *(f"r{number}" for number in self.registers)):
            self.names.declare(fixed, fixed)
        for parameter in function.parameters:
            # A name of the API, such as Add, must stay in sight.
            self.names.declare(parameter, parameter.name[:1].lower() + parameter.name[1:])

    def write(self, name: str) -> None:
        out, function = self.out, self.function
        out.span = function.calls[0].span
        declared = ", ".join(
            f"__ubuf__ {it.dtype.cpp}* {self.names[it]}"
            if it.is_pointer
            else f"{it.dtype.cpp} {self.names[it]}"
            for it in function.parameters
        )
        with out.braces(f"__simd_vf__ inline void {name}({declared})"), ExitStack() as loops:
            out.write("using namespace AscendC::Reg;")
            for dtype in dict.fromkeys(self.registers.values()):
                alike = (f"r{number}" for number, own in self.registers.items() if own is dtype)
                out.write(f"{_register_type(dtype)} {', '.join(alike)};")
            if function.rows != 1:
                loops.enter_context(self._loop("row", function.rows))
            out.write(f"uint32_t left = {self._operand(function.cols)};")
            with self._loop("turn", function.rounds):
                out.write(f"MaskReg active = UpdateMask<{function.lane.cpp}>(left);")
                self._calls()
        out.write("")

    def _loop(self, counter: str, extent: int | ir.Parameter) -> AbstractContextManager[None]:
        return self.out.braces(
            f"for (uint16_t {counter} = 0; {counter} < {self._operand(extent)}; ++{counter})"
        )

    def _calls(self) -> None:
        quoted: Span | None = None
        for call in self.function.calls:
            self.out.span, setup = call.span, list[str]()
            if call.span != quoted:
                quote(self.out, quoted := call.span)
            name = callee(call.name, call.template, self.names, setup)
            self.out.write(*setup, f"{name}({', '.join(map(self._operand, call.operands))});")

    def _operand(self, operand: object) -> str:
        match operand:
            case ir.ACTIVE:
                return "active"
            case ir.Register(number, dtype):
                is_own = dtype is self.registers[number]
                return f"r{number}" if is_own else f"({_register_type(dtype)}&)r{number}"
            case ir.Address(pointer, pitch, step):
                down = [f"row * {self._operand(pitch)}"] if pitch and self.function.rows != 1 else []
                return " + ".join([self.names[pointer], *down, *([f"turn * {step}"] if step else [])])
            case ir.Parameter():
                return self.names[operand]
        return Expressions(self.names, set())(operand)
