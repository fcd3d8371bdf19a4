"""Exports an operator, builds the project, and compares it with its source on random inputs."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir
from ascendtile.device import arrays
from ascendtile.device.checking import checking
from ascendtile.device.samples import Tolerance, listed
from ascendtile.diagnostics import Error
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.info import Form

from ..codes import host_dtype
from ..graphs import as_operator
from ..project import load_operator
from .cases import Case, list_cases
from .project import export_operator
from .variants import with_combinations

_FIRST_SIZE, _SIZE_STEP = 37, 6
"""The values of named sizes. They fill no tile and no block."""
_ROUNDED = Tolerance(atol=1, rtol=0)
"""For 8-bit integers, which are mostly floats that were rounded, and may have lain near a tie."""


class Trial(NamedTuple):
    name: str
    fault: str | None


def try_exported(
    operator: Operator, shapes: Sequence[str], attributes: Mapping[str, Sequence[Any]], chip: str | None
) -> Iterator[Trial]:
    """A trial for each case and each combination in ND. The reference is its PyTorch function, if any.

    If it has none in ND, each dtype is tried in the format that the engine chooses for it.
    """
    operator = with_combinations(operator, list_cases(operator, shapes, attributes))
    rows = [it.inputs for it in operator.combinations if all(form.format == "ND" for form in it.forms)]
    with tempfile.TemporaryDirectory() as folder:
        export_operator(operator, folder, shapes, attributes, chip=chip)
        project = load_operator(folder, chip=chip)
        exported = project if rows else as_operator(project)
        rows = rows or [tuple(Form(it.dtype, "ND") for it in row.inputs) for row in operator.combinations]
        reference = getattr(operator.factory, "in_torch", operator)
        for case in list_cases(operator, shapes, attributes):
            for forms in dict.fromkeys(rows):
                inputs = _random_inputs(case, forms)
                names = (f"{it.dtype}{list(it.shape)}" for it in inputs if it is not None)
                settings = (f"{name}={value}" for name, value in case.attributes.items())
                yield Trial(
                    " ".join([*names, *settings]), _fault(exported, reference, inputs, case.attributes)
                )


def _random_inputs(case: Case, forms: Sequence[Form]) -> list[Any]:
    """An integer is less than every axis of the other tensors, so that it may be an index."""
    random = np.random.default_rng(0)
    sizes = {it: _FIRST_SIZE + _SIZE_STEP * at for at, it in enumerate(case.symbols)}
    shapes = [shape and tuple(ir.evaluate(it, sizes) for it in shape) for shape in case.shapes]
    pairs = list(zip(shapes, forms, strict=True))
    most = min(
        [100, *(it for shape, form in pairs if form.dtype not in ("int32", "int64") for it in shape or ())]
    )

    def sample(shape: tuple[int, ...], dtype: str) -> Any:
        values = (
            random.normal(size=shape)
            if "float" in dtype
            else random.integers(0, 2 if dtype == "bool" else max(most, 1), shape)
        )
        return np.asarray(values).astype(host_dtype(dtype))

    return [None if shape is None else sample(shape, form.dtype) for shape, form in pairs]


def _fault(exported: Any, reference: Any, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> str | None:
    try:
        # The project may update its inputs, so it runs second.
        expected = listed(reference(*inputs, **attributes))
        with checking() as findings:
            results = listed(
                exported(*inputs, **{name: it for name, it in attributes.items() if it is not None})
            )
    except Error as error:
        return str(error)
    for at, (result, wanted) in enumerate(zip(results, map(arrays.to_numpy, expected), strict=True)):
        # An entry may list a wider float than its prototype infers, which only the engine converts.
        result = result.astype(wanted.dtype) if result.dtype.kind == wanted.dtype.kind == "f" else result
        is_rounded = result.dtype.kind in "iu" and result.itemsize == 1
        if found := (_ROUNDED if is_rounded else Tolerance()).difference([result], [wanted]):
            return found.replace("result 0", f"result {at}")
    return "\n".join(map(str, findings)) or None
