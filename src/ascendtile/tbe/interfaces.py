"""Calls a TBE file's functions as FE does: with a dict for each tensor, and then the attributes in order."""

import ast
import importlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.wording import count
from ascendtile.opdef.implementations import bound_names, no_interface, parse_module, uses_ascendtile
from ascendtile.opdef.info import Entry
from ascendtile.opdef.ports import Argument, flatten, map_ports
from ascendtile.opdef.specs import TensorSpec
from ascendtile.opdef.users_code import users_code

from .builds import Build, KernelBuild, capturing
from .common.context import OpContext
from .dsl.dynamic import VALUE_AT_RUN_TIME, UnknownSize
from .old_python import dropped_names
from .packages import ROOTS, Project
from .platform import Platform, current, targeting
from .tvm.expr import from_ir

_UNFUSED = {"addr_type": 0, "valid_shape": (), "slice_offset": (), "L1_fusion_type": -1, "split_index": 0}
"""What FE says of a tensor that takes no part in a fusion through L1."""


def is_tbe_file(file: Path) -> bool:
    """It imports TBE, or leaves that to its neighbours and has a function that takes `kernel_name`."""
    tree = parse_module(file)
    nodes = list(ast.walk(tree))
    modules = [it.module or "" for it in nodes if isinstance(it, ast.ImportFrom) and not it.level]
    modules += [alias.name for it in nodes if isinstance(it, ast.Import) for alias in it.names]
    if any(it.removeprefix("ascendtile.").partition(".")[0] in ROOTS for it in modules):
        return True
    has_name = any(isinstance(it, ast.arg) and it.arg == "kernel_name" for it in nodes)
    return not uses_ascendtile(tree) and (has_name or any(it.partition(".")[0] == "impl" for it in modules))


class Interface:
    """The function that an entry names, in one file and for one platform."""

    def __init__(self, entry: Entry, project: Project, file: Path, platform: Platform) -> None:
        self.entry, self.file, self.platform, self._project = entry, file, platform, project
        with self._running(f"importing {file}", Span(str(file), 1)):
            self.module = importlib.import_module(project.name_of(file))
            # A file may choose its SoC as it is imported.
            self.platform = current()
        tree = parse_module(file)
        self.function: Any = vars(self.module).get(entry.function_name)
        if not callable(self.function):
            raise no_interface(entry, file, sorted(bound_names(tree)))
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        self.span = Span(code.co_filename, code.co_firstlineno) if code else Span(str(file), 1)
        self._takes_unknowns = bool(re.search("variable_shape|flowtable", ast.dump(tree)))
        """Any other file is given a symbolic size as an expression, which it cannot mistake for a number."""

    @contextmanager
    def _running(self, doing: str, span: Span) -> Iterator[None]:
        project, chip = self._project, self.platform.chip
        with (
            project.entered(),
            dropped_names(),
            targeting(self.platform),
            settings.compiling_for(chip),
            users_code(doing, span, project.has),
        ):
            yield

    def hook(self, name: str) -> Callable[..., Any] | None:
        found = vars(self.module).get(name)
        return found if inspect.isfunction(found) else None

    def call(
        self, function: Callable[..., Any], tensors: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> Any:
        with _context_for(tensors):
            return self._call(function, tensors, attributes)

    def _call(
        self, function: Callable[..., Any], tensors: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> Any:
        # A hook is always told -1 for a symbolic size.
        is_hook = function is not self.function
        unknown = UnknownSize.of if is_hook or self._takes_unknowns else from_ir
        given = []
        for group, tensor in zip(self.entry.prototype.groups(), tensors, strict=True):
            value_key = "const_value" if group in self.entry.value_groups else VALUE_AT_RUN_TIME
            (described,) = map_ports(partial(_described, unknown, value_key), [tensor])
            given.append(list(described) if isinstance(described, tuple) else described)
        arguments, named = self._bound(function, given, attributes)
        with self._running(function.__name__, self.span):
            return function(*arguments, **named)

    def build(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Build:
        """TBE mostly calls a bool int8, but its later releases do not, and files expect either."""
        if not any(it.dtype == "bool" for it in flatten(tensors)):
            return self._build(tensors, attributes)
        as_bytes = map_ports(lambda it: replace(it, dtype="int8") if it.dtype == "bool" else it, tensors)
        try:
            return self._build(as_bytes, attributes)
        except Error:
            with suppress(Error):
                return self._build(tensors, attributes)
            raise

    def _build(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Build:
        with capturing() as builds, _context_for(tensors) as context:
            self._call(self.function, tensors, attributes)
        if len(builds) != 1:
            cause = f"{self.entry.function_name} must build one kernel, but builds {len(builds)}"
            raise Error(
                Kind.ILLEGAL, cause, self.span, remedy="end it with one call of `build` or `BuildCCE`"
            )
        (build,) = builds
        if isinstance(build, KernelBuild):
            return replace(build, compile_info=context.get_compile_info())
        return build

    def check_signature(self) -> None:
        self._bound(self.function, [None] * len(self.entry.prototype.groups()), {})

    def _bound(
        self, function: Callable[..., Any], tensors: list[Any], attributes: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """An attribute that has no value takes the function's default."""
        signature = inspect.signature(function)
        defaults = [it.default for it in signature.parameters.values()][len(tensors) :]
        values = [attributes.get(it.name) for it in self.entry.prototype.attributes]
        for at, default in enumerate(defaults[: len(values)]):
            if values[at] is None and default is not inspect.Parameter.empty:
                values[at] = default
        arguments, name = [*tensors, *values], self.entry.function_name
        ways: list[tuple[list[Any], dict[str, Any]]]
        ways = [(arguments, {"kernel_name": name}), ([*arguments, name], {}), (arguments, {})]
        for way in ways:
            try:
                signature.bind(*way[0], **way[1])
                return way
            except TypeError:
                continue
        cause = (
            f"{function.__name__}{signature} cannot take what the entry of {self.entry.op_type} lists: "
            f"{count(len(tensors), 'tensor')}, {count(len(values), 'attribute')} and `kernel_name`"
        )
        raise Error(Kind.ARGUMENT, cause, self.span)


def _context_for(tensors: Sequence[Argument]) -> OpContext:
    is_dynamic = any(isinstance(size, ir.Expr) for it in flatten(tensors) for size in it.shape)
    return OpContext("dynamic" if is_dynamic else "static")


def _described(unknown: Callable[[ir.Expr], Any], value_key: str, spec: TensorSpec) -> dict[str, Any]:
    """TBE has no tensor of rank 0."""
    found: dict[str, Any] = {"dtype": spec.dtype, "format": spec.format, "ori_format": spec.origin_format}
    for prefix, shape in ("", spec.shape or (1,)), ("ori_", spec.origin_shape or (1,)):
        found[f"{prefix}shape"] = tuple(unknown(it) if isinstance(it, ir.Expr) else it for it in shape)
        found[f"{prefix}range"] = [(1, None) if isinstance(it, ir.Expr) else (it, it) for it in shape]
    if spec.value is not None:
        found[value_key] = tuple(np.asarray(spec.value).reshape(-1).tolist())
    return {**found, **_UNFUSED, "total_shape": found["shape"], "sub_format": 0}
