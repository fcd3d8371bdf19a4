"""Finding the Python that an entry's `opFile` and `opInterface` name."""

import ast
import hashlib
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_bytes
from ascendtile.diagnostics.wording import did_you_mean, printable

from .declaration import Operator, takes_only_inputs
from .formulas import Formula
from .info import Entry
from .info.checks import MODULE_NAME
from .users_code import users_code

BUILTIN_FOLDER = Path(__file__).with_name("builtin")


@dataclass(frozen=True)
class Home:
    """The folders in which a library keeps its implementations."""

    folders: tuple[Path, ...]
    is_certain: bool
    """False for an information file outside a project, whose implementation may be elsewhere."""

    def folders_named(self, name: str) -> list[Path]:
        """A project has `op_proto` and `op_tiling` beside `tbe`, or beside `impl`."""
        near = self.folders[0].resolve().parents[:2] if self.is_certain else ()
        return [it / name for it in near if (it / name).is_dir()]

    def find(self, entry: Entry, suffixes: Sequence[str] = (".py",)) -> tuple[Path, Path] | None:
        """The folder and the file that `opFile` names. A link that leads out of the folder is refused."""
        if not MODULE_NAME.match(entry.op_file):
            return None
        for folder in self.folders:
            for suffix in suffixes:
                file = folder / f"{entry.op_file.replace('.', '/')}{suffix}"
                if not os.path.isfile(file):  # Unlike `Path.is_file`, it takes a name of any length.
                    continue
                if not file.resolve().is_relative_to(folder.resolve()):
                    cause = f"{file} leads outside its library"
                    raise Error(Kind.ILLEGAL, cause, entry.span_of("opFile.value"))
                return folder, file
        return None

    def missing(self, entry: Entry) -> Error:
        rule = "" if "opFile.value" in entry.keys else ", the default for this operator's name"
        cause = f"the implementation is missing: there is no {printable(entry.op_file)}.py{rule}"
        stems = (file.stem for folder in self.folders for file in folder.glob("*.py"))
        remedy = did_you_mean(entry.op_file, stems, "`opFile.value={}`") or f"add it to {self.folders[0]}"
        return Error(Kind.NAME, cause, entry.span_of("opFile.value"), remedy=remedy)


def home_of(info_file: Path) -> Home:
    """Where the implementations of an information file are, in a TBE project or an installed package."""
    file = info_file if info_file.is_absolute() and ".." not in info_file.parts else info_file.resolve()
    base = next((up.parent for up in file.parents[:3] if up.name in ("op_info_cfg", "config")), file.parent)
    folders = [folder for folder in (base / "impl", *sorted(base.glob("*_impl"))) if folder.is_dir()]
    if folders or "op_info_cfg" in file.parts[-4:]:
        return home_in(folders or [base / "impl"])
    return Home((file.parent,), is_certain=False)


def home_in(folders: Sequence[Path]) -> Home:
    return Home(tuple(place for folder in folders for place in (folder, folder / "dynamic")), is_certain=True)


def parse_module(file: Path) -> ast.Module:
    try:
        return ast.parse(read_bytes(file), str(file))
    except (SyntaxError, ValueError, RecursionError) as error:
        span = Span(str(file), getattr(error, "lineno", None) or 1)
        raise Error(Kind.SYNTAX, getattr(error, "msg", str(error)), span) from None


def uses_ascendtile(tree: ast.Module) -> bool:
    """Whether a module is written for ascendtile."""
    names = [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    return any(name.partition(".")[0] in ("ascendtile", "tilelang") for name in names)


def bound_names(tree: ast.Module) -> set[str]:
    names = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    names |= {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assigned = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    return names | {target.id for target in assigned if isinstance(target, ast.Name)}


def no_interface(entry: Entry, file: Path, names: Sequence[str]) -> Error:
    cause = f"the implementation is missing: {file} defines no `{printable(entry.function_name)}`"
    remedy = did_you_mean(entry.function_name, names, "`opInterface.value={}`")
    return Error(Kind.NAME, cause, entry.span_of("opInterface.value"), remedy=remedy)


def load_module(folder: Path, file: Path) -> ModuleType:
    """Import a file as a member of a package that stands for its folder, so that libraries cannot clash."""
    package = f"{__package__}.builtin"
    if folder != BUILTIN_FOLDER:
        package = f"ascendtile_library_{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]}"
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(folder.resolve())]
        importlib.invalidate_caches()
    with users_code(f"importing {file}", Span(str(file), 1)):
        return importlib.import_module(".".join((package, *file.relative_to(folder).with_suffix("").parts)))


def declared_in(module: ModuleType) -> list[Operator]:
    """The operators that a module itself declares."""
    found = (value for value in vars(module).values() if isinstance(value, Operator))
    return list(dict.fromkeys(op for op in found if op.factory.__module__ == module.__name__))


@cache
def builtin_operators() -> dict[str, Operator]:
    """The built-in operators, by type."""
    files = (file for file in sorted(BUILTIN_FOLDER.glob("*.py")) if file.stem != "__init__")
    return {op.op_type: op for file in files for op in declared_in(load_module(BUILTIN_FOLDER, file))}


def adopt(entry: Entry, factory: Callable[..., Any], module: Any, model: Operator | None) -> Operator:
    """An operator from a hand-written entry and a plain function.

    As in TBE, the hooks are functions of the same module. `model` is the built-in operator of this type.
    """
    keys = {"op.pattern": model.keys["op.pattern"]} if model and "op.pattern" in model.keys else {}
    check, select = (getattr(module, name, None) for name in ("check_supported", "op_select_format"))
    code = getattr(inspect.unwrap(factory), "__code__", None)
    span = Span(code.co_filename, code.co_firstlineno) if code and module else entry.span
    inference = getattr(module, "infer", None)
    if takes_only_inputs(factory, entry.prototype):
        factory = formula = Formula(factory, entry.prototype, entry.keys.get("op.pattern"), span)
        inference = inference or formula.infer
    inference = inference or (model and partial(_infer_like, model))
    if not inference:
        cause = f"nothing infers the outputs of {entry.op_type}"
        remedy = "define `infer` beside its function, or declare the function with @operator"
        raise Error(Kind.NAME, cause, entry.span, remedy=remedy)
    return Operator(
        entry.prototype, tuple(entry.combinations()), factory, inference, keys, check, select, span=span
    )


def _infer_like(model: Operator, *inputs: Any, **attributes: Any) -> Any:
    known = {attribute.name for attribute in model.prototype.attributes}
    return model.inference(*inputs, **model.bind({name: attributes.get(name) for name in known}))
