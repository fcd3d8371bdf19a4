"""The shapes and dtypes of a TBE operator's outputs, which its Python is told and never says.

They come from the first of these that the operator has: its `op_proto`, the built-in operator of its type,
and what its kernel declares. If none of them settles a shape, the node is refused.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ascendtile.diagnostics import Diagnostic, Error, Kind, Span, warn
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.info import Entry
from ascendtile.opdef.layouts import NAMED_FORMATS
from ascendtile.opdef.ports import Argument, flatten, map_ports
from ascendtile.opdef.sampling import inferred_from_samples
from ascendtile.opdef.specs import TensorSpec
from ascendtile.projects.codes import UNDEFINED

from .builds import Parameter
from .prototypes import CompiledPrototype
from .trials import Trial, origin_of

_REMEDY = "register its inference in op_proto, or define `infer` beside its function"


class Inference:
    def __init__(
        self,
        entry: Entry,
        trial: Callable[[Sequence[Argument], Mapping[str, Any]], Trial],
        proto: CompiledPrototype | None,
        model: Operator | None,
        span: Span,
    ) -> None:
        self._entry, self._trial, self._proto, self._span = entry, trial, proto, span
        self._model = model if model and _is_like(entry, model) else None
        self._said: set[str] = set()

    def __call__(self, /, *inputs: Argument, **attributes: Any) -> Any:
        outputs = None if self._compiled_proto() else self._modelled(inputs, attributes)
        if outputs is None and all(dims.is_static(*it.shape) for it in flatten(inputs)):
            outputs = self._inferred(inputs, attributes)
        elif outputs is None:
            undecided = dims.Undecided("its outputs' shapes cannot be told for all sizes", self._span)
            outputs = inferred_from_samples(self._inferred, inputs, attributes, undecided)
        return outputs[0] if len(outputs) == 1 else outputs

    def completed(self, tensors: Sequence[Argument], attributes: Mapping[str, Any]) -> Mapping[str, Any]:
        """The attributes as the prototype leaves them."""
        proto, split = self._compiled_proto(), len(self._entry.prototype.inputs)
        if not (proto and attributes):
            return attributes
        told = map_ports(lambda it: it.map_sizes(lambda size: size if isinstance(size, int) else -1), tensors)
        return proto.run(told[:split], told[split:], attributes, must_accept=False).attributes

    def _warn(self, kind: Kind, cause: str, span: Span | None, remedy: str = "") -> None:
        if cause not in self._said:
            self._said.add(cause)
            warn(Diagnostic(kind, cause, span, remedy=remedy))

    def _compiled_proto(self) -> CompiledPrototype | None:
        try:
            return self._proto if self._proto and self._proto.program.path else None
        except Error as error:
            cause = f"the prototype of {self._entry.op_type} is not used, as it does not compile here"
            self._warn(error.kind, f"{cause}: {error.diagnostic.cause}", error.span)
            self._proto = None
            return None

    def _modelled(
        self, inputs: Sequence[Argument], attributes: Mapping[str, Any]
    ) -> tuple[Argument, ...] | None:
        """A user's operator may take tensors that the built-in one does not."""
        with suppress(Error):
            return self._model.infer(*inputs, **attributes) if self._model else None
        return None

    def _inferred(self, inputs: Sequence[Argument], attributes: Mapping[str, Any]) -> tuple[Argument, ...]:
        trial = self._trial(inputs, attributes)
        # The function that msopgen writes for a new operator sets nothing.
        if (proto := self._compiled_proto()) and None not in (
            stated := proto.run(inputs, trial.guesses, attributes).outputs
        ):
            found = (
                self._offered(it, guess, trial, proto.span)
                for it, guess in zip(stated, flatten(trial.guesses), strict=True)
            )
            return self._confirmed(trial, map_ports(lambda _: next(found), trial.guesses), proto.span)
        return self._modelled(inputs, attributes) or self._declared(trial)

    def _offered(self, stated: Any, guess: TensorSpec, trial: Trial, span: Span) -> TensorSpec:
        """The prototype's output, in the entry's dtype if the engine could not convert that to its own."""
        if any(size < 0 for size in stated.shape):
            raise Error(Kind.SHAPE, f"its prototype gives the shape {dims.show(stated.shape)}", span)
        is_named = stated.format in NAMED_FORMATS and stated.rank == 4
        spec = TensorSpec(stated.shape, stated.dtype, stated.format if is_named else "ND")
        if spec.dtype == UNDEFINED:
            return spec.like(dtype=guess.dtype)
        if trial.offers(spec.dtype) or (spec.is_float and guess.is_float):
            return spec
        cause = f"the prototype of {self._entry.op_type} gives {spec.dtype}, but its entry {guess.dtype}"
        self._warn(Kind.TYPE, f"{cause}, which is taken", span)
        return spec.like(dtype=guess.dtype)

    def _confirmed(self, trial: Trial, outputs: Sequence[Argument], span: Span) -> tuple[Argument, ...]:
        """A kernel that writes more than its prototype says would overrun the output on a chip."""
        try:
            built = trial.built(outputs)
        except Error:
            # It is reported when the node is built, unless another library serves the node.
            return tuple(outputs)
        pairs = iter(built.outputs)

        def confirmed(output: TensorSpec) -> TensorSpec:
            declared, spec = next(pairs)
            size = math.prod(declared.shape)
            # TIK files round their tensors up to whole blocks.
            may_pad = isinstance(declared, Parameter) and len(declared.shape) <= max(spec.rank, 1)
            if size == spec.size or spec.is_heavy or (size > spec.size and may_pad):
                return output
            cause = (
                f"the prototype of {self._entry.op_type} infers {dims.show(output.shape)}, "
                f"but its kernel writes {dims.show(declared.shape)}"
            )
            # A file that merges its inputs' axes has merged its output's too.
            if (shape := origin_of(declared, spec, built.inputs)) is None:
                raise Error(Kind.SHAPE, cause, span)
            self._warn(Kind.SHAPE, f"{cause}, which is taken", span)
            return output.like(shape)

        return map_ports(confirmed, outputs)

    def _declared(self, trial: Trial) -> tuple[Argument, ...]:
        built, is_told = trial.built(trial.guesses), trial.declares_what_it_is_told()
        pairs = iter(built.outputs)

        def output(guess: TensorSpec) -> TensorSpec:
            declared, stored = next(pairs)
            shape = None if is_told else origin_of(declared, stored, built.inputs)
            if shape is None and not is_told:
                shape = trial.pooled_origin(declared, stored)
            if shape == stored.origin_shape:
                # The format may have needed more axes than the tensor has.
                shape = guess.shape
            # An input too may be declared with padding.
            sizes = (
                stored.size,
                *(math.prod(it.shape) for it, spec in built.inputs if spec.size == stored.size),
            )
            if shape is None and math.prod(declared.shape) in sizes and trial.is_elementwise:
                shape = guess.shape
            if shape is None or (shape == guess.shape and trial.may_reshape):
                shown = f"{dims.show(declared.shape)} in {stored.format}"
                reason = "takes their shapes from its caller" if is_told else f"declares only {shown}"
                reason = reason if shape is None else "only copies, as that of a reshape would"
                cause = f"nothing infers the outputs of {self._entry.op_type}, and its kernel {reason}"
                remedy = f"{_REMEDY}; if it is elementwise, give its entry `op.pattern=formatAgnostic`"
                raise Error(Kind.SHAPE, cause, self._span, remedy=remedy)
            dtype = str(declared.dtype)
            is_same = dtype == stored.dtype or (dtype, stored.dtype) == ("int8", "bool")
            return guess.like(shape, dtype if not is_same and trial.leaves_open(dtype) else guess.dtype)

        return map_ports(output, trial.guesses)


def _is_like(entry: Entry, model: Operator) -> bool:
    """Whether an entry can be a version of the built-in operator that has its type."""
    own, theirs = entry.prototype, model.prototype
    has_ports = (len(own.inputs), len(own.outputs)) == (len(theirs.inputs), len(theirs.outputs))
    return has_ports and {it.name for it in own.attributes} <= {it.name for it in theirs.attributes}
