"""The row of the table of calls that an instruction needs, and the dtypes that it needs there."""

from ascendtile import ir
from ascendtile.hardware import DType, Memory, find_dtype

Form = tuple[str, tuple[DType, ...]]

_CONVERTING = ("Axpy", "MulAddDst", "Fixpipe")


def form_of(instr: ir.Instr) -> Form:
    refs = [arg for arg in instr.args if isinstance(arg, ir.Ref)]
    name, dtypes = instr.name, tuple(ref.buffer.dtype for ref in refs)
    params = next(
        (it.type.split("<")[0].split(":")[-1] for it in instr.args if isinstance(it, ir.Struct)), ""
    )
    if name == "Cast":
        return f"Cast with {instr.args[2].name.split(':')[-1]}", dtypes[1::-1]
    if name in _CONVERTING:
        return name, dtypes[1::-1]
    if name == "Mmad":
        return name, (*dtypes[1:3], dtypes[0])
    if name in ("Compare", "CompareScalar"):
        return name, dtypes[1:2]
    if name == "SetAtomicAdd":
        return name, (find_dtype(instr.template[0]),)
    if name == "DataCopy" and refs[0].buffer.memory is Memory.BT:
        return "DataCopy into BT", dtypes[::-1]
    if params == "Nd2NzParams":
        return "DataCopy from ND to NZ into L1", dtypes[:1]
    return {"LoadData": f"LoadData with {params}", "InitConstValue": "Fill of a matrix"}.get(
        name, name
    ), dtypes[:1]
