"""The walk over a graph's nodes. Each is folded, or becomes the nodes of a rule, a function or a user."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import cache
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import node_title, printable
from ascendtile.library.libraries import Library
from ascendtile.opdef import dims
from ascendtile.opdef.implementations import builtin_operators
from ascendtile.opdef.info import Presence
from ascendtile.opdef.ports import flatten

from ...blaming import blamed_on_node
from ...nodes import Value
from ...precision import FLOATS
from .arrays import is_symbolic
from .building import Builder
from .emitting import Site
from .folding import LONGEST_SHAPE, SHAPE_ARITHMETIC, fold
from .functions import STANDARD, expansion, function_version
from .rules import RULES

Scope = MutableMapping[str, Any]
Opsets = Mapping[str, int]
"""By domain, of which the standard one is the empty string."""


def name_of(node: Any) -> str:
    return str(node.name or next(filter(None, node.output), node.op_type))


def full_type(node: Any) -> str:
    return str(node.op_type if node.domain in STANDARD else f"{node.domain}.{node.op_type}")


def function_of(node: Any, opsets: Opsets) -> int | None:
    return function_version(node.domain, node.op_type, opsets.get(node.domain, opsets[""]))


def all_nodes(nodes: Sequence[Any]) -> Iterator[Any]:
    """These nodes, and those of their branches and loops."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def look_up(scope: Scope, name: str) -> Any:
    if name not in scope:
        cause = f"`{printable(str(name))}` is read, but no earlier node gives it"
        raise Error(Kind.NAME, cause, remedy="nodes must be in order")
    return scope[name]


