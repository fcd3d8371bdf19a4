"""The model file, its inputs, and the walk over its nodes."""

import inspect
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import read_bytes
from ascendtile.diagnostics.wording import count, first_few, node_title, printable
from ascendtile.library.libraries import Library
from ascendtile.opdef import dims
from ascendtile.opdef.findings import Findings
from ascendtile.opdef.implementations import builtin_operators
from ascendtile.opdef.info import Presence
from ascendtile.opdef.ports import flatten

from ...blaming import blamed, blamed_on_node
from ...graph import MAX_NODES, Graph
from .building import Builder, dtype_of
from .folding import FOLDS, fold
from .layer_rules import LAYER_RULES
from .shape_rules import SHAPE_RULES

MAX_MODEL_BYTES = 2 << 30
OLDEST_OPSET = 7
_STANDARD = ("", "ai.onnx")
# Exporters give these names to unknown sizes, so two sizes of such a name need not be equal.
_UNNAMED = ("", "?", "-1", "None")
RULES = SHAPE_RULES | LAYER_RULES
"""The rule for each ONNX operator. Its keyword-only parameters are the attributes that it supports."""


def load_onnx(
    model: Any, library: Library | None = None, shapes: Mapping[str, Sequence[int]] | None = None
) -> Graph:
    """The graph of an ONNX file or `ModelProto`. `shapes` fixes the shapes of some inputs."""
    proto = read_model(Path(model)) if isinstance(model, str | os.PathLike) else model
    if not hasattr(proto, "opset_import"):
        raise Error(Kind.ARGUMENT, f"a model is a path or a ModelProto, not {type(model).__name__}")
    _check_names(proto.graph)
    graph = Graph(proto.graph.name, library)
    opset = next((each.version for each in proto.opset_import if each.domain in _STANDARD), None)
    _check_nodes(proto.graph, graph.library, opset)
    builder = Builder(graph, opset or OLDEST_OPSET)
    known: dict[str, Any] = {
        tensor.name: builder.remember(builder.read(tensor), tensor.name) for tensor in proto.graph.initializer
    }
    inputs = {each.name: each for each in proto.graph.input if each.name not in known}
    known |= _add_inputs(graph, inputs, shapes or {})
    for node in proto.graph.node:
        _add_node(builder, node, known)
    for described in proto.graph.output:
        graph.output(builder.value(_look_up(known, described.name)), described.name)
    return graph


def _parse_model(path: Path) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(read_bytes(path, MAX_MODEL_BYTES))
        if not model.graph.output:
            raise DecodeError
    except DecodeError:
        raise Error(Kind.SYNTAX, f"{path} is not an ONNX model, or is cut short") from None
    return model


def model_files(path: Path) -> list[Path]:
    """A model's own file, and those of its external weights."""
    if not path.is_file():  # A pipe can be read only once.
        return []
    graph = _parse_model(path).graph
    tensors = [*graph.initializer, *(each.t for node in graph.node for each in node.attribute)]
    names = {item.value for tensor in tensors for item in tensor.external_data if item.key == "location"}
    return [path, *(path.parent / os.fsdecode(name) for name in names)]


def read_model(path: Path) -> Any:
    import onnx

    model = _parse_model(path)
    try:
        # ONNX itself refuses a location outside this folder.
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, TypeError, RuntimeError, onnx.checker.ValidationError) as error:
        cause = f"cannot read the weights of {path}: {printable(str(error), 300)}"
        raise Error(Kind.ARGUMENT, cause) from None
    return model


def _has_rule(node: Any) -> bool:
    return node.domain in _STANDARD and node.op_type in RULES


def _check_names(graph: Any) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    names = [graph.name, *(each.name for each in (*graph.input, *graph.output, *graph.initializer))]
    names += [axis.dim_param for each in graph.input for axis in each.type.tensor_type.shape.dim]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output]
        names += [each.name for each in node.attribute]
    if not all(isinstance(name, str) for name in names):
        raise Error(Kind.SYNTAX, "the model has a name that is not UTF-8")


def _check_nodes(graph: Any, library: Library, opset: int | None) -> None:
    nodes = graph.node
    if len(nodes) > MAX_NODES:
        raise Error(Kind.UNSUPPORTED, f"the model has {len(nodes)} nodes, but the limit is {MAX_NODES}")
    if opset is not None and opset < OLDEST_OPSET:
        cause = f"the model uses opset {opset}, but the oldest that is read is {OLDEST_OPSET}"
        raise Error(Kind.UNSUPPORTED, cause)
    unknown: dict[str, list[str]] = defaultdict(list)
    data = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    for node in nodes:
        reads_data = node.op_type not in ("Shape", "Size") and not data.isdisjoint(node.input)
        data.update(node.output if reads_data else ())
        is_folded = node.op_type in FOLDS and not reads_data
        if not (_has_rule(node) or library.has_users(node.op_type) or is_folded):
            unknown[".".join(filter(None, (node.domain, node.op_type)))].append(_name(node))
    findings = Findings()
    for op_type, names in unknown.items():
        where = first_few([f"`{printable(name)}`" for name in names])
        cause = f"unknown ONNX operator {printable(op_type)}, in {count(len(names), 'node')}: {where}"
        remedy = "declare each in a library of your own" if op_type == next(reversed(unknown)) else ""
        findings.error(Kind.UNSUPPORTED, cause, None, remedy)
    findings.raise_errors()


