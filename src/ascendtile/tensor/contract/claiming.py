"""Decides what a launch of products takes in: which tensors it reads, and how much follows the products."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress

from ascendtile import settings
from ascendtile.diagnostics import Diagnostic, Kind, warn

from ..formulas import Map, Tensor
from ..fusing import MustStore, Unrelated, fuse
from ..launches import IsStored, Launch
from ..rows import RowKernels, rows
from ..sizes import length_of, typical
from .blocking import MARGIN, layout_of, pass_cycles
from .kernels import ProductKernels
from .operands import Product, products_in, views_of
from .problems import Direct, Problem, Unsuited, problems_in
from .regions import Region, region_of

_FEWEST_STEPS = 3
_CLEARLY_LESS = 0.97
_MANY_TERMS = 1 << 24


def contract(result: Tensor, is_stored: IsStored) -> Launch | None:
    region = region_of([result], is_stored)
    try:
        return _claimed(result, region, is_stored) if region.products else None
    except MustStore as need:
        # In a recurrence, the planner would otherwise learn of each step's results by a plan of its own.
        if len(region.earlier) < _FEWEST_STEPS:
            raise
        read = {need.tensor, *region.earlier, *(it.tensor for it in region.products)}
        return rows([result], lambda it: it in read or is_stored(it))


def _claimed(result: Tensor, region: Region, is_stored: IsStored) -> Launch | None:
    if all(it.has_vector and typical(it.tensor.size) < typical(result.size) for it in region.products):
        # It is a statistic of each row, and the vector cores have the rows at hand.
        return None
    if any(not isinstance(it.formula, Map) for it in region.between):
        raise MustStore(to_store(region.products[0].tensor, region.between, is_stored))
    try:
        launch = _launch([result], region, is_stored)
    except MustStore as need:
        if all(it.tensor is not need.tensor for it in region.products):
            raise
        # The earliest product is the most likely to find another launch to share.
        raise MustStore(_last_on_the_cube(region.products[-1].tensor, region.between, is_stored)) from None
    except Unsuited as cause:
        if view := _view_to_store(region, cause.operand, is_stored):
            raise MustStore(view) from None
        if region.between:
            raise MustStore(_last_on_the_cube(region.products[0].tensor, region.between, is_stored)) from None
        return None
    assert isinstance(launch.kernels, ProductKernels)
    if stored := _better_stored(launch.kernels, region, is_stored):
        raise MustStore(stored)
    return launch


def _cycles(problems: Sequence[Problem]) -> float:
    """The estimate for the products alone."""
    works = tuple(it._replace(vector_steps=0) for it in ProductKernels(problems).works)
    return layout_of(works, settings.chip()).cycles if problems else math.inf


def _copying(tensor: Tensor) -> float:
    return pass_cycles(2 * typical(tensor.size) * tensor.dtype.bytes, settings.chip())


def _better_stored(kernels: ProductKernels, region: Region, is_stored: IsStored) -> Tensor | None:
    """Views and epilogues can cut a product into matrices that are too narrow for the cube."""
    axes = ((*it.formula.axes, *it.formula.reduced) for it in region.products)
    rank = max(sum(length_of(axis) != 1 for axis in it) for it in axes)
    is_cut = any(len(it.nest.axes) > rank for it in kernels.problems)
    for product in region.products if is_cut else ():
        if view := _better_view(product, is_stored):
            return view
    sums = max(len(it.form.sums) for it in kernels.problems)
    if not (region.between and (is_cut or sums > 1)):
        return None
    plain = [_alone(it.tensor, is_stored) for it in region.products]
    apart = _cycles([it for problems in plain for it in problems]) if all(plain) else math.inf
    if apart + sums * _copying(kernels.writes[0]) > MARGIN * _cycles(kernels.problems):
        return None
    return to_store(region.products[0].tensor, region.between, is_stored)


def _also(tensor: Tensor, is_stored: IsStored) -> IsStored:
    return lambda it: it is tensor or is_stored(it)


def _better_view(product: Product, is_stored: IsStored) -> Tensor | None:
    """An operand that has to be computed can as well be stored in the order that suits the product."""
    best, chosen = _cycles(_alone(product.tensor, is_stored)), None
    for *views, source in _sources(product, is_stored):
        is_at_hand = source.formula is None or is_stored(source)
        for view in reversed(views):
            cycles = _cycles(_alone(product.tensor, _also(view, is_stored)))
            if is_at_hand or typical(view.size) > typical(source.size):
                cycles = (cycles + _copying(view)) / MARGIN
            if cycles < _CLEARLY_LESS * best:
                best, chosen = cycles, view
    return chosen


def _sources(product: Product, is_stored: IsStored) -> list[list[Tensor]]:
    """For each factor, its views in the dtype that the cube takes. The cube loads the last."""
    dtype = product.dtype(is_stored)
    if dtype is None or product.scale is not None:
        raise Unsuited
    return [[it for it in chain if it.dtype is dtype] for chain in product.chains(is_stored)]


def _launch(results: Sequence[Tensor], region: Region, is_stored: IsStored) -> Launch:
    products = {it.tensor for it in region.products}
    read = region.earlier | {views[-1] for it in region.products for views in _sources(it, is_stored)}

    def is_read(tensor: Tensor) -> bool:
        return (
            is_stored(tensor) or tensor in read or not (isinstance(tensor.formula, Map) or tensor in products)
        )

    fused = fuse(results, is_read)
    problems = [it for nest in fused.nests for it in problems_in(nest)]
    if (
        sum(it.products for it in problems) > sum(typical(it.size) for it in products)
        or not ProductKernels(problems).fits
    ):
        raise Unsuited
    return _launch_of(problems, fused.inlined)


def _launch_of(problems: Sequence[Problem], inlined: set[Tensor]) -> Launch:
    kernels = ProductKernels(problems)
    return Launch(kernels.reads, kernels.writes, frozenset(inlined), kernels)


def _view_to_store(region: Region, operand: Tensor | None, is_stored: IsStored) -> Tensor | None:
    """A view that is no strided matrix becomes one if it is stored, unless only the epilogue is the cause."""
    for product in region.products if operand else ():
        for views in _sources(product, is_stored):
            if views[-1] is operand and len(views) > 1 and not _alone(product.tensor, is_stored):
                return views[0]
    return None


def _alone(tensor: Tensor, is_stored: IsStored) -> Sequence[Problem]:
    """The problems of a launch that ends in this tensor, if there can be one."""
    with suppress(MustStore, Unsuited):
        region = region_of([tensor], is_stored)
        if not region.products:
            return ()
        kernels = _launch([tensor], region, is_stored).kernels
        assert isinstance(kernels, ProductKernels)
        return kernels.problems
    return ()


def _last_on_the_cube(product: Tensor, between: Collection[Tensor], is_stored: IsStored) -> Tensor:
    """The product, with as much of what follows it in `between` as needs no vector core."""
    best = last = product
    while len(users := [it for it in between if last in it.operands]) == 1:
        last = users[0]
        if is_stored(last) or not isinstance(last.formula, Map) or last.size != best.size:
            break
        is_view = len(views_of(last, is_stored)) > 1
        if is_view and len(last.shape) >= len(last.operands[0].shape):
            continue
        problems = _alone(last, is_stored)
        is_direct = bool(problems) and all(isinstance(it.ending, Direct) for it in problems)
        if not (is_direct or is_view):
            break
        # A view that joins axes which were apart in memory has the order that its readers want.
        if is_direct and (not is_view or _is_only_placed_otherwise(problems, _alone(best, is_stored))):
            best = last
    return best


def _is_only_placed_otherwise(problems: Sequence[Problem], before: Sequence[Problem]) -> bool:
    if len(problems) != 1 or len(before) != 1 or problems[0].shape != before[0].shape:
        return False
    pitches = [
        it.nest.steps(it.result.offset).get(it.axes.row)
        for it in (*problems, *before)
        if it.axes.row is not None
    ]
    return len(set(pitches)) > 1


def to_store(product: Tensor, between: Collection[Tensor], is_stored: IsStored) -> Tensor:
    """Where to end a product's launch, if only the tensors of `between` may follow it there.

    The next launch takes the elementwise work, unless that joins many products.
    """
    maps = [product]
    for tensor in sorted(between, key=lambda it: it.serial):
        if not set(maps).isdisjoint(tensor.operands):
            if not isinstance(tensor.formula, Map) or is_stored(tensor):
                break
            maps.append(tensor)
    region = region_of(maps[-1:], is_stored)
    necks = [it for it in reversed(region.necks) if it in maps]
    if len(region.products) > 2 and necks and all(isinstance(it.formula, Map) for it in region.between):
        return necks[0]
    return _last_on_the_cube(product, between, is_stored)


def joined(first: Launch, second: Launch, is_stored: IsStored) -> Launch | None:
    """One launch for two: products that both compute are computed once, and independent ones side by side."""
    if not (isinstance(first.kernels, ProductKernels) and isinstance(second.kernels, ProductKernels)):
        return None
    is_independent = set(first.writes).isdisjoint(second.reads)
    shared = [it for it in first.inlined & second.inlined if not isinstance(it.formula, Map)]
    if is_independent and not shared:
        problems = [*first.kernels.problems, *second.kernels.problems]
        return (
            _launch_of(problems, {*first.inlined, *second.inlined}) if ProductKernels(problems).fits else None
        )
    results = sorted((*first.writes, *second.writes), key=lambda it: -it.serial)
    region = region_of(results, is_stored)
    if shared and not region.earlier & set(results) and len({it.size for it in results}) == 1:
        with suppress(MustStore, Unrelated, Unsuited):
            return _launch(results, region, is_stored)
    return None


def warn_of_slow_products(launches: Sequence[Launch]) -> None:
    on_vector_cores = (it for it in launches if isinstance(it.kernels, RowKernels))
    for product in (it for launch in on_vector_cores for it in products_in(launch, lambda _: False)):
        if not product.has_vector and typical(product.tensor.size) * product.depth >= _MANY_TERMS:
            dtype = product.formula.value.dtype
            why, remedy = f"the cube has no {dtype} operands", "widen them from int8 or multiply floats"
            if dtype.is_float or product.dtype(lambda _: False):
                why, remedy = "its batch is its innermost axis", "put the batch axes first"
            if dtype.is_float and not (product.can_use(dtype) or product.dtype(lambda _: False)):
                why, remedy = f"this chip's cube has no {dtype} operands", "multiply float16"
            cause = f"this product runs on the vector cores, as {why}"
            warn(Diagnostic(Kind.SLOW, cause, product.tensor.span, remedy=remedy))