class Walk:
    def __init__(self, builder: Builder, opsets: Opsets) -> None:
        self.b, self.opsets = builder, opsets

    def add(self, node: Any, scope: Scope, path: tuple[Any, ...], caller: Site | None = None) -> None:
        """`caller` is the node in whose function this one is, and which takes the blame for it."""
        name, title = caller[:2] if caller else (name_of(node), node_title(name_of(node), node.op_type))
        try:
            with (
                blamed_on_node(title, None),
                self.b.at(Site(name, title, node.output, self.opsets[""], path), caller is not None),
            ):
                inputs = [look_up(scope, it) if it else None for it in node.input]
                made = self._translate(node, inputs, scope)
                results = made if isinstance(made, list) else [made]
                for output in filter(None, node.output[len(results) :]):
                    raise Error(Kind.UNSUPPORTED, f"its output `{printable(output)}` is not supported")
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError) as error:
            # The rules trust a node's operands to have the ranks and types that ONNX specifies.
            with blamed_on_node(f"{title} is malformed", None):
                raise Error(Kind.SYNTAX, printable(str(error))) from error
        except RecursionError:
            raise Error(Kind.UNSUPPORTED, f"{title} has too involved a symbolic size") from None
        if full_type(node) in SHAPE_ARITHMETIC:
            self._note_origins(inputs[: 1 if node.op_type == "CastLike" else None], results)
        for output, result in zip(node.output, results, strict=False):
            scope[output] = self.b.remember(result, output)

    def _note_origins(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        """A float that is an input is likelier to be data than a setting, so kernels work on it."""
        origins: set[str | ir.Var] = set()
        for it in inputs:
            if isinstance(it, Value):
                own = self.b.origins.get(it.tensor)
                is_short = dims.is_static(*it.shape) and it.spec.size <= LONGEST_SHAPE
                is_data = it.dtype in FLOATS and any(isinstance(each, str) for each in own or ())
                if not (own and is_short) or is_data:
                    return
                origins |= own
            elif is_symbolic(it):
                origins |= ir.variables(tuple(it.flat))
        for it in results:
            if isinstance(it, Value) and origins:
                self.b.origins.setdefault(it.tensor, frozenset(origins))

    def _translate(self, node: Any, inputs: list[Any], scope: Scope) -> Any:
        library, rule = self.b.graph.library, RULES.get(full_type(node))
        is_own = rule is not None or function_of(node, self.opsets) is not None
        attributes = {it.name: self._attribute(it, scope) for it in node.attribute}
        if (folded := fold(full_type(node), inputs, attributes)) is not None:
            return folded
        if not is_own or _user_replaces(node, library):
            if not library.has_users(node.op_type):
                raise Error(
                    Kind.UNSUPPORTED,
                    f"its function needs {printable(full_type(node))}, which is not supported",
                )
            return flatten(self.b.custom(node.op_type, inputs, attributes))
        for name in attributes.keys() - _attribute_names(rule) if rule else ():
            raise Error(Kind.UNSUPPORTED, f"its attribute `{printable(name)}` is not supported")
        _check_schema(node, self.b.opset)
        return rule(self.b, *inputs, **attributes) if rule else self._expanded(node, inputs)

    def _expanded(self, node: Any, inputs: Sequence[Any]) -> list[Any]:
        version = function_of(node, self.opsets)
        assert version is not None
        opsets = {**self.opsets, "" if node.domain in STANDARD else node.domain: version}
        walk, site, scope = Walk(self.b, opsets), self.b.site, dict(zip(node.input, inputs, strict=True))
        for at, inner in enumerate(expansion(node, inputs, opsets)):
            walk.add(inner, scope, (*site.path, at), site)
        return [look_up(scope, it) if it else None for it in node.output]

    def _attribute(self, attribute: Any, scope: Scope) -> Any:
        import onnx

        def plain(item: Any) -> Any:
            if isinstance(item, onnx.TensorProto):
                return self.b.read(item)
            if isinstance(item, onnx.GraphProto):
                return _Body(self, item, scope, attribute.name)
            return item.decode(errors="replace") if isinstance(item, bytes) else item

        value = onnx.helper.get_attribute_value(attribute)
        return tuple(map(plain, value)) if isinstance(value, list) else plain(value)


class _Body:
    """A branch, or the body of a loop. Each call adds its nodes, and gives its outputs."""

    def __init__(self, walk: Walk, graph: Any, outer: Scope, name: str) -> None:
        self._walk, self._graph, self._outer, self._calls = walk, graph, outer, 0
        self._path = *walk.b.site.path, name
        self._constants = {it.name: walk.b.remember(walk.b.read(it), it.name) for it in graph.initializer}

    def __call__(self, *arguments: Any) -> list[Any]:
        if len(arguments) != len(self._graph.input):
            raise ValueError(f"its body takes {len(self._graph.input)} inputs, not {len(arguments)}")
        given = {it.name: argument for it, argument in zip(self._graph.input, arguments, strict=True)}
        scope, self._calls = ChainMap(given, self._constants, self._outer), self._calls + 1
        self._walk.b.spend(1)
        for at, node in enumerate(self._graph.node):
            self._walk.add(node, scope, (*self._path, self._calls, at))
        return [look_up(scope, it.name) for it in self._graph.output]


@cache
def _attribute_names(rule: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(rule).parameters.values()
    return frozenset(it.name for it in parameters if it.kind is it.KEYWORD_ONLY)


def _user_replaces(node: Any, library: Library) -> bool:
    """A user's HardSwish outranks the nodes that a rule would make of it, if it takes this node's operands.

    One that is declared like the built-in of its name is left to the rule, which fills in ONNX's defaults.
    The library then finds it for the node that the rule emits.
    """
    if not library.has_users(node.op_type):
        return False
    prototype, given = library.find(node.op_type).prototype, {each.name for each in node.attribute}
    declared = {each.name for each in prototype.attributes}
    # The rule for Mod emits FloorMod by default.
    builtin = None if node.op_type == "Mod" else builtin_operators().get(node.op_type)
    is_alike = builtin is not None and len(builtin.prototype.inputs) == len(prototype.inputs)
    if builtin and is_alike and given <= {each.name for each in builtin.prototype.attributes} <= declared:
        return False
    is_open = any(port.presence is Presence.DYNAMIC for port in prototype.inputs)
    required = {each.name for each in prototype.attributes if each.required}
    return required <= given <= declared and (is_open or len(node.input) <= len(prototype.inputs))


def _check_schema(node: Any, opset: int) -> None:
    """ONNX's own check of the number of operands and the types of attributes."""
    import onnx

    version = min(opset, onnx.defs.onnx_opset_version())
    # Runtimes take some operators, such as LayerNormalization, in opsets from before they were standard.
    if node.domain or not onnx.defs.has(node.op_type, version):
        return
    # Alone, a body would seem to read names that nothing gives.
    if node.op_type in ("If", "Loop", "Scan"):
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": version}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        # It also refuses the operators that later opsets have renamed, which runtimes still take.
        if "is deprecated" not in str(error):
            raise ValueError(str(error).partition("\n")[0]) from None
