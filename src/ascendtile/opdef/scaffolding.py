"""A new library of working operators, each with its information file and its test."""

import json
import keyword
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import ALL

from .info import Attribute, Combination, Entry, Form, Port, Presence, Prototype, to_ini
from .info.naming import default_name
from .info.prototype import MARKS
from .msopgen import check_name

_OPERATOR = Template('''"""The $op_type operator. It copies $source until you change it."""

import ascendtile.language as T
from ascendtile.operators import $imports

TILE = 2048
BLOCKS = 20
$constants

def infer($infer_parameters):
    """The shape and dtype of each output."""
    return $inferred


@operator(
    "$op_type",
    inputs="$inputs",
    outputs="$outputs",
    supports=[
$supports
    ],
    infer=infer,
)
def $function($parameters):
    """Each tensor is a TensorSpec, whose sizes may be symbolic. The attributes follow the `*`."""
    tiles = T.ceildiv($source.size, TILE)

    @T.prim_func
    def ${function}_kernel(
$kernel_parameters
    ):
        with T.Kernel(BLOCKS, is_npu=True) as (cid, vid):
$allocations
            # A block has two vector cores. Copies stop at the end of a tensor.
            for tile in T.serial(cid * 2 + vid, tiles, BLOCKS * 2):
                T.copy(${first}_gm[tile * TILE], ${first}_ub)
$stores

    return $result
''')

_TEST = Template('''"""Runs $op_type through its information file, in each combination that the file lists."""

from pathlib import Path

import numpy as np
import pytest

from ascendtile.operators import Graph, Library, plan

LIBRARY = Library(Path(__file__).parents[1])
SHAPE = (2, 19, 7, 11)
# The dtype and format of each input.
CASES = [
$cases
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_$function(case):
    random = np.random.default_rng(0)
    graph, arrays, values = Graph(library=LIBRARY), {}, []
    for name, (dtype, format) in zip($input_names, case):
        values.append(graph.input(name, SHAPE, dtype, format))
        arrays[name] = random.integers(0, 100, SHAPE).astype(dtype)
    results = graph.add_node("$op_type", values, attributes={$attributes})
    graph.output($first_result, "result")

    result = plan(graph).run(arrays)["result"]

    expected = arrays["$first_port"].astype(result.dtype)
    np.testing.assert_array_equal(result, expected)
''')

_ANNOTATIONS = {"int": "int", "float": "float", "bool": "bool", "str": "str", "type": "DTypeName"}
_SAMPLES = {"int": 1, "float": 1.0, "bool": False, "str": "", "type": "float32"}
_TAKEN = ("T", "TILE", "BLOCKS", "infer", "operator", "tiles", "Launch", "OUTPUT_DTYPES")


def plain_entry(op_type: str) -> Entry:
    """What an operator starts as when only its name is given."""
    forms = [(Form(dtype, "ND"),) for dtype in ("float16", "float32")]
    prototype = Prototype(check_name(op_type), (Port("x"),), (Port("y"),))
    return Entry.build(prototype, [Combination(form, form) for form in forms], {})


def scaffold(entries: Sequence[Entry], soc: str) -> dict[Path, str]:
    """The files, by their paths within the library."""
    files = {}
    for entry in entries:
        prototype, combinations = entry.prototype, entry.combinations()
        if not prototype.inputs or not prototype.outputs or not combinations:
            cause = f"{entry.op_type} needs an input, an output and a dtype"
            raise Error(Kind.UNSUPPORTED, cause, entry.span)
        name = _free(default_name(entry.op_type))
        place = {"dynamicShapeSupport.flag": "true", "opFile.value": name, "opInterface.value": name}
        files[Path("impl", f"{name}.py")] = _operator_source(prototype, combinations, name)
        files[Path("op_info_cfg", "ai_core", soc, f"{name}.ini")] = to_ini(
            [Entry.build(prototype, combinations, place)]
        )
        files[Path("tests", f"test_{name}.py")] = _test_source(prototype, combinations, name)
    return files


def _free(name: str, taken: Sequence[str] = ()) -> str:
    while name in _TAKEN or name in taken or keyword.iskeyword(name):
        name += "_"
    return name


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and repr(value) in ("inf", "-inf", "nan"):
        return f'float("{value}")'
    return (
        json.dumps(value, ensure_ascii=False)
        if isinstance(value, str) and value.isprintable()
        else repr(value)
    )


def _annotation(attribute: Attribute) -> str:
    if attribute.type.startswith("list"):
        element = replace(attribute, type=attribute.type[4].lower() + attribute.type[5:])
        return f"tuple[{_annotation(element)}, ...]"
    if attribute.type not in _ANNOTATIONS or attribute.name in _TAKEN:
        cause = f"an operator in Python cannot have the {attribute.type} `{attribute.name}`"
        raise Error(Kind.UNSUPPORTED, cause)
    return _ANNOTATIONS[attribute.type]


def _parameter(attribute: Attribute) -> str:
    default = "" if attribute.required else f" = {_literal(attribute.default)}"
    return f"{attribute.name}: {_annotation(attribute)}{default}"


def _row(combination: Combination) -> str:
    cells = tuple(map(str, combination.forms))
    return f"        {_literal(cells[0] if len(set(cells)) == 1 else cells)},"


