"""An entry of a TBE project, as an operator of the engine."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ascendtile import ir, settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.names import match_soc
from ascendtile.language.values import unwrap
from ascendtile.opdef import dims
from ascendtile.opdef.assumptions import assume, assuming, may_assume
from ascendtile.opdef.declaration import Operator, to_combinations
from ascendtile.opdef.implementations import Home
from ascendtile.opdef.info import Combination, Entry
from ascendtile.opdef.info.reading import is_for_vector_core, soc_of_file
from ascendtile.opdef.patterns import why_pattern_forbids
from ascendtile.opdef.ports import Argument, flatten, map_sizes
from ascendtile.opdef.specs import Launch
from ascendtile.recent import Recent
from ascendtile.tensor.formulas import Reduce, ancestry

from .builds import Build, FormulaBuild, KernelBuild
from .constants import with_marked_values
from .inference import Inference
from .interfaces import Interface
from .launching import declared_by, launches_for
from .packages import Project
from .platform import AI_CORE, VECTOR_CORE, Platform, platform_of
from .prototypes import find_prototype
from .tiling import find_tiling, tiled_launch
from .trials import Trial

_MOST_REMEMBERED = 256


class TbeOperator:
    """It is the operator's factory, and has its hooks. TBE's files depend only on their arguments."""

    def __init__(self, entry: Entry, home: Home, platform: Platform, model: Operator | None) -> None:
        self._entry, self._home, self._platform, self._model = entry, home, platform, model
        self._interface = cache(self._load)
        self._project = cache(lambda platform: Project(home.folders))
        self._builds, self._announced = Recent[tuple[Build, list[ir.Expr]]](_MOST_REMEMBERED), set[str]()
        self.interface = self._interface(bool(entry.flag("dynamicCompileStatic")), platform)
        proto = find_prototype(entry.prototype, home.folders_named("op_proto"))
        self._tiling = cache(lambda: find_tiling(entry.prototype, home.folders_named("op_tiling")))
        self._defaulted = proto.defaulted if proto else frozenset()
        self._inference = Inference(
            entry, partial(Trial, entry, self._built, self._combinations), proto, model, self.interface.span
        )

    def as_operator(self) -> Operator:
        pattern = self._inherited_pattern()
        prototype = self._entry.prototype
        # GE fills in the defaults of `REG_OP` before FE looks for the attributes that the entry requires.
        attributes = (
            replace(it, required=it.required and it.name not in self._defaulted)
            for it in prototype.attributes
        )
        return Operator(
            replace(prototype, attributes=tuple(attributes)),
            tuple(self._entry.combinations()),
            self,
            self.interface.hook("infer") or self._inference,
            {"op.pattern": pattern} if pattern else {},
            self._check,
            self._select_format if self.interface.hook("op_select_format") else None,
            span=self.interface.span,
        )

    def _inherited_pattern(self) -> str | None:
        """A broadcast pads its operands' shapes on the left, where such a file may pad them otherwise."""
        pattern, entry = self._model.keys.get("op.pattern") if self._model else None, self._entry
        aligns = entry.flag("dynamicFormat") or any(it.endswith(".reshapeType") for it in entry.keys)
        return None if aligns and (pattern or "").startswith("broadcast") else pattern

    def _load(self, is_dynamic: bool, platform: Platform) -> Interface:
        """A file may ask about the platform as it is imported, so each platform has modules of its own."""
        folders = sorted(self._home.folders, key=lambda it: (it.name == "dynamic") != is_dynamic)
        if not (found := replace(self._home, folders=tuple(folders)).find(self._entry)):
            raise self._home.missing(self._entry)
        return Interface(self._entry, self._project(platform), found[1], platform)

    def _interface_for(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Interface:
        """An export is for the current chip, whichever SoC the project is for."""
        chosen, flag = settings.chosen_chip(), self._entry.flag
        platform = self._platform.pinned_to(chosen) if chosen else self._platform
        is_dynamic = _is_symbolic(tensors) and bool(flag("dynamicShapeSupport"))
        if is_dynamic or not flag("dynamicCompileStatic"):
            return self._interface(is_dynamic, platform)
        # The fixed shapes that the dynamic file turns down go to the static one, if there is one.
        dynamic = self._interface(True, platform)
        return self._interface(False, platform) if self._turns_down(dynamic, tensors, attributes) else dynamic

    def _turns_down(
        self, interface: Interface, tensors: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> bool:
        if not (self._entry.flag("needCheckSupport") and (hook := interface.hook("check_supported"))):
            return False
        with suppress(Error):
            answer = interface.call(hook, tensors, self._inference.completed(tensors, attributes))
            return (answer[0] if isinstance(answer, list | tuple) else answer) is False
        return False

    def _built(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Build:
        interface = self._interface_for(tensors, attributes)
        values = tuple(None if it.value is None else it.value.tobytes() for it in flatten(tensors))
        key: Hashable = interface, tuple(tensors), values, repr(attributes), may_assume()

        def make() -> tuple[Build, list[ir.Expr]]:
            with assuming(may_assume()) as conditions:
                return interface.build(tensors, self._inference.completed(tensors, attributes)), conditions

        build, conditions = self._builds.get(key, make)
        assume(conditions)
        return build

    def __call__(self, /, *given: Argument, **attributes: Any) -> list[Launch]:
        """With symbolic sizes, any failure may be for want of their values. A real fault will recur."""
        tensors = map_sizes(unwrap, given)
        try:
            build = self._built(tensors, attributes)
            launches = self._launches(build, tensors, attributes)
        except Error as error:
            if isinstance(error, dims.Undecided) or not _is_symbolic(tensors):
                raise
            raise dims.Undecided(error.diagnostic.cause, error.span) from error
        if build.platform.soc not in self._announced and not settings.chosen_chip():
            self._announced.add(build.platform.soc)
            build.platform.announce(self._entry.op_type, self._entry.span)
        return launches

    def _launches(
        self, build: Build, tensors: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> list[Launch]:
        # With symbolic sizes, the support check may not have seen it.
        if cause := self._why_misaligned(tensors, attributes):
            raise Error(Kind.SHAPE, cause, build.span, remedy="give the graph's inputs fixed shapes")
        seen, split = with_marked_values(self._entry, tensors), len(self._entry.prototype.inputs)
        if isinstance(build, KernelBuild) and build.flowtable:
            return [tiled_launch(build, self._tiling(), seen, self._inference.completed(tensors, attributes))]
        return launches_for(build, flatten(seen[:split]), flatten(seen[split:]))

    def _ask(self, name: str, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Any:
        """A hook's answer, or None if there is no such hook."""
        interface = self._interface_for(tensors, attributes)
        # One file's hooks may serve both, except a check that has just passed these tensors on.
        is_passed_on = name == "check_supported" and self._entry.flag("dynamicCompileStatic")
        interface = interface if interface.hook(name) or is_passed_on else self.interface
        hook: Callable[..., Any] | None = interface.hook(name)
        return hook and interface.call(hook, tensors, self._inference.completed(tensors, attributes))

    def _check(self, /, *tensors: Argument, **attributes: Any) -> Any:
        if cause := self._why_misaligned(tensors, attributes):
            return False, cause
        answer = (
            self._ask("check_supported", tensors, attributes)
            if self._entry.flag("needCheckSupport")
            else None
        )
        # "Unknown" leaves it to the build.
        return True if answer is None else tuple(answer[:2]) if isinstance(answer, list | tuple) else answer

    def _why_misaligned(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> str | None:
        """Why the file would pair the wrong elements of these stored tensors."""
        cause = _why_padding_spreads(tensors, len(self._entry.prototype.inputs))
        if cause and not self._multiplies_matrices(tensors, attributes):
            return cause
        return self._why_c0_is_lost(tensors, attributes)

    def _why_c0_is_lost(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> str | None:
        """Tensors of 8 bits have wider blocks, so a formula that pairs stored elements mixes channels up."""
        if len({it.shape[-1] for it in flatten(tensors) if it.is_heavy}) < 2:
            return None
        seen, split = with_marked_values(self._entry, tensors), len(self._entry.prototype.inputs)
        with suppress(Error):
            if isinstance(build := self._built(tensors, attributes), FormulaBuild):
                inputs, outputs = declared_by(build, flatten(seen[:split]), flatten(seen[split:]))
                for declared, spec in (*inputs, *outputs):
                    if spec.is_heavy and not dims.same_shape(declared.shape[-1:], spec.shape[-1:]):
                        shape = dims.show(declared.shape)
                        return f"C0 differs between its tensors, and its kernel takes {spec} for {shape}"
        return None

    def _multiplies_matrices(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> bool:
        """The product of a column and a row has the shapes of a broadcast, but sums the padding's zeros."""
        with suppress(Error):
            return flatten(tensors)[0].format == "FRACTAL_NZ" and _has_product(
                self._built(tensors, attributes)
            )
        return False

    def _combinations(
        self, tensors: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> Sequence[Combination]:
        listed = self._entry.combinations()
        if listed or not self.interface.hook("op_select_format"):
            return listed
        return to_combinations(self._select_format(*tensors, **attributes), self._entry.prototype)

    def _select_format(self, /, *tensors: Argument, **attributes: Any) -> list[list[str]]:
        answer, groups = self._ask("op_select_format", tensors, attributes), self._entry.prototype.groups()
        key = "unknownshape_format" if _is_symbolic(tensors) else "format"
        try:
            lists = json.loads(answer) if isinstance(answer, str) else answer
            columns = [
                zip(*(it.split(",") for it in (own["dtype"], own.get(key) or own["format"])), strict=True)
                for own in map(lists.__getitem__, groups)
            ]
            return [[" ".join(cell) for cell in row] for row in zip(*columns, strict=True)]
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"op_select_format must give JSON with equally long lists for {', '.join(groups)}"
            raise Error(Kind.TYPE, cause, self.interface.span) from None


def platform_for(entry: Entry, asked: str | None) -> Platform:
    """That of the entry's folder. `asked` may name one of that SoC's chips, or the SoC of a file for any."""
    own = soc_of_file(Path(entry.span.file).absolute()) if entry.span else None
    name = asked if asked and (own is None or match_soc(asked, [own])) else own
    return platform_of(name, VECTOR_CORE if is_for_vector_core(entry) else AI_CORE)


def _is_symbolic(tensors: Sequence[Argument]) -> bool:
    return not all(dims.is_static(*it.shape) for it in flatten(tensors))


def _why_padding_spreads(tensors: Sequence[Argument], split: int) -> str | None:
    """A file that broadcasts stored shapes would spread the padding of one channel or row, and not it."""
    inputs, outputs = flatten(tensors[:split]), flatten(tensors[split:])
    if len(inputs) < 2 or not (outputs and outputs[0].is_heavy):
        return None
    try:
        whole = dims.broadcast_shape(*(it.origin_shape for it in inputs))
    except Error:
        return None
    # A file that takes an operand in another format sees to that one's axes itself.
    alike = [it for it in inputs if it.format == outputs[0].format]
    is_broadcast = len(alike) > 1 and dims.same_shape(whole, outputs[0].origin_shape)
    return why_pattern_forbids("broadcast", alike, outputs, {}) if is_broadcast else None


def _has_product(build: Build) -> bool:
    if isinstance(build, KernelBuild):
        return any(it.pipe is Pipe.M for it in ir.find(build.func.kernel.body, ir.Instr))
    assert isinstance(build, FormulaBuild)
    sums = (it for it in ancestry(build.tensors) if isinstance(it.formula, Reduce) and it.formula.op == "+")
    return any(len(it.operands) > 1 for it in sums)