def _add_inputs(
    graph: Graph, inputs: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]
) -> dict[str, Any]:
    for name in shapes.keys() - inputs.keys():
        remedy = f"it takes {', '.join(map(printable, inputs))}"
        raise Error(Kind.ARGUMENT, f"the model has no input `{printable(name)}`", remedy=remedy)
    fixed, values = _fixed_symbols(inputs, shapes), {}
    for name, described in inputs.items():
        with blamed(f"input `{printable(name)}`", None):
            shape = _input_shape(described, shapes.get(name), fixed)
            dtype = dtype_of(described.type.tensor_type.elem_type)
        values[name] = graph.input(name, shape, dtype, "NCHW" if len(shape) == 4 else "ND")
    return values


def _fixed_symbols(inputs: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """A symbol that one input's shape fixes is fixed in the other inputs too."""
    return {
        axis.dim_param: size
        for name, shape in shapes.items()
        for axis, size in zip(inputs[name].type.tensor_type.shape.dim, shape, strict=False)
    }


def _declared_size(axis: Any, anonymous: str, fixed: Mapping[str, int]) -> int | str:
    if axis.HasField("dim_value") and axis.dim_value >= 0:
        return int(axis.dim_value)
    return anonymous if axis.dim_param in _UNNAMED else fixed.get(axis.dim_param, str(axis.dim_param))


def _input_shape(described: Any, given: Sequence[int] | None, fixed: Mapping[str, int]) -> list[Any]:
    tensor = described.type.tensor_type
    if not tensor.HasField("shape"):
        if given is None:
            raise dims.Undecided("the model does not give its rank")
        return list(given)
    declared = [
        _declared_size(axis, f"{described.name}_{at}", fixed if given is None else {})
        for at, axis in enumerate(tensor.shape.dim)
    ]
    if given is None:
        return declared
    if len(given) != len(declared) or any(
        isinstance(a, int) and a != b for a, b in zip(declared, given, strict=True)
    ):
        raise Error(Kind.ARGUMENT, f"it must be {printable(str(declared))}, not {list(given)}")
    return list(given)


def _name(node: Any) -> str:
    return str(node.name or next(iter(node.output), node.op_type))


def _look_up(known: Mapping[str, Any], name: str) -> Any:
    if name not in known:
        raise Error(
            Kind.NAME,
            f"`{printable(str(name))}` is read, but no earlier node gives it",
            remedy="only a node's main outputs are available, and nodes must be in order",
        )
    return known[name]


def _add_node(builder: Builder, node: Any, known: dict[str, Any]) -> None:
    builder.name, builder.output_count = _name(node), len(node.output)
    subject = node_title(builder.name, node.op_type)
    try:
        with blamed_on_node(subject, None):
            inputs = [_look_up(known, name) if name else None for name in node.input]
            attributes = {each.name: _attribute(builder, each) for each in node.attribute}
            results = _translate(builder, node, inputs, attributes)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError) as error:
        # The rules trust a node's operands to have the ranks and types that ONNX specifies.
        raise Error(Kind.SYNTAX, f"{subject} is malformed: {printable(str(error))}") from error
    except RecursionError:
        raise Error(Kind.UNSUPPORTED, f"{subject} has too involved a symbolic size") from None
    for name, result in zip(node.output, results if isinstance(results, list) else [results], strict=False):
        known[name] = builder.remember(result, name)


def _translate(builder: Builder, node: Any, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    if node.domain in _STANDARD and (folded := fold(node.op_type, inputs, attributes)) is not None:
        return folded
    if not _has_rule(node) or _user_replaces_rule(node, builder.graph.library):
        return flatten(builder.custom(node.op_type, inputs, attributes))
    rule = RULES[node.op_type]
    accepted = {
        name for name, each in inspect.signature(rule).parameters.items() if each.kind is each.KEYWORD_ONLY
    }
    for name in attributes.keys() - accepted:
        raise Error(Kind.UNSUPPORTED, f"its attribute `{printable(name)}` is not supported")
    _check_schema(node, builder.opset)
    return rule(builder, *inputs, **attributes)


def _user_replaces_rule(node: Any, library: Library) -> bool:
    """A user's HardSwish outranks the nodes that a rule would make of it, if it takes this node's operands.

    A rule that emits a node of the same type needs no replacing: the library finds the user's operator.
    """
    if not library.has_users(node.op_type) or node.op_type in builtin_operators():
        return False
    prototype = library.find(node.op_type).prototype
    is_open = any(port.presence is Presence.DYNAMIC for port in prototype.inputs)
    given = {each.name for each in node.attribute}
    required = {each.name for each in prototype.attributes if each.required}
    fits = required <= given <= {each.name for each in prototype.attributes}
    return fits and (is_open or len(node.input) <= len(prototype.inputs))


def _check_schema(node: Any, opset: int) -> None:
    """ONNX's own check of the number of operands and the types of attributes."""
    import onnx

    version = min(opset, onnx.defs.onnx_opset_version())
    # Runtimes take some operators, such as LayerNormalization, in opsets from before they were standard.
    if node.domain or not onnx.defs.has(node.op_type, version):
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": version}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def _attribute(builder: Builder, attribute: Any) -> Any:
    import onnx

    def plain(item: Any) -> Any:
        if isinstance(item, onnx.TensorProto):
            return builder.read(item)
        return item.decode(errors="replace") if isinstance(item, bytes) else item

    value = onnx.helper.get_attribute_value(attribute)
    return tuple(map(plain, value)) if isinstance(value, list) else plain(value)