class _Tensor(NamedTuple):
    """A port, as the new source names it."""

    port: Port
    name: str

    @property
    def spec(self) -> str:
        """The expression for its one `TensorSpec`, or for the first of several."""
        return f"{self.name}[0]" if self.port.presence is Presence.DYNAMIC else self.name


def _tensors(prototype: Prototype) -> list[_Tensor]:
    tensors, taken = [], [attribute.name for attribute in prototype.attributes]
    for port in prototype.groups().values():
        taken.append(_free(port.name, taken))
        tensors.append(_Tensor(port, taken[-1]))
    return tensors


def _operator_source(prototype: Prototype, combinations: Sequence[Combination], function: str) -> str:
    tensors, attributes = _tensors(prototype), prototype.attributes
    inputs, outputs = tensors[: len(prototype.inputs)], tensors[len(prototype.inputs) :]
    keywords = ["*", *map(_parameter, attributes)] if attributes else []
    kernel = _kernel_parts(inputs, outputs, function)
    imports = ["DTypeName"] if any("DTypeName" in word for word in keywords) else []
    if kernel["result"].startswith("Launch("):
        imports.append("Launch")
    return _OPERATOR.substitute(
        kernel | _inference_parts(inputs[0], outputs, combinations),
        op_type=prototype.op_type,
        function=function,
        imports=", ".join([*imports, "operator"]),
        inputs=" ".join(port.name + MARKS.get(port.presence, "") for port in prototype.inputs),
        outputs=" ".join(port.name + MARKS.get(port.presence, "") for port in prototype.outputs),
        supports="\n".join(map(_row, combinations)),
        parameters=", ".join([*(each.name for each in tensors), *keywords]),
        infer_parameters=", ".join(
            [*(each.name for each in inputs), *keywords[:1], *(each.name for each in attributes)]
        ),
    )


def _inference_parts(
    first: _Tensor, outputs: Sequence[_Tensor], combinations: Sequence[Combination]
) -> dict[str, str]:
    dtypes = {
        combination.inputs[0].dtype: tuple(form.dtype for form in combination.outputs)
        for combination in reversed(combinations)
    }
    retypes = any(set(results) != {dtype} for dtype, results in dtypes.items())
    inferred = []
    for at, output in enumerate(outputs):
        dtype = f"dtype=OUTPUT_DTYPES[{first.spec}.dtype][{at}]" if retypes else ""
        like = f"{first.spec}.like({dtype})"
        inferred.append(f"[{like}]" if output.port.presence is Presence.DYNAMIC else like)
    rows = "".join(
        f"    {_literal(dtype)}: {_literal(results)},\n" for dtype, results in reversed(dtypes.items())
    )
    table = f"# By the dtype of {first.name}.\nOUTPUT_DTYPES = {{\n{rows}}}\n"
    return {"inferred": ", ".join(inferred), "constants": table if retypes else ""}


def _kernel_parts(inputs: Sequence[_Tensor], outputs: Sequence[_Tensor], function: str) -> dict[str, str]:
    first, *others = inputs
    # The kernel leaves out the inputs that may be absent, so it must then say which tensors it takes.
    passed = [first, *(each for each in others if each.port.presence is Presence.REQUIRED), *outputs]
    is_plain = all(each.port.presence is Presence.REQUIRED for each in (*inputs, *outputs))
    launch = f"Launch({function}_kernel, [{', '.join(each.spec for each in passed)}])"
    parameters = (f"{'':8}{it.name}_gm: T.Tensor(({it.spec}.size,), {it.spec}.dtype)," for it in passed)
    allocations = (f"{'':12}{it.name}_ub = T.alloc_ub((TILE,), {it.spec}.dtype)" for it in (first, *outputs))
    stores = (
        f"{'':16}T.copy({first.name}_ub, {it.name}_ub)\n"
        f"{'':16}T.copy({it.name}_ub, {it.name}_gm[tile * TILE])"
        for it in outputs
    )
    return {
        "first": first.name,
        "source": first.spec,
        "kernel_parameters": "\n".join(parameters),
        "allocations": "\n".join(allocations),
        "stores": "\n".join(stores),
        "result": f"{function}_kernel" if is_plain else launch,
    }


def _test_source(prototype: Prototype, combinations: Sequence[Combination], function: str) -> str:
    known = {dtype.name for dtype in ALL}
    runnable = (
        combination
        for combination in combinations
        if {form.dtype for side in combination for form in side} <= known
    )
    # The engine converts NCHW to whichever other format a combination names.
    cases = dict.fromkeys(
        tuple((dtype, format if format in ("ND", "NHWC") else "NCHW") for dtype, format in combination.inputs)
        for combination in runnable
    )
    required = (attribute for attribute in prototype.attributes if attribute.required)
    return _TEST.substitute(
        op_type=prototype.op_type,
        function=function,
        cases="\n".join(f"    {_literal(case)}," for case in cases),
        input_names=_literal(tuple(port.name for port in prototype.inputs)),
        attributes=", ".join(f'"{each.name}": {_literal(_SAMPLES.get(each.type, ()))}' for each in required),
        first_result="results[0][0]" if prototype.outputs[0].presence is Presence.DYNAMIC else "results[0]",
        first_port=prototype.inputs[0].name,
    )
